"""A Bokeh figure inside ipywidgets that works offline and shows its current state after a page reload."""

import logging
from pathlib import Path
from threading import RLock
from typing import Any

from anywidget import AnyWidget
from bokeh.models import ColumnDataSource, Plot
from bokeh.plotting import figure
from ipywidgets import HTML, VBox
from jupyter_bokeh import BokehModel

from lyatoolkit.plots.screen import THEME_CSS, THEMED, add_hover
from lyatoolkit.plots.style import bokeh_script


class _Beacon(AnyWidget):
    """An invisible widget that tells the kernel each time that it comes on screen, or that the page lacks Bokeh."""

    _esm = Path(__file__).with_name("figure.js")
    _css = THEME_CSS


class _LockedModel(BokehModel):
    """A figure's link to the page, whose messages wait for a lock. The page changes a figure too, as in resizing."""

    def __init__(self, figure: Any, lock: Any) -> None:
        self._figure_lock = lock
        super().__init__(figure)

    def _sync_model(self, *message: Any) -> None:
        with self._figure_lock:
            super()._sync_model(*message)


class LiveFigure(VBox):
    """A widget that shows a Bokeh figure and follows its changes. Hold `lock` while changing it from a thread."""

    children: tuple[Any, ...]

    def __init__(self, figure: Any, legend: str = "") -> None:
        self.figure, self.legend = figure, legend
        self.lock = RLock()  # two threads that change one figure at once lose points
        for panel in figure.select({"type": Plot}):
            add_hover(panel)
        logging.getLogger("Comm").addFilter(_is_news)
        beacon = _Beacon()
        beacon.on_msg(self._on_message)
        self._fixed = (beacon, HTML(legend, layout={"margin": "0"})) if legend else (beacon,)
        super().__init__(self._fixed, layout={"width": "100%", "min_width": "0", "overflow": "hidden"})
        self.add_class(THEMED)

    def _on_message(self, beacon: _Beacon, message: dict[str, str], _buffers: list[bytes]) -> None:
        if message["event"] == "no bokeh":
            beacon.send({"bokeh": bokeh_script()})
            return
        # A BokehModel keeps the data that it was made with, so each appearance on screen gets a new one.
        with self.lock:
            stale = self.children[len(self._fixed) :]
            self.children = (*self._fixed, _LockedModel(self.figure, self.lock))
            for model in stale:
                model.close()


class FigureSlot(VBox):
    """A place for a figure that is drawn anew at each change."""

    children: tuple[Any, ...]

    def show(self, figure: Any, legend: str = "") -> None:
        """Put a Bokeh figure, with any legend in HTML, in place of the last one."""
        stale = self.children
        self.children = (LiveFigure(figure, legend),)
        for view in stale:
            for widget in (*view.children, view):
                widget.close()


def _is_news(entry: logging.LogRecord) -> bool:
    """A figure that has been replaced goes on reporting its size for a moment, which harms nothing."""
    return not str(entry.msg).startswith("No such comm:")


def empty_source(*columns: str) -> ColumnDataSource:
    """A figure's table of data, with these columns and no rows yet."""
    return ColumnDataSource({name: [] for name in columns})


def small_figure(title: str, x_label: str, sizing_mode: str = "stretch_width", **options: Any) -> Any:
    """A panel without tools, which by default takes the width that it is given. `options` are Bokeh's."""
    plot = figure(
        title=title, x_axis_label=x_label, tools="", toolbar_location=None, sizing_mode=sizing_mode, **options
    )
    plot.title.text_font_size = "10pt"
    return plot


def small_legend(plot: Any, **options: Any) -> None:
    """Shrink a panel's legend, and put it in rows under the axes, where it covers nothing. `options` are Bokeh's."""
    (legend,) = plot.legend
    legend.update(label_text_font_size="8pt", orientation="horizontal", location="center", border_line_alpha=0)
    legend.update(spacing=4, padding=0, margin=0, glyph_height=14, glyph_width=16, label_height=14, **options)
    plot.center = [part for part in plot.center if part is not legend]
    plot.add_layout(legend, "below")


def whole_number_ticks(plot: Any) -> None:
    """Mark only whole numbers on a panel's horizontal axis."""
    plot.xaxis.ticker.update(min_interval=1, num_minor_ticks=0)
