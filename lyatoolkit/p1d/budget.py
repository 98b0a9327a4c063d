"""The terms of the systematic budget, and the published sizes that stand in for those that were not measured."""

import numpy as np
from astropy.table import Table

from lyatoolkit import published
from lyatoolkit.core.constants import LYA, Array, Settings
from lyatoolkit.core.grids import pixel_velocity

from .estimators import FFT, OPTIMAL

COMMON_TERMS = ("noise", "resolution", "continuum", "masks", "dla_completeness", "bal_completeness", "side_band")
TERMS = {OPTIMAL: (*COMMON_TERMS, "continuum_additive"), FFT: COMMON_TERMS}
RESOLUTION_ERROR = 0.015  # the paper finds 1–2% for DESI (§6)
NOISE_ERROR = 0.015  # of the noise power, as in Karaçaylı et al. (2024)
DESI_PIXEL = "0.8 Å"


def assumed_error(name: str, table: Table, smooth: Array, settings: Settings) -> Array:
    """One of TERMS at its published size in km/s, for the rows of a result that has this `smooth` power."""
    if name == "resolution":
        return resolution_error(RESOLUTION_ERROR, table, smooth, settings)
    if name == "noise" and "noise" in table.colnames:
        return NOISE_ERROR * np.abs(table["noise"].value)
    if name != "masks":
        return np.abs(smooth) * _published_share(name, table)
    lines = _published_share("line_mask", table) if settings["estimator"] == FFT else 0
    return np.abs(smooth) * np.hypot(lines, _published_share("dla_mask", table))


def resolution_error(share: float, table: Table, smooth: Array, settings: Settings) -> Array:
    """The paper's b_res × 2 k² R² P. R is a pixel's width in km/s, or a wider resolution that the user stated."""
    z, k = np.asarray(table["z"]), np.asarray(table["k"])
    widths = [np.full(len(z), settings.get("resolution") or 0.0)]
    for pixel in settings.get("pixels") or [DESI_PIXEL]:
        size, unit = pixel.split()
        widths.append(pixel_velocity(float(size), LYA * (1 + z)) if unit == "Å" else np.full(len(z), float(size)))
    return share * 2 * (k * np.max(widths, axis=0)) ** 2 * np.abs(smooth)


def _published_share(name: str, table: Table) -> Array:
    """A published error over the power, which is held constant beyond the published k and redshifts."""
    from scipy.interpolate import interpn

    sizes = published.table("p1d_systematics")
    axes = np.unique(sizes["z"]), np.log(np.unique(sizes["k"]))
    wanted = [np.clip(x, axis[0], axis[-1]) for x, axis in zip((table["z"], np.log(table["k"])), axes, strict=True)]
    return interpn(axes, np.reshape(sizes[name], (len(axes[0]), -1)), np.transpose(wanted))
