"""The spectrograph's response: a banded matrix (DESI) or a Gaussian width (SDSS).

Both kinds can say how much they damp the power at each k, and can give their "taps": for each pixel, the weights with
which it mixes the light of its neighbours. The optimal estimator works with taps.
"""

import math
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Self

import numpy as np

from . import arguments
from .constants import Array
from .errors import LyaError

MAX_SIGMA = 1000.0  # km/s; a larger number is a resolving power given by mistake
FITTED_PHASES = np.linspace(0, 0.86 * np.pi, 40)  # k × the pixel's width, over which taps follow a continuous kernel
NARROW_TAPS, WIDE_TAPS = 7, 22  # on each side of the pixel
WIDEST_FOR_NARROW_TAPS = 1.8  # the σ of a Gaussian, in pixels
TAPS_AT_ONCE = 5  # the compiled loops take so many in each pass


@dataclass(frozen=True, eq=False)
class ResolutionMatrix:
    """A banded matrix: `rows[i, half + d]` is the response of pixel i to light at pixel i + d, pixel window included.

    `sampled` says that each row samples a continuous kernel, as in mocks. Its transform then aliases
    unless it is interpolated first; the rows of a real extraction are exact as they stand.
    """

    rows: Array
    sampled: bool = False

    def __post_init__(self) -> None:
        if self.rows.ndim != 2 or self.rows.shape[1] % 2 == 0:
            raise LyaError(f"a resolution matrix needs an odd number of diagonals, not {self.rows.shape}")

    @classmethod
    def from_diagonals(cls, diagonals: Array, sampled: bool = False, wrapped: bool = False) -> Self:
        """From DESI's storage, in which `diagonals[half - d, j]` is R[j - d, j]. See `diagonals` for `wrapped`."""
        bands = np.asarray(diagonals, np.float32)[::-1]
        if not wrapped:  # which only our own files are, and they have no holes
            bands = _without_holes(bands)
        return cls(_shear(bands, +1, wrapped).T, sampled)

    def diagonals(self, wrapped: bool = False) -> Array:
        """The matrix in DESI's storage.

        That has no place for the wings of the end rows that reach past the spectrum. If `wrapped`, they go into
        its unused corners, so that nothing is lost.
        """
        return _shear(self.rows.T, -1, wrapped)[::-1]

    @property
    def half(self) -> int:
        """How many pixels a row reaches on each side."""
        return self.rows.shape[1] // 2

    @property
    def continuous(self) -> bool:
        """Whether the response is known between whole pixels too."""
        return self.sampled

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, pixels: slice | Array) -> Self:
        return type(self)(self.rows[pixels], self.sampled)

    def __matmul__(self, flux: Array) -> Array:
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(flux, self.half), self.rows.shape[1])
        return np.einsum("id,id->i", self.rows, windows)

    def known(self) -> Array:
        """Whether each pixel has a response."""
        return self.rows @ np.ones(self.rows.shape[1], self.rows.dtype) > 0  # which is quicker than a sum over so few

    def power_response(self, k: Array, pixel: float) -> Array:
        """The factor by which the mean row multiplies power at `k` (s/km), for pixels of `pixel` km/s."""
        from ._kernels import squared_transform

        samples_per_pixel = 2 if self.sampled else 1
        return squared_transform(self._mean_row, np.asarray(k * pixel / samples_per_pixel, float))

    def taps(self, pixel: Array) -> Array:
        """Rows on whole pixels that sum to 1, and respond as these do below the Nyquist frequency."""
        if self.sampled:
            rows = _on_half_pixels(self.rows) @ _half_pixels_to_taps(self.half)
        else:
            margin = (_tap_count(self.rows.shape[1]) - self.rows.shape[1]) // 2
            rows = np.zeros((len(self), self.rows.shape[1] + 2 * margin))
            rows[:, margin : margin + self.rows.shape[1]] = self.rows
        return rows / rows.sum(axis=1, keepdims=True)

    @cached_property
    def _mean_row(self) -> Array:
        row = self.rows.mean(axis=0, dtype=float)
        if self.sampled:
            row = _on_half_pixels(row)
        return row / row.sum()


@dataclass(frozen=True, eq=False)
class GaussianResolution:
    """A Gaussian of `sigma` km/s at each pixel. The pixel window comes on top of it."""

    sigma: Array

    continuous = True

    def __len__(self) -> int:
        return len(self.sigma)

    def __getitem__(self, pixels: slice | Array) -> Self:
        return replace(self, sigma=self.sigma[pixels])

    def known(self) -> Array:
        """Whether each pixel has a response."""
        return self.sigma >= 0

    def power_response(self, k: Array, pixel: float) -> Array:
        """The factor by which the mean Gaussian and pixels of `pixel` km/s multiply power at `k` (s/km)."""
        gaussian = np.exp(-((k * self.sigma.mean()) ** 2))
        pixel_window = np.sinc(k * pixel / (2 * np.pi)) ** 2
        return gaussian * pixel_window

    def taps(self, pixel: Array) -> Array:
        """Rows on whole pixels of `pixel` km/s that sum to 1, and respond as it does below the Nyquist frequency."""
        width = self.sigma / pixel
        half = NARROW_TAPS if np.median(width) < WIDEST_FOR_NARROW_TAPS else WIDE_TAPS
        gaussian = np.exp(-0.5 * np.outer(width**2, FITTED_PHASES**2))
        pixel_window = np.sinc(FITTED_PHASES / (2 * np.pi))
        rows = (gaussian * pixel_window) @ _tap_fitter(half).real
        return rows / rows.sum(axis=1, keepdims=True)


Resolution = ResolutionMatrix | GaussianResolution


def as_resolution(value: Any, size: int) -> Resolution | None:
    """The resolution of `size` pixels, from a Gaussian σ in km/s, DESI's diagonals (diagonal × pixel), or None."""
    if value is None:
        return None
    if not isinstance(value, Resolution):
        array = arguments.numbers(value, "resolution", "km/s")
        if array.ndim == 2:
            value = ResolutionMatrix.from_diagonals(array)
        elif array.ndim == 0:
            value = GaussianResolution(np.full(size, as_sigma(value)))
        elif array.ndim == 1 and np.any((array >= 0) & (array <= MAX_SIGMA)):
            value = GaussianResolution(array)
        else:
            raise arguments.wrong(value, "resolution", f"a σ from 0 to {MAX_SIGMA:g} km/s, or a matrix")
    if len(value) != size:
        raise LyaError(f"the resolution has {len(value)} pixels and the wavelengths {size}")
    return value


def as_sigma(value: Any) -> float:
    """One Gaussian width in km/s, given as the argument `resolution`."""
    return arguments.number(value, "resolution (the σ of the line-spread function)", 0, MAX_SIGMA, "km/s")


def _tap_count(needed: int) -> int:
    """The fewest taps that hold `needed`, are odd in number, and fill whole passes of the compiled loops."""
    passes = math.ceil(needed / TAPS_AT_ONCE)
    if passes % 2 == 0:
        passes += 1
    return passes * TAPS_AT_ONCE


def _without_holes(bands: Array) -> Array:
    """DESI DR1's coadds have 0 in every diagonal at a masked pixel, which cuts into the rows of its good neighbours.

    The response changes slowly along a spectrum, so each diagonal is interpolated across.
    """
    is_hole = ~bands.any(axis=0)
    if not is_hole.any() or is_hole.all():
        return bands
    holes, intact = np.flatnonzero(is_hole), np.flatnonzero(~is_hole)
    filled = bands.copy()
    for band in filled:
        band[holes] = np.interp(holes, intact, band[intact])
    return filled


def _shear(bands: Array, sign: int, wrapped: bool) -> Array:
    """Slide each band by its offset. Unless `wrapped`, the nearest entry stands in past the ends."""
    count, size = bands.shape
    half = count // 2
    padded = np.pad(bands, ((0, 0), (half, half)), mode="wrap" if wrapped else "edge")
    starts = [half + sign * (band - half) for band in range(count)]
    return np.stack([padded[band, start : start + size] for band, start in enumerate(starts)])


def _on_half_pixels(rows: Array) -> Array:
    """The rows interpolated to half pixels. A kernel's logarithm is nearly a parabola, which a spline follows well."""
    logarithm = np.log(np.maximum(rows, 1e-12 * rows.max(), dtype=float))
    return np.exp(logarithm @ _spline_to_half_pixels(rows.shape[-1]).T)


@cache
def _spline_to_half_pixels(size: int) -> Array:
    """The matrix that takes `size` values to a spline through them, at whole and half pixels."""
    from scipy.interpolate import make_interp_spline

    spline = make_interp_spline(np.arange(size), np.eye(size), k=min(3, size - 1))
    return spline(np.arange(2 * size - 1) / 2)


@cache
def _tap_fitter(half: int) -> Array:
    """The least-squares map from a response at FITTED_PHASES to 2 × `half` + 1 taps: the real part of a product."""
    phases = np.outer(FITTED_PHASES, np.arange(-half, half + 1))
    design = np.vstack([np.cos(phases), np.sin(phases)])
    from_real, from_imaginary = np.split(np.linalg.pinv(design, rcond=1e-4).T, 2)
    return from_real - 1j * from_imaginary


@cache
def _half_pixels_to_taps(half: int) -> Array:
    """The matrix that takes a kernel on half pixels, out to `half` whole ones, to taps with the same response."""
    offsets = np.arange(-2 * half, 2 * half + 1) / 2
    responses = np.exp(1j * np.outer(offsets, FITTED_PHASES))
    return (responses @ _tap_fitter(NARROW_TAPS if half <= NARROW_TAPS else WIDE_TAPS)).real
