"""Writing small FITS tables directly. astropy takes longer to build one than we take to read and fit its forest."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from astropy.io import fits

from .constants import Array
from .fits_header import CARD
from .fits_structure import padding


def binary_table(columns: Mapping[str, Array], keywords: Mapping[str, Any]) -> bytes:
    """The bytes of one extension: a table of floats, with these `keywords` in its header."""
    stored = [np.ascontiguousarray(one, ">f4" if one.dtype == np.float32 else ">f8") for one in columns.values()]
    rows = np.hstack([values.reshape(len(values), -1).view("u1") for values in stored])
    layout = {
        "XTENSION": "BINTABLE",
        "BITPIX": 8,
        "NAXIS": 2,
        "NAXIS1": rows[0].nbytes,
        "NAXIS2": len(rows),
        "PCOUNT": 0,
        "GCOUNT": 1,
        "TFIELDS": len(columns),
    }
    for number, (name, values) in enumerate(columns.items(), 1):
        layout[f"TTYPE{number}"] = name
        layout[f"TFORM{number}"] = f"{values[0].size}{'E' if values.dtype == np.float32 else 'D'}"
    header = "".join(_card(key, value) for key, value in {**layout, **keywords}.items()) + "END"
    return header.encode() + b" " * padding(len(header)) + rows.tobytes() + bytes(padding(rows.nbytes))


def _card(key: str, value: Any) -> str:
    if isinstance(value, str):
        return _text_card(key, value)
    if isinstance(value, bool):
        shown = "T" if value else "F"
    elif isinstance(value, int):
        shown = str(value)
    else:
        shown = f"{value:.15E}"
    name = f"{key} " if key.startswith("HIERARCH") else key.ljust(8)
    return f"{name}= {shown:>20}".ljust(CARD)


@lru_cache(256)
def _text_card(key: str, value: str) -> str:
    """Text needs quoting and may run over several cards, so astropy writes it."""
    return fits.Card(key, value).image
