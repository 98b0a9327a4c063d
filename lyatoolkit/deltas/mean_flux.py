"""A mean transmission that the user supplies."""

from functools import partial
from typing import Any

import numpy as np

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array, Curve

EXPECTED = "a function of redshift that gives a mean transmission from 0 to about 1, or one such number"
HIGHEST = 1.5  # a calibration may lift it a little above 1, but not as far as a percentage
GIVEN_MEAN_FLUX = "divided by the mean flux that was given"  # the note by which deltas say so


def as_mean_flux(mean_flux: Any) -> Curve:
    """A function of redshift whose values are checked, from a function or from one number for all redshifts."""
    if not callable(mean_flux):
        mean_flux = partial(
            _constant, arguments.positive(mean_flux, "mean_flux (unless it is a function of z)", HIGHEST)
        )
    return partial(_checked, mean_flux)


def _constant(level: float, z: Array) -> Array:
    return np.full(np.shape(z), level)


def _checked(mean_flux: Curve, z: Array) -> Array:
    values = arguments.numbers(mean_flux(z), "the value of mean_flux")
    if values.shape not in ((), np.shape(z)) or not np.all((values > 0) & (values <= HIGHEST)):
        raise arguments.wrong(values, "mean_flux", EXPECTED)
    return values
