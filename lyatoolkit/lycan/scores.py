"""How well a network in training predicts spectra whose continua are known."""

from collections.abc import Sequence

import numpy as np

from lyatoolkit.continuum.restframe import affe
from lyatoolkit.core.constants import Array

from .backend import run_network
from .network import Architecture
from .training_set import TrainingSet


def scores(errors: Array, is_mock: Array) -> dict[str, float]:
    """Eq. 4 and 5: the synthetic spectra's and the mocks' median AFFE in quadrature, and their 1σ ranges."""
    groups = [errors[rows] for rows in (is_mock, ~is_mock) if rows.any()]
    low, median, high = np.transpose([np.percentile(group, [16, 50, 84]) for group in groups])
    return {"m_score": float(np.linalg.norm(median)), "p_score": float(np.linalg.norm(high - low))}


def medians_by_kind(errors: Array, spectra: TrainingSet) -> dict[str, float]:
    """The median of those spectra's errors, for each kind."""
    return {kind: float(np.median(errors[spectra.kind == kind])) for kind in spectra.kinds}


def errors_by_kind(architecture: Architecture, weights: Sequence[Array], test: TrainingSet) -> dict[str, float]:
    """The median AFFE of a network with these weights, for each kind of spectrum."""
    network = architecture.build()
    network.set_weights(weights)
    outputs = run_network(network, architecture._encode(test.flux, test.ivar, test.z, test.far))
    continua, _ = architecture._decode(outputs)
    return medians_by_kind(affe(continua, test.continuum), test)
