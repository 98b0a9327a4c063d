"""measure_p1d on real data, what misstated noise does to the default power, and what the whole analysis costs.

Usage: python benchmarks/whole_power.py real DATA | noise | cost [SPECTRA]. DATA is the folder of reference data.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import lyatoolkit as lya


def report(name, p1d, tests):
    print(name)
    for other in ("eBOSS", "DESI DR1"):
        print(*p1d.compare(other).summary()[:3], sep="; ")
    print(tests.table, *tests.settings["untested"].items(), sep="\n")


def real(data):
    folder = Path(data, "survey/sdss_spectra")
    for estimator in ("optimal", "FFT"):
        start = time.perf_counter()
        spectra = lya.read_spectra(folder, folder / "index.csv")
        p1d = lya.measure_p1d(spectra, estimator=estimator)
        print(f"{time.perf_counter() - start:.0f} s")
        deltas = lya.extract_deltas(spectra, masks=lya.Masks(dlas=p1d.dlas))
        report(f"BOSS, {estimator}", p1d, lya.null_tests(deltas, estimator=estimator, noise=p1d.noise))
        for noise in ("pipeline", p1d.noise):
            test = lya.null_tests(deltas, {"S/N > 3": lambda one: one.snr > 3}, estimator=estimator, noise=noise)
            print("stated noise" if noise == "pipeline" else "calibrated", test["S/N > 3"].summary()[1:3])

        deltas = lya.read_deltas(Path(data, "survey/deltas/desi_edr/delta-1_pk1d.fits.gz")).masked("DESI")
        estimate = lya.p1d_fft if estimator == "FFT" else lya.p1d_qmle
        p1d = estimate(deltas, **lya.suitable_bins(deltas, estimator)).with_budget()
        report(f"DESI's deltas, {estimator}", p1d, lya.null_tests(deltas, estimator=estimator))


def noise():
    mocks = lya.mock_survey(5600, seed=61, forest_only=True).spooled()
    powers = {}
    for variance in (1, 0.85, 1.15):
        stated = mocks.mapped(lambda one, variance=variance: replace(one, ivar=one.ivar / variance))
        deltas = lya.extract_deltas(stated, min_forest_snr=0.3 / variance**0.5)[:5000]
        for name, estimate in (("optimal", lya.p1d_qmle), ("FFT", lya.p1d_fft)):
            result = estimate(deltas, **lya.suitable_bins(deltas, name))
            z, k = result.table["z"], result.table["k_high"]
            result = result.select(result.reliable & (z > 2.1) & (z < 3.5) & (k < 0.0301))
            change = result.table["power"] / powers.setdefault(name, result).table["power"] - 1
            print(f"{name}, variance × {variance}: the power moves by at most {np.abs(change).max():.2%} (simulated)")


def cost(count="20000"):
    spectra = lya.mock_survey(int(count), seed=62, hcds=True, metal_systems=True)
    lya.p1d_qmle(lya.extract_deltas(spectra[:200]), bins="coarse")  # so that neither pays for loading the code
    start = time.perf_counter()
    lya.p1d_qmle(lya.extract_deltas(spectra))
    middle = time.perf_counter()
    print(lya.measure_p1d(spectra))
    ratio = (time.perf_counter() - middle) / (middle - start)
    print(f"measure_p1d takes {ratio:.1f} times the bare estimate's {middle - start:.0f} s")


if __name__ == "__main__":
    {"real": real, "noise": noise, "cost": cost}[sys.argv[1]](*sys.argv[2:])
