"""Small controls that every view shares."""

from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import Any

from ipywidgets import HTML, Button

from lyatoolkit import LyaError

CELL = "text-align:left;padding:0 10px"


def text(value: object) -> str:
    """Any value as HTML that shows it literally, and that JupyterLab will not typeset as mathematics."""
    return f'<span class="tex2jax_ignore mathjax_ignore">{escape(str(value))}</span>'


def describe(error: Exception) -> str:
    return str(error) if isinstance(error, LyaError) else f"{type(error).__name__}: {error}"


def html_table(headings: Sequence[str], rows: Iterable[Sequence[object]], faded: Iterable[bool]) -> str:
    """A scrolling table whose cells stay text."""

    def line(tag: str, cells: Sequence[object], style: str) -> str:
        return f'<tr style="{style}">{"".join(f"<{tag} style={CELL!r}>{text(cell)}</{tag}>" for cell in cells)}</tr>'

    head = line("th", headings, "position:sticky;top:0;background:var(--jp-layout-color2)")
    body = "".join(line("td", row, f"opacity:{0.55 if fade else 1}") for row, fade in zip(rows, faded, strict=True))
    table = f'<table style="width:100%;border-collapse:collapse;line-height:1.7">{head}{body}</table>'
    return f'<div style="max-height:260px;overflow:auto">{table}</div>'


def button(label: str, action: Callable[[Any], None], tooltip: str = "", **options: Any) -> Button:
    control = Button(description=label, tooltip=tooltip or label, layout={"width": "auto"}, **options)
    control.on_click(action)
    return control


class Problem(HTML):
    """Where a failure shows: Jupyter prints nothing for an exception in a callback."""

    def guard(self, action: Callable[[], object]) -> Callable[..., None]:
        """`action` as a callback for any control."""

        def callback(*_event: Any) -> None:
            self.value = ""
            try:
                action()
            except Exception as error:
                self.show(error)

        return callback

    def show(self, error: Exception) -> None:
        message = describe(error)
        self.value = f'<div role="alert" style="color:var(--jp-error-color1);line-height:1.5">{text(message)}</div>'
