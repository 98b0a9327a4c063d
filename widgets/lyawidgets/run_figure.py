"""The training dashboard's plots of one run, which grow as it learns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from bokeh.layouts import column, row
from bokeh.models import ColumnDataSource

from lyatoolkit import TrainingRun
from lyatoolkit.continuum.restframe import RED_WAVE, REST_WAVE
from lyatoolkit.lycan.training import EXAMPLES
from lyatoolkit.plots.style import BLUE, GREY, INK, nth_colour
from lyatoolkit.plots.training import history_lines

from .figure import LiveFigure, empty_source, small_figure, small_legend, whole_number_ticks

LINE_COLUMNS = ("x", "y", "name", "colour")


class RunFigure(LiveFigure):
    """A run's losses and validation errors, above its predictions for a few spectra."""

    def __init__(self) -> None:
        self._losses, self._errors = empty_source(*LINE_COLUMNS), empty_source(*LINE_COLUMNS)
        self._examples = [empty_source(*LINE_COLUMNS) for _ in range(EXAMPLES)]
        self._example_panels = list(map(_example_panel, self._examples))
        errors = _epoch_panel("Its own validation set's AFFE (%)", self._errors)
        errors.y_range.start = 0
        epoch_panels = [_epoch_panel("Loss", self._losses, scale="log"), errors]
        rows = [row(panels, sizing_mode="stretch_width") for panels in (epoch_panels, self._example_panels)]
        super().__init__(column(rows, sizing_mode="stretch_width"))

    def show(self, run: TrainingRun) -> None:
        """Draw a run as it stands."""
        losses, errors = history_lines(run)
        examples = run.examples
        with self.lock:
            self._losses.data, self._errors.data = _lines(losses), _lines(errors)
            for number, (panel, source) in enumerate(zip(self._example_panels, self._examples, strict=True)):
                flux = np.where(examples.ivar[number] > 0, examples.flux[number], np.nan)
                truth = examples.continuum[number]
                predicted = np.full(len(REST_WAVE), np.nan) if run.predictions is None else run.predictions[number]
                panel.title.text = f"{examples.kind[number]} (simulated)"
                panel.y_range.end = 1.1 * float(np.nanmax([truth, predicted]))
                source.data = {
                    "x": [RED_WAVE, REST_WAVE, REST_WAVE],
                    "y": [flux, truth, predicted],
                    "name": ["flux", "truth", "predicted"],
                    "colour": [GREY, INK, BLUE],
                }


def _example_panel(source: ColumnDataSource) -> Any:
    panel = small_figure("", "rest wavelength (Å)", height=180, y_range=(0, 4))
    panel.multi_line("x", "y", source=source, color="colour", legend_field="name")
    panel.xaxis.ticker.desired_num_ticks = 4
    small_legend(panel)
    return panel


def _epoch_panel(title: str, source: ColumnDataSource, scale: str = "linear") -> Any:
    panel = small_figure(title, "epoch", height=200, y_axis_type=scale)
    panel.multi_line("x", "y", source=source, color="colour", legend_field="name", width=2)
    small_legend(panel, nrows="auto", ncols=4)
    whole_number_ticks(panel)
    panel.yaxis.ticker.update(desired_num_ticks=3, num_minor_ticks=0)
    return panel


def _lines(series: Mapping[str, list[float]]) -> dict[str, list[Any]]:
    """The columns that draw each series of values against the epoch."""
    xs: list[list[float]] = []
    ys = []
    for values in series.values():
        if len(values) == 1:  # a short dash, since a line through one point would not show
            xs.append([0.9, 1.1])
            ys.append([values[0], values[0]])
        else:
            xs.append(list(range(1, len(values) + 1)))
            ys.append(values)
    return {"x": xs, "y": ys, "name": list(series), "colour": [nth_colour(number) for number in range(len(series))]}
