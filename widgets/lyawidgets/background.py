"""Slow work on a thread of its own, with Start and Stop."""

import atexit
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from threading import Event, Thread
from time import monotonic

from ipywidgets import HTML, HBox, Widget

from lyatoolkit import LyaError

from .controls import Problem, button
from .markup import text

REDRAW_SECONDS = 1.0  # any faster, and a busy browser falls behind and shows Stop late
PATIENCE = 10  # seconds to wait for work that has been asked to stop

Work = Callable[[Event], Iterable[str]]


class _Worker(Thread):
    """A thread that can be found by its `task`, and asked to stop, even when its view has gone."""

    def __init__(self, task: object, stop: Event, target: Callable[[], None]) -> None:
        super().__init__(target=target, daemon=True)
        self.task, self.stop = task, stop


@atexit.register
def _stop_workers(task: object = None) -> list[_Worker]:
    """Stop those of one task, or all, and return them."""
    workers = [one for one in threading.enumerate() if isinstance(one, _Worker) and task in (None, one.task)]
    for worker in workers:
        worker.stop.set()
    for worker in workers:
        worker.join(PATIENCE)
    return workers


class Job(HBox):
    """A dashboard's slow work, with its Start and Stop buttons and a line of status.

    Parameters
    ----------
    work : callable
        Takes an `Event` that is set when it should stop, and yields a line of status after each step.
    redraw : callable
        Brings the dashboard up to date. It is called after a step, at most once a second, and at the end.
    problem : Problem
        Where a failure shows.
    label : str, default "Start"
        What the first button says.
    choices : sequence of Widget, optional
        The controls that say what the work is. They are disabled while it runs.
    task : object, optional
        What the work writes to. A task has one owner: a new `Job` for it stops the former one's work.
    """

    def __init__(
        self,
        work: Work,
        redraw: Callable[[], None],
        problem: Problem,
        *,
        label: str = "Start",
        choices: Sequence[Widget] = (),
        task: object = None,
    ) -> None:
        self._work = work
        self._redraw = redraw
        self._problem = problem
        self._choices = choices
        self._task = task or object()
        self._stop = Event()
        self._thread = Thread()
        self.start_button = button(label, problem.guard(self.start), icon="play", button_style="primary")
        self._stop_button = button("Stop", problem.guard(self.stop), icon="stop", disabled=True)
        self._status = HTML()
        super().__init__([self.start_button, self._stop_button, self._status], layout={"flex_flow": "row wrap"})
        if _stop_workers(self._task):
            self._say("Stopped, since its cell was run again.")

    @property
    def running(self) -> bool:
        """Whether the work has started and not yet ended."""
        return self._thread.is_alive()

    def start(self) -> None:
        """Start the work, unless it is running, and return at once."""
        self.start_with(self._work)

    def start_with(self, work: Work, status: str = "Starting…", done: str = "Finished.") -> None:
        """Start other work in its place, unless any is running.

        Parameters
        ----------
        work : callable
            As for the job's own.
        status : str, default "Starting…"
            What to say until its first step ends.
        done : str, default "Finished."
            What to say at its end.
        """
        if self.running:
            return
        if any(worker.is_alive() for worker in _stop_workers(self._task)):
            raise LyaError("Another view of this work is still stopping: try again in a moment.")
        self._stop.clear()
        self._set_busy(True)
        self._say(status)
        self._thread = _Worker(self._task, self._stop, partial(self._run, work, done))
        self._thread.start()

    def stop(self) -> None:
        """Ask the work to stop, and return at once."""
        self._stop.set()
        self._stop_button.disabled = True

    def wait(self) -> None:
        """Return when the work has ended."""
        if self.running:
            self._thread.join()

    def _run(self, work: Work, done: str) -> None:
        try:
            next_redraw = 0.0
            for status in work(self._stop):
                if monotonic() >= next_redraw:
                    self._say(status)
                    self._redraw()
                    next_redraw = monotonic() + REDRAW_SECONDS
            self._redraw()
            self._say("Stopped." if self._stop.is_set() else done)
        except Exception as error:
            self._problem.show(error)
            self._say("Failed.")
        self._set_busy(False)

    def _set_busy(self, busy: bool) -> None:
        for control in (*self._choices, self.start_button):
            control.disabled = busy
        self._stop_button.disabled = not busy

    def _say(self, status: str) -> None:
        self._status.value = f'<span role="status">{text(status)}</span>'
