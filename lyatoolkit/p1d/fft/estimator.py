"""The FFT estimator of the 1D power spectrum (Karaçaylı et al., §3.3)."""

from __future__ import annotations  # so that help() shows ArrayLike by its name

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import LYA, Array
from lyatoolkit.core.errors import Dropped, LyaError, nothing_left
from lyatoolkit.core.grids import NYQUIST_SHARE
from lyatoolkit.core.parallel import Client
from lyatoolkit.core.resolution import as_sigma
from lyatoolkit.deltas.deltas import Deltas, as_deltas
from lyatoolkit.deltas.forest import Forest
from lyatoolkit.deltas.noise import NoiseCalibration
from lyatoolkit.p1d.estimators import FFT
from lyatoolkit.p1d.fiducial import GROWTH
from lyatoolkit.p1d.noise import as_noise_kind, with_true_noise
from lyatoolkit.p1d.pixels import FINE_K_EDGES, has_fine_pixels
from lyatoolkit.p1d.result import PowerSpectrum
from lyatoolkit.p1d.runs import describe_run

from .averaging import BandSums, SnrVariance
from .modes import FftOptions
from .solution import assemble

MAX_BINS = 10_000
FEW_FORESTS = 5
Z_EDGES = np.linspace(2.1, 4.7, 14)
# For each unit of length, the unit of k and its default edges.
K_UNITS = {"km/s": "s/km", "Å": "1/Å"}
K_EDGES = {"km/s": np.concatenate([[0.001, 0.0015], np.linspace(0.002, 0.036, 35)]), "Å": np.linspace(0.05, 2.0, 40)}


def p1d_fft(
    deltas: Deltas | Iterable[Forest],
    *,
    z_edges: ArrayLike | None = None,
    k_edges: ArrayLike | None = None,
    weights: Literal["variance", "snr", "equal"] = "variance",
    units: Literal["km/s", "Å"] = "km/s",
    noise: Literal["calibrated", "pipeline", "difference", "cross"] | NoiseCalibration = "calibrated",
    parts: int = 3,
    min_pixels: int | None = None,
    max_masked: int | None = None,
    min_snr: float = 1.0,
    max_sigma: float | None = None,
    max_nyquist: float = NYQUIST_SHARE,
    min_response: float = 0.05,
    window_correction: bool = True,
    growth: float | None = None,
    resolution: float | None = None,
    oversample: bool | None = None,
    client: Client = None,
) -> PowerSpectrum:
    """Measure the 1D power spectrum with the FFT estimator.

    Each forest is cut into segments. A segment's Fourier power, less the noise and divided by the spectrograph's
    response, is averaged with the others in its bin.

    Parameters
    ----------
    deltas : Deltas or list of Forest
        The forests.
    z_edges : array_like, optional
        The edges of the redshift bins; by default 0.2 apart from 2.1 to 4.7, or one bin for under five forests.
    k_edges : array_like or Quantity, optional
        The edges of the bands, in s/km, or in 1/Å if `units` is "Å". By default 36 bands from 0.001 to 0.036 s/km,
        or for pixels finer than 30 km/s 26 bands up to 0.11 s/km.
    weights : {"variance", "snr", "equal"}, default "variance"
        Each mode's expected inverse variance, the paper's fit against S/N, or none.
    units : {"km/s", "Å"}, default "km/s"
        Whether to measure in velocity or in observed wavelength.
    noise : {"calibrated", "pipeline", "difference", "cross"} or NoiseCalibration, default "calibrated"
        The noise to subtract: what `ivar` states times the η of `calibrate_noise`, or of the calibration that is
        given; just what it states; or picca's difference between exposures, where the deltas have it.
        "cross" takes the power between two halves of the exposures, which has no noise to subtract.
    parts : int, default 3
        The most segments that a forest is cut into.
    min_pixels : int, optional
        The fewest pixels in a segment; by default 75 of a survey's, or 4,100 km/s of finer ones.
    max_masked : int, optional
        The most masked pixels in a segment; by default 120 of a survey's, or 6,600 km/s of finer ones.
    min_snr : float, default 1.0
        The least mean S/N of a forest's pixels. Finer ones than a survey's are counted in 55 km/s.
    max_sigma : float or Quantity, optional
        The widest Gaussian resolution to accept, as a σ in km/s.
    max_nyquist : float, default 0.75
        The highest k to use, as a share of the Nyquist frequency.
    min_response : float, default 0.05
        The least share of a mode's power that the spectrograph must leave.
    window_correction : bool, default True
        Whether to undo the effect of masks, of a segment's ends, and of aliasing.
    growth : float, optional
        Each segment is moved to its bin's central redshift by (1 + z) to this power. By default the forest's 3.67,
        or 0 in a side band.
    resolution : float or Quantity, optional
        The σ of a Gaussian line-spread function in km/s, in place of the forests' own resolution.
    oversample : bool, optional
        Whether the rows of the resolution matrices sample a continuous kernel, as quickquasars' do. By default the
        forests say.
    client : distributed.Client, optional
        A dask client. By default the local cores are used.

    Returns
    -------
    PowerSpectrum
        In `units`, with a row for each bin that has at least three segments.

    Examples
    --------
    >>> deltas = lya.extract_deltas(lya.mock_survey(30, z_range=(2.6, 2.9)))
    >>> p1d = lya.p1d_fft(deltas, z_edges=[2.2, 2.6], k_edges=[0.002, 0.006, 0.012])
    >>> p1d.table.colnames[:4]
    ['z', 'k', 'power', 'error']
    >>> p1d.covariance.shape
    (2, 2)
    """
    deltas = as_deltas(deltas)
    units = arguments.choice("Å" if str(units).lower() in ("aa", "angstrom") else units, "units", K_UNITS)
    if growth is None:
        growth = 0.0 if deltas.side_band else GROWTH
    options = FftOptions(
        z_edges=arguments.increasing(_suitable_z_edges(deltas) if z_edges is None else z_edges, "z_edges"),
        k_edges=arguments.increasing(
            _suitable_k_edges(deltas, units) if k_edges is None else k_edges, "k_edges", K_UNITS[units]
        ),
        weights=arguments.choice(weights, "weights", ("variance", "snr", "equal")),
        units=units,
        noise=as_noise_kind(noise, ("pipeline", "difference", "cross")),
        parts=arguments.whole_number(parts, "parts", 1),
        min_pixels=None if min_pixels is None else arguments.whole_number(min_pixels, "min_pixels", 4),
        max_masked=None if max_masked is None else arguments.whole_number(max_masked, "max_masked"),
        min_snr=arguments.number(min_snr, "min_snr"),
        max_sigma=None if max_sigma is None else arguments.number(max_sigma, "max_sigma", 0, unit="km/s"),
        max_nyquist=arguments.positive(max_nyquist, "max_nyquist"),
        min_response=arguments.number(min_response, "min_response", 0, 1),
        window_correction=arguments.flag(window_correction, "window_correction"),
        growth=arguments.number(growth, "growth", -20, 20),
        resolution=None if resolution is None else as_sigma(resolution),
        oversample=None if oversample is None else arguments.flag(oversample, "oversample"),
        side_band=deltas.side_band,
    )
    bands = len(options.k_edges) - 1
    if (len(options.z_edges) - 1) * bands > MAX_BINS:
        raise LyaError(f"z_edges and k_edges make more than {MAX_BINS:,} bins.")

    deltas, calibration = with_true_noise(deltas, noise, options.noise, client)
    snr_terms = _fit_snr_weights(deltas, options, client) if options.weights == "snr" else {}
    sums: dict[int, BandSums] = defaultdict(partial(BandSums, bands))
    dropped: list[Dropped] = []
    for batch_sums, batch_dropped in deltas.map(partial(options.sums, snr_terms), "FFT estimator", client):
        dropped += batch_dropped
        for z_bin, part in batch_sums.items():
            sums[z_bin].merge(part)
    if not sums:
        raise nothing_left("forest suits the FFT estimator", dropped)

    settings, forests = describe_run(FFT, deltas, dropped)
    settings |= {name: np.asarray(value).tolist() for name, value in asdict(options).items()}
    return assemble(sums, settings | calibration, dropped, forests)


def _suitable_z_edges(deltas: Deltas) -> Array:
    """A bin needs three segments, which so few forests give only together."""
    if not 0 < len(deltas) < FEW_FORESTS:
        return Z_EDGES
    z = np.concatenate([forest.wave for forest in deltas]) / LYA - 1
    return np.array([max(np.floor(100 * z.min()), 0), np.ceil(100 * z.max())]) / 100 if len(z) else Z_EDGES


def _suitable_k_edges(deltas: Deltas, units: str) -> Array:
    return FINE_K_EDGES[1:] if units == "km/s" and has_fine_pixels(deltas) else K_EDGES[units]


def _fit_snr_weights(deltas: Deltas, options: FftOptions, client: Client) -> dict[int, Array]:
    """A first pass over the forests, which fits each redshift bin's variance against S/N."""
    variances: dict[int, SnrVariance] = defaultdict(partial(SnrVariance, len(options.k_edges) - 1))
    for batch in deltas.map(options.snr_moments, "S/N weights", client):
        for z_bin, part in batch.items():
            variances[z_bin].moments += part.moments
    return {z_bin: variance.fit() for z_bin, variance in variances.items()}
