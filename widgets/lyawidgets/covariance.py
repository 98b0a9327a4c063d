"""The optimal estimator's bootstrap covariance at each stage of its regularisation."""

from typing import Any

import numpy as np
from bokeh.events import Tap
from bokeh.layouts import column, row
from ipywidgets import HTML, FloatSlider, VBox

from lyatoolkit import PowerSpectrum
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath
from lyatoolkit.core.covariance import correlation_of
from lyatoolkit.core.display import simulated_label
from lyatoolkit.plots.covariance import REACH, STAGES, plot_stages
from lyatoolkit.plots.style import BLUE, GREY, INK, RED

from .choices import Choices
from .controls import Problem, control_row, slider_look
from .figure import LiveFigure, empty_source, small_figure, small_legend
from .markup import text
from .matrix import MatrixPanel, label_redshifts
from .saving import FigureSaver

SLICE_COLOURS = {"Gaussian": INK, "plain bootstrap": GREY, "final": BLUE}
FIRST_K = 0.005  # s/km: the view opens on the best-measured bin near this
FIRST_K_WITHIN = 0.002


class CovarianceViewer(VBox):
    """A view of the optimal estimator's bootstrap covariance: as measured, as smoothed, and as finally used.

    Each matrix is ΔR, the difference between the bootstrap's and the Gaussian Fisher matrix, over the latter's
    diagonal. Under them are the correlations of one bin, which a click on a matrix chooses.

    Parameters
    ----------
    result : PowerSpectrum
        From `p1d_qmle`.
    output : Analysis, str or Path, optional
        The folder in which its choices are kept, so that they come back after a restart, and its figures are saved.

    Attributes
    ----------
    row : int
        The chosen bin's row in the matrices.
    """

    def __init__(self, result: PowerSpectrum, output: FilePath | None = None) -> None:
        self._given = arguments.instance(result, "result", PowerSpectrum, "a PowerSpectrum from p1d_qmle()")
        self._bootstrap = result.bootstrap
        self._bins = result.parts["parameters"]
        self._correlations = {
            "Gaussian": correlation_of(self._bootstrap.gaussian),
            "plain bootstrap": correlation_of(self._bootstrap.plain),
        }
        is_near = np.abs(self._bins["k"] - FIRST_K) < FIRST_K_WITHIN
        self.row = int(np.argmax(np.where(is_near, self._bootstrap.fisher.diagonal(), 0)))

        self._problem = Problem()
        self._choices = Choices(output, "covariance", result.settings["simulated"], self._problem)
        self._facts = HTML()
        self._marker = empty_source("x", "y")
        self._slices = empty_source("x", *SLICE_COLOURS)
        self._panels = [self._matrix_panel(stage) for stage in STAGES]
        self._slice_panel = self._slice_figure()
        matrices = row([panel.figure for panel in self._panels], sizing_mode="stretch_width")
        self._view = LiveFigure(column(matrices, self._slice_panel, sizing_mode="stretch_width"))
        smoothing = result.settings["smoothing"]
        self._smoothing = FloatSlider(
            value=smoothing, min=0, max=8, step=0.25, description="Smoothing σ (bins)", **slider_look(420)
        )
        self._smoothing.observe(self._problem.guard(self._draw), "value")
        saver = FigureSaver(self._figure, output, self._problem)
        super().__init__([control_row([self._smoothing, saver]), self._problem, self._view, self._facts])
        self._draw()
        self._choices.follow({"smoothing": self._smoothing})

    @property
    def result(self) -> PowerSpectrum:
        """The power, with the bootstrap covariance for the smoothing as it stands."""
        return self._given.with_covariance("bootstrap", self._smoothing.value)

    def select(self, row: int) -> None:
        """Show one bin's correlations with all the others, as a click on a matrix does.

        Parameters
        ----------
        row : int
            The bin's row in the matrices, from 0.
        """
        self.row = arguments.whole_number(row, "row", 0, len(self._bins) - 1)
        chosen = self._bins[self.row]
        rows = np.arange(len(self._bins))
        # A bin's correlation with itself is 1, which would dwarf the rest.
        lines = {name: np.where(rows == row, np.nan, matrix[self.row]) for name, matrix in self._correlations.items()}
        title = f"Correlation with z = {chosen['z']:g}, k = {chosen['k']:.3g} s/km (click a matrix to choose)"
        with self._view.lock:
            self._marker.data = {"x": [self.row + 0.5], "y": [self.row + 0.5]}
            self._slices.data = {"x": rows + 0.5, **lines}
            self._slice_panel.title.text = title

    def _figure(self) -> tuple[str, Any]:
        return "covariance", plot_stages(self.result)

    def _tapped(self, event: Tap) -> None:
        nearest = np.clip(int(event.y), 0, len(self._bins) - 1)
        self._problem.guard(lambda: self.select(nearest))()

    def _matrix_panel(self, stage: str) -> MatrixPanel:
        title = f"{stage}: ΔR{simulated_label(self._given.settings['simulated'])}"
        panel = MatrixPanel(title, reach=REACH, colour_bar=stage == STAGES[-1], height=280)
        panel.figure.scatter("x", "y", source=self._marker, marker="circle_cross", size=11, fill_alpha=0, color=RED)
        panel.figure.on_event(Tap, self._tapped)
        return panel

    def _slice_figure(self) -> Any:
        panel = small_figure("", "redshift, with k rising within each", height=210, x_range=(0, len(self._bins)))
        for name, colour in SLICE_COLOURS.items():
            width = 2 if name == "final" else 1
            panel.line("x", name, source=self._slices, color=colour, legend_label=name, name=name, width=width)
        label_redshifts(panel.xaxis, self._bins["z"])
        small_legend(panel)
        return panel

    def _draw(self) -> None:
        smoothing = self._smoothing.value
        final = self._bootstrap.covariance(smoothing)
        self._correlations["final"] = correlation_of(final)
        with self._view.lock:
            for panel, matrix in zip(self._panels, self._bootstrap.stages(smoothing), strict=True):
                panel.show(matrix, self._bins["z"])
        self.select(self.row)
        growth = np.median(np.sqrt(final.diagonal() / self._bootstrap.gaussian.diagonal())) - 1
        self._facts.value = text(
            f"With σ = {smoothing:g}, the final errors exceed the Gaussian ones by a median of {growth:.1%}."
        )
