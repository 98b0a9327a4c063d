"""Keeping the outcome of each slow step in a folder, under a name that only the same inputs and code give again."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from lyatoolkit.core.provenance import code_fingerprint, fingerprint

T = TypeVar("T")


def file_for(folder: Path | None, name: str, *inputs: Any) -> Path | None:
    """The file of the step that has these inputs, or None without a folder."""
    if folder is None:
        return None
    stem, suffix = name.split(".")
    return folder / f"{stem}-{fingerprint(code_fingerprint(), inputs)[:16]}.{suffix}"


def kept(path: Path | None, make: Callable[[], T], save: Callable[[T, Path], None], load: Callable[[Path], T]) -> T:
    """What the file holds if it exists. Otherwise that is made, and saved if there is a path."""
    if path is not None and path.exists():
        return load(path)
    outcome = make()
    if path is not None:
        save(outcome, path)
    return outcome
