"""Factors on a network's error bars, which follow the S/N and differ between the forest and the red side."""

from collections.abc import Mapping

import numpy as np

from lyatoolkit.continuum.restframe import FOREST, REST_WAVE
from lyatoolkit.core.constants import ONE_SIGMA, Array

from .encoding import DISTANT

SNR_GROUPS = 5
RED = REST_WAVE > 1230
RED_SHARE = np.interp(REST_WAVE, [1200, 1230], [0, 1]).astype(np.float32)

Factors = Mapping[str, list[float]]  # at each "snr", one for the "forest" and one for the "red" side


def populations(z: Array, mock: Array) -> Array:
    """Which factors each spectrum takes. A network can know mocks far better than real quasars."""
    return np.where(z < DISTANT, "nearby", np.where(mock, "mock", "distant"))


def measure_factors(pulls: Array, snr: Array) -> Factors:
    """The factors that bring 68% of `pulls`, the residuals over their errors on `REST_WAVE`, within 1."""
    groups = np.array_split(np.argsort(snr), SNR_GROUPS)
    return {
        "snr": [float(np.median(snr[rows])) for rows in groups],
        "forest": [float(np.quantile(np.abs(pulls[rows][:, FOREST]), ONE_SIGMA)) for rows in groups],
        "red": [float(np.quantile(np.abs(pulls[rows][:, RED]), ONE_SIGMA)) for rows in groups],
    }


def factors_at(factors: Factors, snr: Array) -> Array:
    """A row on `REST_WAVE` for each of those S/N."""
    log_snr, known = np.log(snr)[:, None], np.log(factors["snr"])
    forest, red = (np.interp(log_snr, known, factors[part]).astype(np.float32) for part in ("forest", "red"))
    return forest + RED_SHARE * (red - forest)
