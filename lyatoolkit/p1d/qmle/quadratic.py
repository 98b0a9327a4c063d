"""One chunk's share of the optimal estimator (Karaçaylı et al., §3.2), without a matrix for each bin.

The forest lives on a regular grid that reaches a little past the chunk's ends. The resolution matrix R, pixel × grid
point, blurs it onto the good pixels, whose covariance is then

    C = R ξ Rᵀ + N,

with ξ the correlation that the fiducial power gives, and N the noise. A bin is a redshift node and a band of k, and
the derivative of C by its power is

    Q = R (W ∘ ξ_band) Rᵀ,

where W is the node's triangular weight at the mean redshift of each pair of grid points, and ∘ multiplies entry by
entry. The estimate is the fiducial plus F⁻¹ g, with these summed over all chunks:

    the score          g = ½ tr(Q M),  where M = y yᵀ − ⟨y yᵀ⟩ and y = C⁻¹ δ
    the Fisher matrix  F = ½ tr(C⁻¹ Q C⁻¹ Q′)
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from lyatoolkit.core.constants import C_KMS, LYA, Array
from lyatoolkit.core.grids import below_nyquist
from lyatoolkit.p1d.fiducial import Fiducial

from . import linear_algebra
from ._kernels import band_responses, banded_product, mirror, sum_by_separation, transposed_band
from .bands import band_table, band_waves
from .bins import Bins
from .chunks import Chunk
from .signal import TABLE_Z_STEP, signal_matrix

# Of the Nyquist frequency, for a band's centre and for its upper edge. Beyond them the power stays the fiducial's.
HIGHEST_CENTRE, HIGHEST_EDGE = 0.85, 0.96
SINGLE_PRECISION_SNR = 20.0  # above it, C is too ill-conditioned for float32
CROSS_NOISE = 2**0.5  # a cross power scatters as an auto power with at most this much more noise does
NOISE_FLOOR = 1e-5  # of the signal's variance; it keeps C invertible where there is no noise at all


@dataclass(frozen=True, eq=False)
class Coverage:
    """A chunk, and the bins that it touches: a slice of the redshift `nodes`, and the first so many `bands`."""

    chunk: Chunk
    bins: Bins

    @cached_property
    def bands(self) -> int:
        """How many bands, from the lowest, the chunk's pixels are fine enough to measure."""
        pixel = self.chunk.pixel(self.chunk.centre)
        centre_fits = below_nyquist(self.bins.k, pixel, HIGHEST_CENTRE)
        edge_fits = below_nyquist(self.bins.k_edges[1:], pixel, HIGHEST_EDGE)
        return int(np.sum(centre_fits & edge_fits))

    @cached_property
    def nodes(self) -> slice:
        """The nodes within the chunk, and the nearest beyond each of its ends."""
        places = self.chunk.place_of(self.bins.z_nodes)
        first_inside, first_beyond = np.searchsorted(places, [0, self.chunk.place[-1]])
        return slice(max(first_inside - 1, 0), min(first_beyond + 1, len(places)))

    @cached_property
    def node_places(self) -> Array:
        """Where those nodes lie on the chunk's grid."""
        return self.chunk.place_of(self.bins.z_nodes[self.nodes])

    def shares(self, places: Array) -> tuple[Array, Array]:
        """The triangular weights: the node at or before each place, and the share that goes to the next instead."""
        in_nodes = np.interp(places, self.node_places, np.arange(len(self.node_places)))
        share, node = np.modf(in_nodes)
        return node.astype(np.int32), share

    @cached_property
    def noise_and_response(self) -> tuple[float, Array]:
        """Roughly, the noise's power in km/s, and the share of each band's power that the spectrograph leaves."""
        chunk = self.chunk
        pixel = float(chunk.pixel(chunk.centre))
        response = chunk.resolution.power_response(self.bins.k[: self.bands], pixel)
        return pixel / np.mean(1 / chunk.variance), response

    def information(self, fiducial: Fiducial) -> Array:
        """A rough diagonal of the Fisher matrix, node × band: the number of modes over the variance of one.

        The power of a mode scatters by P + noise / response.
        """
        chunk = self.chunk
        pixel = float(chunk.pixel(chunk.centre))
        z = float(chunk.centre) / LYA - 1
        power = _band_power(fiducial, self.bins, round(z / TABLE_Z_STEP))[: self.bands]
        noise, response = self.noise_and_response
        modes_per_pixel = np.diff(self.bins.k_edges)[: self.bands] * pixel / (2 * np.pi)
        return np.outer(self._pixels_per_node(), modes_per_pixel * (response / (power * response + noise)) ** 2)

    def _pixels_per_node(self) -> Array:
        count = len(self.node_places)
        node, share = self.shares(self.chunk.place)
        from_after = np.bincount(node, weights=1 - share, minlength=count + 1)
        from_before = np.bincount(node + 1, weights=share, minlength=count + 1)
        return (from_after + from_before)[:count]


class Quadratic:
    """A chunk with its covariance factored, from which its `score` and its `fisher` matrix follow.

    With `smooth_noise`, C has a smoothed noise Ñ in place of N. `order` is the highest power of ln λ to marginalise,
    or −1 for none. The inverse is kept as

        C⁻¹ = K (1 − V Vᵀ) Kᵀ.

    K, the `root`, is triangular, and Kᵀ whitens the pixels. The orthonormal columns of V, the `templates`, span the
    whitened powers of ln λ, so that C⁻¹ gives those no weight.
    """

    def __init__(self, coverage: Coverage, fiducial: Fiducial, smooth_noise: bool, order: int) -> None:
        self.coverage = coverage
        chunk = coverage.chunk
        is_noisy = chunk.variance.min() > SINGLE_PRECISION_SNR**-2
        self.dtype: Any = np.float32 if is_noisy else np.float64

        # Row i of R holds taps[i], from the grid point chunk.place[i] on. The pixel itself lies `margin` points later.
        self.taps = chunk.resolution.taps(chunk.pixel(chunk.wave(chunk.place))).astype(self.dtype)
        self.margin = self.taps.shape[1] // 2
        self.grid_size = chunk.place[-1] + self.taps.shape[1]
        grid_wave = chunk.wave(np.arange(self.grid_size) - self.margin)
        self.velocity = C_KMS * np.log(grid_wave / chunk.centre)
        self._transposed_taps, self._first_pixel = transposed_band(self.taps, chunk.place, self.grid_size)

        covariance = signal_matrix(chunk, self.taps, fiducial)
        noise = chunk.smoothed_variance() if smooth_noise else chunk.variance
        if chunk.difference is not None:
            noise = CROSS_NOISE * noise
        noise = np.maximum(noise, NOISE_FLOOR * covariance[0, 0])
        # N − Ñ. In the cross power, the difference between the exposures stands for N.
        self.unmodelled_noise = (chunk.variance if chunk.difference is None else 0) - noise
        diagonal = covariance.ravel()[:: len(noise) + 1]
        diagonal += noise
        self.root = linear_algebra.root_of_inverse(covariance)
        self.templates = self._whitened_templates(order) if order >= 0 else None

    def score(self) -> Array:
        """g = ½ tr(Q M), the paper's ½ (d − b − t), as node × band.

        It equals ½ Σ (Rᵀ M R) ∘ W ∘ ξ_band over pairs of grid points. ξ_band depends on a pair only through its
        separation, so the pairs are summed by separation first, once for all the bands.
        """
        coverage = self.coverage
        half_way = self._onto_grid(self._excess_products().T)  # Rᵀ M
        on_grid = self._onto_grid(half_way.T.copy(), lower=True)  # Rᵀ M R

        midpoints = np.arange(2 * self.grid_size - 1) / 2 - self.margin  # of the points a and b, by a + b
        node, share = coverage.shares(midpoints)
        table = band_table(coverage.bins, coverage.bands, length=np.ptp(self.velocity))
        nodes = len(coverage.node_places)
        by_separation = sum_by_separation(on_grid, self.velocity / table.step, node, share.astype(self.dtype), nodes)
        by_band = by_separation @ table.correlation[: by_separation.shape[1]]
        return 0.5 * by_band[:, : coverage.bands]

    def fisher(self, probes: Array) -> Array:
        """F as node × band × node × band, estimated from `probes`: probe × pixel, independent and of unit variance.

        A probe u gives p = K (1 − V Vᵀ) u, for which ⟨p pᵀ⟩ = C⁻¹. With z = (1 − V Vᵀ) Kᵀ Q p for each bin, the mean
        of z · z′ is then tr(C⁻¹ Q C⁻¹ Q′), and Q is only ever applied to a vector.
        """
        coverage = self.coverage
        nodes, bands = len(coverage.node_places), coverage.bands
        waves = band_waves(coverage.bins.k_edges[: bands + 1], self.velocity)
        knots = 2 * (coverage.node_places + self.margin)  # the a + b of a pair of grid points at each node's redshift
        triangles = _triangles_from_ramps(knots)

        total = np.zeros((nodes * bands, nodes * bands), self.dtype)
        for probe in self._probes_on_grid(probes):
            by_ramp = band_responses(waves.cos, waves.sin, waves.weights, probe, knots)
            on_grid = (triangles @ by_ramp).reshape(self.grid_size, -1)  # (W ∘ ξ_band) Rᵀ p, as grid point × bin
            on_pixels = banded_product(self.taps, coverage.chunk.place, on_grid.astype(self.dtype, copy=False))  # Q p
            whitened = linear_algebra.times_triangle(on_pixels.T, self.root)  # bin × pixel
            if self.templates is not None:
                whitened = linear_algebra.projected_off(whitened, self.templates)
            total += whitened @ whitened.T
        return (total / (2 * len(probes))).reshape(nodes, bands, nodes, bands)

    def _whitened_templates(self, order: int) -> Array:
        """V, as pixel × template."""
        log_wave = self.velocity[self.coverage.chunk.place + self.margin] / self.velocity[-1]  # from about −1 to 1
        powers = np.vander(log_wave, order + 1).astype(self.dtype)
        return linear_algebra.orthonormal_basis(linear_algebra.triangle_times(self.root, powers, transposed=True))

    def _inverse_covariance(self) -> Array:
        """C⁻¹ = K Kᵀ − (K V) (K V)ᵀ, as pixel × pixel."""
        inverse = linear_algebra.triangle_squared(self.root)
        if self.templates is not None:
            inverse = linear_algebra.minus_square(inverse, linear_algebra.triangle_times(self.root, self.templates))
        mirror(inverse)
        return inverse

    def _excess_products(self) -> Array:
        """M = y yᵀ − C⁻¹ − C⁻¹ (N − Ñ) C⁻¹, as pixel × pixel.

        The last term is a sum over the rows c of C⁻¹, of (N − Ñ) c cᵀ. So all but C⁻¹ are squares of vectors, and M
        takes one symmetric product for those that add and one for those that subtract. The cross power
        subtracts y yᵀ of the exposures' difference too.
        """
        inverse = self._inverse_covariance()
        rows = inverse.T  # the same matrix, with each row in one piece in memory
        quieter = np.flatnonzero(self.unmodelled_noise < 0)
        noisier = np.flatnonzero(self.unmodelled_noise > 0)

        pixels = np.concatenate([[0], quieter, noisier])  # the first only keeps a row free for y
        vectors = rows[pixels]
        vectors *= np.sqrt(np.abs(self.unmodelled_noise[pixels])).astype(self.dtype)[:, None]
        vectors[0] = rows @ self.coverage.chunk.delta.astype(self.dtype)
        adding, subtracting = vectors[: len(quieter) + 1], vectors[len(quieter) + 1 :]
        if self.coverage.chunk.difference is not None:
            subtracting = (rows @ self.coverage.chunk.difference.astype(self.dtype))[None]

        excess = linear_algebra.square_minus(adding.T, inverse)
        if len(subtracting):
            excess = linear_algebra.minus_square(excess, subtracting.T)
        mirror(excess)
        return excess

    def _probes_on_grid(self, probes: Array) -> Array:
        """Rᵀ p for each probe, as probe × grid point in single precision."""
        columns = probes.T.astype(self.dtype)
        if self.templates is not None:
            columns -= self.templates @ (self.templates.T @ columns)
        columns = np.ascontiguousarray(linear_algebra.triangle_times(self.root, columns))
        return np.ascontiguousarray(self._onto_grid(columns).T, np.float32)

    def _onto_grid(self, matrix: Array, lower: bool = False) -> Array:
        """Rᵀ @ matrix, or only its `lower` triangle."""
        return banded_product(self._transposed_taps, self._first_pixel, matrix, lower)


def _triangles_from_ramps(knots: Array) -> Array:
    """Each node's triangular weight as a sum of the ramps of `band_responses`: the coefficients, as node × ramp.

    Two neighbouring ramps differ by a step that rises from 0 to 1 between their knots, and two neighbouring steps
    differ by a triangle. The first and the last node keep a weight of 1 beyond their knots.
    """
    identity = np.eye(len(knots) + 1)
    constant, ramps = identity[0], identity[1:]
    rising = (ramps[:-1] - ramps[1:]) / np.diff(knots)[:, None]
    steps = np.vstack([constant, rising, np.zeros_like(constant)])
    return (steps[:-1] - steps[1:]).astype(np.float32)


@lru_cache(512)
def _band_power(fiducial: Fiducial, bins: Bins, z_steps: int) -> Array:
    return fiducial(bins.k, z_steps * TABLE_Z_STEP)
