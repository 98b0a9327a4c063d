"""Observing a mock as a real spectrum was observed: on its pixels, with its resolution, its noise and its masks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import scipy

from lyatoolkit.core.constants import C_KMS, LYA, Array, Curve
from lyatoolkit.core.errors import Dropped, Unusable, nothing_left
from lyatoolkit.core.provenance import tag
from lyatoolkit.core.resample import pixel_edges
from lyatoolkit.core.resolution import GaussianResolution, Resolution, ResolutionMatrix
from lyatoolkit.core.sample import Sample, sort_out
from lyatoolkit.core.spectrum import Spectrum

from .matching import Z_RANGE

WIDEST_FINE_PIXEL = 15.0  # km/s
FEWEST_PER_PIXEL = 3  # fine pixels; always an odd number, so that one lies at each pixel's centre
WIDTH_STEP = 1.08  # between the widths of the Gaussians that are blended
PADDING = 512  # fine pixels, so that no light wraps round the ends
LEVEL_RANGE = (1270.0, 1480.0)  # rest Å, over which a mock is made as bright as its model
FEWEST_FOR_LEVEL = 20  # pixels
FAINTEST = 0.05  # of the noise
KEPT_FACTS = ("instrument", "flux_unit", "is_qso", "zwarn", "ra", "dec", "spectrograph")


@dataclass(frozen=True, eq=False, repr=False)
class Models:
    """The spectra of a sample that a mock survey mirrors, one after another and then over again."""

    spectra: Sample[Spectrum]
    dropped: Sequence[Dropped]

    @classmethod
    def of(cls, sample: Sample[Spectrum]) -> Self:
        """Those that have a forest."""
        dropped = [
            item for _, left_out in sample.map(partial(sort_out, _require_forest), "Spectra") for item in left_out
        ]
        unusable = {item.id for item in dropped}
        if len(unusable) == len(sample):
            raise nothing_left("spectrum of like can be mirrored", dropped)
        return cls(sample[[id not in unusable for id in sample.ids]] if dropped else sample, dropped)

    def __len__(self) -> int:
        return len(self.spectra)

    def at(self, positions: Sequence[int]) -> list[Spectrum]:
        """The model of the mock at each of those positions."""
        distinct = sorted({position % len(self) for position in positions})
        loaded = dict(zip(distinct, self.spectra[distinct], strict=True))
        return [loaded[position % len(self)] for position in positions]

    def __repr__(self) -> str:
        return f"{len(self):,} spectra {tag(self.spectra.settings['inputs'])}"


class Mirror:
    """The instrument that recorded one `model` spectrum, up to the observed wavelength `end`."""

    def __init__(self, model: Spectrum, end: float, resolution_error: float) -> None:
        self.model = model
        self.pixels = slice(max(int(np.searchsorted(model.wave, end)), 2))
        self.wave = model.wave[self.pixels]
        self.resolution_error = resolution_error
        edges = pixel_edges(self.wave)
        self.pixel = C_KMS * np.diff(np.log(edges))
        self.per_pixel = max(math.ceil(np.median(self.pixel) / WIDEST_FINE_PIXEL), FEWEST_PER_PIXEL) // 2 * 2 + 1
        steps = np.arange(self.per_pixel * len(self.wave) + 1) / self.per_pixel
        self.fine_edges = np.interp(steps, np.arange(len(edges)), edges)
        self.fine_wave = (self.fine_edges[1:] + self.fine_edges[:-1]) / 2
        self.resolution = None if model.resolution is None else self._stated(model.resolution[self.pixels])

    @property
    def facts(self) -> dict[str, Any]:
        """What a mock's `meta` takes from its model, so that the same cuts and masks apply."""
        meta = self.model.meta
        facts = {name: meta[name] for name in KEPT_FACTS if name in meta}
        return facts | {"sky_lines": meta.get("sky_lines", not self.model.simulated), "mirrors": self.model.id}

    def brightness(self, quasar: Curve, mean_flux: Curve) -> float:
        """The factor that makes a `quasar` as bright as the model: redward of Lyα if that was measured."""
        model = self.model
        used = model.good & (model.rest_wave > LEVEL_RANGE[0]) & (model.rest_wave < LEVEL_RANGE[1])
        used = used if used.sum() >= FEWEST_FOR_LEVEL else model.good
        wave = model.wave[used]
        expected = quasar(wave)
        in_forest = wave < LYA * (1 + model.redshift)
        expected[in_forest] *= mean_flux(wave[in_forest] / LYA - 1)
        weight = np.minimum(model.ivar[used], np.median(model.ivar[used]))
        level = np.average(model.flux[used], weights=weight)
        return float(max(level, FAINTEST * np.median(model.sigma[used])) / np.average(expected, weights=weight))

    def observe(self, light: Array) -> Array:
        """Light on the fine grid, as the pixels record it."""
        if isinstance(self.resolution, ResolutionMatrix):
            return self._through_matrix(light, self.resolution)
        if isinstance(self.resolution, GaussianResolution):
            sigma = (1 + self.resolution_error) * np.maximum(self.resolution.sigma, 0)
            light = _blurred(light, np.repeat(sigma / self.pixel, self.per_pixel) * self.per_pixel)
        return light.reshape(-1, self.per_pixel).mean(axis=1)

    def record(self, light: Array) -> tuple[Array, Array]:
        """The flux without noise, and the model's own inverse variance."""
        return self.observe(light), self.model.ivar[self.pixels]

    def _stated(self, resolution: Resolution) -> Resolution:
        if isinstance(resolution, ResolutionMatrix) and resolution.sampled:
            return ResolutionMatrix(resolution.taps(self.pixel).astype(np.float32))
        return resolution

    def _through_matrix(self, light: Array, matrix: ResolutionMatrix) -> Array:
        """The matrix acts on whole pixels, so it is given only what they can hold: the modes below their Nyquist."""
        rows = np.where(matrix.known()[:, None], matrix.rows, np.arange(matrix.rows.shape[1]) == matrix.half)
        rows = rows / rows.sum(axis=1, keepdims=True)
        variance = np.median(rows @ (np.arange(rows.shape[1]) - matrix.half) ** 2.0)
        excess = ((1 + self.resolution_error) ** 2 - 1) * variance * self.per_pixel**2

        modes, phase = _transform(light)
        window = np.sinc(phase / (2 * np.pi))  # of a fine pixel, which the matrix has too
        kept = phase < np.pi / self.per_pixel
        modes[kept] *= np.exp(-0.5 * excess * phase[kept] ** 2) / window[kept]
        centres = _restored(modes * kept, len(light))[self.per_pixel // 2 :: self.per_pixel]
        padded = replace(matrix, rows=np.pad(rows, [(matrix.half, matrix.half), (0, 0)], "edge"))
        return (padded @ np.pad(centres, matrix.half, "edge"))[matrix.half : len(rows) + matrix.half]


def _require_forest(spectrum: Spectrum) -> None:
    if not Z_RANGE[0] <= spectrum.redshift <= Z_RANGE[1]:
        raise Unusable(f"its redshift is outside {Z_RANGE[0]:g}–{Z_RANGE[1]:g}")
    if not np.any(spectrum.good & (spectrum.rest_wave < LYA)):
        raise Unusable("no forest pixels")


def _blurred(light: Array, sigma: Array) -> Array:
    """Light smoothed by a Gaussian of `sigma` pixels at each place, blended from a few of constant width."""
    if not sigma.any():
        return light
    low, high = max(sigma.min(), sigma.max() / 10), sigma.max()
    widths = np.geomspace(low, high, math.ceil(np.log(high / low) / np.log(WIDTH_STEP)) + 1)
    modes, phase = _transform(light)
    blurred = np.zeros(len(light))
    for width, own in zip(widths, np.eye(len(widths)), strict=True):
        blurred += np.interp(sigma, widths, own) * _restored(modes * np.exp(-0.5 * (width * phase) ** 2), len(light))
    return blurred


def _transform(light: Array) -> tuple[Array, Array]:
    """The Fourier modes of the light with its ends held, and their phases in a fine pixel."""
    size = 2 * scipy.fft.next_fast_len(len(light) // 2 + PADDING + 1, real=True)
    padded = np.pad(light, (PADDING, size - len(light) - PADDING), "edge")
    return scipy.fft.rfft(padded), 2 * np.pi * scipy.fft.rfftfreq(size)


def _restored(modes: Array, size: int) -> Array:
    return scipy.fft.irfft(modes)[PADDING : PADDING + size]
