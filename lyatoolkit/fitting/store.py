"""A folder with one small file for each object's fit. Nothing in it is ever overwritten unseen."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath, Id
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.file_access import FileError
from lyatoolkit.core.records import ASIDE, NewerFormat, locked, parse_json, read_record, set_aside_damaged, unique_stamp
from lyatoolkit.core.storage import replacing

from .fit import Fit

DOWNLOADED = ".downloaded"  # the file that lists each fit's revision at its last download
LONGEST_STEM = 60  # characters of an id
OWN_STEM = re.compile(r".*-[0-9a-f]{8}")  # as `file_stem` ends; other files in the folder are left alone

Revision = str | None  # a digest of a file's bytes; None where there is no file


class Conflict(LyaError):
    """Another editor has saved this object since this one read it."""


class FitStore:
    """The folder of fits, which several editors may share. `notices` says which files were set aside, and why."""

    def __init__(self, folder: FilePath) -> None:
        self.folder = arguments.path(folder, "folder").absolute()
        self.notices: list[str] = []
        self._parsed: dict[Path, tuple[Fit, Revision]] = {}

    def path(self, id: Id) -> Path:
        """The file of an object's fit, whether or not it exists."""
        return self.folder / f"{file_stem(id)}.json"

    def load(self, id: Id) -> tuple[Fit | None, Revision]:
        """An object's saved fit and its revision; None for both if it has none."""
        return self._load(self.path(id))

    def fits(self) -> list[Fit]:
        """Every fit in the folder. One whose file has not changed is the same object as last time."""
        loaded = [self._load(path) for path in self._own_files()]
        return [fit for fit, _ in loaded if fit is not None]

    def save(self, fit: Fit, seen: Revision) -> Revision:
        """Write a fit, provided that its file is still the revision that the writer last saw."""
        path = self.path(fit.id)
        with locked(self.folder):
            present = _revision(read_record(path))
            if present is not None and present != seen:
                raise Conflict(f"{fit.id} was changed by another editor.")
            return _write(path, fit)

    def overrule(self, fit: Fit) -> Revision:
        """Write a fit, and set aside a different one that is in its place."""
        with locked(self.folder):
            present, _ = self.load(fit.id)
            if present is not None and present.text() != fit.text():
                self.set_aside(present, "replaced")
            return _write(self.path(fit.id), fit)

    def keep_copy(self, fit: Fit, label: str) -> None:
        """Write a fit into the set-aside folder, with `label` in its name."""
        _write(self.folder / ASIDE / f"{file_stem(fit.id)}.{label}.json", fit)

    def set_aside(self, fit: Fit, why: str) -> None:
        """Keep a copy of a fit that no later one replaces."""
        self.keep_copy(fit, f"{why}-{unique_stamp()}")

    def rename(self, old_id: Id, new_id: Id) -> None:
        """Move a fit to another id, unless that has one."""
        with locked(self.folder):
            fit, _ = self.load(old_id)
            if fit is not None and not self.path(new_id).exists():
                _write(self.path(new_id), replace(fit, id=new_id))
                self.path(old_id).unlink()
                self.notices.append(f"The fit of {old_id} now belongs to {new_id}, its new name.")

    def differing(self, fits: Iterable[Fit]) -> list[Fit]:
        """Those of some fits whose objects have another one here, on which somebody has worked."""
        differing = []
        for fit in fits:
            present, _ = self.load(fit.id)
            if present is not None and present.is_worked_on and present.text() != fit.text():
                differing.append(fit)
        return differing

    def restore(self, fits: Sequence[Fit]) -> None:
        """Save the fits of a download, and name any that they replace."""
        replaced = ", ".join(str(fit.id) for fit in self.differing(fits))
        for fit in fits:
            self.overrule(fit)
        self.mark_downloaded(fits)
        if replaced:
            self.notices.append(f"The download replaced the fits of {replaced}. The former ones are in {ASIDE}/.")

    def mark_downloaded(self, fits: Iterable[Fit]) -> None:
        """Note that the user has a copy of these fits as they are now."""
        revisions = self._downloaded()
        for fit in fits:
            revisions[self.path(fit.id).name] = _revision(fit.text().encode())
        with replacing(self.folder / DOWNLOADED) as temporary:
            temporary.write_text(json.dumps(revisions))

    def not_downloaded(self) -> int:
        """How many objects have changed since their last download."""
        revisions = self._downloaded()
        return sum(_revision(read_record(path)) != revisions.get(path.name) for path in self._own_files())

    def _own_files(self) -> list[Path]:
        return sorted(path for path in self.folder.glob("*.json") if OWN_STEM.fullmatch(path.stem))

    def _downloaded(self) -> dict[str, Revision]:
        """Each file's revision at its last download. If that list is lost, nothing counts as downloaded."""
        try:
            return dict(json.loads((self.folder / DOWNLOADED).read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def _load(self, path: Path) -> tuple[Fit | None, Revision]:
        """A file's fit and revision. A damaged file is set aside, and then counts as missing."""
        content = read_record(path)
        if content is None:
            return None, None
        if path in self._parsed and self._parsed[path][1] == _revision(content):
            return self._parsed[path]
        try:
            fit = Fit.from_record(parse_json(content))
            if self.path(fit.id) != path:
                raise LyaError(f"it holds the fit of {fit.id}")
        except NewerFormat as error:
            raise FileError(path, str(error)) from error
        except LyaError as error:
            with locked(self.folder):
                if read_record(path) != content:  # another editor has mended it or set it aside meanwhile
                    return self._load(path)
                self.notices.append(set_aside_damaged(path, str(error), self.folder / ASIDE))
            return None, None
        self._parsed[path] = fit, _revision(content)
        return self._parsed[path]


def file_stem(id: Id) -> str:
    """An id made readable and harmless as a file name. The digest keeps apart ids that look alike there."""
    harmless = re.sub(r"[^A-Za-z0-9+-]+", "_", str(id))
    readable = harmless[:LONGEST_STEM].strip("_-") or "object"
    digest = hashlib.sha256(json.dumps(id).encode()).hexdigest()
    return f"{readable}-{digest[:8]}"


def _write(path: Path, fit: Fit) -> Revision:
    content = fit.text().encode()
    with replacing(path) as temporary:
        temporary.write_bytes(content)
    return _revision(content)


def _revision(content: bytes | None) -> Revision:
    return None if content is None else hashlib.sha256(content).hexdigest()
