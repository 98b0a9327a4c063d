"""The cross-exposure power on mocks whose noise is misstated, and on real BOSS exposures.

Usage: python benchmarks/cross_exposure.py [SPECTRA CATALOG]
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np

import lyatoolkit as lya
from lyatoolkit.mocks.lognormal import flux_power

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from instruments import mean_offset

K_EDGES = np.linspace(0.002, 0.03, 15)
RANGES = [(0, 0.01), (0.01, 0.02), (0.02, 0.03)]
ESTIMATORS = {
    "optimal": partial(lya.p1d_qmle, z_nodes=[2.3, 2.6, 2.9]),
    "FFT": partial(lya.p1d_fft, z_edges=[2.3, 2.5, 2.7, 2.9]),
}

mocks = lya.mock_survey(4000, 97, z_range=(2.7, 3.1), r_magnitude=20.5, eta=1.2, exposures=True, forest_only=True)
deltas = lya.extract_deltas(mocks)
print(f"P / input − 1 for k in {RANGES}, with a variance 1.2 times the stated one")
for name, estimator in ESTIMATORS.items():
    for noise in ("pipeline", "cross"):
        p1d = estimator(deltas, k_edges=K_EDGES, noise=noise)
        offsets = [mean_offset(p1d, flux_power, *ends) for ends in RANGES]
        print(f"{name}, {noise}:", ", ".join(f"{mean:+.1%} ± {error:.1%}" for mean, error in offsets), flush=True)

if sys.argv[1:]:
    deltas = lya.extract_deltas(lya.read_spectra(*sys.argv[1:3], exposures=True))
    print(f"{len(deltas)} real forests: the power in km/s at k = 0.002–0.005, 0.005–0.01 and 0.01–0.02 s/km")
    for estimator in (partial(lya.p1d_qmle, z_nodes=[2.3]), partial(lya.p1d_fft, z_edges=[2.0, 2.6])):
        for noise in ("pipeline", "cross"):
            p1d = estimator(deltas, k_edges=[0.002, 0.005, 0.01, 0.02], noise=noise)
            print(
                f"{p1d.estimator}, {noise}:", ", ".join(f"{row['power']:.1f} ± {row['error']:.1f}" for row in p1d.table)
            )
