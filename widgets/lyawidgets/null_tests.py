"""The null tests of a P1D, one split at a time."""

from typing import Any

import numpy as np
from bokeh.layouts import row
from bokeh.models import NumeralTickFormatter
from ipywidgets import HTML, Dropdown, VBox

from lyatoolkit import NullTests
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath
from lyatoolkit.core.covariance import correlation_of
from lyatoolkit.core.display import simulated_label
from lyatoolkit.plots.style import GREY

from .choices import Choices
from .controls import SNUG, Problem, control_row
from .figure import LiveFigure, empty_source, small_figure, small_legend
from .markup import text
from .matrix import MatrixPanel
from .points import POINT_COLUMNS, draw_points, points_by_redshift
from .saving import FigureSaver

HEIGHT = 320


class NullTestViewer(VBox):
    """A view of null tests: pick a split, and see its verdict, the difference between its halves, and the correlations.

    Nothing is measured again, so it answers at once, for tests that were just made or that were loaded.

    Parameters
    ----------
    tests : NullTests
        From `null_tests`, or the `null_tests` of what `measure_p1d` gave.
    output : Analysis, str or Path, optional
        The folder in which its choices are kept, so that they come back after a restart, and its figures are saved.
    """

    def __init__(self, tests: NullTests, output: FilePath | None = None) -> None:
        self._tests = arguments.instance(tests, "tests", NullTests, "what null_tests() gives")
        options = [(f"{name}: {'passes' if test.passed else 'FAILS'}", name) for name, test in tests.tests.items()]
        self._split = Dropdown(options=options, description="Split by", **SNUG)
        self._problem, self._finding = Problem(), HTML()
        reasons = [text(f"No split by {name}: {reason}") for name, reason in tests.settings["untested"].items()]
        untested = HTML(f'<div style="line-height:1.5;opacity:0.7">{"<br>".join(reasons)}</div>')
        if not options:
            super().__init__([untested])
            return

        simulated = tests.settings["simulated"]
        label = simulated_label(simulated)
        self._points = empty_source(*POINT_COLUMNS)
        self._matrix = MatrixPanel(f"Correlation{label}", reach=0.5, height=HEIGHT)
        self._matrix.figure.update(sizing_mode="fixed", width=HEIGHT + 30)
        self._view = LiveFigure(row(self._difference(label), self._matrix.figure, sizing_mode="stretch_width"))
        controls = control_row([self._split, FigureSaver(self._figure, output, self._problem)])
        super().__init__([controls, self._problem, self._finding, self._view, untested])
        self._split.observe(self._problem.guard(self._draw), "value")
        self._split.value = next(iter(tests.failed), self._split.value)
        Choices(output, "null_tests", simulated, self._problem).follow({"split": self._split})
        self._draw()

    @property
    def split(self) -> str | None:
        """The name of the split that is shown."""
        return self._split.value

    def show(self, split: str) -> None:
        """Show another split, as the menu does.

        Parameters
        ----------
        split : str
            Its name.
        """
        self._split.value = self._tests[split].facts["name"]

    def _figure(self) -> tuple[str, Any]:
        return f"null_test_{self._split.value}", self._tests[self._split.value].plot()

    def _difference(self, label: str) -> Any:
        plot = small_figure(
            f"The first half less the second, over the power{label}",
            "k (s/km)",
            y_axis_label="difference / P",
            height=HEIGHT,
        )
        plot.hspan(y=[0], color=GREY)
        draw_points(plot, self._points)
        plot.yaxis.formatter = NumeralTickFormatter(format="0%")
        small_legend(plot, nrows="auto", ncols=6)
        return plot

    def _draw(self) -> None:
        test = self._tests.tests[self._split.value]
        z, k, difference, error = (np.asarray(test.table[name]) for name in ("z", "k", "difference", "error"))
        with self._view.lock:
            self._points.data = points_by_redshift(z, k, difference, error)
            self._matrix.show(correlation_of(test.covariance), z)
        verdict, *facts = map(text, test.summary())
        headline = f'<b style="color:var(--jp-{"success" if test.passed else "error"}-color0)">{verdict}</b>'
        self._finding.value = f'<div style="line-height:1.5">{"<br>".join([headline, *facts])}</div>'
