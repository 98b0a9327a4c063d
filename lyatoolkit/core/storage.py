"""Writing files safely, and the FITS layout that all results share."""

import gzip
import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from astropy.io import fits
from astropy.table import Table

from . import arguments
from .constants import VERSION, Array, FilePath, Settings
from .errors import Dropped, LyaError
from .file_access import is_gzip
from .fits_structure import padding
from .fitsfile import open_fits
from .scratch import clear_abandoned, temporary_name

FORMAT_VERSION = 1
FIRST_RELEASE = "0.1.0"  # the only one that did not write its version into its files

_clear_once = cache(clear_abandoned)  # a folder may get thousands of files


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """A temporary name to write to, which becomes `path` only once the writing has succeeded."""
    path = arguments.path(path)
    if not path.name:
        raise LyaError(f"path must name a file, not the folder {path}.")
    suffix = "".join(path.suffixes[-2:])[-16:]  # kept, since astropy compresses what ends in .gz
    temporary = path.with_name(temporary_name() + suffix)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _clear_once(path.parent.absolute())
        try:
            yield temporary
            with temporary.open("r+b") as written:
                os.fsync(written)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise LyaError(f"{path}: cannot be written ({error.strerror or error})") from error


@contextmanager
def writing(path: FilePath) -> Iterator[Any]:
    """An open file that becomes `path` as in `replacing`. It is compressed if the name ends in .gz."""
    with replacing(path) as temporary, temporary.open("wb") as plain:
        if is_gzip(path):
            with gzip.GzipFile(filename="", mode="wb", compresslevel=3, fileobj=plain) as compressed:
                yield compressed
        else:
            yield plain


class Streamed(NamedTuple):
    """A part that is too large to hold: an image in single precision, which is written from its `rows` in turn."""

    shape: tuple[int, int]
    rows: Iterable[Array]

    def write(self, name: str, file: IO[bytes]) -> None:
        """Add it to an open file, as an extension."""
        stand_in = np.broadcast_to(np.float32(0), self.shape)
        file.write(fits.ImageHDU(stand_in, name=name).header.tostring().encode())
        for row in self.rows:
            file.write(row.astype(">f4").tobytes())
        file.write(bytes(padding(stand_in.nbytes)))


@dataclass(frozen=True)
class Stored:
    """A result as it is on disk: its kind, named tables and arrays, its settings, and what it dropped."""

    kind: str
    parts: Mapping[str, Any]
    settings: Settings = field(default_factory=dict)
    dropped: Sequence[Dropped] = ()

    def write(self, path: FilePath) -> None:
        """Write one FITS file, with an extension for each part."""
        dropped = Table()
        dropped["id"] = as_json(item.id for item in self.dropped)
        dropped["reason"] = as_json(item.reason for item in self.dropped)

        streamed = {name: part for name, part in self.parts.items() if isinstance(part, Streamed)}
        hdus = [fits.PrimaryHDU(header=result_header(self.kind, self.settings))]
        for name, part in {**self.parts, "dropped": dropped}.items():
            if name not in streamed:
                hdus.append(fits.table_to_hdu(part) if isinstance(part, Table) else fits.ImageHDU(part))
                hdus[-1].name = name
        with writing(path) as file:
            fits.HDUList(hdus).writeto(file)
            for name, part in streamed.items():
                part.write(name, file)

    @classmethod
    def read(cls, path: FilePath, kind: str, without: Collection[str] = ()) -> "Stored":
        """Read a file, which must hold a result of that `kind`, `without` any parts that are too large to hold."""
        with open_fits(arguments.path(path)) as hdus:
            if hdus[0].header.get("LYAKIND") != kind:
                raise LyaError(f"not a saved {kind} result")
            settings = header_settings(hdus[0].header)
            parts = {hdu.name.lower(): _native(hdu) for hdu in hdus[1:] if hdu.name.lower() not in without}
            listed = parts.pop("dropped")
            dropped = list(map(Dropped, from_json(listed["id"]), from_json(listed["reason"])))
        return cls(kind, parts, settings, dropped)


def result_header(kind: str, settings: Mapping[str, Any]) -> fits.Header:
    """The primary header of a saved result: its kind, the format's version, and its settings as JSON."""
    text = json.dumps({"version": VERSION, **settings}, default=lambda value: np.asarray(value).tolist())
    return fits.Header({"LYAKIND": kind, "LYAVERS": FORMAT_VERSION, "SETTINGS": text})


def header_settings(header: Mapping[str, Any]) -> Settings:
    """The settings in a header that `result_header` made."""
    if header["LYAVERS"] > FORMAT_VERSION:
        raise LyaError("saved by a newer lyatoolkit: upgrade to open it")
    return {"version": FIRST_RELEASE} | json.loads(header["SETTINGS"])


def as_json(values: Iterable[Any]) -> Array:
    """A FITS column that keeps integer ids, text ids and non-ASCII letters apart and whole."""
    return np.array([str(value) if type(value) is int else json.dumps(value) for value in values], dtype=str)


def from_json(column: Any) -> list[Any]:
    """The values of a column that `as_json` made."""
    return json.loads(f"[{','.join(np.asarray(column, str).tolist())}]")


def _native(hdu: Any) -> Any:
    """An extension's array or table, in this machine's byte order."""
    if hdu.is_image:
        return hdu.data.astype(hdu.data.dtype.newbyteorder("="))
    table = Table.read(hdu, mask_invalid=False)
    return Table(table.as_array(), units={name: table[name].unit for name in table.colnames})
