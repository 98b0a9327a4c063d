"""Cutting each spectrum's forest out, masked and ready for the survey's continuum fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from lyatoolkit.continuum.supplied import SuppliedContinua, continuum_of, is_true_continuum
from lyatoolkit.core.constants import LYA, Array, Curve, Id
from lyatoolkit.core.errors import Dropped, Unusable
from lyatoolkit.core.resolution import Resolution
from lyatoolkit.core.sample import sort_out
from lyatoolkit.core.spectrum import Spectrum

from .masks import Masks
from .noise_fit import side_band_stretches
from .survey_fit import ForestPixels


class Quasar(NamedTuple):
    """What a forest carries past the fit. `masks` names those that had anything for it."""

    id: Id
    z: float
    resolution: Resolution | None
    ra: float
    dec: float
    spectrograph: int | None
    has_true_continuum: bool
    masks: list[str]
    halves: Array | None  # masked, and still in units of flux


class Cutouts(NamedTuple):
    """The forests of one batch. `pixels` is None if every spectrum was dropped.

    `side_bands` has the stretches of their side bands, which help to calibrate the noise.
    """

    quasars: list[Quasar]
    pixels: ForestPixels | None
    dropped: list[Dropped]
    side_bands: Array


@dataclass(frozen=True, kw_only=True)
class Cutter:
    """The options of `extract_deltas` that concern one spectrum at a time. Call it with a batch."""

    masks: Masks
    mean_flux: Curve | None = None
    rest_range: tuple[float, float] = (1050.0, 1180.0)
    wave_range: tuple[float, float] = (3600.0, 7000.0)
    min_forest_snr: float = 0.3
    min_red_snr: float = 1.0
    min_pixels: int = 50
    keep_bal: bool = False

    def __call__(self, spectra: Sequence[Spectrum], continua: SuppliedContinua | None = None) -> Cutouts:
        kept, dropped = sort_out(partial(self._cut, continua), spectra)
        quasars = [quasar for quasar, _ in kept]
        with_forest = {quasar.id for quasar in quasars if self.rest_range[0] < LYA}
        side_bands = side_band_stretches([one for one in spectra if one.id in with_forest], self.masks)
        if not kept:
            return Cutouts([], None, dropped, side_bands)
        blocks = [block for _, block in kept]
        starts = np.cumsum([0] + [block.shape[1] for block in blocks])
        z = np.array([quasar.z for quasar in quasars])
        return Cutouts(quasars, ForestPixels(starts, z, *np.hstack(blocks)), dropped, side_bands)

    def _cut(self, continua: SuppliedContinua | None, spectrum: Spectrum) -> tuple[Quasar, Array]:
        """A spectrum's forest, as rows of wavelength, flux, inverse variance and shape."""
        z = spectrum.redshift
        # DESI keeps a BAL quasar whose troughs its catalogue lists. A predicted continuum would be misled by them.
        has_own_troughs = continua is None and self.masks.bals is None and "troughs" in spectrum.meta
        self.masks.require_usable(spectrum, self.keep_bal or has_own_troughs)
        bluest, reddest = observed_range(self.rest_range, z, self.wave_range)
        if bluest == reddest:
            raise Unusable("its forest lies outside wave_range, {:g}–{:g} Å".format(*self.wave_range))
        pixels = spectrum.span(bluest, reddest)
        flux, ivar = self.masks.apply(spectrum, pixels)
        self._require_good_data(spectrum, flux, ivar)
        shape, is_true = self._known_shape(spectrum, continua, pixels)

        quasar = Quasar(
            id=spectrum.id,
            z=z,
            resolution=None if spectrum.resolution is None else spectrum.resolution[pixels],
            ra=_angle(spectrum, "ra"),
            dec=_angle(spectrum, "dec"),
            spectrograph=spectrum.meta.get("spectrograph"),
            has_true_continuum=is_true,
            masks=self.masks.used_on(spectrum),
            halves=self._masked_halves(spectrum, pixels),
        )
        return quasar, np.array([spectrum.wave[pixels], flux, ivar, shape])

    def _masked_halves(self, spectrum: Spectrum, pixels: slice) -> Array | None:
        if spectrum.halves is None:
            return None
        halves = [replace(spectrum, flux=flux, ivar=ivar, halves=None) for flux, ivar in spectrum.halves]
        return np.array([self.masks.apply(half, pixels) for half in halves])

    def _require_good_data(self, spectrum: Spectrum, flux: Array, ivar: Array) -> None:
        if np.count_nonzero(ivar) < self.min_pixels:
            raise Unusable(f"fewer than {self.min_pixels} good forest pixels")
        if _mean_snr(flux, ivar) < self.min_forest_snr:
            raise Unusable(f"forest S/N below {self.min_forest_snr:g}")
        red = spectrum.span(LYA * (1 + spectrum.redshift), np.inf)
        if _mean_snr(spectrum.flux[red], spectrum.ivar[red]) < self.min_red_snr:
            raise Unusable(f"S/N redward of Lyα below {self.min_red_snr:g}")

    def _known_shape(self, spectrum: Spectrum, continua: SuppliedContinua | None, pixels: slice) -> tuple[Array, bool]:
        """The factors of the expected flux that need no fit, and whether the continuum is a mock's true one."""
        wave = spectrum.wave[pixels]
        shape, is_true = np.ones(len(wave)), False
        if continua is not None:
            shape = continuum_of(spectrum, continua, pixels)
            if not np.all(shape > 0) and np.all(shape[spectrum.good[pixels]] > 0):  # files have none in their gaps
                shape = np.interp(wave, wave[shape > 0], shape[shape > 0])
            if not np.all(shape > 0):
                raise Unusable("its continuum is not known and positive throughout the forest")
            is_true = is_true_continuum(spectrum, shape, pixels)

        if self.mean_flux is not None:
            shape = shape * self.mean_flux(wave / LYA - 1)
        elif is_true and spectrum.truth and spectrum.truth.mean_flux:
            in_forest = wave < LYA * (1 + spectrum.redshift)
            shape = shape * np.where(in_forest, spectrum.truth.mean_flux(wave / LYA - 1), 1)
        return shape, is_true


def observed_range(rest_range: tuple[float, float], z: float, wave_range: tuple[float, float]) -> tuple[float, float]:
    """Where a quasar's `rest_range` is observed, as far as that lies within `wave_range`. All are in Å."""
    shortest, longest = wave_range
    low, high = (min(max(rest * (1 + z), shortest), longest) for rest in rest_range)
    return low, high


def _angle(spectrum: Spectrum, name: str) -> float:
    """A coordinate in degrees; 0 where it is unknown, as delta files have it."""
    degrees = spectrum.meta.get(name)
    return 0.0 if degrees is None or np.isnan(degrees) else degrees


def _mean_snr(flux: Array, ivar: Array) -> float:
    """The mean S/N of the good pixels; NaN, which passes any cut, where nothing was measured."""
    count = np.count_nonzero(ivar)
    return float(flux @ np.sqrt(ivar) / count) if count else np.nan
