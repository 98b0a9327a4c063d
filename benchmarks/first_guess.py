"""`auto_continuum` beside linetools' finder, on COS spectra with published continua.

Usage: python benchmarks/first_guess.py FOLDER, with the Danforth et al. (2016) files in FOLDER/spectra
and their names, redshifts and types in FOLDER/catalog.csv.
"""

import sys
import time
from pathlib import Path

import numpy as np
from linetools.analysis.continuum import find_continuum

import lyatoolkit as lya
from lyatoolkit.constants import LYA

FINDERS = {
    "lyatoolkit": lambda spectrum: lya.auto_continuum(spectrum)(spectrum.wave),
    "linetools": lambda spectrum: find_continuum(lya.to_xspectrum1d(spectrum), redshift=spectrum.z)[0],
}


def mean_error(spectrum, continuum):
    """The published continua follow the Milky Way's trough and the airglow, so those are left out."""
    published, wave = spectrum.stored_continuum, spectrum.wave
    use = spectrum.good & (published > 0) & (np.abs(wave - LYA) > 25) & (np.abs(wave - 1304) > 4)
    return np.abs(continuum[use] / published[use] - 1).mean()


folder = Path(sys.argv[1])
spectra = lya.read_spectra(folder / "spectra", folder / "catalog.csv")
scored = [s for s in spectra if s.rest_wave[0] <= 1075 and s.rest_wave[-1] >= 1440 and not s.meta["bl_lac"]]
for name, finder in FINDERS.items():
    start = time.perf_counter()
    errors = [mean_error(spectrum, finder(spectrum)) for spectrum in scored]
    seconds = (time.perf_counter() - start) / len(scored)
    print(f"{name}: median error {np.median(errors):.2%} over {len(scored)} objects, {seconds:.2f} s each")
