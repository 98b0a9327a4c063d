"""DESI's smooth form of P1D, with silicon's oscillations and thick absorbers, fitted to a measurement."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy
from astropy.table import Table

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import C_KMS, LYA, Array, FilePath, Settings
from lyatoolkit.core.display import Summarised, blinding_note, simulated_label
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.provenance import provenance
from lyatoolkit.core.storage import Stored

from .averaging import Bands
from .fiducial import FOREST_FIT, MEAN_TAU, PowerFit, fiducial_power
from .least_squares import chance_of

SILICON_SEPARATION = C_KMS * np.log(LYA / 1206.50)  # km/s
# Each parameter starts at DESI's value, or at 0. These loose priors matter only where the data leave it free.
PRIOR_WIDTHS = PowerFit(0.2, 1.0, 0.5, 3.0, 2.0, 5000.0)._asdict() | {"silicon": 0.05, "hcd": 1.0}
FEWEST_BINS = 4
NEVER_NEGATIVE = ("amplitude", "lorentzian")
MOSTLY_PRIOR = 0.7  # a parameter's error over its prior's width


@dataclass(frozen=True, eq=False, repr=False)
class SmoothFit(Summarised):
    """A model fitted to a P1D, as `PowerSpectrum.fit` gives it. Call it with k in s/km and z for its power in km/s.

    With q = k / 0.009 s/km and x = (1 + z) / 4, the forest has
    k P / π = A q^(3 + n + α ln q + β ln x) x^B / (1 + L k²).
    Si III multiplies that by 1 + a² + 2 a cos(k × 2,270 km/s), with a = f / (1 − mean flux). Thick absorbers multiply
    it by 1 + h × the template of Rogers et al. (2018) for sub-DLAs.

    Parameters
    ----------
    values : dict
        A as `amplitude`, n as `slope`, α as `running`, B as `growth`, β as `slope_growth`, L in (km/s)² as
        `lorentzian`, and where they were fitted f as `silicon` and h as `hcd`.
    covariance : ndarray
        The covariance of those, in the same order.
    bins : Table
        The `z`, `k`, `power` and total `error` that were fitted, and the `model` averaged over each bin.
    chi2 : float
        χ² of the data about the model.
    settings : dict
        The labels and inputs of the P1D.
    """

    values: Mapping[str, float]
    covariance: Array
    bins: Table
    chi2: float
    settings: Settings

    dropped = ()

    @property
    def errors(self) -> dict[str, float]:
        """The error of each of `values`."""
        return dict(zip(self.values, np.sqrt(self.covariance.diagonal()).tolist(), strict=True))

    @property
    def dof(self) -> int:
        """The number of bins, less that of the parameters as far as the data and not the priors hold them."""
        fitted = sum(1 - (error / PRIOR_WIDTHS[name]) ** 2 for name, error in self.errors.items())
        return max(len(self.bins) - round(fitted), 0)

    @property
    def table(self) -> Table:
        """A row for each `parameter`, with its `value` and `error`."""
        columns = {"parameter": self.values, "value": self.values.values(), "error": self.errors.values()}
        table = Table({name: list(column) for name, column in columns.items()})
        table["value"].format, table["error"].format = ".4g", ".2g"
        return table

    def __call__(self, k: Array, z: Array | float) -> Array:
        """Evaluate the model.

        Parameters
        ----------
        k : array_like or Quantity
            Wavenumbers in s/km.
        z : array_like or float
            Redshifts.

        Returns
        -------
        ndarray
            The power in km/s.
        """
        return model_power(arguments.numbers(k, "k", "s/km"), arguments.numbers(z, "z"), self.values)

    def plot(self) -> Any:
        """Plot the measured power over the model.

        Returns
        -------
        holoviews.Layout
            A panel for each redshift.
        """
        from lyatoolkit.plots.measurement import plot_over

        return plot_over(self.bins, "model", "the fit", self.settings["simulated"])

    def save(self, path: FilePath) -> None:
        """Write one FITS file.

        Parameters
        ----------
        path : str or Path
            The file to write.
        """
        settings = self.settings | {"values": self.values, "chi2": self.chi2}
        Stored("P1D fit", {"covariance": self.covariance, "bins": self.bins}, settings).write(path)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Open what `save` wrote.

        Parameters
        ----------
        path : str or Path
            The file.

        Returns
        -------
        SmoothFit
            The fit as it was saved.
        """
        stored = Stored.read(path, "P1D fit")
        settings = dict(stored.settings)
        return cls(values=settings.pop("values"), chi2=settings.pop("chi2"), settings=settings, **stored.parts)

    def _shown_table(self) -> None:
        """The summary has the parameters."""

    def summary(self) -> list[str]:
        lines = [
            f"DESI's form, fitted to a P1D{simulated_label(self.settings['simulated'])}",
            f"χ² = {self.chi2:.1f} for {self.dof} degrees of freedom (p = {chance_of(self.chi2, self.dof):.2g})",
            ", ".join(f"{name} {self.values[name]:.3g} ± {error:.2g}" for name, error in self.errors.items()),
        ]
        if free := [name for name, error in self.errors.items() if error > MOSTLY_PRIOR * PRIOR_WIDTHS[name]]:
            lines.append(f"the data hardly constrain {', '.join(free)}, so a loose prior does")
        return lines + blinding_note(self.settings["blinding"])


def model_power(k: Array, z: Array, values: Mapping[str, float]) -> Array:
    """The power in km/s of the model that `SmoothFit` describes."""
    power = fiducial_power(k, z, tuple(values[name] for name in PowerFit._fields))
    if "silicon" in values:
        scale, exponent = MEAN_TAU
        strength = values["silicon"] / -np.expm1(-scale * (1 + z) ** exponent)
        power = power * (1 + strength**2 + 2 * strength * np.cos(k * SILICON_SEPARATION))
    if "hcd" in values:
        x = (1 + z) / 3
        damping = 1.5083 * x**0.0994 * np.exp(81.388 * x**-0.2287 * k)
        power = power * (1 + values["hcd"] * x**-3.55 / (damping - 1) ** 2)
    return power


def fit_form(table: Table, covariance: Array, settings: Settings, silicon: bool, hcd: bool) -> SmoothFit:
    """The least-squares fit to these rows of a result."""
    if len(table) < FEWEST_BINS:
        raise LyaError(f"A fit needs {FEWEST_BINS} reliable bins, and there are {len(table)}.")
    start = FOREST_FIT._asdict() | {name: 0.0 for name, wanted in (("silicon", silicon), ("hcd", hcd)) if wanted}
    centres, widths = np.array(list(start.values())), np.array([PRIOR_WIDTHS[name] for name in start])
    bands, power = Bands.of(table, settings), np.asarray(table["power"])
    whitening = np.linalg.inv(np.linalg.cholesky(covariance))

    # The parameters are taken as steps from the start, in units of their priors' widths.
    def values_at(steps: Array) -> dict[str, float]:
        return dict(zip(start, (centres + widths * steps).tolist(), strict=True))

    def model_at(steps: Array) -> Array:
        return bands.mean(model_power(bands.k, bands.z, values_at(steps)))

    def pulls(steps: Array) -> Array:
        return np.append(whitening @ (power - model_at(steps)), steps)

    lowest = np.where(np.isin(list(start), NEVER_NEGATIVE), -centres / widths, -np.inf)
    best = scipy.optimize.least_squares(pulls, np.zeros(len(start)), bounds=(lowest, np.inf))

    bins = table["z", "k", "power"].copy()
    bins["error"], bins["model"] = np.sqrt(covariance.diagonal()), model_at(best.x)
    chi2 = float(np.sum(best.fun[: len(table)] ** 2))
    errors = np.linalg.inv(best.jac.T @ best.jac) * np.outer(widths, widths)
    return SmoothFit(values_at(best.x), errors, bins, chi2, provenance(settings))
