"""Validating an estimator on mocks while watching the verdict form."""

from collections.abc import Iterator
from threading import Event
from typing import Any, Literal

import numpy as np
from bokeh.layouts import column, row
from bokeh.models import NumeralTickFormatter
from ipywidgets import HTML, Checkbox, Dropdown, FloatRangeSlider, FloatSlider, IntRangeSlider, VBox

from lyatoolkit import Validation
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath
from lyatoolkit.core.covariance import correlation_of
from lyatoolkit.p1d.estimators import FFT, OPTIMAL
from lyatoolkit.plots.style import BLUE, PALE, RED
from lyatoolkit.plots.validation import MOST_REALISATIONS, chi2_curves
from lyatoolkit.validation.cases import CASES, ESTIMATORS, SIZES, WHOLE
from lyatoolkit.validation.verdict import Verdict

from .background import Job
from .controls import SNUG, Problem, control_row, slider_look
from .figure import LiveFigure, empty_source, small_figure, small_legend
from .markup import summary_html, text
from .matrix import MatrixPanel
from .points import POINT_COLUMNS, draw_points, points_by_redshift

COVARIANCES = {"each result's own": "own", "pooled over the others": "pooled"}
OPTIMAL_COVARIANCES = COVARIANCES | {"Gaussian": "gaussian"}
K_STEP = 1e-3  # s/km, of the slider
COLUMNS = {
    "histogram": ("left", "right", "top"),
    "steps": ("x", "y"),
    "expected": ("x", "density", "cumulative"),
    "ratios": POINT_COLUMNS,
}


class ValidationDashboard(VBox):
    """A view that measures mock surveys in the background, and tests an estimator's errors on those that are done.

    The controls above the plots choose what to run. Those below change only the verdict, so they act at once.

    Parameters
    ----------
    folder : str or Path
        Where each realisation is saved as it finishes, and found again.
    size : {"quick", "full"}, default "quick"
        The size of mock survey to offer at first: 400 or 5,000 quasars.
    realisations : int, default 20
        How many mock surveys to measure, from 1 to 1,000.

    Attributes
    ----------
    verdict : Verdict or None
        The test for the controls as they stand; None until a realisation has finished.
    job : Job
        Its `start()`, `stop()` and `wait()` let a script run the chosen case.
    """

    def __init__(self, folder: FilePath, size: Literal["quick", "full"] = "quick", realisations: int = 20) -> None:
        folder = arguments.path(folder, "folder")
        size = arguments.choice(size, "size", SIZES)
        realisations = arguments.whole_number(realisations, "realisations", 1, MOST_REALISATIONS)
        self._validations = {name: Validation(folder, name, realisations) for name in SIZES}
        self.verdict: Verdict | None = None

        sizes = {f"{name}: {one.quasars:,} quasars": name for name, one in SIZES.items()}
        self._case = Dropdown(options=list(CASES), description="Case", **SNUG)
        self._estimator = Dropdown(options=ESTIMATORS, value=FFT, description="Estimator", **SNUG)
        self._size = Dropdown(options=sizes, value=size, description="Size", **SNUG)
        choices = [self._case, self._estimator, self._size]

        slider = slider_look(310)
        self._covariance = Dropdown(options=COVARIANCES, description="Covariance", **SNUG)
        self._scale = FloatSlider(value=1, min=0.5, max=1.5, step=0.01, description="Covariance ×", **slider)
        self._corrected = Checkbox(value=True, description="Corrections (from 5 realisations on)", indent=False, **SNUG)
        steps = {"no step": None} | {step: step for step in ("noise", "DLAs", "metals")}
        self._without = Dropdown(options=steps, description="Take back", **SNUG)
        errors = [self._covariance, self._scale, self._corrected, self._without]

        self._z = FloatRangeSlider(
            value=SIZES[size].judged, min=2.2, max=3.2, step=0.2, description="z", readout_format=".1f", **slider
        )
        self._k = IntRangeSlider(value=(1, 40), min=1, max=40, description=f"k ({K_STEP:g} s/km)", **slider)
        self._share = FloatSlider(
            value=0, min=0, max=1, step=0.02, description="Systematic share", readout_format=".0%", **slider
        )
        ranges = [self._z, self._k, self._share]

        self._problem = Problem()
        self._finding = HTML()
        self._sources = {name: empty_source(*columns) for name, columns in COLUMNS.items()}
        self._matrix = MatrixPanel("Correlation (simulated)", reach=0.5, height=260)
        self._view = LiveFigure(self._plots())
        draw = self._problem.guard(self._draw)
        self.job = Job(self._run, draw, self._problem, choices=choices)

        self._estimator.observe(self._offer_covariances, "value")
        self._size.observe(self._offer_redshifts, "value")
        for control in choices + errors + ranges:
            control.observe(draw, "value")
        above = [control_row(choices), self.job, self._problem, self._finding]
        super().__init__([*above, self._view, control_row(errors), control_row(ranges)])
        draw()

    @property
    def validation(self) -> Validation:
        """The realisations of the chosen size."""
        return self._validations[self._size.value]

    def _offer_covariances(self, _change: Any) -> None:
        self._covariance.options = OPTIMAL_COVARIANCES if self._estimator.value == OPTIMAL else COVARIANCES
        self._covariance.value = "own"

    def _offer_redshifts(self, _change: Any) -> None:
        self._z.value = SIZES[self._size.value].judged

    def _finished(self) -> int:
        """How many realisations of the chosen case, estimator and size are done."""
        return len(self.validation.finished(self._case.value, self._estimator.value))

    def _run(self, stop: Event) -> Iterator[str]:
        for _ in self.validation.steps(self._case.value, self._estimator.value, stop=stop):
            yield f"{self._finished()} of {self.validation.realisations} realisations"

    def _judge(self) -> Verdict:
        k_low, k_high = self._k.value
        return self.validation.judge(
            self._case.value,
            self._estimator.value,
            corrected=self._corrected.value,
            z_range=self._z.value,
            k_range=(K_STEP * k_low, K_STEP * k_high),
            covariance=self._covariance.value,
            covariance_scale=self._scale.value,
            systematic_share=self._share.value,
            without=self._without.value if CASES[self._case.value] == WHOLE else None,
        )

    def _plots(self) -> Any:
        sources = self._sources
        density = small_figure("Histogram (simulated)", "χ²", height=260)
        density.quad(bottom=0, source=sources["histogram"], color=BLUE, line_color="white")
        density.line("x", "density", source=sources["expected"], color=RED, width=2, legend_label="χ²(ν)")
        small_legend(density)

        cumulative = small_figure("Cumulative (simulated)", "χ²", height=260)
        cumulative.step("x", "y", source=sources["steps"], mode="after", color=BLUE, width=2)
        cumulative.line("x", "cumulative", source=sources["expected"], color=RED, width=2)

        ratios = small_figure("The stack over the truth, less 1, with ±1% shaded (simulated)", "k (s/km)", height=250)
        ratios.hstrip(y0=[-0.01], y1=[0.01], color=PALE, alpha=0.6, line_width=0)
        draw_points(ratios, sources["ratios"])
        ratios.yaxis.formatter = NumeralTickFormatter(format="0.[0]%")
        small_legend(ratios, orientation="horizontal", location="top_left")

        top = row(density, cumulative, self._matrix.figure, sizing_mode="stretch_width")
        return column(top, ratios, sizing_mode="stretch_width")

    def _draw(self) -> None:
        with self._view.lock:
            self._without.layout.display = None if CASES[self._case.value] == WHOLE else "none"
            done = self._finished()
            self.job.start_button.description = "Resume" if 0 < done < self.validation.realisations else "Start"
            self.verdict = None
            if not done:
                self._clear("No realisation of this choice has finished. Press Start.")
                return
            try:
                self.verdict = self._judge()
            except Exception:
                self._clear("")  # the last verdict must not stay beside controls that it is not for
                raise
            self._show(self.verdict)

    def _clear(self, message: str) -> None:
        for name, source in self._sources.items():
            source.data = {key: [] for key in COLUMNS[name]}
        self._matrix.show(np.zeros((1, 1)), z=np.empty(0))
        self._finding.value = message

    def _show(self, verdict: Verdict) -> None:
        points = points_by_redshift(*(np.asarray(verdict.ratios[name]) for name in ("z", "k", "ratio", "error")))
        curves = chi2_curves(verdict) | {"ratios": points}
        for name, source in self._sources.items():
            source.data = curves[name]
        self._matrix.show(correlation_of(verdict.covariance), verdict.ratios["z"])
        finding, *facts = map(text, verdict.summary())
        colour = "success" if verdict.passed else "error"
        headline = f'<b style="color:var(--jp-{colour}-color0)">{finding}</b>'
        self._finding.value = summary_html([headline, *facts], verdict)
