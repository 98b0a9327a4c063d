"""The fiducial power, which weights the data and about which the optimal estimator expands."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array
from lyatoolkit.core.errors import LyaError

Power = Callable[[Array, float], Array]  # of k in s/km and one redshift, in km/s


class PowerFit(NamedTuple):
    """The parameters of `fiducial_power`: A, n, α, B, β, and the Lorentzian's width² L in (km/s)²."""

    amplitude: float
    slope: float
    running: float
    growth: float
    slope_growth: float
    lorentzian: float


# As fitted to DESI DR1.
FOREST_FIT = PowerFit(0.0763089, -2.52054, -0.127968, 3.67469, 0.285951, 733.473)
SIDE_BAND_FIT = PowerFit(0.002084, -3.075, -0.07423, 1.599, -0.2384, 0.0)
GROWTH = FOREST_FIT.growth  # P ∝ (1 + z) to this power, at the pivot
PIVOT = 0.009  # s/km
PIVOT_Z = 3
MEAN_TAU = (0.00246, 3.62)  # τ₀ and γ of Turner et al. (2024)

# The table of a `Fiducial`. Beyond its range of k, the power is held constant.
LOWEST_K, HIGHEST_K = 1e-5, 3.0  # s/km
LOG_K = np.linspace(np.log(LOWEST_K), np.log(HIGHEST_K), 1200)
Z_MARGIN, Z_STEP, SPARE_REDSHIFTS = 0.05, 0.15, 5
POSITIVE_K = (1e-3, 0.02)  # s/km; outside these a model may fall to 0, or ring about it
POWER_FLOOR = 1e-9  # of the largest power, so that every entry has a logarithm

LEVEL_BELOW, LEVEL_ABOVE = 5e-4, 0.1  # s/km; no data reach beyond, so the `shapes` level off there
# How far a refit may move ln P in each of `shapes` unless the data insist, and its bounds in units of those widths.
REFIT_PRIOR = np.array([10.0, 1.0, 0.3, 3.0, 1.0, 0.05, 3.0])
REFIT_BOUNDS = np.array([0.5, 2, 2, 2, 2, 2, 2])
CHI2_TOLERANCE = 1e-4
LARGEST_LOG_CHANGE = 20  # so that no trial step overflows


def fiducial_power(k: Array, z: Array | float, parameters: tuple[float, ...] = FOREST_FIT) -> Array:
    """The form of Palanque-Delabrouille et al. (2013) with a Lorentzian, in km/s. `parameters` are a `PowerFit`'s.

    With q = k / 0.009 s/km and x = (1 + z) / 4, it is k P / π = A q^(3 + n + α ln q + β ln x) x^B / (1 + L k²).
    """
    amplitude, slope, running, growth, slope_growth, lorentzian = parameters
    log_q = np.log(np.maximum(k, LOWEST_K) / PIVOT)
    log_x = np.log((1 + z) / (1 + PIVOT_Z))
    exponent = (2 + slope + running * log_q + slope_growth * log_x) * log_q + growth * log_x
    return amplitude * np.pi / PIVOT * np.exp(exponent) / (1 + lorentzian * k**2)


def desi_fit(side_band: bool) -> PowerFit:
    """DESI's parameters for a side band, or else for the forest."""
    return SIDE_BAND_FIT if side_band else FOREST_FIT


def shapes(k: Array, z: Array) -> Array:
    """The seven smooth changes to ln P that a refit may make, in a new last axis: powers of ln k and ln(1 + z)."""
    levelled_k = np.hypot(k, LEVEL_BELOW) / np.hypot(1, k / LEVEL_ABOVE)
    log_q, log_x = np.broadcast_arrays(np.log(levelled_k / PIVOT), np.log((1 + z) / (1 + PIVOT_Z)))
    return np.stack([np.ones_like(log_q), log_q, log_q**2, log_x, log_x * log_q, log_q**3, log_x**2], axis=-1)


@dataclass(frozen=True, eq=False)
class Fiducial:
    """Any power as a table of ln P, which is quick to read and can be sent to other processes."""

    z: Array
    log_power: Array  # redshift × LOG_K

    @classmethod
    def of(cls, power: Power, z_range: tuple[float, float], name: str = "fiducial") -> Self:
        """The table over `z_range` of a function, which is the user's argument of that `name`."""
        arguments.function(power, name, "k (s/km) and z that gives the power in km/s")
        low, high = z_range
        redshifts = np.linspace(low - Z_MARGIN, high + Z_MARGIN, int((high - low) / Z_STEP) + SPARE_REDSHIFTS)
        k = np.exp(LOG_K)
        values = np.array([_power_at(power, k, z, name) for z in redshifts])
        must_be_positive = (k > POSITIVE_K[0]) & (k < POSITIVE_K[1])
        if not np.isfinite(values).all() or not np.all(values[:, must_be_positive] > 0):
            raise LyaError(f"The power that {name} gives must be finite and positive.")
        return cls(redshifts, np.log(np.maximum(values, POWER_FLOOR * values.max())))

    def __call__(self, k: Array, z: float) -> Array:
        """The power in km/s, at `k` in s/km and one redshift."""
        return np.exp(np.interp(np.log(np.maximum(k, LOWEST_K)), LOG_K, self._spline_in_z(z)))

    def times(self, coefficients: Array) -> Self:
        """This power times exp(shapes @ coefficients)."""
        return replace(self, log_power=self.log_power + shapes(np.exp(LOG_K), self.z[:, None]) @ coefficients)

    @cached_property
    def _spline_in_z(self) -> Any:
        from scipy.interpolate import CubicSpline

        return CubicSpline(self.z, self.log_power)


class Refit(NamedTuple):
    """The best `coefficients`, the fall in χ² that they bring, and the rms change in ln P where data have weight."""

    coefficients: Array
    chi2_gain: float
    change: float


def refit(power: Array, design: Array, fisher: Array, score: Array) -> Refit:
    """Fit `power × exp(design @ coefficients)` to the estimate, `power + fisher⁻¹ score`. `design` is bin × shape.

    A change d in the power changes χ² by dᵀ F d − 2 dᵀ g, with F the Fisher matrix and g the score. So F need not be
    inverted.
    """
    from scipy.optimize import minimize

    weight = fisher.diagonal() * power**2  # the inverse variance of ln P
    unit = max(weight.sum(), 1)  # of χ², since the minimiser gives up at once on a very steep one

    def chi2_and_gradient(scaled: Array) -> tuple[float, Array]:
        """For coefficients in units of their prior's widths, whose own χ² is then their sum of squares."""
        log_change = np.clip(design @ (scaled * REFIT_PRIOR), -LARGEST_LOG_CHANGE, LARGEST_LOG_CHANGE)
        change = power * np.expm1(log_change)
        half_slope = fisher @ change - score  # of χ², against the change
        chi2 = change @ (half_slope - score) + scaled @ scaled
        half_gradient = (half_slope * (power + change)) @ design * REFIT_PRIOR + scaled
        return chi2 / unit, 2 * half_gradient / unit

    bounds = [(-bound, bound) for bound in REFIT_BOUNDS]
    start = np.zeros(len(REFIT_PRIOR))
    best = minimize(chi2_and_gradient, start, jac=True, method="SLSQP", bounds=bounds, tol=CHI2_TOLERANCE / unit)
    coefficients = best.x * REFIT_PRIOR
    mean_square = np.average((design @ coefficients) ** 2, weights=weight)
    return Refit(coefficients, chi2_gain=-best.fun * unit, change=float(np.sqrt(mean_square)))


def _power_at(power: Power, k: Array, z: float, name: str) -> Array:
    """What the user's function gives at each `k`, as plain numbers in km/s."""
    try:
        given = power(k, z)
    except Exception as error:
        raise LyaError(
            f"{name}(k, z) failed for z = {z:.3g} and an array of k from {LOWEST_K:g} to {HIGHEST_K:g} s/km "
            f"({type(error).__name__}: {error})"
        ) from error
    values = arguments.numbers(given, f"the power that {name} gives", "km/s")
    if values.shape not in ((), (1,), k.shape):
        raise LyaError(f"{name} must give one power for each of {len(k):,} values of k, not {values.shape}.")
    return np.broadcast_to(values, k.shape)
