"""One object's earlier fits, to undo and redo."""

from collections.abc import Mapping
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


def next_to_undo(histories: Mapping[int, History]) -> int | None:
    """Which of several objects' histories has the last edit, if any has one."""
    times = {key: history.past[-1].time for key, history in histories.items() if history.past}
    return max(times, key=times.__getitem__, default=None)


def next_to_redo(histories: Mapping[int, History]) -> int | None:
    """Which has the edit that was undone last. One that was undone before a new edit of any object is past redoing."""
    last_edit = max((history.last_edit for history in histories.values()), default=0)
    times = {key: history.future[-1].time for key, history in histories.items() if history.future}
    return max((key for key in times if times[key] > last_edit), key=times.__getitem__, default=None)
