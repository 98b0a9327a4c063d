"""Training the same network on each part of the data, in the background."""

from collections.abc import Iterator, Mapping
from threading import Event

from ipywidgets import HTML, VBox

from lyatoolkit import TrainingRun, TrainingSet
from lyatoolkit.lycan.training_set import as_training_set
from lyatoolkit.plots.inputs import by_name

from .background import Job
from .controls import Problem
from .markup import html_table


class AblationDashboard(VBox):
    """A view that trains several runs in turn, in the background, and scores each on the same spectra.

    Parameters
    ----------
    runs : mapping
        Each `TrainingRun` by name, as `ablation_runs` gives them.
    test : TrainingSet
        Spectra that none of them learns from.

    Attributes
    ----------
    errors : dict
        For each run that has finished, the median AFFE of each kind of spectrum.
    job : Job
        Its `start()`, `stop()` and `wait()` let a script train them.
    """

    def __init__(self, runs: Mapping[str, TrainingRun], test: TrainingSet) -> None:
        self._runs = by_name(runs, "runs", TrainingRun, "training runs")
        self._test = as_training_set(test, "test")
        self.errors: dict[str, dict[str, float]] = {}
        self._table, problem = HTML(), Problem()
        folders = {run.path and run.path.absolute().parent for run in self._runs.values()}
        self.job = Job(self._train, self._draw, problem, task=("ablation", folders))
        super().__init__([self.job, problem, self._table])
        self._draw()

    def _train(self, stop: Event) -> Iterator[str]:
        for name, run in self._runs.items():
            for _ in run.steps(stop=stop):
                yield f"{name}: epoch {len(run.history)} of {run.epochs}"
            if not run.finished:
                return
            self.errors[name] = run.errors_on(self._test)

    def _draw(self) -> None:
        kinds, rows = self._test.kinds, []
        for name, run in self._runs.items():
            errors = [f"{self.errors[name][kind]:.2%}" if name in self.errors else "" for kind in kinds]
            rows.append([name, f"{len(run.history)} of {run.epochs}", *errors])
        headings = ["Trained on", "Epochs", *kinds]
        unfinished = [name not in self.errors for name in self._runs]
        self._table.value = "The median AFFE on simulated test spectra:" + html_table(headings, rows, unfinished)
