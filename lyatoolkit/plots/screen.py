"""Plots in a notebook: as wide as their output, in JupyterLab's theme, with hover values and a legend off the data."""

from html import escape
from typing import Any

THEMED = "lya-plot"  # the class of whatever holds a figure
# Turning the lightness over and keeping the hues darkens every kind of plot alike, and needs no redrawing.
THEME_CSS = f'body[data-jp-theme-light="false"] .{THEMED} {{filter: invert(0.933) hue-rotate(180deg)}}'
KEY_STYLE = (
    "display:flex;flex-wrap:wrap;gap:0 14px;font:12px/18px sans-serif;color:#333;background:white;padding:4px 8px 0"
)
MOST_STRETCH = 1.3  # of a panel's own width
HOVER_FORMAT = "{%.4g}"
HOVER_VALUES = {"Quad": "@top", "Image": "@image"}  # by the kind of glyph; lines and points give their own place
HOVERED = ("Line", "Step", "MultiLine", "Scatter", *HOVER_VALUES)


def plot_html(plot: Any) -> str:
    """A HoloViews plot as part of a page that has Bokeh."""
    figure, legend = on_screen(plot)
    return figure_html(figure, legend)


def figure_html(figure: Any, legend: str = "") -> str:
    """A Bokeh figure as part of a page that has Bokeh."""
    from bokeh.embed import components

    script, place = components(figure)
    return f'<style>{THEME_CSS}</style><div class="{THEMED}" style="flex:1;min-width:0">{legend}{place}</div>{script}'


def on_screen(plot: Any) -> tuple[Any, str]:
    """A HoloViews plot as a Bokeh figure, and its legend as HTML, which stands above it and wraps as text does."""
    import holoviews as hv
    from bokeh.models import GridPlot, Plot, SaveTool

    drawn = hv.renderer("bokeh").get_plot(plot)
    legend = _name_layers(drawn)
    whole = drawn.state
    panels = list(whole.select({"type": Plot}))
    for panel in panels:
        for own_legend in panel.legend:
            own_legend.visible = False
        add_hover(panel)
    for part in (whole, *panels):
        # Bokeh's own picture would lack the legend. `save_figure` has it.
        tools = [tool for tool in part.toolbar.tools if not isinstance(tool, SaveTool)]
        part.toolbar.update(tools=tools, logo=None)

    if all(panel.frame_width is None for panel in panels):
        columns = 1 + max(column for _, _, column, *_ in whole.children) if isinstance(whole, GridPlot) else 1
        whole.max_width = int(MOST_STRETCH * columns * max(panel.width for panel in panels))
        for part in (whole, *panels):
            part.update(sizing_mode="stretch_width", width=None)
        if isinstance(whole, GridPlot):
            whole.update(cols="minmax(0, 1fr)", toolbar_location="right")
    else:  # their frames set their size, and Bokeh would complain of the "fixed" one that HoloViews leaves open
        for panel in panels:
            panel.sizing_mode = None
    return whole, legend


def add_hover(panel: Any) -> None:
    """Show the values of whatever line, point, bar or pixel is pointed at, unless the panel does so already."""
    from bokeh.models import HoverTool

    if panel.select({"type": HoverTool}):
        return
    across, up = (axes[0].axis_label if axes else "" for axes in (panel.xaxis, panel.yaxis))
    for layer in panel.renderers:
        kind = type(getattr(layer, "glyph", None)).__name__
        if kind not in HOVERED:
            continue
        if kind in HOVER_VALUES:
            fields = {across or "x": "$x", "value": HOVER_VALUES[kind]}
        else:
            fields = {across or "x": "$snap_x", up or "y": "$snap_y"}
        name = [("", "$name")] if layer.name else [("", "@name")] if "name" in layer.data_source.data else []
        tooltips = name + [(label, field + HOVER_FORMAT) for label, field in fields.items()]
        formatters = dict.fromkeys(fields.values(), "printf")
        panel.add_tools(HoverTool(renderers=[layer], tooltips=tooltips, formatters=formatters, visible=False))
    panel.toolbar.active_inspect = "auto"  # HoloViews turns hovering off with the other tools


def _name_layers(drawn: Any) -> str:
    """Give each labelled layer its name. Returns a line for each legend, which also serves the panels without one."""
    from holoviews.plotting.bokeh import OverlayPlot

    lines: list[tuple[str, dict[str, str]]] = []
    for panel in drawn.traverse(specs=[OverlayPlot]):
        if panel.show_legend:
            lines.append((panel.state.title.text, {}))
        for layer in panel.subplots.values():
            label, renderer = layer.current_frame.label, layer.handles.get("glyph_renderer")
            if label and renderer is not None:
                renderer.name = label
                if lines:
                    lines[-1][1].setdefault(label, _mark(renderer.glyph))
    lines = [(title, marks) for title, marks in lines if marks]
    return "".join(_legend_line(f"{title}:" if len(lines) > 1 else "", marks) for title, marks in lines)


def _legend_line(heading: str, marks: dict[str, str]) -> str:
    entries = f"<b>{escape(heading)}</b>" if heading else ""
    entries += "".join(f"<span>{mark} {escape(label)}</span>" for label, mark in marks.items())
    return f'<div class="lya-legend tex2jax_ignore mathjax_ignore" style="{KEY_STYLE}">{entries}</div>'


def _mark(glyph: Any) -> str:
    """A small picture of a glyph."""
    kind = type(glyph).__name__
    if kind == "Scatter" and glyph.marker == "x":
        shape = f'<path d="M5 1l8 8m0-8l-8 8" stroke="{glyph.line_color}"/>'
    elif kind == "Scatter":
        corner = 0 if glyph.marker == "square" else 4
        look = f'fill="{glyph.fill_color}" stroke="{glyph.line_color}"'
        shape = f'<rect x="5" y="1" width="8" height="8" rx="{corner}" {look}/>'
    elif hasattr(glyph, "fill_color"):
        shape = f'<rect width="18" height="10" fill="{glyph.fill_color}" opacity="{glyph.fill_alpha}"/>'
    else:
        dashes = "4 2" if glyph.line_dash and glyph.line_dash != "solid" else "none"
        shape = f'<path d="M0 5h18" stroke="{glyph.line_color}" stroke-width="2" stroke-dasharray="{dashes}"/>'
    return f'<svg width="18" height="10" style="display:inline">{shape}</svg>'
