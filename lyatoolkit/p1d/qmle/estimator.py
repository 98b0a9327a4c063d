"""The optimal, or quadratic maximum likelihood, estimator of the 1D power spectrum (Karaçaylı et al., §3.2)."""

from __future__ import annotations  # so that help() shows ArrayLike by its name

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from astropy.table import Table
from numpy.typing import ArrayLike

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath, Id, Settings
from lyatoolkit.core.errors import nothing_left
from lyatoolkit.core.parallel import Client
from lyatoolkit.core.resolution import as_sigma
from lyatoolkit.deltas.deltas import Deltas, as_deltas
from lyatoolkit.deltas.forest import Forest
from lyatoolkit.deltas.noise import NoiseCalibration
from lyatoolkit.p1d.bootstrap import COVARIANCES, SMOOTHING, as_smoothing
from lyatoolkit.p1d.estimators import OPTIMAL
from lyatoolkit.p1d.fiducial import Fiducial, Power, desi_fit, fiducial_power
from lyatoolkit.p1d.noise import as_noise_kind, with_true_noise
from lyatoolkit.p1d.pixels import has_fine_pixels
from lyatoolkit.p1d.result import PowerSpectrum
from lyatoolkit.p1d.runs import describe_run

from .bins import Bins, Preset
from .solution import solve
from .sums import Sums

if TYPE_CHECKING:  # these load numba, so they wait until the estimator runs
    from .batch import Estimator
    from .checkpoint import Checkpoint, Progress

USUAL_ORDER = 2  # of the polynomial in ln λ that a continuum fit may have taken out of a chunk
HIGHEST_ORDER = 5
FEWEST_BATCHES = 24  # so that a small sample too keeps every core busy
LARGEST_BATCH = 256  # forests; each batch sends back a whole Fisher matrix


def p1d_qmle(
    deltas: Deltas | Iterable[Forest],
    *,
    bins: Preset | None = None,
    k_edges: ArrayLike | None = None,
    z_nodes: ArrayLike | None = None,
    fiducial: Power | None = None,
    refit_fiducial: bool = True,
    noise: Literal["calibrated", "pipeline", "cross"] | NoiseCalibration = "calibrated",
    smooth_noise: bool = True,
    marginalise: int | Literal["auto"] | None = "auto",
    covariance: Literal["bootstrap", "gaussian"] = "bootstrap",
    smoothing: float = SMOOTHING,
    resolution: float | None = None,
    oversample: bool | None = None,
    longest_chunk: int | None = None,
    probes: float | None = None,
    seed: int = 0,
    client: Client = None,
    checkpoint: FilePath | None = None,
) -> PowerSpectrum:
    """Measure the 1D power spectrum with the optimal estimator.

    It weights the pixels by the inverse of their covariance, so masks and uneven noise need no correction.

    Parameters
    ----------
    deltas : Deltas or list of Forest
        The forests.
    bins : {"paper", "coarse", "fine"}, optional
        The paper's 85 bands and 14 redshifts; 17 and 7 for a sample of under a few thousand forests; or 27 bands up to
        0.11 s/km and 9 redshifts. By default the last for pixels finer than 30 km/s, and else the paper's.
    k_edges : array_like or Quantity, optional
        The edges of the bands in s/km, in place of those of `bins`.
    z_nodes : array_like, optional
        The redshifts to measure at, in place of those of `bins`.
    fiducial : callable, optional
        A first guess at the power in km/s, as a function of k in s/km and one redshift. By default, DESI DR1's.
    refit_fiducial : bool, default True
        Whether to refit the fiducial if a pilot run finds it far from the data.
    noise : {"calibrated", "pipeline", "cross"} or NoiseCalibration, default "calibrated"
        The noise to subtract: what `ivar` states times the η of `calibrate_noise`, or of the calibration that is
        given; or just what it states. "cross" takes the power between two halves of the exposures, which has none.
    smooth_noise : bool, default True
        Whether to weight by a smoothed noise. A pixel's own follows its flux, which would bias the power.
    marginalise : int, None or "auto", default "auto"
        The highest power of ln λ, from 0 to 5, to ignore in each chunk of forest, since a continuum fit removes
        those modes. "auto" is 2, or None for a mock's true continua. Chunks under 5,000 km/s get a lower order.
    covariance : {"bootstrap", "gaussian"}, default "bootstrap"
        The regularised scatter between quasars, or the inverse of the Fisher matrix.
    smoothing : float, default 2.0
        The σ, in bins, by which the bootstrap is smoothed.
    resolution : float or Quantity, optional
        The σ of a Gaussian line-spread function in km/s, in place of the forests' own resolution.
    oversample : bool, optional
        Whether the rows of the resolution matrices sample a continuous kernel, as quickquasars' do. By default the
        forests say.
    longest_chunk : int, optional
        The most pixels that are treated together, from 100 to 4,096. By default a chunk spans up to 30,000 km/s and
        1,024 pixels, once fine pixels have been joined as far as the bins allow.
    probes : float, optional
        The random probes for each chunk that measure the Fisher matrix. By default the sample's size decides.
    seed : int, default 0
        The seed of the probes.
    client : distributed.Client, optional
        A dask client. By default the local cores are used.
    checkpoint : str or Path, optional
        A file in which the progress is kept each minute. The same call goes on from it after an interruption.

    Returns
    -------
    PowerSpectrum
        In km/s, with a row for each bin that has data.

    Examples
    --------
    >>> deltas = lya.extract_deltas(lya.mock_survey(30, z_range=(2.6, 2.9)))
    >>> p1d = lya.p1d_qmle(deltas, k_edges=[0.002, 0.006, 0.012], z_nodes=[2.4])
    >>> print(p1d.table["k"].value)
    [0.004 0.009]
    >>> p1d.covariance.shape
    (2, 2)
    """
    from .batch import Estimator
    from .checkpoint import Checkpoint, Progress
    from .pilot import run_pilot

    deltas = as_deltas(deltas)
    if bins is None:
        bins = "fine" if has_fine_pixels(deltas) else "paper"
    grid = Bins.of(bins, k_edges, z_nodes)
    if fiducial is None:
        fiducial = partial(fiducial_power, parameters=desi_fit(deltas.side_band))
    estimator = Estimator(
        bins=grid,
        fiducial=Fiducial.of(fiducial, grid.z_range),
        smooth_noise=arguments.flag(smooth_noise, "smooth_noise"),
        order=_marginalised_order(marginalise, deltas),
        noise=as_noise_kind(noise, ("pipeline", "cross")),
        longest_chunk=None
        if longest_chunk is None
        else arguments.whole_number(longest_chunk, "longest_chunk", 100, 4096),
        resolution=None if resolution is None else as_sigma(resolution),
        oversample=None if oversample is None else arguments.flag(oversample, "oversample"),
        probes=None if probes is None else arguments.positive(probes, "probes", 10_000),
        seed=arguments.seed(seed),
    )
    options = _recorded(estimator)
    options["covariance"] = arguments.choice(covariance, "covariance", COVARIANCES)
    options["smoothing"] = as_smoothing(smoothing)
    refit_fiducial = arguments.flag(refit_fiducial, "refit_fiducial")
    if not len(deltas):
        raise nothing_left("forest suits the optimal estimator", [])
    deltas, calibration = with_true_noise(deltas, noise, estimator.noise, client)

    saved = None
    if checkpoint is not None:
        saved = Checkpoint(arguments.path(checkpoint, "checkpoint"), estimator, refit_fiducial, deltas, client)
    progress = saved.load() if saved else None
    if progress is None:
        pilot = run_pilot(estimator, deltas, refit_fiducial, client)
        progress = Progress(pilot, Sums.empty(grid.size), done=np.zeros(len(deltas), bool))
    estimator = progress.pilot.tuned(estimator)
    _finish(progress, estimator, deltas, saved, client)

    settings, forests = describe_run(OPTIMAL, deltas, progress.sums.dropped)
    per_bin = Table({"fiducial": estimator.fiducial_in_bins(), "resolved": progress.pilot.resolved})
    per_bin["noise"] = progress.pilot.noise
    settings |= options | calibration | {"refitted": progress.pilot.refitted}
    return solve(progress.sums, per_bin, settings, forests)


def _marginalised_order(marginalise: Any, deltas: Deltas) -> int:
    """The highest power of ln λ to marginalise, or −1 for none."""
    if isinstance(marginalise, str) and marginalise.lower() == "auto":
        marginalise = deltas.settings["continuum"] != "true"
    if marginalise is None or marginalise is False:
        return -1
    if marginalise is True:
        return USUAL_ORDER
    return arguments.whole_number(marginalise, 'marginalise (unless it is "auto" or None)', 0, HIGHEST_ORDER)


def _recorded(estimator: Estimator) -> Settings:
    """The estimator's options, as its result records them."""
    names = ("noise", "smooth_noise", "longest_chunk", "resolution", "oversample", "probes", "seed")
    return {name: getattr(estimator, name) for name in names} | {
        "marginalise": None if estimator.order < 0 else estimator.order,
        "k_edges": estimator.bins.k_edges.tolist(),
        "z_nodes": estimator.bins.z_nodes.tolist(),
        "shown_bands": [estimator.bins.shown.start, estimator.bins.shown.stop],
    }


def _finish(progress: Progress, estimator: Estimator, deltas: Deltas, saved: Checkpoint | None, client: Client) -> None:
    """Add every forest that is not yet done to the sums."""
    waiting = [position for position in _by_quasar(deltas.ids) if not progress.done[position]]
    is_whole_sample = waiting == list(range(len(deltas)))
    remaining = deltas if is_whole_sample else deltas[waiting]

    added = 0
    for batch in _in_batches(remaining).map(estimator, "Optimal estimator", client):
        progress.sums.add(batch)
        progress.done[waiting[added : added + batch.forests]] = True
        added += batch.forests
        if saved:
            saved.save_if_due(progress)
    progress.sums.settle()
    if saved and waiting:
        saved.save(progress)
    if not progress.sums.chunks:
        raise nothing_left("forest suits the optimal estimator", progress.sums.dropped)


def _by_quasar(ids: Iterable[Id]) -> list[int]:
    """All positions, in an order that puts the arms of one quasar next to each other."""
    positions: dict[Id, list[int]] = {}
    for position, id in enumerate(ids):
        positions.setdefault(id, []).append(position)
    return [position for arms in positions.values() for position in arms]


def _in_batches(deltas: Deltas) -> Deltas:
    """With enough batches to share out, none of which ends between two arms of a quasar."""
    size = min(max(len(deltas) // FEWEST_BATCHES, 1), LARGEST_BATCH)
    starts = range(0, len(deltas), size)
    return deltas.rebatched([start for start in starts if start == 0 or deltas.ids[start] != deltas.ids[start - 1]])
