"""Small controls that every view shares."""

from collections.abc import Callable, Sequence
from typing import Any

from ipywidgets import HTML, Button, HBox, Widget

from lyatoolkit import LyaError

from .markup import text

MESSAGE_STYLE = "line-height:1.5;overflow-wrap:anywhere"
WHOLE_LABEL = {"description_width": "auto"}  # a style: by default ipywidgets cuts long labels short
SNUG: dict[str, Any] = {"style": WHOLE_LABEL, "layout": {"width": "auto"}}  # options: as wide as its contents


def slider_look(width: int) -> dict[str, Any]:
    """The options of a slider that is `width` pixels wide, and that acts only when it is let go."""
    return {"continuous_update": False, "style": WHOLE_LABEL, "layout": {"width": f"{width}px"}}


def button(label: str, action: Callable[[Any], None], tooltip: str = "", **options: Any) -> Button:
    """A button as wide as its label. `options` are those of ipywidgets."""
    control = Button(description=label, tooltip=tooltip or label, layout={"width": "auto"}, **options)
    control.on_click(action)
    return control


def control_row(controls: Sequence[Widget], gap: int = 12) -> HBox:
    """Controls side by side, `gap` pixels apart, which wrap in a narrow window."""
    return HBox(controls, layout={"flex_flow": "row wrap", "grid_gap": f"0 {gap}px"})


def describe(error: Exception) -> str:
    """A refusal's message, or the kind and the message of any other error."""
    return str(error) if isinstance(error, LyaError) else f"{type(error).__name__}: {error}"


class Problem(HTML):
    """The place in a view where a failure shows, since Jupyter prints nothing for an exception in a callback."""

    def guard(self, action: Callable[[], object]) -> Callable[..., None]:
        """`action` as a callback for any control. It clears the last failure, and shows its own."""

        def callback(*_event: Any) -> None:
            self.value = ""
            try:
                action()
            except Exception as error:
                self.show(error)

        return callback

    def say(self, news: str) -> None:
        """Show what an action has done."""
        self.value = f'<div role="status" style="{MESSAGE_STYLE}">{text(news)}</div>'

    def show(self, error: Exception) -> None:
        """Show an error's message in red."""
        message = describe(error)
        self.value = f'<div role="alert" style="color:var(--jp-error-color1);{MESSAGE_STYLE}">{text(message)}</div>'
