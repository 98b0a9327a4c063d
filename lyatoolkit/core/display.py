"""How results show themselves in a notebook, and how long steps show progress."""

import sys
from collections.abc import Iterable, Sequence
from html import escape
from threading import current_thread, main_thread
from typing import Any, TypeVar

from astropy.table import Table

from .errors import Dropped, tally
from .provenance import provenance_lines

T = TypeVar("T")

PROGRESS_DELAY = 3  # seconds before a bar appears
MOST_TABLE_ROWS = 2000  # more would only slow the page
ROWS_IN_VIEW = 14
TABLE_BOX = "max-height:24em;overflow-y:auto;width:fit-content;max-width:100%"
HEADING = "position:sticky;top:0;background:var(--jp-layout-color0);padding:0.3em 0.4em"
CELL = "padding:0.3em 0.4em"
LONGEST_WORD = 24  # letters; a longer one, such as a path, may be broken anywhere


def progress(items: Iterable[T], label: str, count: int | None = None) -> Iterable[T]:
    """The same items, with a progress bar that appears only once the work has taken a few seconds."""
    return _bar(iterable=items, desc=label, total=count)


def byte_progress(done: int, total: int | None) -> Any:
    """A progress bar for a transfer of `total` bytes, of which `done` have arrived."""
    return _bar(initial=done, total=total, unit="B", unit_scale=True)


def _bar(**options: Any) -> Any:
    from tqdm import tqdm

    in_notebook = type(sys.stdout).__module__.startswith("ipykernel")
    if not in_notebook:
        return tqdm(delay=PROGRESS_DELAY, leave=False, disable=None, **options)
    in_a_view = current_thread() is not main_thread()  # which shows its own progress
    return tqdm(
        delay=PROGRESS_DELAY, leave=False, disable=in_a_view, file=_OutputLine(), position=0, ncols=80, **options
    )


class _OutputLine:
    """A line of a cell's output, which tqdm rewrites. Its own widget would leave an error behind after a reload."""

    encoding = "utf-8"
    _handle: Any = None

    def write(self, text: str) -> None:
        from IPython.display import display

        line = {"text/plain": text.strip()} if text.strip() else {}
        if self._handle is not None:
            self._handle.update(line or {"text/html": ""}, raw=True)
        elif line:
            self._handle = display(line, raw=True, display_id=True)


def table_html(table: Table) -> str:
    """A table that scrolls under its headings, and whose headings and text wrap rather than make it wide."""
    shown = table[:MOST_TABLE_ROWS]
    headings, columns = [], []
    for column in shown.itercols():
        unit = f" ({column.info.unit})" if column.info.unit else ""
        headings.append(f'<th style="{HEADING}">{escape(column.info.name + unit).replace("_", "_<wbr>")}</th>')
        columns.append([_cell(value.strip()) for value in column.info.iter_str_vals()])
    rows = "".join(f"<tr>{''.join(cells)}</tr>" for cells in zip(*columns, strict=True))
    head = f"<thead><tr>{''.join(headings)}</tr></thead>"
    body = f'<table style="margin:0;table-layout:auto">{head}<tbody>{rows}</tbody></table>'
    count = f"{len(table):,}" if len(shown) == len(table) else f"the first {len(shown):,} of {len(table):,}"
    more = f'<div style="opacity:0.7">Scroll for {count} rows.</div>' if len(table) > ROWS_IN_VIEW else ""
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{TABLE_BOX}">{body}</div>{more}'


def _cell(text: str) -> str:
    is_long = any(len(word) > LONGEST_WORD for word in text.split())
    return f'<td style="{CELL}{";overflow-wrap:anywhere;min-width:16em" if is_long else ""}">{escape(text)}</td>'


class Summarised:
    """Gives a result its text and notebook forms.

    They show its `summary()`, its `table`, what it `dropped`, and the provenance in its `settings` if it has any.
    """

    dropped: Sequence[Dropped]

    def summary(self) -> list[str]:
        """Describe the result in a few lines.

        Returns
        -------
        list of str
            A title, and then the main facts.
        """
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n  ".join(self.summary() + self._drops() + self._origin())

    def _repr_html_(self) -> str:
        title, *facts = self.summary()
        items = [f"<li>{escape(fact)}</li>" for fact in facts]
        below = [f"<li>{escape(line)}</li>" for line in self._drops()]
        below += [f'<li style="opacity:0.7;overflow-wrap:anywhere">{escape(line)}</li>' for line in self._origin()]
        table = self._shown_table()
        rows = "" if table is None else table_html(table)
        body = f"<b>{escape(title)}</b><ul>{''.join(items)}</ul>{rows}<ul>{''.join(below)}</ul>"
        # JupyterLab would otherwise typeset whatever lies between two dollar signs in a name.
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'

    def _shown_table(self) -> Any:
        return getattr(self, "table", None)

    def _drops(self) -> list[str]:
        return [f"dropped {line}" for line in tally(self.dropped)]

    def _origin(self) -> list[str]:
        return provenance_lines(getattr(self, "settings", {}))


def simulated_label(simulated: bool) -> str:
    """What a title ends with if its data are simulated."""
    return " (simulated)" if simulated else ""


def blinding_note(blinding: str | None) -> list[str]:
    """The line of a summary that says that data are blinded, or no line."""
    return [f"blinding: {blinding}"] if blinding else []
