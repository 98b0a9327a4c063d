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
from lyatoolkit.p1d.pixels import FINE_PIXEL

from . import linear_algebra
from ._kernels import NEAR, band_responses, dot_products, minus_noise_term, mirror, sum_by_separation
from .bands import band_table, band_waves
from .bins import Bins
from .blurring import Blurring
from .chunks import Chunk
from .signal import TABLE_Z_STEP, Signal

# Of the Nyquist frequency, for a band's centre and for its upper edge. Beyond them the power stays the fiducial's.
HIGHEST_CENTRE, HIGHEST_EDGE = 0.85, 0.96
SINGLE_PRECISION_SNR = 20.0  # above it, C is too ill-conditioned for float32
SURVEY_SNR = 20.0  # above it, C⁻¹ may ring far from its diagonal
SHARP_TAP = 0.25  # the same below this share of a pixel's light from its own place, or a σ of 1.5 pixels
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
        modes_per_pixel = self.bins.widths[: self.bands] * pixel / (2 * np.pi)
        return np.outer(self._pixels_per_node(), modes_per_pixel * (response / (power * response + noise)) ** 2)

    def _pixels_per_node(self) -> Array:
        count = len(self.node_places)
        node, share = self.shares(self.chunk.place)
        from_after = np.bincount(node, weights=1 - share, minlength=count + 1)
        from_before = np.bincount(node + 1, weights=share, minlength=count + 1)
        return (from_after + from_before)[:count]


class Quadratic:
    """A chunk with its covariance, from which its `score` and its `fisher` matrix follow.

    With `smooth_noise`, C has a smoothed noise Ñ in place of N. `order` is the highest power of ln λ to marginalise,
    or −1 for none. The inverse is kept as

        C⁻¹ = K (1 − V Vᵀ) Kᵀ.

    K, the `root`, is triangular, and Kᵀ whitens the pixels. The orthonormal columns of V, the `templates`, span the
    whitened powers of ln λ, so that C⁻¹ gives those no weight. No large matrix is made before it is needed.
    """

    def __init__(self, coverage: Coverage, fiducial: Fiducial, smooth_noise: bool, order: int) -> None:
        self.coverage = coverage
        chunk = coverage.chunk
        is_noisy = chunk.variance.min() > SINGLE_PRECISION_SNR**-2
        self.dtype: Any = np.float32 if is_noisy else np.float64

        taps = chunk.resolution.taps(chunk.pixel(chunk.wave(chunk.place))).astype(self.dtype)
        self.blurring = blurring = Blurring(taps, chunk.place)
        self.velocity = C_KMS * np.log(chunk.wave(np.arange(blurring.grid_size) - blurring.margin) / chunk.centre)
        self._signal = Signal(chunk, blurring, fiducial)
        self._noise = chunk.smoothed_variance() if smooth_noise else chunk.variance
        if chunk.difference is not None:
            self._noise = CROSS_NOISE * self._noise

        # In a survey's chunk X is tiny far from its diagonal, and N − Ñ is small, so their product may be cut short.
        is_sharp = chunk.pixel(chunk.centre) >= FINE_PIXEL and taps[:, blurring.margin].min() > SHARP_TAP
        self._is_short_ranged = is_sharp and chunk.variance.min() > SURVEY_SNR**-2 and chunk.difference is None

        log_wave = self.velocity[chunk.place + blurring.margin] / self.velocity[-1]  # from about −1 to 1
        self._powers = np.vander(log_wave, order + 1).astype(self.dtype).astype(float)  # as BLAS will see them
        midpoints = np.arange(2 * blurring.grid_size - 1) / 2 - blurring.margin  # of the points a and b, by a + b
        self._node, self._share = coverage.shares(midpoints)
        self._table = band_table(coverage.bins, coverage.bands, length=self.velocity[-1] - self.velocity[0])

    @cached_property
    def root(self) -> Array:
        """K. Making it puts a floor under the noise."""
        covariance = self._signal.matrix()
        self._noise = np.maximum(self._noise, NOISE_FLOOR * covariance[0, 0])
        covariance.ravel()[:: len(covariance) + 1] += self._noise
        return linear_algebra.root_of_inverse(covariance)

    @cached_property
    def templates(self) -> Array | None:
        """V, as pixel × template."""
        if not self._powers.size:
            return None
        return linear_algebra.orthonormal_basis(linear_algebra.triangle_times(self.root, self._powers, transposed=True))

    def score(self) -> Array:
        """g = ½ tr(Q M), the paper's ½ (d − b − t), as node × band.

        It equals ½ Σ (Rᵀ M R) ∘ W ∘ ξ_band over pairs of grid points. ξ_band depends on a pair only through its
        separation, so the pairs are summed by separation first, once for all the bands.
        """
        return self._traces(self.blurring.between_points(self._excess_products().T))

    def _traces(self, on_grid: Array) -> Array:
        """½ Σ `on_grid` ∘ W ∘ ξ_band as node × band, from the lower triangle of a matrix over the grid points."""
        share, nodes = self._share.astype(self.dtype), len(self.coverage.node_places)
        by_separation = sum_by_separation(on_grid, self.velocity / self._table.step, self._node, share, nodes)
        return 0.5 * dot_products(by_separation, self._table.correlation[: self.coverage.bands])

    def fisher(self, probes: Array) -> Array:
        """F as node × band × node × band, estimated from `probes`: probe × pixel, independent and of unit variance.

        A probe u gives p = K (1 − V Vᵀ) u, for which ⟨p pᵀ⟩ = C⁻¹. With z = (1 − V Vᵀ) Kᵀ Q p for each bin, the mean
        of z · z′ is then tr(C⁻¹ Q C⁻¹ Q′), and Q is only ever applied to a vector.
        """
        coverage = self.coverage
        nodes, bands = len(coverage.node_places), coverage.bands
        waves = band_waves(coverage.bins.k_edges[: bands + 1], self.velocity)
        knots = 2 * (coverage.node_places + self.blurring.margin)  # the a + b of a pair of grid points at each node
        triangles = _triangles_from_ramps(knots)

        total = np.zeros((nodes * bands, nodes * bands), self.dtype)
        for probe in self._probes_on_grid(probes):
            by_ramp = band_responses(waves.cos, waves.sin, waves.weights, probe, knots)
            on_grid = (triangles @ by_ramp).reshape(len(probe), -1)  # (W ∘ ξ_band) Rᵀ p, as grid point × bin
            on_pixels = self.blurring.onto_pixels(on_grid.astype(self.dtype, copy=False))  # Q p
            whitened = linear_algebra.times_triangle(on_pixels.T, self.root)  # bin × pixel
            if self.templates is not None:
                whitened = linear_algebra.projected_off(whitened, self.templates)
            total += whitened @ whitened.T
        return (total / (2 * len(probes))).reshape(nodes, bands, nodes, bands)

    def _excess_products(self) -> Array:
        """M = y yᵀ − ⟨y yᵀ⟩, as pixel × pixel: its upper triangle, and a little of the lower.

        With X = K Kᵀ and the powers of ln λ as T, C⁻¹ is (1 − U Tᵀ) X for U = X T (Tᵀ X T)⁻¹. So M is made with X
        first, and then has U Tᵀ taken off on both sides.
        """
        inverse, powers = linear_algebra.triangle_squared(self.root), self._powers
        weighted = linear_algebra.symmetric_times(inverse, np.column_stack([self.coverage.chunk.delta, powers]))
        y, weighted_powers = weighted[:, :1], weighted[:, 1:]
        u = weighted_powers @ np.linalg.inv(powers.T @ weighted_powers)
        y = y - u @ (powers.T @ y)

        excess = self._minus_expected(inverse)
        on_powers = linear_algebra.symmetric_times(excess, powers)
        partner = u @ (powers.T @ on_powers) / 2 - on_powers
        excess = linear_algebra.plus_both_ways(excess, np.hstack([y, u]), np.hstack([y / 2, partner]))
        mirror(excess, self.blurring.width)
        return excess

    def _minus_expected(self, inverse: Array) -> Array:
        """The upper triangle of −X − X (N − Ñ) X, from that of X, which is overwritten.

        The last term is a sum of squares, of each row of X. In the cross power, the exposures' difference stands for N.
        """
        chunk = self.coverage.chunk
        unmodelled = ((chunk.variance if chunk.difference is None else 0) - self._noise).astype(self.dtype)
        if self._is_short_ranged:
            mirror(inverse, NEAR)
            return minus_noise_term(inverse.T, unmodelled).T

        mirror(inverse, len(inverse))
        rows = inverse.T * np.sqrt(np.abs(unmodelled))[:, None]
        adding, subtracting = rows[unmodelled < 0], rows[unmodelled > 0]
        if chunk.difference is not None:
            subtracting = (inverse @ chunk.difference.astype(self.dtype))[None]
        excess = linear_algebra.square_minus(adding.T, inverse) if len(adding) else -inverse
        return linear_algebra.minus_square(excess, subtracting.T) if len(subtracting) else excess

    def _probes_on_grid(self, probes: Array) -> Array:
        """Rᵀ p for each probe, as probe × grid point in single precision."""
        columns = probes.T.astype(self.dtype)
        if self.templates is not None:
            columns -= self.templates @ (self.templates.T @ columns)
        columns = np.ascontiguousarray(linear_algebra.triangle_times(self.root, columns))
        return np.ascontiguousarray(self.blurring.onto_grid(columns).T, np.float32)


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
