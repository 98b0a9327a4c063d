"""Training LyCAN with the recipe of Turner et al. (2024), §4."""

from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Self

import numpy as np

from ..constants import C_KMS, Array
from ..errors import Dropped, LyaError, nothing_left
from ..sample import Spectra, as_sample, keep_usable, stream
from ..spectrum import Spectrum
from .lycan import LyCAN, network_input, run_network
from .network import Architecture, load_keras
from .restframe import absolute_fractional_error, red_side, red_snr

SPLIT = (0.65, 0.25, 0.10)  # training, test, validation
SNR_BINS = 8


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Normalised red sides and their true continua, a row each."""

    flux: Array
    ivar: Array
    continuum: Array
    z: Array

    @classmethod
    def from_mocks(cls, spectra: Spectra, redshift_error: float = 500.0, seed: int = 0) -> Self:
        """Each mock is shown at a redshift that is off by about `redshift_error` km/s, as real ones are."""
        dropped: list[Dropped] = []
        example = partial(_example, redshift_error=redshift_error, seed=seed)
        rows = [row for batch in as_sample(spectra).batches("Mocks") for row in keep_usable(example, batch, dropped)]
        if not rows:
            raise nothing_left("mock can be trained on", dropped)
        return cls(*map(np.array, zip(*rows, strict=True)))

    def __len__(self) -> int:
        return len(self.flux)

    def __getitem__(self, rows: Array | slice) -> Self:
        return replace(self, **{column.name: getattr(self, column.name)[rows] for column in fields(self)})

    def split(self, seed: int = 0) -> tuple[Self, Self, Self]:
        """Training, test and validation sets, 65 : 25 : 10."""
        order = stream(seed, "split").permutation(len(self))
        training, test, validation = np.split(order, (np.cumsum(SPLIT[:2]) * len(self)).round().astype(int))
        return self[training], self[test], self[validation]


def train_lycan(
    data: TrainingSet,
    architecture: Architecture | None = None,
    *,
    epochs: int = 50,
    seed: int = 0,
    verbose: bool = False,
) -> LyCAN:
    """Adam on the mean squared error; from epoch 20, stop after five epochs that gain under 1e-5."""
    training, test, validation = data.split(seed)
    if len(validation) < 2 * SNR_BINS:
        raise LyaError(f"Training needs at least {20 * SNR_BINS} spectra, not {len(data)}.")
    keras = load_keras()
    keras.utils.set_random_seed(seed)
    architecture = architecture or Architecture()
    network = architecture.build(seed)
    network.compile(optimizer="adam", loss="mse")
    stop = keras.callbacks.EarlyStopping(min_delta=1e-5, patience=5, start_from_epoch=20, restore_best_weights=True)
    history = network.fit(
        network_input(training.flux, training.ivar),
        training.continuum,
        validation_data=(network_input(validation.flux, validation.ivar), validation.continuum),
        batch_size=128,
        epochs=epochs,
        callbacks=[stop],
        verbose=2 if verbose else 0,
    )

    snr = red_snr(validation.ivar)
    errors = run_network(network, validation.flux, validation.ivar) / validation.continuum - 1
    bins = np.array_split(np.argsort(snr), SNR_BINS)
    affe = absolute_fractional_error(run_network(network, test.flux, test.ivar), test.continuum)
    return LyCAN(
        architecture,
        network,
        snr=np.array([np.median(snr[rows]) for rows in bins]),
        scatter=np.array([np.sqrt(np.mean(errors[rows] ** 2, axis=0)) for rows in bins]),
        card={
            "spectra": len(data),
            "seed": seed,
            "epochs": len(history.epoch),
            "test_affe": float(np.median(affe)),
        },
    )


def _example(spectrum: Spectrum, redshift_error: float, seed: int) -> tuple[Array, Array, Array, float]:
    if spectrum.truth is None:
        raise LyaError(f"{spectrum.id} has no true continuum to train on.")
    shift = stream(seed, spectrum.id, "redshift error").normal(0, redshift_error / C_KMS)
    side = red_side(replace(spectrum, z=spectrum.redshift + (1 + spectrum.redshift) * shift))
    flux, ivar, continuum = (
        array.astype(np.float32) for array in (side.flux, side.ivar, side.relative(spectrum.truth.model))
    )
    return flux, ivar, continuum, side.z
