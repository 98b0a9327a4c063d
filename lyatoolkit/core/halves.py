"""Two coadds of separate exposures, which share a quasar's light but not its noise, for the cross-exposure power."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .constants import Array
from .errors import Unusable
from .foreign import as_spectra, as_spectrum
from .resample import SAME_PIXEL, ratio
from .spectrum import Spectrum
from .units import flux_scale

SPLINE_ORDER = 5  # it keeps over 99% of the power up to half the Nyquist frequency, where a straight line keeps 66%
WEIGHT_SMOOTHING = 51  # pixels, since a pixel's own error follows its flux
NO_TWO = "it has no two exposures that overlap"


def with_exposures(spectrum: Spectrum, exposures: Sequence[Spectrum]) -> Spectrum:
    """Give a coadd its `halves`, for the cross-exposure power. `read_spectra(exposures=True)` does this for surveys.

    Parameters
    ----------
    spectrum : Spectrum
        The coadd, whose wavelengths and resolution serve for the halves too.
    exposures : sequence of Spectrum
        Its single exposures, or their arms, on any wavelengths. They are shared out so that the halves are about
        equally deep.

    Returns
    -------
    Spectrum
        The same coadd, with `halves`.
    """
    spectrum = as_spectrum(spectrum)
    unit = spectrum.meta.get("flux_unit")
    parts = [_on_grid(exposure, spectrum.wave, unit) for exposure in as_spectra(exposures, "exposures")]
    weight, weighted_flux, weighted_variance = np.zeros((3, 2, len(spectrum.wave)))
    for flux, ivar in sorted(parts, key=lambda part: -part[1].sum()):
        half = np.argmin(weight @ (ivar > 0))  # the one that is shallower where this exposure has data
        own_weight = _smoothed(ivar)
        weight[half] += own_weight
        weighted_flux[half] += own_weight * flux
        weighted_variance[half] += ratio(own_weight**2, ivar)
    if not weight.all(axis=0).any():
        raise Unusable(NO_TWO)
    halves = np.stack([ratio(weighted_flux, weight), ratio(weight**2, weighted_variance)], axis=1)
    return replace(spectrum, halves=halves)


def _on_grid(exposure: Spectrum, wave: Array, unit: str | None) -> tuple[Array, Array]:
    """An exposure's flux and ivar at those wavelengths, with no smoothing that the resolution does not know of."""
    from scipy.interpolate import make_interp_spline

    scale = flux_scale(exposure.meta.get("flux_unit"), unit)
    flux, ivar, good = scale * exposure.flux, exposure.ivar / scale**2, exposure.good
    if good.sum() <= SPLINE_ORDER:
        return np.zeros(len(wave)), np.zeros(len(wave))
    place = np.interp(wave, exposure.wave, np.arange(len(flux)))
    slack = SAME_PIXEL * (exposure.wave[1] - exposure.wave[0])
    inside = (wave > exposure.wave[0] - slack) & (wave < exposure.wave[-1] + slack)
    nearest = np.rint(place).astype(int)
    if np.all(np.abs(place - nearest) < SAME_PIXEL):
        return flux[nearest], inside * ivar[nearest]

    bridged = np.interp(exposure.wave, exposure.wave[good], flux[good])
    spline = make_interp_spline(exposure.wave, bridged, SPLINE_ORDER)
    least_ivar = np.minimum(ivar[np.floor(place).astype(int)], ivar[np.ceil(place).astype(int)])
    return spline(np.clip(wave, exposure.wave[0], exposure.wave[-1])), inside * least_ivar


def _smoothed(ivar: Array) -> Array:
    """The mean over the good pixels nearby, and 0 where masked."""
    from scipy.ndimage import uniform_filter1d

    good = ivar > 0
    return ratio(uniform_filter1d(ivar, WEIGHT_SMOOTHING), uniform_filter1d(1.0 * good, WEIGHT_SMOOTHING), good)
