"""The outcome of null tests: whether two halves of a sample have the same power."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from astropy.table import Table

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array, FilePath, Settings
from lyatoolkit.core.display import Summarised, simulated_label
from lyatoolkit.core.storage import Stored
from lyatoolkit.p1d.least_squares import amplitude_of, chance_of, chi2_of

THRESHOLD = 0.025  # of p. An amplitude of 2.5σ just fails


@dataclass(frozen=True, eq=False, repr=False)
class NullTest(Summarised):
    """The difference between the powers of two halves of a sample.

    Parameters
    ----------
    table : Table
        For each `z` and `k` in s/km: the power of the `first` and of the `second` half over a smooth fit to both, their
        `difference`, and its `error`.
    covariance : ndarray
        The covariance of the difference.
    facts : dict
        The split's `name`, the `halves`' names, their numbers of `forests`, what `suspects` a failure would have, and
        whether the data are `simulated`.
    """

    table: Table
    covariance: Array
    facts: Settings

    dropped = ()

    @property
    def chi2(self) -> float:
        """χ² of the difference about 0."""
        return chi2_of(self.table["difference"].value, self.covariance)

    @property
    def dof(self) -> int:
        """The degrees of freedom, which is the number of bins."""
        return len(self.table)

    @property
    def amplitude(self) -> float:
        """The share of the power by which the first half exceeds the second, over all bins."""
        return amplitude_of(self.table["difference"].value, np.ones(self.dof), self.covariance).value

    @property
    def amplitude_error(self) -> float:
        """The error of that share."""
        return amplitude_of(self.table["difference"].value, np.ones(self.dof), self.covariance).error

    @property
    def p_value(self) -> float:
        """The chance that sound halves differ as much, either in amplitude or in the χ² that is left without it."""
        of_amplitude = (self.amplitude / self.amplitude_error) ** 2
        least = min(chance_of(of_amplitude, 1), chance_of(max(self.chi2 - of_amplitude, 0), self.dof - 1))
        return least * (2 - least)  # for the smaller of two independent chances

    @property
    def passed(self) -> bool:
        """Whether `p_value` is above 0.025."""
        return self.p_value > THRESHOLD

    def plot(self) -> Any:
        """Plot the difference.

        Returns
        -------
        holoviews.Layout
            A panel for each redshift.
        """
        from lyatoolkit.plots.measurement import plot_null_test

        return plot_null_test(self)

    def summary(self) -> list[str]:
        (first, second), (count, other_count) = self.facts["halves"], self.facts["forests"]
        verdict = "passes: the halves agree" if self.passed else "FAILS: the halves differ"
        lines = [
            f"The split by {self.facts['name']} {verdict}{simulated_label(self.facts['simulated'])}",
            f"{first} ({count:,} forests) less {second} ({other_count:,}): "
            f"{self.amplitude:+.1%} ± {self.amplitude_error:.1%} of the power",
            f"χ² = {self.chi2:.1f} for {self.dof} bins; p = {self.p_value:.2g}",
        ]
        if not self.passed:
            suspects = f"; otherwise suspect {self.facts['suspects']}" if self.facts["suspects"] else ""
            lines.append(f"one sound split in {1 / THRESHOLD:.0f} fails by chance{suspects}")
        return lines


@dataclass(frozen=True, eq=False, repr=False)
class NullTests(Summarised):
    """Several null tests, as `null_tests` gives them. `tests["S/N"]` is one `NullTest`.

    Parameters
    ----------
    tests : mapping
        Each `NullTest` by the name of its split.
    settings : dict
        The estimator, the inputs, and under `untested` why any split could not be made.
    """

    tests: Mapping[str, NullTest]
    settings: Settings

    dropped = ()

    def __getitem__(self, name: str) -> NullTest:
        return self.tests[arguments.choice(name, "the split", self.tests)]

    @property
    def failed(self) -> list[str]:
        """The names of the splits whose halves differ."""
        return [name for name, test in self.tests.items() if not test.passed]

    @property
    def table(self) -> Table:
        """A row for each `split`, with its `amplitude` and `error`, `chi2`, `dof`, `p` and `verdict`."""
        rows = [
            (
                name,
                one.amplitude,
                one.amplitude_error,
                one.chi2,
                one.dof,
                one.p_value,
                "passes" if one.passed else "FAILS",
            )
            for name, one in self.tests.items()
        ]
        table = Table(rows=rows or None, names=("split", "amplitude", "error", "chi2", "dof", "p", "verdict"))
        for name, format in {"amplitude": "+.1%", "error": ".1%", "chi2": ".1f", "p": ".2g"}.items():
            table[name].format = format
        return table

    def plot(self) -> Any:
        """Plot each split's amplitude with its error.

        Returns
        -------
        holoviews.Overlay
            The plot, which shows itself in a notebook.
        """
        from lyatoolkit.plots.measurement import plot_null_tests

        return plot_null_tests(self)

    def save(self, path: FilePath) -> None:
        """Write one FITS file.

        Parameters
        ----------
        path : str or Path
            The file to write.
        """
        Stored("null tests", *self._stored()).write(path)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Open what `save` wrote.

        Parameters
        ----------
        path : str or Path
            The file.

        Returns
        -------
        NullTests
            The tests as they were saved.
        """
        stored = Stored.read(path, "null tests")
        return cls._from_stored(stored.parts, stored.settings)

    def summary(self) -> list[str]:
        title = f"Null tests of the {self.settings['estimator']} P1D{simulated_label(self.settings['simulated'])}"
        return [title, *self._findings()]

    def _findings(self) -> list[str]:
        lines = ["; ".join(self.tests[name].summary()) for name in self.failed]
        passed = {name: test for name, test in self.tests.items() if test.passed}
        if passed:
            sizes = [f"{name} ({test.amplitude:+.1%} ± {test.amplitude_error:.1%})" for name, test in passed.items()]
            lines.append(f"null tests that pass, with the difference between their halves: {', '.join(sizes)}")
        return lines + [f"no null test by {name}: {reason}" for name, reason in self.settings["untested"].items()]

    def _stored(self) -> tuple[dict[str, Any], Settings]:
        parts: dict[str, Any] = {}
        for number, test in enumerate(self.tests.values()):
            parts |= {f"null_{number}": test.table, f"null_covariance_{number}": test.covariance}
        return parts, self.settings | {"splits": [test.facts for test in self.tests.values()]}

    @classmethod
    def _from_stored(cls, parts: Mapping[str, Any], settings: Settings) -> Self:
        tests = {
            facts["name"]: NullTest(parts[f"null_{number}"], parts[f"null_covariance_{number}"], facts)
            for number, facts in enumerate(settings["splits"])
        }
        return cls(tests, settings)
