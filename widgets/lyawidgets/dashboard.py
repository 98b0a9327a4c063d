"""Training LyCAN while watching it learn."""

from collections.abc import Iterator, Mapping
from threading import Event
from typing import Any, NamedTuple

import numpy as np
from bokeh.layouts import column, row
from bokeh.models import ColumnDataSource, NumeralTickFormatter
from ipywidgets import HTML, BoundedIntText, Dropdown, HBox, VBox

from lyatoolkit import LongRangeNetwork, NoiseAwareNetwork, PaperNetwork, TrainingRun, TrainingSet
from lyatoolkit.continuum.restframe import RED_WAVE, REST_WAVE
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath
from lyatoolkit.lycan.network import Architecture
from lyatoolkit.lycan.training import EXAMPLES
from lyatoolkit.plots.inputs import by_name
from lyatoolkit.plots.style import BLUE, INK, PALE, nth_colour

from .background import Job
from .controls import SNUG, WHOLE_LABEL, Problem
from .figure import LiveFigure, empty_source, small_figure, small_legend, whole_number_ticks
from .markup import html_table

NETWORKS: dict[str, Architecture] = {
    "Noise-aware": NoiseAwareNetwork(),
    "Long-range (as shipped)": LongRangeNetwork(),
    "The paper's (Table 1)": PaperNetwork(),
    "A small CNN": PaperNetwork(filters=(16, 16), kernel=3, nodes=(64,)),
}
MOST_EPOCHS = 1000
HEADINGS = ("Run", "Network", "Data", "Epochs", "Validation AFFE", "State")
LINE_COLUMNS = ("x", "y", "name", "colour")


class Choice(NamedTuple):
    """What the controls say: the names of a network and of a training set, and the number of epochs."""

    network: str
    data: str
    epochs: int


class TrainingDashboard(VBox):
    """A view that trains LyCAN in the background, with its losses, its errors and a few of its predictions.

    The same choice of network, data and epochs goes on from its checkpoint, even in a new kernel.

    Parameters
    ----------
    data : mapping
        Each `TrainingSet` to offer, by name.
    folder : str or Path
        Where the checkpoints are kept.
    networks : mapping, optional
        Each architecture to offer, by name. By default the two noise-aware networks, the paper's, and a small one.
    epochs : int, default 50
        The number of epochs to offer at first, from 1 to 1,000.

    Attributes
    ----------
    runs : dict
        The `TrainingRun` of every choice made so far, by (network, data, epochs).
    job : Job
        Its `start()`, `stop()` and `wait()` let a script train the chosen run.
    """

    def __init__(
        self,
        data: Mapping[str, TrainingSet],
        folder: FilePath,
        networks: Mapping[str, Architecture] = NETWORKS,
        epochs: int = 50,
    ) -> None:
        self._sets = by_name(data, "data", TrainingSet, "training sets")
        self._folder = arguments.path(folder, "folder")
        self._networks = by_name(networks, "networks", Architecture, "PaperNetwork or NoiseAwareNetwork")
        epochs = arguments.whole_number(epochs, "epochs", 1, MOST_EPOCHS)
        self.runs: dict[Choice, TrainingRun] = {}

        self._network = Dropdown(options=list(self._networks), description="Network", **SNUG)
        self._data = Dropdown(options=list(self._sets), description="Data", **SNUG)
        self._epochs = BoundedIntText(
            value=epochs, min=1, max=MOST_EPOCHS, description="Epochs", style=WHOLE_LABEL, layout={"width": "130px"}
        )
        self._problem = Problem()
        self._table = HTML()
        self._losses = empty_source(*LINE_COLUMNS)
        self._errors = empty_source(*LINE_COLUMNS)
        self._scores = empty_source(*LINE_COLUMNS)
        self._examples = [empty_source(*LINE_COLUMNS) for _ in range(EXAMPLES)]
        self._example_panels = self._make_example_panels()
        rows = [row(panels, sizing_mode="stretch_width") for panels in (self._epoch_panels(), self._example_panels)]
        self._view = LiveFigure(column(rows, sizing_mode="stretch_width"))

        choices = [self._network, self._data, self._epochs]
        self.job = Job(self._train, self._draw, self._problem, choices=choices)
        for control in choices:
            control.observe(self._problem.guard(self._draw), "value")
        super().__init__([HBox(choices), self.job, self._problem, self._view, self._table])
        self._draw()

    @property
    def run(self) -> TrainingRun:
        """The run that the controls describe. Once it has trained, its `model()` is a LyCAN."""
        choice = Choice(self._network.value, self._data.value, self._epochs.value)
        if choice not in self.runs:
            data, network = self._sets[choice.data], self._networks[choice.network]
            self.runs[choice] = TrainingRun(data, network, self._folder, epochs=choice.epochs)
        return self.runs[choice]

    def _train(self, stop: Event) -> Iterator[str]:
        run = self.run
        for _ in run.steps(stop=stop):
            yield f"Epoch {len(run.history)} of {run.epochs}; {_duration(run.seconds_left)} left"

    def _epoch_panels(self) -> list[Any]:
        losses = _epoch_panel("Loss", self._losses, scale="log")
        errors = _epoch_panel("Validation AFFE", self._errors)
        scores = _epoch_panel("Runs: m-score", self._scores)
        for panel in (errors, scores):
            panel.yaxis.formatter = NumeralTickFormatter(format="0.[0]%")
            panel.y_range.start = 0
        return [losses, errors, scores]

    def _make_example_panels(self) -> list[Any]:
        panels: list[Any] = []
        for source in self._examples:
            panel = small_figure("", "rest wavelength (Å)", height=210, y_range=(0, 4))
            if panels:
                panel.multi_line("x", "y", source=source, color="colour")
            else:
                panel.multi_line("x", "y", source=source, color="colour", legend_field="name")
                small_legend(panel)
            panels.append(panel)
        return panels

    def _draw(self) -> None:
        run = self.run
        trained = {choice: other for choice, other in self.runs.items() if other.history}
        scores, rows, faded = {}, [], []
        for number, (choice, other) in enumerate(trained.items(), start=1):
            scores[f"run {number}"] = _series(other, "m_score")
            rows.append(_table_row(number, choice, other))
            faded.append(other is not run)
        losses = {"training": _series(run, "loss"), "validation": _series(run, "validation_loss")}
        errors = {}
        for kind in run.validation.kinds:
            errors[kind] = [entry["affe"][kind] for entry in run.history]

        with self._view.lock:
            self._losses.data = _lines(losses)
            self._errors.data = _lines(errors)
            self._scores.data = _lines(scores)
            self._draw_examples(run)
        self._table.value = html_table(HEADINGS, rows, faded) if rows else ""
        self.job.start_button.description = "Resume" if run.history and not run.finished else "Start"

    def _draw_examples(self, run: TrainingRun) -> None:
        examples = run.examples
        for number, (panel, source) in enumerate(zip(self._example_panels, self._examples, strict=True)):
            flux = np.where(examples.ivar[number] > 0, examples.flux[number], np.nan)
            predicted = np.full(len(REST_WAVE), np.nan) if run.predictions is None else run.predictions[number]
            panel.title.text = f"{examples.kind[number]} (simulated)"
            source.data = {
                "x": [RED_WAVE, REST_WAVE, REST_WAVE],
                "y": [flux, examples.continuum[number], predicted],
                "name": ["flux", "truth", "predicted"],
                "colour": [PALE, INK, BLUE],
            }


def _epoch_panel(title: str, source: ColumnDataSource, scale: str = "linear") -> Any:
    panel = small_figure(title, "epoch", height=250, y_axis_type=scale)
    panel.multi_line("x", "y", source=source, color="colour", legend_field="name", width=2)
    small_legend(panel)
    whole_number_ticks(panel)
    return panel


def _series(run: TrainingRun, name: str) -> list[float]:
    return [entry[name] for entry in run.history]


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


def _table_row(number: int, choice: Choice, run: TrainingRun) -> list[object]:
    """A run's cell for each of `HEADINGS`."""
    errors = ", ".join(f"{kind} {affe:.1%}" for kind, affe in run.history[run.best_epoch]["affe"].items())
    if not run.finished:
        state = "unfinished"
    elif len(run.history) < run.epochs:
        state = "stopped early"
    else:
        state = "finished"
    return [number, choice.network, choice.data, f"{len(run.history)} of {run.epochs}", errors, state]


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"
