"""Temporary files and folders that bear their process's name, so that a later run can clear a killed one's."""

import os
import platform
import re
import secrets
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from .errors import LyaError

# A folder may be shared with other machines, whose processes cannot be seen from here.
PREFIX = f".lyatoolkit-{zlib.crc32(platform.node().encode()):08x}-"
OWNER = re.compile(re.escape(PREFIX) + r"(\d{1,9})-")


def temporary_name() -> str:
    """A hidden name that no other file has."""
    return f"{PREFIX}{os.getpid()}-{secrets.token_hex(4)}"


def clear_abandoned(folder: Path) -> None:
    """Remove what has a `temporary_name` from a process that is gone."""
    for path in folder.glob(f"{PREFIX}*"):
        owner = OWNER.match(path.name)
        if owner and not psutil.pid_exists(int(owner[1])):
            shutil.rmtree(path, ignore_errors=True)
            with suppress(OSError):
                path.unlink()


@contextmanager
def temporary_folder(parent: Path) -> Iterator[Path]:
    """A new, private folder within `parent`, which is removed afterwards."""
    clear_abandoned(parent)
    folder = parent / temporary_name()
    folder.mkdir(mode=0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def using_scratch_space() -> Iterator[None]:
    """Turn a full or missing temporary folder into an error that gives the remedy."""
    try:
        yield
    except OSError as error:
        raise LyaError(
            f"The temporary folder {tempfile.tempdir or ''} cannot be written ({error.strerror or error}). "
            "Set TMPDIR to a disk with room, and restart Python."
        ) from error
