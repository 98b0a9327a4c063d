"""The covariance that the fiducial power gives a chunk's pixels, seen through the spectrograph.

A phase is k times the pixel's width, so the Nyquist frequency is at π. Sampled at whole pixels, a mode at one phase
looks just like its alias at 2π less that phase.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from lyatoolkit.core._kernels import squared_transform
from lyatoolkit.core.constants import LYA, Array
from lyatoolkit.p1d.fiducial import Fiducial

from ._kernels import add_near_pairs, cubic_weights, evolving_toeplitz
from .blurring import Blurring
from .chunks import Chunk

TABLE_Z_STEP = 0.02  # between the redshifts at which ξ is tabulated, so that chunks share tables
CHEBYSHEV_POINTS = (-0.92, -0.38, 0.38, 0.92)  # through which a cubic errs least from −1 to 1
FEWEST_LAGS = 2048
LAGS_PER_POINT = 3  # a table is periodic, so it must be much longer than the grid
HAND_OVER = 0.12  # of the Nyquist frequency, on each side of it

PHASES = np.linspace(0, np.pi, 65)  # at which the aliases are corrected for
NEAR_LAGS = 24  # pixels, beyond which that correction has died away
WITH_ALIASES = np.append(PHASES, 2 * np.pi - PHASES)
TO_NEAR_LAGS = np.fft.irfft(np.eye(len(PHASES)))[:, :NEAR_LAGS].copy()  # from power to correlation


class _Table(NamedTuple):
    """The fiducial at one redshift: its `correlation` ξ at each whole lag, and its `_powers` at PHASES."""

    correlation: Array
    powers: Array


class Signal:
    """What R ξ Rᵀ is made from.

    ξ between the grid points a and b depends on their lag, b − a, and on their mean redshift, which goes with a + b.
    It changes slowly with redshift, so at each lag it is a cubic through the tables of four redshifts.
    """

    def __init__(self, chunk: Chunk, blurring: Blurring, fiducial: Fiducial) -> None:
        self._blurring = blurring
        grid_size, dtype = blurring.grid_size, blurring.taps.dtype
        pair_z = chunk.wave(np.arange(2 * grid_size - 1) / 2 - blurring.margin) / LYA - 1  # by a + b
        table_z = _table_redshifts(pair_z.item(0), pair_z.item(-1))
        self._blend = cubic_weights(table_z, pair_z).astype(dtype)
        tables = _tables_for(chunk, fiducial, table_z, grid_size)

        lags = np.abs(np.arange(1 - grid_size, grid_size))
        self._by_lag = np.array([table.correlation[lags] for table in tables], dtype)
        self._missed = _missed_correlation(chunk, blurring.taps, tables) if chunk.resolution.continuous else None

    def matrix(self) -> Array:
        """Its lower triangle, as pixel × pixel in the precision of R."""
        blurring = self._blurring
        signal = blurring.between_pixels(evolving_toeplitz(self._by_lag, self._blend, blurring.width))
        if self._missed is not None:
            # Each pixel's place is `margin` less than its grid point.
            add_near_pairs(signal, blurring.place, self._missed, self._blend[:, 2 * blurring.margin :].copy())
        return signal


def _table_redshifts(low: float, high: float) -> Array:
    """Four different multiples of TABLE_Z_STEP, spread from `low` to `high`."""
    reach = max((high - low) / 2, 2 * TABLE_Z_STEP)
    steps = [round(((low + high) / 2 + reach * point) / TABLE_Z_STEP) for point in CHEBYSHEV_POINTS]
    return TABLE_Z_STEP * np.array(list(accumulate(steps, lambda before, step: max(step, before + 1))))


def _tables_for(chunk: Chunk, fiducial: Fiducial, redshifts: Array, grid_size: int) -> list[_Table]:
    """The table of each redshift. What they depend on is rounded, so that chunks find each other's in the cache."""
    next_power_of_two = 2 ** int(LAGS_PER_POINT * grid_size).bit_length()
    lags = max(FEWEST_LAGS, next_power_of_two)
    pixels = chunk.pixel(LYA * (1 + redshifts))
    return [
        _table(fiducial, round(z, 2), float(f"{pixel:.6g}"), lags)
        for z, pixel in zip(redshifts.tolist(), pixels.tolist(), strict=True)
    ]


@lru_cache(1024)
def _table(fiducial: Fiducial, z: float, pixel: float, lags: int) -> _Table:
    *_, tabulated = _powers(fiducial, z, pixel, np.linspace(0, np.pi, lags // 2 + 1))
    return _Table(np.fft.irfft(tabulated), _powers(fiducial, z, pixel, PHASES))


def _powers(fiducial: Fiducial, z: float, pixel: float, phases: Array) -> Array:
    """Three rows, over the pixel's width: the power of each mode, of its alias, and the blend that ξ is made of."""
    direct, alias = fiducial(np.array([phases, 2 * np.pi - phases]) / pixel, z) / pixel
    # The mode hands over to its alias smoothly, since a kink at the Nyquist frequency would make ξ ring.
    past_nyquist = np.clip((phases / np.pi - 1) / HAND_OVER, -1, 1)
    kept = 0.5 - 0.5 * np.sin(np.pi / 2 * past_nyquist)
    return np.array([direct, alias, kept * direct + (1 - kept) * alias])


def _missed_correlation(chunk: Chunk, taps: Array, tables: Sequence[_Table]) -> Array:
    """What R ξ Rᵀ lacks where the resolution is a continuous kernel, as table × lag.

    That kernel damps a mode and its alias differently, which taps one pixel apart cannot do. The difference is small,
    so the middle pixel stands for all.
    """
    middle = len(taps) // 2
    pixel = float(chunk.pixel(chunk.wave(chunk.place[middle])))
    responses = chunk.resolution[middle : middle + 1].power_response(WITH_ALIASES / pixel, pixel)
    taps_response = squared_transform(taps[middle].astype(float), PHASES)
    # The power that is seen of each mode and its alias, less what the taps make of the blend.
    factors = np.append(responses, -taps_response).reshape(3, -1)
    return (np.array([table.powers for table in tables]) * factors).sum(axis=1) @ TO_NEAR_LAGS
