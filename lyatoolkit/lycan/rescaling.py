"""How large the continua's errors really are on a survey.

Far apart in a forest δ is unrelated, so whatever two such bins still share is the continuum's error.
"""

from collections.abc import Sequence

import numpy as np

from lyatoolkit.core.constants import Array

from .error_factors import RED_SHARE, Factors
from .forest_fit import ForestFit, residuals_of
from .lessons import BINS, FOLDS, PIXELS_PER_BIN, TAUGHT, Lessons

APART = np.abs(np.subtract.outer(np.arange(BINS), np.arange(BINS))) >= 5  # bins
STILL_SHARED = 0.015**2  # by such bins' δ, of either sign; a smaller change of the errors cannot be told from it
QUASARS_PER_GROUP = 150  # of like errors, which get one factor
MOST_GROUPS = 6
SIGNIFICANT = 1.5  # σ
LEAST_FACTOR = 0.5
# A model that needs a large correction was wrong about its errors too, and a linear correction leaves about this share.
LEFT_OVER = 0.3


def measure_rescaling(lessons: Lessons, fits: Sequence[ForestFit], modes: Array) -> Factors:
    """A "factor" for each size of "error" that the base model claims. Each fold is judged by the fit without it."""
    binned_modes = modes[:, TAUGHT].reshape(len(modes), BINS, PIXELS_PER_BIN).mean(axis=2)
    correlation = APART * (binned_modes.T @ binned_modes)
    found, claimed = np.zeros((2, len(lessons.z)))
    errors = lessons.error.copy()
    for fold, fit in enumerate(fits[:FOLDS]):
        rows = lessons.fold == fold
        if rows.any() and fit.tau_covariance.any():
            errors[rows] = np.hypot(errors[rows], _left_over(lessons.traits[rows] @ fit.weights))
            residuals, error = residuals_of(fit, lessons.rows(rows)), errors[rows]
            # Each quasar counts by how well it can show its error.
            weight = residuals.weight / (1 + np.sum(residuals.weight * error**2, axis=1, keepdims=True))
            signal, expected = weight * error * residuals.values, weight * error**2
            found[rows] = np.sum(signal @ correlation * signal, axis=1)
            claimed[rows] = np.sum(expected @ correlation**2 * expected, axis=1)

    sizes = errors.mean(axis=1)
    groups = np.array_split(np.argsort(sizes), np.clip(len(sizes) // QUASARS_PER_GROUP, 1, MOST_GROUPS))
    return {
        "error": [float(np.median(sizes[rows])) for rows in groups],
        "factor": [_factor(found[rows], claimed[rows], np.median(sizes[rows])) for rows in groups],
    }


def rescaled(errors: Array, correction: Array, factors: Factors) -> Array:
    """A base model's `errors`, once ln continuum has had that `correction` in each bin. The red side's stay."""
    widened = np.hypot(errors, _left_over(correction))
    sizes = widened[:, TAUGHT].mean(axis=1, keepdims=True)
    in_forest = widened * np.interp(np.log(sizes), np.log(factors["error"]), factors["factor"]).astype(np.float32)
    return in_forest + RED_SHARE * (errors - in_forest)


def _left_over(correction: Array) -> Array:
    return LEFT_OVER * np.sqrt(np.mean(correction**2, axis=1, keepdims=True))


def _factor(found: Array, claimed: Array, error: float) -> float:
    """The root of Σ found / Σ claimed, or rather the value nearest to 1 that this allows."""
    if claimed.sum() <= 0:
        return 1.0
    square = found.sum() / claimed.sum()
    uncertainty = SIGNIFICANT * np.linalg.norm(found - square * claimed) / claimed.sum()
    # Errors that are too small do more harm than errors that are too large, so a reduction needs more evidence.
    allowed = np.clip(1, square - uncertainty, square + uncertainty + STILL_SHARED / error**2)
    return float(np.sqrt(max(allowed, LEAST_FACTOR**2)))
