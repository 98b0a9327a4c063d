"""Any result's plot as a file for a paper."""

import textwrap
from typing import Any, Literal

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath
from lyatoolkit.core.display import simulated_label
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.storage import replacing

from .print_options import for_print, screen_options
from .style import holoviews

FORMATS: dict[str, Any] = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}, ".png": {}}  # with their metadata
WIDTHS = {"column": 3.4, "page": 7.0}  # inches, which suit the AAS journals, A&A and MNRAS
NARROWEST_PANEL = 2.2  # inches
LOWEST_PANEL = 2.5  # inches, which the longest label of an axis needs
FLATTEST, TALLEST = 0.3, 1.3  # a panel's height over its width
MARGIN = 0.3  # inches of height, for a panel's title and ticks
LEGEND_ROW = 0.16  # inches
LETTER_WIDTH = 0.058  # inches
MARK_WIDTH = 0.35  # inches, that a legend's entry takes besides its letters
POINTS_PER_INCH = 72
TAU_EFF = ("τ_eff", r"$\tau_\mathrm{eff}$")  # on screen, and in print
LEGEND_LOOK = {"frameon": False, "columnspacing": 1, "handlelength": 1.5}
LOOK: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.labelsize": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
    "savefig.dpi": 300,
    "svg.hashsalt": "lyatoolkit",  # with no date either, the same figure is the same file
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
}


def save_figure(plot: Any, path: FilePath, width: Literal["column", "page"] | float | None = None) -> None:
    """Write a plot as a figure for a paper, drawn by matplotlib from the definition that the screen shows.

    Parameters
    ----------
    plot : holoviews plot
        What a result's `plot()`, or a function of `lyatoolkit.plots`, gives.
    path : str or Path
        The file. One that ends in .pdf or .svg is a vector figure, and a .png has 300 dots an inch.
    width : {"column", "page"}, float or Quantity, optional
        A journal's column of 3.4 inches, its page of 7, or a number of inches. By default a single panel takes a
        column and several take the page. Panels that would be narrower than 2.2 inches go into more rows.

    Examples
    --------
    >>> lya.save_figure(lya.mock_survey(1)[0].plot(), "spectrum.pdf", width="page")
    """
    path = arguments.path(path)
    suffix = path.suffix.lower()
    if suffix not in FORMATS:
        raise LyaError(f"path must end in {', '.join(FORMATS)}, not {path.name!r}.")
    panels, columns = _panels(plot)
    inches = _inches(width, len(panels))

    import matplotlib as mpl

    with mpl.rc_context(LOOK), replacing(path) as temporary:
        draw(panels, columns, inches).savefig(temporary, format=suffix[1:], metadata=FORMATS[suffix])


def says_simulated(plot: Any) -> bool:
    """Whether any panel's title labels its data so."""
    titles = [screen_options(panel).get("title", "") for panel in _panels(plot)[0] if panel is not None]
    return any(simulated_label(True).strip() in title for title in titles)


def draw(panels: list[Any], columns: int, inches: float) -> Any:
    """A matplotlib figure of that width, with the panels in rows and no legend over any data."""
    from matplotlib.figure import Figure

    drawn = [panel for panel in panels if panel is not None]
    if len(drawn) == len(panels):  # a grid with gaps, such as a corner plot, must keep its shape
        columns = max(min(columns, len(panels), int(inches / NARROWEST_PANEL)), 1)
    rows = -(-len(panels) // columns)
    figure = Figure(layout="constrained")
    placed = {}
    for number, panel in enumerate(panels, 1):
        if panel is not None:
            placed[figure.add_subplot(rows, columns, number)] = panel
    marks = {axes: _draw_panel(panel, axes) for axes, panel in placed.items()}
    for axes, panel in placed.items():  # afterwards, since some layers write on the figure's first axes
        _label(axes, panel, inches / columns)
    legends: dict[Any, dict[str, Any]] = {}
    for axes, panel in placed.items():
        if marks[axes] and _has_legend(panel):
            legends[axes] = marks[axes]
        elif legends:  # the last legend serves this panel too
            shared = legends[next(reversed(legends))]
            shared |= {label: mark for label, mark in marks[axes].items() if label not in shared}

    across = inches / columns
    height = rows * max(_shape(drawn[0]) * across + MARGIN, min(across, LOWEST_PANEL))
    figure.set_size_inches(inches, height + _add_legends(figure, legends, inches))
    return figure


def _add_legends(figure: Any, legends: dict[Any, dict[str, Any]], inches: float) -> float:
    """A lone legend goes under the figure, and several each above their panel. Returns the inches that they add."""
    added: dict[int, float] = {}
    for axes, marks in legends.items():
        grid = axes.get_subplotspec()
        room = inches if len(legends) == 1 else inches / grid.get_gridspec().ncols - MARGIN
        across = max(int(room / (LETTER_WIDTH * max(map(len, marks)) + MARK_WIDTH)), 1)
        rows = -(-len(marks) // across)
        look = {"handles": marks.values(), "labels": marks, "ncols": across, **LEGEND_LOOK}
        if len(legends) == 1:
            legend = figure.legend(loc="outside lower center", **look)
        else:
            legend = axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), borderaxespad=0, **look)
            axes.set_title(
                axes.get_title(), pad=POINTS_PER_INCH * LEGEND_ROW * rows + 6, parse_math=axes.title.get_parse_math()
            )
        for text in legend.get_texts():
            text.set_parse_math(False)
        added[grid.rowspan.start] = max(added.get(grid.rowspan.start, 0), LEGEND_ROW * rows)
    return sum(added.values())


def _has_legend(panel: Any) -> bool:
    return screen_options(panel).get("show_legend", True)


def _draw_panel(panel: Any, axes: Any) -> dict[str, Any]:
    """Draw on the axes, and return each label's mark for a legend."""
    screen = screen_options(panel)
    drawing = holoviews().renderer("matplotlib").plotting_class(panel)
    plot = drawing(for_print(panel), fig=axes.figure, axis=axes, fig_rcparams=LOOK, show_frame=True)
    plot.initialize_plot()
    axes.set_aspect("auto")
    if screen.get("colorbar"):  # HoloViews would place its own without regard to the layout
        axes.figure.colorbar(plot.handles["artist"], ax=axes, label=panel.vdims[0].label)

    layers = [layer for layer in (plot.subplots or {}).values() if "artist" in layer.handles]
    return {layer.current_frame.label: layer.handles["artist"] for layer in layers if layer.current_frame.label}


def _label(axes: Any, panel: Any, inches: float) -> None:
    """The title, the axes' labels and the ticks, as the screen has them."""
    from matplotlib.ticker import LogLocator

    screen = screen_options(panel)
    first_layer, *_ = panel.traverse(specs=[holoviews().Element])
    across, up, *_ = first_layer.dimensions()
    axes.set(xlabel=across.pprint_label, ylabel=up.pprint_label.replace(*TAU_EFF))
    title = screen.get("title", "").format().replace("\N{WORD JOINER}", "")
    wrapped = textwrap.fill(title, int(inches / LETTER_WIDTH) - 4)
    # A title may hold a user's text, so nothing else in it is typeset.
    is_typeset = TAU_EFF[0] in title and "$" not in title
    axes.set_title(wrapped.replace(*TAU_EFF) if is_typeset else wrapped, parse_math=is_typeset)
    if screen.get("logx"):
        axes.tick_params(axis="x", which="minor", labelbottom=False)
    if screen.get("logy") and "yticks" in screen:
        axes.tick_params(axis="y", which="minor", labelleft=False)
    if screen.get("logx") and "xticks" not in screen:
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
    if screen.get("xaxis", True) is None:
        axes.set(xlabel="", xticklabels=[])
    if screen.get("yaxis", True) is None:
        axes.set(ylabel="", yticklabels=[])


def _panels(plot: Any) -> tuple[list[Any], int]:
    """A plot's panels, with None for a gap, and how many stand in a row."""
    hv = holoviews()
    if isinstance(plot, hv.Element | hv.Overlay):
        return [plot], 1
    if not isinstance(plot, hv.Layout) or not len(plot):
        raise arguments.wrong(plot, "plot", "what a result's plot() gives")
    return [None if isinstance(panel, hv.Empty) else panel for panel in plot], plot.shape[1]


def _inches(width: Any, panels: int) -> float:
    if width is None:
        return WIDTHS["column" if panels == 1 else "page"]
    if isinstance(width, str):
        return WIDTHS[arguments.choice(width, "width", WIDTHS)]
    if hasattr(width, "unit"):
        width = arguments.number(width, "width", unit="cm") / 2.54
    return arguments.number(width, "width", low=2, high=40)


def _shape(panel: Any) -> float:
    """A panel's height over its width, as on screen."""
    screen = screen_options(panel)
    return min(max(screen.get("height", 1) / screen.get("width", 1), FLATTEST), TALLEST)
