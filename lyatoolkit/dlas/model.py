"""What the search expects of a spectrum, in bins that are fixed in the quasar's frame: continuum, forest, absorbers."""

from functools import cache
from itertools import product

import numpy as np

from lyatoolkit import published
from lyatoolkit.core.constants import C_KMS, LYA, Array
from lyatoolkit.p1d.fiducial import MEAN_TAU, fiducial_power
from lyatoolkit.physics.absorbers import hcd_transmission

BIN = 240.0  # km/s
EDGES = np.exp(np.arange(np.log(1030), np.log(1290), BIN / C_KMS))  # rest Å
REST = np.sqrt(EDGES[1:] * EDGES[:-1])
IN_FOREST = REST < LYA
SCANNED = slice(int(np.searchsorted(REST, 1235)))  # the bins that say anything of an absorber

# An absorber may lie at every half bin, and have any of these column densities.
PLACES = REST[0] * np.exp(np.arange(2 * SCANNED.stop) * BIN / 2 / C_KMS)  # rest Å
SEARCHED = (1035.0, 1210.0)  # rest Å
LOG_COLUMNS = np.linspace(19.3, 22.5, 33)
PASSED = np.linspace(0, 1, 13) ** 1.6  # shares of the light, for which the likelihood is tabulated
NOTHING_ABSORBED = 0.995
WITHIN_A_BIN = np.array([-1, 0, 1]) / 3

# The forest's transmission in a bin has a beta distribution, with the published mean and the variance of DESI's P1D.
LEVELS = np.linspace(0, 1, 15)
TABULATED_Z = np.arange(1.0, 6.0, 0.02)
MOST_VARIANCE = 0.7  # of the most that a transmission with that mean can have
BLENDED_SHARE = 0.01  # of the bins, which hold strong or blended lines of any depth

# The continuum is eBOSS's mean and modes, with smooth bumps on top: their spacing in Å, their size, and where they lie.
BUMPS = ((20, 0.05, (1020, 1300)), (4, 0.12, (1204, 1248)))
LEVEL_SCATTER = 0.5
FOREST_LEVEL_SCATTER = 0.15


@cache
def continuum_basis() -> tuple[Array, Array]:
    """The mean continuum in each bin, and rows that, times unit normal numbers, are its usual changes."""
    table = published.table("eboss_components")
    mean, *modes = (np.interp(REST, table["wave"], table[name]) for name in table.colnames[1:])
    modes += [LEVEL_SCATTER * mean, FOREST_LEVEL_SCATTER * mean * np.interp(REST, [1190, 1216], [1, 0])]
    for spacing, size, (low, high) in BUMPS:
        modes += [size * mean * np.exp(-(((REST - centre) / spacing) ** 2)) for centre in range(low, high, spacing)]
    return mean, np.array(modes)


def forest_statistics(z_quasar: float) -> tuple[Array, Array, Array]:
    """In each bin: the forest's mean transmission, its variance, and the chance of each of `LEVELS`."""
    rows = np.searchsorted(TABULATED_Z[:-1], REST * (1 + z_quasar) / LYA - 1)
    mean, variance, chances = (values[np.where(IN_FOREST, rows, 0)] for values in _forest_table())
    return mean, variance, chances


def transmission(place: float, log_column: float) -> Array:
    """The share of the light in each bin that passes an absorber whose Lyα lies at that rest wavelength."""
    return hcd_transmission(REST, place / LYA - 1, log_column)


@cache
def profile_rows() -> Array:
    """Each absorber's profile as fractional places in `PASSED`: a row for each column density and each half bin."""
    offsets = np.arange(1 - SCANNED.stop, SCANNED.stop)[:, None] + WITHIN_A_BIN
    profiles = []
    for log_column, half in product(LOG_COLUMNS, (0, 0.5)):
        wave = LYA * np.exp((offsets - half) * BIN / C_KMS)
        profiles.append(hcd_transmission(wave, 0, log_column).mean(axis=1))
    passed = np.array(profiles)
    return np.interp(np.where(passed > NOTHING_ABSORBED, 1, passed), PASSED, np.arange(len(PASSED)))


@cache
def _forest_table() -> tuple[Array, Array, Array]:
    """Those statistics at each of `TABULATED_Z`. The forest is so thin at the first that it stands for the red side."""
    from scipy.stats import beta

    k = np.linspace(1e-4, 0.1, 500)
    window = np.sinc(k * BIN / (2 * np.pi)) ** 2
    mean = np.exp(-MEAN_TAU[0] * (1 + TABULATED_Z) ** MEAN_TAU[1])
    variance = mean**2 * (fiducial_power(k, TABULATED_Z[:, None]) @ window) * (k[1] - k[0]) / np.pi
    variance = np.minimum(variance, MOST_VARIANCE * mean * (1 - mean))
    size = (mean * (1 - mean) / variance - 1)[:, None]
    between_levels = np.concatenate([[0], (LEVELS[1:] + LEVELS[:-1]) / 2, [1]])
    chances = np.diff(beta.cdf(between_levels, size * mean[:, None], size * (1 - mean[:, None])))
    return mean, variance, (1 - BLENDED_SHARE) * chances + BLENDED_SHARE / len(LEVELS)
