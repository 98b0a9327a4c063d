"""Training LyCAN while watching it learn."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from ipywidgets import BoundedIntText, Dropdown, Text, VBox

from lyatoolkit import LongRangeNetwork, LyaError, NoiseAwareNetwork, PaperNetwork, SavedRun, TrainingRun, TrainingSet
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath
from lyatoolkit.earlier.analysis import as_analysis
from lyatoolkit.earlier.names import TAKEN
from lyatoolkit.lycan.checkpoints import data_key
from lyatoolkit.lycan.network import Architecture, as_architecture
from lyatoolkit.plots.inputs import by_name

from .background import Job
from .choices import Choices
from .controls import SNUG, WHOLE_LABEL, Problem, button, control_row
from .run_figure import RunFigure
from .run_list import RunList
from .saving import FigureSaver

NETWORKS: dict[str, Architecture] = {
    "Noise-aware": NoiseAwareNetwork(),
    "Long-range (as shipped)": LongRangeNetwork(),
    "The paper's (Table 1)": PaperNetwork(),
    "A small CNN": PaperNetwork(filters=(16, 16), kernel=3, nodes=(64,)),
}
MOST_EPOCHS = 1000

# Running a dashboard's cell again replaces it on screen, while a search's view still holds the former one.
_LATEST: WeakValueDictionary[Path, "TrainingDashboard"] = WeakValueDictionary()


class Choice(NamedTuple):
    """What the controls say: the names of a network and of a training set, and the number of epochs."""

    network: str
    data: str
    epochs: int


class TrainingDashboard(VBox):
    """A view that trains LyCAN in the background, with its losses, its errors and a few of its predictions.

    The same choice of network, data and epochs goes on from its checkpoint, even in a new kernel, and one with more
    epochs from where that ended. Every run in the folder is listed, and scored on one common set.

    Parameters
    ----------
    data : mapping
        Each `TrainingSet` to offer, by name.
    folder : str or Path
        Where the checkpoints are kept.
    networks : mapping, optional
        Each architecture to offer, by name. By default the two noise-aware networks, the paper's, and a small one.
    epochs : int, default 50
        The number of epochs to offer at first, from 1 to 1,000.
    output : Analysis, str or Path, optional
        The folder for its choices, its figures and the models that are kept; by default `folder`.

    Attributes
    ----------
    runs : dict
        The `TrainingRun` of every choice made so far, by (network, data, epochs).
    job : Job
        Its `start()`, `stop()` and `wait()` let a script train the chosen run.
    """

    def __init__(
        self,
        data: Mapping[str, TrainingSet],
        folder: FilePath,
        networks: Mapping[str, Architecture] = NETWORKS,
        epochs: int = 50,
        output: FilePath | None = None,
    ) -> None:
        self._sets = by_name(data, "data", TrainingSet, "training sets")
        self._folder = arguments.path(folder, "folder")
        self._networks = by_name(networks, "networks", Architecture, "PaperNetwork or NoiseAwareNetwork")
        epochs = arguments.whole_number(epochs, "epochs", 1, MOST_EPOCHS)
        self._analysis = as_analysis(self._folder if output is None else output)
        self._data_keys = {name: data_key(one) for name, one in self._sets.items()}
        self.runs: dict[Choice, TrainingRun] = {}
        self._problem, self._view = Problem(), RunFigure()
        self._list = RunList(self._folder, self._sets, self._data_keys, self._networks)

        self._network = Dropdown(options=list(self._networks), description="Network", **SNUG)
        self._data = Dropdown(options=list(self._sets), description="Data", **SNUG)
        self._epochs = BoundedIntText(
            value=epochs, min=1, max=MOST_EPOCHS, description="Epochs", style=WHOLE_LABEL, layout={"width": "130px"}
        )
        self._earlier = Dropdown(layout={"width": "170px"})
        self._name = Text("my_lycan", layout={"width": "130px"}, tooltip="The name of the model's file")
        keep = button("Keep as", self._problem.guard(self.keep), "Save this run as a model", icon="save")
        choices = {"network": self._network, "data": self._data, "epochs": self._epochs}
        busy = [*choices.values(), self._earlier, keep, self._name]
        self._place = self._folder.absolute()
        self.job = Job(self._train, self._draw, self._problem, choices=busy, task=("training", self._place))

        self._list_runs()  # first, since it offers the networks of earlier runs again
        Choices(self._analysis, "training", False, self._problem).follow(choices | {"name": self._name})
        for control in choices.values():
            control.observe(self._problem.guard(self._choose), "value")
        self._earlier.observe(self._problem.guard(self._choose_earlier), "value")
        saver = FigureSaver(lambda: ("training", self.run.plot()), self._analysis, self._problem)
        rows = [
            control_row([*choices.values(), self._earlier], gap=6),
            control_row([self.job, keep, self._name, saver], gap=2),
        ]
        super().__init__([*rows, self._problem, self._view, self._list])
        self._choose()
        _LATEST[self._place] = self

    @property
    def latest(self) -> "TrainingDashboard":
        """The dashboard that was made last for this one's folder."""
        return _LATEST.get(self._place, self)

    @property
    def run(self) -> TrainingRun:
        """The run that the controls describe. Once it has trained, its `model()` is a LyCAN."""
        choice = Choice(self._network.value, self._data.value, self._epochs.value)
        if choice not in self.runs:
            data, network = self._sets[choice.data], self._networks[choice.network]
            key = self._data_keys[choice.data]
            self.runs[choice] = TrainingRun(data, network, self._folder, epochs=choice.epochs, _data_key=key)
        return self.runs[choice]

    def keep(self, name: str | None = None) -> None:
        """Calibrate the chosen run's model in the background, and save it in `output`. `job.wait()` waits for that.

        Parameters
        ----------
        name : str, optional
            The name of its file; by default what the view's field says. A former model of that name is kept.
        """
        stem = (self._name.value if name is None else arguments.text(name, "name")).strip().removesuffix(".fits")
        if not stem or stem != Path(stem).name or stem.startswith("."):
            raise arguments.wrong(stem, "name", "a plain name for the model's file, such as my_lycan")
        if stem.lower().removeprefix("simulated_") in TAKEN:
            raise LyaError(f"{stem}.fits is the name of another result: choose another name for the model.")
        self._require_idle()
        if not self.run.history:
            raise LyaError("This run has not finished an epoch yet: press Start first.")
        self.job.start_with(partial(self._keep, f"{stem}.fits"), "Measuring its error bars…", done="Kept.")

    def train(self, architecture: Architecture, data: TrainingSet, least_epochs: int = 1) -> None:
        """Choose any network, such as a search's winner, and start it.

        Parameters
        ----------
        architecture : LongRangeNetwork, NoiseAwareNetwork or PaperNetwork
            The network, which is offered from now on.
        data : TrainingSet
            One of those that the view offers.
        least_epochs : int, default 1
            The number of epochs is raised to this.
        """
        architecture = as_architecture(architecture)
        key = data_key(arguments.instance(data, "data", TrainingSet))
        least_epochs = arguments.whole_number(least_epochs, "least_epochs", 1, MOST_EPOCHS)
        names = [name for name, known in self._data_keys.items() if known == key]
        if not names:
            raise LyaError(f"data must be one of the training dashboard's sets: {', '.join(self._sets)}.")
        self._require_idle()
        self._set(Choice(self._offer(architecture), names[0], max(self._epochs.value, least_epochs)))
        self.job.start()

    def _require_idle(self) -> None:
        if self.job.running:
            raise LyaError("The training dashboard is busy: wait for it, or press its Stop.")

    def _train(self, stop: Event) -> Iterator[str]:
        run = self.run
        for _ in run.steps(stop=stop):
            yield f"Epoch {len(run.history)} of {run.epochs}; {_duration(run.seconds_left)} left"
        self._list_runs()

    def _keep(self, name: str, stop: Event) -> list[str]:
        model = self.run.model()
        if not stop.is_set():
            news = self._analysis._keep(name, model)
            self._problem.say(f'{news} To use it, set model = "{name}" in notebook 00, 05, 06 or 07.')
        return []

    def _offer(self, architecture: Architecture) -> str:
        """Put a network on the menu, unless it is there, and return its name."""
        name = self._list.network_name(architecture)
        if name not in self._networks:
            self._networks[name] = architecture
            chosen = self._network.value
            with self._network.hold_trait_notifications():  # new options would choose the first
                self._network.options = list(self._networks)
                self._network.value = chosen
        return name

    def _set(self, choice: Choice) -> None:
        self._network.value, self._data.value, self._epochs.value = choice

    def _choose(self) -> None:
        # One without a checkpoint of its own is made anew, since a shorter run may have gone further meanwhile.
        self.runs = {choice: run for choice, run in self.runs.items() if run.path and run.path.exists()}
        self._draw()
        self._list.show(chosen=self.run.path)

    def _choose_earlier(self) -> None:
        run: SavedRun | None = self._earlier.value
        if run is not None:
            self._earlier.index = 0
            self._set(Choice(self._offer(run.architecture), str(self._list.data_name(run)), run.epochs))

    def _list_runs(self) -> None:
        self._list.refresh()
        own = [run for run in self._list.runs if self._list.data_name(run)]
        for run in own:
            self._offer(run.architecture)
        options: list[tuple[str, Any]] = [
            (f"{self._list.name(run)}, {run.done} of {run.epochs} epochs", run) for run in own
        ]
        self._earlier.options = [("Go to an earlier run…", None), *options]
        self._earlier.index = 0
        self._list.show(chosen=self.run.path)

    def _draw(self) -> None:
        run = self.run
        self._view.show(run)
        self.job.start_button.description = "Resume" if run.history and not run.finished else "Start"


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"
