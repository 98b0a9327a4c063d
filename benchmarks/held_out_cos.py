"""LyCAN beside QFA on real COS quasars, each predicted by a model that nothing derived from it went into.

Usage: python benchmarks/held_out_cos.py FOLDER QFA_PARAMETERS.npz CHECKPOINTS, with FOLDER as for first_guess.py.
"""

import sys
from pathlib import Path

import numpy as np
from peers import qfa_continuum, scoring_set, trusted_pixels

import lyatoolkit as lya
from lyatoolkit import recipes

FOLDS = 4

scored, library = scoring_set(Path(sys.argv[1])), lya.shipped_library()
rows = []
for fold in range(FOLDS):
    held_out = scored[fold::FOLDS]
    ids = [spectrum.id for spectrum in held_out]
    model = recipes.best_run(library.without(ids), sys.argv[3], spectra=24_000, epochs=30).train()
    assert not set(ids) & set(model.card["ancestors"])
    continua = model.predict(held_out)
    for spectrum in held_out:
        forest = trusted_pixels(spectrum) & (spectrum.rest_wave > 1040) & (spectrum.rest_wave < 1200)
        wave, truth, ours = spectrum.wave[forest], spectrum.stored_continuum[forest], continua[spectrum.id]
        errors = [ours(wave) / truth - 1, qfa_continuum(spectrum, sys.argv[2])[forest] / truth - 1]
        covered = np.mean(np.abs(ours(wave) - truth) < ours.sigma(wave))
        rows.append([*np.abs(errors).mean(axis=1), errors[0].mean(), covered, ours.unusual])
ours, qfa, bias, covered, unusual = np.transpose(rows)
print(f"median forest AFFE over {len(rows)} quasars: LyCAN {np.median(ours):.2%}, QFA {np.median(qfa):.2%}")
print(f"LyCAN: mean error {bias.mean():+.1%}, 68% interval covers {covered.mean():.0%}, {unusual.sum():.0f} unusual")
