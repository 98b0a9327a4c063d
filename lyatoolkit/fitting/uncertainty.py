"""How well the data pin down a knot continuum."""

import numpy as np

from lyatoolkit.core.constants import C_KMS, Array
from lyatoolkit.core.resample import ratio
from lyatoolkit.core.spectrum import Spectrum
from lyatoolkit.cos.knots import KnotContinuum

USABLE_PULL = 3.0  # σ; pixels further from the curve are absorption or emission that it ignores
FEWEST_PIXELS = 5  # a knot with fewer takes its error from its neighbours
GAP_DRIFT = 1e-5  # share of the continuum by which a bridge may stray for each km/s from the data


def continuum_error(spectrum: Spectrum, continuum: KnotContinuum, wave: Array) -> Array:
    """The 1σ error at `wave`. In quadrature: the noise around each knot, the mean residual there, and drift in gaps."""
    residual = spectrum.flux - continuum(spectrum.wave)
    usable = spectrum.good & (residual**2 * spectrum.ivar < USABLE_PULL**2)
    if not usable.any():
        return np.abs(continuum(wave))
    seen = spectrum.wave[usable]

    knot_wave = continuum.knots[:, 0]
    nearest_knot = np.searchsorted((knot_wave[1:] + knot_wave[:-1]) / 2, seen)
    count = np.bincount(nearest_knot, minlength=len(knot_wave))
    residual_sum = np.bincount(nearest_knot, weights=residual[usable], minlength=len(knot_wave))
    variance_sum = np.bincount(nearest_knot, weights=1 / spectrum.ivar[usable], minlength=len(knot_wave))
    knot_error = np.sqrt(ratio(variance_sum + residual_sum**2, count**2.0))
    pinned = count >= min(FEWEST_PIXELS, count.max())

    from_the_data = np.interp(wave, knot_wave[pinned], knot_error[pinned])
    drift = GAP_DRIFT * _velocity_to_nearest(wave, seen) * continuum(wave)
    return np.hypot(from_the_data, drift)


def _velocity_to_nearest(wave: Array, seen: Array) -> Array:
    """How far in km/s each of `wave` lies from the nearest of `seen`, which rise."""
    after = np.searchsorted(seen, wave).clip(1, len(seen) - 1)
    distance = np.minimum(np.abs(wave - seen[after - 1]), np.abs(wave - seen[after]))
    return C_KMS * distance / wave
