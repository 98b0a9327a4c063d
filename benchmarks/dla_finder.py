"""How complete, pure and fast `find_dlas` is on mocks, and what it finds in real BOSS quasars beside a catalogue.

Usage: LOKY_MAX_CPU_COUNT=1 python benchmarks/dla_finder.py [SPECTRA CATALOG DLA_CATALOG]
"""

import sys
import time
from pathlib import Path

import numpy as np

import lyatoolkit as lya
from lyatoolkit.core.constants import C_KMS, LYA
from lyatoolkit.core.spectrum import Truth

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from dla_scoring import SAME, red_snr, score

SIZE = 12_000
TROUBLED = {"forest": "DESI", "continua": "real", "hcds": "matched", "metals": True, "metal_systems": True}
SURVEYS = {"default mocks": {"hcds": True}, "troubled mocks": TROUBLED | {"cosmic_rays": True, "eta": 1.15}}


def forest_of(mock):
    """Only what the finder and the score need, so that thousands fit in memory."""
    kept = mock.rest_wave < 1300
    truth = Truth(mock.truth.continuum[kept], np.ones_like, hcds=mock.truth.hcds)
    return lya.Spectrum(mock.wave[kept], mock.flux[kept], mock.ivar[kept], mock.z, mock.id, truth=truth)


for name, options in SURVEYS.items():
    mocks = [forest_of(mock) for mock in lya.mock_survey(SIZE, seed=102, **options) if red_snr(mock) > 2]
    lya.find_dlas(mocks[:3])  # which compiles its loops
    started = time.perf_counter()
    catalog = lya.find_dlas(mocks)
    rate = len(mocks) / (time.perf_counter() - started)
    print(f"{name}: {len(mocks):,} with a red-side S/N above 2, {rate:.0f} a second")
    print(
        "  " + ", ".join(f"{what} {value:.3g}" for what, value in score(mocks, catalog)._asdict().items()), flush=True
    )

if sys.argv[1:]:
    spectra = list(lya.read_spectra(*sys.argv[1:3]))
    ours, theirs = (lya.Masks(dlas=catalog) for catalog in (lya.find_dlas(spectra), sys.argv[3]))
    print("id, S/N, rest wavelength and log N of each absorber: ours, and the catalogue's")
    for spectrum in spectra:
        found, listed = ours._dlas_of(spectrum), theirs._dlas_of(spectrum)
        unmatched = [row for row in listed if not np.any(C_KMS * np.abs(found[:, 0] - row[0]) / (1 + row[0]) < SAME)]
        for z, _ in [*found, *unmatched]:
            columns = [rows[C_KMS * np.abs(rows[:, 0] - z) / (1 + z) < SAME, 1].round(2) for rows in (found, listed)]
            print(f"{spectrum.id} {red_snr(spectrum):5.1f} {LYA * (1 + z) / (1 + spectrum.z):6.0f}", *columns)
