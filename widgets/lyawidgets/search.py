"""The architecture search as it happens: Figure 7 of Turner et al. (2024), filling in."""

from collections.abc import Iterator
from threading import Event
from typing import Any

from bokeh.models import ColumnDataSource, HoverTool
from ipywidgets import HTML, VBox

from lyatoolkit import ArchitectureSearch, LyaError
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath
from lyatoolkit.plots.style import INK, nth_colour

from .background import Job
from .controls import Problem, button, control_row
from .dashboard import TrainingDashboard
from .figure import LiveFigure, empty_source, small_figure, small_legend
from .markup import html_table
from .saving import FigureSaver

MARKERS = {1: "circle", 2: "square", 3: "triangle", 4: "diamond"}  # by the number of convolutions
FILLED_KERNEL = 3
HEADINGS = ("Architecture", "Epochs", "m-score", "p-score")


class SearchDashboard(VBox):
    """A view that runs an architecture search in the background, and plots each candidate's scores as they come.

    Parameters
    ----------
    search : ArchitectureSearch
        The search to run. If it has a folder, it goes on from its checkpoints there.
    trainer : TrainingDashboard, optional
        Where a button then sends the winner, to be trained on and kept. It must offer the search's data.
    output : Analysis, str or Path, optional
        The folder in which its figures are saved; by default the current one.

    Attributes
    ----------
    job : Job
        Its `start()`, `stop()` and `wait()` let a script run the search.
    """

    def __init__(
        self, search: ArchitectureSearch, trainer: TrainingDashboard | None = None, output: FilePath | None = None
    ) -> None:
        self.search = arguments.instance(search, "search", ArchitectureSearch, "an ArchitectureSearch")
        self._problem = Problem()
        self._table = HTML()
        self._points = ColumnDataSource(self._columns())
        self._leader = empty_source("m_score", "p_score")
        self._view = LiveFigure(self._make_figure())
        checkpoint = search.runs[0].path
        task = ("search", checkpoint and checkpoint.absolute().parent)
        self.job = Job(self._search, self._draw, self._problem, label="Search", task=task)
        self._trainer = None if trainer is None else arguments.instance(trainer, "trainer", TrainingDashboard)
        self._train_button = button("Train the winner", self._problem.guard(self.train_winner), icon="trophy")
        saver = FigureSaver(lambda: ("architecture_search", search.plot()), output, self._problem)
        controls = [self.job, saver] if trainer is None else [self.job, self._train_button, saver]
        super().__init__([control_row(controls), self._problem, self._view, self._table])
        self._draw()

    def train_winner(self) -> None:
        """Choose the winner of a finished search in the `trainer`, and start it there."""
        if self._trainer is None:
            raise LyaError("This view was given no trainer.")
        winner = self.search.best
        self._trainer.latest.train(winner.architecture, winner.data, least_epochs=winner.epochs)
        self._problem.say(f"{winner.architecture} is now chosen in the training dashboard, where you can keep it.")

    def _search(self, stop: Event) -> Iterator[str]:
        rounds = len(self.search.rounds)
        for run in self.search.steps(stop):
            present = min(len(self.search.standing()), rounds)
            yield f"Round {present} of {rounds}: {run.architecture}, epoch {len(run.history)}"

    def _make_figure(self) -> Any:
        plot = small_figure(
            "Validation scores (simulated spectra). Filled: kernel 3; open: kernel 6; larger: trained for longer",
            "m-score: the median AFFE",
            height=300,
            y_axis_label="p-score: its 1σ range",
        )
        points = plot.scatter(
            "m_score",
            "p_score",
            source=self._points,
            marker="marker",
            size="size",
            line_color="colour",
            fill_color="fill",
            legend_field="layers",
        )
        plot.scatter("m_score", "p_score", source=self._leader, size=32, fill_alpha=0, line_color=INK)
        plot.add_tools(
            HoverTool(
                renderers=[points],
                tooltips=[
                    ("", "@architecture"),
                    ("epochs", "@epochs"),
                    ("m-score", "@m_score"),
                    ("p-score", "@p_score"),
                ],
            )
        )
        plot.x_range.range_padding = plot.y_range.range_padding = 0.3  # for the ring around the leader
        small_legend(plot)
        return plot

    def _columns(self) -> dict[str, list[Any]]:
        """The search's table, and the look of each candidate's marker."""
        table = self.search.table
        table.sort("convolutions")  # which puts the legend in order
        columns = {name: table[name].tolist() for name in table.colnames}
        columns |= {"colour": [], "fill": [], "marker": [], "layers": [], "size": []}
        for candidate in table:
            count = int(candidate["convolutions"])
            colour = nth_colour(count - 1)
            share_trained = int(candidate["epochs"]) / self.search.rounds[-1]
            columns["colour"].append(colour)
            columns["fill"].append(colour if candidate["kernel"] == FILLED_KERNEL else None)
            columns["marker"].append(MARKERS[count])
            columns["layers"].append("1 convolution" if count == 1 else f"{count} convolutions")
            columns["size"].append(8 + 10 * share_trained**0.5)
        return columns

    def _draw(self) -> None:
        table = self.search.table
        with self._view.lock:
            self._points.data = self._columns()
            self._leader.data = {name: table[name][:1].tolist() for name in ("m_score", "p_score")}
        self._train_button.disabled = not self.search.finished
        self._view.layout.display = None if len(table) else "none"  # an empty plot has no axes
        rows = [(row["architecture"], row["epochs"], f"{row['m_score']:.4f}", f"{row['p_score']:.4f}") for row in table]
        self._table.value = html_table(HEADINGS, rows, faded=table["epochs"] < table["epochs"].max()) if rows else ""
