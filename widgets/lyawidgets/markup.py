"""The HTML of a view's text and tables. Whatever a user or a file has named stays text."""

from collections.abc import Iterable, Sequence
from html import escape

from lyatoolkit.core.provenance import provenance_lines

CELL_STYLE = "text-align:left;padding:0 8px"
HEADING_STYLE = "position:sticky;top:0;background:var(--jp-layout-color2)"
PROVENANCE_STYLE = "font-size:0.85em;line-height:1.4;opacity:0.7;max-height:4.2em;overflow:auto;overflow-wrap:anywhere"


def text(value: object) -> str:
    """Any value as HTML that shows it literally, and that JupyterLab will not typeset as mathematics."""
    return f'<span class="tex2jax_ignore mathjax_ignore">{escape(str(value))}</span>'


def summary_html(lines: Iterable[str], result: object) -> str:
    """Lines that are HTML already, and under them the provenance of `result`, if it has any, in small print.

    The provenance scrolls if it takes more than three lines.
    """
    summary = f'<div style="line-height:1.5;overflow-wrap:anywhere">{"<br>".join(lines)}</div>'
    origin = provenance_lines(getattr(result, "settings", {}))
    if not origin:
        return summary
    return f'{summary}<div style="{PROVENANCE_STYLE}">{text(" · ".join(origin))}</div>'


def html_table(headings: Sequence[str], rows: Iterable[Sequence[object]], faded: Iterable[bool]) -> str:
    """A table that scrolls under its headings. `faded` says for each row whether to show it faintly."""
    lines = [_table_row("th", headings, HEADING_STYLE)]
    for row, is_faded in zip(rows, faded, strict=True):
        lines.append(_table_row("td", row, "opacity:0.55" if is_faded else "opacity:1"))
    table = f'<table style="width:100%;border-collapse:collapse;line-height:1.7">{"".join(lines)}</table>'
    return f'<div style="max-height:260px;overflow:auto">{table}</div>'


def _table_row(tag: str, values: Sequence[object], style: str) -> str:
    cells = "".join(f"<{tag} style='{CELL_STYLE}'>{text(value)}</{tag}>" for value in values)
    return f'<tr style="{style}">{cells}</tr>'
