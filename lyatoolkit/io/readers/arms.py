"""Joining a spectrograph's arms for many spectra at once."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lyatoolkit.core.constants import Array
from lyatoolkit.core.resample import SAME_PIXEL, PlacedResolution, coadd, mean_resolution, ratio
from lyatoolkit.core.resolution import ResolutionMatrix
from lyatoolkit.core.spectrum import Spectrum


class Arm(NamedTuple):
    """One arm's wavelengths, and each spectrum's flux, inverse variance and resolution as DESI's diagonals."""

    wave: Array
    flux: Array  # spectrum × pixel
    ivar: Array  # spectrum × pixel
    diagonals: list[Array] | None  # for each spectrum diagonal × pixel; all 0 if that was not read
    main_diagonals: Array | None  # spectrum × pixel, which is always read


class _ArmMatrix(NamedTuple):
    """One spectrum's resolution and weights in one arm, which starts at pixel `first` of the joined spectrum."""

    first: int
    diagonals: Array
    weights: Array


class ArmMatrices(ResolutionMatrix):
    """The arms' matrices, joined only over the pixels that are asked for: a forest is a tenth of a spectrum."""

    size: int
    parts: list[_ArmMatrix]

    def __init__(self, size: int, parts: list[_ArmMatrix], sampled: bool) -> None:
        vars(self).update(size=size, parts=parts, sampled=sampled)  # the parent is frozen, and allows no assignment

    def __len__(self) -> int:
        return self.size

    @cached_property
    def rows(self) -> Array:
        return self[:].rows

    def __getitem__(self, pixels: slice | Array) -> ResolutionMatrix:  # type: ignore[override]
        if isinstance(pixels, slice) and not pixels.step:
            span = range(self.size)[pixels]
            if span:
                return self._joined_over(span)
        return ResolutionMatrix(self.rows[pixels], self.sampled)

    def _joined_over(self, span: range) -> ResolutionMatrix:
        placed = []
        for first, diagonals, weights in self.parts:
            # The arm's own pixels from `low` to `high` lie in the span.
            low = max(span.start - first, 0)
            high = min(span.stop - first, len(weights))
            if low < high:
                margin = len(diagonals)  # a row's wings lie in the neighbouring columns
                start = max(low - margin, 0)
                matrix = ResolutionMatrix.from_diagonals(diagonals[:, start : high + margin], self.sampled)
                place = slice(first + low - span.start, first + high - span.start)
                placed.append(PlacedResolution(place, matrix[low - start : high - start], weights[low:high]))
        joined = placed[0].resolution if len(placed) == 1 else mean_resolution(placed, len(span))
        assert isinstance(joined, ResolutionMatrix)
        return ResolutionMatrix(np.asfortranarray(joined.rows), self.sampled)  # in one piece, so that it compresses


def join_arms(arms: Sequence[Arm], sampled: bool) -> list[Spectrum]:
    """Each spectrum with its arms, bluest first, joined as `coadd` would, but much faster if they lie on one grid.

    `sampled` is as in `ResolutionMatrix`.
    """
    wave, places = _shared_grid(arms)
    rows = range(len(arms[0].flux))
    if places is not None and all(_is_valid(arm) for arm in arms):
        return [_joined_on_grid(arms, row, wave, places, sampled) for row in rows]
    return [_coadded(arms, row, sampled) for row in rows]


def _shared_grid(arms: Sequence[Arm]) -> tuple[Array, list[slice] | None]:
    """The joined wavelengths, and each arm's place among them. There are no places if the arms' pixels are offset."""
    wave = arms[0].wave
    slack = SAME_PIXEL * (wave[1] - wave[0])
    for arm in arms[1:]:
        wave = np.concatenate([wave, arm.wave[arm.wave > wave[-1] + slack]])
    places = []
    for arm in arms:
        first = int(np.searchsorted(wave, arm.wave[0] - slack))
        place = slice(first, first + len(arm.wave))
        if place.stop > len(wave) or not np.allclose(wave[place], arm.wave, rtol=0, atol=slack):
            return wave, None
        places.append(place)
    return wave, places


def _is_valid(arm: Arm) -> bool:
    """Whether every value is finite, as their sum then is, and no inverse variance is negative."""
    return np.isfinite(arm.flux.sum() + arm.ivar.sum()) and arm.ivar.min() >= 0


def _joined_on_grid(arms: Sequence[Arm], row: int, wave: Array, places: list[slice], sampled: bool) -> Spectrum:
    """One spectrum, with each arm copied into its place, and a weighted mean where it overlaps a bluer one."""
    flux, ivar = np.empty(len(wave)), np.empty(len(wave))
    filled = 0  # pixels, from the blue end
    matrices = []
    for place, arm in zip(places, arms, strict=True):
        arm_flux, arm_ivar = arm.flux[row], arm.ivar[row]
        overlap = max(min(filled, place.stop) - place.start, 0)
        shared = slice(place.start, place.start + overlap)
        weighted_sum = flux[shared] * ivar[shared] + arm_flux[:overlap] * arm_ivar[:overlap]
        ivar[shared] += arm_ivar[:overlap]
        flux[shared] = ratio(weighted_sum, ivar[shared])

        own = slice(shared.stop, place.stop)
        flux[own] = arm_flux[overlap:]
        ivar[own] = arm_ivar[overlap:]
        filled = max(filled, place.stop)
        if arm.diagonals is not None:
            matrices.append(_ArmMatrix(place.start, arm.diagonals[row], weights=arm_ivar))
    resolution = ArmMatrices(len(wave), matrices, sampled) if len(matrices) == len(arms) else None
    return Spectrum(wave, flux, ivar, resolution=resolution)


def _coadded(arms: Sequence[Arm], row: int, sampled: bool) -> Spectrum:
    """One spectrum by the general way, which resamples offset arms and masks invalid pixels."""
    parts = []
    for arm in arms:
        matrix = None if arm.diagonals is None else ResolutionMatrix.from_diagonals(arm.diagonals[row], sampled)
        parts.append(Spectrum(arm.wave, arm.flux[row], arm.ivar[row], resolution=matrix))
    return coadd(parts)
