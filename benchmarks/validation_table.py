"""Every validation case at full size, as a Markdown table. A run that is stopped goes on where it was.

Usage: python benchmarks/validation_table.py FOLDER [OTHERS]. The clean case and the contaminated ones get 20
realisations, and the others OTHERS (default 20), or three times that for the FFT.
"""

import sys
import time

import numpy as np

import lyatoolkit as lya
from lyatoolkit.p1d.result import common_rows, stack
from lyatoolkit.validation.cases import CASES, ESTIMATORS, FFT, OPTIMAL, PLAIN_FFT

count = int([*sys.argv, 20][2])
main, ffts, others = (lya.Validation(sys.argv[1], "full", min(size, 20)) for size in (20, 3 * count, count))
CASES = [name for name in CASES if name != "whole analysis"]  # closure.py has that one
MASKED = ("sky mask", "DLA mask", "BAL mask", "all masks")


def cell(verdict):
    return f"{verdict.chi2.mean() / verdict.dof:.2f}; " + "{:.2g}, {:.2g}".format(*verdict.p_values)


def row(case, estimator):
    plain, corrected = (main.judge(case, estimator, corrected) for corrected in (False, True))
    cells = [case, estimator, str(len(plain.chi2)), cell(plain), cell(corrected) if corrected.corrections else ""]
    return f"| {' | '.join(cells)} |"


def masked_over_unmasked(case, estimator):
    """Over the redshifts and k that are judged: the mean offset, and the largest of any redshift or any k."""
    numbers = main.finished(case, estimator)
    masked, clean = (stack(main.results(name, estimator, numbers)) for name in (case, "clean"))
    masked, clean = (
        result.table[rows] for result, rows in zip((masked, clean), common_rows(masked, clean), strict=True)
    )
    judged = (clean["z"] <= main.size.judged[1]) & (clean["k_high"] <= 0.0261)
    offset, weight = (masked["power"] / clean["power"] - 1)[judged], (clean["power"] / clean["error"])[judged] ** 2
    groups = [np.unique(clean[name][judged], return_inverse=True)[1] for name in ("z", "k_low")]
    worst = [np.abs(np.bincount(group, weight * offset) / np.bincount(group, weight)).max() for group in groups]
    return f"{np.average(offset, weights=weight):+.2%} (by z: {worst[0]:.2%}; by k: {worst[1]:.2%})"


start = time.perf_counter()
main.run("clean")
print(f"what was left of the clean case took {(time.perf_counter() - start) / 60:.1f} min", flush=True)
main.run(["contaminated", "contaminated, fitted continua"])
others.run(CASES, ESTIMATORS)
ffts.run(CASES, (FFT, PLAIN_FFT))

for case in CASES:
    for estimator in ESTIMATORS:
        print(row(case, estimator))
for case in ("clean", "contaminated, fitted continua"):
    print(f"{case}, with the Gaussian covariance: {cell(main.judge(case, OPTIMAL, covariance='gaussian'))}")
for case in MASKED:
    print(f"{case}: {masked_over_unmasked(case, FFT)} with the window, {masked_over_unmasked(case, PLAIN_FFT)} without")
