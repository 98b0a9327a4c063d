"""The 1D power spectrum of a simulation's periodic box."""

from __future__ import annotations  # so that help() shows ArrayLike by its name

from typing import Any

import numpy as np
import scipy
from astropy.table import Table
from numpy.typing import ArrayLike

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.provenance import provenance, tag

from .estimators import FFT
from .result import PowerSpectrum

MOST_BINS = 8192  # whose covariance takes half a gigabyte
VALUES_AT_ONCE = 2**22
SLACK = 0.5  # by which noise may take a flux past 1 before it also takes some below 0
LEAST_MEAN = 0.01  # of the scatter, below which values of both signs are fluctuations and no flux
LOG_SCALES = (-14, 14)  # of the factor on τ


def p1d_skewers(
    flux: ArrayLike | None = None,
    *,
    pixel: float,
    z: float,
    optical_depth: ArrayLike | None = None,
    mean_flux: float | None = None,
    k_edges: ArrayLike | None = None,
) -> PowerSpectrum:
    """Measure the 1D power spectrum of skewers through a periodic box.

    It is the mean periodogram of δ = flux / the box's mean flux − 1. A box needs no window, and none is taken out.

    Parameters
    ----------
    flux : array_like, optional
        The transmitted flux. The last axis runs along the line of sight, once through the box.
    pixel : float or Quantity
        The width of a pixel in km/s.
    z : float
        The box's redshift.
    optical_depth : array_like, optional
        τ, in place of `flux`.
    mean_flux : float, optional
        If this is given, τ is first multiplied by the one factor that gives the box this mean flux.
    k_edges : array_like or Quantity, optional
        The edges of bands in s/km over which to average. By default every mode has a row, up to 8,192 of them.

    Returns
    -------
    PowerSpectrum
        Its errors come from the scatter between skewers, so they are too small if those lie close together. Its
        `settings` have the `mean_flux` and the `tau_scale`.

    Examples
    --------
    >>> flux = 0.7 + 0.07 * np.cos(2 * np.pi * np.arange(100) / 100)
    >>> print(lya.p1d_skewers(flux, pixel=10.0, z=3.0).table["power"][0].round(6))
    2.5
    """
    pixel, z = arguments.positive(pixel, "pixel", unit="km/s"), arguments.number(z, "z", 0, 20)
    wanted = None if mean_flux is None else arguments.positive(mean_flux, "mean_flux", 1)
    edges = None if k_edges is None else arguments.increasing(k_edges, "k_edges", "s/km", most=MOST_BINS + 1)
    rows, scale = _transmitted(flux, optical_depth, wanted)
    mean = float(rows.mean())
    _require_flux(rows, mean)

    table, bands = _bands(2 * np.pi * scipy.fft.rfftfreq(rows.shape[1], pixel)[1:], edges)
    power, covariance = _mean_and_covariance(rows, mean, pixel, bands, np.array(table["modes"]))
    table.add_columns(
        [np.full(len(table), z), power, np.sqrt(covariance.diagonal())], [0, 1, 1], ["z", "power", "error"]
    )
    for name in ("k", "power", "error", "k_low", "k_high"):
        table[name].format = ".4g"

    inputs = [f"{len(rows):,} skewers of {rows.shape[1]:,} pixels {tag(power)}"]
    notes = [f"a periodic box with a mean flux of {mean:.4f}" + ("" if wanted is None else f", for τ × {scale:.4g}")]
    settings = provenance({"simulated": True, "inputs": inputs}) | {"estimator": FFT, "forests": len(rows)}
    settings |= {"side_band": False, "pixels": [f"{pixel:.3g} km/s"], "mean_flux": mean, "tau_scale": scale}
    return PowerSpectrum(table, covariance, settings | {"notes": notes, "periodic": True}, dropped=[])


def _transmitted(flux: Any, optical_depth: Any, wanted: float | None) -> tuple[Array, float]:
    """The flux as skewer × pixel, and the factor on τ that gave it the `wanted` mean."""
    from scipy.optimize import brentq

    if (flux is None) == (optical_depth is None):
        raise LyaError("Give the skewers either as flux or as optical_depth.")
    name = "optical_depth" if flux is None else "flux"
    values = arguments.numbers(optical_depth if flux is None else flux, name)
    if values.ndim == 0 or values.shape[-1] < 2 or not values.size or not np.isfinite(values).all():
        raise arguments.wrong(values, name, "rows of two or more finite numbers")
    rows = values.reshape(-1, values.shape[-1])
    if flux is not None and wanted is None:
        return rows, 1.0

    if rows.min() < 0 or (flux is not None and rows.max() > 1):
        raise LyaError("An optical_depth may not be negative, and to be rescaled a flux must lie from 0 to 1.")
    tau = rows if flux is None else -np.log(np.maximum(rows, np.finfo(float).tiny))
    if wanted is None:
        return np.exp(-tau), 1.0
    try:
        scale = np.exp(brentq(lambda log_scale: np.exp(-np.exp(log_scale) * tau).mean() - wanted, *LOG_SCALES))
    except ValueError as error:
        raise LyaError(f"No factor on τ gives these skewers a mean_flux of {wanted:g}.") from error
    return np.exp(-scale * tau), float(scale)


def _require_flux(rows: Array, mean: float) -> None:
    """Refuse τ or δ in place of the flux, since either would give a plausible but wrong power."""
    has_negatives = rows.min() < 0
    if mean > 1 + SLACK or (rows.max() > 1 + SLACK and not has_negatives):
        raise LyaError(f"The skewers' flux reaches {rows.max():.3g}. If they hold τ, pass them as optical_depth=.")
    if mean <= 0 or (has_negatives and mean < LEAST_MEAN * rows.std()):
        raise LyaError(f"The skewers' mean flux is {mean:.3g}. If they hold δ, pass the mean flux × (1 + δ).")


def _bands(k: Array, edges: Array | None) -> tuple[Table, Array]:
    """A row for each band that has modes, and the first of each band's modes followed by the end of the last's."""
    if edges is None:
        if len(k) > MOST_BINS:
            raise LyaError(
                f"These skewers have {len(k):,} modes, and at most {MOST_BINS:,} can have a row: give k_edges."
            )
        edges = np.append(k, k[-1] + k[0]) - k[0] / 2
    starts = np.searchsorted(k, edges)
    has_modes = np.diff(starts) > 0
    if not has_modes.any():
        raise LyaError(f"No mode lies within k_edges: this box has k from {k[0]:.3g} to {k[-1]:.3g} s/km.")
    bands = np.append(starts[:-1][has_modes], starts[-1])
    centres = np.add.reduceat(k[: bands[-1]], bands[:-1]) / np.diff(bands)
    columns = {"k": centres, "k_low": edges[:-1][has_modes], "k_high": edges[1:][has_modes], "modes": np.diff(bands)}
    return Table(columns), bands


def _mean_and_covariance(rows: Array, mean: float, pixel: float, bands: Array, modes: Array) -> tuple[Array, Array]:
    """Too few skewers cannot show how the bands go together, and a single one gets the errors of a Gaussian field."""
    count, size = rows.shape
    powers = []
    for block in np.array_split(rows, min(rows.size // VALUES_AT_ONCE + 1, count)):
        periodogram = np.abs(scipy.fft.rfft(block / mean - 1)[:, 1 : bands[-1] + 1]) ** 2 * pixel / size
        powers.append(np.add.reduceat(periodogram, bands[:-1], axis=1) / modes)
    by_skewer = np.concatenate(powers)
    power = by_skewer.mean(axis=0)
    if count > len(modes):
        return power, np.atleast_2d(np.cov(by_skewer.T)) / count
    return power, np.diag(by_skewer.var(axis=0, ddof=1) / count if count > 1 else power**2 / modes)
