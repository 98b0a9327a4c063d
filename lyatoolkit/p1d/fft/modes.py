"""Which of a forest's Fourier modes the FFT estimator uses, and their power (Karaçaylı et al., eq. 3.8)."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from lyatoolkit.core.constants import Array
from lyatoolkit.core.errors import Dropped, Unusable
from lyatoolkit.core.grids import below_nyquist, velocity_per_angstrom
from lyatoolkit.core.resample import ratio
from lyatoolkit.core.resolution import GaussianResolution
from lyatoolkit.core.sample import sort_out
from lyatoolkit.deltas.forest import Forest
from lyatoolkit.p1d.fiducial import desi_fit, fiducial_power
from lyatoolkit.p1d.pixels import (
    MOST_ALIASED,
    aliased_share,
    crossed,
    pixels_per_survey_pixel,
    resolution_of,
    typical_pixel,
)

from .averaging import BandSums, SnrVariance
from .segments import Segment, split_forest

MIN_PIXELS, MAX_MASKED = 75, 120  # in a segment, counted in a survey's pixels
MOST_MASKED_SHARE = 0.6  # of a segment's pixels, however short it is


class Modes(NamedTuple):
    """The modes of one segment that fall in the bins. Each array has a value for each mode.

    `power` has had the `noise` subtracted, and both are corrected for the spectrograph. `expected` is the scatter
    that the mode's power should have: the fiducial power plus the noise.
    """

    z_bin: int
    z: float
    snr: float
    band: Array
    k: Array
    power: Array
    noise: Array
    expected: Array


@dataclass(frozen=True, eq=False, kw_only=True)
class FftOptions:
    """The options of `p1d_fft`, which describes them, and what they make of a batch of forests."""

    z_edges: Array
    k_edges: Array
    weights: str
    units: str
    noise: str
    parts: int
    min_pixels: int | None
    max_masked: int | None
    min_snr: float
    max_sigma: float | None
    max_nyquist: float
    min_response: float
    window_correction: bool
    growth: float
    resolution: float | None
    oversample: bool | None
    side_band: bool

    def snr_moments(self, forests: Sequence[Forest]) -> dict[int, SnrVariance]:
        """What these forests say of the power's variance against S/N, for each redshift bin."""
        variances: dict[int, SnrVariance] = defaultdict(partial(SnrVariance, len(self.k_edges) - 1))
        by_forest, _ = sort_out(self._forest_modes, forests)
        for modes in chain.from_iterable(by_forest):
            variances[modes.z_bin].add(modes.snr, modes.band, modes.power)
        return variances

    def sums(self, snr_terms: dict[int, Array], forests: Sequence[Forest]) -> tuple[dict[int, BandSums], list[Dropped]]:
        """The sums of these forests for each redshift bin, and the forests that were left out.

        `snr_terms` has each redshift bin's `SnrVariance.fit`, if the weights are by S/N.
        """
        by_forest, dropped = sort_out(self._forest_modes, forests)
        by_z_bin = defaultdict(list)
        for modes in chain.from_iterable(by_forest):
            by_z_bin[modes.z_bin].append(modes)
        return {z_bin: self._band_sums(segments, snr_terms) for z_bin, segments in by_z_bin.items()}, dropped

    def _band_sums(self, segments: Sequence[Modes], snr_terms: dict[int, Array]) -> BandSums:
        """Average each segment's modes within each band, and then sum over the segments."""
        bands = len(self.k_edges) - 1
        weight, power, k, z, noise = np.zeros((len(segments), 5, bands)).swapaxes(0, 1)  # each is segment × band
        for row, modes in enumerate(segments):
            mode_weight = self._weights(modes, snr_terms)
            weight[row] = np.bincount(modes.band, mode_weight, minlength=bands)
            for total, values in ((power, modes.power), (k, modes.k), (z, modes.z), (noise, modes.noise)):
                total[row] = np.bincount(modes.band, mode_weight * values, minlength=bands)
        sums = BandSums(bands)
        sums.add(weight, ratio(power, weight), ratio(k, weight), ratio(z, weight), ratio(noise, weight))
        return sums

    def _weights(self, modes: Modes, snr_terms: dict[int, Array]) -> Array:
        if self.weights == "variance":
            return modes.expected**-2
        if self.weights == "snr":
            return SnrVariance.weights(snr_terms[modes.z_bin], modes.snr)[modes.band]
        return np.ones(len(modes.band))

    def _forest_modes(self, forest: Forest) -> list[Modes]:
        """The modes of each segment that passes the cuts. A forest that has none is refused, with the reason."""
        resolution = resolution_of(forest, self.resolution, self.oversample)
        if self.noise == "cross":
            forest = crossed(forest)
        fineness = pixels_per_survey_pixel(typical_pixel(forest))
        snr = forest.snr * np.sqrt(fineness)
        if snr < self.min_snr:
            raise Unusable(f"S/N below {self.min_snr:g}")
        if self.max_sigma and isinstance(resolution, GaussianResolution) and resolution.sigma.mean() >= self.max_sigma:
            raise Unusable(f"resolution σ above {self.max_sigma:g} km/s")
        segments = split_forest(forest, resolution, self.parts, self.min_pixels or round(MIN_PIXELS * fineness))
        max_masked = MAX_MASKED * fineness if self.max_masked is None else self.max_masked
        segments = [one for one in segments if one.masked <= min(max_masked, MOST_MASKED_SHARE * len(one.delta))]
        if not segments:
            raise Unusable("too many masked pixels in every segment")
        segments = [segment for segment in segments if self.z_edges[0] <= segment.z < self.z_edges[-1]]
        if not segments:
            raise Unusable("outside the redshift bins")
        return [self._segment_modes(segment, snr) for segment in segments]

    def _power_and_noise(self, segment: Segment) -> tuple[Array, Array]:
        """The power of δ in each mode, and that of the noise in it."""
        power_of = Segment.window_corrected_power if self.window_correction else Segment.raw_power
        if self.noise == "cross":
            return power_of(segment), power_of(segment.of_difference())
        level = segment.noise_power(self.window_correction, from_difference=self.noise == "difference")
        return power_of(segment), np.full(len(segment.k), level)

    def _segment_modes(self, segment: Segment, snr: float) -> Modes:
        """P = (raw power − noise) / response, moved to the central redshift of the segment's bin."""
        if self.window_correction:
            segment = segment.without_noise_spikes()
        raw_power, noise = self._power_and_noise(segment)
        response = segment.response()
        aliased = np.zeros(len(response))
        if self.window_correction:
            aliased = aliased_share(segment.resolution, segment.k, segment.pixel, segment.z, self.side_band)

        # To go from km/s to Å, k is multiplied by `stretch` and the power is divided by it (eq. 5.1).
        stretch = 1 if self.units == "km/s" else velocity_per_angstrom(segment.z)
        k = segment.k * stretch
        in_bands = (k > 0) & (k >= self.k_edges[0]) & (k < self.k_edges[-1])
        use = in_bands & (response > self.min_response) & below_nyquist(segment.k, segment.pixel, self.max_nyquist)
        use &= aliased < MOST_ALIASED

        z_bin = int(np.searchsorted(self.z_edges, segment.z, side="right")) - 1
        bin_z = (self.z_edges[z_bin] + self.z_edges[z_bin + 1]) / 2
        evolution = ((1 + bin_z) / (1 + segment.z)) ** self.growth
        scale = evolution / (response[use] * (1 + aliased[use]) * stretch)

        # Weights come from the pipeline's noise, since a measured one would follow the data.
        expected = fiducial_power(segment.k[use], bin_z, desi_fit(self.side_band)) / stretch
        expected += segment.noise_power(self.window_correction) * scale
        if self.window_correction:
            expected /= np.sqrt(segment.unmasked_share)  # fewer independent modes are left
        return Modes(
            z_bin=z_bin,
            z=segment.z,
            snr=snr,
            band=np.searchsorted(self.k_edges, k[use], side="right") - 1,
            k=k[use],
            power=(raw_power - noise)[use] * scale,
            noise=noise[use] * scale,
            expected=expected,
        )
