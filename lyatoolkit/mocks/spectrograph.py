"""A DESI-like spectrograph: its grid, resolution and noise."""

from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np
import scipy

from lyatoolkit.core.constants import Array
from lyatoolkit.core.resolution import ResolutionMatrix
from lyatoolkit.published import table

PIXEL = 0.8  # Å
FINE_PIXEL = 0.2  # Å, of the grid on which light is absorbed and blurred
PER_PIXEL = 4  # fine pixels
HALF_WIDTH = 5  # pixels of response on each side
WAVE = 3600 + PIXEL * np.arange(7781)
# The fine grid reaches HALF_WIDTH pixels beyond the outer edge of the first pixel, and of the last.
_FINE_STEPS = np.arange(PER_PIXEL * (len(WAVE) + 2 * HALF_WIDTH) + 1)
FINE_EDGES = WAVE[0] + PIXEL * (_FINE_STEPS / PER_PIXEL - HALF_WIDTH - 0.5)
FINE_WAVE = FINE_EDGES[:-1] + FINE_PIXEL / 2
WAVE.flags.writeable = FINE_WAVE.flags.writeable = False  # every mock shares them

NOISE_SMOOTHING = 10  # Å, the σ by which DESI's pipeline smooths the source's noise
NOISE_REACH = 38  # pixels: 3σ of that smoothing

# Measured on DESI EDR coadds: the σ in Å of the response with its pixel, and the noise of an empty fibre.
_WIDTH = {3600: 0.68, 5300: 0.68, 5700: 0.67, 5900: 0.66, 7500: 0.66, 7650: 0.75, 9824: 0.75}
_SKY_NOISE = {
    3600: 1.6, 3700: 1.02, 3900: 0.57, 4100: 0.36, 4500: 0.26, 4900: 0.19, 5300: 0.17, 5700: 0.18,
    6100: 0.16, 6900: 0.11, 8500: 0.08, 9824: 0.14,
}  # fmt: skip
SKY_NOISE_EXPOSURE = 4000.0  # s, the effective exposure that we take those coadds to have
SKY_LINE_SIGMA = 0.9  # Å
BRIGHTEST_SKY_LINE = 100  # times the variance of the sky beside it

FLUX_UNIT = 1e-17  # erg/s/cm²/Å
MIRROR_AREA = 8.8e4  # cm²
PLANCK_TIMES_C = 1.986e-8  # erg Å
# A rough share of the photons that become electrons.
_THROUGHPUT = {3600: 0.04, 4000: 0.14, 4600: 0.22, 5500: 0.24, 7000: 0.28, 8500: 0.28, 9824: 0.12}


@dataclass(frozen=True)
class Desi:
    """One observation, up to the wavelength `end` in Å. Its response is wider than stated by `resolution_error`."""

    end: float
    exposure: float
    sky_lines: bool
    resolution_error: float

    @cached_property
    def wave(self) -> Array:
        return WAVE[: np.searchsorted(WAVE, self.end)]

    @cached_property
    def fine_wave(self) -> Array:
        # The margin lets the smoothing of the source noise see what it would in the whole spectrum.
        return FINE_WAVE[: fine_size(min(len(self.wave) + NOISE_REACH, len(WAVE)))]

    @property
    def fine_edges(self) -> Array:
        return FINE_EDGES[: len(self.fine_wave) + 1]

    @property
    def resolution(self) -> ResolutionMatrix:
        return resolution_matrix()[: len(self.wave)]

    @property
    def facts(self) -> dict[str, Any]:
        """For a spectrum's `meta`."""
        return {"instrument": "DESI", "exposure": self.exposure, "sky_lines": self.sky_lines}

    def observe(self, light: Array) -> Array:
        """Light on the fine grid, as the pixels record it."""
        return observe(light, self.resolution_error)[: len(self.wave)]

    def record(self, light: Array) -> tuple[Array, Array]:
        """The flux without noise, and its inverse variance."""
        flux = observe(light, self.resolution_error)
        variance = noise_variance(flux, self.exposure, self.sky_lines)
        return flux[: len(self.wave)], 1 / variance[: len(self.wave)]


def fine_size(pixels: int) -> int:
    """How much of the fine grid the first `pixels` take light from."""
    return PER_PIXEL * (pixels + 2 * HALF_WIDTH)


def observe(fine_flux: Array, resolution_error: float = 0.0) -> Array:
    """Blur a spectrum on the start of the fine grid with the line-spread function, and average it over pixels."""
    weights = _fine_response(resolution_error)
    seen_by_pixel = np.lib.stride_tricks.sliding_window_view(fine_flux, weights.shape[1])[::PER_PIXEL]
    return np.einsum("ij,ij->i", weights[: len(seen_by_pixel)], seen_by_pixel)  # a weighted sum for each pixel


def noise_variance(flux: Array, exposure: float, sky_lines: bool = False) -> Array:
    """The variance of the sky's and the source's photons after `exposure` seconds, for a flux on the first pixels."""
    sky, per_flux = _variance_in_one_second(sky_lines)
    smooth_flux = scipy.ndimage.gaussian_filter1d(flux, NOISE_SMOOTHING / PIXEL, radius=NOISE_REACH)
    return (sky[: len(flux)] + per_flux[: len(flux)] * smooth_flux) / exposure


def electron_rate() -> Array:
    """Electrons a second in each pixel, for unit flux."""
    photons = MIRROR_AREA * FLUX_UNIT * PIXEL * WAVE / PLANCK_TIMES_C
    return photons * _along_grid(_THROUGHPUT)


@cache
def resolution_matrix() -> ResolutionMatrix:
    """The response sampled at whole pixels, which is all that an estimator gets to know of it."""
    rows = _response(PIXEL * np.arange(-HALF_WIDTH, HALF_WIDTH + 1), source_width=0).astype(np.float32)
    rows.flags.writeable = False
    return ResolutionMatrix(rows, sampled=True)


def _response(offsets: Array, source_width: float, resolution_error: float = 0.0) -> Array:
    """The light that each pixel takes from a source `offsets` Å away and already `source_width` Å wide."""
    # The measured width includes the pixel's and the source's. A box of width w has a variance of w² / 12.
    sigma = np.sqrt(((1 + resolution_error) * _along_grid(_WIDTH)) ** 2 - (PIXEL**2 + source_width**2) / 12)[:, None]
    share_below = scipy.special.ndtr  # of a unit Gaussian
    distance = np.abs(offsets)
    rows = share_below((PIXEL / 2 - distance) / sigma) - share_below((-PIXEL / 2 - distance) / sigma)
    return rows / rows.sum(axis=1, keepdims=True)


@lru_cache(4)
def _fine_response(resolution_error: float) -> Array:
    """For each pixel, the weights of the fine pixels around it."""
    return _response(FINE_WAVE[: fine_size(1)] - WAVE[0], FINE_PIXEL, resolution_error)


@cache
def _variance_in_one_second(sky_lines: bool) -> tuple[Array, Array]:
    """In each pixel, the sky's variance, and what each unit of the source's flux adds to it."""
    sky = _along_grid(_SKY_NOISE) ** 2 * SKY_NOISE_EXPOSURE
    if sky_lines:
        sky = sky * (1 + _sky_lines())
    return sky, 1 / electron_rate()


def _sky_lines() -> Array:
    """A line in each range of sky that DESI masks, relative to the sky between them."""
    masked = table("lines_desi")
    ranges = masked[masked["origin"] == "sky"]
    low, high = np.array(ranges["low"])[:, None], np.array(ranges["high"])[:, None]
    peaks = np.minimum(4 * ((high - low) / 5) ** 2, BRIGHTEST_SKY_LINE)  # 4 in a range of 5 Å; more in a wider one
    profiles = np.exp(-0.5 * ((WAVE - (low + high) / 2) / SKY_LINE_SIGMA) ** 2)
    return np.sum(peaks * profiles, axis=0)


def _along_grid(curve: dict[int, float]) -> Array:
    """A curve that is given at a few wavelengths, at every pixel."""
    return np.interp(WAVE, list(curve), list(curve.values()))
