"""The correlation function that unit power in one band of k gives two points v km/s apart.

It is ξ(v) = ∫ cos(k v) dk / π over the band. The score reads it from a table. The Fisher matrix needs it as a sum of
cosines, each of which splits into a factor for each of the two points.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lyatoolkit.core.constants import Array

from .bins import Bins

TABLE_PHASE = 0.17  # radians between tabulated separations, at the highest k
HIGHEST_TABLE_PHASE = 1.5 * TABLE_PHASE  # covers every chunk that shares a table, since their steps are within √2
SPARE_ROWS = 4  # a separation is interpolated between so many
RADIANS_PER_POINT = 3.6  # of the phase k v across a band, for each point of the quadrature
SPARE_POINTS = 2


class BandTable(NamedTuple):
    """ξ at separations of 0, 1, 2, … times `step` km/s, as band × separation."""

    step: float
    correlation: Array


class BandWaves(NamedTuple):
    """ξ(v − v′) = Σ weight × (cos kv cos kv′ + sin kv sin kv′), over a few values of k in each band.

    `cos` and `sin` are k × velocity × band, and `weights` is k × band. All are in single precision.
    """

    cos: Array
    sin: Array
    weights: Array


def band_table(bins: Bins, bands: int, length: float) -> BandTable:
    """The table for at least the first `bands` bands, out to at least `length` km/s."""
    longest_step = TABLE_PHASE / bins.k_edges[bands]
    # Many chunks share a table, since its step is rounded down to a power of √2 and its size up to a power of 2.
    step = 2 ** (np.floor(2 * np.log2(longest_step)) / 2)
    size = 2 ** int(length / step + SPARE_ROWS).bit_length()
    return BandTable(step, _correlations(bins, step, size))


def band_waves(k_edges: Array, velocity: Array) -> BandWaves:
    """The waves at each `velocity` in km/s, for a Gauss–Legendre quadrature of each band between `k_edges`."""
    widths = np.diff(k_edges)
    count = math.ceil(widths.max() * np.ptp(velocity) / RADIANS_PER_POINT) + SPARE_POINTS
    points, weights = _quadrature(count)
    k = k_edges[:-1] + np.outer(points, widths)
    phases = velocity.astype(np.float32)[:, None] * k.astype(np.float32)[:, None, :]
    return BandWaves(np.cos(phases), np.sin(phases), np.outer(weights, widths / np.pi).astype(np.float32))


@lru_cache(12)
def _correlations(bins: Bins, step: float, size: int) -> Array:
    edges = bins.k_edges[bins.k_edges < HIGHEST_TABLE_PHASE / step]
    separation = step * np.arange(size)[:, None]
    up_to_edge = edges / np.pi * np.sinc(separation * edges / np.pi)  # sin(k v) / (π v), the integral from k = 0
    return np.ascontiguousarray(np.diff(up_to_edge).T, np.float32)


@lru_cache(64)
def _quadrature(count: int) -> tuple[Array, Array]:
    """Gauss–Legendre points and weights from 0 to 1."""
    points, weights = np.polynomial.legendre.leggauss(count)
    return (points + 1) / 2, weights / 2
