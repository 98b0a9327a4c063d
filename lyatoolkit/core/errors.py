"""Refusals, and the record of what a step left out."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from .constants import Id


class LyaError(Exception):
    """The base of every refusal. Its message names the file, object or argument at fault."""


class Unusable(LyaError):
    """One object cannot be used. A step over a sample lists it as dropped and goes on."""


class NothingLeft(LyaError):
    """A step had to drop every object, or has too few left for any result."""


class NoSuchPosition(LyaError, IndexError):
    """A position lies past the end of a sample."""


class Dropped(NamedTuple):
    """An object or file that a step left out, and why."""

    id: Id
    reason: str


def runs_of(dropped: Iterable[Dropped]) -> Iterable[tuple[Any, str]]:
    """Drops as pairs of some ids and their reason, which is how `Drops` keeps millions."""
    return dropped.runs if hasattr(dropped, "runs") else (([id], reason) for id, reason in dropped)


def tally(dropped: Iterable[Dropped], most: int = 8) -> list[str]:
    """A line for each of the `most` commonest reasons, with its count and an example."""
    counts: Counter[str] = Counter()
    examples: dict[str, Id] = {}
    for ids, reason in runs_of(dropped):
        counts[reason] += len(ids)
        examples.setdefault(reason, ids[0])

    lines = []
    for reason, count in counts.most_common(most):
        if count == 1:
            lines.append(f"{examples[reason]}: {reason}")
        else:
            lines.append(f"{count} × {reason} (e.g. {examples[reason]})")
    if len(counts) > most:
        lines.append(f"{counts.total() - sum(count for _, count in counts.most_common(most)):,} more for other reasons")
    return lines


def nothing_left(what: str, dropped: Iterable[Dropped]) -> NothingLeft:
    """The error of a step that had to drop everything. It starts "No `what`", and gives the reasons."""
    reasons = "; ".join(tally(dropped)) or "The input was empty."
    return NothingLeft(f"No {what}. {reasons}")
