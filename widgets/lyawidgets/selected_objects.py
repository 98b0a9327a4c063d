"""The part of the outlier inspector that shows the objects which are selected."""

from collections.abc import Sequence

import numpy as np
from bokeh.models import HoverTool, Range1d
from bokeh.plotting import figure
from ipywidgets import HTML, VBox

from lyatoolkit import OutlierSearch
from lyatoolkit.continuum.restframe import REST_WAVE
from lyatoolkit.plots.cos import verdict_colours
from lyatoolkit.plots.style import GREY, INK, REST

from .figure import LiveFigure, empty_source, small_legend
from .markup import text

MOST_NAMED = 3
CURVES = {"flux": ("solid", 1), "continuum": ("solid", 2), "red-side NMF fit": ("dashed", 1)}  # dashes and width


class SelectedObjects(VBox):
    """Their names, above their flux, their continua and the fits to their red sides."""

    def __init__(self, search: OutlierSearch) -> None:
        self._search = search
        self._caption = HTML()
        self._sources = {name: empty_source("x", "y", "name", "colour") for name in CURVES}
        ranges = {"x_range": Range1d(REST_WAVE[0], REST_WAVE[-1]), "y_range": Range1d(0, 5)}
        self._plot = figure(height=250, sizing_mode="stretch_width", tools="box_zoom,pan,reset", **ranges)
        self._plot.toolbar.logo = None
        self._plot.xaxis.axis_label, self._plot.yaxis.axis_label = REST[1], "relative flux"
        for name, (dash, width) in CURVES.items():
            look = {"color": "colour", "dash": dash, "width": width, "legend_label": name, "name": name}
            self._plot.multi_line("x", "y", source=self._sources[name], **look)
        self._plot.add_tools(HoverTool(tooltips=[("", "@name, $name"), ("at", "$snap_x Å, $snap_y")], visible=False))
        small_legend(self._plot)
        super().__init__([self._caption, LiveFigure(self._plot)])

    def show(self, positions: Sequence[int]) -> None:
        """Draw the library's objects at those positions."""
        library, comparison, rows = self._search.library, self._search.comparison, list(positions)
        continua = np.where(library.covered, comparison.continua, np.nan)[rows]
        scale = np.nanmedian(continua / library.continuum[rows], axis=1, keepdims=True)  # the search has its own
        flux = np.where(library.ivar > 0, library.flux, np.nan)[rows] * scale
        fits = comparison.objects[rows] @ comparison.nmf.components

        names = [str(library.ids[row]) for row in rows]
        verdicts = np.array(verdict_colours(self._search))[rows].tolist()
        colours = [[GREY] * len(rows), verdicts, [INK] * len(rows)]
        for source, curves, own in zip(self._sources.values(), (flux, continua, fits), colours, strict=True):
            source.data = {"x": [REST_WAVE] * len(rows), "y": list(curves), "name": names, "colour": own}
        top = 1.1 * float(np.nanmax([continua, fits])) if rows else 5
        self._plot.y_range.update(start=0, end=top, reset_start=0, reset_end=top)

        more = f" and {len(rows) - MOST_NAMED} more" if len(rows) > MOST_NAMED else ""
        named = f"<b>{text(', '.join(names[:MOST_NAMED]) + more)}</b>"
        self._caption.value = named if rows else "Click a point or a name to see its spectrum."
