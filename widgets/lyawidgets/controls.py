"""Small controls that every view shares."""

from collections.abc import Callable
from html import escape
from typing import Any

from ipywidgets import HTML, Button

from lyatoolkit import LyaError


def text(value: object) -> str:
    """Any value as HTML that shows it literally, and that JupyterLab will not typeset as mathematics."""
    return f'<span class="tex2jax_ignore mathjax_ignore">{escape(str(value))}</span>'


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
        message = error if isinstance(error, LyaError) else f"{type(error).__name__}: {error}"
        self.value = f'<div role="alert" style="color:var(--jp-error-color1);line-height:1.5">{text(message)}</div>'
