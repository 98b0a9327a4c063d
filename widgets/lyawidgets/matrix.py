"""A matrix over (z, k) bins as a picture, with its redshifts on the axes."""

from typing import Any

import numpy as np
from bokeh.models import ColorBar, ColumnDataSource, FixedTicker, HoverTool, LinearColorMapper, Range1d
from bokeh.palettes import RdBu11, interp_palette

from lyatoolkit.core.constants import Array
from lyatoolkit.plots.covariance import redshift_ticks

from .figure import small_figure


class MatrixPanel:
    """A Bokeh `figure` of a matrix, with row 0 at the top and colours that run from −`reach` to `reach`."""

    def __init__(self, title: str, reach: float, colour_bar: bool = True, height: int = 310) -> None:
        self.figure = small_figure(title, "redshift", height=height, x_range=Range1d(0, 1), y_range=Range1d(1, 0))
        self._source = ColumnDataSource({"image": [np.zeros((1, 1))], "size": [1]})
        colours = LinearColorMapper(interp_palette(RdBu11, 101), low=-reach, high=reach)
        image = self.figure.image("image", x=0, y=0, dw="size", dh="size", source=self._source, color_mapper=colours)
        self.figure.add_tools(
            HoverTool(renderers=[image], tooltips=[("row", "$y{0}"), ("column", "$x{0}"), ("value", "@image{0.000}")])
        )
        self.figure.grid.visible = False
        if colour_bar:
            self.figure.add_layout(ColorBar(color_mapper=colours, width=8, padding=2), "right")

    def show(self, matrix: Array, z: Array) -> None:
        """Draw a matrix whose rows have the redshifts `z`."""
        self._source.data = {"image": [matrix.astype(np.float32)], "size": [len(matrix)]}
        self.figure.x_range.end = len(matrix)
        self.figure.y_range.start = len(matrix)
        label_redshifts(self.figure.axis, z)


def label_redshifts(axes: Any, z: Array) -> None:
    """Put the redshifts of a matrix's rows on axes that count those rows."""
    labels = redshift_ticks(z)
    for axis in axes:
        axis.ticker = FixedTicker(ticks=list(labels))
        axis.major_label_overrides = labels
