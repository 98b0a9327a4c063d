"""Opening files so that every way of being unreadable becomes one clear error."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

from astropy.io import fits

from .constants import FilePath
from .errors import LyaError

CHANGED = "the file has changed since it was opened; read it again"


class FileError(LyaError):
    """A file cannot be read. `cause` says why, without the file's name."""

    def __init__(self, path: FilePath, cause: str) -> None:
        super().__init__(path, cause)
        self.path = path
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


class FileStamp(NamedTuple):
    """A file as it was when it was indexed. A sample reads its files again and again, and they must not change."""

    path: Path
    size: int
    modified: int  # nanoseconds

    @classmethod
    def of(cls, path: Path) -> Self:
        """The stamp that the file has now."""
        with blaming(path):
            status = path.stat()
        return cls(path, status.st_size, status.st_mtime_ns)

    def require_unchanged(self) -> None:
        """Refuse a file that has been written to, replaced or removed since."""
        if self.of(self.path) != self:
            raise FileError(self.path, CHANGED)


@contextmanager
def blaming(path: FilePath) -> Iterator[None]:
    """Name the file in any error that its contents cause."""
    try:
        yield
    except FileError:
        raise
    except LyaError as error:
        raise FileError(path, str(error)) from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise FileError(path, "the compressed file is truncated or damaged; download it again") from error
    except UnicodeDecodeError as error:
        raise FileError(path, "neither FITS nor UTF-8 text; save a table as UTF-8 or .xlsx") from error
    except OSError as error:
        raise FileError(path, error.strerror or f"damaged ({error})") from error
    except (ValueError, TypeError, LookupError, AttributeError, fits.VerifyError) as error:
        raise FileError(path, f"damaged or not in the expected layout ({error})") from error


def is_gzip(path: FilePath) -> bool:
    """Whether its name says that a file is compressed."""
    return str(path).lower().endswith(".gz")


def open_unpacked(path: FilePath) -> Any:
    """A file opened for reading bytes, which are unpacked if its name ends in .gz."""
    return gzip.open(path, "rb") if is_gzip(path) else Path(path).open("rb")


def contents(path: FilePath, limit: int) -> bytes:
    """All of a file's unpacked bytes, of which there may be at most `limit`."""
    return b"".join(pieces_of(path, limit))


def pieces_of(path: FilePath, limit: int) -> Iterator[bytes]:
    """The same, a piece at a time."""
    size = 0
    with open_unpacked(path) as file:
        while piece := file.read(2**24):
            size += len(piece)
            if size > limit:
                raise LyaError(f"larger than the limit of {limit // 2**20:,} MB")
            yield piece
    if not size:
        raise LyaError("the file is empty")
