"""The Keras network behind LyCAN."""

import os
from dataclasses import dataclass
from functools import cache
from typing import Any

from .restframe import RED_WAVE, REST_WAVE


@dataclass(frozen=True)
class Architecture:
    """Convolutions, each pooled by two, then dense layers. The defaults are Table 1 of Turner et al."""

    filters: tuple[int, ...] = (64, 32, 48, 16)
    kernel: int = 6
    nodes: tuple[int, ...] = (96, 64, 128)

    def build(self, seed: int = 0) -> Any:
        keras = load_keras()
        seeds = keras.random.SeedGenerator(seed)

        def start() -> Any:
            return keras.initializers.GlorotUniform(int(keras.random.randint((), 0, 2**30, seed=seeds)))

        layers = [keras.Input((len(RED_WAVE), 1))]
        for count in self.filters:
            layers.append(keras.layers.Conv1D(count, self.kernel, activation="relu", kernel_initializer=start()))
            layers.append(keras.layers.MaxPooling1D(2))
        layers.append(keras.layers.Flatten())
        layers += [keras.layers.Dense(count, "relu", kernel_initializer=start()) for count in self.nodes]
        layers.append(keras.layers.Dense(len(REST_WAVE), kernel_initializer=start()))
        return keras.Sequential(layers)


@cache
def load_keras() -> Any:
    """Keras takes seconds to import, so it waits until a network is needed."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    import keras

    return keras
