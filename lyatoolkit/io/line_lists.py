"""Lists of sky and Galactic lines to mask."""

import re
from collections import defaultdict

import numpy as np

from lyatoolkit.core.constants import Array, FilePath
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.file_access import blaming, contents
from lyatoolkit.core.fitsfile import is_fits

FRAMES = ("OBS", "RF", "RF_DLA")  # observed, the quasar's rest frame, and each damped absorber's
LINE_LIMITS = (100, 1e6)  # Å
MAX_LIST_BYTES = 10**7
NOT_A_LIST = "is no text file of sky lines; name a catalogue of absorbers as dlas= or bals="


def read_lines(path: FilePath) -> dict[str, Array]:
    """Ranges by frame, from picca's layout: a name, two wavelengths in Å, and OBS, RF or RF_DLA on each line."""
    ranges = defaultdict(list)
    with blaming(path):
        if is_fits(path):
            raise LyaError(NOT_A_LIST)
        for number, line in enumerate(contents(path, MAX_LIST_BYTES).decode("utf-8-sig").splitlines(), 1):
            fields = _fields(line)
            frame = fields[-1].upper()
            if frame in FRAMES and len(fields) >= 3:
                ranges[frame].append(_wavelengths(fields[-3], fields[-2], number))
                continue
            numbers = [field for field in fields if re.fullmatch(r"[\d.]+", field)]
            is_title = not ranges and len(numbers) < 2
            if any(fields) and not is_title:
                raise LyaError(f"line {number} is not a name, two wavelengths and one of {', '.join(FRAMES)}")
        if not ranges:
            raise LyaError("lists no ranges; each line needs a name, two wavelengths, and OBS, RF or RF_DLA")
    return {frame: np.array(limits) for frame, limits in ranges.items()}


def _fields(line: str) -> list[str]:
    """The words of a line. Commas are decimal if something else separates all four of them, and else they separate."""
    text = line.partition("#")[0].replace('"', "")
    words = re.split(r"[\s;|]+", text.strip(" \t;|"))
    if len(words) >= 4 and not any(word.startswith(",") or word.endswith(",") for word in words):
        return [word.replace(",", ".") for word in words]
    return re.split(r"[\s;|,]+", text.strip(" \t;|,"))


def _wavelengths(one: str, other: str, line_number: int) -> tuple[float, float]:
    """The two ends of a range in Å, the shorter first."""
    try:
        low, high = sorted([float(one), float(other)])
    except ValueError:
        low = high = np.nan
    if not LINE_LIMITS[0] < low <= high < LINE_LIMITS[1]:
        raise LyaError(f"line {line_number}: {one} and {other} are not two wavelengths in Å")
    return low, high
