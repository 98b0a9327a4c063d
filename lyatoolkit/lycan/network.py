"""The Keras networks: the paper's, and two that are told the noise and say their own error.

Each knows how to build itself. Its private methods tell the rest of this folder what it takes in and gives out, and
how it is trained.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from lyatoolkit.continuum.restframe import FOREST, RED_WAVE, REST_WAVE, bridge_gaps
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import ONE_SIGMA, Array
from lyatoolkit.core.errors import LyaError

from .backend import initialisers, load_keras
from .checks import whole_numbers
from .encoding import FAR_INPUTS, INPUTS, far_inputs, noise_aware_inputs

MOST_LAYERS = 15

# The paper's network.
LARGEST_LAYER = 512
OUTPUT_SMOOTHING = 3  # pixels
PAPER_RATE = 1e-3

# The noise-aware network. Narrow waists keep both of its outputs smooth and cheap.
LARGEST_WIDTH = 1024
CONTINUUM_WAIST = 64
ERROR_WAIST = 32
CONTINUUM_SCALE = 0.1  # of ln continuum, for an output of 1
TYPICAL_ERROR = 0.05  # the fractional error, for an output of 0
LARGEST_OUTPUT = 8  # so that no input, however odd, overflows
# Its loss.
PIXEL_WEIGHTS = np.where(FOREST, 2.5, 0.4).astype(np.float32)
ERROR_BAR_WEIGHT = 0.02
LEAST_RESIDUAL = 1e-3  # of the typical error, so that its logarithm is finite
# Its learning rate rises from a small share of the peak, and then falls in a straight line to nearly nothing.
PEAK_RATE = 2e-3
FIRST_SHARE = 0.01
WARM_UP = 0.02  # of the run
ZERO_RATE_AT = 1.002  # just after its end


@dataclass(frozen=True)
class PaperNetwork:
    """Convolutions, each pooled by two, then dense layers. The defaults are Table 1 of Turner et al. (2024).

    It sees the flux alone, needs a red side that reaches rest 1560 Å, and gives no errors of its own.

    Parameters
    ----------
    filters : sequence of int, default (64, 32, 48, 16)
        The number of filters in each convolution.
    kernel : int, default 6
        The width of every filter, in pixels.
    nodes : sequence of int, default (96, 64, 128)
        The number of nodes in each dense layer.
    """

    filters: tuple[int, ...] = (64, 32, 48, 16)
    kernel: int = 6
    nodes: tuple[int, ...] = (96, 64, 128)

    batch: ClassVar = 64
    stops_early: ClassVar = True
    shortest_red_side: ClassVar = 1560.0  # rest Å

    def __post_init__(self) -> None:
        object.__setattr__(self, "filters", whole_numbers(self.filters, "filters", LARGEST_LAYER))
        object.__setattr__(self, "kernel", arguments.whole_number(self.kernel, "kernel", 1, LARGEST_LAYER))
        object.__setattr__(self, "nodes", whole_numbers(self.nodes, "nodes", LARGEST_LAYER))
        if len(self.filters) + len(self.nodes) > MOST_LAYERS:
            raise LyaError(f"filters and nodes may describe at most {MOST_LAYERS} layers between them.")
        pixels_left = len(RED_WAVE) / 2 ** len(self.filters)
        if pixels_left < 2 * self.kernel:
            raise LyaError(f"{len(self.filters)} convolutions with a kernel of {self.kernel} leave no pixels.")

    def __str__(self) -> str:
        filters = "·".join(map(str, self.filters))
        nodes = "·".join(map(str, self.nodes))
        return f"CNN {filters} k{self.kernel} → {nodes}"

    def build(self, seed: int = 0) -> Any:
        """Make the untrained network.

        Parameters
        ----------
        seed : int, default 0
            The seed of its first weights.

        Returns
        -------
        keras.Model
            From the 480 pixels of a red side to the continuum at 699 rest wavelengths.
        """
        starts = initialisers(arguments.seed(seed))
        keras = load_keras()
        stack = [keras.layers.Input((len(RED_WAVE), 1))]
        for size in self.filters:
            stack.append(keras.layers.Conv1D(size, self.kernel, activation="relu", kernel_initializer=next(starts)))
            stack.append(keras.layers.MaxPooling1D(2))
        stack.append(keras.layers.Flatten())
        for size in self.nodes:
            stack.append(keras.layers.Dense(size, activation="relu", kernel_initializer=next(starts)))
        stack.append(keras.layers.Dense(len(REST_WAVE), kernel_initializer=next(starts)))
        return keras.Sequential(stack)

    def _encode(self, flux: Array, ivar: Array, z: Array, far: Array) -> Array:
        return bridge_gaps(flux, ivar).astype(np.float32)[..., None]

    def _decode(self, outputs: Array) -> tuple[Array, Array | None]:
        """The continua, and no errors."""
        from scipy.ndimage import gaussian_filter1d

        return gaussian_filter1d(outputs, OUTPUT_SMOOTHING, mode="nearest"), None

    def _loss(self, truth: Any, outputs: Any) -> Any:
        """Each spectrum's mean squared error."""
        return load_keras().ops.mean((outputs - truth) ** 2, axis=-1)

    def _learning_rate(self, progress: float) -> float:
        return PAPER_RATE


@dataclass(frozen=True)
class NoiseAwareNetwork:
    """Residual dense blocks that give the continuum and its 68% error at each wavelength.

    It sees the flux, its weights, and whether the quasar is nearby or distant. A red side must reach rest 1400 Å.

    Parameters
    ----------
    width : int, default 320
        The number of nodes in each layer of a block.
    blocks : int, default 2
        The number of blocks, each of two layers.
    """

    width: int = 320
    blocks: int = 2

    batch: ClassVar = 256
    stops_early: ClassVar = False
    shortest_red_side: ClassVar = 1400.0  # rest Å
    _inputs: ClassVar = INPUTS

    def __post_init__(self) -> None:
        object.__setattr__(self, "width", arguments.whole_number(self.width, "width", 1, LARGEST_WIDTH))
        object.__setattr__(self, "blocks", arguments.whole_number(self.blocks, "blocks", 0, MOST_LAYERS))

    def __str__(self) -> str:
        return f"noise-aware {self.blocks} × {self.width}"

    def build(self, seed: int = 0) -> Any:
        """Make the untrained network.

        Parameters
        ----------
        seed : int, default 0
            The seed of its first weights.

        Returns
        -------
        keras.Model
            From an encoded red side to the logarithms of the continuum and of its error, side by side.
        """
        starts = initialisers(arguments.seed(seed))
        keras = load_keras()

        def dense(size: int, activation: str | None = None) -> Any:
            return keras.layers.Dense(size, activation=activation, kernel_initializer=next(starts))

        inputs = keras.Input((self._inputs,))
        state = dense(self.width)(inputs)
        for _ in range(self.blocks):
            inner = dense(self.width, "silu")(state)
            state += dense(self.width)(inner)
        continuum_waist = dense(CONTINUUM_WAIST)(state)
        error_waist = dense(ERROR_WAIST, "silu")(state)
        # With zeros here, training starts from a flat continuum and the typical error.
        log_continuum = keras.layers.Dense(len(REST_WAVE), kernel_initializer="zeros")(continuum_waist)
        log_error = keras.layers.Dense(len(REST_WAVE), kernel_initializer="zeros")(error_waist)
        return keras.Model(inputs, keras.layers.Concatenate()([CONTINUUM_SCALE * log_continuum, log_error]))

    def _encode(self, flux: Array, ivar: Array, z: Array, far: Array) -> Array:
        return noise_aware_inputs(flux, ivar, z)

    def _decode(self, outputs: Array) -> tuple[Array, Array | None]:
        """The continua, and their fractional errors."""
        log_continuum, log_error = np.hsplit(np.clip(outputs, -LARGEST_OUTPUT, LARGEST_OUTPUT), 2)
        return np.exp(log_continuum), TYPICAL_ERROR * np.exp(log_error)

    def _loss(self, truth: Any, outputs: Any) -> Any:
        """Each spectrum's absolute error, rounded off within the error bar, plus a loss that sets that bar."""
        ops = load_keras().ops
        log_continuum, log_error = ops.split(outputs, 2, axis=-1)
        residual = log_continuum - ops.log(truth)
        error = ops.stop_gradient(TYPICAL_ERROR * ops.exp(log_error))
        # This quantile loss is least when the bar exceeds 68% of the residuals.
        excess = ops.stop_gradient(ops.log(ops.abs(residual) / TYPICAL_ERROR + LEAST_RESIDUAL)) - log_error
        quantile_loss = ops.maximum(ONE_SIGMA * excess, (ONE_SIGMA - 1) * excess)
        pixel_loss = ops.sqrt(residual**2 + error**2) + ERROR_BAR_WEIGHT * quantile_loss
        return ops.mean(PIXEL_WEIGHTS * pixel_loss, axis=-1)

    def _learning_rate(self, progress: float) -> float:
        """`progress` goes from 0 to 1 over the run."""
        return PEAK_RATE * min(progress / WARM_UP + FIRST_SHARE, 1) * (ZERO_RATE_AT - progress)


@dataclass(frozen=True)
class LongRangeNetwork(NoiseAwareNetwork):
    """A `NoiseAwareNetwork` that also sees rest 1600–2000 Å where a spectrum has it, which fixes the slope better.

    Parameters
    ----------
    width : int, default 320
        The number of nodes in each layer of a block.
    blocks : int, default 2
        The number of blocks, each of two layers.
    """

    _inputs: ClassVar = INPUTS + FAR_INPUTS

    def __str__(self) -> str:
        return f"long-range {self.blocks} × {self.width}"

    def _encode(self, flux: Array, ivar: Array, z: Array, far: Array) -> Array:
        return np.hstack([noise_aware_inputs(flux, ivar, z), far_inputs(far)])


Architecture = PaperNetwork | NoiseAwareNetwork
ARCHITECTURES = {kind.__name__: kind for kind in (PaperNetwork, NoiseAwareNetwork, LongRangeNetwork)}


def as_architecture(architecture: Any) -> Architecture:
    """The argument `architecture`."""
    if not isinstance(architecture, Architecture):
        raise arguments.wrong(architecture, "architecture", "LongRangeNetwork(), NoiseAwareNetwork() or PaperNetwork()")
    return architecture
