"""The compiled loops behind `rebin` and a resolution matrix's response, which every spectrum goes through."""

import numpy as np

from .compiling import compiled
from .constants import Array


@compiled()
def sum_overlaps(wave: Array, flux: Array, ivar: Array, edges: Array) -> Array:
    """Three rows with a value for each bin: the width that good pixels cover, and their flux and variance over it."""
    bins, last_pixel = len(edges) - 1, len(wave) - 1
    sums = np.zeros((3, bins))
    first_bin = 0
    for pixel in range(len(wave)):
        if not ivar[pixel] > 0:
            continue
        # A pixel at either end borrows the step that its neighbour has.
        this, following = max(pixel, 1), min(pixel + 1, last_pixel)
        step_before = wave[this] - wave[this - 1]
        step_after = wave[following] - wave[following - 1]
        # Next to a gap in the grid, a pixel is no wider than its other neighbour suggests.
        reach = 0.75 * min(step_before, step_after)
        low = wave[pixel] - min(step_before / 2, reach)
        high = wave[pixel] + min(step_after / 2, reach)

        while first_bin < bins and edges[first_bin + 1] <= low:
            first_bin += 1
        for target in range(first_bin, bins):
            if edges[target] >= high:
                break
            overlap = min(high, edges[target + 1]) - max(low, edges[target])
            if overlap > 1e-6 * reach:
                sums[0, target] += overlap
                sums[1, target] += overlap * flux[pixel]
                sums[2, target] += overlap**2 / ivar[pixel]
    return sums


@compiled(fastmath=True)
def squared_transform(row: Array, phases: Array) -> Array:
    """|Σ row[n] exp(i n phase)|² at each phase, by Horner's rule."""
    turn = np.exp(1j * phases)
    total = np.zeros_like(turn)
    for value in row:
        for n in range(len(turn)):
            total[n] = total[n] * turn[n] + value
    return total.real**2 + total.imag**2
