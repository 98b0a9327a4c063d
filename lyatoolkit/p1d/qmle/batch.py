"""What one batch of forests adds to the optimal estimator's sums."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from lyatoolkit.core.constants import Array, Id
from lyatoolkit.core.errors import Unusable
from lyatoolkit.core.resample import ratio
from lyatoolkit.core.sample import sort_out
from lyatoolkit.core.streams import stream
from lyatoolkit.deltas.forest import Forest
from lyatoolkit.p1d.fiducial import Fiducial
from lyatoolkit.p1d.pixels import crossed, resolution_of

from .bins import Bins
from .chunks import coarsened, cut_chunks
from .quadratic import Coverage, Quadratic
from .sums import BatchSums

PROBED_MODES = 2000  # for each bin; the Fisher matrix is then good to about 2%
MOST_PROBES = 48
FEWEST_PROBES = 0.15  # a chunk, so that the probes' noise falls as the errors do
LENGTH_PER_TERM = 2500  # km/s
PLANNED_AT_ONCE = 16  # forests
K_RANGES = 3  # low, middle and high k, each of which has its own best quasars


class Plan(NamedTuple):
    """One chunk, ready for its matrices. It has `signs` if it is to be probed, and then stands for `weight` chunks."""

    quadratic: Quadratic
    information: Array
    signs: Array | None
    weight: float


class ChunkTerms(NamedTuple):
    """One chunk's terms in the `nodes` and `bands` that it touches. `fisher` is None unless it was probed."""

    nodes: slice
    bands: slice
    score: Array
    information: Array
    fisher: Array | None


class Planned(NamedTuple):
    """One forest's chunks."""

    id: Id
    chunks: list[Plan]


@dataclass(frozen=True, eq=False, kw_only=True)
class Estimator:
    """Everything that a worker needs; call it with a batch of forests.

    `order` is the highest power of ln λ to marginalise, or −1 for none. `census` is the whole sample's rough
    information in each bin, by which the probes are shared out unless `probes` fixes their number.
    """

    bins: Bins
    fiducial: Fiducial
    smooth_noise: bool
    order: int
    longest_chunk: int | None
    resolution: float | None
    oversample: bool | None
    probes: float | None
    seed: int
    census: Array | None = None
    noise: str = "pipeline"

    def __call__(self, forests: Sequence[Forest]) -> BatchSums:
        shape, size = self.bins.shape, self.bins.size
        fisher = np.zeros((*shape, *shape))  # in double precision, so that no rounding depends on where batches end
        # The bootstrap resamples quasars, so the chunks and arms of each are summed apart from the others'.
        scores: dict[Id, Array] = {}
        information: dict[Id, Array] = {}

        def add(forest: Planned) -> int:
            all_terms = [_terms(plan) for plan in forest.chunks]
            own_score = scores.setdefault(forest.id, np.zeros(shape, np.float32))
            own_information = information.setdefault(forest.id, np.zeros(shape, np.float32))
            for terms in all_terms:
                own_score[terms.nodes, terms.bands] += terms.score
                own_information[terms.nodes, terms.bands] += terms.information
                if terms.fisher is not None:
                    fisher[terms.nodes, terms.bands, terms.nodes, terms.bands] += terms.fisher
            return len(all_terms)

        # The many small steps of several forests come first, since each matrix would push them out of the cache.
        chunk_counts, dropped = [], []
        for start in range(0, len(forests), PLANNED_AT_ONCE):
            planned, unsuited = sort_out(self._planned, forests[start : start + PLANNED_AT_ONCE])
            counts, failed = sort_out(add, planned)
            chunk_counts += counts
            dropped += unsuited + failed
        return BatchSums(
            fisher=fisher.reshape(size, size),
            scores=np.reshape(list(scores.values()), (-1, size)),
            information=np.reshape(list(information.values()), (-1, size)),
            forests=len(forests),
            chunks=sum(chunk_counts),
            dropped=dropped,
        )

    def coverages(self, forest: Forest) -> list[Coverage]:
        """The forest's chunks, each with the bins that it touches."""
        resolution = resolution_of(forest, self.resolution, self.oversample)
        cross = self.noise == "cross"
        forest, resolution = coarsened(crossed(forest) if cross else forest, resolution, self.bins.k_edges[-1])
        chunks = cut_chunks(forest, resolution, self.bins.z_range, self.longest_chunk, cross)
        coverages = [Coverage(chunk, self.bins) for chunk in chunks]
        useful = [coverage for coverage in coverages if coverage.bands]
        if not useful:
            raise Unusable("its pixels are too wide for every k bin")
        return useful

    def order_for(self, coverage: Coverage) -> int:
        """A continuum's errors are smooth over a whole forest, so a short chunk needs fewer terms to follow them."""
        return min(self.order, int(coverage.chunk.length / LENGTH_PER_TERM))

    def take_census(self, forests: Sequence[Forest]) -> Array:
        """The rough information that these forests have in each node and band, and that times their noise power."""
        total = np.zeros((2, *self.bins.shape))
        for coverages in sort_out(self.coverages, forests)[0]:
            for coverage in coverages:
                information = coverage.information(self.fiducial)
                noise_power = ratio(*coverage.noise_and_response)
                total[:, coverage.nodes, : coverage.bands] += [information, information * noise_power]
        return total

    def fiducial_in_bins(self) -> Array:
        """The fiducial power of each parameter, in km/s."""
        return np.ravel([self.fiducial(self.bins.k, z) for z in self.bins.z_nodes])

    def _planned(self, forest: Forest) -> Planned:
        return Planned(forest.id, [self._plan(forest, coverage) for coverage in self.coverages(forest)])

    def _plan(self, forest: Forest, coverage: Coverage) -> Plan:
        information = coverage.information(self.fiducial)
        quadratic = Quadratic(coverage, self.fiducial, smooth_noise=self.smooth_noise, order=self.order_for(coverage))
        rng = stream(self.seed, str(forest.id), round(coverage.chunk.start))
        wanted = self.probes or self._probes_wanted(coverage, information)
        signs = None
        # A chunk that is due less than one probe gets one by chance, and then stands for those that got none.
        if rng.random() < wanted:
            signs = 2 * rng.integers(0, 2, (max(round(wanted), 1), len(coverage.chunk.place))) - 1
        return Plan(quadratic, information, signs, weight=1 / min(wanted, 1))

    def _probes_wanted(self, coverage: Coverage, information: Array) -> float:
        """A number in proportion to the chunk's share of the bins where it counts most."""
        assert self.census is not None
        chunk = coverage.chunk
        whole_sample = np.maximum(self.census[coverage.nodes, : coverage.bands], information)
        band_widths = self.bins.widths[: coverage.bands]
        modes = band_widths * len(chunk.place) * chunk.pixel(chunk.centre) / np.pi
        share_per_mode = ratio(information, whole_sample) / np.maximum(modes, 3)
        ranges_of_k = _averages_over_ranges(coverage.bands)
        return min(max(PROBED_MODES * float((share_per_mode @ ranges_of_k).max()), FEWEST_PROBES), MOST_PROBES)


def _terms(plan: Plan) -> ChunkTerms:
    # The large matrices go with this copy, and are not kept for as long as the plan is.
    quadratic, coverage = copy(plan.quadratic), plan.quadratic.coverage
    fisher = None if plan.signs is None else plan.weight * quadratic.fisher(plan.signs)
    return ChunkTerms(coverage.nodes, slice(coverage.bands), quadratic.score(), plan.information, fisher)


@cache
def _averages_over_ranges(bands: int) -> Array:
    """The matrix, band × range, that averages over each of K_RANGES ranges of k."""
    return np.transpose([rows.mean(axis=0) for rows in np.array_split(np.eye(bands), min(K_RANGES, bands))])
