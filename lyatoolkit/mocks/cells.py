"""The row of fine cells on which a random forest is drawn."""

from collections.abc import Callable

import numpy as np
import scipy

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import C_KMS, LYA, Array

CELL = 3.0  # km/s; the Gaussian field has almost no variance on smaller scales
MARGIN = 10_000.0  # km/s of unused skewer, so that its periodic ends are uncorrelated
CELLS_PER_BLOCK = 2048  # a skewer has whole blocks, so that its FFT is fast and few lengths occur
LAGS = 2**16  # cells over which the field's correlation is known
CELLS_PER_PEAK = 100  # the stretch whose mean density decides whether it hosts a thick absorber

# The mean of f(x) over a unit Gaussian is f(NODES) @ WEIGHTS.
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(41)
WEIGHTS /= WEIGHTS.sum()
TABULATED_RHO = np.linspace(-0.2, 1, 481)  # correlation coefficients of the field at two points


def as_edges(given: object) -> Array:
    """The argument `edges`."""
    edges = arguments.numbers(given, "edges", "Å")
    is_row = edges.ndim == 1 and len(edges) > 1
    if not (is_row and 0 < edges[0] < edges[-1] < np.inf and (edges[1:] > edges[:-1]).all()):
        raise arguments.wrong(given, "edges", "two or more positive, increasing wavelengths in Å")
    return edges


def cell_redshifts(edges: Array) -> Array:
    """Those of the cells that cover the pixels between these `edges`, in single precision."""
    cells = int(C_KMS * np.log(edges[-1] / edges[0]) / CELL) + 1
    centres = np.arange(0.5, cells, dtype=np.float32)
    return np.float32(edges[0] / LYA) * np.exp(centres * (CELL / C_KMS)) - 1


def random_modes(cells: int, rng: np.random.Generator) -> tuple[int, Array]:
    """The length of a periodic skewer that holds so many cells, and its Fourier modes, with parts of variance 1."""
    size = CELLS_PER_BLOCK * int((cells + MARGIN / CELL) / CELLS_PER_BLOCK + 1)
    return size, rng.standard_normal(2 * (size // 2 + 1), np.float32).view(np.complex64)


def pixel_means(values: Array, edges: Array) -> Array:
    """The mean of the cells' `values` between the edges: the step in their running integral, over the width."""
    velocity = C_KMS * np.log(edges / edges[0])
    integral = np.concatenate([[0], np.cumsum(values, dtype=float)]) * CELL
    at_edges = np.interp(velocity, np.arange(len(values) + 1) * CELL, integral)
    return np.diff(at_edges) / np.diff(velocity)


def wavenumbers(size: int) -> Array:
    """The k in s/km of each Fourier mode of `size` cells."""
    return 2 * np.pi * scipy.fft.rfftfreq(size, CELL)


def in_stretches(values: Array) -> Array:
    """The mean of each whole stretch of `CELLS_PER_PEAK` cells."""
    count = len(values) // CELLS_PER_PEAK
    return values[: count * CELLS_PER_PEAK].reshape(count, CELLS_PER_PEAK).mean(axis=1, dtype=float)


def stretch_scatter(power: Array) -> Array:
    """The rms of a field's mean over such a stretch, from its power at `wavenumbers(LAGS)` along the last axis."""
    window = np.sinc(wavenumbers(LAGS) * CELL * CELLS_PER_PEAK / (2 * np.pi)) ** 2
    return np.sqrt(2 * power @ window / (LAGS * CELL))


def correlation_by_rho(delta: Callable[[Array], Array]) -> Array:
    """The correlation of `delta`(unit Gaussian) at two points, for each of `TABULATED_RHO` between the Gaussians."""
    rho = TABULATED_RHO[:, None, None]
    there = rho * NODES[:, None] + np.sqrt(1 - rho**2) * NODES
    return (delta(there) @ WEIGHTS) @ (WEIGHTS * delta(NODES))
