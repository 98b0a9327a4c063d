"""Linear predictors to hold LyCAN against: the paper's two, and one that is given a fair chance.

Each has the `predict_rest` of a `LyCAN`, but gives no errors.
"""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from lyatoolkit.continuum.restframe import affe, bridge_gaps, on_red_grid
from lyatoolkit.core.constants import Array, Id
from lyatoolkit.core.errors import LyaError
from lyatoolkit.cos.nmf import fit_coefficients, fit_nmf, weighted_gram

from .checks import as_red_sides
from .training_set import TrainingSet, as_training_set

PAPER_COMPONENTS = 6
SMOOTHING = 2  # pixels
LEAST_SPREAD = 0.05  # of the 1280 Å level, so that a flat spectrum can be standardised
NMF_ROUNDS = 200
MOST_FOR_NMF = 1500  # spectra
MOST_FOR_TUNING = 1000
# What the tuned predictor chooses from.
COMPONENTS = (6, 10, 20, 40)
FLOORS = (0.003, 0.01, 0.03, 0.1)


@dataclass(frozen=True, eq=False)
class PCABaseline:
    """Six principal components of standardised continua, fitted to the red side (Turner et al. 2024, §4.3).

    Each spectrum is standardised by its red side, which is all that is known of it when predicting.
    """

    mean: Array
    components: Array
    ancestors: tuple[Id, ...] = ()  # the real quasars that its training set descends from

    @classmethod
    def fit(cls, training: TrainingSet) -> Self:
        """From the true continua of that set."""
        from sklearn.decomposition import PCA

        level, spread = _level_and_spread(on_red_grid(training.continuum))
        pca = PCA(PAPER_COMPONENTS, random_state=0).fit((training.continuum - level) / spread)
        return cls(pca.mean_, pca.components_, training.ancestors)

    def predict_rest(self, flux: Array, ivar: Array, z: Array) -> tuple[Array, None]:
        """The continua of those red sides, and None for their errors."""
        flux, ivar, z = as_red_sides(flux, ivar, z)
        smooth = _smoothed(flux, ivar)
        level, spread = _level_and_spread(smooth)
        residuals = (smooth - level) / spread - on_red_grid(self.mean)
        coefficients = residuals @ np.linalg.pinv(on_red_grid(self.components))
        return level + spread * (self.mean + coefficients @ self.components), None


@dataclass(frozen=True, eq=False)
class NMFBaseline:
    """Six non-negative components, fitted to the red side."""

    components: Array
    ancestors: tuple[Id, ...] = ()

    @classmethod
    def fit(cls, training: TrainingSet) -> Self:
        """From the true continua of that set."""
        continua = _at_most(MOST_FOR_NMF, training).continuum.astype(float)
        nmf = fit_nmf(continua, np.ones(continua.shape), PAPER_COMPONENTS, rounds=NMF_ROUNDS)
        return cls(nmf.components, training.ancestors)

    def predict_rest(self, flux: Array, ivar: Array, z: Array) -> tuple[Array, None]:
        """The continua of those red sides, and None for their errors."""
        flux, ivar, z = as_red_sides(flux, ivar, z)
        coefficients = fit_coefficients(on_red_grid(self.components), _smoothed(flux, ivar), np.ones(flux.shape))
        return coefficients @ self.components, None


@dataclass(frozen=True, eq=False)
class LinearBaseline:
    """The best linear guess if continua were Gaussian: a fit with pixel weights, and a prior on each component."""

    mean: Array
    modes: Array  # principal components, scaled so that each coefficient has a variance of 1
    floor: float  # the scatter of a pixel about the components, on top of its noise
    ancestors: tuple[Id, ...] = ()

    @classmethod
    def fit(cls, training: TrainingSet, validation: TrainingSet) -> Self:
        """With the number of components and the floor that do best on the validation set."""
        from sklearn.decomposition import PCA

        pca = PCA(min(max(COMPONENTS), len(training) - 1), random_state=0).fit(training.continuum)
        modes = pca.components_ * np.sqrt(pca.explained_variance_)[:, None]
        tuning = _at_most(MOST_FOR_TUNING, validation)

        def median_error(candidate: LinearBaseline) -> float:
            continua, _ = candidate.predict_rest(tuning.flux, tuning.ivar, tuning.z)
            return float(np.median(affe(continua, tuning.continuum)))

        candidates = [
            cls(pca.mean_, modes[:count], floor, training.ancestors) for count, floor in product(COMPONENTS, FLOORS)
        ]
        return min(candidates, key=median_error)

    def predict_rest(self, flux: Array, ivar: Array, z: Array) -> tuple[Array, None]:
        """The continua of those red sides, and None for their errors."""
        flux, ivar, z = as_red_sides(flux, ivar, z)
        red_modes = on_red_grid(self.modes).astype(float)
        weights = ivar / (1 + ivar * self.floor**2)
        # Each spectrum's normal equations. The identity matrix is the prior.
        precision = weighted_gram(red_modes.T, weights) + np.eye(len(red_modes))
        projections = ((flux - on_red_grid(self.mean)) * weights) @ red_modes.T
        coefficients = np.linalg.solve(precision, projections[..., None])[..., 0]
        return self.mean + coefficients @ self.modes, None


def fit_baselines(data: TrainingSet, seed: int = 0) -> dict[str, PCABaseline | NMFBaseline | LinearBaseline]:
    """Fit three linear predictors of the continuum, to compare with LyCAN in `evaluate`.

    Parameters
    ----------
    data : TrainingSet
        They are fitted to its "training" part. The third is tuned on its "validation" part.
    seed : int, default 0
        The seed of that split.

    Returns
    -------
    dict
        "PCA" and "NMF", the paper's two with six components each; and "tuned linear", which also weighs each pixel
        by its noise.
    """
    data = as_training_set(data, "data")
    training = data.part("training", seed)
    validation = data.part("validation", seed)
    if len(training) < PAPER_COMPONENTS or not len(validation):
        raise LyaError(f"data has too few spectra to fit {PAPER_COMPONENTS} components and validate them.")
    if not np.isfinite(training.continuum).all():
        raise LyaError("data must have continua that are known at every wavelength, as simulated ones are.")
    return {
        "PCA": PCABaseline.fit(training),
        "NMF": NMFBaseline.fit(training),
        "tuned linear": LinearBaseline.fit(training, validation),
    }


def _at_most(count: int, spectra: TrainingSet) -> TrainingSet:
    """Evenly spaced rows, no more than `count` of them."""
    return spectra[:: len(spectra) // count + 1]


def _smoothed(flux: Array, ivar: Array) -> Array:
    """The red sides without gaps and with less noise, as the paper's two predictors need them."""
    from scipy.ndimage import gaussian_filter1d

    return gaussian_filter1d(bridge_gaps(flux, ivar), SMOOTHING, mode="nearest")


def _level_and_spread(rows: Array) -> tuple[Array, Array]:
    return rows.mean(axis=1, keepdims=True), np.maximum(rows.std(axis=1, keepdims=True), LEAST_SPREAD)
