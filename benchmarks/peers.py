"""What the benchmarks share: the COS scoring set, and QFA's prediction."""

import numpy as np

import lyatoolkit as lya
from lyatoolkit.core.constants import LYA
from lyatoolkit.core.resample import pixel_edges, rebin

QFA_WAVE = 10 ** np.arange(np.log10(1030), np.log10(1600), 1e-4)


def cos_sets(folder):
    """The scoring set, which is the COS quasars that span rest 1075–1440 Å and are not BL Lacs, and all the others."""
    scoring, development = [], []
    for spectrum in lya.read_spectra(folder / "spectra", folder / "catalog.csv"):
        rest = spectrum.rest_wave
        is_scored = rest[0] <= 1075 and rest[-1] >= 1440 and not spectrum.meta["bl_lac"]
        (scoring if is_scored else development).append(spectrum)
    return scoring, development


def scoring_set(folder):
    return cos_sets(folder)[0]


def trusted_pixels(spectrum):
    """The published continua follow the Milky Way's trough and the airglow, so those are left out."""
    wave = spectrum.wave
    return spectrum.good & (spectrum.stored_continuum > 0) & (np.abs(wave - LYA) > 25) & (np.abs(wave - 1304) > 4)


def qfa_continuum(spectrum, parameters):
    """The factor model of Sun, Ting and Cai (2023), given only the flux redward of Lyα."""
    model = np.load(parameters)
    flux, ivar = rebin(spectrum.rest_wave, spectrum.flux, spectrum.ivar, pixel_edges(QFA_WAVE))
    near, red = (ivar > 0) & (np.abs(QFA_WAVE - 1280) < 10), (ivar > 0) & (QFA_WAVE > LYA)
    scale = np.median(flux[near]) / np.median(model["mu"][near])
    factors = model["F"][red]
    weighted = factors.T / (model["Psi"][red] + 1 / (ivar[red] * scale**2))
    hidden = np.linalg.solve(np.eye(len(weighted)) + weighted @ factors, weighted @ (flux / scale - model["mu"])[red])
    return scale * np.interp(spectrum.rest_wave, QFA_WAVE, model["mu"] + model["F"] @ hidden)
