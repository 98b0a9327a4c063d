"""The look that every plot shares, and HoloViews set up to work offline."""

from functools import cache
from typing import Any

import numpy as np
from astropy.table import Table

from lyatoolkit.core.display import table_html

from .screen import plot_html

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE = "#0072b2"
RED = "#d55e00"
GREEN = "#009e73"
ORANGE = "#e69f00"
PINK = "#cc79a7"
INK = "#222222"
GREY = "#8a8f98"
PALE = "#c9cdd4"
PALETTE = (BLUE, RED, GREEN, ORANGE, PINK, INK, GREY)

SLIM_BAR = {"width": 8, "padding": 2, "title": ""}  # the options of a colour bar
POINT_MARGIN = 0.03  # of an axis

# An axis is a name and a label. Panels whose axes have the same name zoom together.
Axis = tuple[str, str]
OBSERVED = ("wave", "observed wavelength (Å)")
REST = ("rest", "rest wavelength (Å)")
RELATIVE = ("relative", "continuum / its value at 1280 Å")
RELATIVE_FLUX = ("relative", "relative flux")


def nth_colour(number: int) -> str:
    """A colour of the palette, which starts again when it runs out."""
    return PALETTE[number % len(PALETTE)]


def styled(plot: Any, title: str, width: int = 760, height: int = 360, **options: Any) -> Any:
    """A plot with its title, its size in pixels, a grid, and any further HoloViews `options`.

    On screen the width only gives its shape. Limits that would hide a measured point are widened.
    """
    for axis, name in enumerate(("xlim", "ylim")):
        if name in options:
            options[name] = _holding_points(plot, axis, options[name], is_log=options.get(f"log{name[0]}", False))
    # A title may hold a user's text, so HoloViews must not format it, nor Bokeh typeset it.
    plain = title.replace("{", "{{").replace("}", "}}").replace("$", "\N{WORD JOINER}$").replace("\\", "∖")
    look = {"show_grid": True, "active_tools": [], "fontsize": {"title": 10}} | options
    return plot.opts(title=plain, width=width, height=height, **look)


def _holding_points(plot: Any, axis: int, limits: tuple[float, float], is_log: bool) -> tuple[float, float]:
    points = plot.traverse(lambda layer: layer.dimension_values(axis), specs=[_import_holoviews().Scatter])
    values = np.concatenate([[], *points])
    values = values[np.isfinite(values)]
    low, high = limits
    if not len(values):
        return low, high
    margin = 0 if is_log else POINT_MARGIN * (max(high, values.max()) - min(low, values.min()))
    return float(min(low, values.min() - margin)), float(max(high, values.max() + margin))


def holoviews() -> Any:
    """HoloViews, ready to draw. It takes seconds to import, so it waits until a plot is asked for."""
    is_first_plot = _import_holoviews.cache_info().currsize == 0
    if is_first_plot:
        load_plotting()
    return _import_holoviews()


def load_plotting() -> None:
    """Put Bokeh into the notebook's page, so that plots need nothing from the network.

    HoloViews' own display goes through Panel, which asks a CDN for style sheets even when set to inline.
    """
    from IPython import get_ipython
    from IPython.display import display_html

    hv = _import_holoviews()

    def display(plot: Any) -> None:
        if plot.traverse(specs=[hv.HoloMap]):
            raise NotImplementedError  # IPython then tries HoloViews' own display, which has the sliders
        display_html(plot_html(plot), raw=True)

    shell = get_ipython()
    if shell is not None:
        display_html(f"<script>if (!window.Bokeh) {{{bokeh_script()}\n}}</script>", raw=True)
        shell.display_formatter.ipython_display_formatter.for_type(hv.core.Dimensioned, display)
        shell.display_formatter.formatters["text/html"].for_type(Table, table_html)  # astropy's own leaves rows out


def bokeh_script() -> str:
    """The JavaScript of the installed Bokeh."""
    from bokeh.util.paths import static_path

    return (static_path() / "js" / "bokeh.min.js").read_text(encoding="utf-8")


@cache
def _import_holoviews() -> Any:
    import holoviews as hv

    hv.renderer("bokeh").webgl = False  # it does not redraw in every browser
    hv.Store.set_current_backend("bokeh")
    return hv
