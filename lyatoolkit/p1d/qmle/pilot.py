"""What the optimal estimator learns from a few forests before it goes through them all."""

import math
from dataclasses import dataclass, replace

import numpy as np

from lyatoolkit.core.constants import LYA, Array
from lyatoolkit.core.grids import below_nyquist
from lyatoolkit.core.parallel import Client, spread
from lyatoolkit.core.resample import ratio
from lyatoolkit.core.sample import sort_out
from lyatoolkit.deltas.deltas import Deltas
from lyatoolkit.deltas.forest import Forest
from lyatoolkit.p1d.fiducial import PIVOT_Z, Fiducial, refit, shapes
from lyatoolkit.p1d.pixels import MOST_ALIASED, aliased_share

from .batch import Estimator
from .bins import MAX_K, Bins

CENSUS_FORESTS = 768
REFIT_FORESTS = 192
VOTING_FORESTS = 25
FORESTS_PER_TASK = 24

# A fiducial is far off if a smooth change of this rms in ln P would lower χ² by this much.
FAR_OFF, FAR_OFF_CHI2 = 0.1, 40.0
MOST_REFITS = 4
REFIT_K_EDGES = np.array([0, 1, 2, 3.5, 5, 7, 9, *range(11, 50, 3)])  # in 0.001 s/km, or more for finer data
REFIT_Z_STEP = 0.4
LOWEST_RESPONSE = 0.01  # the share of the power that the spectrograph must leave


@dataclass(frozen=True, eq=False, kw_only=True)
class Pilot:
    """The outcome of a pilot run.

    `fiducial` is the one to use, and `census` the whole sample's rough information in each node and band.
    `resolved` is, for each parameter, the share of forests whose chunks, pixels and spectrograph can see that scale.
    `noise` is the mean power in km/s that is subtracted from each parameter.
    """

    fiducial: Fiducial
    refitted: bool
    census: Array
    resolved: Array
    noise: Array

    def tuned(self, estimator: Estimator) -> Estimator:
        """The estimator for the whole sample."""
        return replace(estimator, fiducial=self.fiducial, census=self.census)


def run_pilot(estimator: Estimator, deltas: Deltas, refit_fiducial: bool, client: Client) -> Pilot:
    """Look at forests from all through the sample."""
    few = list(deltas[_evenly(len(deltas), CENSUS_FORESTS)])
    given = estimator.fiducial
    if refit_fiducial:
        estimator = replace(estimator, fiducial=_refitted(estimator, few[_evenly(len(few), REFIT_FORESTS)], client))

    tasks = _tasks(few)
    census, noise = np.sum(list(spread(estimator.take_census, tasks, len(tasks), "Census", client)), axis=0)
    # A redshift that none of these forests reaches gets the mean noise of the others.
    noise = np.where(census > 0, ratio(noise, census), ratio(noise.sum(axis=0), census.sum(axis=0)))
    voters = few[:: len(few) // VOTING_FORESTS + 1]
    return Pilot(
        fiducial=estimator.fiducial,
        refitted=estimator.fiducial is not given,
        census=census * len(deltas) / len(few),
        resolved=_resolved_share(estimator, voters),
        noise=noise.ravel(),
    )


def _evenly(count: int, most: int) -> slice:
    """Every so many of `count` items, to leave at most `most`."""
    return slice(None, None, math.ceil(count / most))


def _tasks(forests: list[Forest]) -> list[list[Forest]]:
    return [forests[start : start + FORESTS_PER_TASK] for start in range(0, len(forests), FORESTS_PER_TASK)]


def _refitted(estimator: Estimator, forests: list[Forest], client: Client) -> Fiducial:
    """The fiducial, refitted to these forests for as long as it is far from them."""
    trial = replace(estimator, bins=_refit_bins(estimator.bins), probes=1)
    tasks = _tasks(forests)
    for _ in range(MOST_REFITS):
        batches = list(spread(trial, tasks, len(tasks), "Checking the fiducial", client))
        if not any(batch.chunks for batch in batches):
            break
        fisher = np.sum([batch.fisher for batch in batches], axis=0, dtype=float)
        score = np.concatenate([batch.scores for batch in batches]).sum(axis=0, dtype=float)
        k, z = trial.bins.parameters()
        coefficients, chi2_gain, change = refit(trial.fiducial_in_bins(), shapes(k, z), fisher, score)
        if chi2_gain < FAR_OFF_CHI2 or change < FAR_OFF:
            break
        trial = replace(trial, fiducial=trial.fiducial.times(coefficients))
        if change < 4 * FAR_OFF:  # the weights were nearly right, so the fit is too
            break
    return trial.fiducial


def _refit_bins(bins: Bins) -> Bins:
    """A few wide bins over the same scales and redshifts."""
    low, high = bins.z_range
    k_unit = np.clip(bins.k_edges[-1] / 60, 1e-3, MAX_K / REFIT_K_EDGES[-1])
    z_nodes = np.linspace(low, high, int((high - low) / REFIT_Z_STEP) + 2)
    return replace(Bins.of("coarse", REFIT_K_EDGES * k_unit, z_nodes), z_range=(low, high))


def _resolved_share(estimator: Estimator, forests: list[Forest]) -> Array:
    """For each parameter, the share of forests that span its scale and sample it well, and have not blurred it away."""
    k, z = estimator.bins.parameters()
    votes = []
    for coverages in sort_out(estimator.coverages, forests)[0]:
        chunk = coverages[0].chunk
        pixel_at_z, own_pixel = chunk.pixel(LYA * (1 + z)), float(chunk.pixel(chunk.centre))
        # The spectrograph is taken to blur as many pixels at each redshift as it does in this chunk.
        response = chunk.resolution.power_response(k * pixel_at_z / own_pixel, own_pixel)
        aliased = aliased_share(chunk.resolution, k * pixel_at_z / own_pixel, own_pixel, PIVOT_Z, side_band=False)
        # Each term that is marginalised takes about half a wavelength's worth of the longest modes.
        is_spanned = k * chunk.length >= np.pi * (1 + (estimator.order_for(coverages[0]) + 1) / 2)
        is_sampled = below_nyquist(k, pixel_at_z) & (aliased < MOST_ALIASED)
        votes.append(is_spanned & is_sampled & (response > LOWEST_RESPONSE))
    return np.mean(votes, axis=0) if votes else np.ones(len(k))
