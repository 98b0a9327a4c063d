"""What goes into a network for a batch of spectra, and what comes out."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from lyatoolkit.continuum.restframe import RED_WAVE, RedSide, red_side
from lyatoolkit.core.constants import Array, Id
from lyatoolkit.core.errors import Unusable
from lyatoolkit.core.spectrum import Spectrum

from .training_set import TrainingSet

MIN_COVERAGE = 0.6  # of the range that a network needs
END_SLACK = 2  # Å by which a red side may fall short of that range


class Seen(NamedTuple):
    """All that is seen of one quasar."""

    id: Id
    side: RedSide
    mock: bool


class Batch(NamedTuple):
    """Red sides, a row each."""

    flux: Array
    ivar: Array
    z: Array
    far: Array
    mock: Array

    @classmethod
    def of(cls, quasars: Sequence[Seen]) -> Self:
        """From quasars that were read one by one."""
        return cls(
            flux=np.array([quasar.side.flux for quasar in quasars], np.float32),
            ivar=np.array([quasar.side.ivar for quasar in quasars], np.float32),
            z=np.array([quasar.side.z for quasar in quasars]),
            far=np.array([quasar.side.far for quasar in quasars]),
            mock=np.array([quasar.mock for quasar in quasars]),
        )

    @classmethod
    def of_set(cls, data: TrainingSet) -> Self:
        """From a set of simulated spectra."""
        return cls(data.flux, data.ivar, data.z, data.far, data.kind == "mock")


class Prediction(NamedTuple):
    """For each red side its continuum on `REST_WAVE`, the fractional errors, and whether it is unusual."""

    continua: Array
    errors: Array
    unusual: Array


def see(spectrum: Spectrum, reach: float) -> Seen:
    """A spectrum's red side, if enough of that is measured up to the rest wavelength `reach`."""
    side = red_side(spectrum)
    good = side.ivar > 0
    if RED_WAVE[good][-1] < reach - END_SLACK:
        raise Unusable(f"ends before rest {reach:g} Å")
    if np.mean(good[reach > RED_WAVE]) < MIN_COVERAGE:
        raise Unusable(f"under {MIN_COVERAGE:.0%} of rest 1216–{reach:g} Å is measured")
    return Seen(spectrum.id, side, spectrum.simulated)
