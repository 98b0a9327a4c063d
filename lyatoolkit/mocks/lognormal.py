"""The lognormal forest of Karaçaylı et al. (2020): random skewers, their mean flux and their exact power."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from ..constants import C_KMS, LYA, Array

CELL = 3.0  # km/s; the Gaussian field has under 1e-5 of its variance on smaller scales
MARGIN = 10_000.0  # km/s of unused skewer, so that its periodic ends are uncorrelated


def gaussian_power(k: Array) -> Array:
    """The power of the underlying Gaussian field in km/s, for k in s/km."""
    log_q = np.log(np.maximum(k, 1e-30) / 0.001)
    return np.exp(log_q * (0.5 - 0.26 * log_q)) / (1 + (k / 0.04) ** 1.8)


def transmission(field: Array, z: ArrayLike) -> Array:
    log_x = np.log((1 + np.asarray(z)) / 4)
    growth = 58.6**0.5 * np.exp(-1.41 * log_x)
    return np.exp(-0.55 * np.exp(5.1 * log_x + growth * (2 * field - growth * float(_correlation()[0]))))


def mean_flux(z: ArrayLike) -> Array:
    field, weights = _gaussian_nodes()
    return transmission(field, np.asarray(z)[..., None]) @ weights


def flux_power(k: ArrayLike, z: float) -> Array:
    """The exact power of F / mean F − 1 at one redshift, in km/s."""
    field, weights = _gaussian_nodes()
    rho = np.linspace(-0.2, 1, 481)[:, None, None]
    partner = rho * field[:, None] + np.sqrt(1 - rho**2) * field
    mean = mean_flux(z)
    first, second = transmission(field, z) / mean - 1, transmission(partner, z) / mean - 1
    # The flux correlation depends on the lag only through the Gaussian field's own correlation.
    flux_correlation = (second @ weights) @ (weights * first)
    correlation = _correlation()
    by_lag = np.interp(correlation / correlation[0], rho.ravel(), flux_correlation)
    return np.interp(np.asarray(k), 2 * np.pi * fft.rfftfreq(len(by_lag)), fft.rfft(by_lag).real)


def skewer(edges: Array, rng: np.random.Generator) -> Array:
    """A random transmission, averaged between observed wavelength `edges`."""
    velocity = C_KMS * np.log(edges / edges[0])
    cells = int(velocity[-1] / CELL) + 1
    size = 2048 * int((cells + MARGIN / CELL) / 2048 + 1)
    modes = rng.standard_normal(2 * (size // 2 + 1), np.float32).view(np.complex64) * _amplitudes(size)
    field = fft.irfft(modes, size)[:cells]
    z = np.float32(edges[0] / LYA) * np.exp(np.arange(0.5, cells, dtype=np.float32) * (CELL / C_KMS)) - 1
    integral = np.concatenate([[0], np.cumsum(transmission(field, z), dtype=float)]) * CELL
    return np.diff(np.interp(velocity, np.arange(cells + 1) * CELL, integral)) / np.diff(velocity)


@cache
def _amplitudes(size: int) -> Array:
    power = gaussian_power(2 * np.pi * fft.rfftfreq(size, CELL))
    return np.sqrt(power * size / (2 * CELL)).astype(np.float32)


@cache
def _correlation() -> Array:
    """The Gaussian field's correlation function at lags of 1 km/s; its first entry is the variance."""
    return fft.irfft(gaussian_power(2 * np.pi * fft.rfftfreq(2**18)))


@cache
def _gaussian_nodes() -> tuple[Array, Array]:
    nodes, weights = np.polynomial.hermite.hermgauss(41)
    return np.sqrt(2 * _correlation()[0]) * nodes, weights / np.sqrt(np.pi)
