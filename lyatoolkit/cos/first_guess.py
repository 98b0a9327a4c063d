"""The automatic first guess at a continuum that can be seen between absorption lines."""

import warnings
from itertools import pairwise
from types import SimpleNamespace

import numpy as np

from lyatoolkit.core.constants import Array
from lyatoolkit.core.spectrum import Spectrum

from .binning import Binned, bin_spectrum
from .galactic_trough import bridge_trough, without_trough
from .knots import KnotContinuum
from .unabsorbed import unabsorbed_curve

LOWEST_START = 0.05  # of the spectrum's typical level, since the fit takes a logarithm
KNOT_TOLERANCE = 0.005  # the share by which the spline through the knots may stray from the fitted curve
KNOT_ROUNDS = 6
NARROWEST_GAP = 4  # bins between two knots; only a wider gap gets another
FALLBACK_KNOTS = 20


def visible_continuum(spectrum: Spectrum) -> KnotContinuum:
    """The curve between the absorption lines. It bridges masked pixels and the Milky Way's Lyα trough."""
    binned = without_trough(bin_spectrum(spectrum))

    rough_wave, rough_flux = _rough_knots(binned, spectrum.z).T
    start = np.maximum(np.interp(binned.wave, rough_wave, rough_flux), LOWEST_START)
    curve = bridge_trough(binned.wave, unabsorbed_curve(binned, start, spectrum.z))
    return knots_along(binned.wave, curve * binned.level, start=rough_wave)


def _rough_knots(binned: Binned, z: float | None) -> Array:
    """Rows of wavelength and flux to start from: those that linetools finds, or else a running percentile."""
    from linetools.analysis.continuum import find_continuum
    from scipy.ndimage import percentile_filter

    good = binned.ivar > 0
    wave, flux = binned.wave[good], binned.flux[good]
    # These three attributes are all that linetools reads of a spectrum.
    stand_in = SimpleNamespace(
        wavelength=SimpleNamespace(value=wave), flux=SimpleNamespace(value=flux), sig=binned.ivar[good] ** -0.5
    )
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            _, knots = find_continuum(stand_in, redshift=z or 0, divmult=1, forest_divmult=1)
        return np.array(knots)
    except (ValueError, IndexError, AssertionError):  # it gives up on short or noisy spectra
        running = percentile_filter(flux, percentile=60, size=51)
        spacing = max(len(wave) // FALLBACK_KNOTS, 1)
        return np.column_stack([wave, running])[::spacing]


def knots_along(wave: Array, curve: Array, start: Array) -> KnotContinuum:
    """Knots on a curve: at both ends, at the wavelengths in `start`, and wherever the spline would stray from it."""
    last = len(curve) - 1
    chosen = np.union1d([0, last], np.searchsorted(wave, start).clip(0, last))
    for _ in range(KNOT_ROUNDS):
        spline = KnotContinuum(np.column_stack([wave[chosen], curve[chosen]]))
        error = np.abs(spline(wave) / curve - 1)
        added = []
        for left, right in pairwise(chosen):
            worst = left + error[left:right].argmax()
            if right - left > NARROWEST_GAP and error[worst] > KNOT_TOLERANCE:
                added.append(worst)
        if not added:
            break
        chosen = np.union1d(chosen, added)
    return KnotContinuum(np.column_stack([wave[chosen], curve[chosen]]))
