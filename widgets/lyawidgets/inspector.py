"""Seeing which COS quasars resemble the survey's, and deciding."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from threading import RLock
from typing import Any

import numpy as np
from bokeh.layouts import row
from bokeh.models import ColumnDataSource, GlyphRenderer, HoverTool, Plot, Scatter
from ipywidgets import HTML, Dropdown, FloatLogSlider, HBox, SelectMultiple, VBox

from lyatoolkit import OutlierSearch
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array, FilePath
from lyatoolkit.core.sample import selected_positions
from lyatoolkit.cos.mixture import MOST_CLASSES
from lyatoolkit.plots.cos import plot_corner, verdict_colours
from lyatoolkit.plots.style import BLUE, RED, holoviews

from .controls import SNUG, Problem, button, control_row, slider_look
from .figure import FigureSlot, LiveFigure, empty_source, small_figure, whole_number_ticks
from .markup import summary_html, text
from .saving import FigureSaver
from .selected_objects import SelectedObjects

CRITERIA = {"likelihood rank in the survey": "share", "density (the paper's)": "density"}
THRESHOLD_POWERS = {"share": (-4, -0.3), "density": (-30, 10)}  # the slider's range, in powers of ten
ANY_POWER = (-99, 99)
NEARLY_ZERO = 1e-99  # a logarithmic slider cannot show 0
MOST_COMPONENTS = 8
CORNER_WIDTH = 350  # pixels, without its axes
BY_BIC = 0  # stands for classes=None, which to a dropdown would mean that nothing is chosen


class OutlierInspector(VBox):
    """A view of an outlier search: select objects in any panel or in the list, then keep or drop them.

    Parameters
    ----------
    search : OutlierSearch
        The search to show and to change. If it has a file, every change is saved there at once.
    output : Analysis, str or Path, optional
        The folder in which its figures are saved; by default the current one.
    """

    def __init__(self, search: OutlierSearch, output: FilePath | None = None) -> None:
        self.search = arguments.instance(search, "search", OutlierSearch, "an OutlierSearch")
        self._lock = RLock()
        self._is_setting_controls = False
        self._problem = Problem()
        self._summary, self._origin = HTML(), HTML()
        self._controls = _make_controls(search.decisions.components)
        self._list = SelectMultiple(rows=5, layout={"width": "auto"})
        self._corner = FigureSlot(layout={"flex": f"0 0 {CORNER_WIDTH + 90}px"})
        self._points: Any = None  # the data behind every panel of the corner plot
        self._comparison: object = None  # the one that the corner plot shows
        self._objects = SelectedObjects(search)
        self._bic = empty_source("x", "y", "colour")
        self._chi2 = empty_source("x", "y", "colour")
        self._show()

        guard = self._problem.guard
        for name, control in self._controls.items():
            control.observe(guard(partial(self._change, name)), "value")
        self._list.observe(guard(self._follow_list), "index")
        buttons = [
            button("Keep", guard(partial(self._override, keep=True))),
            button("Drop", guard(partial(self._override, keep=False))),
            button("Automatic", guard(partial(self._override, keep=None)), tooltip="Let the cut decide"),
        ]
        side = VBox([self._list, HBox(buttons), self._objects], layout={"flex": "1", "min_width": "0"})
        components, classes, *cut = self._controls.values()
        model = HBox([VBox([components, classes], layout={"flex": "0 0 auto"}), LiveFigure(self._model_plots())])
        saver = FigureSaver(lambda: ("outliers", search.plot()), output, self._problem)
        top = [model, control_row([*cut, saver], gap=4), self._problem, self._summary]
        super().__init__([*top, HBox([self._corner, side]), self._origin])

    @property
    def selected(self) -> list[int]:
        """The positions in the library of the objects that are selected."""
        return sorted(self._list.index)

    def select(self, positions: int | slice | Sequence[int] | Array) -> None:
        """Highlight objects in every panel and in the list, and show their flux, continua and fits.

        Parameters
        ----------
        positions : int, slice or array_like
            Their positions in the library, from 0, or a boolean mask.
        """
        selection = [positions] if isinstance(positions, int | np.integer) else positions
        chosen = sorted(selected_positions(selection, len(self.search.library), "positions"))
        with self._lock:
            with self._setting_controls():
                self._list.index = tuple(chosen)
            if sorted(self._points.selected.indices) != chosen:
                self._points.selected.indices = chosen
            self._objects.show(chosen)

    @contextmanager
    def _setting_controls(self) -> Iterator[None]:
        """While this view sets its own controls, their callbacks must not take that for the user's doing."""
        self._is_setting_controls = True
        try:
            yield
        finally:
            self._is_setting_controls = False

    def _follow_list(self) -> None:
        if not self._is_setting_controls:
            self.select(self._list.index)

    def _follow_corner(self, attr: str, old: list[int], new: list[int]) -> None:
        self._problem.guard(lambda: self.select(list(set(new))))()

    def _change(self, name: str) -> None:
        if self._is_setting_controls:
            return
        value = self._controls[name].value
        if name == "classes" and value == BY_BIC:
            value = None
        self._summary.value = "Fitting…"
        try:
            self.search.set(**{name: value})
        finally:
            self._show()  # after a refusal, this puts the control back

    def _override(self, keep: bool | None) -> None:
        for position in self.selected:
            self.search.override(self.search.library.ids[position], keep)
        self._show()

    def _show(self) -> None:
        with self._lock:
            selected = self.selected
            self._show_decisions()
            comparison = self.search.comparison
            if comparison is not self._comparison:
                self._comparison = comparison
                self._draw_corner()
            self._points.data["color"] = verdict_colours(self.search)
            self._bic.data = _marked_curve(comparison.bic, chosen=comparison.mixture.classes)
            self._chi2.data = _marked_curve(self.search.chi2, chosen=self.search.decisions.components)
            title, *facts = self.search.summary()
            self._summary.value = summary_html([f"<b>{text(title)}</b> {text('; '.join(facts))}"], None)
            self._origin.value = summary_html([], self.search)
            self.select(selected)

    def _show_decisions(self) -> None:
        decisions = self.search.decisions
        entries = [_list_entry(row, decisions.criterion) for row in self.search.table]
        with self._setting_controls():
            self._controls["components"].value = decisions.components
            self._controls["classes"].value = decisions.classes or BY_BIC
            self._controls["criterion"].value = decisions.criterion
            slider = self._controls["threshold"]
            slider.min, slider.max = ANY_POWER  # so that the new lower limit cannot exceed the old upper one
            slider.min, slider.max = THRESHOLD_POWERS[decisions.criterion]
            slider.value = decisions.threshold or NEARLY_ZERO
            self._list.options = [(entry, position) for position, entry in enumerate(entries)]

    def _draw_corner(self) -> None:
        corner = holoviews().render(plot_corner(self.search, CORNER_WIDTH), "bokeh")
        scatters = [drawn for drawn in corner.select({"type": GlyphRenderer}) if isinstance(drawn.glyph, Scatter)]
        self._points = scatters[0].data_source
        # HoloViews makes no column of a colour that all points share, but verdicts change.
        self._points.data["color"] = verdict_colours(self.search)
        for drawn in scatters:
            for glyph in (drawn.glyph, drawn.selection_glyph, drawn.nonselection_glyph):
                glyph.fill_color = "color"
        self._points.data["name"] = [str(id) for id in self.search.library.ids]
        for panel in corner.select({"type": Plot}):
            own = [drawn for drawn in scatters if drawn in panel.renderers]
            panel.add_tools(HoverTool(renderers=own, tooltips=[("", "@name"), ("at", "$snap_x, $snap_y")]))
        self._points.selected.on_change("indices", self._follow_corner)
        self._corner.show(corner)

    def _model_plots(self) -> Any:
        chi2 = _curve_panel("reduced χ²", "components", self._chi2, scale="log")
        bic = _curve_panel("BIC", "classes", self._bic, scale="linear")
        return row([chi2, bic], sizing_mode="stretch_width")


def _make_controls(components: int) -> dict[str, Any]:
    """A control for each argument of `OutlierSearch.set`. The search's own number of `components` is always offered."""
    sizes = sorted({*range(2, MOST_COMPONENTS + 1), components})
    classes = {"by BIC": BY_BIC} | {str(count): count for count in range(1, MOST_CLASSES + 1)}
    return {
        "components": Dropdown(options=sizes, description="Components", **SNUG),
        "classes": Dropdown(options=classes, description="Classes", **SNUG),
        "criterion": Dropdown(options=CRITERIA, description="Drop by", **SNUG),
        "threshold": FloatLogSlider(description="below", step=0.1, readout_format=".2g", **slider_look(270)),
    }


def _curve_panel(y_label: str, x_label: str, source: ColumnDataSource, scale: str) -> Any:
    panel = small_figure("", x_label, y_axis_label=y_label, height=125, y_axis_type=scale)
    panel.yaxis.ticker.desired_num_ticks = 3
    panel.line("x", "y", source=source, color=BLUE)
    panel.scatter("x", "y", source=source, color="colour", size=6)
    whole_number_ticks(panel)
    return panel


def _marked_curve(curve: dict[int, float], chosen: int) -> dict[str, list[Any]]:
    """The columns of a score against a model's size, with the `chosen` size in red."""
    return {"x": list(curve), "y": list(curve.values()), "colour": [RED if size == chosen else BLUE for size in curve]}


def _list_entry(row: Any, criterion: str) -> str:
    mark = "✓" if row["kept"] else "✕"
    value = f"{row['share']:.1%}" if criterion == "share" else f"1e{row['log10_density']:.0f}"
    by_hand = " · by hand" if row["by_hand"] else ""
    return f"{mark} {row['id']} · {value}{by_hand}"
