"""Ways to cut a sample of forests in two, which should not change its power."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array
from lyatoolkit.core.errors import Unusable
from lyatoolkit.deltas.forest import Forest
from lyatoolkit.p1d.pixels import typical_pixel

Property = Callable[[Forest], Any]

GALACTIC_POLE = np.radians([192.85948, 27.12825])  # right ascension and declination
TYPICAL_POWER = 12.0  # km/s


class Split(NamedTuple):
    """A property of each forest, or None where it is unknown; its name; and what may make its halves differ."""

    of: Property
    quantity: str
    suspects: str = ""


class Halves(NamedTuple):
    """Whether each forest is in the `first` half, or in the `second`, and what to call the two."""

    first: Array
    second: Array
    names: tuple[str, str]


def galactic_latitude(forest: Forest) -> float | None:
    if not forest.ra and not forest.dec:
        return None
    (ra, dec), (pole_ra, pole_dec) = np.radians([forest.ra, forest.dec]), GALACTIC_POLE
    return np.degrees(np.arcsin(np.sin(dec) * np.sin(pole_dec) + np.cos(dec) * np.cos(pole_dec) * np.cos(ra - pole_ra)))


STANDARD = {
    "S/N": Split(
        lambda forest: forest.snr, "S/N", "noise that is misstated by S/N, or absorbers that faint spectra hide"
    ),
    "quasar redshift": Split(lambda forest: forest.z, "quasar redshift", "the continuum, or broad absorption"),
    "sky region": Split(galactic_latitude, "Galactic latitude", "the flux calibration, or Galactic lines"),
    "spectrograph": Split(lambda forest: forest.spectrograph, "spectrograph", "the resolution or the noise of one"),
}
EXPECTED = f"any of {', '.join(map(repr, STANDARD))}, a function of a forest, or a dictionary of such functions"


def as_splits(by: Any) -> dict[str, Split]:
    """The argument `by`, with a name for each split."""
    if by is None:
        return STANDARD
    if isinstance(by, Mapping):
        named = {arguments.text(name, "each name in by"): of for name, of in by.items()}
        splits = {name: Split(arguments.function(of, f"by[{name!r}]", "a forest"), name) for name, of in named.items()}
    elif callable(by):
        splits = {"your split": Split(by, "its value")}
    else:
        given = arguments.one_or_many(by, "by", str, EXPECTED)
        names = [arguments.choice("S/N" if name.lower() == "snr" else name, "by", STANDARD) for name in given]
        splits = {name: STANDARD[name] for name in names}
    if not splits:
        raise arguments.wrong(by, "by", EXPECTED)
    return splits


def information(forest: Forest) -> float:
    """Roughly what a forest is worth to the power: its pixels, less what the noise takes."""
    signal_to_noise = TYPICAL_POWER * forest.ivar / typical_pixel(forest)
    return float(np.sum((signal_to_noise / (1 + signal_to_noise)) ** 2))


def halves_of(given: Sequence[Any], weights: Array, quantity: str) -> Halves:
    """True against false; or the higher values against the lower, cut so that both are worth about as much."""
    values = arguments.numbers([np.nan if value is None else value for value in given], "the values of by")
    if values.ndim != 1:
        raise arguments.wrong(given[0], "each value of by", "one number, True or False, or None")
    known = np.isfinite(values)
    distinct, place = np.unique(values[known], return_inverse=True)
    if len(distinct) < 2:
        raise Unusable(f"{quantity} is {'the same for all the forests' if known.any() else 'not known'}")
    if all(isinstance(value, bool | np.bool_ | None) for value in given):
        return Halves(values == 1, values == 0, ("true", "false"))

    up_to = np.cumsum(np.bincount(place, weights[known]))
    limit = distinct[np.abs(up_to[:-1] - up_to[-1] / 2).argmin()]
    return Halves(values > limit, values <= limit, (f"{quantity} above {limit:.3g}", f"up to {limit:.3g}"))
