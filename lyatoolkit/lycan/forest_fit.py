"""Fitting a survey's forests: transmission = exp(correction(traits, rest wavelength) − τ(z)) × (1 + δ) + noise.

The correction is linear in each quasar's traits, with a weight for each trait and bin. τ has a value at each of some
redshifts. Both have smooth Gaussian priors, and the fit takes Gauss–Newton steps.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lyatoolkit.core.constants import Array

from .lessons import BIN_WAVE, BINS, Lessons

PLAIN_STEPS = 3  # with the mean shape and τ alone, which is quick
FULL_STEPS = 2
AT_ONCE = 2048  # quasars

# The prior on a correction is a sum of smooth parts, each with a correlation length in Å and a relative size.
SHAPE_PARTS = ((60, 1.0), (12, 0.5))
TRAIT_PARTS = ((100, 1.0), (15, 0.35))
# Its overall size is the smallest of these that the data do not clearly reject.
SHAPE_SIZES = (0.0, 0.005, 0.01, 0.02, 0.04, 0.08)  # in ln continuum
TRAIT_SIZES = (0.0, 0.015, 0.03, 0.06, 0.12, 0.25, 0.5)  # in ln continuum, for a trait of 1
CLEAR = 3.0  # in ln evidence
FAINTEST_MODE = 1e-7  # of the variance of a prior's first

# The prior on τ: any constant, any multiple of a power law of nearly this slope, and small smooth departures.
TAU_AT_Z3 = 0.4
TAU_SLOPE = 3.5
TAU_WIGGLES = (0.3, 0.015)  # a correlation length in redshift, and a size

FOREST_GROWTH = 3.0  # the variance of δ goes as this power of 1 + z
LEAST_VARIANCE = 0.01**2
MEDIAN_CHI2 = 0.455  # of one degree of freedom
DEEPEST, HIGHEST = -3.5, 5.0  # σ; a bin beyond these holds a damped absorber, a trough or a spike
WILDEST_LEVEL = 4.5  # σ
PRIOR_QUASARS = 20  # what the base model's own errors are worth


class ForestFit(NamedTuple):
    """The `weights` of each trait in each bin, and `tau` at each of `z`, less a constant, with its covariance."""

    weights: Array
    z: Array
    tau: Array
    tau_covariance: Array

    def expected(self, lessons: Lessons) -> Array:
        """The mean transmission of each quasar in each bin."""
        correction = lessons.traits[:, : len(self.weights)] @ self.weights
        return np.exp(correction - np.interp(lessons.absorber_z, self.z, self.tau))


class Residuals(NamedTuple):
    """Transmission over its expectation, less 1. Its `weight` is 0 for a bin that is left out."""

    values: Array
    weight: Array  # the inverse variance of δ and the noise
    level_variance: float  # of the continuum's error, which all the bins of a quasar share

    def precision(self, rows: slice) -> Array:
        """The inverse of each quasar's covariance matrix."""
        weight = self.weight[rows]
        shared = weight / np.sqrt(1 / self.level_variance + weight.sum(axis=1, keepdims=True))
        return weight[:, :, None] * np.eye(BINS) - shared[:, :, None] * shared[:, None, :]


def fit_forests(lessons: Lessons, z: Array) -> ForestFit:
    """Fit those quasars, whose first trait is 1 and whose others have a mean of 0. τ is found at the redshifts `z`."""
    fit = ForestFit(np.zeros((1, BINS)), z, _power_law(z), np.zeros((len(z), len(z))))
    for step in range(PLAIN_STEPS):
        fit, shape_size = _step(fit, lessons, [(size, 0.0) for size in SHAPE_SIZES], reject=step > 0)
    fit = fit._replace(weights=np.pad(fit.weights, [(0, lessons.traits.shape[1] - 1), (0, 0)]))
    for _ in range(FULL_STEPS):
        fit, _ = _step(fit, lessons, [(shape_size, size) for size in TRAIT_SIZES], reject=True)
    return fit


def residuals_of(fit: ForestFit, lessons: Lessons, reject: bool = True) -> Residuals:
    """With variances that the residuals themselves show, and if asked without the outliers."""
    expected = fit.expected(lessons)
    is_measured = np.isfinite(lessons.noise)
    values = np.where(is_measured, lessons.transmission / expected - 1, 0)
    noise = lessons.noise / expected**2
    growth = ((1 + lessons.absorber_z) / (1 + lessons.z.mean())) ** FOREST_GROWTH
    weight = 1 / (noise + growth * _forest_variance(values, noise, growth))

    level_weight = weight.sum(axis=1)
    level = np.sum(weight * values, axis=1) / np.maximum(level_weight, 1)
    level_noise = 1 / np.maximum(level_weight, 1)
    level_variance = _level_variance(level, level_noise, lessons.error)
    if reject:
        pulls = (values - level[:, None]) * np.sqrt(weight)
        is_deep = np.pad(pulls < DEEPEST, [(0, 0), (1, 1)])
        in_trough = is_deep[:, :-2] | is_deep[:, 1:-1] | is_deep[:, 2:]  # with its wings
        is_wild = level**2 > WILDEST_LEVEL**2 * (level_noise + level_variance)
        weight = np.where(in_trough | (pulls > HIGHEST) | is_wild[:, None], 0, weight)
    return Residuals(values, weight, level_variance)


def _level_variance(level: Array, noise: Array, claimed: Array) -> float:
    """That of the continua's errors, with its long tails. A small sample leans on what the base model claims."""
    prior = float(np.median(claimed)) ** 2
    weight = (prior / (prior + noise)) ** 2
    excess = np.minimum(level**2, WILDEST_LEVEL**2 * (prior + noise)) - noise
    return max(float((weight @ excess + PRIOR_QUASARS * prior) / (weight.sum() + PRIOR_QUASARS)), LEAST_VARIANCE)


def _forest_variance(values: Array, noise: Array, growth: Array) -> float:
    """That of δ in a bin, from the median step between neighbours, to which a smooth continuum hardly adds."""
    step_noise = (noise[:, 1:] + noise[:, :-1]) / 2
    both = np.isfinite(step_noise)
    if not both.any():
        return LEAST_VARIANCE
    quieter = step_noise <= np.median(step_noise[both])
    excess = np.diff(values)[quieter] ** 2 / 2 / MEDIAN_CHI2 - step_noise[quieter]
    return max(float(np.median(excess / growth[:, 1:][quieter])), LEAST_VARIANCE)


def _step(fit: ForestFit, lessons: Lessons, sizes: list[tuple[float, float]], reject: bool) -> tuple[ForestFit, float]:
    """One step, under the first of these priors that the data allow. Returns its size for the mean shape too."""
    from scipy.linalg import block_diag, cho_factor, cho_solve

    information, gradient = _normal_equations(fit, lessons, residuals_of(fit, lessons, reject))
    target = gradient + information @ np.append(fit.weights, fit.tau)
    # The parameters are `modes` times numbers whose prior is a unit normal, times the sizes.
    other_traits = len(fit.weights) - 1
    blocks = [_modes(_smooth(BIN_WAVE, SHAPE_PARTS)), *[_modes(_smooth(BIN_WAVE, TRAIT_PARTS))] * other_traits]
    modes = block_diag(*blocks, _modes(_tau_prior(fit.z)))
    counts = [blocks[0].shape[1], sum(block.shape[1] for block in blocks[1:])]
    information, target = modes.T @ information @ modes, modes.T @ target

    trials = []
    for shape_size, trait_size in sizes:
        scale = np.repeat([shape_size, trait_size, 1], [*counts, len(target) - sum(counts)])
        factor = cho_factor(information * np.outer(scale, scale) + np.eye(len(scale)))
        best = cho_solve(factor, scale * target)
        evidence = best @ (scale * target) / 2 - np.log(factor[0].diagonal()).sum()
        trials.append((evidence, shape_size, modes * scale, factor, best))
    highest = max(trial[0] for trial in trials)
    _, shape_size, scaled_modes, factor, best = next(trial for trial in trials if trial[0] > highest - CLEAR)

    weights, tau = np.split(scaled_modes @ best, [fit.weights.size])
    tau_modes = scaled_modes[fit.weights.size :]
    return ForestFit(weights.reshape(-1, BINS), fit.z, tau, tau_modes @ cho_solve(factor, tau_modes.T)), shape_size


def _normal_equations(fit: ForestFit, lessons: Lessons, residuals: Residuals) -> tuple[Array, Array]:
    """The information matrix and the gradient of the likelihood, for the weights row by row and then τ."""
    count, knots = len(fit.weights), len(fit.z)
    among_weights = np.zeros((count * count, BINS * BINS))
    between = np.zeros((count, BINS * knots))
    among_tau = np.zeros((knots, knots))
    by_weights, by_tau = np.zeros((count, BINS)), np.zeros(knots)
    for start in range(0, len(lessons.z), AT_ONCE):
        rows = slice(start, start + AT_ONCE)
        traits, precision = lessons.traits[rows, :count].astype(float), residuals.precision(rows)
        size = len(traits)
        # How ln transmission in each bin answers to τ at each redshift.
        response = -np.maximum(1 - np.abs(lessons.rows(rows).absorber_z[..., None] - fit.z) / (fit.z[1] - fit.z[0]), 0)
        weighted_response = precision @ response
        weighted_values = np.einsum("qab,qb->qa", precision, residuals.values[rows])

        among_weights += (traits[:, :, None] * traits[:, None, :]).reshape(size, -1).T @ precision.reshape(size, -1)
        between += traits.T @ weighted_response.reshape(size, -1)
        among_tau += response.reshape(-1, knots).T @ weighted_response.reshape(-1, knots)
        by_weights += traits.T @ weighted_values
        by_tau += weighted_values.ravel() @ response.reshape(-1, knots)

    among_weights = among_weights.reshape(count, count, BINS, BINS).swapaxes(1, 2).reshape(count * BINS, -1)
    between = between.reshape(count * BINS, knots)
    return np.block([[among_weights, between], [between.T, among_tau]]), np.append(by_weights, by_tau)


def _power_law(z: Array) -> Array:
    return TAU_AT_Z3 * ((1 + z) / 4) ** TAU_SLOPE


def _tau_prior(z: Array) -> Array:
    shapes = np.array([np.ones(len(z)), _power_law(z), _power_law(z) * np.log((1 + z) / 4)])
    return shapes.T @ shapes + _smooth(z, [TAU_WIGGLES])


def _smooth(x: Array, parts: Sequence[tuple[float, float]]) -> Array:
    """The covariance of a sum of smooth random curves, each with its correlation length and size."""
    distance = np.subtract.outer(x, x)
    return np.sum([size**2 * np.exp(-0.5 * (distance / length) ** 2) for length, size in parts], axis=0)


def _modes(covariance: Array) -> Array:
    """Columns that, times unit normal numbers and summed, have that covariance. The faintest are left out."""
    variances, vectors = np.linalg.eigh(covariance)
    kept = variances > FAINTEST_MODE * variances.max()
    return vectors[:, kept] * np.sqrt(variances[kept])
