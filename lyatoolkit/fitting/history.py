"""One object's earlier fits, to undo and redo."""

from time import perf_counter_ns
from typing import NamedTuple

from .fit import Fit

UNDO_DEPTH = 1000


class Step(NamedTuple):
    """A fit, and when it was left behind. By that time a queue finds the last step among all its objects."""

    fit: Fit
    time: int


class History:
    """The fits that `undo` and `redo` would bring back, the next one last."""

    def __init__(self) -> None:
        self.past: list[Step] = []
        self.future: list[Step] = []
        self.last_edit = 0

    def record(self, before: Fit, same_step: bool = False) -> None:
        """Note an edit. With `same_step`, one undo takes back the last edit too."""
        if same_step and self.past:
            before = self.past.pop().fit
        self.last_edit = perf_counter_ns()
        self.past = [*self.past[-UNDO_DEPTH:], Step(before, self.last_edit)]
        self.future = []

    def back(self, present: Fit) -> Fit:
        """The fit before the `present` one."""
        self.future.append(Step(present, perf_counter_ns()))
        return self.past.pop().fit

    def forward(self, present: Fit) -> Fit:
        """The fit after the `present` one."""
        self.past.append(Step(present, perf_counter_ns()))
        return self.future.pop().fit
