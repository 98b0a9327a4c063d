"""The training runs that a folder of checkpoints holds, and their scores on one common set."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from operator import add
from pathlib import Path

from astropy.io import fits

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath
from lyatoolkit.core.file_access import FileError, blaming
from lyatoolkit.core.storage import header_settings

from .backend import unnumbered
from .checkpoints import read_checkpoint
from .network import ARCHITECTURES, Architecture
from .scores import errors_by_kind
from .training_set import TROUBLED, TrainingSet, as_training_set

MOST_OF_A_KIND = 500  # spectra in a common set


@dataclass(frozen=True)
class SavedRun:
    """A training run as its checkpoint describes it. `saved_runs` lists them.

    Parameters
    ----------
    path : Path
        The checkpoint.
    architecture : LongRangeNetwork, NoiseAwareNetwork or PaperNetwork
        The shape of the network.
    data : str
        A fingerprint of its training set.
    spectra : int
        How many spectra that has.
    epochs : int
        How many epochs were asked for.
    seed : int
        The run's seed.
    done : int
        How many epochs it has done.
    finished : bool
        Whether all are done, or early stopping has ended it.
    """

    path: Path
    architecture: Architecture
    data: str
    spectra: int
    epochs: int
    seed: int
    done: int
    finished: bool

    def __repr__(self) -> str:
        return f"{self.architecture} on {self.spectra:,} spectra [{self.data[:8]}], {self.done} of {self.epochs} epochs"

    def errors_on(self, test: TrainingSet) -> dict[str, float]:
        """Score its best epoch. Runs can be ranked only on the same spectra, and their own validation sets differ.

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
        return errors_by_kind(self.architecture, unnumbered("best", read_checkpoint(self.path).parts), test)


def saved_runs(folder: FilePath) -> list[SavedRun]:
    """List the training runs in a folder, without those of a search or an ablation.

    A checkpoint of version 0.1.0 does not describe itself, and is listed once a `TrainingRun` has taken it up.

    Parameters
    ----------
    folder : str or Path
        The folder of checkpoints.

    Returns
    -------
    list of SavedRun
        The latest first.
    """
    paths = arguments.path(folder, "folder").glob("run-*.fits")
    runs = []
    for path in sorted(paths, key=lambda path: -path.stat().st_mtime_ns):
        with suppress(FileError), blaming(path):  # a damaged file is reported when its own run is chosen
            settings = header_settings(fits.getheader(path))
            if "run" in settings:
                facts = settings["run"]
                architecture = ARCHITECTURES[facts.pop("network")](**settings["architecture"])
                runs.append(SavedRun(path, architecture, done=len(settings["history"]), **facts))
    return runs


def common_set(sets: Iterable[TrainingSet]) -> TrainingSet:
    """Validation spectra of each kind that any of these sets has, from the first that has it."""
    by_kind: dict[str, TrainingSet] = {}
    for data in sets:
        validation = data.part("validation")
        for kind in validation.kinds:
            if kind not in (*by_kind, TROUBLED):  # no model is meant to predict those
                by_kind[kind] = validation.only(kind)[:MOST_OF_A_KIND]
    return reduce(add, by_kind.values())
