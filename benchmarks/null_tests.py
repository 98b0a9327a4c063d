"""Are the null tests' p-values uniform on sound mocks, and is a 5% error in one half of 5,000 forests caught?

Usage: python benchmarks/null_tests.py [MOCKS [QUASARS [FIRST_SEED]]]. All the data are simulated.
"""

import sys
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.stats import kstest

import lyatoolkit as lya
from lyatoolkit.core.parallel import spread
from lyatoolkit.measurement.splits import STANDARD

SPLITS = {name: STANDARD[name].of for name in ("S/N", "quasar redshift")} | {"odd ids": lambda one: one.id % 2 == 1}


def sound(quasars, seed):
    deltas = lya.extract_deltas(lya.mock_survey(quasars, seed=seed, forest_only=True, eta=1.1))
    tests = lya.null_tests(deltas, SPLITS).tests.values()
    return [(one.p_value, one.amplitude, one.amplitude / one.amplitude_error, one.chi2 / one.dof) for one in tests]


def with_more_power(forest):
    """An odd id's δ and noise are scaled alike, so that its power is 5% higher."""
    factor = 1.05 if forest.id % 2 else 1
    return replace(forest, delta=forest.delta * factor**0.5, ivar=forest.ivar / factor)


def planted(seed):
    deltas = lya.extract_deltas(lya.mock_survey(5600, seed=seed, forest_only=True))[:5000]
    return lya.null_tests(deltas.mapped(with_more_power), SPLITS["odd ids"])["your split"]


def main(mocks=40, quasars=1000, first_seed=5100):
    seeds = range(first_seed, first_seed + mocks)
    results = np.array(list(spread(partial(sound, quasars), seeds, mocks, "Mocks", slow=True)))
    for name, (p, amplitude, pull, chi2) in zip(SPLITS, results.transpose(1, 2, 0), strict=True):
        print(
            f"{name}: KS p of uniformity {kstest(p, 'uniform').pvalue:.2f}; {np.sum(p < 0.025)} of {mocks} fail; "
            f"amplitude {amplitude.mean():+.2%} ± {amplitude.std() / mocks**0.5:.2%}, rms pull "
            f"{np.sqrt(np.mean(pull**2)):.2f}; χ²/ν {chi2.mean():.2f}"
        )
    for test in spread(planted, range(first_seed + mocks, first_seed + mocks + 2), 2, "Planted errors", slow=True):
        print(*test.summary()[:3], sep="; ")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
