"""Continuum predictors on real BOSS quasars, scored without a true continuum.

Usage: python benchmarks/survey_score.py FOLDER QFA_PARAMETERS.npz [MODEL.fits ...]. FOLDER holds spec- files and an
index.csv with their redshifts and BAL flags. tests/survey_scoring.py defines the score.
"""

import sys
from pathlib import Path

import numpy as np
from peers import qfa_continuum

import lyatoolkit as lya
from lyatoolkit import published

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from survey_scoring import BANDS, band_pixels, is_scored, score


def mean_and_tilt(spectrum):
    """The mean of Pâris et al. (2011), times a power law that is fitted over rest 1270–1960 Å."""
    from scipy.optimize import curve_fit

    table, red = published.table("sdss_components"), band_pixels(spectrum, 1270, 1960)

    def model(rest, level, slope):
        return level * np.interp(rest, table["wave"], table["mean"]) * (rest / 1450) ** slope

    best, _ = curve_fit(model, spectrum.rest_wave[red], spectrum.flux[red], [1, 0], spectrum.ivar[red] ** -0.5)
    return model(spectrum.rest_wave, *best)


def report(name, continua):
    offsets, shapes, level = score(spectra, continua)
    scatter = f"{offsets.mean():.2%} ± {offsets.std() / np.sqrt(len(offsets)):.1%}"
    print(f"{name:16} scatter {scatter}; shape {shapes.round(3)}; level {level:.3f}")
    print(f"{'':16} without the quasars that LyCAN flags, {offsets[~flagged].mean():.2%}")


folder = Path(sys.argv[1])
spectra = [spectrum for spectrum in lya.read_spectra(folder, folder / "index.csv") if is_scored(spectrum)]
flagged = np.array([continuum.unusual for continuum in lya.LyCAN.pretrained().predict(spectra).values()])
print(f"{len(spectra)} quasars; shapes in {BANDS[1:]}")
report("mean and tilt", map(mean_and_tilt, spectra))
report("QFA", [qfa_continuum(spectrum, sys.argv[2]) for spectrum in spectra])
models = {Path(path).name: lya.LyCAN.load(path) for path in sys.argv[3:]}
for name, model in (models or {name: lya.LyCAN.pretrained(name) for name in ("best", "paper")}).items():
    continua = model.predict(spectra)
    report(name, [continua[spectrum.id](spectrum.wave) for spectrum in spectra])
    check = lya.check_continua(spectra, continua).table[0]
    print(f"{'':16} its errors and the forest explain {check['expected']:.1%}; {len(continua.unusual)} unusual")
