"""Make the shipped tables of distant quasars' continua, from the files that their authors published.

Usage: python benchmarks/real_continua_tables.py FOLDER. It holds paris2011/xi.dat (CDS table J/A+A/530/A50),
paris2011/continua_26.npz (`wave_rest` and `continuum`), and dr16q/eboss_dr16q_minus_dr12q.npz (of gp-dla-finder).
"""

import sys
from pathlib import Path

import numpy as np
from astropy.table import Table
from scipy.ndimage import gaussian_filter1d

from lyatoolkit.published import DATA

WAVE = np.concatenate([np.arange(1040, 1190, 2), np.arange(1190, 1260, 1), np.arange(1260, 2001, 2)])


def write(name, wave, columns, comments):
    """A table of these columns, at those of WAVE that they reach."""
    table = Table({"wave": WAVE[wave[-1] >= WAVE]}, meta={"comments": comments})
    for label, values in columns.items():
        table[label] = np.interp(table["wave"], wave, values).round(3 if label.startswith("quasar") else 4)
    table.write(DATA / f"{name}.csv", format="ascii.csv", comment="# ", overwrite=True)


def numbered(label, rows):
    return {f"{label}{number}": row for number, row in enumerate(rows, start=1)}


folder = Path(sys.argv[1])
stored = np.load(folder / "paris2011" / "continua_26.npz")
wave, continua = stored["wave_rest"], stored["continuum"]
continua = continua / continua[:, np.abs(wave - 1280) < 5].mean(axis=1, keepdims=True)
comments = [
    "Continua that Paris et al. (2011) fitted by hand to 26 bright SDSS quasars near z = 3, resampled from the copy in",
    "enigma-igm/qso_cont_ml (BSD 3-clause). Rest Angstrom; each is 1 at 1280.",
]
write("sdss_continua", wave, numbered("quasar", continua), comments)

# The published components have unit norm. The 26 continua say how far their weights scatter.
component_wave, mean, *components = np.loadtxt(folder / "paris2011" / "xi.dat", unpack=True)
on_grid = np.array([np.interp(wave, component_wave, row) for row in [mean, *components]])
weights, *_ = np.linalg.lstsq(on_grid[1:].T, (continua - on_grid[0]).T)
modes = np.array(components) * np.sqrt(np.mean(weights**2, axis=1, keepdims=True))
comments = [
    "The mean of 78 SDSS quasar continua near z = 3 and ten principal components (Paris et al. 2011). Rest Angstrom.",
    "Each component is multiplied by the scatter of its weight among the 26 of sdss_continua.csv.",
]
write("sdss_components", component_wave, {"mean": mean} | numbered("mode", modes), comments)

stored = np.load(folder / "dr16q" / "eboss_dr16q_minus_dr12q.npz")
kept = stored["rest_wavelengths"] > 1030
wave = stored["rest_wavelengths"][kept]
rows = np.vstack([stored["mu"], stored["M"].T])[:, kept]
# The forest left its noise in the factors, so they are smoothed more there.
smooth = np.where(wave < 1195, gaussian_filter1d(rows, 10), gaussian_filter1d(rows, 4))
_, sizes, directions = np.linalg.svd(smooth[1:] / smooth[0], full_matrices=False)
modes = (sizes[:, None] * directions * smooth[0])[:14]
comments = [
    "The mean continuum of eBOSS DR16Q quasars and its 14 leading modes, smoothed and rotated from the factor model",
    "of Ho, Bird and Garnett (2021; MIT licence). Rest Angstrom. Their fit divided out a mean flux of its own.",
]
write("eboss_components", wave, {"mean": smooth[0]} | numbered("mode", modes), comments)
