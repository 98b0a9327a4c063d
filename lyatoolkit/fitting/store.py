"""A folder with one small file for each object's fit. Nothing in it is ever overwritten unseen."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath, Id
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.file_access import FileError
from lyatoolkit.core.records import NewerFormat, parse_json, set_aside_damaged, unique_stamp
from lyatoolkit.core.storage import replacing

from .fit import Fit, unbundle

ASIDE = "set-aside"  # the folder for files that were damaged or replaced
DOWNLOADED = ".downloaded"  # the file that lists each fit's revision at its last download
MAX_FIT_BYTES = 2**21
LOCK_PATIENCE = 5  # seconds
LONGEST_STEM = 60  # characters of an id
OWN_NAME = re.compile(r".*-[0-9a-f]{8}\.json")  # as `file_stem` ends; other files in the folder are left alone

Revision = str | None  # a digest of a file's bytes; None where there is no file


class Conflict(LyaError):
    """Another editor has saved this object since this one read it."""


class FitStore:
    """The folder of fits, which several editors may share. `notices` says which files were set aside, and why."""

    def __init__(self, folder: FilePath) -> None:
        self.folder = arguments.path(folder, "folder").absolute()
        self.notices: list[str] = []
        self._lock = FileLock(self.folder / ".lock", timeout=LOCK_PATIENCE)

    def path(self, id: Id) -> Path:
        """The file of an object's fit, whether or not it exists."""
        return self.folder / f"{file_stem(id)}.json"

    def load(self, id: Id) -> tuple[Fit | None, Revision]:
        """An object's saved fit and its revision; None for both if it has none."""
        return self._load(self.path(id))

    def fits(self) -> list[Fit]:
        """Every fit in the folder."""
        loaded = [self._load(path) for path in self._own_files()]
        return [fit for fit, _ in loaded if fit is not None]

    def save(self, fit: Fit, seen: Revision) -> Revision:
        """Write a fit, provided that its file is still the revision that the writer last saw."""
        path = self.path(fit.id)
        with self._locked():
            present = _revision(_read(path))
            if present is not None and present != seen:
                raise Conflict(f"{fit.id} was changed by another editor.")
            return _write(path, fit)

    def overrule(self, fit: Fit) -> Revision:
        """Write a fit, and set aside a different one that is in its place."""
        with self._locked():
            present, _ = self.load(fit.id)
            if present is not None and present.text() != fit.text():
                self.keep_copy(present, f"replaced-{unique_stamp()}")
            return _write(self.path(fit.id), fit)

    def keep_copy(self, fit: Fit, label: str) -> None:
        """Write a fit into the set-aside folder, with `label` in its name."""
        _write(self.folder / ASIDE / f"{file_stem(fit.id)}.{label}.json", fit)

    def restore(self, content: bytes | str) -> list[Id]:
        """Save every fit of a download, or a single fit's file. All are checked before any is written."""
        fits = unbundle(content)
        for fit in fits:
            self.overrule(fit)
        self.mark_downloaded(fits)
        return [fit.id for fit in fits]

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
        return sum(_revision(_read(path)) != revisions.get(path.name) for path in self._own_files())

    def _own_files(self) -> list[Path]:
        return sorted(path for path in self.folder.glob("*.json") if OWN_NAME.fullmatch(path.name))

    def _downloaded(self) -> dict[str, Revision]:
        """Each file's revision at its last download. If that list is lost, nothing counts as downloaded."""
        try:
            return dict(json.loads((self.folder / DOWNLOADED).read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def _load(self, path: Path) -> tuple[Fit | None, Revision]:
        """A file's fit and revision. A damaged file is set aside, and then counts as missing."""
        content = _read(path)
        if content is None:
            return None, None
        try:
            fit = Fit.from_record(parse_json(content))
            if self.path(fit.id) != path:
                raise LyaError(f"it holds the fit of {fit.id}")
        except NewerFormat as error:
            raise FileError(path, str(error)) from error
        except LyaError as error:
            with self._locked():
                if _read(path) != content:  # another editor has mended it or set it aside meanwhile
                    return self._load(path)
                self.notices.append(set_aside_damaged(path, str(error), self.folder / ASIDE))
            return None, None
        return fit, _revision(content)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Keep every other editor, in any process, from writing to the folder."""
        try:
            with self._lock:
                yield
        except OSError as error:
            raise LyaError(f"{self.folder}: cannot be written ({error.strerror or error})") from error


def file_stem(id: Id) -> str:
    """An id made readable and harmless as a file name. The digest keeps apart ids that look alike there."""
    harmless = re.sub(r"[^A-Za-z0-9+-]+", "_", str(id))
    readable = harmless[:LONGEST_STEM].strip("_-") or "object"
    digest = hashlib.sha256(json.dumps(id).encode()).hexdigest()
    return f"{readable}-{digest[:8]}"


def _read(path: Path) -> bytes | None:
    """A file's bytes, or None if there is no such file."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_FIT_BYTES)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise FileError(path, str(error.strerror)) from error


def _write(path: Path, fit: Fit) -> Revision:
    content = fit.text().encode()
    with replacing(path) as temporary:
        temporary.write_bytes(content)
    return _revision(content)


def _revision(content: bytes | None) -> Revision:
    return None if content is None else hashlib.sha256(content).hexdigest()
