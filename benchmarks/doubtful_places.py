"""How often the editor's three most doubtful places hold the first guess's largest error.

The error is the difference from the published continuum, as a share of it.
Usage: python benchmarks/doubtful_places.py FOLDER, with the files that first_guess.py takes.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from peers import cos_sets, trusted_pixels

import lyatoolkit as lya

for name, spectra in zip(("scoring", "development"), cos_sets(Path(sys.argv[1])), strict=True):
    found, shares, at_an_end = [], [], []
    with tempfile.TemporaryDirectory() as no_fits:
        for editor in lya.FitQueue(spectra, no_fits):
            use = trusted_pixels(editor.original)
            wave, published = editor.original.wave[use], editor.original.stored_continuum[use]
            worst = np.abs(editor.continuum(wave) / published - 1).argmax()
            inside = np.any([(wave >= low) & (wave <= high) for low, high, _ in editor.doubts()[:3]], axis=0)
            found.append(inside[worst])
            shares.append(inside.mean())
            at_an_end.append(min(wave[worst] - wave[0], wave[-1] - wave[worst]) < 5)
    found, at_an_end = np.array(found), np.array(at_an_end)
    print(f"{name}: {found.sum()} of {len(found)}, in {np.mean(shares):.1%} of the pixels")
    print(f"  where it lies over 5 Å from either end: {found[~at_an_end].sum()} of {np.sum(~at_an_end)}")
