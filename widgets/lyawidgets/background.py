"""Slow work on a thread of its own, with Start and Stop."""

from collections.abc import Callable, Iterable
from threading import Event, Thread
from time import monotonic

from ipywidgets import HTML, HBox

from .controls import Problem, button, text

REDRAW_SECONDS = 1.0  # any faster, and a busy browser falls behind and shows Stop late


class Job(HBox):
    """Runs `work(stop)`, which yields a line of status after each step, and calls `redraw` as it goes."""

    def __init__(
        self, work: Callable[[Event], Iterable[str]], redraw: Callable[[], None], problem: Problem, label: str = "Start"
    ) -> None:
        self._work, self._redraw, self._problem = work, redraw, problem
        self._stop, self._thread = Event(), Thread()
        self.start_button = button(label, problem.guard(self.start), icon="play", button_style="primary")
        self._stop_button = button("Stop", problem.guard(self.stop), icon="stop", disabled=True)
        self._status = HTML()
        super().__init__([self.start_button, self._stop_button, self._status])

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def start(self) -> None:
        if not self.running:
            self._stop.clear()
            self.start_button.disabled, self._stop_button.disabled = True, False
            self._say("Starting…")
            self._thread = Thread(target=self._run, daemon=True)
            self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        self._stop_button.disabled = True

    def wait(self) -> None:
        """For scripts: return when the work has ended."""
        if self.running:
            self._thread.join()

    def _run(self) -> None:
        try:
            due = 0.0
            for status in self._work(self._stop):
                if monotonic() >= due:
                    self._say(status)
                    self._redraw()
                    due = monotonic() + REDRAW_SECONDS
            self._redraw()
            self._say("Stopped." if self._stop.is_set() else "Finished.")
        except Exception as error:
            self._problem.show(error)
            self._say("Failed.")
        self.start_button.disabled, self._stop_button.disabled = False, True

    def _say(self, status: str) -> None:
        self._status.value = f'<span role="status">{text(status)}</span>'
