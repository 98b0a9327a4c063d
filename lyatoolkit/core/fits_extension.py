"""One extension of an open FITS file, from which plain tables and images are read directly."""

import io
import math
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import IO, Any, NamedTuple

import numpy as np
from astropy.io import fits

from .constants import Array
from .fits_header import CARD, Header

_IMAGE_TYPES = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}

# A binary table gives each column's format as a count and a letter, such as 11E for eleven floats.
_COLUMN_FORMAT = re.compile(r"\s*(\d*)([A-Z])")
_NUMERIC_TYPES = {"L": "S1", "B": "u1", "I": ">i2", "J": ">i4", "K": ">i8", "E": ">f4", "D": ">f8"}
_BYTES_PER_VALUE = {code: np.dtype(dtype).itemsize for code, dtype in _NUMERIC_TYPES.items()} | {
    "A": 1, "X": 1 / 8, "C": 8, "M": 16, "P": 8, "Q": 16,
}  # fmt: skip
_COLUMN_KEYWORDS = (b"TFIELDS", b"TTYPE", b"TFORM", b"TUNIT", b"TZERO", b"TSCAL", b"CONTINUE")


class _Column(NamedTuple):
    """Where a numeric column lies in each row of bytes, and how its numbers are stored."""

    span: slice
    code: str
    scale: float
    zero: float


@dataclass(frozen=True)
class Extension:
    """A header, and the bytes of the `file` that hold its `data`. With its padding, the whole fills `span`."""

    file: IO[bytes]
    header: Header
    span: range
    data: range

    @cached_property
    def name(self) -> str:
        return str(self.header.get("EXTNAME", "")).upper()

    @cached_property
    def is_image(self) -> bool:
        return self._kind == "IMAGE" or bool(self.header.get("ZIMAGE"))

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """That of an image."""
        axis = "NAXIS" if self._kind == "IMAGE" else "ZNAXIS"
        return tuple(self.header[f"{axis}{number}"] for number in range(self.header[axis], 0, -1))

    def image(self) -> Array:
        """The whole of an image."""
        return self._values(0, self.shape) if self._is_plain_image else self._by_astropy.data

    def rows(self, rows: Sequence[int], within: int | None = None) -> Array:
        """Some rows of an image, or of each of those only the part with the index `within`."""
        if max(rows) >= self.shape[0]:
            raise IndexError(f"{self.name} has only {self.shape[0]} rows")
        if not self._is_plain_image:
            return self.image()[rows] if within is None else self.image()[rows, within]
        shape = self.shape[1:] if within is None else self.shape[2:]
        offset = (within or 0) * math.prod(shape)
        starts = [row * math.prod(self.shape[1:]) + offset for row in rows]
        self._announce(starts, math.prod(shape))
        return np.array([self._values(start, shape) for start in starts])

    def columns(self, wanted: Iterable[str] | None = None) -> dict[str, Array]:
        """A table's numeric columns by upper-case name: all, or those of the `wanted` that it has."""
        if self._kind != "BINTABLE" or self.header.get("PCOUNT"):
            table = self._by_astropy.data
            found = {name.upper(): np.array(table[name].tolist()) for name in table.names}
            return {name: values for name, values in found.items() if values.dtype.kind in "biuf"}
        self.file.seek(self.data.start)
        rows = np.frombuffer(self.file.read(len(self.data)), "u1").reshape(self.header["NAXIS2"], self.header["NAXIS1"])
        layout = _layout(self._column_cards)
        names = layout if wanted is None else layout.keys() & wanted
        return {name: _cut_out(layout[name], rows) for name in names}

    def units(self) -> dict[str, str]:
        """The unit of each of a table's columns by upper-case name; empty where it has none."""
        return _units(self._column_cards)

    @cached_property
    def _kind(self) -> str:
        return self.header.get("XTENSION", "IMAGE")

    @cached_property
    def _is_plain_image(self) -> bool:
        return self._kind == "IMAGE" and self.header.get("BSCALE", 1) == 1 and "BLANK" not in self.header

    @cached_property
    def _column_cards(self) -> bytes:
        """The cards that describe the columns. A survey's files share them, so they are parsed only once."""
        text = self.header.text
        cards = (text[start : start + CARD] for start in range(0, len(text), CARD))
        return b"".join([card for card in cards if card.startswith(_COLUMN_KEYWORDS)])

    @cached_property
    def _stored_as(self) -> tuple[np.dtype[Any], float]:
        return np.dtype(_IMAGE_TYPES[self.header["BITPIX"]]), self.header.get("BZERO", 0)

    def _announce(self, starts: Sequence[int], count: int) -> None:
        """Let the disk fetch these stretches of values all at once, and nothing of what lies between them."""
        if isinstance(self.file, io.BufferedReader) and hasattr(os, "posix_fadvise"):
            size = self._stored_as[0].itemsize
            length = count * size + io.DEFAULT_BUFFER_SIZE
            with suppress(OSError):  # it is only advice
                for start in starts:
                    os.posix_fadvise(self.file.fileno(), self.data.start + start * size, length, os.POSIX_FADV_WILLNEED)

    def _values(self, start: int, shape: tuple[int, ...]) -> Array:
        dtype, zero = self._stored_as
        self.file.seek(self.data.start + start * dtype.itemsize)
        stored = np.frombuffer(self.file.read(math.prod(shape) * dtype.itemsize), dtype).reshape(shape)
        return _unscaled(stored, 1, zero) if zero else stored.astype(dtype.newbyteorder("="))

    @cached_property
    def _by_astropy(self) -> Any:
        """For what is compressed, scaled or written as text."""
        self.file.seek(self.span.start)
        primary = fits.PrimaryHDU().header.tostring().encode() if self.span.start else b""
        return fits.open(io.BytesIO(primary + self.file.read(len(self.span))))[-1]


def by_name(extensions: Iterable[Extension]) -> dict[str, Extension]:
    """The first extension of each name."""
    named: dict[str, Extension] = {}
    for extension in extensions:
        named.setdefault(extension.name, extension)
    return named


@lru_cache(64)
def _layout(cards: bytes) -> dict[str, _Column]:
    header, layout, start = Header(cards), {}, 0
    for n in range(1, header["TFIELDS"] + 1):
        digits, code = _COLUMN_FORMAT.findall(header[f"TFORM{n}"])[0]
        width = math.ceil(int(digits or 1) * _BYTES_PER_VALUE[code])
        if code in _NUMERIC_TYPES and width:
            name, span = str(header.get(f"TTYPE{n}")).upper(), slice(start, start + width)
            layout[name] = _Column(span, code, header.get(f"TSCAL{n}", 1), header.get(f"TZERO{n}", 0))
        start += width
    return layout


@lru_cache(64)
def _units(cards: bytes) -> dict[str, str]:
    header = Header(cards)
    numbers = range(1, header["TFIELDS"] + 1)
    return {str(header.get(f"TTYPE{n}")).upper(): str(header.get(f"TUNIT{n}", "")) for n in numbers}


def _cut_out(column: _Column, rows: Array) -> Array:
    values = rows[:, column.span].copy().view(_NUMERIC_TYPES[column.code])
    if column.code == "L":
        values = values == b"T"
    elif column.scale != 1 or column.zero:
        values = _unscaled(values, column.scale, column.zero)
    return values[:, 0] if values.shape[1] == 1 else values


def _unscaled(stored: Array, scale: float, zero: float) -> Array:
    if scale == 1 and zero == 2**63:  # how FITS stores uint64, which a float would round
        return stored.astype(np.uint64) + np.uint64(2**63)
    return stored.astype(float if stored.dtype.kind == "f" else np.int64) * scale + zero
