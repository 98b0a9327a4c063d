"""What the Kolmogorov–Smirnov test makes of the realisations' χ²."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from astropy.table import Table

from lyatoolkit.core.constants import Array, FilePath, Settings
from lyatoolkit.core.display import Summarised
from lyatoolkit.core.storage import Stored
from lyatoolkit.p1d.least_squares import chance_of

from .ks import PValues, detectable_excess, ks_test

SAVED_WITH_SETTINGS = ("signal_to_noise", "threshold", "corrections", "stack_chi2", "budget_share")


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(Summarised):
    """Whether an estimator's results scatter about the truth as their errors say, as `Validation.judge` gives it.

    Parameters
    ----------
    chi2 : ndarray
        The χ² of each realisation against the truth.
    ratios : Table
        A row for each bin that was judged: `z`, `k` in s/km, the `ratio` of the mean power to the truth less 1, and
        that ratio's `error`.
    covariance : ndarray
        The covariance of one realisation's power, in (km/s)².
    signal_to_noise : float
        The S/N with which one realisation measures the power's overall amplitude.
    threshold : float
        The one-sided p at or below which the test fails.
    corrections : list of str
        The names of the corrections that were applied.
    settings : dict, optional
        The case, the estimator and the options of `judge`, and the mocks that went in.
    stack_chi2 : float, default 0.0
        χ² of the mean power against the truth, with the errors of a mean and the whole systematic budget.
    budget_share : float, default 0.0
        The budget's share of the variance of one realisation's bin, on average.
    """

    chi2: Array
    ratios: Table
    covariance: Array
    signal_to_noise: float
    threshold: float
    corrections: list[str]
    settings: Settings = field(default_factory=dict)
    stack_chi2: float = 0.0
    budget_share: float = 0.0

    dropped = ()

    @property
    def dof(self) -> int:
        """The degrees of freedom of each χ², which is the number of bins."""
        return len(self.ratios)

    @property
    def p_values(self) -> PValues:
        """The one-sided p, which is small only if χ² runs high, and the two-sided p."""
        return ks_test(self.chi2, self.dof)

    @property
    def passed(self) -> bool:
        """Whether the one-sided p is above the threshold."""
        return self.p_values.one_sided > self.threshold

    @property
    def stack_p(self) -> float:
        """The chance that the mean of the realisations lies so far from the truth, within its errors and the budget."""
        return chance_of(self.stack_chi2, self.dof)

    @property
    def detectable(self) -> tuple[float, float]:
        """The fractional errors in the covariance, and in the power, that the test would catch four times in five."""
        excess = detectable_excess(self.dof, len(self.chi2), self.threshold)
        # A covariance too small by a fraction f divides χ² by 1 − f. A power off by f adds (f × S/N)² to it.
        in_covariance = excess / (1 + excess)
        in_power = np.sqrt(max(excess, 0) * self.dof) / self.signal_to_noise
        return in_covariance, float(in_power)

    def plot(self) -> Any:
        """Plot the histogram of χ² beside its expected distribution, and the mean power over the truth.

        Returns
        -------
        holoviews.Layout
            The plot, which shows itself in a notebook.
        """
        from lyatoolkit.plots.validation import plot_verdict

        return plot_verdict(self)

    def save(self, path: FilePath) -> None:
        """Write one FITS file.

        Parameters
        ----------
        path : str or Path
            The file to write.
        """
        parts = {"chi2": self.chi2, "ratios": self.ratios, "covariance": self.covariance}
        settings = self.settings | {name: getattr(self, name) for name in SAVED_WITH_SETTINGS}
        Stored("verdict", parts, settings).write(path)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Open what `save` wrote.

        Parameters
        ----------
        path : str or Path
            The file.

        Returns
        -------
        Verdict
            The verdict as it was saved.
        """
        stored = Stored.read(path, "verdict")
        settings = dict(stored.settings)
        values = {name: settings.pop(name) for name in SAVED_WITH_SETTINGS}
        return cls(**stored.parts, **values, settings=settings)

    def summary(self) -> list[str]:
        one_sided, two_sided = self.p_values
        mean_chi2 = self.chi2.mean()
        if one_sided <= self.threshold:
            finding = "Fails: the estimates stray further from the truth than their errors allow"
        elif two_sided <= self.threshold and mean_chi2 < self.dof:
            finding = "Passes, but with errors that are too large"
        else:
            finding = "Passes: the estimates scatter about the truth as their errors say"
        surveys = "survey" if len(self.chi2) == 1 else "surveys"
        in_covariance, in_power = self.detectable
        return [
            f"{finding} ({len(self.chi2)} simulated {surveys})",
            f"one-sided p = {one_sided:.2g} against {self.threshold:g}; two-sided p = {two_sided:.2g}; "
            f"mean χ²/ν = {mean_chi2 / self.dof:.3f} for ν = {self.dof}",
            f"four times in five, it would catch a covariance {in_covariance:.0%} too small "
            f"or a power {in_power:.1%} off",
            f"their stack has χ² = {self.stack_chi2:.0f} (p = {self.stack_p:.2g}); "
            f"systematic errors are {self.budget_share:.0%} of a bin's variance",
            f"corrected for: {', '.join(self.corrections) or 'nothing'}",
        ]

    def _origin(self) -> list[str]:
        judged = [f"{name}: {self.settings[name]}" for name in ("case", "estimator") if name in self.settings]
        for name in ("power_scale", "covariance_scale"):
            if self.settings.get(name, 1) != 1:
                judged.append(f"{name}: {self.settings[name]:g}")
        return judged + super()._origin()
