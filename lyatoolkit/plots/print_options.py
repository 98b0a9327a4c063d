"""A plot's options, which are written for Bokeh, in the words of HoloViews' matplotlib backend."""

from typing import Any

from .style import holoviews

POINTS_PER_PIXEL = 0.6  # lines and markers shrink with the figure
SAME_NAMES = (
    "xlim",
    "ylim",
    "logx",
    "logy",
    "xticks",
    "yticks",
    "padding",
    "interpolation",
    "cmap",
    "clim",
)
LINES = ("Curve", "Path", "HLine", "VLine", "HLines", "VLines", "ErrorBars")
BANDS = ("Area", "Spread")
PATCHES = ("Histogram", "HSpan", "VSpan")
MARKERS = ("Scatter", "Points")
UNDERLAY_ALPHA = 0.5
MARKER_NAMES = {"circle": "o", "square": "s", "x": "x"}


def screen_options(plot: Any) -> dict[str, Any]:
    """The options that were set on a plot itself, and not on its layers."""
    return plot.opts.get(backend="bokeh", defaults=False).kwargs


def for_print(plot: Any) -> Any:
    """A copy of one panel, with matplotlib's options on it and on each of its layers."""
    layers = plot.map(_layer_for_print, specs=lambda part: type(part).__name__ not in ("Overlay", "NdOverlay"))
    return layers.opts(backend="matplotlib", clone=True, **_frame_options(screen_options(plot), plot))


def _layer_for_print(layer: Any) -> Any:
    screen = screen_options(layer)
    options = _frame_options(screen, layer) | _style(type(layer).__name__, screen)
    return layer.opts(backend="matplotlib", clone=True, **options)


def _frame_options(screen: dict[str, Any], plot: Any) -> dict[str, Any]:
    """Those of the limits, scales and ticks that this kind of plot takes."""
    taken = holoviews().Store.options(backend="matplotlib")[type(plot).__name__]
    allowed = {*taken.groups["plot"].allowed_keywords, *taken.groups["style"].allowed_keywords}
    options = {name: screen[name] for name in SAME_NAMES if name in screen and name in allowed}
    # A count of ticks is left to matplotlib, which knows how many fit.
    options = {name: value for name, value in options.items() if not ("ticks" in name and isinstance(value, int))}
    # The figure draws its own titles and legends.
    return options | {"show_title": False, "show_legend": False, "aspect": "auto"}


def _style(kind: str, screen: dict[str, Any]) -> dict[str, Any]:
    colour = screen.get("color")
    style = {"alpha": screen.get("fill_alpha", screen.get("alpha"))}
    if screen.get("level") == "underlay":
        style["alpha"] = UNDERLAY_ALPHA  # matplotlib's spans and rules take no place in the order of layers
    if kind in LINES:
        width = screen.get("line_width", 2 if kind == "Curve" else 1.2)
        style |= {"color": colour, "linewidth": POINTS_PER_PIXEL * width, "linestyle": screen.get("line_dash")}
        if kind == "ErrorBars":
            style["edgecolor"] = style.pop("color")
    elif kind in BANDS:
        style |= {"color": colour, "facecolor": colour, "linewidth": 0}
    elif kind in PATCHES:
        style |= {"facecolor": colour, "edgecolor": screen.get("line_color", "none"), "linewidth": 0.4}
    elif kind in MARKERS:
        style |= {"color": colour, "marker": MARKER_NAMES.get(screen.get("marker", "circle")), "linewidth": 0.6}
        style["s"] = (POINTS_PER_PIXEL * screen.get("size", 5)) ** 2
        if "fill_color" in screen:
            style |= {"color": None, "facecolors": screen["fill_color"], "edgecolors": colour}
    given = {name: value for name, value in style.items() if value is not None}
    # HoloViews' own defaults for these two would clash with what is given.
    if kind.endswith("Span"):
        given["color"] = None
    if given.get("marker") == "x":
        given["edgecolors"] = None
    return given
