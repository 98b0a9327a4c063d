"""The lognormal forest of Karaçaylı et al. (2020): random skewers, their mean flux and their exact power."""

from __future__ import annotations  # so that help() shows ArrayLike by its name

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from lyatoolkit import published
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array

from . import cells
from .cells import CELL, LAGS, NODES, TABULATED_RHO, WEIGHTS, wavenumbers

PIVOT_Z = 3
PIVOT_K = 0.001  # s/km
SMALL_SCALES = 0.02  # s/km, the k above which `sharpening` acts
LARGEST_TERM = 100  # of any parameter; more would overflow

TABULATED_Z = np.linspace(1, 7, 301)  # a spline through these gives the mean flux to 1e-8
MOST_INTEGRATED = 100  # redshifts; for more, that spline is used


@dataclass(frozen=True)
class LognormalForest:
    """A forest with the optical depth τ = A exp(2 a g − a² σ²), for a Gaussian field g of variance σ².

    The field's power is q ** (slope + running × ln q) / (1 + (k / cutoff) ** steepness), with q = k / 0.001 s/km.
    The defaults are those of Karaçaylı et al. (2020). Pass one to `mock_survey` as its `forest`.

    Parameters
    ----------
    log_amplitude : sequence of float, default (ln 0.55, 5.1)
        ln A, as a polynomial in ln((1 + z) / 4) with the constant term first.
    log_growth : sequence of float, default (ln 58.6, -2.82)
        ln a², in the same form.
    slope : float, default 0.5
        The index of the field's power at 0.001 s/km.
    running : float, default -0.26
        How that index changes with ln k.
    cutoff : float or Quantity, default 0.04
        The k in s/km above which the field's power falls away.
    steepness : float, default 1.8
        How fast it falls there.
    sharpening : float, default 0.0
        This times ln((1 + z) / 4) of the field's small scales is added to it, since the real forest is smoother at
        low redshift.
    """

    log_amplitude: tuple[float, ...] = (float(np.log(0.55)), 5.1)
    log_growth: tuple[float, ...] = (float(np.log(58.6)), -2.82)
    slope: float = 0.5
    running: float = -0.26
    cutoff: float = 0.04
    steepness: float = 1.8
    sharpening: float = 0.0

    def __post_init__(self) -> None:
        clean: dict[str, Any] = {"cutoff": arguments.positive(self.cutoff, "cutoff", unit="s/km")}
        for name in ("log_amplitude", "log_growth"):
            clean[name] = _as_terms(getattr(self, name), name)
        for name in ("slope", "running", "steepness", "sharpening"):
            clean[name] = arguments.number(getattr(self, name), name, -LARGEST_TERM, LARGEST_TERM)
        for name, value in clean.items():
            object.__setattr__(self, name, value)  # the only way to set a field of a frozen dataclass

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
        z = arguments.numbers(z, "z")
        if z.size > MOST_INTEGRATED and z.min() >= TABULATED_Z[0] and z.max() <= TABULATED_Z[-1]:
            return self._mean_flux_spline(z)
        return self._integrated_mean_flux(z)

    def flux_power(self, k: ArrayLike, z: float) -> Array:
        """Give the exact 1D power of δ = transmission / mean transmission − 1.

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
        k = arguments.numbers(k, "k", "s/km")
        z = arguments.number(z, "z", 0, 20)
        field_correlation = self._field_correlation(np.array([z]))
        variance = field_correlation[0]

        # The correlation of δ at two points depends on their distance only through the field's own, ρ. So it is
        # tabulated against ρ.
        mean = self.mean_flux(z)
        by_rho = cells.correlation_by_rho(lambda field: self._transmission(np.sqrt(variance) * field, z) / mean - 1)
        by_lag = np.interp(field_correlation / variance, TABULATED_RHO, by_rho)
        return np.interp(k, wavenumbers(LAGS), CELL * scipy.fft.rfft(by_lag).real)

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

    def _peaks(self, edges: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """The redshift of each stretch of the skewer that `rng` gives, and its density in σ."""
        z = cells.cell_redshifts(edges)
        field = replace(self, sharpening=0.0)._draw_field(z, rng)
        return cells.in_stretches(z), cells.in_stretches(field) / self._stretch_scatter

    def _draw_field(self, z: Array, rng: np.random.Generator) -> Array:
        """The Gaussian field in a row of cells at those redshifts, in single precision."""
        size, unit_modes = cells.random_modes(len(z), rng)
        modes = unit_modes * _mode_amplitudes(self, size)
        field = scipy.fft.irfft(modes, size)[: len(z)]
        if self.sharpening:
            small_scales = scipy.fft.irfft(modes * _high_pass(size), size)[: len(z)]
            field += self.sharpening * _log_stretch(z) * small_scales
        return field

    def _field_power(self, k: Array) -> Array:
        """The Gaussian field's power, which is 0 at k = 0."""
        log_q = np.log(np.maximum(k, 1e-30) / PIVOT_K)
        power = np.exp(log_q * (self.slope + self.running * log_q)) / (1 + (k / self.cutoff) ** self.steepness)
        return np.where(k > 0, power, 0)

    def _transmission(self, field: Array, z: Array | float) -> Array:
        """exp(−τ) for those values of the Gaussian field."""
        log_stretch = _log_stretch(z)
        growth = np.exp(0.5 * _polynomial(self.log_growth, log_stretch))
        variance = float(self._correlation_parts[0, 0])
        log_tau = _polynomial(self.log_amplitude, log_stretch) + growth * (2 * field - growth * variance)
        return np.exp(-np.exp(log_tau))

    def _integrated_mean_flux(self, z: Array) -> Array:
        z = z[..., None]
        variance = self._field_correlation(z, lags=slice(1))
        return self._transmission(np.sqrt(variance) * NODES, z) @ WEIGHTS

    def _field_correlation(self, z: Array, lags: slice = slice(None)) -> Array:
        """The sharpened field's correlation at lags of whole cells. The first is its variance."""
        share = self.sharpening * _log_stretch(z)
        plain, cross, small = self._correlation_parts[:, lags]
        return plain + 2 * share * cross + share**2 * small

    @cached_property
    def _stretch_scatter(self) -> Array:
        return cells.stretch_scatter(self._field_power(wavenumbers(LAGS)))

    @cached_property
    def _mean_flux_spline(self) -> Any:
        from scipy.interpolate import CubicSpline

        return CubicSpline(TABULATED_Z, self._integrated_mean_flux(TABULATED_Z))

    @cached_property
    def _correlation_parts(self) -> Array:
        """Three correlations by lag: the field's with itself, with its small scales, and theirs with themselves."""
        power, high_pass = self._field_power(wavenumbers(LAGS)), _high_pass(LAGS)
        return scipy.fft.irfft([power, power * high_pass, power * high_pass**2]) / CELL


def _as_terms(given: Any, name: str) -> tuple[float, ...]:
    terms = np.atleast_1d(arguments.numbers(given, name))
    if terms.ndim != 1 or not terms.size or not np.all(np.abs(terms) <= LARGEST_TERM):
        raise arguments.wrong(given, name, f"the terms of a polynomial, each within ±{LARGEST_TERM}")
    return tuple(terms.tolist())


def _log_stretch(z: Array | float) -> Array:
    """ln((1 + z) / 4), the variable in which the forest evolves."""
    return np.log((1 + z) / (1 + PIVOT_Z))


def _polynomial(terms: tuple[float, ...], x: Array) -> Any:
    """A polynomial, constant term first. Unlike NumPy's it keeps single precision, which halves a skewer's cost."""
    total: Any = 0.0
    for term in reversed(terms[1:]):
        total = (total + term) * x
    return total + terms[0]


def _high_pass(size: int) -> Array:
    """The share of each mode that counts as small scales."""
    k = wavenumbers(size)
    return (k**2 / (k**2 + SMALL_SCALES**2)).astype(np.float32)


@lru_cache(256)
def _mode_amplitudes(forest: LognormalForest, size: int) -> Array:
    """The rms of the real part of each mode of the field, and of its imaginary part."""
    power = forest._field_power(wavenumbers(size))
    return np.sqrt(power * size / (2 * CELL)).astype(np.float32)


PAPER = LognormalForest()
# Fitted to DESI's mean flux and P1D by benchmarks/fit_desi_forest.py.
DESI = LognormalForest(
    log_amplitude=(-0.5568, 3.7188, 3.4979),
    log_growth=(5.743, -3.6133, -1.8623),
    slope=-0.0308,
    running=-0.1529,
    cutoff=0.0458,
    steepness=3.5456,
    sharpening=0.9522,
)
FORESTS = {"paper": PAPER, "DESI": DESI}

# The truth about a mock survey with the default forest.
mean_flux = PAPER.mean_flux
flux_power = PAPER.flux_power
skewer = PAPER.skewer


def offsets_from_desi(forest: LognormalForest) -> tuple[Array, Array]:
    """Model over measurement, less 1, at z = 2.2 to 3.8: of the mean flux, and of the power in four bands of k.

    The bands are wide enough to average out the measurement's noise and the wiggles that Si III leaves in it.
    """
    redshifts = np.linspace(2.2, 3.8, 9)
    between_bands = [0.004, 0.01, 0.018]  # s/km
    tau = published.table("tau_turner2024")
    flux_offsets = forest.mean_flux(redshifts) * np.exp(np.interp(redshifts, tau["z"], tau["tau"])) - 1

    measured = published.table("p1d_desi_dr1")
    power_offsets = []
    for z in redshifts:
        rows = measured[np.isclose(measured["z"], z)]
        band = np.searchsorted(between_bands, rows["k"])
        model_sums = np.bincount(band, weights=forest.flux_power(rows["k"], z))
        power_offsets.append(model_sums / np.bincount(band, weights=rows["power"]) - 1)
    return flux_offsets, np.array(power_offsets)
