"""A quick walk over a FITS file's headers. It comes before astropy's, which a false size would keep busy for hours."""

import io
import math
import re
from collections.abc import Iterator
from typing import IO

from .errors import LyaError
from .fits_extension import Extension
from .fits_header import CARD, Header

BLOCK = 2880  # bytes, of which every part of a FITS file is a multiple
MAX_HEADER_BYTES = 2**20
MAX_OWN_HEADER_BYTES = 2**26  # deltas that version 0.1.0 saved list what was dropped in theirs
MAX_COUNT = 999  # of axes and of columns, by the standard
TRUNCATED = "the file is truncated; download it again"
_SIZES = re.compile(rb"(BITPIX|NAXIS\d{0,3}|PCOUNT|GCOUNT|TFIELDS) *= *([+-]?\d+)")
_END = re.compile(rb"(?:.{80})*?END[ \0]{5}", re.DOTALL)


def extensions_in(file: IO[bytes]) -> Iterator[Extension]:
    """Each part of a file in turn. Headers that are endless or impossible, or promise too much data, are refused."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    opening = file.read(9)
    if opening != b"SIMPLE  =":
        raise LyaError("not a FITS file" if opening else "the file is empty")

    start = 0
    while True:
        extension = extension_at(file, start)
        if extension.data.stop > size:
            raise LyaError(TRUNCATED)
        yield extension
        start = file.seek(extension.span.stop)
        if file.read(1) != b"X":  # every further header starts with XTENSION
            return


def extension_at(file: IO[bytes], start: int) -> Extension:
    """The extension whose header starts at that byte."""
    file.seek(start)
    text = _header(file)
    size = _data_bytes(text)
    data = range(file.tell(), file.tell() + size)
    return Extension(file, Header(text), range(start, data.stop + padding(size)), data)


def padding(size: int) -> int:
    """The bytes that fill `size` up to whole blocks."""
    return -size % BLOCK


def _header(file: IO[bytes]) -> bytes:
    """The header that starts here, up to its END card."""
    blocks = [file.read(BLOCK)]
    limit = MAX_OWN_HEADER_BYTES if b"LYAKIND =" in blocks[0] else MAX_HEADER_BYTES
    while not (end := _END.match(blocks[-1])):
        if len(blocks[-1]) < BLOCK:
            raise LyaError(TRUNCATED)
        if len(blocks) * BLOCK > limit:
            raise LyaError(f"a header is longer than the limit of {limit // 2**20} MB")
        blocks.append(file.read(BLOCK))
    return b"".join([*blocks[:-1], end.group()])


def _data_bytes(header: bytes) -> int:
    """The size of the data that a header promises, by the FITS standard's formula."""
    cards = [(match[1].decode(), int(match[2])) for match in _SIZES.finditer(header) if match.start() % CARD == 0]
    for name, value in cards:
        if (value < 0 and name != "BITPIX") or (name in ("NAXIS", "TFIELDS") and value > MAX_COUNT):
            raise LyaError(f"its header is damaged: {name} = {value} is not possible")

    sizes = dict(cards)
    axes = [sizes.get(f"NAXIS{n + 1}", 0) for n in range(sizes.get("NAXIS", 0))]
    values = sizes.get("GCOUNT", 1) * (sizes.get("PCOUNT", 0) + math.prod(axes)) if axes else 0
    data_bytes = values * (abs(sizes.get("BITPIX", 8)) // 8)
    if sizes.get("TFIELDS") and sizes.get("NAXIS2", 0) > data_bytes:
        raise LyaError(f"its header is damaged: a table has {sizes['NAXIS2']:,} rows in {data_bytes:,} bytes")
    return data_bytes
