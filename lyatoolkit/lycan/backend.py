"""Importing Keras, running a network, and naming its weights in a file."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from lyatoolkit.core.constants import Array

CALL_SIZE = 64  # one shape for every call, so that Keras compiles once and batches do not matter
SEEDS_PER_NETWORK = 100  # more than any network has layers
KERAS_SEEDS = 2**31
STANDARD_ERROR = 2  # its file descriptor


@cache
def load_keras() -> Any:
    """Keras takes seconds to import, so it waits until a network is needed."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    with _without_error_stream():  # TensorFlow prints a banner there that no setting turns off
        import keras

    return keras


@contextmanager
def _without_error_stream() -> Iterator[None]:
    """Discard what compiled code writes to standard error. Exceptions, and a notebook's warnings, still show."""
    original = os.dup(STANDARD_ERROR)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), STANDARD_ERROR)
        yield
    finally:
        os.dup2(original, STANDARD_ERROR)
        os.close(original)


def initialisers(seed: int) -> Iterator[Any]:
    """The random start of each layer in turn."""
    for layer in count():
        yield load_keras().initializers.GlorotUniform((seed * SEEDS_PER_NETWORK + layer) % KERAS_SEEDS)


def run_network(network: Any, inputs: Array) -> Array:
    """The network's outputs, a row for each row of inputs."""
    missing = -len(inputs) % CALL_SIZE
    padded = np.concatenate([inputs, np.zeros((missing, *inputs.shape[1:]), inputs.dtype)])
    outputs = [network.predict_on_batch(call) for call in np.split(padded, len(padded) // CALL_SIZE)]
    return np.concatenate(outputs)[: len(inputs)]


def numbered(name: str, arrays: Sequence[Array]) -> dict[str, Array]:
    """A list of arrays as parts of a file: name_000, name_001 and so on."""
    return {f"{name}_{number:03}": np.atleast_1d(array) for number, array in enumerate(arrays)}


def unnumbered(name: str, parts: Mapping[str, Array]) -> list[Array]:
    """The list that `numbered` was given."""
    return [array for key, array in parts.items() if key.startswith(f"{name}_")]
