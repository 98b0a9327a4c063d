"""The CCD simulation's speed, and the resolution error that each PSF leaves.

Usage: python benchmarks/ccd.py [QUASARS]
"""

import sys
import time

import numpy as np

import lyatoolkit as lya
from lyatoolkit.ccd.camera import WAVE

simulation = lya.CcdSimulation(int([*sys.argv, 1000][1]), seed=8)
true, wide = simulation.true_psf, simulation.true_psf.widened(1.02)
print(f"widths from the arc are within {np.abs(simulation.measured_psf.width(WAVE) / true.width(WAVE) - 1).max():.2%}")
for name, psf in (("true", true), ("measured", simulation.measured_psf), ("2% too wide", wide)):
    start = time.perf_counter()
    spectra = simulation.spectra(psf)
    print(f"{name}: {len(spectra):,} quasars in {(time.perf_counter() - start) / 60:.1f} min")
    for estimator in ("optimal", "FFT"):
        bias = lya.measure_resolution_bias(spectra, estimator)
        by_redshift = ", ".join(f"{value:+.2%}" for value in bias.table["b_res"])
        print("  {}: {:+.2%} ± {:.2%}".format(estimator, *bias.mean), f"({by_redshift});", end=" ")
        print(f"implied {bias.implied(true, psf).mean[0]:+.2%}", flush=True)
