"""Making the scatter between a few segments into a covariance that can be inverted and believed.

As measured it is singular if there are fewer segments than bands. Its errors also follow the power's own ups and downs,
so that any fit would favour the low points. Both faults fade as the segments grow in number, and so does their remedy.
"""

import numpy as np

from lyatoolkit.core.constants import Array
from lyatoolkit.core.covariance import correlation_of

from .averaging import BandSums

# The smooth guess counts as this many segments: for a variance, and for each band of a correlation matrix.
SEGMENTS_FOR_VARIANCE = 100
SEGMENTS_FOR_EACH_BAND = 10
SMOOTHING = 2.0  # bands
HIGHEST_COMMON_CORRELATION = 0.9


def steadied(sums: BandSums, use: Array, fiducial: Array | None) -> Array:
    """The covariance of the bands to `use`.

    Their variances are smoothed too, if the weights were the inverse variances that this `fiducial` power gives.
    """
    measured = sums.covariance()[np.ix_(use, use)]
    if not use.any():
        return measured
    segments, variance = sums.effective_segments()[use], measured.diagonal()
    if fiducial is not None:
        weight, power, noise = sums.weight[use], sums.mean(sums.power)[use], sums.mean(sums.noise)[use]
        gaussian = _nearby((power + noise) / (fiducial + noise), segments) ** 2
        guess = np.maximum(_nearby(variance * weight, segments), gaussian) / weight
        variance = (segments * variance + SEGMENTS_FOR_VARIANCE * guess) / (segments + SEGMENTS_FOR_VARIANCE)
    return _shrunk(correlation_of(measured), float(np.median(segments))) * np.sqrt(np.outer(variance, variance))


def _nearby(values: Array, segments: Array) -> Array:
    """The mean over each band and its neighbours."""
    bands = np.arange(len(values))
    nearness = segments * np.exp(-0.5 * ((bands[:, None] - bands) / SMOOTHING) ** 2)
    return nearness @ values / nearness.sum(axis=1)


def _shrunk(correlation: Array, segments: float) -> Array:
    """A correlation matrix drawn toward one in which all bands go together alike, as dense regions make them."""
    bands = len(correlation)
    common = (correlation.sum() - correlation.trace()) / max(bands * (bands - 1), 1)
    believed = segments / (segments + SEGMENTS_FOR_EACH_BAND * bands)
    shrunk = believed * correlation + (1 - believed) * np.clip(common, 0, HIGHEST_COMMON_CORRELATION)
    np.fill_diagonal(shrunk, 1)
    return shrunk
