"""Both estimators at their defaults, on mocks from echelle pixels to SDSS's, and on one real echelle spectrum.

Usage: python benchmarks/any_pixels.py [q0002m422.txt.gz P1D_OF_KARACAYLI_2022.txt]
"""

import sys
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
from astropy.table import Table

import lyatoolkit as lya
from lyatoolkit.mocks.lognormal import flux_power
from lyatoolkit.p1d.result import model_at_rows

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from instruments import instrument, mean_offset, offsets

# The pixel and the resolution's σ in km/s, the S/N of a pixel, and the number of mocks.
INSTRUMENTS = [(1.0, 1.5, 10, 200), (2.5, 2.8, 20, 400), (10, 12, 20, 400), (69, 60, 8, 2000)]
RANGES = [0, 0.005, 0.02, 0.05, 0.12]  # s/km

for pixel, sigma, snr, count in INSTRUMENTS:
    deltas = lya.extract_deltas(lya.mock_survey(count, seed=91, like=instrument(pixel, sigma, snr)))
    for estimator in (lya.p1d_qmle, lya.p1d_fft):
        started = time.perf_counter()
        p1d = estimator(deltas)
        seconds = time.perf_counter() - started
        offset, error, k = offsets(p1d, flux_power)
        means = [
            mean_offset(p1d, flux_power, *ends) for ends in pairwise(RANGES) if np.any((k >= ends[0]) & (k < ends[1]))
        ]
        missed = np.sum(np.abs(offset) > np.maximum(0.02, 3 * error))
        pull = np.sqrt(np.mean((offset / error) ** 2))
        print(f"{pixel:g} km/s, σ = {sigma:g}, {p1d.estimator}, {1000 * seconds / count:.0f} ms a forest")
        print(f"  {len(k)} reliable bins up to k = {k.max():.3f}, rms pull {pull:.2f}, {missed} off by 2% and 3σ")
        print("  " + ", ".join(f"{mean:+.1%} ± {spread:.1%}" for mean, spread in means), flush=True)

if sys.argv[1:]:
    quasar = lya.read_spectrum(sys.argv[1], z=2.76, columns={"wave": 0, "flux": 1, "error": 2, "continuum": 3})
    deltas = lya.extract_deltas([quasar], "stored")
    published = Table.read(sys.argv[2], format="ascii.fixed_width")

    def published_power(k, z):
        rows = published[np.isclose(published["z"], round(5 * z) / 5)]
        return np.exp(np.interp(np.log(k), np.log(rows["k"]), np.log(rows["P"])))

    print(f"Q0002−422 over the published power, between k = {RANGES[1:]}")
    for estimator in (lya.p1d_qmle, lya.p1d_fft):
        table = estimator(deltas, resolution=2.8).table  # UVES at a resolving power of 45,000
        expected = model_at_rows(published_power, table)
        ratios = table["power"] / expected
        bands = [(table["k"] >= low) & (table["k"] < high) for low, high in pairwise(RANGES[1:])]
        weights = (expected / table["error_gaussian"]) ** 2 if estimator is lya.p1d_qmle else np.ones(len(table))
        print(estimator.__name__, ", ".join(f"{np.average(ratios[band], weights=weights[band]):.2f}" for band in bands))
