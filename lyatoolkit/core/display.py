"""How results show themselves in a notebook, and how long steps show progress."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any, TypeVar

from .errors import Dropped, tally
from .provenance import provenance_lines

T = TypeVar("T")

PROGRESS_DELAY = 3  # seconds before a bar appears
MOST_TABLE_LINES = 27


def progress(items: Iterable[T], label: str, count: int | None = None) -> Iterable[T]:
    """The same items, with a progress bar that appears only once the work has taken a few seconds."""
    from tqdm.auto import tqdm

    return tqdm(items, desc=label, total=count, delay=PROGRESS_DELAY, leave=False, disable=None)


def byte_progress(done: int, total: int | None) -> Any:
    """A progress bar for a transfer of `total` bytes, of which `done` have arrived."""
    from tqdm.auto import tqdm

    return tqdm(initial=done, total=total, unit="B", unit_scale=True, delay=PROGRESS_DELAY, leave=False, disable=None)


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
        rows = [] if table is None else table.pformat(html=True, max_lines=MOST_TABLE_LINES, max_width=-1)
        body = f"<b>{escape(title)}</b><ul>{''.join(items)}</ul>{''.join(rows)}<ul>{''.join(below)}</ul>"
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
