"""An index of the forests in delta files, by which they are read again when they are needed."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, Self

from lyatoolkit.core.constants import LYA, Id, Settings
from lyatoolkit.core.errors import Dropped, LyaError, nothing_left
from lyatoolkit.core.file_access import CHANGED, FileError, FileStamp, blaming, open_unpacked
from lyatoolkit.core.fits_extension import Extension
from lyatoolkit.core.fits_structure import extension_at, extensions_in
from lyatoolkit.core.fitsfile import FITS_SUFFIXES, open_bytes
from lyatoolkit.core.loader import Loader
from lyatoolkit.core.parallel import spread
from lyatoolkit.core.provenance import joint_blinding, tag
from lyatoolkit.core.sample import pick
from lyatoolkit.core.storage import header_settings
from lyatoolkit.io.files import Paths, list_files

from .forest import Forest
from .labels import joint_settings
from .layouts import NO_DELTAS, from_images, from_table, has_image_layout

MOST_IMAGES = 20  # in a file of the image layout
BATCH_SIZE = 256  # larger than other samples', since opening a file costs more than reading a forest


class _Entry(NamedTuple):
    """One forest of a file. `place` is its row in the images, or the byte at which its table starts."""

    id: Id
    arm: str
    place: int
    checksum: int
    has_data: bool
    side_band: bool


@dataclass(frozen=True, eq=False)
class _File:
    stamp: FileStamp
    settings: Settings
    has_images: bool

    def read(self, entries: Sequence[_Entry]) -> list[Forest]:
        """Those forests, provided that they are still what they were."""
        self.stamp.require_unchanged()
        path, places = self.stamp.path, [entry.place for entry in entries]
        if self.has_images:
            with open_bytes(path) as file:
                forests = list(from_images(list(extensions_in(file)), self.settings, places))
        else:
            with blaming(path), open_unpacked(path) as stream:
                forests = [from_table(extension_at(stream, place), self.settings) for place in places]
        # A copy can keep a file's size and date.
        for forest, entry in zip(forests, entries, strict=True):
            if (forest.id, _checksum(forest)) != (entry.id, entry.checksum):
                raise FileError(self.stamp.path, CHANGED)
        return forests


@dataclass
class DeltaIndex:
    """Where each forest is, what was left out, and the settings of all the files together."""

    ids: list[Id] = field(default_factory=list)
    breaks: list[int] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)
    settings: Settings = field(default_factory=dict)
    _entries: list[tuple[_File, _Entry]] = field(default_factory=list)

    @classmethod
    def of(cls, paths: Paths) -> Self:
        """Check every file. A forest that is in two of them counts once."""
        index = cls()
        files, seen = [], set()
        all_paths = list_files(paths, FITS_SUFFIXES)
        for file, entries, dropped_before in spread(_survey_file, all_paths, len(all_paths), "Checking files"):
            if file is None:
                index.dropped += dropped_before
                continue
            files.append(file)
            index.dropped += dropped_before
            first = len(index.ids)
            for entry in entries:
                if (entry.id, entry.arm) in seen:
                    index.dropped.append(Dropped(entry.id, "a repeat of a forest that is already counted"))
                elif not entry.has_data:
                    index.dropped.append(Dropped(entry.id, "every pixel is masked"))
                else:
                    seen.add((entry.id, entry.arm))
                    index.ids.append(entry.id)
                    index._entries.append((file, entry))
            index.breaks += range(first, len(index.ids), BATCH_SIZE)
        if not index.ids:
            raise nothing_left("forest could be read", index.dropped)
        index.settings = joint_settings([file.settings for file in files])
        return index

    def loader(self) -> Loader[Forest]:
        """What reads the forests at any positions."""
        return Loader(partial(pick, self._entries), _read_forests)


def _read_forests(wanted: Sequence[tuple[_File, _Entry]]) -> list[Forest]:
    """Each file is opened once, and read from its start towards its end."""
    wanted_from = defaultdict(list)
    for file, entry in sorted(wanted, key=lambda pair: pair[1].place):
        wanted_from[file].append(entry)
    found = {file: dict(zip(entries, file.read(entries), strict=True)) for file, entries in wanted_from.items()}
    return [found[file][entry] for file, entry in wanted]


def _survey_file(path: Path) -> tuple[_File | None, list[_Entry], list[Dropped]]:
    """A file's labels and forests, and the drops that were saved with them. An unreadable one is itself the drop."""
    try:
        stamp = FileStamp.of(path)
        with open_bytes(path) as file:
            return _contents(stamp, extensions_in(file))
    except FileError as error:
        return None, [], [Dropped(str(path), error.cause)]


def _contents(stamp: FileStamp, extensions: Iterator[Extension]) -> tuple[_File, list[_Entry], list[Dropped]]:
    first = list(islice(extensions, MOST_IMAGES))
    primary, has_images = first[0], has_image_layout(first)
    if len(first) < 2:
        raise LyaError(NO_DELTAS)
    entries = [_entry(forest, row) for row, forest in enumerate(from_images(first, {}))] if has_images else []
    labels = {primary.header.get("BLINDING")}
    for extension in chain(first[1:], extensions):  # one at a time, since a survey has half a million
        labels.add(extension.header.get("BLINDING"))
        if not has_images:
            entries.append(_entry(from_table(extension, {}), extension.span.start))

    settings = header_settings(primary.header) if "LYAKIND" in primary.header else {}
    listed = settings.pop("dropped", [])  # where version 0.1.0 kept them
    if settings and primary.data:
        listed = json.loads(primary.image().tobytes())
    if "rest_range" in settings:
        side_band = settings["rest_range"][0] > LYA
    else:
        side_band = 2 * sum(entry.side_band for entry in entries) > len(entries)
    this_file = f"deltas in {stamp.path} {tag([entry.checksum for entry in entries])}"
    inputs = [*settings.get("inputs", []), this_file]
    settings |= {"blinding": joint_blinding(labels), "side_band": side_band, "inputs": inputs}
    return _File(stamp, settings, has_images), entries, [Dropped(id, reason) for id, reason in listed]


def _entry(forest: Forest, place: int) -> _Entry:
    return _Entry(forest.id, forest.arm, place, _checksum(forest), bool(forest.ivar.any()), forest.side_band)


def _checksum(forest: Forest) -> int:
    return zlib.crc32(forest.ivar.tobytes(), zlib.crc32(forest.delta.tobytes()))
