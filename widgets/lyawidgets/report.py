"""Views as plain HTML, for reports, which have no kernel behind them."""

import logging
from typing import Any

from IPython import get_ipython
from IPython.display import display_html
from ipywidgets import HTML, HBox, VBox, Widget
from tqdm.notebook import TqdmHBox

from lyatoolkit.plots.screen import figure_html

from .background import Job
from .figure import LiveFigure


def show_views_as_html() -> None:
    """Make this kernel display every widget by `as_html`, and no progress bar."""
    # Bokeh would fill the report with notices that a view's callbacks and sizing are made for a live page.
    for name in ("bokeh.embed.util", "bokeh.core.validation.check"):
        logging.getLogger(name).setLevel(logging.ERROR)

    def display(view: Widget) -> None:
        if not isinstance(view, TqdmHBox):  # a progress bar
            if isinstance(getattr(view, "job", None), Job):
                view.job.wait()
            display_html(as_html(view) + "<p><i>This view is interactive in JupyterLab.</i></p>", raw=True)

    get_ipython().display_formatter.ipython_display_formatter.for_type(Widget, display)


def as_html(view: Any) -> str:
    """A view's figures and text as they stand, without the controls."""
    if isinstance(view, LiveFigure):
        return figure_html(view.figure, view.legend)
    if isinstance(view, HTML):
        return f"<div>{view.value}</div>"
    if isinstance(view, HBox) and not any(isinstance(child, VBox) for child in view.children):
        return ""  # a row of controls with their labels
    return "".join(map(as_html, getattr(view, "children", ())))
