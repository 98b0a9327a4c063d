"""A spectrum cut into stretches of a width at which a continuum can be judged."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lyatoolkit.core.spectrum import Spectrum

# Each stretch's name and the rest wavelength in Å at which it ends.
STRETCHES = (
    ("Lyman continuum", 912),
    ("Lyman series", 990),
    ("Lyβ and O VI", 1060),
    ("forest", 1190),
    ("Lyα and N V", 1255),
    ("O I and C II", 1360),
    ("Si IV", 1470),
    ("C IV", 1600),
    ("He II", 1750),
    ("C III]", 2000),
    ("red side", np.inf),
)
WIDEST = 0.11  # in ln wavelength; a wider stretch is cut into equal parts
NARROWEST = 0.02  # a narrower one at a spectrum's end joins its neighbour


class Panel(NamedTuple):
    """A stretch of a spectrum, in observed Å."""

    name: str
    low: float
    high: float


def panels(spectrum: Spectrum, z: float | None) -> list[Panel]:
    """The stretches that together make up a spectrum, from blue to red. Without a redshift they are equal parts."""
    wave = spectrum.wave[spectrum.good] if spectrum.good.sum() > 1 else spectrum.wave
    low, last = float(wave[0]), float(wave[-1])
    if z is None:
        return _in_parts(Panel("part", low, last))

    found = []
    for name, rest_end in STRETCHES:
        high = rest_end * (1 + z)
        if high > last * (1 - NARROWEST):
            break
        if high > low * (1 + NARROWEST):
            found += _in_parts(Panel(name, low, high))
            low = high
    return found + _in_parts(Panel(name, low, last))


def _in_parts(panel: Panel) -> list[Panel]:
    count = int(np.ceil(np.log(panel.high / panel.low) / WIDEST))
    if count == 1:
        return [panel]
    edges = np.geomspace(panel.low, panel.high, count + 1).tolist()
    return [Panel(f"{panel.name} {number}", *ends) for number, ends in enumerate(pairwise(edges), 1)]
