"""A lognormal forest that is made to have a user's own power spectrum and mean flux."""

from __future__ import annotations  # so that help() shows ArrayLike by its name

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array, Curve
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.provenance import tag
from lyatoolkit.deltas.mean_flux import as_mean_flux
from lyatoolkit.p1d.fiducial import Fiducial, Power

from . import cells
from .cells import CELL, LAGS, NODES, TABULATED_RHO, WEIGHTS

Z_STEP = 0.2
KEPT_K = np.geomspace(2 * np.pi / (LAGS * CELL), np.pi / CELL, 600)  # s/km, at which the field's power is kept
WIDEST = 6.0  # the scatter of ln τ, beyond which the quadrature fails
CHECKED_K = np.geomspace(1e-3, 0.04, 30)
TOLERANCE = 0.03


@dataclass(frozen=True, eq=False, repr=False)
class TailoredForest:
    """A forest with τ = exp(m + s g), whose Gaussian field g is made to give your power. Make one with `of`.

    Pass it to `mock_survey` as its `forest`. Beyond its redshifts it stays as it is at the nearer end.

    Parameters
    ----------
    z : ndarray
        The redshifts at which it was fitted.
    log_tau, scatter : ndarray
        m and s at each.
    field_power : ndarray
        A row for each, of the power of g in km/s.

    Examples
    --------
    >>> forest = lya.TailoredForest.of(lambda k, z: 20 / (1 + (k / 0.015) ** 4), mean_flux=0.7)
    >>> print(forest.flux_power(0.015, 3.0).round(), forest.mean_flux(3.0).round(3))
    10.0 0.7
    """

    z: Array
    log_tau: Array
    scatter: Array
    field_power: Array

    @classmethod
    def of(cls, power: Power, mean_flux: Curve | float, z_range: tuple[float, float] = (1.9, 4.7)) -> Self:
        """Find the forest that has this power and this mean flux. If none comes within 3%, that is an error.

        Parameters
        ----------
        power : callable
            P1D in km/s, as a function of k from 0.00001 to 3 s/km and one redshift. It must fall at high k.
        mean_flux : callable or float
            The mean transmission as a function of redshift.
        z_range : (float, float), default (1.9, 4.7)
            The redshifts over which the two are known.

        Returns
        -------
        TailoredForest
            The forest.
        """
        low, high = arguments.interval(z_range, "z_range", 0.1, 10)
        wanted, mean = Fiducial.of(power, (low, high), "power"), as_mean_flux(mean_flux)
        z = np.linspace(low, high, int(np.ceil((high - low) / Z_STEP)) + 1)
        rows = [_fitted(wanted(cells.wavenumbers(LAGS), at), float(np.ravel(mean(np.array([at])))[0]), at) for at in z]
        forest = cls(z, *map(np.array, zip(*rows, strict=True)))
        for at in z:
            offset = np.abs(forest.flux_power(CHECKED_K, at) / wanted(CHECKED_K, at) - 1).max()
            if offset > TOLERANCE:
                raise LyaError(f"No lognormal forest has that power at z = {at:.2f}: the nearest is {offset:.0%} off.")
        return forest

    def mean_flux(self, z: ArrayLike) -> Array:
        """Give the forest's mean transmission.

        Parameters
        ----------
        z : array_like or float
            Redshifts.

        Returns
        -------
        ndarray
            The mean of exp(−τ) at each.
        """
        return self._transmission(NODES, arguments.numbers(z, "z")[..., None]) @ WEIGHTS

    def flux_power(self, k: ArrayLike, z: float) -> Array:
        """Give the 1D power that the forest has, which is the one that it was asked for as nearly as can be.

        Parameters
        ----------
        k : array_like or Quantity
            Wavenumbers in s/km.
        z : float
            One redshift.

        Returns
        -------
        ndarray
            The power at each `k`, in km/s.
        """
        k, z = arguments.numbers(k, "k", "s/km"), arguments.number(z, "z", 0, 20)
        amplitudes = self._shares(np.array([z]))[:, 0] @ np.sqrt(self._power_at(cells.wavenumbers(LAGS)))
        rho = scipy.fft.irfft(amplitudes**2) / CELL
        by_rho = cells.correlation_by_rho(lambda field: self._transmission(field, z) / self.mean_flux(z) - 1)
        by_lag = np.interp(rho, TABULATED_RHO, by_rho)
        return np.interp(k, cells.wavenumbers(LAGS), CELL * scipy.fft.rfft(by_lag).real)

    def skewer(self, edges: Array, rng: np.random.Generator) -> Array:
        """Draw the transmission along one random line of sight.

        Parameters
        ----------
        edges : array_like or Quantity
            The edges of the pixels, as increasing observed wavelengths in Å.
        rng : numpy.random.Generator
            The source of the random numbers.

        Returns
        -------
        ndarray
            The mean transmission in each pixel.
        """
        edges = cells.as_edges(edges)
        arguments.instance(rng, "rng", np.random.Generator, "a generator from numpy.random.default_rng()")
        z = cells.cell_redshifts(edges)
        return cells.pixel_means(self._transmission(self._draw_field(z, rng), z), edges)

    def __repr__(self) -> str:
        return f"a TailoredForest {tag(self)}"

    def _peaks(self, edges: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """The redshift of each stretch of the skewer that `rng` gives, and its density in σ."""
        z = cells.cell_redshifts(edges)
        rms = np.interp(cells.in_stretches(z), self.z, self._stretch_scatter)
        return cells.in_stretches(z), cells.in_stretches(self._draw_field(z, rng)) / rms

    @cached_property
    def _stretch_scatter(self) -> Array:
        return cells.stretch_scatter(self._power_at(cells.wavenumbers(LAGS)))

    def _draw_field(self, z: Array, rng: np.random.Generator) -> Array:
        """The same random modes with each nearby redshift's amplitudes, blended along the skewer."""
        size, modes = cells.random_modes(len(z), rng)
        k, field = cells.wavenumbers(size), np.zeros(len(z))
        for power, share in zip(self.field_power, self._shares(z), strict=True):
            if share.any():
                amplitudes = np.sqrt(np.interp(k, KEPT_K, power) * size / (2 * CELL)).astype(np.float32)
                field += share * scipy.fft.irfft(modes * amplitudes, size)[: len(z)]
        return field

    def _shares(self, z: Array) -> Array:
        """The share of each fitted redshift at each of those."""
        return np.array([np.interp(z, self.z, row) for row in np.eye(len(self.z))])

    def _power_at(self, k: Array) -> Array:
        return np.array([np.interp(k, KEPT_K, power) for power in self.field_power])

    def _transmission(self, field: Array, z: Array | float) -> Array:
        return _transmission(field, np.interp(z, self.z, self.log_tau), np.interp(z, self.z, self.scatter))


def _transmission(field: Array, log_tau: Array | float, scatter: Array | float) -> Array:
    return np.exp(-np.exp(log_tau + scatter * field))


def _fitted(power: Array, mean_flux: float, z: float) -> tuple[float, float, Array]:
    """m and s from the mean and the variance of the flux; then the field's correlation from the flux's, lag by lag."""
    from scipy.optimize import brentq

    correlation = scipy.fft.irfft(power) / CELL

    def log_tau_for(scatter: float) -> float:
        return brentq(lambda log_tau: _transmission(NODES, log_tau, scatter) @ WEIGHTS - mean_flux, -60, 60)

    def excess_variance(scatter: float) -> float:
        return (_transmission(NODES, log_tau_for(scatter), scatter) / mean_flux - 1) ** 2 @ WEIGHTS - correlation[0]

    if not 0 < mean_flux < 1 or excess_variance(WIDEST) < 0:
        raise LyaError(
            f"At z = {z:.2f} that power gives δ a variance of {correlation[0]:.2g}, which is more than a mean flux of "
            f"{mean_flux:.2f} allows. Let the power fall faster at high k, or narrow z_range."
        )
    scatter = brentq(excess_variance, 0, WIDEST)
    log_tau = log_tau_for(scatter)
    by_rho = cells.correlation_by_rho(lambda field: _transmission(field, log_tau, scatter) / mean_flux - 1)
    field_power = CELL * scipy.fft.rfft(np.interp(correlation, by_rho, TABULATED_RHO)).real
    return log_tau, scatter, np.interp(KEPT_K, cells.wavenumbers(LAGS), np.maximum(field_power, 0))
