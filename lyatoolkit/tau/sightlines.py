"""Flux over continuum along each quasar's forest, masked and ready to be binned."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lyatoolkit.continuum.supplied import SuppliedContinua, continuum_of, is_unusual
from lyatoolkit.core.constants import LYA, Array, Id
from lyatoolkit.core.errors import Dropped, Unusable
from lyatoolkit.core.resample import ratio
from lyatoolkit.core.sample import sort_out
from lyatoolkit.core.spectrum import R_BAND, Spectrum
from lyatoolkit.deltas.masks import Masks

WIDEST = (1040.0, 1200.0)  # rest Å


class Pixels(NamedTuple):
    """The pixels of one forest."""

    wave: Array
    transmission: Array
    noise: Array  # the variance of the transmission; infinite where masked
    continuum_error: Array  # fractional
    absorbed: Array  # the share of the light that catalogued DLAs take


class Sightline(NamedTuple):
    """One quasar's forest, and the facts that the cuts ask for. `masks` names those that had anything for it."""

    id: Id
    z: float
    snr: float
    unmasked_bal: bool
    unusual: bool  # by its continuum's model
    simulated: bool
    masks: list[str]
    block: Array  # a row for each field of Pixels; one array is quicker to store than five

    @property
    def wave(self) -> Array:
        """In observed Å."""
        return Pixels(*self.block).wave

    def between(self, low: float, high: float) -> Pixels:
        """The pixels from one observed wavelength to another."""
        start, stop = np.searchsorted(self.wave, (low, high))
        return Pixels(*self.block[:, start:stop])


def read_sightlines(
    masks: Masks, spectra: Sequence[Spectrum], continua: SuppliedContinua
) -> tuple[list[Sightline], list[Dropped]]:
    """The sightlines of one batch, and the spectra that give none."""

    def sightline(spectrum: Spectrum) -> Sightline:
        return over_continuum(undivided(spectrum, masks), continuum_of(spectrum, continua, _span(spectrum)), continua)

    return sort_out(sightline, spectra)


def undivided(spectrum: Spectrum, masks: Masks) -> Sightline:
    """A spectrum's masked forest, with its flux still in place of the transmission."""
    span = _span(spectrum)
    masks.require_usable(spectrum, keep_bal=True)
    flux, ivar = masks.apply(spectrum, span)
    if not ivar.any():
        raise Unusable("no forest pixels")
    wave = spectrum.wave[span]
    pixels = Pixels(
        wave=wave,
        transmission=flux,
        noise=np.where(ivar > 0, ratio(1, ivar), np.inf),
        continuum_error=np.zeros(len(wave)),
        absorbed=1 - masks.dla_transmission(spectrum, wave),
    )
    used = masks.used_on(spectrum)
    return Sightline(
        id=spectrum.id,
        z=spectrum.redshift,
        snr=_snr(spectrum),
        unmasked_bal=bool(spectrum.meta.get("bal")) and "BALs" not in used,
        unusual=False,
        simulated=spectrum.simulated,
        masks=used,
        block=np.array(pixels),
    )


def over_continuum(sightline: Sightline, continuum: Array, continua: SuppliedContinua) -> Sightline:
    """An `undivided` sightline over its `continuum`, which has the values of its own among the `continua`."""
    pixels = Pixels(*sightline.block)
    good = np.isfinite(pixels.noise) & np.isfinite(continuum)
    if not good.any() or np.any(continuum[good] <= 0):
        raise Unusable("its continuum is not positive throughout the forest")
    continuum = np.where(good, continuum, 1)
    divided = pixels._replace(
        transmission=np.where(good, pixels.transmission / continuum, 0),
        noise=np.where(good, pixels.noise / continuum**2, np.inf),
        continuum_error=np.where(good, _continuum_sigma(continua, sightline.id, pixels.wave) / continuum, 0),
    )
    return sightline._replace(unusual=is_unusual(continua, sightline.id), block=np.array(divided))


def _span(spectrum: Spectrum) -> slice:
    return spectrum.span(*(rest * (1 + spectrum.redshift) for rest in WIDEST))


def _continuum_sigma(continua: SuppliedContinua, id: Id, wave: Array) -> Array | float:
    """A continuum's own error in flux units, or 0 if it states none."""
    if isinstance(continua, str) or not getattr(continua[id], "sigma", None):
        return 0.0
    return continua[id].sigma(wave)


def _snr(spectrum: Spectrum) -> float:
    """The median S/N of a pixel in the r band, or redward of Lyα if the spectrum lacks that band."""
    snr = spectrum.snr(*R_BAND)
    return spectrum.snr(LYA * (1 + spectrum.redshift), np.inf) if np.isnan(snr) else snr
