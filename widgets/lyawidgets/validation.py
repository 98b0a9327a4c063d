"""Validating an estimator on mocks while watching the verdict form."""

from collections.abc import Iterator
from threading import Event
from typing import Any, Literal

import numpy as np
from bokeh.layouts import column, row
from bokeh.models import NumeralTickFormatter
from ipywidgets import HTML, Checkbox, Dropdown, FloatRangeSlider, FloatSlider, HBox, IntRangeSlider, VBox

from lyatoolkit import LyaError, Validation
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath
from lyatoolkit.core.covariance import correlation_of
from lyatoolkit.p1d.estimators import FFT, OPTIMAL
from lyatoolkit.plots.style import BLUE, PALE, RED
from lyatoolkit.plots.validation import MOST_REALISATIONS, chi2_curves
from lyatoolkit.validation.cases import CASES, ESTIMATORS, SIZES, WHOLE
from lyatoolkit.validation.verdict import Verdict

from .background import Job
from .choices import Choices
from .controls import SNUG, Problem, slider_look
from .figure import LiveFigure, empty_source, small_figure, small_legend
from .markup import summary_html, text
from .matrix import MatrixPanel
from .points import POINT_COLUMNS, draw_points, points_by_redshift
from .saving import FigureSaver

COVARIANCES = {"each result's own": "own", "pooled over the others": "pooled"}
OPTIMAL_COVARIANCES = COVARIANCES | {"Gaussian": "gaussian"}
K_STEP = 1e-3  # s/km, of the slider
SIDE = 300  # pixels for the controls
MENU: dict[str, Any] = {"style": {"description_width": "75px"}, "layout": {"width": f"{SIDE - 6}px"}}
COLUMNS = {
    "histogram": ("left", "right", "top"),
    "steps": ("x", "y"),
    "expected": ("x", "density", "cumulative"),
    "ratios": POINT_COLUMNS,
}


class ValidationDashboard(VBox):
    """A view that measures mock surveys in the background, and tests an estimator's errors on those that are done.

    The controls above Start choose what to run. Those below change only the verdict, so they act at once.

    Parameters
    ----------
    folder : str or Path
        Where each realisation is saved as it finishes, and found again.
    size : {"quick", "full"}, default "quick"
        The size of mock survey to offer at first: 400 or 5,000 quasars.
    realisations : int, default 20
        How many mock surveys to measure, from 1 to 1,000.
    output : Analysis, str or Path, optional
        The folder in which its choices are kept, so that they come back after a restart, and its figures are saved.
        By default that is `folder`.

    Attributes
    ----------
    verdict : Verdict or None
        The test for the controls as they stand; None until a realisation has finished.
    job : Job
        Its `start()`, `stop()` and `wait()` let a script run the chosen case.
    """

    def __init__(
        self,
        folder: FilePath,
        size: Literal["quick", "full"] = "quick",
        realisations: int = 20,
        output: FilePath | None = None,
    ) -> None:
        folder = arguments.path(folder, "folder")
        size = arguments.choice(size, "size", SIZES)
        realisations = arguments.whole_number(realisations, "realisations", 1, MOST_REALISATIONS)
        self._validations = {name: Validation(folder, name, realisations) for name in SIZES}
        self.verdict: Verdict | None = None

        sizes = {f"{name}: {one.quasars:,} quasars": name for name, one in SIZES.items()}
        self._case = Dropdown(options=list(CASES), description="Case", **MENU)
        self._estimator = Dropdown(options=ESTIMATORS, value=FFT, description="Estimator", **MENU)
        self._size = Dropdown(options=sizes, value=size, description="Size", **MENU)
        choices = {"case": self._case, "estimator": self._estimator, "size": self._size}

        slider = slider_look(SIDE - 6)
        self._covariance = Dropdown(options=COVARIANCES, description="Covariance", **MENU)
        self._scale = FloatSlider(value=1, min=0.5, max=1.5, step=0.01, description="Covariance ×", **slider)
        self._corrected = Checkbox(value=True, description="Corrections (from 5 realisations on)", indent=False, **SNUG)
        steps = {"no step": None} | {step: step for step in ("noise", "DLAs", "metals")}
        self._without = Dropdown(options=steps, description="Take back", **MENU)
        errors = {
            "covariance": self._covariance,
            "scale": self._scale,
            "corrected": self._corrected,
            "without": self._without,
        }

        self._z = FloatRangeSlider(
            value=SIZES[size].judged, min=2.2, max=3.2, step=0.2, description="z", readout_format=".1f", **slider
        )
        self._k = IntRangeSlider(value=(1, 40), min=1, max=40, description=f"k ({K_STEP:g} s/km)", **slider)
        self._share = FloatSlider(
            value=0, min=0, max=1, step=0.02, description="Systematic share", readout_format=".0%", **slider
        )
        ranges = {"z": self._z, "k": self._k, "share": self._share}

        self._problem = Problem()
        self._finding, self._facts = HTML(), HTML()
        self._sources = {name: empty_source(*columns) for name, columns in COLUMNS.items()}
        self._matrix = MatrixPanel("Correlation (simulated)", reach=0.5, height=230)
        self._view = LiveFigure(self._plots())
        draw = self._problem.guard(self._draw)
        task = ("validation", folder.absolute())
        self.job = Job(self._run, draw, self._problem, choices=list(choices.values()), task=task)

        self._estimator.observe(self._offer_covariances, "value")
        self._size.observe(self._offer_redshifts, "value")
        output = folder if output is None else output
        controls = choices | errors | ranges
        Choices(output, f"validation_{size}", False, self._problem).follow(controls)
        for control in controls.values():
            control.observe(draw, "value")
        saver = FigureSaver(self._figure, output, self._problem)
        side = [*choices.values(), self.job, *errors.values(), *ranges.values(), saver]
        panels = VBox([self._finding, self._view], layout={"flex": "1", "min_width": "0"})
        super().__init__([HBox([VBox(side, layout={"flex": f"0 0 {SIDE}px"}), panels]), self._problem, self._facts])
        draw()

    @property
    def validation(self) -> Validation:
        """The realisations of the chosen size."""
        return self._validations[self._size.value]

    def _figure(self) -> tuple[str, Any]:
        if self.verdict is None:
            raise LyaError("There is no verdict to draw yet.")
        return f"validation_{self._case.value}_{self._estimator.value}", self.verdict.plot()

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
        density = small_figure("Histogram and χ²(ν) (simulated)", "χ²", height=180)
        density.quad(bottom=0, source=sources["histogram"], color=BLUE, line_color="white")
        density.line("x", "density", source=sources["expected"], color=RED, width=2, name="χ²(ν)")

        cumulative = small_figure("Cumulative (simulated)", "χ²", height=180)
        cumulative.step("x", "y", source=sources["steps"], mode="after", color=BLUE, width=2)
        cumulative.line("x", "cumulative", source=sources["expected"], color=RED, width=2)

        ratios = small_figure("Stack / truth − 1 (simulated)", "k (s/km)", height=230)
        ratios.hstrip(y0=[-0.01], y1=[0.01], color=PALE, alpha=0.6, line_width=0)
        draw_points(ratios, sources["ratios"])
        ratios.yaxis.formatter = NumeralTickFormatter(format="0.[0]%")
        small_legend(ratios, nrows="auto", ncols=3)

        rows = [
            row(pair, sizing_mode="stretch_width") for pair in ([density, cumulative], [ratios, self._matrix.figure])
        ]
        return column(rows, sizing_mode="stretch_width")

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
        self._finding.value, self._facts.value = message, ""
        self._view.layout.visibility = "hidden"  # an empty plot has no axes

    def _show(self, verdict: Verdict) -> None:
        points = points_by_redshift(*(np.asarray(verdict.ratios[name]) for name in ("z", "k", "ratio", "error")))
        curves = chi2_curves(verdict) | {"ratios": points}
        for name, source in self._sources.items():
            source.data = curves[name]
        self._matrix.show(correlation_of(verdict.covariance), verdict.ratios["z"])
        self._view.layout.visibility = "visible"
        finding, *facts = map(text, verdict.summary())
        colour = "success" if verdict.passed else "error"
        headline = f'<b style="color:var(--jp-{colour}-color0)">{finding}</b>'
        self._finding.value = f'<div style="line-height:1.5">{headline}</div>'
        self._facts.value = summary_html(facts, verdict)
