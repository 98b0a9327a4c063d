"""Training a network, an epoch at a time, so that it can be watched, stopped and resumed."""

import math
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

import numpy as np

from lyatoolkit.continuum.restframe import affe
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array, FilePath
from lyatoolkit.core.display import progress
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.file_access import FileError, blaming
from lyatoolkit.core.provenance import provenance
from lyatoolkit.core.storage import Stored
from lyatoolkit.core.streams import stream

from .backend import load_keras, numbered, run_network, unnumbered
from .calibration import Calibration
from .checkpoints import Checkpoint, checkpoint_name, data_key, first_release_name, read_checkpoint
from .checks import check_stop
from .model import LyCAN
from .network import Architecture, NoiseAwareNetwork, as_architecture
from .scores import errors_by_kind, medians_by_kind, scores
from .training_set import TrainingSet, as_training_set
from .trials import calibrate

# Early stopping as in Turner et al. (2024), §4.2.
WATCH_FROM = 20  # epochs
PATIENCE = 5  # epochs
MIN_GAIN = 1e-5  # in the validation loss

MIN_SPECTRA = 100
MOST_EPOCHS = 10_000
EXAMPLES = 3
PACE_EPOCHS = 3
SAME_LOSS = 1e-5  # relative; it allows for the rounding of another processor

Entry = dict[str, Any]  # one epoch of a run's history


class _Encoded(NamedTuple):
    """Spectra as a network takes them, and the continua that it should give."""

    inputs: Array
    truth: Array


class TrainingRun:
    """One network, learning from one set of spectra.

    Parameters
    ----------
    data : TrainingSet
        At least 100 spectra. The network learns from their "training" part, and is judged on the "validation" part.
    architecture : NoiseAwareNetwork, LongRangeNetwork or PaperNetwork, optional
        The shape of the network; by default `NoiseAwareNetwork()`.
    folder : str or Path, optional
        Where each epoch leaves a checkpoint. A run with the same data, architecture, epochs, seed and first fresh
        spectra goes on from it, and one with more epochs goes on from where it ended, leaving it as it is. A checkpoint
        of lyatoolkit 0.1.0 is taken up if it reproduces its validation loss.
    epochs : int, default 50
        The number of passes over the training spectra. A `PaperNetwork` stops early once it gains no more.
    seed : int, default 0
        The seed of the split, the first weights and the shuffling.
    fresh : callable, optional
        Takes the number of an epoch, from 0, and returns a `TrainingSet` to learn from in place of the "training"
        part. For a run to resume, the same number must give the same spectra.

    Attributes
    ----------
    history : list of dict
        For each finished epoch, its `loss` and `validation_loss`, the median `affe` of each kind of spectrum, the
        paper's `m_score` and `p_score`, its `seconds`, and how many epochs were then `planned`.
    predictions : ndarray or None
        The latest continua for the `examples`.
    path : Path or None
        The checkpoint's file.
    settings : dict
        The labels and inputs of the data.
    """

    def __init__(
        self,
        data: TrainingSet,
        architecture: Architecture | None = None,
        folder: FilePath | None = None,
        *,
        epochs: int = 50,
        seed: int = 0,
        fresh: Callable[[int], TrainingSet] | None = None,
        _data_key: str | None = None,  # so that the many runs of a search find it only once
        _is_candidate: bool = False,  # of a search or an ablation: it extends no shorter run, and is not listed
    ) -> None:
        self.data = as_training_set(data, "data", MIN_SPECTRA)
        self.architecture = NoiseAwareNetwork() if architecture is None else as_architecture(architecture)
        self.epochs = as_epochs(epochs)
        self.seed = arguments.seed(seed)
        self.fresh = None if fresh is None else arguments.function(fresh, "fresh", "the epoch's number")
        folder = as_folder(folder)

        self.settings = provenance(data.settings)
        self.history: list[Entry] = []
        self.predictions: Array | None = None
        self._first_fresh: TrainingSet | None = None
        self._is_candidate = _is_candidate
        self.path: Path | None = None
        if folder is not None:
            self._keys = (_data_key or data_key(data), self._first_epoch_key())
            self.path = folder / self._checkpoint_name(self.epochs)
        self._checkpoint = Checkpoint(self.path)
        if self.path is not None:
            self._find_earlier_epochs(self.path)

    @property
    def validation(self) -> TrainingSet:
        """The tenth of the data on which the network is judged."""
        return self.data.part("validation", self.seed)

    @property
    def examples(self) -> TrainingSet:
        """Three validation spectra, whose `predictions` follow the training."""
        return self.validation[self._example_rows]

    @property
    def best_epoch(self) -> int:
        """The epoch whose weights the model takes, from 0: the last, or with early stopping the last that gained."""
        if not self.architecture.stops_early or len(self.history) <= WATCH_FROM:
            return len(self.history) - 1
        best = WATCH_FROM
        for epoch in range(WATCH_FROM, len(self.history)):
            if self.history[epoch]["validation_loss"] < self.history[best]["validation_loss"] - MIN_GAIN:
                best = epoch
        return best

    @property
    def finished(self) -> bool:
        """Whether all its epochs are done, or early stopping has ended it."""
        without_gain = len(self.history) - 1 - self.best_epoch
        return len(self.history) >= self.epochs or without_gain >= PATIENCE

    @property
    def seconds_left(self) -> float:
        """The time to the last epoch at the pace of the latest few; NaN before the first has ended."""
        if self.finished:
            return 0.0
        if not self.history:
            return np.nan
        pace = np.median([entry["seconds"] for entry in self.history[-PACE_EPOCHS:]])
        return float(pace * (self.epochs - len(self.history)))

    def train(self, until: int | None = None) -> LyCAN:
        """Do the epochs that are left, with a progress bar.

        Parameters
        ----------
        until : int, optional
            Pause once this many epochs are done in all. By default the run goes to its end.

        Returns
        -------
        LyCAN
            The model, as `model` gives it.
        """
        for _ in progress(self.steps(until), "Epochs"):
            pass
        return self.model()

    def steps(self, until: int | None = None, stop: Event | None = None) -> Iterator[Entry]:
        """Do the epochs that are left, one for each turn of a loop.

        Parameters
        ----------
        until : int, optional
            Pause once this many epochs are done in all. By default the run goes to its end.
        stop : threading.Event, optional
            Set it to pause at once. The epoch that it interrupts is done again on resuming.

        Returns
        -------
        iterator of dict
            Each epoch's entry in `history`.
        """
        until = self.epochs if until is None else arguments.whole_number(until, "until", 1)
        check_stop(stop)
        return self._steps(until, stop)

    def model(self) -> LyCAN:
        """Take the network at its best epoch so far.

        Returns
        -------
        LyCAN
            With a card that says how it was trained. Its errors and its bias in τ_eff are measured as by `calibrate`.
        """
        weights = self._best_weights()
        network = self.architecture.build()
        network.set_weights(weights)
        validation = self.validation
        continua, errors = self.architecture._decode(run_network(network, self._encoded(validation).inputs))
        card = {
            "spectra": len(self.data),
            "kinds": self.data.kinds,
            "ancestors": self.data.ancestors,
            "seed": self.seed,
            "epochs": len(self.history),
            "planned_epochs": list(dict.fromkeys(entry.get("planned", self.epochs) for entry in self.history)),
            "validation_affe": self.history[self.best_epoch]["affe"],
            "fresh": self.fresh is not None,
            "inputs": self.settings["inputs"],
            "version": self.settings["version"],
        }
        return calibrate(LyCAN(self.architecture, network, Calibration.measure(validation, continua, errors), card))

    def errors_on(self, test: TrainingSet) -> dict[str, float]:
        """Score its best epoch so far.

        Parameters
        ----------
        test : TrainingSet
            Spectra that it did not learn from.

        Returns
        -------
        dict
            The median AFFE of each kind of spectrum.
        """
        test = as_training_set(test, "test")
        return errors_by_kind(self.architecture, self._best_weights(), test)

    def plot(self) -> Any:
        """Plot the losses and the validation errors against the epoch.

        Returns
        -------
        holoviews.Layout
            The plot, which shows itself in a notebook.
        """
        from lyatoolkit.plots.training import plot_history

        return plot_history(self)

    def _best_weights(self) -> list[Array]:
        if not self.history:
            raise LyaError("This run has not finished an epoch yet.")
        return unnumbered("best", self._checkpoint.state())

    def _first_epoch_key(self) -> str | None:
        if self.fresh is None:
            return None
        self._first_fresh = self._fresh_spectra(0)  # kept for that epoch, so that it is drawn only once
        return data_key(self._first_fresh)

    def _checkpoint_name(self, epochs: int) -> str:
        return checkpoint_name(*self._keys, self.architecture, epochs=epochs, seed=self.seed)

    def _find_earlier_epochs(self, path: Path) -> None:
        """Go on from this run's checkpoint, from one that the first release left beside it, or from a shorter run's."""
        if path.exists():
            stored = read_checkpoint(path)
            self._resume_from(stored)
            if self.finished and not self._is_candidate and "run" not in stored.settings:
                with suppress(LyaError):  # a search's winner, which is now a run of its own
                    self._keep(stored.parts)
            return
        self._take_up_old_checkpoint(path)
        if self.history or self._is_candidate:
            return
        shorter = [path.with_name(self._checkpoint_name(epochs)) for epochs in range(1, self.epochs)]
        begun = [read_checkpoint(other) for other in shorter if other.exists()]
        if begun:
            furthest = max(begun, key=lambda stored: len(stored.settings["history"]))
            self._resume_from(furthest)
            self._checkpoint.hold(furthest.parts)

    def _take_up_old_checkpoint(self, path: Path) -> None:
        has_fresh = self.fresh is not None
        name = first_release_name(self.data, has_fresh, self.architecture, epochs=self.epochs, seed=self.seed)
        old_path = path.with_name(name)
        if not old_path.exists():
            return
        try:
            stored = self._verified(old_path)
        except FileError as error:
            warnings.warn(f"Training starts afresh, and leaves an old checkpoint as it is. {error}", stacklevel=4)
            return
        self._resume_from(stored)
        with suppress(LyaError):  # a finished run in a read-only folder still gives its model
            self._keep(stored.parts)

    def _verified(self, path: Path) -> Stored:
        """A checkpoint of the first release. Its name says nothing of the continua or the noise, but its loss does."""
        stored = read_checkpoint(path)
        network = self.architecture.build()
        inputs, truth = self._encoded(self.validation)
        with blaming(path):
            network.set_weights(unnumbered("weights", stored.parts))
            recorded = stored.settings["history"][-1]["validation_loss"]
        present = self._mean_loss(truth, run_network(network, inputs))
        if not math.isclose(present, recorded, rel_tol=SAME_LOSS):
            losses = f"it recorded a validation loss of {recorded:.7g}, and on these its weights give {present:.7g}"
            raise FileError(path, f"trained on other data: {losses}")
        return stored

    def _resume_from(self, stored: Stored) -> None:
        self.history = stored.settings["history"]
        self.predictions = stored.parts["predictions"]
        self._first_fresh = None

    def _steps(self, until: int, stop: Event | None) -> Iterator[Entry]:
        if self.finished or len(self.history) >= until:
            return
        with self._checkpoint.owned():
            if self.path is not None and self.path.exists():  # which another may have trained further meanwhile
                stored = read_checkpoint(self.path)
                if len(stored.settings["history"]) > len(self.history):
                    self._resume_from(stored)
                    self._checkpoint.hold(stored.parts)
            yield from self._own_steps(until, stop)

    def _own_steps(self, until: int, stop: Event | None) -> Iterator[Entry]:
        network = self._restored_network()
        fixed = None if self.fresh else self._encoded(self.data.part("training", self.seed))
        validation = self._encoded(self.validation)
        while not self.finished and len(self.history) < until:
            started = time.perf_counter()
            epoch = len(self.history)
            training = self._encoded(self._fresh_spectra(epoch)) if fixed is None else fixed
            loss = self._train_epoch(network, training, epoch, stop)
            if loss is None:
                return
            entry = {"loss": loss, **self._validate(network, validation), "planned": self.epochs}
            entry["seconds"] = time.perf_counter() - started
            self._record(network, entry)
            yield entry

    def _fresh_spectra(self, epoch: int) -> TrainingSet:
        assert self.fresh is not None
        if epoch == 0 and self._first_fresh is not None:
            return self._first_fresh
        self._first_fresh = None
        return as_training_set(self.fresh(epoch), "what fresh returns")

    def _train_epoch(self, network: Any, training: _Encoded, epoch: int, stop: Event | None) -> float | None:
        """One pass over the spectra, in whole batches. Returns the mean loss, or None if it was stopped."""
        spectra = len(training.inputs)
        batch_size = min(self.architecture.batch, spectra)
        steps = spectra // batch_size
        order = stream(self.seed, "shuffle", epoch).permutation(spectra)
        losses = []
        for step in range(steps):
            if stop and stop.is_set():
                return None
            rows = order[step * batch_size : (step + 1) * batch_size]
            rate = self.architecture._learning_rate(progress=(epoch + step / steps) / self.epochs)
            network.optimizer.learning_rate.assign(rate)
            losses.append(float(network.train_on_batch(training.inputs[rows], training.truth[rows])))
        if not np.isfinite(losses[-1]):
            raise LyaError("The loss is no longer finite: check the training set for NaN or non-positive continua.")
        return float(np.mean(losses))

    @cached_property
    def _example_rows(self) -> Array:
        return np.linspace(0, len(self.validation) - 1, EXAMPLES).astype(int)

    def _encoded(self, spectra: TrainingSet) -> _Encoded:
        inputs = self.architecture._encode(spectra.flux, spectra.ivar, spectra.z, spectra.far)
        return _Encoded(inputs, truth=spectra.continuum.astype(np.float32, copy=False))

    def _restored_network(self) -> Any:
        """The network and its optimiser, as the last epoch left them."""
        network = self.architecture.build(self.seed)
        network.compile(load_keras().optimizers.Adam(), loss=self.architecture._loss)
        network.optimizer.build(network.trainable_variables)
        if self.history:
            state = self._checkpoint.state()
            network.set_weights(unnumbered("weights", state))
            for variable, saved in zip(network.optimizer.variables, unnumbered("adam", state), strict=True):
                variable.assign(saved.reshape(variable.shape))
        return network

    def _mean_loss(self, truth: Array, outputs: Array) -> float:
        return float(np.mean(self.architecture._loss(truth, outputs)))

    def _validate(self, network: Any, validation: _Encoded) -> Entry:
        """The network's scores on the validation set. This also renews the `predictions`."""
        outputs = run_network(network, validation.inputs)
        continua, _ = self.architecture._decode(outputs)
        self.predictions = continua[self._example_rows]
        errors = affe(continua, validation.truth)
        spectra = self.validation
        return {
            "validation_loss": self._mean_loss(validation.truth, outputs),
            "affe": medians_by_kind(errors, spectra),
            **scores(errors, is_mock=spectra.kind == "mock"),
        }

    def _record(self, network: Any, entry: Entry) -> None:
        """Add an epoch to the history and to the checkpoint, which has the latest weights and the best."""
        earlier = self._checkpoint.state() if self.history else {}
        self.history = [*self.history, entry]
        weights = network.get_weights()
        adam = [variable.numpy() for variable in network.optimizer.variables]
        state = earlier | numbered("weights", weights) | numbered("adam", adam)
        if self.best_epoch == len(self.history) - 1:
            state |= numbered("best", weights)
        state["predictions"] = np.asarray(self.predictions)
        self._keep(state)

    def _keep(self, state: Mapping[str, Array]) -> None:
        settings = self.settings | {"architecture": asdict(self.architecture), "history": self.history}
        if self.path is not None and not self._is_candidate:  # what `saved_runs` lists it by
            settings["run"] = {
                "network": type(self.architecture).__name__,
                "data": self._keys[0],
                "spectra": len(self.data),
                "epochs": self.epochs,
                "seed": self.seed,
                "finished": self.finished,
            }
        self._checkpoint.keep(state, settings)


def as_epochs(epochs: Any) -> int:
    """The argument `epochs`."""
    return arguments.whole_number(epochs, "epochs", 1, MOST_EPOCHS)


def as_folder(folder: Any) -> Path | None:
    """The argument `folder`, for checkpoints. It need not exist yet."""
    if folder is None:
        return None
    path = arguments.path(folder, "folder")
    if path.is_file():
        raise LyaError(f"folder must name a folder for the checkpoints, not the file {path}.")
    return path
