"""The optimal estimator's sums over quasars. They only add, so a survey streams through, resumes, and merges."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from lyatoolkit.core.constants import Array
from lyatoolkit.core.errors import Dropped
from lyatoolkit.core.resample import ratio
from lyatoolkit.core.workers import one_thread

QUASARS_AT_ONCE = 1024  # enough for a matrix product to be quick
VECTORS = ("score", "information")
MATRICES = ("fisher", "score_score", "score_information", "information_information")


class BatchSums(NamedTuple):
    """What a batch of `forests` adds. `scores` and `information` have a row for each quasar."""

    fisher: Array
    scores: Array
    information: Array
    forests: int
    chunks: int
    dropped: list[Dropped]


@dataclass(kw_only=True)
class Sums:
    """Totals over quasars, each of which has a score g and a rough information f in every bin.

    The estimate is the fiducial plus `fisher`⁻¹ `score`. The three products, Σ g gᵀ, Σ g fᵀ and Σ f fᵀ, give its
    bootstrap covariance.
    """

    fisher: Array
    score: Array
    information: Array
    score_score: Array
    score_information: Array
    information_information: Array
    chunks: int = 0
    dropped: list[Dropped] = field(default_factory=list)
    _waiting: list[tuple[Array, Array]] = field(default_factory=list)

    @classmethod
    def empty(cls, size: int) -> Self:
        """The sums of no quasar, for `size` bins."""
        arrays = {name: np.zeros(size) for name in VECTORS} | {name: np.zeros((size, size)) for name in MATRICES}
        return cls(**arrays, chunks=0, dropped=[], _waiting=[])

    def arrays(self) -> dict[str, Array]:
        """Every total by name."""
        self.settle()
        return {name: getattr(self, name) for name in (*VECTORS, *MATRICES)}

    def add(self, batch: BatchSums) -> None:
        """Take in a batch. Its quasars may wait for `settle`."""
        self.fisher += batch.fisher
        self.chunks += batch.chunks
        self.dropped += batch.dropped
        self._waiting.append((batch.scores, batch.information))
        if sum(len(scores) for scores, _ in self._waiting) >= QUASARS_AT_ONCE:
            self.settle()

    def settle(self) -> None:
        """Take in the quasars that are waiting."""
        if not self._waiting:
            return
        scores = np.concatenate([scores for scores, _ in self._waiting], dtype=float)
        information = np.concatenate([information for _, information in self._waiting], dtype=float)
        self._waiting.clear()
        self.score += scores.sum(axis=0)
        self.information += information.sum(axis=0)
        with one_thread():
            self.score_score += scores.T @ scores
            self.score_information += scores.T @ information
            self.information_information += information.T @ information

    def merge(self, other: "Sums") -> None:
        """Take in the quasars of another run with the same bins and fiducial."""
        theirs = other.arrays()
        for name, total in self.arrays().items():
            total += theirs[name]
        self.chunks += other.chunks
        self.dropped += other.dropped

    def shifted(self, change: Array) -> "Sums":
        """The sums if the total score changed by `change`, of which each quasar took its share by information."""
        rate = ratio(change, self.information)  # each g becomes g + f × rate
        cross = self.score_information * rate
        return Sums(
            fisher=self.fisher,
            score=self.score + change,
            information=self.information,
            score_score=self.score_score + cross + cross.T + self.information_information * np.outer(rate, rate),
            score_information=self.score_information + rate[:, None] * self.information_information,
            information_information=self.information_information,
            chunks=self.chunks,
            dropped=self.dropped,
        )

    def centred(self) -> "Sums":
        """The sums with no total score, so that an error in the fiducial does not count as scatter."""
        return self.shifted(-self.score)

    def quasars(self) -> Array:
        """How many equally good quasars each bin is worth."""
        return ratio(self.information**2, self.information_information.diagonal())
