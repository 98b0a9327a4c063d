"""The FFT estimator of the 1D power spectrum (Karaçaylı et al., §3.3)."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from astropy.table import Table
from numpy.typing import ArrayLike

from ..constants import Array
from ..errors import Dropped, LyaError, Unusable, nothing_left
from ..forest.deltas import Deltas, Forest
from ..resample import ratio
from ..resolution import as_resolution
from ..sample import keep_usable, pick
from .averaging import BandSums, SnrVariance
from .result import GROWTH, PowerSpectrum, fiducial_power
from .segments import Segment, split_forest

MIN_SEGMENTS = 3  # in a bin; fewer give no meaningful error
MIN_RESPONSE = 0.05  # where the spectrograph leaves less of the power, its own errors dominate
MAX_BINS = 10_000
NO_RESOLUTION = "no resolution: give the line-spread function's σ in km/s as resolution="
NO_NOISE = "its file has weights but no IVAR, so the noise cannot be subtracted; use picca's P1D deltas"


class _Modes(NamedTuple):
    """A segment's modes that fall in the bins."""

    z_bin: int
    z: float
    snr: float
    band: Array
    k: Array
    power: Array
    noise: Array


@dataclass(frozen=True)
class _Options:
    z_edges: Array
    k_edges: Array
    parts: int
    min_pixels: int
    max_masked: int
    min_snr: float
    window_correction: bool
    growth: float
    resolution: float | None

    def modes(self, forest: Forest) -> list[_Modes]:
        if self.resolution is not None:
            forest = replace(forest, resolution=as_resolution(self.resolution, len(forest.wave)))
        if forest.resolution is None:
            raise Unusable(NO_RESOLUTION)
        if not forest.noise_known:
            raise Unusable(NO_NOISE)
        snr = float((1 + forest.delta) @ np.sqrt(forest.ivar) / max(np.count_nonzero(forest.ivar), 1))
        if snr < self.min_snr:
            raise Unusable(f"S/N below {self.min_snr:g}")
        segments = split_forest(forest, self.parts, self.min_pixels)
        segments = [part for part in segments if part.masked <= min(self.max_masked, len(part.delta) * 0.6)]
        if not segments:
            raise Unusable("too many masked pixels in every segment")
        segments = [part for part in segments if self.z_edges[0] <= part.z < self.z_edges[-1]]
        if not segments:
            raise Unusable("outside the redshift bins")
        return [self._segment_modes(segment, snr) for segment in segments]

    def _segment_modes(self, segment: Segment, snr: float) -> _Modes:
        z_bin = int(np.searchsorted(self.z_edges, segment.z, "right")) - 1
        to_centre = ((1 + self.z_edges[z_bin : z_bin + 2].mean()) / (1 + segment.z)) ** self.growth
        k, response = segment.k, segment.response()
        use = (k > 0) & (k >= self.k_edges[0]) & (k < self.k_edges[-1]) & (response > MIN_RESPONSE)
        use &= k * segment.pixel < 0.75 * np.pi
        raw = segment.window_corrected_power() if self.window_correction else segment.raw_power()
        noise = segment.noise_power(self.window_correction)
        scale = to_centre / response[use]
        band = np.searchsorted(self.k_edges, k[use], "right") - 1
        return _Modes(z_bin, segment.z, snr, band, k[use], (raw[use] - noise) * scale, noise * scale)


def p1d_fft(
    deltas: Deltas | Iterable[Forest],
    *,
    z_edges: ArrayLike | None = None,
    k_edges: ArrayLike | None = None,
    weights: Literal["variance", "snr", "equal"] = "variance",
    parts: int = 3,
    min_pixels: int = 75,
    max_masked: int = 120,
    min_snr: float = 1.0,
    window_correction: bool = True,
    growth: float = GROWTH,
    resolution: float | None = None,
) -> PowerSpectrum:
    """P1D in km/s, in redshift bins 0.2 wide from 2.1 and k bins up to 0.001 s/km wide from 0.001.

    `weights` are each mode's expected inverse variance, the paper's fit against S/N, or equal. Each segment
    is moved to its bin's central redshift by (1 + z) ** `growth`. `resolution` is a Gaussian σ in km/s.
    """
    deltas = as_deltas(deltas)
    z_bins = _edges(z_edges, np.linspace(2.1, 4.7, 14), "z_edges")
    k_bins = _edges(k_edges, np.r_[0.001, 0.0015, np.linspace(0.002, 0.036, 35)], "k_edges")
    if (len(z_bins) - 1) * (bands := len(k_bins) - 1) > MAX_BINS:
        raise LyaError(f"More than {MAX_BINS:,} (z, k) bins were asked for.")
    if weights not in ("variance", "snr", "equal") or parts < 1 or min_pixels < 4:
        raise LyaError('weights must be "variance", "snr" or "equal", parts 1 or more, and min_pixels 4 or more.')
    options = _Options(z_bins, k_bins, parts, min_pixels, max_masked, min_snr, window_correction, growth, resolution)

    snr_terms = _fit_snr_weights(deltas, options) if weights == "snr" else {}
    sums: dict[int, BandSums] = defaultdict(partial(BandSums, bands))
    dropped: list[Dropped] = []
    for segments in _batches(deltas, options, dropped):
        rows = defaultdict(list)
        for modes in segments:
            if weights == "variance":
                weight = (fiducial_power(modes.k, z_bins[modes.z_bin : modes.z_bin + 2].mean()) + modes.noise) ** -2
            elif weights == "snr":
                weight = SnrVariance.weights(snr_terms[modes.z_bin], modes.snr)[modes.band]
            else:
                weight = np.ones(len(modes.k))
            rows[modes.z_bin].append(_band_means(modes, weight, bands))
        for z_bin, means in rows.items():
            sums[z_bin].add(*np.swapaxes(means, 0, 1))
    if not sums:
        raise nothing_left("forest suits the FFT estimator", dropped)

    settings = {name: np.asarray(value).tolist() for name, value in asdict(options).items()}
    settings |= {"estimator": "FFT", "weights": weights, "forests": len(deltas) - len(dropped)}
    settings |= {"blinding": deltas.blinding, "simulated": deltas.simulated, "deltas": deltas.settings}
    return _assemble(dict(sorted(sums.items())), options, settings, dropped)


def as_deltas(forests: Deltas | Iterable[Forest]) -> Deltas:
    if isinstance(forests, Deltas):
        return forests
    members = list(forests)
    if not all(isinstance(member, Forest) for member in members):
        raise LyaError("Expected deltas: use extract_deltas() or read_deltas() first.")
    return Deltas([member.id for member in members], partial(pick, members), {"continuum": "unknown"})


def _edges(given: ArrayLike | None, default: Array, name: str) -> Array:
    edges = default if given is None else np.asarray(given, float)
    if edges.ndim != 1 or not 2 <= len(edges) <= 1001 or not np.all(np.diff(edges) > 0):
        raise LyaError(f"{name} must be 2 to 1,001 increasing numbers.")
    return edges


def _batches(deltas: Deltas, options: _Options, dropped: list[Dropped]) -> Iterator[list[_Modes]]:
    for batch in deltas.batches("FFT estimator"):
        yield [modes for forest in keep_usable(options.modes, batch, dropped) for modes in forest]


def _fit_snr_weights(deltas: Deltas, options: _Options) -> dict[int, Array]:
    variances: dict[int, SnrVariance] = defaultdict(partial(SnrVariance, len(options.k_edges) - 1))
    for segments in _batches(deltas, options, []):
        for modes in segments:
            variances[modes.z_bin].add(modes.snr, modes.band, modes.power)
    return {z_bin: variance.fit() for z_bin, variance in variances.items()}


def _band_means(modes: _Modes, weight: Array, bands: int) -> Array:
    total = np.bincount(modes.band, weight, bands)
    values = (modes.power, modes.k, modes.z, modes.noise)
    return np.array([total, *(ratio(np.bincount(modes.band, weight * value, bands), total) for value in values)])


def _assemble(
    sums: dict[int, BandSums], options: _Options, settings: dict[str, Any], dropped: list[Dropped]
) -> PowerSpectrum:
    from scipy.linalg import block_diag

    columns, blocks, thin = defaultdict(list), [], 0
    for z_bin, band in sums.items():
        use = band.segments >= MIN_SEGMENTS
        thin += np.count_nonzero(band.segments) - use.sum()
        covariance = band.covariance()
        blocks.append(covariance[np.ix_(use, use)])
        row = {
            "z": np.full(len(use), options.z_edges[z_bin : z_bin + 2].mean().round(9)),
            "k": band.mean(band.k),
            "power": band.mean(band.power),
            "error": np.sqrt(np.maximum(covariance.diagonal(), 0)),
            "k_low": options.k_edges[:-1],
            "k_high": options.k_edges[1:],
            "z_mean": band.mean(band.z),
            "noise": band.mean(band.noise),
            "segments": band.segments.astype(int),
        }
        for name, values in row.items():
            columns[name].append(values[use])
    table = Table({name: np.concatenate(parts) for name, parts in columns.items()})
    if not len(table):
        raise LyaError(f"No bin has {MIN_SEGMENTS} segments: use more forests, or wider z_edges and k_edges.")
    for name in table.colnames[1:-1]:
        table[name].format = ".4g"
    settings["notes"] = [f"{thin} bins with fewer than {MIN_SEGMENTS} segments are left out"] if thin else []
    return PowerSpectrum(table, block_diag(*blocks), settings, dropped)
