"""LyCAN's rest-frame grids, and a spectrum's way onto them."""

from dataclasses import dataclass

import numpy as np

from lyatoolkit.core.constants import Array, Curve
from lyatoolkit.core.errors import Unusable
from lyatoolkit.core.resample import rebin
from lyatoolkit.core.spectrum import Spectrum
from lyatoolkit.physics.dust import dust_transmission, reddening_of
from lyatoolkit.physics.lines import AIRGLOW

STEP = 0.8  # Å, of both grids

# The 480 bins of the red side, which a model sees.
RED_EDGES = np.linspace(1216, 1600, 481)
RED_WAVE = RED_EDGES[:-1] + STEP / 2
NORMALISATION = np.flatnonzero(np.abs(RED_WAVE - 1280) < 20 * STEP)  # the 40 bins around 1280 Å

# The 100 bins of the far red side, which help to fix the slope where a spectrum has them.
FAR_EDGES = np.linspace(1600, 2000, 101)
FAR_WAVE = (FAR_EDGES[:-1] + FAR_EDGES[1:]) / 2
ALL_EDGES = np.concatenate([RED_EDGES, FAR_EDGES[1:]])
ALL_RED = np.concatenate([RED_WAVE, FAR_WAVE])
NEAR, FAR = slice(len(RED_WAVE)), slice(len(RED_WAVE), None)  # the two parts of ALL_RED

# The 699 points of a continuum, which a model predicts.
REST_WAVE = np.linspace(1040, 1600, 701)[1:-1]
FOREST = REST_WAVE <= 1200
TAU_RANGE = (1070, 1160)  # rest Å: the part of it from which τ_eff is measured
TAU_BAND = (TAU_RANGE[0] <= REST_WAVE) & (TAU_RANGE[1] > REST_WAVE)
WIDE_WAVE = np.concatenate([REST_WAVE, FAR_WAVE])  # on which continua are simulated

AIRGLOW_RANGES = np.array(list(AIRGLOW.values()))
FEWEST_TO_NORMALISE = 10  # bins
NOISIEST_BIN = 25  # times the median variance
LEAST_SIGNIFICANCE = 3  # σ, of the flux around 1280 Å
BRIDGE_SMOOTHING = 5  # bins


@dataclass(frozen=True, eq=False)
class RedSide:
    """One spectrum's dereddened flux on `RED_WAVE`, divided by `scale`, its mean around 1280 Å."""

    flux: Array
    ivar: Array
    far: Array  # two rows: the same flux and ivar on `FAR_WAVE`
    scale: float
    z: float
    ebv: float | None

    def relative(self, continuum: Curve) -> Array:
        """A continuum in observed units, put on `REST_WAVE` in the units of `flux`."""
        return continuum(REST_WAVE * (1 + self.z)) / self.units()

    def units(self) -> Array:
        """The factor that turns relative flux on `REST_WAVE` back into observed flux."""
        return self.scale * dust_transmission(REST_WAVE * (1 + self.z), self.ebv)


def red_side(spectrum: Spectrum) -> RedSide:
    """Everything that LyCAN may see of a spectrum. No pixel blueward of 1216 Å enters it."""
    z = spectrum.redshift
    flux, ivar = _in_red_bins(spectrum)
    ebv = reddening_of(spectrum)
    dust = dust_transmission(ALL_RED * (1 + z), ebv)
    flux, ivar = flux / dust, ivar * dust**2
    scale = _flux_at_1280(flux, ivar)
    flux, ivar = flux / scale, ivar * scale**2
    far = np.array([flux[FAR], ivar[FAR]], np.float32)
    return RedSide(flux=flux[NEAR], ivar=ivar[NEAR], far=far, scale=float(scale), z=z, ebv=ebv)


def on_red_grid(continua: Array) -> Array:
    """Continua on `REST_WAVE`, interpolated to `RED_WAVE`, whose bins are centred halfway between its points."""
    first_red = np.searchsorted(REST_WAVE, RED_EDGES[0] - STEP / 2)
    red = continua[..., first_red:]
    halfway = (red[..., 1:] + red[..., :-1]) / 2
    return np.concatenate([halfway, red[..., -1:]], axis=-1)  # the last bin lies beyond the last point


def bridge_gaps(flux: Array, ivar: Array) -> Array:
    """Rows of flux with their masked bins filled from the good ones nearby."""
    from scipy.ndimage import uniform_filter1d

    flux = flux.copy()
    for row in np.flatnonzero((ivar == 0).any(axis=1)):
        good = ivar[row] > 0
        local_mean = uniform_filter1d(flux[row, good], BRIDGE_SMOOTHING, mode="nearest")
        flux[row, ~good] = np.interp(RED_WAVE[~good], RED_WAVE[good], local_mean)
    return flux


def red_snr(ivar: Array) -> Array:
    """For each row, the median S/N of a good 0.8 Å rest-frame bin at the level of the 1280 Å flux."""
    # Masked bins sort to the front, so the middle of the good ones is counted from the end.
    middle = ivar.shape[1] - 1 - np.count_nonzero(ivar, axis=1) // 2
    return np.sqrt(np.sort(ivar, axis=1)[np.arange(len(ivar)), middle])


def fractional_error(predicted: Array, truth: Array) -> Array:
    """predicted / truth − 1 over rest 1040–1200 Å. Its mean is the fractional flux error, FFE."""
    return predicted[..., FOREST] / truth[..., FOREST] - 1


def affe(predicted: Array, truth: Array) -> Array:
    """For each row, the absolute fractional flux error in the forest (Turner et al. 2024, eq. 3)."""
    return np.nanmean(np.abs(fractional_error(predicted, truth)), axis=-1)


def _in_red_bins(spectrum: Spectrum) -> tuple[Array, Array]:
    """The flux and its inverse variance between `ALL_EDGES`, with airglow masked."""
    edges = ALL_EDGES * (1 + spectrum.redshift)
    first, first_far, last = np.searchsorted(spectrum.wave, edges[[0, len(RED_WAVE), -1]])
    if first_far - first < 2:
        raise Unusable("no pixels in rest 1216–1600 Å")
    # One masked neighbour on the blue side keeps the first bin inside the spectrum.
    pixels = slice(max(first - 1, 0), last + 1)
    wave = spectrum.wave[pixels]
    ivar = np.where(wave >= edges[0], spectrum.ivar[pixels], 0)
    for start, stop in wave.searchsorted(AIRGLOW_RANGES):
        ivar[start:stop] = 0
    return rebin(wave, spectrum.flux[pixels], ivar, edges)


def _flux_at_1280(flux: Array, ivar: Array) -> float:
    """The mean of the good bins around 1280 Å, which must be clearly above 0."""
    bins = NORMALISATION[ivar[NORMALISATION] > 0]
    if len(bins) < FEWEST_TO_NORMALISE:
        raise Unusable("too few good pixels around rest 1280 Å")
    # Bins far noisier than the rest (sky lines, detector edges) would swamp the mean.
    median_ivar = np.sort(ivar[bins])[len(bins) // 2]
    bins = bins[ivar[bins] > median_ivar / NOISIEST_BIN]

    mean = flux[bins].mean()
    error = np.sqrt(np.sum(1 / ivar[bins])) / len(bins)
    if mean < LEAST_SIGNIFICANCE * error:
        raise Unusable("no significant flux around rest 1280 Å")
    return mean
