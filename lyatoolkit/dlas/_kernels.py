"""The compiled loops of the search for damped absorbers."""

import numpy as np

from lyatoolkit.core.compiling import compiled
from lyatoolkit.core.constants import Array

ODD_BIN = 1e-4  # the likelihood that a bin keeps however badly it fits, so that one spike decides nothing
FARTHEST = 30.0  # σ², beyond which a term of the sum is nothing


@compiled(fastmath=True)
def log_likelihoods(
    flux: Array, variance: Array, chances: Array, levels: Array, passed: Array, scatter: float
) -> Array:
    """ln likelihood of each bin's flux, for each share that an absorber might have `passed`.

    `flux` is over the continuum, and a bin whose `variance` is 0 is masked. The forest's own transmission is one of
    `levels`, with each bin's `chances`.
    """
    table = np.zeros((len(passed), len(flux)), np.float32)
    for place in range(len(flux)):
        if variance[place] > 0:
            for row in range(len(passed)):
                precision = 1 / (variance[place] + (scatter * passed[row]) ** 2)
                total = 0.0
                for level in range(len(levels)):
                    distance = (flux[place] - passed[row] * levels[level]) ** 2 * precision
                    if distance < FARTHEST:
                        total += chances[place, level] * np.exp(-0.5 * distance)
                table[row, place] = np.log(total * np.sqrt(precision) + ODD_BIN)
    return table


@compiled(fastmath=True)
def slide(table: Array, rows: Array) -> Array:
    """The sum of the `table` along each profile, centred on each bin in turn, as profile × bin.

    `rows` has each profile's fractional row of the table, at offsets from one length of it before to one after.
    """
    bins = table.shape[1]
    sums = np.zeros((len(rows), bins), np.float32)
    for profile in range(len(rows)):
        for offset in range(1 - bins, bins):
            row = rows[profile, offset + bins - 1]
            lower = int(row)
            if lower < len(table) - 1:
                first, end = max(-offset, 0), min(bins - offset, bins)
                share = np.float32(row - lower)
                below, above = (
                    table[lower, first + offset : end + offset],
                    table[lower + 1, first + offset : end + offset],
                )
                into = sums[profile, first:end]
                for place in range(end - first):
                    into[place] += below[place] + share * (above[place] - below[place])
    return sums
