"""A power law through τ_eff(z), with or without a dip."""

from __future__ import annotations  # so that help() shows ArrayLike by its name

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array, Settings
from lyatoolkit.core.display import blinding_note, simulated_label
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.provenance import provenance

PIVOT = 4.0  # of 1 + z, about which amplitude and slope hardly depend on each other
FIRST_AMPLITUDE = 0.4  # τ_eff at the pivot, where the fit starts
FIRST_GAMMA = 3.5
RIDGE = 1e-4  # of each variance, added since few quasars leave a resampled covariance singular


class Dip(NamedTuple):
    """A Gaussian feature in τ_eff(z): its centre and its σ, in redshift."""

    z: float
    width: float


@dataclass(frozen=True, eq=False)
class PowerLaw:
    """A fit of τ_eff = τ₀ (1 + z) ** γ, as `fit_power_law` gives it. Call it with redshifts.

    Parameters
    ----------
    tau0 : float
        τ₀, the value at z = 0.
    gamma : float
        γ, the slope.
    depth : float or None
        The share of τ_eff that is missing at the centre of a dip, if one was fitted.
    errors : ndarray
        The errors of τ₀, γ and any depth. They take the data's covariance at its word.
    chi2 : float
        χ² of the fit.
    dof : int
        Its degrees of freedom.
    settings : dict, optional
        The labels and inputs of the measurement that was fitted.
    """

    tau0: float
    gamma: float
    depth: float | None
    errors: Array
    chi2: float
    dof: int
    settings: Settings = field(default_factory=provenance)

    @property
    def scaled_errors(self) -> Array:
        """The errors if the data's were scaled to give χ² = dof, which is how Turner et al. (2024) quote them."""
        return self.errors * np.sqrt(self.chi2 / self.dof)

    def __call__(self, z: ArrayLike) -> Array:
        """Evaluate the power law, without any dip.

        Parameters
        ----------
        z : array_like
            Redshifts.

        Returns
        -------
        ndarray
            τ_eff at each.
        """
        return self.tau0 * (1 + arguments.numbers(z, "z")) ** self.gamma

    def __repr__(self) -> str:
        fit = f"τ₀ = {self.tau0:.3g} ± {self.errors[0]:.2g}, γ = {self.gamma:.3f} ± {self.errors[1]:.3f}"
        if self.depth is not None:
            fit += f", a dip of {self.depth:.1%} ± {self.errors[2]:.1%} ({self.depth / self.errors[2]:.1f}σ)"
        fit += simulated_label(self.settings["simulated"])
        quality = f"χ² = {self.chi2:.1f} for {self.dof} degrees of freedom"
        if self.errors[0] > abs(self.tau0):
            quality += "; these data hardly constrain τ₀"
        return "; ".join([fit, quality, "errors not scaled by χ²", *blinding_note(self.settings["blinding"])])


def fit_power_law(z: ArrayLike, tau: ArrayLike, covariance: Array, dip: tuple[float, float] | None = None) -> PowerLaw:
    """Fit τ_eff = τ₀ (1 + z) ** γ by least squares.

    Parameters
    ----------
    z : array_like
        The redshift of each bin.
    tau : array_like
        τ_eff in each bin.
    covariance : array_like
        The covariance matrix of `tau`.
    dip : (float, float), optional
        The centre and the σ, in redshift, of a Gaussian dip whose depth is fitted too.

    Returns
    -------
    PowerLaw
        The parameters, their errors and χ².
    """
    from scipy.optimize import curve_fit

    z, tau, covariance = _as_measurements(z, tau, covariance)
    feature = None if dip is None else _as_dip(dip)
    start = [FIRST_AMPLITUDE, FIRST_GAMMA]
    if feature is not None:
        start.append(0.0)
        if len(z) <= len(start) or not z.min() < feature.z < z.max():
            needed = f"more than 3 redshift bins, on both sides of z = {feature.z:g}"
            raise LyaError(f"This fit needs {needed}; there are {len(z)}, from z = {z.min():g} to {z.max():g}.")
    elif len(z) <= len(start):
        raise LyaError("This fit needs more than 2 redshift bins.")

    def model(z: Array, amplitude: float, gamma: float, depth: float = 0.0) -> Array:
        profile = 0 if feature is None else np.exp(-0.5 * ((z - feature.z) / feature.width) ** 2)
        return amplitude * ((1 + z) / PIVOT) ** gamma * (1 - depth * profile)

    covariance = covariance + RIDGE * np.diag(covariance.diagonal())
    try:
        best, best_covariance = curve_fit(model, z, tau, p0=start, sigma=covariance, absolute_sigma=True)
    except (RuntimeError, ValueError) as error:
        raise LyaError(f"No power law fits these values ({error}).") from error

    amplitude, gamma = best[:2]
    tau0 = amplitude / PIVOT**gamma
    gradient = tau0 * np.array([1 / amplitude, -np.log(PIVOT)])  # of τ₀, by the amplitude and by γ
    tau0_variance = gradient @ best_covariance[:2, :2] @ gradient
    residuals = tau - model(z, *best)
    return PowerLaw(
        tau0=float(tau0),
        gamma=float(gamma),
        depth=None if feature is None else float(best[2]),
        errors=np.sqrt([tau0_variance, *best_covariance.diagonal()[1:]]),
        chi2=float(residuals @ np.linalg.solve(covariance, residuals)),
        dof=len(z) - len(best),
    )


def _as_measurements(z: Any, tau: Any, covariance: Any) -> tuple[Array, Array, Array]:
    z = arguments.numbers(z, "z")
    tau = arguments.numbers(tau, "tau")
    covariance = arguments.numbers(covariance, "covariance")
    if z.ndim != 1 or not np.all(z > -1):
        raise arguments.wrong(z, "z", "a list of redshifts")
    if tau.shape != z.shape or not np.isfinite(tau).all():
        raise arguments.wrong(tau, "tau", f"{len(z)} finite numbers, one for each z")
    if covariance.shape != (len(z), len(z)):
        raise LyaError(f"covariance must have the shape {(len(z), len(z))}, not {covariance.shape}.")
    return z, tau, covariance


def _as_dip(dip: Any) -> Dip:
    pair = arguments.numbers(dip, "dip")
    if pair.shape != (2,) or not np.all(pair > 0):
        raise arguments.wrong(dip, "dip", "a redshift and a positive width")
    return Dip(z=float(pair[0]), width=float(pair[1]))
