"""A list of drops that takes 8 bytes for each. A survey's files hold fifty other targets for every quasar."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from .constants import Array, Id
from .errors import Dropped, runs_of


class Drops(Sequence[Dropped]):
    """It reads as a list of `Dropped`, but keeps `runs` of ids that share a reason."""

    def __init__(self) -> None:
        self.runs: list[tuple[Array | list[Id], str]] = []
        self._starts = [0]

    def add(self, ids: Array | list[Id], reason: str) -> None:
        """Take in any number of ids that share a reason."""
        if len(ids):
            self.runs.append((ids, reason))
            self._starts.append(len(self) + len(ids))

    def extend(self, dropped: Iterable[Dropped]) -> None:
        """Take in other drops."""
        for ids, reason in runs_of(dropped):
            self.add(ids, reason)

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Dropped]:
        for ids, reason in self.runs:
            yield from (Dropped(id, reason) for id in (ids.tolist() if isinstance(ids, np.ndarray) else ids))

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice):
            return [self[one] for one in range(len(self))[position]]
        position = range(len(self))[position]
        run = bisect_right(self._starts, position) - 1
        ids, reason = self.runs[run]
        id = ids[position - self._starts[run]]
        return Dropped(id.item() if isinstance(id, np.generic) else id, reason)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | Drops) and len(self) == len(other) and list(self) == list(other)

    def __add__(self, other: Iterable[Dropped]) -> list[Dropped]:
        return [*self, *other]

    def __radd__(self, other: Iterable[Dropped]) -> list[Dropped]:
        return [*other, *self]

    def __repr__(self) -> str:
        most = 1000
        return repr(self[:most]) + (f" and {len(self) - most:,} more" if len(self) > most else "")
