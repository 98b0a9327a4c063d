"""The architecture search as it happens: Figure 7 of Turner et al. (2024), filling in."""

from collections.abc import Iterator
from threading import Event

from bokeh.models import ColumnDataSource, HoverTool
from ipywidgets import HTML, VBox

from lyatoolkit import ArchitectureSearch
from lyatoolkit.plots.style import INK, PALETTE

from .background import Job
from .controls import Problem, html_table
from .figure import LiveFigure, small_figure

MARKERS = ("circle", "square", "triangle", "diamond")
HEADINGS = ("Architecture", "Epochs", "m-score", "p-score")


class SearchDashboard(VBox):
    """`job` starts and stops the search."""

    def __init__(self, search: ArchitectureSearch) -> None:
        self.search = search
        problem, self._table = Problem(), HTML()
        self._points = ColumnDataSource(self._columns())
        self._leader = ColumnDataSource({"m_score": [], "p_score": []})
        plot = small_figure(
            "Validation scores (simulated spectra). Filled: kernel 3; open: kernel 6; larger: trained for longer",
            "m-score: the median AFFE",
            height=360,
            y_axis_label="p-score: its 1σ range",
        )
        look = {
            "marker": "marker",
            "size": "size",
            "line_color": "colour",
            "fill_color": "fill",
            "legend_field": "layers",
        }
        points = plot.scatter("m_score", "p_score", source=self._points, **look)
        plot.scatter("m_score", "p_score", source=self._leader, size=32, fill_alpha=0, line_color=INK)
        plot.add_tools(HoverTool(renderers=[points], tooltips=[("", "@architecture"), ("epochs", "@epochs")]))
        plot.legend.location = "bottom_right"
        self._view = LiveFigure(plot)
        self.job = Job(self._search, self._draw, problem, "Search")
        super().__init__([self.job, problem, self._view, self._table])
        self._draw()

    def _search(self, stop: Event) -> Iterator[str]:
        for run in self.search.steps(stop):
            stage = min(len(self.search.standing()), len(self.search.rounds))
            yield f"Round {stage} of {len(self.search.rounds)}: {run.architecture}, epoch {len(run.history)}"

    def _columns(self) -> dict[str, object]:
        table = self.search.table
        table.sort("convolutions")
        colours = [PALETTE[count - 1] for count in table["convolutions"]]
        return {name: table[name].tolist() for name in table.colnames} | {
            "colour": colours,
            "fill": [colour if kernel == 3 else None for colour, kernel in zip(colours, table["kernel"], strict=True)],
            "marker": [MARKERS[count - 1] for count in table["convolutions"]],
            "layers": [f"{count} convolution{'s' * (count > 1)}" for count in table["convolutions"].tolist()],
            "size": [8 + 10 * (epochs / self.search.rounds[-1]) ** 0.5 for epochs in table["epochs"].tolist()],
        }

    def _draw(self) -> None:
        table = self.search.table
        with self._view.lock:
            self._points.data = self._columns()
            self._leader.data = {name: table[name][:1].tolist() for name in ("m_score", "p_score")}
        self._view.layout.display = None if len(table) else "none"  # an empty plot has no axes
        rows = [(row["architecture"], row["epochs"], f"{row['m_score']:.4f}", f"{row['p_score']:.4f}") for row in table]
        self._table.value = html_table(HEADINGS, rows, table["epochs"] < table["epochs"].max()) if rows else ""
