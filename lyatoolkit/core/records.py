"""Small JSON files that hold a person's decisions."""

import json
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from .errors import LyaError
from .file_access import FileError

ASIDE = "set-aside"  # the folder for files that were damaged, replaced or removed
MAX_RECORD_BYTES = 2**21
LOCK_PATIENCE = 5  # seconds


class NewerFormat(LyaError):
    """A file that a later lyatoolkit wrote. It is not damaged, so it stays where it is."""


def read_record(path: Path) -> bytes | None:
    """A file's bytes, or None if there is no such file."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_RECORD_BYTES)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise FileError(path, str(error.strerror)) from error


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep every other thread and process from writing to a folder. The holder may take the lock again."""
    try:
        with FileLock(folder / ".lock", timeout=LOCK_PATIENCE, is_singleton=True):
            yield
    except OSError as error:
        raise LyaError(f"{folder}: cannot be written ({error.strerror or error})") from error


def parse_json(content: bytes | str) -> Any:
    """What a JSON text holds."""
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise LyaError(f"not valid JSON ({error})") from error


def check_format(record: Any, name: str, version: int) -> None:
    """Refuse a record unless it says that it is of the format `name`, in that `version` or an earlier one."""
    if not isinstance(record, dict) or record.get("format") != name or not isinstance(record.get("version"), int):
        raise LyaError(f"not a file of the kind {name!r}")
    if record["version"] > version:
        raise NewerFormat("saved by a newer lyatoolkit: upgrade to open it")


def set_aside_damaged(path: Path, cause: str, folder: Path) -> str:
    """Move a damaged file into `folder`, where nothing overwrites it, and return a notice that says so."""
    aside = folder / f"{path.stem}.damaged-{unique_stamp()}{path.suffix}"
    try:
        folder.mkdir(exist_ok=True)
        path.rename(aside)
    except OSError as error:
        raise LyaError(f"{path} is damaged ({cause}), and cannot be moved away ({error.strerror}).") from error
    return f"{path.name} is damaged: {cause}. It was moved to {aside.relative_to(path.parent).as_posix()}."


def unique_stamp() -> str:
    """The date and time, with a few random letters, for the name of a file that must not replace another."""
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
