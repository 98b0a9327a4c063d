"""The smooth power of Karaçaylı et al., §3.2.2, through which corrections are applied."""

import warnings

import numpy as np

from lyatoolkit.core.constants import Array
from lyatoolkit.core.errors import LyaError

FEWEST_BINS, FEWEST_FOR_AMPLITUDE = 8, 5  # for a spline, and for just scaling the rough model
SPLINE_SLACK = 5  # the χ² allowed for each point: the paper's smoothing factor
Z_SPREAD = 1e-3  # in ln(1 + z)


def smooth_power(z: Array, k: Array, power: Array, error: Array, base: Array, use: Array) -> Array:
    """A spline surface in ln(1 + z) and ln k through the rows to `use`, at every row.

    It is fitted to the power over a rough model, `base`, and not to its logarithm, so that negative rows count.
    """
    from scipy.interpolate import SmoothBivariateSpline

    count = use.sum()
    if count < FEWEST_FOR_AMPLITUDE:
        raise LyaError("Too few reliable bins for a smooth power: use more forests, or select more rows.")
    if count < FEWEST_BINS:  # such as one redshift of a small sample
        return base * np.average((power / base)[use], weights=(base / np.where(use, error, 1))[use] ** 2)
    redshifts = len(set(z[use]))
    log_z, log_k = np.log(1 + z), np.log(k)

    # Each point stands a little to both sides of its redshift, so that a single redshift is a surface too.
    def twice(values: Array) -> Array:
        return np.tile(values[use], 2)

    with warnings.catch_warnings(action="ignore"):  # with few rows it runs out of knots, and is as close as it can be
        spline = SmoothBivariateSpline(
            x=np.concatenate([log_z[use] - Z_SPREAD, log_z[use] + Z_SPREAD]),
            y=twice(log_k),
            z=twice(power / base),
            w=twice(base) / twice(error),
            kx=_degree(redshifts),
            ky=_degree(count // redshifts),
            s=SPLINE_SLACK * 2 * count,
        )
    return base * spline.ev(log_z, log_k)


def running_level(power: Array) -> Array:
    """The geometric mean of each row of a positive power and its two neighbours."""
    padded = np.pad(np.log(np.maximum(power, np.finfo(float).tiny)), 1, mode="reflect", reflect_type="odd")
    return np.exp((padded[:-2] + padded[1:-1] + padded[2:]) / 3)


def _degree(points: int) -> int:
    """Cubic, or less along an axis that has few points."""
    return int(np.clip(points - 2, 1, 3))
