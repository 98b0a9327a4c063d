"""Scoring continua on real survey quasars, which needs no true continuum.

In a rest band, r = Σ (flux / mean flux) / Σ continuum. The scatter is the mean of |ln r − its median| over
1070–1160 Å, and the shape is the median of r in another band over r in that one.
"""

import numpy as np

from lyatoolkit.core.constants import LYA
from lyatoolkit.measurement.ratios import published_mean_flux

BANDS = [(1070, 1160), (1040, 1070), (1160, 1185), (1185, 1200)]


def band_pixels(spectrum, low, high):
    return spectrum.good & (spectrum.rest_wave > low) & (spectrum.rest_wave < high) & (spectrum.wave > 3620)


def is_scored(spectrum):
    if spectrum.z is None or spectrum.z <= 2.2 or spectrum.meta["bal"]:
        return False
    snr = spectrum.snr(1430 * (1 + spectrum.z), 1470 * (1 + spectrum.z))
    return snr >= 3 and band_pixels(spectrum, *BANDS[0]).sum() >= 150


def ratios(spectrum, continuum):
    unabsorbed = spectrum.flux / published_mean_flux(spectrum.wave / LYA - 1)
    bands = [band_pixels(spectrum, *band) for band in BANDS]
    return [unabsorbed[band].sum() / continuum[band].sum() if band.any() else np.nan for band in bands]


def score(spectra, continua):
    """Each quasar's |ln r − its median|, the shape in each other band, and the median r."""
    r = np.array([ratios(spectrum, continuum) for spectrum, continuum in zip(spectra, continua, strict=True)])
    level = np.median(r[:, 0])
    return np.abs(np.log(r[:, 0] / level)), np.nanmedian(r[:, 1:] / r[:, :1], axis=0), level
