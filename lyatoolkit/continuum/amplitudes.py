"""Each quasar's amplitude and slope: the hot loop of the survey fit (Karaçaylı et al., eq. 3.3)."""

import numpy as np
from numba import njit

from ..constants import Array

MAX_STEPS = 50
TOLERANCE = 1e-6


@njit(cache=True, fastmath=True, error_model="numpy")
def fit_lines(starts: Array, x: Array, flux: Array, template: Array, ivar: Array, var_lss: Array) -> Array:
    """`template × (a + b x)` for each run of pixels, minimising χ² + Σ ln σ² by Fisher scoring.

    σ² is 1 / ivar + var_lss × model². The first step, from a flat model, leaves the logarithm out.
    """
    model = np.empty(len(flux))
    for forest in range(len(starts) - 1):
        pixels = range(starts[forest], starts[forest + 1])
        total = norm = 0.0
        for i in pixels:
            total += flux[i] * ivar[i]
            norm += template[i] * ivar[i]
        a, b = total / norm, 0.0
        for step in range(MAX_STEPS):
            g0 = g1 = h00 = h01 = h11 = 0.0
            for i in pixels:
                m = template[i] * (a + b * x[i])
                weight = ivar[i] / (1 + ivar[i] * var_lss[i] * m * m)
                residual = flux[i] - m
                pull = var_lss[i] * m * weight if step else 0.0
                gradient = (residual * weight + pull * (residual * residual * weight - 1)) * template[i]
                curvature = (weight + 2 * pull * pull) * template[i] * template[i]
                g0 += gradient
                g1 += gradient * x[i]
                h00 += curvature
                h01 += curvature * x[i]
                h11 += curvature * x[i] * x[i]
            determinant = h00 * h11 - h01 * h01
            da, db = (h11 * g0 - h01 * g1) / determinant, (h00 * g1 - h01 * g0) / determinant
            a, b = a + da, b + db
            if step and abs(da) + abs(db) < TOLERANCE * (abs(a) + abs(b)):
                break
        for i in pixels:
            model[i] = template[i] * (a + b * x[i])
    return model
