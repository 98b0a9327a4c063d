"""A P1D that has been through the whole analysis, and remembers each step."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from astropy.table import Table

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array
from lyatoolkit.core.storage import from_json
from lyatoolkit.deltas.noise import NoiseCalibration
from lyatoolkit.dlas.finder import COLUMNS, id_columns
from lyatoolkit.p1d.result import PowerSpectrum

from .null_result import NullTests

# Each step's column of the table, and the sign that makes it what the step added.
STEPS = {
    "noise": ("change_noise", 1),
    "DLAs": ("change_dlas", 1),
    "metals": ("side_band", -1),
    "mocks": ("change_mocks", 1),
}


@dataclass(frozen=True, eq=False, repr=False)
class P1dMeasurement(PowerSpectrum):
    """A `PowerSpectrum` with its stages and its null tests, as `measure_p1d` gives it.

    Parameters
    ----------
    table : Table
        As for a `PowerSpectrum`, with what each step changed.
    covariance : ndarray
        The statistical covariance in (km/s)², with that of the side band's fit and of the mocks.
    settings : dict
        The options, labels and inputs that made it.
    dropped : sequence of Dropped
        The spectra that gave no forest or that the estimator left out, and why.
    parts : mapping, optional
        The estimator's sums, the absorbers that were found, and the null tests.
    """

    @property
    def changes(self) -> dict[str, Array]:
        """What each step added to the power in km/s, in their order: "noise", "DLAs", "metals" and "mocks"."""
        return {
            step: sign * self.table[column].value if column in self.table.colnames else np.zeros(len(self.table))
            for step, (column, sign) in STEPS.items()
        }

    @property
    def stages(self) -> Table:
        """`z`, `k`, the `raw` power with the stated noise and no DLA masked, and the power after each step."""
        stages = self.table["z", "k"].copy()
        stages["raw"] = power = self.table["power"].value - sum(self.changes.values())
        for step, change in self.changes.items():
            stages[step] = power = power + change
        for name in stages.colnames[1:]:
            stages[name].format = ".4g"
        return stages

    @property
    def noise(self) -> NoiseCalibration | None:
        """The calibration of the noise, or None if none was used."""
        return NoiseCalibration._recorded_in(self.settings)

    @property
    def dlas(self) -> Table | None:
        """The absorbers that `find_dlas` found, or None if a catalogue was given."""
        if "dlas" not in self.parts:
            return None
        found = self.parts["dlas"]
        return Table(id_columns(from_json(found["id"])) | {name: found[name] for name in COLUMNS})

    @property
    def null_tests(self) -> NullTests | None:
        """The standard null tests, or None if they were not run."""
        settings = self.settings.get("null_tests")
        return None if settings is None else NullTests._from_stored(self.parts, settings)

    def without(self, step: str) -> Self:
        """Take back what one step changed, to see how much it matters. The errors stay as they are.

        Parameters
        ----------
        step : {"noise", "DLAs", "metals", "mocks"}
            The step.

        Returns
        -------
        P1dMeasurement
            The power less that step's change.
        """
        step = arguments.choice(step, "step", STEPS)
        columns = {"power": self.table["power"].value - self.changes[step], STEPS[step][0]: np.zeros(len(self.table))}
        return self.changed(f"the change of the step {step!r} is taken back", None, **columns)

    def plot_steps(self) -> Any:
        """Plot what each step changed, as a share of the final power, beside the statistical error.

        Returns
        -------
        holoviews.Layout
            A panel for each redshift.
        """
        from lyatoolkit.plots.measurement import plot_steps

        return plot_steps(self)

    def summary(self) -> list[str]:
        share = 1 - self.covariance.diagonal() / self.total_covariance().diagonal()
        lines = [*super().summary(), f"the systematic budget is {np.mean(share):.0%} of a bin's variance on average"]
        return lines if self.null_tests is None else lines + self.null_tests._findings()
