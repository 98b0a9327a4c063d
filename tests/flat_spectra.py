"""A spectrum with no lines, whose continuum is 2."""

import numpy as np

import lyatoolkit as lya

WAVE = np.arange(1230.0, 1500, 0.1)


def flat(id="A", z=0.15, **extra):
    flux = np.random.default_rng(0).normal(2, 0.1, len(WAVE))
    return lya.Spectrum(WAVE, flux, np.full(len(WAVE), 100.0), z, id, **extra)
