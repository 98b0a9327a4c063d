"""LyCAN beside QFA on real continua, each predicted by a model that nothing derived from it went into.

Usage: python benchmarks/held_out.py FOLDER QFA_PARAMETERS.npz CHECKPOINTS, with FOLDER as for first_guess.py.
"""

import sys
from pathlib import Path

import numpy as np
from peers import qfa_continuum, scoring_set, trusted_pixels

import lyatoolkit as lya
from lyatoolkit import published, recipes

FOLDS = 4
SDSS_Z = 3.0
SDSS_WAVE = 10 ** np.arange(3.58, 3.9642, 1e-4)
SDSS_NOISE = 0.07  # in a pixel, for a continuum of 1 at 1280 Å


def sdss_spectra():
    """The continua of Pâris et al. (2011) on SDSS's pixels, with noise."""
    table, rng = published.table("sdss_continua"), np.random.default_rng(0)
    rest = SDSS_WAVE / (1 + SDSS_Z)
    wave = SDSS_WAVE[(rest >= table["wave"][0]) & (rest <= table["wave"][-1])]
    spectra = []
    for name in table.colnames[1:]:
        continuum = np.interp(wave / (1 + SDSS_Z), table["wave"], table[name])
        flux, ivar = rng.normal(continuum, SDSS_NOISE), np.full(len(wave), SDSS_NOISE**-2)
        spectra.append(lya.Spectrum(wave, flux, ivar, SDSS_Z, name, stored_continuum=continuum))
    return spectra


def scores(model, spectra):
    """For each spectrum: our AFFE, QFA's, our mean error, the share that our interval covers, and our flag."""
    continua = model.predict(spectra)
    for spectrum in spectra:
        forest = trusted_pixels(spectrum) & (spectrum.rest_wave > 1040) & (spectrum.rest_wave < 1200)
        wave, truth, ours = spectrum.wave[forest], spectrum.stored_continuum[forest], continua[spectrum.id]
        errors = [ours(wave) / truth - 1, qfa_continuum(spectrum, sys.argv[2])[forest] / truth - 1]
        covered = np.mean(np.abs(ours(wave) - truth) < ours.sigma(wave))
        yield [*np.abs(errors).mean(axis=1), errors[0].mean(), covered, ours.unusual]


samples = {"COS": scoring_set(Path(sys.argv[1])), "SDSS": sdss_spectra()}
rows = {name: [] for name in samples}
for fold in range(FOLDS):
    ids = [spectrum.id for spectrum in samples["COS"][fold::FOLDS]]
    library, left_out = lya.shipped_library().without(ids), range(fold, len(samples["SDSS"]), FOLDS)
    model = recipes.best_run(library, sys.argv[3], spectra=30_000, epochs=30, without_sdss=left_out).train()
    model = recipes.calibrated(model, library, spectra=4000, without_sdss=left_out)
    assert not set(ids) & set(model.card["ancestors"])
    for name, spectra in samples.items():
        rows[name] += scores(model, spectra[fold::FOLDS])

for name, found in rows.items():
    ours, qfa, bias, covered, unusual = np.transpose(found)
    print(f"{name}, {len(found)} quasars: median forest AFFE of LyCAN {np.median(ours):.2%}, QFA {np.median(qfa):.2%}")
    print(f"  mean error {bias.mean():+.1%}, 68% interval covers {covered.mean():.0%}, {unusual.sum():.0f} unusual")
