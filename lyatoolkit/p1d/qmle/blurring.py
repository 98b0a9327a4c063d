"""A chunk's resolution matrix R, pixel × grid point, and the products that the estimator takes with it."""

import numpy as np

from lyatoolkit.core.constants import Array

from ._kernels import banded_product, sandwich, transposed_band, without_gaps


class Blurring:
    """Row i of R holds `taps[i]`, from the grid point `place[i]` on. The pixel itself lies `margin` points later.

    A symmetric matrix that is passed in must be filled from the left to `width` entries past its diagonal.
    """

    def __init__(self, taps: Array, place: Array) -> None:
        self.taps, self.place = taps, place
        self.width = taps.shape[1]
        self.margin = self.width // 2
        self.grid_size = place[-1] + self.width
        self._transposed = transposed_band(taps, place, self.grid_size)

        self._by_place, self._by_point = without_gaps(taps, place)
        self._places, self._points = place.astype(np.uint32), np.arange(self.grid_size, dtype=np.uint32)

    def onto_pixels(self, matrix: Array) -> Array:
        """R @ matrix"""
        return banded_product(self.taps, self.place, matrix)

    def onto_grid(self, matrix: Array) -> Array:
        """Rᵀ @ matrix"""
        return banded_product(*self._transposed, matrix)

    def between_pixels(self, symmetric: Array) -> Array:
        """The lower triangle of R @ symmetric @ Rᵀ."""
        return sandwich(self.taps, self.place, symmetric, self._by_place, self._points, self._places)

    def between_points(self, symmetric: Array) -> Array:
        """The lower triangle of Rᵀ @ symmetric @ R."""
        on_line = self._places + np.uint32(self.width - 1)
        return sandwich(*self._transposed, symmetric, self._by_point, on_line, self._points)
