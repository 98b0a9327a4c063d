"""`auto_continuum` beside linetools' finder, on COS spectra with published continua.

Usage: python benchmarks/first_guess.py FOLDER, with the Danforth et al. (2016) files in FOLDER/spectra
and their names, redshifts and types in FOLDER/catalog.csv.
"""

import sys
import time
from pathlib import Path

import numpy as np
from linetools.analysis.continuum import find_continuum
from peers import scoring_set, trusted_pixels

import lyatoolkit as lya

FINDERS = {
    "lyatoolkit": lambda spectrum: lya.auto_continuum(spectrum)(spectrum.wave),
    "linetools": lambda spectrum: find_continuum(lya.to_xspectrum1d(spectrum), redshift=spectrum.z)[0],
}


def mean_error(spectrum, continuum):
    use = trusted_pixels(spectrum)
    return np.abs(continuum[use] / spectrum.stored_continuum[use] - 1).mean()


scored = scoring_set(Path(sys.argv[1]))
for name, finder in FINDERS.items():
    start = time.perf_counter()
    errors = [mean_error(spectrum, finder(spectrum)) for spectrum in scored]
    seconds = (time.perf_counter() - start) / len(scored)
    print(f"{name}: median error {np.median(errors):.2%} over {len(scored)} objects, {seconds:.2f} s each")
