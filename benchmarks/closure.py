"""Does measure_p1d give back the truth, within its errors, from mocks that have every trouble?

Usage: python benchmarks/closure.py FOLDER. It takes about 25 minutes on 2 cores, and resumes. The data are simulated.
"""

import sys

import numpy as np

import lyatoolkit as lya

CASE = "whole analysis"


def main(folder):
    validation = lya.Validation(folder, "full", realisations=20, quasars=3000)
    validation.run(CASE, ["optimal", "FFT"])
    for estimator in ("optimal", "FFT"):
        verdict = validation.judge(CASE, estimator)
        print(estimator, *verdict.summary(), sep="\n  ")
        weights = np.asarray(verdict.ratios["error"]) ** -2
        print(f"  the stack is off by {np.average(verdict.ratios['ratio'], weights=weights):+.2%} on average")
        for step in ("noise", "DLAs", "metals", "mocks"):
            without = validation.judge(CASE, estimator, without=step)
            print(f"  without {step}: the stack has χ² = {without.stack_chi2:.0f} (p = {without.stack_p:.2g})")
        results = validation.results(CASE, estimator)
        for split in ("S/N", "quasar redshift"):
            tests = [result.null_tests[split] for result in results]
            amplitude = np.mean([test.amplitude for test in tests])
            print(f"  split by {split}: {sum(not test.passed for test in tests)} fail; mean amplitude {amplitude:+.2%}")


if __name__ == "__main__":
    main(sys.argv[1])
