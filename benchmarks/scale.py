"""Time and memory from mock files to τ_eff and both P1D estimates, for 2,000 spectra and for 20,000.

Usage: python benchmarks/scale.py FOLDER, which needs 9 GB and keeps the mocks for the next run.
"""

import sys
from pathlib import Path

from watch import watched

import lyatoolkit as lya

if sys.argv[1] == "--analyse":
    folder, count = Path(sys.argv[2]), int(sys.argv[3])
    spectra = lya.read_spectra(sorted(folder.rglob("coadd-*"))[: count // 100], folder / "zcat.fits")
    lya.measure_tau_eff(spectra, lya.LyCAN.pretrained().predict(spectra))
    deltas = lya.extract_deltas(spectra)
    print(len(spectra), "spectra:", *(estimator(deltas).summary()[0] for estimator in (lya.p1d_fft, lya.p1d_qmle)))
    sys.exit()

folder = Path(sys.argv[1])
if not (folder / "zcat.fits").exists():
    lya.mock_survey(20_000, seed=3).write(folder)
small, large = (watched([sys.executable, __file__, "--analyse", folder, count]) for count in (2000, 20_000))
print(f"time grows {large[0] / small[0]:.1f}-fold, to {large[0] / 60:.1f} min")
print(f"memory grows from {small[1]:.2f} to {large[1]:.2f} GB")
