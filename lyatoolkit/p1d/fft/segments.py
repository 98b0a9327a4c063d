"""Cutting a forest into segments on a regular grid, and each segment's power (Karaçaylı et al., eq. 3.8)."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import scipy

from lyatoolkit.core.constants import LYA, Array
from lyatoolkit.core.errors import Unusable
from lyatoolkit.core.grids import pixel_velocity, regular_grid
from lyatoolkit.core.resolution import Resolution
from lyatoolkit.deltas.forest import Forest
from lyatoolkit.p1d.pixels import FOREST_VARIANCE, usable_pixels

# The forest's correlation has died away by these lags (km/s), between which the window correction fades.
WINDOW_FADE = (2500.0, 5000.0)
MOST_WINDOW_GAIN = 4  # by which that correction may raise a lag that has few pairs
SPIKE = 5.0  # times the usual variance of noise and forest together
DIFFERENCE_K = 0.02  # s/km, below which the exposure difference's power is averaged


@dataclass(frozen=True, eq=False)
class Segment:
    """A stretch of forest with a value at every place of its grid, ready for a Fourier transform.

    Masked pixels have `delta`, `variance` and `difference` 0. The redshift `z`, and the `pixel`'s width in km/s, are
    those of its centre. Each power is in km/s, with a value for each of `k`.
    """

    z: float
    pixel: float
    delta: Array
    variance: Array
    difference: Array
    resolution: Resolution

    @cached_property
    def masked(self) -> int:
        """How many pixels are masked."""
        return len(self.delta) - int(np.count_nonzero(self.variance))

    @property
    def unmasked_share(self) -> float:
        return 1 - self.masked / len(self.delta)

    @cached_property
    def k(self) -> Array:
        """The wavenumber of each mode in s/km, from 0 to the Nyquist frequency."""
        length = self.pixel * len(self.delta)
        return 2 * np.pi / length * np.arange(len(self.delta) // 2 + 1)

    def without_noise_spikes(self) -> "Segment":
        """The segment with its very noisy pixels masked. The transform weights all alike, so masking costs less."""
        ordered = np.sort(self.variance)  # the masked pixels come first
        median = ordered[(len(ordered) + self.masked) // 2]
        limit = SPIKE * (median + FOREST_VARIANCE)
        if ordered[-1] <= limit:
            return self
        keep = self.variance <= limit
        return replace(
            self,
            delta=np.where(keep, self.delta, 0),
            variance=np.where(keep, self.variance, 0),
            difference=np.where(keep, self.difference, 0),
        )

    def raw_power(self) -> Array:
        """The power of δ as it stands, with the noise in it and the spectrograph's blur."""
        return self._periodogram(self.delta)

    def window_corrected_power(self) -> Array:
        """The raw power as it would be without masks and without ends.

        Both remove pixel pairs, which scales the correlation at each lag by a known factor. That is the window matrix
        in the basis in which it is diagonal. Left in, it lowers the power and leaks it from large scales to small.
        """
        # For each lag, Σ δ δ′ and the number of unmasked pairs. The padding keeps pairs from wrapping round the ends.
        size = len(self.delta)
        padded_size = 2 * scipy.fft.next_fast_len(size, real=True)
        transforms = np.fft.rfft([self.delta, self.variance > 0], padded_size)
        products, pairs = np.fft.irfft(np.abs(transforms) ** 2)[:, :size]

        # Short lags are divided by their own number of pairs, and long ones, which are only noise, by that of lag 0.
        strength = np.interp(np.arange(size) * self.pixel, WINDOW_FADE, [1, 0])
        divisor = pairs[0] + strength * (pairs - pairs[0])
        correlation = products / np.maximum(divisor, pairs[0] / MOST_WINDOW_GAIN)

        # P(k) = pixel × Σ ξ cos(k v) over lags of both signs, among which lag 0 counts once.
        return self.pixel * (2 * np.fft.rfft(correlation).real - correlation[0])

    def of_difference(self) -> "Segment":
        """The segment with the exposures' difference in place of δ."""
        return replace(self, delta=self.difference)

    def noise_power(self, window_corrected: bool, from_difference: bool = False) -> float:
        """The level of the white noise in the raw power, or in the `window_corrected` one.

        It comes from the pipeline's variance, unless the exposures' difference is asked for and is not all zero.
        """
        if from_difference and self.difference.any():
            end = max(np.searchsorted(self.k, DIFFERENCE_K), 2)  # at least one mode besides k = 0
            level = self._periodogram(self.difference)[1:end].mean()
        else:
            level = self.pixel * self.variance.mean()
        return level / self.unmasked_share if window_corrected else level

    def response(self) -> Array:
        """The share of each mode's power that the spectrograph and the pixels leave."""
        return self.resolution.power_response(self.k, self.pixel)

    def _periodogram(self, values: Array) -> Array:
        return np.abs(np.fft.rfft(values)) ** 2 * self.pixel / len(values)


def split_forest(forest: Forest, resolution: Resolution, parts: int, min_pixels: int) -> list[Segment]:
    """Up to `parts` segments with equal numbers of rows, as picca cuts them; fewer if under `min_pixels` each."""
    good_rows = np.flatnonzero(forest.ivar > 0)
    if len(good_rows) < min_pixels:
        raise Unusable(f"fewer than {min_pixels} good pixels")
    first, end = good_rows[0], good_rows[-1] + 1
    grid = regular_grid(forest.wave[first:end])
    usable = usable_pixels(forest) & resolution.known()
    parts = min(parts, (end - first) // min_pixels)
    starts = first + (end - first) // parts * np.arange(parts)

    segments = []
    for start, stop in pairwise([*starts, end]):
        rows = start + np.flatnonzero(usable[start:stop])
        if not rows.size:
            continue
        # A file may lack rows, so the segment may have more places than rows.
        places = grid.place[start - first : stop - first] - grid.place[start - first]
        filled = places[rows - start]
        delta, variance, difference = np.zeros((3, places[-1] + 1))
        delta[filled] = forest.delta[rows]
        variance[filled] = 1 / forest.ivar[rows]
        if forest.difference is not None:
            difference[filled] = forest.difference[rows]
        z, pixel = _at_centre(forest.wave[start], forest.wave[stop - 1], grid.step, grid.logarithmic)
        segments.append(Segment(z, pixel, delta, variance, difference, resolution[rows]))
    return segments


def _at_centre(low: float, high: float, step: float, logarithmic: bool) -> tuple[float, float]:
    """The redshift, and the pixel's width in km/s, halfway along a grid from `low` to `high` Å."""
    if logarithmic:
        centre = np.sqrt(low * high)
        log_step = step
    else:
        centre = (low + high) / 2
        log_step = step / centre
    return centre / LYA - 1, pixel_velocity(log_step, centre, logarithmic=True)
