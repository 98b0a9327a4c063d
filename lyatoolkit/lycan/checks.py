"""The arguments that several of LyCAN's calls share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lyatoolkit.continuum.restframe import FAR_WAVE, RED_WAVE
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array
from lyatoolkit.core.errors import LyaError


def as_red_sides(flux: Any, ivar: Any, z: Any) -> tuple[Array, Array, Array]:
    """The arguments `flux`, `ivar` and `z`: normalised red sides on `RED_WAVE`, a row each, and their redshifts."""
    flux = _floats(flux, "flux")
    if flux.ndim != 2 or flux.shape[1] != len(RED_WAVE):
        raise LyaError(f"flux must have a row of {len(RED_WAVE)} pixels for each spectrum, not the shape {flux.shape}.")
    return flux, shaped(ivar, "ivar", flux.shape), shaped(z, "z", (len(flux),))


def as_far(far: Any, spectra: int) -> Array:
    """The argument `far`: the flux and ivar of each spectrum on `FAR_WAVE`, or None if none reaches there."""
    shape = (spectra, 2, len(FAR_WAVE))
    return np.zeros(shape, np.float32) if far is None else shaped(far, "far", shape)


def shaped(value: Any, name: str, shape: tuple[int, ...]) -> Array:
    """An array of floats with that shape."""
    values = _floats(value, name)
    if values.shape != shape:
        raise LyaError(f"{name} must have the shape {shape}, not {values.shape}.")
    return values


def whole_numbers(value: Any, name: str, high: int) -> tuple[int, ...]:
    """Integers from 1 to `high`, from one of them or from a list."""
    values = np.atleast_1d(arguments.numbers(value, name))
    return tuple(arguments.whole_number(member, f"each of the {name}", 1, high) for member in values)


def one_of(value: Any, name: str, options: Sequence[str]) -> str:
    """One of some names that a user chose. Since two may differ only in case, an exact match comes first."""
    if isinstance(value, str | int) and value in options:
        return options[options.index(value)]
    return arguments.choice(value, name, map(str, options))


def check_stop(stop: Any) -> None:
    """Refuse anything but None or an event by which work can be stopped."""
    if stop is not None and not hasattr(stop, "is_set"):
        raise arguments.wrong(stop, "stop", "a threading.Event")


def _floats(value: Any, name: str) -> Array:
    """As `arguments.numbers`, but an array in single precision stays so, at half the memory."""
    if type(value) is np.ndarray and value.dtype == np.float32:
        return value
    return arguments.numbers(value, name)
