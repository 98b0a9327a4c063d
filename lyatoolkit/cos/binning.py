"""A spectrum as the first guess sees it: in bins of equal velocity, and near 1."""

from dataclasses import dataclass

import numpy as np

from lyatoolkit.core.constants import C_KMS, Array
from lyatoolkit.core.errors import Unusable
from lyatoolkit.core.resample import ratio, rebin
from lyatoolkit.core.spectrum import Spectrum

BIN_WIDTH = 25.0  # km/s, unless the pixels are wider
FEWEST_PIXELS = 20
FEWEST_BINS = 10
VARIANCE_SMOOTHING = 15  # bins
LARGEST_VARIANCE = 1e4  # times the median, so that one hopeless bin does not spoil its neighbours


@dataclass(frozen=True, eq=False)
class Binned:
    """Flux divided by its typical `level`, in bins that are `step` km/s wide."""

    wave: Array
    flux: Array
    ivar: Array
    step: float
    level: float


def bin_spectrum(spectrum: Spectrum) -> Binned:
    """Bin a spectrum from its first good pixel to its last."""
    if spectrum.good.sum() < FEWEST_PIXELS:
        raise Unusable("too few good pixels for a continuum")
    log_wave = np.log(spectrum.wave[spectrum.good])
    log_step = max(BIN_WIDTH / C_KMS, np.median(np.diff(log_wave)))
    edges = np.exp(np.arange(log_wave[0], log_wave[-1], log_step))
    flux, ivar = rebin(spectrum.wave, spectrum.flux, spectrum.ivar, edges)
    good = ivar > 0
    if good.sum() < FEWEST_BINS:
        raise Unusable("too few good pixels for a continuum")

    # The median of pure noise may be negative, so the level is at least a tenth of the usual error.
    level = max(np.median(flux[good]), np.median(ivar[good] ** -0.5) / 10)
    variance = np.zeros(len(ivar))
    variance[good] = _local_variance(1 / ivar[good])
    return Binned(
        wave=np.sqrt(edges[1:] * edges[:-1]),
        flux=flux / level,
        ivar=ratio(level**2, variance),
        step=log_step * C_KMS,
        level=level,
    )


def _local_variance(variance: Array) -> Array:
    """The mean variance around each bin, but at least half its own.

    Errors rise with the flux, so weights from each bin's own would favour absorption and noise that falls low.
    """
    from scipy.ndimage import uniform_filter1d

    capped = np.minimum(variance, LARGEST_VARIANCE * np.median(variance))
    return np.maximum(variance / 2, uniform_filter1d(capped, VARIANCE_SMOOTHING))
