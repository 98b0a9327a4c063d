"""Bins of P1D that suit the size of a sample, and the estimate in them."""

from __future__ import annotations  # so that help() shows ArrayLike by its name

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import LYA, Array
from lyatoolkit.core.errors import LyaError
from lyatoolkit.deltas.deltas import Deltas, as_deltas
from lyatoolkit.deltas.forest import Forest
from lyatoolkit.p1d.estimators import FFT, estimator_name
from lyatoolkit.p1d.fft.estimator import FEW_FORESTS, p1d_fft
from lyatoolkit.p1d.pixels import has_fine_pixels
from lyatoolkit.p1d.qmle.bins import LONE_NODE_WIDTH, PAPER_K_EDGES
from lyatoolkit.p1d.qmle.estimator import p1d_qmle
from lyatoolkit.p1d.result import PowerSpectrum


class Scheme(NamedTuple):
    """The bins for samples of at least so many `forests`."""

    forests: int
    z_step: float
    k_edges: Array


SMALL, MEDIUM, LARGE, SURVEY = SCHEMES = (
    Scheme(0, 0.4, 1e-3 * np.array([1, 2, 3.5, 5.5, 8, 11, 15, 20, 26])),
    Scheme(200, 0.2, 1e-3 * np.array([1, 2, 3.5, 5, 7, 9, 12, 15, 18, 22, 26, 30])),
    Scheme(1200, 0.2, 1e-3 * np.array([*range(1, 10), *range(10, 24, 2), 24, 27, 30, 33, 36])),
    Scheme(10_000, 0.2, PAPER_K_EDGES[2:]),
)
FIRST_DESI_Z, LAST_DESI_Z = 2.2, 4.6
HIGHEST_FINE_K, FINE_K_STEP = 0.11, 1.25  # s/km, and the factor between edges on the way there
FORESTS_SEEN = 200


def suitable_bins(
    deltas: Deltas | Iterable[Forest],
    estimator: Literal["optimal", "FFT"] = "optimal",
    *,
    k_edges: ArrayLike | None = None,
    z_nodes: ArrayLike | None = None,
) -> dict[str, Array]:
    """Choose bins of P1D that so many forests can fill, at DESI's redshifts.

    Under 200 forests get 8 bands and redshifts 0.4 apart. From there on they are 0.2 apart, with 11 bands, 20 from
    1,200 forests on, and the paper's from 10,000 on. For pixels finer than 30 km/s the bands go on to 0.11 s/km.

    Parameters
    ----------
    deltas : Deltas or list of Forest
        The forests.
    estimator : {"optimal", "FFT"}, default "optimal"
        The estimator that is to take the bins.
    k_edges : array_like or Quantity, optional
        Your own edges of the bands, in s/km.
    z_nodes : array_like, optional
        Your own redshifts to measure at.

    Returns
    -------
    dict
        Keywords for that estimator, as in `p1d_fft(deltas, **suitable_bins(deltas, "FFT"))`.
    """
    deltas = as_deltas(deltas)
    scheme = [scheme for scheme in SCHEMES if len(deltas) >= scheme.forests][-1]
    return bins_of(scheme, deltas, estimator_name(estimator), k_edges, z_nodes)


def bins_of(
    scheme: Scheme, deltas: Deltas, estimator: str, k_edges: ArrayLike | None = None, z_nodes: ArrayLike | None = None
) -> dict[str, Array]:
    """An estimator's keywords for a scheme, over the redshifts and the scales of these deltas."""
    if not len(deltas):
        raise LyaError("deltas has no forests.")
    k = _k_edges(scheme, deltas) if k_edges is None else arguments.increasing(k_edges, "k_edges", "s/km")
    z = _redshifts(scheme, deltas) if z_nodes is None else arguments.increasing(z_nodes, "z_nodes", fewest=1)
    if estimator != FFT:
        return {"k_edges": k, "z_nodes": z}
    if z_nodes is None and len(deltas) < FEW_FORESTS:  # which the estimator puts into one bin
        return {"k_edges": k}
    steps = np.diff(z) if len(z) > 1 else np.array([LONE_NODE_WIDTH])
    if np.ptp(steps) > 1e-6:
        raise arguments.wrong(z_nodes, "z_nodes", "evenly spaced, to be the centres of the FFT estimator's bins")
    return {"k_edges": k, "z_edges": np.append(z, z[-1] + steps[0]) - steps[0] / 2}


def estimate(deltas: Deltas, estimator: str, **options: Any) -> PowerSpectrum:
    """The power by the estimator of that name."""
    return p1d_fft(deltas, **options) if estimator == FFT else p1d_qmle(deltas, **options)


def worth(result: PowerSpectrum) -> Array:
    """How many equally good quasars, or segments of them, each row is worth."""
    return np.asarray(result.table["effective_segments" if result.estimator == FFT else "quasars"])


def _k_edges(scheme: Scheme, deltas: Deltas) -> Array:
    if not has_fine_pixels(deltas):
        return scheme.k_edges
    highest = scheme.k_edges[-1]
    further = round(np.log(HIGHEST_FINE_K / highest) / np.log(FINE_K_STEP))
    return np.append(scheme.k_edges, np.geomspace(highest, HIGHEST_FINE_K, further + 1)[1:].round(4))


def _redshifts(scheme: Scheme, deltas: Deltas) -> Array:
    """From the lowest that has pixels to DESI's highest, or beyond. The estimators leave out any that are empty."""
    seen = [forest.wave for forest in deltas[:: len(deltas) // FORESTS_SEEN + 1]]
    z = np.concatenate([*seen, [LYA * (1 + LAST_DESI_Z)]]) / LYA - 1
    # Rounding inward keeps DESI's first pixels, at z = 1.96, from starting a bin of their own.
    first, last = np.round((np.array([z.min() + 0.05, z.max()]) - FIRST_DESI_Z) / scheme.z_step)
    nodes = FIRST_DESI_Z + scheme.z_step * np.arange(first, last + 1)
    return nodes[nodes >= scheme.z_step / 2].round(9)
