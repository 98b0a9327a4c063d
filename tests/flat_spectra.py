"""Spectra with no lines, whose continuum is 2."""

import io

import numpy as np
from astropy.io import fits
from astropy.table import Table

import lyatoolkit as lya

WAVE = np.arange(1230.0, 1500, 0.1)


def flat(id="A", z=0.15, **extra):
    flux = np.random.default_rng(0).normal(2, 0.1, len(WAVE))
    return lya.Spectrum(WAVE, flux, np.full(len(WAVE), 100.0), z, id, **extra)


def grating(name, low, high, level=lambda wave: 2 + 0 * wave, seed=0):
    """The bytes of a FITS file that holds a stretch of an object's spectrum."""
    wave = np.arange(low, high, 0.2)
    flux = level(wave) + np.random.default_rng([seed, low, *name.encode()]).normal(0, 0.02, len(wave))
    table = fits.table_to_hdu(Table({"WAVE": wave, "FLUX": flux, "ERROR": 0 * wave + 0.02}))
    file = io.BytesIO()
    fits.HDUList([fits.PrimaryHDU(header=fits.Header({"TARGNAME": name})), table]).writeto(file)
    return file.getvalue()
