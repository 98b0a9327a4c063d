"""A smooth curve through the parts of a spectrum that no line absorbs.

The constants were chosen on COS spectra of Danforth et al. (2016) that are not among those the result is scored on.
"""

import numpy as np

from lyatoolkit.core.constants import C_KMS, Array
from lyatoolkit.physics.lines import EMISSION

from .binning import Binned

ROUNDS = 12
BIN_ERROR_FLOOR = 0.02  # of the continuum: flat-field errors, so that bright spectra are not overfitted
LARGEST_STEP = 2  # in ln flux, that one bin may ask for in a round
LOG_LIMITS = (-7, 9)  # of the curve, in units of the spectrum's typical level

# How freely the curve bends. Keeping to the allowed curvature for BEND_LENGTH costs as much as 1 in χ².
USUAL_CURVATURE = 1e-8  # of ln flux, per (km/s)², far from emission lines
BEND_LENGTH = 1000.0  # km/s
LINE_FREEDOM = {"Lyα": 30.0, "C IV": 30.0}  # how much more the curve may bend at a line's centre
OTHER_LINE_FREEDOM = 4.0
FREEDOM_WITHOUT_REDSHIFT = 3.0  # everywhere, since the lines could be anywhere
LINE_WIDTH = 1000.0  # km/s
PEAK_FREEDOM = 6  # the most by which a peak in the data can loosen the curve further
PEAK_SMOOTHING = 200.0  # km/s
DIP_SHARE = 0.1  # how much a dip loosens it, beside a peak

# What counts as absorption.
WIDEST_ABSORPTION = 1500.0  # km/s; a wider dip is the continuum's own, unless it is deep
DEEP = 0.4  # of the curve
CEILING_PERCENTILE = 62  # above the median, which the lines pull down
SIGNIFICANCE = 2.6  # σ; any lower, and clipping the noise lifts the curve of a faint spectrum
WING_SIGNIFICANCE = 1  # σ, out to which a dip is followed
PULL_ERROR_FLOOR = 0.01  # of the continuum
SEARCH_WIDTHS = (1, 3, 9)  # bins
SPIKE_SIGNIFICANCE = 6  # σ above the neighbours
LARGEST_PULL = 50  # σ, that one bin may count for among those neighbours
FEWEST_FOR_SCATTER = 30  # bins
MEDIAN_DIFFERENCE = 0.954  # the median distance between two draws from a unit Gaussian


def unabsorbed_curve(binned: Binned, start: Array, z: float | None) -> Array:
    """From the curve `start`, alternate between finding the absorption lines under it and fitting what is left."""
    ceiling = _running_ceiling(binned)
    usual_curvature = USUAL_CURVATURE * _freedom(binned.wave, z)
    curvature = usual_curvature
    curve = start
    for _ in range(ROUNDS):
        # Lines are sought under the ceiling where it is lower, so that a curve that is too high can come down.
        top = np.where(ceiling > DEEP * curve, np.minimum(curve, ceiling), curve)
        log_curve = _fit_log_flux(binned, curve, absorbed_bins(binned, top), curvature)
        curve = np.exp(np.clip(log_curve, *LOG_LIMITS))
        curvature = _loosened(usual_curvature, log_curve, binned.step)
    return curve


def _running_ceiling(binned: Binned) -> Array:
    """A running percentile of the flux, which passes over any dip narrow enough to be an absorption line."""
    from scipy.ndimage import percentile_filter

    good = binned.ivar > 0
    bins_each_side = round(WIDEST_ABSORPTION / binned.step / 2) + 1
    ceiling = percentile_filter(binned.flux[good], CEILING_PERCENTILE, size=2 * bins_each_side + 1)
    return np.interp(binned.wave, binned.wave[good], ceiling)


def _freedom(wave: Array, z: float | None) -> Array:
    """How much more sharply than usual the continuum may bend, near emission lines."""
    if z is None:
        return np.full(len(wave), FREEDOM_WITHOUT_REDSHIFT)
    freedom = np.ones(len(wave))
    for name, centre in EMISSION:
        velocity = C_KMS * np.log(wave / (centre * (1 + z)))
        at_centre = LINE_FREEDOM.get(name, OTHER_LINE_FREEDOM)
        freedom = np.maximum(freedom, at_centre / (1 + (velocity / LINE_WIDTH) ** 2))
    return freedom


def _loosened(usual_curvature: Array, log_curve: Array, step: float) -> Array:
    """The curvature to allow next: more where the data bend the curve into a peak, since redshifts can be off."""
    from scipy.ndimage import gaussian_filter1d

    bend = np.pad(np.diff(log_curve, n=2), 1) / step**2
    is_peak = bend < 0
    mean_square = gaussian_filter1d(np.where(is_peak, 1, DIP_SHARE) * bend**2, sigma=PEAK_SMOOTHING / step)
    return np.minimum(np.sqrt(usual_curvature**2 + mean_square), PEAK_FREEDOM * usual_curvature)


def absorbed_bins(binned: Binned, curve: Array) -> Array:
    """Whether each bin is in a dip that is significant at any of several widths, in its wings, or in a spike."""
    from scipy.ndimage import binary_propagation, uniform_filter1d

    good = binned.ivar > 0
    floored_ivar = binned.ivar / (1 + binned.ivar * (PULL_ERROR_FLOOR * curve) ** 2)
    pulls = (binned.flux - curve) * np.sqrt(floored_ivar)
    widest = max(SEARCH_WIDTHS)

    absorbed = np.zeros(len(curve), bool)
    for width in SEARCH_WIDTHS:
        mean_pull = uniform_filter1d(pulls, width)
        scatter = _scatter(mean_pull[good], width)
        if width == widest:  # without the narrow lines, which would otherwise pass for wide ones
            mean_pull = uniform_filter1d(np.where(absorbed, 0, pulls), width)
        significance = mean_pull / scatter
        absorbed |= binary_propagation(significance < -SIGNIFICANCE, mask=significance < -WING_SIGNIFICANCE)

    neighbours = uniform_filter1d(np.clip(pulls, -LARGEST_PULL, LARGEST_PULL), widest)
    return absorbed | (pulls - neighbours > SPIKE_SIGNIFICANCE)


def _scatter(mean_pull: Array, width: int) -> float:
    """The σ of running means over `width` bins, from the data themselves, since a coadd's pixels go together."""
    if len(mean_pull) <= FEWEST_FOR_SCATTER:
        return 1.0
    apart = width + 1  # so that the two means share no bin
    measured = np.median(np.abs(mean_pull[apart:] - mean_pull[:-apart])) / MEDIAN_DIFFERENCE
    if_independent = 1 / np.sqrt(width)
    return max(measured, if_independent / 2)


def _fit_log_flux(binned: Binned, curve: Array, absorbed: Array, curvature: Array) -> Array:
    """A smoothing spline in ln flux. Noisy flux can be negative, so the logarithm is linearised about `curve`."""
    target = np.log(curve) + np.clip(binned.flux / curve - 1, -LARGEST_STEP, LARGEST_STEP)
    weight = np.where(absorbed, 0, binned.ivar * curve**2)
    weight /= 1 + weight * BIN_ERROR_FLOOR**2
    stiffness = 1 / (curvature[1:-1] ** 2 * binned.step**3 * BEND_LENGTH)
    return _smooth(target, weight, stiffness)


def _smooth(target: Array, weight: Array, stiffness: Array) -> Array:
    """The g that minimises Σ weight (g − target)² + Σ stiffness (second difference of g)²."""
    from scipy.linalg import solveh_banded

    weight = weight + 1e-6  # so that there is a solution even if every bin is absorbed
    # The diagonal of the normal equations and the two below it: products of the second difference's 1, −2, 1.
    bands = np.zeros((3, len(target)))
    bands[0] = weight + np.convolve(stiffness, [1, 4, 1])
    bands[1, :-1] = np.convolve(stiffness, [-2, -2])
    bands[2, :-2] = stiffness
    return solveh_banded(bands, weight * target, lower=True)
