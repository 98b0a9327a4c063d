"""Looking for the best architecture, and for what each part of the training set is worth (Turner et al. 2024, §4.2)."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from threading import Event
from typing import Any

import numpy as np
from astropy.table import Table

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath
from lyatoolkit.core.display import Summarised, progress
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.provenance import provenance
from lyatoolkit.core.streams import stream

from .checkpoints import data_key
from .checks import check_stop, whole_numbers
from .network import Architecture, PaperNetwork
from .training import MIN_SPECTRA, MOST_EPOCHS, PATIENCE, Entry, TrainingRun, as_folder
from .training_set import TrainingSet, as_training_set

# The paper's space of architectures.
DEPTHS = (1, 2, 3, 4)  # the number of convolutions, and that of dense layers
FILTERS = (16, 32, 48, 64)
NODES = (32, 64, 96, 128, 160, 192, 224, 256)
KERNELS = (3, 6)
DRAWS = 10  # of the layers' sizes, for each pair of depths
CANDIDATES = DRAWS * len(DEPTHS) ** 2 * len(KERNELS)

SURVIVING = 3  # one in this many goes on to the next round
JUDGED_EPOCHS = PATIENCE + 1  # the latest, which include the best of a run that stopped early
COLUMNS = {"architecture": "U60", "convolutions": int, "kernel": int, "epochs": int, "m_score": float, "p_score": float}
ABLATIONS = {"mocks only": ("mock",), "COS-like only": ("COS-like",), "synthetic only": ("COS-like", "DESI-like")}


def search_space(seed: int = 0) -> list[PaperNetwork]:
    """The paper's 320 architectures, in such an order that any first few are spread over the space."""
    rng = stream(seed, "architectures")
    space: list[PaperNetwork] = []
    for _ in range(DRAWS):
        drawn = []
        for convolutions, dense_layers in product(DEPTHS, DEPTHS):
            drawn += _new_networks(convolutions, dense_layers, rng, known=space)
        space += [drawn[place] for place in rng.permutation(len(drawn))]
    return space


class ArchitectureSearch(Summarised):
    """A search among the paper's architectures, in rounds. After each, only the best third train on.

    Candidates are judged on the validation set, by their m-score and p-score in quadrature.

    Parameters
    ----------
    data : TrainingSet
        At least 100 spectra.
    folder : str or Path, optional
        Where the candidates leave checkpoints, from which the same search goes on if it is made again.
    size : int, default 320
        How many of the paper's 320 architectures to try.
    rounds : sequence of int, default (1, 3, 9, 50)
        The number of epochs that a candidate has done in all by the end of each round.
    seed : int, default 0
        The seed of the candidates' sizes and of their training.

    Attributes
    ----------
    runs : list of TrainingRun
        One for each candidate.
    """

    dropped = ()

    def __init__(
        self,
        data: TrainingSet,
        folder: FilePath | None = None,
        size: int = CANDIDATES,
        rounds: Sequence[int] = (1, 3, 9, 50),
        seed: int = 0,
    ) -> None:
        data = as_training_set(data, "data", MIN_SPECTRA)
        folder = as_folder(folder)
        size = arguments.whole_number(size, "size", 1, CANDIDATES)
        seed = arguments.seed(seed)
        self.rounds = whole_numbers(rounds, "rounds", MOST_EPOCHS)
        if not self.rounds or np.any(np.diff(self.rounds) <= 0):
            raise arguments.wrong(rounds, "rounds", "increasing numbers of epochs")

        self.settings = provenance(data.settings) | {"size": size, "rounds": list(self.rounds), "seed": seed}
        key = None if folder is None else data_key(data)
        self.runs = [
            TrainingRun(data, network, folder, epochs=self.rounds[-1], seed=seed, _data_key=key, _is_candidate=True)
            for network in search_space(seed)[:size]
        ]

    def standing(self) -> list[list[TrainingRun]]:
        """Say how far each candidate has come.

        Returns
        -------
        list of list of TrainingRun
            The candidates of each round that has begun and, once the last has ended, the winner alone.
        """
        stages = [self.runs]
        for epochs in self.rounds:
            candidates = stages[-1]
            if not all(run.finished or len(run.history) >= epochs for run in candidates):
                break
            ranked = sorted(candidates, key=lambda run: _score(run.history[:epochs]))
            survivors = 1 if epochs == self.rounds[-1] else math.ceil(len(ranked) / SURVIVING)
            stages.append(ranked[:survivors])
        return stages

    @property
    def finished(self) -> bool:
        """Whether the last round has ended."""
        return len(self.standing()) > len(self.rounds)

    @property
    def best(self) -> TrainingRun:
        """The winner of a finished search."""
        if not self.finished:
            raise LyaError("The search has not finished: call run() first.")
        return self.standing()[-1][0]

    def steps(self, stop: Event | None = None) -> Iterator[TrainingRun]:
        """Do what is left of the search, one candidate's epoch for each turn of a loop.

        Parameters
        ----------
        stop : threading.Event, optional
            Set it to pause at once.

        Returns
        -------
        iterator of TrainingRun
            A candidate, after each of its epochs.
        """
        check_stop(stop)
        return self._steps(stop)

    def run(self) -> TrainingRun:
        """Do what is left of the search, with a progress bar.

        Returns
        -------
        TrainingRun
            The winner.
        """
        for _ in progress(self.steps(), "Epochs"):
            pass
        return self.best

    @property
    def table(self) -> Table:
        """The candidates that have trained, the furthest and best first."""
        trained = [run for run in self.runs if run.history]
        trained.sort(key=lambda run: (-len(run.history), _score(run.history)))
        table = Table(names=list(COLUMNS), dtype=list(COLUMNS.values()))
        for run in trained:
            table.add_row(_row(run))
        table["m_score"].format = table["p_score"].format = ".4f"
        return table

    def plot(self) -> Any:
        """Plot each candidate's p-score against its m-score, as in the paper's Figure 7.

        Returns
        -------
        holoviews.Overlay
            The plot, which shows itself in a notebook.
        """
        from lyatoolkit.plots.training import plot_search

        return plot_search(self)

    def summary(self) -> list[str]:
        return [f"Architecture search: {len(self.table)} of {len(self.runs)} candidates tried (simulated spectra)"]

    def _steps(self, stop: Event | None) -> Iterator[TrainingRun]:
        for stage, epochs in enumerate(self.rounds):
            for run in self.standing()[stage]:
                for _ in run.steps(epochs, stop):
                    yield run
                if stop and stop.is_set():
                    return


def ablation_runs(
    data: TrainingSet, architecture: Architecture, folder: FilePath | None = None, *, epochs: int = 50, seed: int = 0
) -> dict[str, TrainingRun]:
    """Set up the same network on all of the data, and on each of the paper's three parts of it.

    Parameters
    ----------
    data : TrainingSet
        With 100 or more each of "mock" and "COS-like" spectra, and some "DESI-like" ones, as `paper_mix` gives.
    architecture : NoiseAwareNetwork or PaperNetwork
        The shape of the network.
    folder : str or Path, optional
        Where the runs leave their checkpoints.
    epochs : int, default 50
        The most epochs of each run.
    seed : int, default 0
        The seed of each run.

    Returns
    -------
    dict of TrainingRun
        "everything", "mocks only", "COS-like only" and "synthetic only". Call `train` on each.
    """
    data = as_training_set(data, "data", MIN_SPECTRA)
    parts = {"everything": data}
    for name, kinds in ABLATIONS.items():
        if not set(kinds) <= set(data.kinds):
            raise LyaError(f"data must have {' and '.join(kinds)} spectra, and has only {', '.join(data.kinds)}.")
        parts[name] = as_training_set(data.only(*kinds), f'The "{name}" part of data', MIN_SPECTRA)
    return {
        name: TrainingRun(part, architecture, folder, epochs=epochs, seed=seed, _is_candidate=True)
        for name, part in parts.items()
    }


def _new_networks(
    convolutions: int, dense_layers: int, rng: np.random.Generator, known: Sequence[PaperNetwork]
) -> list[PaperNetwork]:
    """A network for each kernel, with layers of random sizes that none of the `known` ones has."""
    while True:
        filters = tuple(rng.choice(FILTERS, convolutions))
        nodes = tuple(rng.choice(NODES, dense_layers))
        networks = [PaperNetwork(filters, kernel, nodes) for kernel in KERNELS]
        if networks[0] not in known:
            return networks


def _score(history: Sequence[Entry]) -> float:
    """A candidate's best recent m-score and p-score in quadrature. Lower is better."""
    return min(float(np.hypot(entry["m_score"], entry["p_score"])) for entry in history[-JUDGED_EPOCHS:])


def _row(run: TrainingRun) -> dict[str, Any]:
    network = run.architecture
    assert isinstance(network, PaperNetwork)
    best = run.history[run.best_epoch]
    return {
        "architecture": str(network),
        "convolutions": len(network.filters),
        "kernel": network.kernel,
        "epochs": len(run.history),
        "m_score": best["m_score"],
        "p_score": best["p_score"],
    }
