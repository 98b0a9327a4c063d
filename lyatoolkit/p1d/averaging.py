"""What an estimator would find in each of its bins, if the power followed a given model."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from astropy.table import Table

from lyatoolkit.core.constants import Array, Settings
from lyatoolkit.core.errors import LyaError

from .fiducial import desi_fit, fiducial_power

POINTS = 32  # in a band
PLACES = (2 * np.arange(POINTS) + 1) / POINTS - 1  # from −1 at its lower edge to 1 at its upper one


@dataclass(frozen=True, eq=False)
class Bands:
    """The bins of a P1D. `k` and `weights` are bin × point, and `z` is a column of the redshifts that they sample.

    `level` is what the estimator would find for the fiducial power. Other models are averaged as ratios to that.
    """

    k: Array
    z: Array
    weights: Array
    fiducial: Array
    level: Array

    @classmethod
    def of(cls, table: Table, settings: Settings) -> Self:
        """Those of a result's `table`, or of some of its rows."""
        if settings.get("units", "km/s") != "km/s":
            raise LyaError('This needs a power in velocity units: measure it with units="km/s".')
        z, mean_k, low, high = (np.asarray(table[name])[:, None] for name in ("z", "k", "k_low", "k_high"))
        centre, reach = (low + high) / 2, (high - low) / 2
        k = centre + reach * PLACES

        # The FFT estimator's modes fill a band unevenly, and its segments were moved to the bin's redshift.
        weights = np.maximum(1 + 3 * PLACES * (mean_k - centre) / reach, 0)
        mean_z = np.asarray(table["z_mean"])[:, None] if "z_mean" in table.colnames else z
        moved = ((1 + z) / (1 + mean_z)) ** settings.get("growth", 0)

        shape = desi_fit(settings.get("side_band", False))
        level = moved * fiducial_power(mean_k, mean_z, shape)
        return cls(k, mean_z, weights / weights.sum(axis=1)[:, None], fiducial_power(k, mean_z, shape), level[:, 0])

    def mean(self, power: Array) -> Array:
        """The estimate in each bin, for a model that has this `power` at `k` and `z`."""
        return self.level * np.sum(self.weights * power / self.fiducial, axis=-1)
