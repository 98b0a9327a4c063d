"""Fitting an amplitude to values that have a full covariance."""

from typing import NamedTuple

import numpy as np

from lyatoolkit.core.constants import Array


class Amplitude(NamedTuple):
    """The best multiple of a template, and its error."""

    value: float
    error: float


def chi2_of(offsets: Array, covariance: Array) -> float:
    return float(offsets @ np.linalg.solve(covariance, offsets))


def amplitude_of(values: Array, template: Array, covariance: Array) -> Amplitude:
    weights = np.linalg.solve(covariance, template)
    information = weights @ template
    return Amplitude(float(weights @ values / information), float(information**-0.5))


def chance_of(chi2: float, dof: int) -> float:
    """The chance of a χ² that is at least this high."""
    from scipy.special import chdtrc

    return float(chdtrc(dof, chi2)) if dof else 1.0
