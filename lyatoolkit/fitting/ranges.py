"""Sets of wavelength ranges, such as masks."""

import numpy as np

from lyatoolkit.core.constants import Array

Ranges = tuple[tuple[float, float], ...]


def with_range(ranges: Ranges, low: float, high: float) -> Ranges:
    """The ranges with one more, which is joined with any that it touches."""
    apart = []
    joined_low, joined_high = low, high
    for start, end in ranges:
        if start <= high and end >= low:
            joined_low, joined_high = min(joined_low, start), max(joined_high, end)
        else:
            apart.append((start, end))
    return tuple(sorted([*apart, (joined_low, joined_high)]))


def without_range(ranges: Ranges, low: float, high: float) -> Ranges:
    """What is left of the ranges on either side of another."""
    pieces = []
    for start, end in ranges:
        if start < low:
            pieces.append((start, min(end, low)))
        if end > high:
            pieces.append((max(start, high), end))
    return tuple(pieces)


def in_ranges(wave: Array, ranges: Ranges) -> Array:
    """Whether each wavelength lies in any of the ranges, their ends included."""
    inside = np.zeros(len(wave), bool)
    for low, high in ranges:
        inside |= (wave >= low) & (wave <= high)
    return inside


def as_ranges(pairs: Ranges) -> Ranges:
    """Pairs of any numbers, such as JSON's lists, as ranges."""
    return tuple((float(low), float(high)) for low, high in pairs)
