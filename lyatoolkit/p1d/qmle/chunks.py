"""Cutting a forest into the chunks that the optimal estimator treats as independent."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from lyatoolkit.core.constants import C_KMS, LYA, Array
from lyatoolkit.core.errors import Unusable
from lyatoolkit.core.grids import pixel_velocity, regular_grid
from lyatoolkit.core.resample import ratio
from lyatoolkit.core.resolution import GaussianResolution, Resolution
from lyatoolkit.deltas.forest import Forest
from lyatoolkit.p1d.pixels import FINE_PIXEL, SURVEY_PIXEL, pixels_per_survey_pixel, typical_pixel, usable_pixels

SPLIT_LENGTH = 20_000  # km/s; a forest this long is cut in two
LONGEST = 30_000  # km/s
MOST_PIXELS = 1024  # in a chunk, by default
WIDEST_PHASE = 0.5 * np.pi  # of the highest k in a pixel, up to which fine pixels are joined
MIN_PIXELS = 20

NOISE_SIGMA, NOISE_REACH = 20, 25  # a survey's pixels: the Gaussian that smooths the noise, and where it is cut off
SPIKE_SIGMAS = 3.5  # above the median, from which a pixel's variance is a spike
SIGMA_PER_DEVIATION = 1.4826  # a Gaussian's σ over its median absolute deviation


@dataclass(frozen=True, eq=False)
class Chunk:
    """The good pixels of one stretch of forest.

    They lie on a regular grid that begins at the first of them, at `start` Å, and has steps of `step` in Å, or in
    ln λ if `logarithmic`. `place` counts the steps to each pixel, so it skips the masked ones.
    """

    start: float
    step: float
    logarithmic: bool
    place: Array
    delta: Array
    variance: Array
    resolution: Resolution
    difference: Array | None = None  # between two halves of the exposures, for the cross power

    def wave(self, place: Array | float) -> Array:
        """The wavelength in Å at any place on the grid, whole or not."""
        if self.logarithmic:
            return self.start * np.exp(self.step * place)
        return self.start + self.step * np.array(place)

    def place_of(self, z: Array) -> Array:
        """The place on the grid at which Lyα absorbs at redshift `z`."""
        wave = LYA * (1 + z)
        offset = np.log(wave / self.start) if self.logarithmic else wave - self.start
        return offset / self.step

    def pixel(self, wave: Array) -> Array:
        """The width in km/s of a pixel at `wave`."""
        return pixel_velocity(self.step, wave, self.logarithmic)

    @cached_property
    def centre(self) -> Array:
        """The wavelength in Å halfway along the grid."""
        return self.wave(self.place[-1] / 2)

    @cached_property
    def length(self) -> float:
        """In km/s."""
        return float((self.place[-1] + 1) * self.pixel(self.centre))

    def smoothed_variance(self) -> Array:
        """The variance averaged over neighbouring pixels, except at spikes such as sky lines.

        A pixel's own noise follows its flux, so weights made from that would follow δ.
        """
        median = _quick_median(self.variance)
        deviation = _quick_median(np.abs(self.variance - median))
        usual = self.variance <= median + SPIKE_SIGMAS * SIGMA_PER_DEVIATION * deviation
        total = self._sum_over_neighbours(np.where(usual, self.variance, 0))
        weight = self._sum_over_neighbours(usual)
        return np.divide(total, weight, out=self.variance.copy(), where=usual)

    def _sum_over_neighbours(self, values: Array) -> Array:
        on_grid = np.bincount(self.place, weights=values)  # 0 at the masked places
        kernel = _noise_kernel(round(pixels_per_survey_pixel(float(self.pixel(self.centre)))))
        return np.convolve(on_grid, kernel)[self.place + len(kernel) // 2]


def coarsened(forest: Forest, resolution: Resolution, highest_k: float) -> tuple[Forest, Resolution]:
    """Fine pixels joined into the widest that still hold `highest_k`, so that a chunk can be long and yet cheap.

    A plain mean of equal pixels is one wider pixel, so a Gaussian resolution stays exact.
    """
    pixel = typical_pixel(forest)
    factor = int(min(WIDEST_PHASE / highest_k, SURVEY_PIXEL) / pixel)
    if pixel >= FINE_PIXEL or factor < 2 or not isinstance(resolution, GaussianResolution):
        return forest, resolution
    grid = regular_grid(forest.wave)
    joined, size = grid.place // factor, (grid.place[-1] + 1) // factor
    if size < MIN_PIXELS:
        return forest, resolution

    def mean(values: Array) -> Array:
        return np.bincount(joined, values)[:size] / factor

    good = usable_pixels(forest) & resolution.known()
    offsets = grid.step * (factor * np.arange(size) + (factor - 1) / 2)
    wave = forest.wave[0] * np.exp(offsets) if grid.logarithmic else forest.wave[0] + offsets
    ivar = ratio(factor, mean(ratio(1, forest.ivar)), where=mean(good) == 1)
    difference = None if forest.difference is None else mean(forest.difference)
    coarse = Forest(forest.id, forest.z, wave, mean(good * forest.delta), ivar, ivar, difference=difference)
    return coarse, GaussianResolution(np.interp(wave, forest.wave, resolution.sigma))


def cut_chunks(
    forest: Forest, resolution: Resolution, z_range: tuple[float, float], longest: int | None, cross: bool = False
) -> list[Chunk]:
    """The part of a forest within `z_range`, as chunks of equal length that span at most `longest` pixels."""
    z_low, z_high = z_range
    inside = (forest.wave >= LYA * (1 + z_low)) & (forest.wave <= LYA * (1 + z_high))
    if not inside.any():
        raise Unusable("outside the redshift bins")
    good_rows = np.flatnonzero(usable_pixels(forest) & inside & resolution.known())
    if len(good_rows) < MIN_PIXELS:
        raise Unusable(f"fewer than {MIN_PIXELS} good pixels in the redshift bins")

    grid = regular_grid(forest.wave[good_rows[0] : good_rows[-1] + 1])
    place = grid.place[good_rows - good_rows[0]]
    length = C_KMS * np.log(forest.wave[good_rows[-1]] / forest.wave[good_rows[0]])
    cuts = np.searchsorted(place, _cutting_places(place[-1] + 1, length, longest or MOST_PIXELS))
    chunks = []
    for rows, places in zip(np.split(good_rows, cuts), np.split(place, cuts), strict=True):
        if len(rows) >= MIN_PIXELS:
            chunk = Chunk(
                start=forest.wave[rows[0]],
                step=grid.step,
                logarithmic=grid.logarithmic,
                place=places - places[0],
                delta=forest.delta[rows],
                variance=1 / forest.ivar[rows],
                resolution=resolution[rows],
                difference=forest.difference[rows] if cross and forest.difference is not None else None,
            )
            chunks.append(chunk)
    if not chunks:
        raise Unusable(f"no chunk has {MIN_PIXELS} good pixels")
    return chunks


def _cutting_places(pixels: int, length: float, longest: int) -> Array:
    """Where the second and later chunks start, on a grid of so many `pixels` and that `length` in km/s."""
    fewest = 2 if length >= SPLIT_LENGTH else 1
    count = max(fewest, math.ceil(length / LONGEST), math.ceil(pixels / longest))
    return pixels * np.arange(1, count) // count


@cache
def _noise_kernel(fineness: int) -> Array:
    offsets = np.arange(-NOISE_REACH * fineness, NOISE_REACH * fineness + 1)
    return np.exp(-0.5 * (offsets / (NOISE_SIGMA * fineness)) ** 2)


def _quick_median(values: Array) -> float:
    """The middle value, or the higher of the middle two. On so few values, `np.median` is mostly overhead."""
    return np.sort(values)[len(values) // 2]
