"""Fit the lognormal forest to DESI's mean flux and P1D. This is where `lognormal.DESI` comes from.

Usage: python benchmarks/fit_desi_forest.py
"""

import numpy as np
from scipy.optimize import least_squares

from lyatoolkit.mocks.lognormal import LognormalForest, offsets_from_desi


def forest(terms):
    terms = terms.tolist()
    return LognormalForest(tuple(terms[:3]), tuple(terms[3:6]), *terms[6:])


def residuals(terms):
    mean_flux, power = offsets_from_desi(forest(terms))
    return np.concatenate([3 * mean_flux, power.ravel()])


start = [-0.3, 4.4, -3, 5.9, -2.4, -9, -0.03, -0.15, 0.056, 2.4, 0.3]
bounds = [-np.inf] * 6 + [-1, -0.5, 0.005, 0.5, -3], [np.inf] * 6 + [1.5, -0.01, 0.2, 5, 3]
best = least_squares(residuals, start, bounds=bounds, max_nfev=15, x_scale="jac", diff_step=1e-4, ftol=1e-3).x.round(4)
print(forest(best))
print(
    "largest offsets: mean flux {:.1%}, power {:.1%}".format(
        *(np.abs(o).max() for o in offsets_from_desi(forest(best)))
    )
)
