"""Making a spectrum's flux easy to look at: its smoothing, its limits and its unit."""

import numpy as np
from astropy import units as u

from lyatoolkit.core.constants import Array
from lyatoolkit.core.resample import ratio
from lyatoolkit.core.spectrum import Spectrum

CGS = u.erg / u.s / u.cm**2 / u.AA
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def smoothed(flux: Array, good: Array, width: int) -> Array:
    """A running mean of the good pixels over `width` pixels, and NaN at the masked ones."""
    from scipy.ndimage import uniform_filter1d

    total = uniform_filter1d(np.where(good, flux, 0), width)
    count = uniform_filter1d(good.astype(float), width)
    return np.where(good, ratio(total, count), np.nan)


def flux_limits(flux: Array) -> tuple[float, float]:
    """Limits that show the spectrum rather than its spikes."""
    flux = flux[np.isfinite(flux)]
    top = 1.25 * np.percentile(flux, 99.5) if flux.size else 0
    return (-0.1 * top, top) if top > 0 else (-1, 1)


def flux_unit(flux: Array) -> tuple[float, str]:
    """A power of ten that makes cgs fluxes readable, and the axis label that goes with it."""
    level = np.median(np.abs(flux[flux != 0])) if flux.any() else 1
    if 1e-3 < level < 1e4:
        return 1.0, "flux"
    power = int(np.floor(np.log10(level)))
    return 10.0**power, f"flux / 10{str(power).translate(SUPERSCRIPTS)}"


def flux_axis(spectrum: Spectrum) -> tuple[float, str]:
    """As `flux_unit`, with the physical unit in the label if the spectrum's file gave one."""
    divisor, label = flux_unit(spectrum.flux)
    unit = u.Unit(spectrum.meta.get("flux_unit", ""))
    if not unit.is_equivalent(CGS):
        return divisor, label
    power = round(np.log10(divisor * unit.to(CGS)))
    return 10.0**power / unit.to(CGS), f"flux (10{str(power).translate(SUPERSCRIPTS)} erg s⁻¹ cm⁻² Å⁻¹)"
