"""What a real forest has besides diffuse hydrogen: thick absorbers, outflows and metals."""

from functools import cache

import numpy as np

from lyatoolkit.core.constants import C_KMS, LYA, Array
from lyatoolkit.physics.absorbers import (
    BAL_LINES,
    LOG_COLUMN_RANGE,
    hcd_transmission,
    incidence,
    log_column_density,
    trough_ranges,
)

from .cells import CELL, CELLS_PER_PEAK

LOWEST_Z = 1.8  # an absorber further blue leaves nothing on the detector

BAL_SHARE = 0.16
MOST_TROUGHS = 3
# A trough's least outflow velocity, and its width beyond the narrowest, are exponential with these means. In km/s.
MEAN_OUTFLOW = 6000
FASTEST_OUTFLOW = 20_000
MEAN_EXTRA_WIDTH = 1800
NARROWEST_TROUGH = 600
WIDEST_TROUGH = 5000
TROUGH_DEPTHS = (0.25, 0.9)

# Silicon's optical depth over hydrogen's in the same gas. These are illustrative, not measured.
METALS = {1206.50: 0.012, 1193.29: 0.003, 1190.42: 0.002, 1260.42: 0.002}
DARKEST = 1e-6  # a lower transmission counts as this, so that its optical depth is finite


def draw_hcds(z_quasar: float, rng: np.random.Generator) -> Array:
    """The high-column-density systems in front of a quasar, as rows of redshift and log₁₀ column density."""
    # The incidence is below 1, so it is the chance of keeping a candidate of which there is one per unit of redshift.
    candidates = rng.uniform(LOWEST_Z, z_quasar, rng.poisson(z_quasar - LOWEST_Z))
    z = np.sort(candidates[rng.random(len(candidates)) < incidence(candidates)])
    share_below, log_columns = _column_distribution()
    return np.column_stack([z, np.interp(rng.random(len(z)), share_below, log_columns)])


def matched_hcds(z: Array, heights: Array) -> Array:
    """The systems that abundance matching puts in stretches of forest at those redshifts, with densities in σ.

    The densest host one, as many as the incidence asks for, and the denser a stretch, the higher its column density.
    """
    from scipy.special import ndtr

    hosting_share = incidence(z) * (1 + z) * CELL * CELLS_PER_PEAK / C_KMS
    rank = ndtr(-heights) / hosting_share  # 0 for the densest of all, and 1 for the last that hosts one
    hosts = (rank < 1) & (z > LOWEST_Z)
    share_below, log_columns = _column_distribution()
    return np.column_stack([z[hosts], np.interp(1 - rank[hosts], share_below, log_columns)])


def draw_troughs(rng: np.random.Generator) -> Array:
    """A quasar's troughs, as rows of least and greatest outflow velocity in km/s, and depth. Most have none."""
    count = rng.integers(1, MOST_TROUGHS + 1) if rng.random() < BAL_SHARE else 0
    start = np.minimum(rng.exponential(MEAN_OUTFLOW, count), FASTEST_OUTFLOW)
    width = np.minimum(NARROWEST_TROUGH + rng.exponential(MEAN_EXTRA_WIDTH, count), WIDEST_TROUGH)
    depth = rng.uniform(*TROUGH_DEPTHS, count)
    return np.column_stack([start, start + width, depth])


def absorber_transmission(wave: Array, z_quasar: float, hcds: Array, troughs: Array) -> Array:
    """The share of the light that passes the `hcds` and the `troughs`. Each trough is half a sine wave."""
    passed = np.ones(len(wave))
    for z, log_column in hcds:
        passed *= hcd_transmission(wave, z, log_column)

    velocities, depths = troughs[:, :2], troughs[:, 2]
    ranges_by_line = trough_ranges(velocities) * (1 + z_quasar)
    for strength, ranges in zip(BAL_LINES.values(), ranges_by_line, strict=True):
        for (low, high), depth in zip(ranges, depths, strict=True):
            inside = slice(*np.searchsorted(wave, [low, high]))
            passed[inside] *= 1 - strength * depth * np.sin(np.pi * (wave[inside] - low) / (high - low))
    return passed


def metal_transmission(wave: Array, forest: Array) -> Array:
    """The share of the light that passes silicon's lines, in which each cloud of the `forest` absorbs again, weakly."""
    hydrogen_tau = -np.log(np.maximum(forest, DARKEST))
    tau = np.zeros(len(wave))
    for line, share in METALS.items():
        tau += share * np.interp(wave * LYA / line, wave, hydrogen_tau, left=0, right=0)
    return np.exp(-tau)


@cache
def _column_distribution() -> tuple[Array, Array]:
    """The share of the absorbers that lie below each of a grid of log₁₀ column densities, and that grid."""
    from scipy.integrate import cumulative_trapezoid

    log_column = np.linspace(*LOG_COLUMN_RANGE, 601)
    per_log_column = 10 ** (log_column + log_column_density(log_column))  # f dN = N f d ln N
    below = cumulative_trapezoid(per_log_column, initial=0)
    return below / below[-1], log_column
