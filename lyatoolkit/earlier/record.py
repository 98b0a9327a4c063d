"""What an analysis notes about each result that it saves, and how it tells from that whether one is out of date."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, Self

from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.former import FORMER, present_name
from lyatoolkit.core.records import check_format, parse_json, read_record
from lyatoolkit.core.storage import replacing

from .sources import Source, signature

FORMAT = "lyatoolkit result record"
VERSION = 1
RECORDS = "records"  # their folder

Signer = Callable[[Sequence[Path], Path], str | None]


@dataclass(frozen=True)
class Record:
    """A saved result's title and sources. It is filed by the result's name and contents, so a former one keeps it."""

    title: str
    size: Literal["quick", "full"]  # the notebook's
    sources: tuple[Source, ...]
    first_look: bool = False
    brought_back: bool = False

    @classmethod
    def of(cls, result: Path, folder: Path, sign: Signer = signature) -> Self | None:
        """A file's record. There is none if a script or an earlier release wrote it, or if the record is damaged."""
        content = read_record(_place(result, folder, sign))
        try:
            record = parse_json(content or "")
            check_format(record, FORMAT, VERSION)
            sources = tuple(Source(role, tuple(paths), signed) for role, paths, signed in record["sources"])
            return cls(record["title"], record["size"], sources, record["first_look"], record["brought_back"])
        except (LyaError, KeyError, TypeError, ValueError):
            return None

    def file(self, result: Path, folder: Path) -> None:
        """Make this the record of a file."""
        with replacing(_place(result, folder, signature)) as temporary:
            temporary.write_text(json.dumps({"format": FORMAT, "version": VERSION} | asdict(self), indent=1))

    def source(self, role: str) -> Source | None:
        """The source that has a role."""
        return next((source for source in self.sources if source.role == role), None)

    def changes(self, folder: Path, sign: Signer = signature, seen: tuple["Record", ...] = ()) -> list[str]:
        """Each reason why the result is out of date. Outside files that have gone are none: it may have been moved."""
        reasons = []
        for source in self.sources:
            paths = source.within(folder)
            now = sign(paths, folder)
            if now is None and (source.is_outside or not paths):
                continue
            if now != source.signature:
                reasons.append(f"{source} changed")
            elif now is not None and len(paths) == 1 and not source.is_outside and not self.brought_back:
                earlier = Record.of(paths[0], folder, sign)
                if earlier and earlier not in (self, *seen) and earlier.changes(folder, sign, (self, *seen)):
                    reasons.append(f"{source} is out of date")
        return reasons

    def origin(self) -> str:
        """The sources that there were, for a sentence."""
        used = [str(source) for source in self.sources if source.signature or not source.paths]
        return ", ".join(used) or "simulated or shipped data alone"


def _place(result: Path, folder: Path, sign: Signer) -> Path:
    name = present_name(result) if result.parent.name == FORMER else result.name
    return folder / RECORDS / f"{name}.{sign([result], folder)}.json"
