"""Sums over a survey's pixels, and the smooth curves that they give."""

import numpy as np

from ..constants import Array
from ..resample import ratio

NOISE_BINS = 24
NOISE_RANGE = (1e-4, 1e2)  # of the pipeline's variance of δ
ETA_PRIOR = 0.3  # loose: they only matter where the data cannot tell η from σ²_LSS
VAR_LSS_PRIOR = (0.1, 0.3)
ETA_LIMITS = (0.1, 10.0)
VAR_LSS_LIMITS = (1e-4, 2.0)


class Grid:
    """Equal bins across a range."""

    def __init__(self, limits: tuple[float, float], step: float) -> None:
        self.size = max(round((limits[1] - limits[0]) / step), 1)
        self.low, self.step = limits[0], (limits[1] - limits[0]) / self.size
        self.centres = self.low + self.step * (np.arange(self.size) + 0.5)

    def index(self, x: Array) -> Array:
        return np.clip(((x - self.low) * (1 / self.step)).astype(np.intp), 0, self.size - 1)


class MeanStack:
    """The weighted mean of 1 + δ in each bin."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.weight, self.total = np.zeros((2, grid.size))

    def add(self, x: Array, delta: Array, weight: Array) -> None:
        index = self.grid.index(x)
        self.weight += np.bincount(index, weight, self.grid.size)
        self.total += np.bincount(index, weight * (1 + delta), self.grid.size)

    def corrected(self, curve: Array, freedom: int, finest: float) -> Array:
        """`curve` times the stack, as a spline of at most `freedom` terms with knots `finest` or more apart."""
        from scipy.interpolate import BSpline

        low, high = self.grid.centres[np.flatnonzero(self.weight)[[0, -1]]] + np.array([-0.5, 0.5]) * self.grid.step
        terms = int(np.clip((high - low) / finest + 3, 2, max(freedom, 2)))
        degree = min(3, terms - 1)
        knots = np.pad(np.linspace(low, high, terms - degree + 1), degree, mode="edge")
        design = BSpline.design_matrix(np.clip(self.grid.centres, low, high), knots, degree).toarray()
        weight = self.weight / curve**2
        normal = design.T * weight @ design
        roughness = np.diff(np.eye(terms), axis=0)  # a trace of it carries the spline across empty stretches
        normal += 1e-6 * normal.diagonal().mean() * roughness.T @ roughness
        return design @ np.linalg.solve(normal, design.T @ (weight * curve * ratio(self.total, self.weight)))


class VarianceStack:
    """δ² against the pipeline's variance v, in each wavelength bin: the data for var(δ) = η v + σ²_LSS."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        low, high = np.log(NOISE_RANGE)
        self.noise_grid = Grid((low, high), (high - low) / NOISE_BINS)
        self.sums = np.zeros((3, grid.size * NOISE_BINS))

    def add(self, wave: Array, squares: Array, noise: Array) -> None:
        index = self.grid.index(wave) * NOISE_BINS + self.noise_grid.index(np.log(noise))
        for total, values in zip(self.sums, (None, squares, noise), strict=True):
            total += np.bincount(index, values, len(total))

    def fit(self) -> tuple[Array, Array]:
        """η and σ²_LSS on the grid. Bins with too few pixels take their neighbours' values."""
        counts, squares, noises = self.sums.reshape(3, self.grid.size, NOISE_BINS)[..., :-1]  # last: overflow
        filled = counts.sum(axis=1) >= min(200, max(counts.sum(axis=1).max(), 1))
        if not filled.any():
            return np.ones(self.grid.size), np.full(self.grid.size, VAR_LSS_PRIOR[0])
        eta, var_lss = np.transpose(list(map(_fit_variance, counts[filled], squares[filled], noises[filled])))
        centres = self.grid.centres
        return np.interp(centres, centres[filled], eta), np.interp(centres, centres[filled], var_lss)


def _fit_variance(count: Array, squares: Array, noise: Array) -> Array:
    design = np.column_stack([ratio(noise, count), np.ones(len(count))])
    prior, precision = np.array([1, VAR_LSS_PRIOR[0]]), np.array([ETA_PRIOR, VAR_LSS_PRIOR[1]]) ** -2.0
    best = prior
    for _ in range(5):
        weighted = design.T * count / (2 * (design @ best) ** 2)
        normal = weighted @ design + np.diag(precision)
        best = np.linalg.solve(normal, weighted @ ratio(squares, count) + precision * prior)
        best = np.clip(best, *np.transpose([ETA_LIMITS, VAR_LSS_LIMITS]))
    return best
