"""Replacing a file without destroying what it held."""

import filecmp
import shutil
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from .records import locked
from .scratch import temporary_folder

FORMER = "former"  # the folder, beside a file, of what it held before


class Written(NamedTuple):
    """What became of a file: whether it `changed`, and where what it held before now is, if anywhere."""

    path: Path
    changed: bool
    former: Path | None = None

    def describe(self, what: str) -> str:
        """A sentence or two for the user. `what` is the file's content."""
        if not self.changed:
            return f"{self.path} already holds this: {what}."
        kept = "" if self.former is None else f" The former one is kept as {self.former}."
        return f"Wrote {self.path}: {what}.{kept}"


def write_keeping_former(path: Path, write: Callable[[Path], object]) -> Written:
    """Let `write` make a file. If `path` held something else, that goes into the folder of former files."""
    with ExitStack() as cleanup:
        with locked(path.parent):
            scratch = cleanup.enter_context(temporary_folder(path.parent))
        new = scratch / path.name  # some writers read a meaning into the name
        write(new)
        with locked(path.parent):
            filecmp.clear_cache()  # it goes by sizes and dates
            if path.exists() and filecmp.cmp(path, new, shallow=False):
                return Written(path, changed=False)
            former = path.replace(_place_for(path)) if path.exists() else None
            new.replace(path)
    return Written(path, changed=True, former=former)


def keep_former(path: Path) -> Path:
    """Copy a file into the folder of former files, and return the copy."""
    with locked(path.parent):
        return Path(shutil.copy2(path, _place_for(path)))


def _place_for(path: Path) -> Path:
    """Where a file belongs among the former ones: over an equal one, or else under its date."""
    folder = path.parent / FORMER
    folder.mkdir(exist_ok=True)
    for former in folder.glob("[!.]*"):
        if present_name(former) == path.name and filecmp.cmp(path, former, shallow=False):
            return former
    date = time.strftime("%Y%m%d-%H%M%S", time.localtime(path.stat().st_mtime))
    former, number = folder / f"{path.stem}.{date}{path.suffix}", 1
    while former.exists():
        number += 1
        former = folder / f"{path.stem}.{date}-{number}{path.suffix}"
    return former


def present_name(former: Path) -> str:
    """The name that a former file had."""
    return Path(former.stem).stem + former.suffix
