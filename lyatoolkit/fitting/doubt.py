"""Where a continuum most needs a person's eye.

The constants were chosen on COS spectra of Danforth et al. (2016) that are not among those the result is scored on.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from lyatoolkit.core.constants import C_KMS, Array
from lyatoolkit.core.errors import Unusable
from lyatoolkit.core.resample import ratio
from lyatoolkit.core.spectrum import Spectrum
from lyatoolkit.cos.binning import Binned, bin_spectrum
from lyatoolkit.cos.galactic_trough import without_trough
from lyatoolkit.cos.knots import KnotContinuum
from lyatoolkit.cos.unabsorbed import absorbed_bins

PLACES = 6
HALF_WIDTH = 1000.0  # km/s, of a place
SMOOTHING = 400.0  # km/s
NOISE_SIGMAS = 2
BEND_SHARE = 0.5  # of a peak's height above its surroundings, by which people draw it differently
LARGEST_NOISE = 0.1  # of the continuum, as where lines leave no pixel to judge by
LOWEST_CURVE = 0.01  # of the spectrum's typical level


class Place(NamedTuple):
    """A range of observed Å, and roughly the share by which the curve may be wrong in it."""

    low: float
    high: float
    doubt: float


def doubtful_places(spectrum: Spectrum, continuum: KnotContinuum) -> list[Place]:
    """The most doubtful places that do not overlap, the worst first. Masked pixels say nothing."""
    try:
        binned = without_trough(bin_spectrum(spectrum))
    except Unusable:
        return []
    doubt = _doubt(binned, np.maximum(continuum(binned.wave) / binned.level, LOWEST_CURVE))

    places: list[Place] = []
    reach = 1 + HALF_WIDTH / C_KMS
    while len(places) < PLACES and doubt.any():
        centre = float(binned.wave[doubt.argmax()])
        places.append(Place(centre / reach, centre * reach, float(doubt.max())))
        doubt[(binned.wave > centre / reach**2) & (binned.wave < centre * reach**2)] = 0
    return places


def _doubt(binned: Binned, curve: Array) -> Array:
    """In quadrature: the noise of the unabsorbed flux around each bin, any residual beyond that, and sharp bends."""
    from scipy.ndimage import gaussian_filter1d

    width = SMOOTHING / binned.step
    around = partial(gaussian_filter1d, sigma=width, mode="constant")  # so that the ends have half the weight
    weight = np.where(absorbed_bins(binned, curve), 0, binned.ivar * curve**2)
    total_weight = around(weight) * width * np.sqrt(4 * np.pi)  # a Gaussian mean is worth that many bins
    noise = NOISE_SIGMAS * np.maximum(total_weight, LARGEST_NOISE**-2) ** -0.5

    residual = ratio(around(weight * (binned.flux / curve - 1)), around(weight))
    excess = np.maximum(np.abs(residual) - noise, 0)
    bend = BEND_SHARE * (np.log(curve) - gaussian_filter1d(np.log(curve), width, mode="nearest"))
    return np.where(binned.ivar > 0, np.sqrt(noise**2 + excess**2 + bend**2), 0)
