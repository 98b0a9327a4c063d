"""Cutting a forest into segments on a regular grid, and each segment's power (Karaçaylı et al., eq. 3.8)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..constants import C_KMS, LYA, Array
from ..errors import Unusable
from ..forest.deltas import Forest
from ..resolution import Resolution

# The forest's correlation has died away by these lags (km/s), between which the window correction fades.
WINDOW_FADE = (2500.0, 5000.0)
GRID_TOLERANCE = 0.05  # pixels


@dataclass(frozen=True, eq=False)
class Segment:
    """Masked pixels have δ = 0 and variance 0. `pixel` is in km/s, at the centre of a linear grid."""

    z: float
    pixel: float
    delta: Array
    variance: Array
    resolution: Resolution

    @property
    def masked(self) -> int:
        return len(self.delta) - int(np.count_nonzero(self.variance))

    @cached_property
    def k(self) -> Array:
        return 2 * np.pi * np.fft.rfftfreq(len(self.delta), self.pixel)

    def raw_power(self) -> Array:
        return np.abs(np.fft.rfft(self.delta)) ** 2 * self.pixel / len(self.delta)

    def window_corrected_power(self) -> Array:
        """The raw power as it would be without masks and without ends.

        Both remove pixel pairs, which scales the correlation at each lag by a known factor. Left in,
        that lowers the power and leaks it from large scales to small, where there is little.
        """
        size = len(self.delta)
        transforms = np.fft.rfft([self.delta, self.variance > 0], 2 * size)
        products, pairs = np.fft.irfft(np.abs(transforms) ** 2)[:, :size]
        strength = np.interp(np.arange(size) * self.pixel, WINDOW_FADE, [1, 0])
        correlation = products / np.maximum(pairs[0] + strength * (pairs - pairs[0]), pairs[0] / 4)
        return self.pixel * (2 * np.fft.rfft(correlation).real - correlation[0])

    def noise_power(self, window_corrected: bool) -> float:
        return self.pixel * self.variance.sum() / (len(self.delta) - window_corrected * self.masked)

    def response(self) -> Array:
        return self.resolution.power_response(self.k, self.pixel)


def split_forest(forest: Forest, parts: int, min_pixels: int) -> list[Segment]:
    """Up to `parts` segments with equal numbers of rows, as picca cuts them; fewer if under `min_pixels` each."""
    if forest.resolution is None:
        raise Unusable("no resolution")
    good = np.flatnonzero(forest.ivar > 0)
    if len(good) < min_pixels:
        raise Unusable(f"fewer than {min_pixels} good pixels")
    rows = np.arange(good[0], good[-1] + 1)
    wave, delta, ivar = forest.wave[rows], forest.delta[rows], forest.ivar[rows]
    place, step, logarithmic = _regular_grid(wave)
    # A pixel far outside what absorption and noise allow is a cosmic ray.
    usable = (ivar > 0) & (np.maximum(np.abs(delta) - 8, 0) ** 2 * ivar < 25)

    parts = min(parts, len(rows) // min_pixels)
    segments = []
    for part in np.split(np.arange(len(rows)), len(rows) // parts * np.arange(1, parts)):
        if not (inside := part[usable[part]]).size:
            continue
        values = np.zeros((2, place[part[-1]] - place[part[0]] + 1))
        values[:, place[inside] - place[part[0]]] = delta[inside], 1 / ivar[inside]
        first, last = wave[part[[0, -1]]]
        centre = np.sqrt(first * last) if logarithmic else (first + last) / 2
        pixel = C_KMS * (step if logarithmic else step / centre)
        segments.append(Segment(centre / LYA - 1, pixel, values[0], values[1], forest.resolution[rows[inside]]))
    return segments


def _regular_grid(wave: Array) -> tuple[Array, float, bool]:
    """Each pixel's place on the grid, the step, and whether it is in ln λ. picca leaves masked rows out."""
    candidates = []
    for logarithmic, x in ((False, wave - wave[0]), (True, np.log(wave / wave[0]))):
        steps = np.diff(x)
        single = steps[steps < 1.5 * steps.min()].mean()
        place = np.append(0, np.cumsum(np.rint(steps / single))).astype(int)
        step = x[-1] / place[-1]
        candidates.append((np.abs(x / step - place).max(), place, step, logarithmic))
    misfit, place, step, logarithmic = min(candidates, key=lambda candidate: candidate[0])
    if misfit > GRID_TOLERANCE or place[-1] > 20 * len(wave):
        raise Unusable("its pixels are evenly spaced in neither λ nor log λ")
    return place, step, logarithmic
