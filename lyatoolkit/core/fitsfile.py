"""Opening FITS files: with astropy, or directly where there are too many headers for it."""

import io
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from astropy.io import fits
from astropy.utils.exceptions import AstropyUserWarning

from .constants import Array, FilePath
from .errors import LyaError
from .file_access import blaming, contents, is_gzip, open_unpacked, pieces_of
from .fits_structure import extension_at, extensions_in
from .scratch import using_scratch_space

MAX_UNPACKED_BYTES = 4 * 2**30
UNPACKED_IN_MEMORY = 2**26  # bytes; any more go to scratch space
FITS_SUFFIXES = (".fits", ".fit", ".fts")


def is_fits(path: FilePath) -> bool:
    """Whether a file's name, or else its first bytes, say that it is FITS."""
    unpacked_name = Path(path).name.lower().removesuffix(".gz")
    if Path(unpacked_name).suffix in FITS_SUFFIXES:
        return True
    with open_unpacked(path) as file:
        return file.read(9) == b"SIMPLE  ="


@contextmanager
def open_bytes(path: FilePath) -> Iterator[IO[bytes]]:
    """A FITS file's bytes, for `extensions_in`. An error that is raised while it is open names the file."""
    with _reading(path), _unpacked(path) if is_gzip(path) else Path(path).open("rb") as file:
        yield file


@contextmanager
def open_fits(path: FilePath) -> Iterator[fits.HDUList]:
    """astropy's HDUs of a FITS file, once it is known to hold all the data that its headers promise."""
    with (
        _reading(path),
        io.BytesIO(contents(path, MAX_UNPACKED_BYTES)) if is_gzip(path) else Path(path).open("rb") as file,
    ):
        for _ in extensions_in(file):
            pass
        file.seek(0)
        try:
            hdus = fits.open(file, lazy_load_hdus=False, memmap=False)
        except OSError as error:
            raise LyaError("the file is truncated or its header is damaged; download it again") from error
        with hdus:
            yield hdus


def columns(hdu: Any) -> dict[str, Array]:
    """The numeric columns of one of astropy's tables by upper-case name, ten times as fast as it gives them."""
    location = hdu.fileinfo()
    return extension_at(location["file"], location["hdrLoc"]).columns()


@contextmanager
def _reading(path: FilePath) -> Iterator[None]:
    with blaming(path), warnings.catch_warnings():
        warnings.simplefilter("ignore", AstropyUserWarning)
        yield


@contextmanager
def _unpacked(path: FilePath) -> Iterator[IO[bytes]]:
    """Seeking backwards in a compressed file would unpack it anew, so it is unpacked once."""
    with tempfile.SpooledTemporaryFile(UNPACKED_IN_MEMORY) as unpacked:
        for piece in pieces_of(path, MAX_UNPACKED_BYTES):
            with using_scratch_space():
                unpacked.write(piece)
        yield unpacked
