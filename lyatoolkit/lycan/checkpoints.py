"""Where a training run keeps its state between epochs, and how it finds that state again."""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from lyatoolkit.core.constants import Array, Settings
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.provenance import fingerprint
from lyatoolkit.core.storage import Stored

from .network import Architecture
from .training_set import TrainingSet

KIND = "checkpoint"


class Checkpoint:
    """A run's weights and optimiser. They stay on disk if there is a `path`, since a search has hundreds of runs."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._in_memory: dict[str, Array] = {}

    def hold(self, state: Mapping[str, Array]) -> None:
        """Start from another run's arrays, without a file of its own until it has learnt more."""
        self._in_memory = dict(state)

    def state(self) -> dict[str, Array]:
        """The arrays that were last kept."""
        if self._in_memory or self.path is None:
            return self._in_memory
        return dict(read_checkpoint(self.path).parts)

    @contextmanager
    def owned(self) -> Iterator[None]:
        """Be the only one who trains this run, in any thread or kernel."""
        if self.path is None:
            yield
            return
        lock = FileLock(self.path.with_name(f".{self.path.stem}.lock"), timeout=0)
        try:
            lock.acquire()
        except Timeout as error:
            raise LyaError(f"This run is being trained elsewhere: stop it there first ({self.path}).") from error
        except OSError as error:
            raise LyaError(f"{self.path}: cannot be written ({error.strerror or error})") from error
        try:
            yield
        finally:
            lock.release()

    def keep(self, state: Mapping[str, Array], settings: Settings) -> None:
        """Replace them. If the file cannot be written that is an error, but they are still held in memory."""
        self.hold(state)
        if self.path is not None:
            Stored(KIND, state, settings).write(self.path)
            self._in_memory = {}


def read_checkpoint(path: Path) -> Stored:
    """What a checkpoint's file holds."""
    return Stored.read(path, KIND)


def data_key(data: TrainingSet) -> str:
    """A fingerprint of all that a network learns from a set. CRCs keep it quick, since a set can fill a gigabyte."""
    arrays = [data.flux, data.ivar, data.continuum, data.z]
    if data.far.any():
        arrays.append(data.far)
    checksums = [zlib.crc32(np.ascontiguousarray(array).data) for array in arrays]
    return fingerprint(checksums, "\n".join(data.kind.tolist()))


def checkpoint_name(data: str, first_epoch: str | None, architecture: Architecture, epochs: int, seed: int) -> str:
    """The name of a run's file, from the keys of its `data` and of any fresh spectra for its `first_epoch`.

    The code's version is no part of it, so that trained runs outlive an upgrade.
    """
    shape = {"kind": type(architecture).__name__} | asdict(architecture)
    return f"run-{fingerprint(data, first_epoch, shape, epochs, seed)}.fits"


def first_release_name(data: TrainingSet, has_fresh: bool, architecture: Architecture, epochs: int, seed: int) -> str:
    """The name that lyatoolkit 0.1.0 gave the run's file. Of the data, only the flux went into it."""
    recipe = repr((architecture, epochs, seed, not has_fresh))
    return f"run-{zlib.crc32(recipe.encode(), data.checksum):08x}.fits"
