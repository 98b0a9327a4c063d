"""What both estimators need of a forest: a resolution, a known noise, and sound pixels."""

from dataclasses import replace

import numpy as np

from lyatoolkit.core.constants import C_KMS, Array
from lyatoolkit.core.errors import Unusable
from lyatoolkit.core.grids import pixel_velocity, regular_grid
from lyatoolkit.core.resample import ratio
from lyatoolkit.core.resolution import GaussianResolution, Resolution, ResolutionMatrix
from lyatoolkit.deltas.deltas import Deltas
from lyatoolkit.deltas.forest import Forest

from .fiducial import desi_fit, fiducial_power

FOREST_VARIANCE = 0.1  # roughly, of δ in a pixel
# A pixel is a cosmic ray if its |δ| exceeds the first by the second times its noise.
LARGEST_DELTA = 8
COSMIC_RAY_SIGMAS = 5

SURVEY_PIXEL = 55.0  # km/s, about DESI's. Lengths that were chosen for surveys are so many of these
FINE_PIXEL = 30.0  # km/s; no survey has finer ones
FINE_K_EDGES = 1e-3 * np.array([0, 1, 2, 3.5, 5, 7, 9, *np.geomspace(11, 110, 21).round(2)])  # s/km, for those
MOST_ALIASED = 0.04  # of a mode's power. The fiducial says how much is, and may be wrong by a third


def resolution_of(forest: Forest, sigma: float | None, oversample: bool | None = None) -> Resolution:
    """The forest's resolution, or a Gaussian of `sigma` km/s. A forest whose power cannot be measured is refused."""
    resolution = forest.resolution if sigma is None else GaussianResolution(np.full(len(forest.wave), sigma))
    if resolution is None:
        raise Unusable("no resolution: give the estimator the line-spread function's σ in km/s as resolution=")
    if not forest.noise_known:
        raise Unusable("its file has weights but no IVAR, so the noise cannot be subtracted; use picca's P1D deltas")
    if oversample is not None and isinstance(resolution, ResolutionMatrix):
        return replace(resolution, sampled=oversample)
    return resolution


def crossed(forest: Forest) -> Forest:
    """The forest with δ and `difference` such that δ δ′ − difference × difference′ is the product of its two halves.

    No noise is left in that product on average, whatever its size.
    """
    if forest.halves is None:
        raise Unusable("it has no two exposures: read the spectra with exposures=True")
    (first, first_ivar), (second, second_ivar) = forest.halves
    ivar = ratio(4 * first_ivar * second_ivar, first_ivar + second_ivar) * (forest.ivar > 0)
    if not ivar.any():
        raise Unusable("its exposures share no pixel")
    # The exposures' flux calibrations differ a little, and a constant offset would leak through the masks.
    weight = ivar / (1 + ivar * FOREST_VARIANCE)
    first, second = (half - np.average(half - forest.delta, weights=weight) for half in (first, second))
    return replace(forest, delta=(first + second) / 2, difference=(first - second) / 2, ivar=ivar, halves=None)


def typical_pixel(forest: Forest) -> float:
    """The width in km/s of the pixels at the middle of a forest."""
    middle = len(forest.wave) // 2
    nearby = forest.wave[max(middle - 4, 0) : middle + 5]
    return float(C_KMS * np.diff(np.log(nearby)).min()) if len(nearby) > 1 else SURVEY_PIXEL


def pixels_per_survey_pixel(pixel: float) -> float:
    """How many pixels of `pixel` km/s make one of a survey's. It is 1 for any survey."""
    return 1.0 if pixel >= FINE_PIXEL else SURVEY_PIXEL / pixel


def has_fine_pixels(deltas: Deltas) -> bool:
    """Whether the first, the middle and the last forest all have pixels that resolve more than a survey's."""
    return bool(len(deltas)) and all(typical_pixel(forest) < FINE_PIXEL for forest in _three_of(deltas))


def aliased_share(resolution: Resolution, k: Array, pixel: float, z: float, side_band: bool) -> Array:
    """The power that pixels fold onto each k from above the Nyquist frequency, over the power that belongs there."""
    if not isinstance(resolution, GaussianResolution):  # a matrix's response falls far sooner, or is all that is known
        return np.zeros(len(k))
    both = np.array([k, np.abs(2 * np.pi / pixel - k)])
    power = fiducial_power(both, z, desi_fit(side_band))
    direct, alias = power * resolution.power_response(both, pixel)
    return ratio(alias, direct)


def usable_pixels(forest: Forest) -> Array:
    """Whether each pixel is unmasked, and within what absorption and noise allow."""
    with np.errstate(invalid="ignore"):
        excess = np.maximum(np.abs(forest.delta) - LARGEST_DELTA, 0)
        return (forest.ivar > 0) & (excess**2 * forest.ivar < COSMIC_RAY_SIGMAS**2)


def pixel_sizes(deltas: Deltas) -> list[str]:
    """The pixels of the first, middle and last forest, such as ["0.8 Å"] or ["69 km/s"]. They tell the instrument."""
    sizes = set()
    for forest in _three_of(deltas):
        if len(forest.wave) < 3:
            continue
        try:
            grid = regular_grid(forest.wave)
        except Unusable:
            continue
        if grid.logarithmic:
            sizes.add(f"{pixel_velocity(grid.step, forest.wave[0], logarithmic=True):.3g} km/s")
        else:
            sizes.add(f"{grid.step:.3g} Å")
    return sorted(sizes)


def _three_of(deltas: Deltas) -> Deltas:
    return deltas[sorted({0, len(deltas) // 2, len(deltas) - 1})]
