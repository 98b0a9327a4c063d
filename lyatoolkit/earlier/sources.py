"""The files that a result was made from, and whether they have changed since."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.file_access import FileStamp, blaming
from lyatoolkit.core.provenance import fingerprint
from lyatoolkit.core.records import ASIDE
from lyatoolkit.io.files import MOST_NAMED, list_files
from lyatoolkit.io.formats import SUFFIXES

MOST_BYTES_READ = 2**30  # larger inputs are known by their files' sizes and dates, since reading them takes too long
PIECE = 2**24  # bytes


class Source(NamedTuple):
    """An input of a result, as it was then. Its `role` is a notebook's parameter, or says what the files are.

    Paths within the analysis are relative to its folder, so that it can be moved. The `signature` is None if there
    were no such files, which matters as well: a result that did without them is out of date once they exist.
    """

    role: str
    paths: tuple[str, ...]
    signature: str | None

    @classmethod
    def of(cls, role: str, paths: Sequence[Path], folder: Path) -> Self:
        """Files, folders or patterns as they are now."""
        home = folder.absolute()
        places = [path.absolute() for path in paths]
        names = [str(place.relative_to(home) if place.is_relative_to(home) else place) for place in places]
        return cls(role, tuple(names), signature(places, folder))

    def within(self, folder: Path) -> list[Path]:
        """Its paths, for an analysis that now lies in that folder."""
        return [folder / path for path in self.paths]

    @property
    def is_outside(self) -> bool:
        """Whether it lies outside the analysis, so that it may be missing on another machine."""
        return any(Path(path).is_absolute() for path in self.paths)

    def __str__(self) -> str:
        shown = [*self.paths[:MOST_NAMED], *(["…"] if len(self.paths) > MOST_NAMED else [])]
        return f"{self.role} ({', '.join(shown) or 'a table'})"


def signature(paths: Sequence[Path], folder: Path) -> str | None:
    """What changes if any of these files do, or None if there are none. The analysis's `folder` may lie among them."""
    home = folder.absolute()
    files: list[Path] = []
    for path in paths:
        with suppress(LyaError):  # nothing is there
            listed = list_files(path, (*SUFFIXES, ".json"))
            if not path.absolute().is_relative_to(home):
                listed = [file for file in listed if not file.is_relative_to(home)]
            files += [
                file for file in listed if file.exists() and ASIDE not in file.parts[len(path.absolute().parts) :]
            ]
    if not files:
        return None
    stamps = [FileStamp.of(file) for file in files]
    if sum(stamp.size for stamp in stamps) > MOST_BYTES_READ:
        return fingerprint([(stamp.size, stamp.modified) for stamp in stamps])
    # A file's name can be its object's. A lone file goes by its contents alone, so that it can be renamed.
    names = [file.name for file in files] if len(files) > 1 else []
    return fingerprint(names, [(stamp.size, _checksum(stamp.path)) for stamp in stamps])


def _checksum(path: Path) -> int:
    checksum = 0
    with blaming(path), path.open("rb") as file:
        while piece := file.read(PIECE):
            checksum = zlib.crc32(piece, checksum)
    return checksum
