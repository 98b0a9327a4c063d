"""Moving spectra between grids, and joining arms, segments and exposures."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from . import arguments
from .constants import Array
from .foreign import as_spectra
from .provenance import provenance
from .resolution import GaussianResolution, Resolution, ResolutionMatrix
from .spectrum import Spectrum
from .units import flux_scale

SAME_PIXEL = 5e-3  # of a pixel: above the rounding of float32 grids, far below any real offset
NEW_PIXEL = 0.4  # of a pixel: how far past the end of a grid the next part's first pixel must lie


class PlacedResolution(NamedTuple):
    """One part's resolution and weights, and the `pixels` of the joined spectrum that they cover."""

    pixels: slice
    resolution: Resolution | None
    weight: Array


def ratio(top: Any, bottom: Any, where: Array | None = None) -> Array:
    """`top / bottom`, and 0 where the bottom is 0 or `where` is false."""
    out = np.zeros(np.broadcast(top, bottom).shape)
    return np.divide(top, bottom, out=out, where=bottom != 0 if where is None else where)


def pixel_edges(wave: Array) -> Array:
    """The boundaries of pixels with these centres, one more than there are pixels."""
    middles = (wave[1:] + wave[:-1]) / 2
    return np.concatenate([[2 * wave[0] - middles[0]], middles, [2 * wave[-1] - middles[-1]]])


def rebin(wave: Array, flux: Array, ivar: Array, edges: Array) -> tuple[Array, Array]:
    """The mean of the good flux between `edges`, and its inverse variance.

    Pixels count by their overlap, not their errors, which follow the flux in photon-limited data.
    A bin that reaches past either end of the spectrum is masked.
    """
    from ._kernels import sum_overlaps

    # Fresh float arrays, so that the loop is compiled for one kind only.
    wave, flux, ivar, edges = (np.array(values, float) for values in (wave, flux, ivar, edges))
    width, total, variance = sum_overlaps(wave, flux, ivar, edges)
    start = 1.5 * wave[0] - 0.5 * wave[1]
    stop = 1.5 * wave[-1] - 0.5 * wave[-2]
    slack = SAME_PIXEL * (edges[1:] - edges[:-1])
    covered = (width > 0) & (edges[:-1] > start - slack) & (edges[1:] < stop + slack)
    return ratio(total, width, covered), ratio(width**2, variance, covered)


def coadd(parts: Sequence[Spectrum], smooth_weights: int = 1) -> Spectrum:
    """Join several spectra of one object, weighted by inverse variance where they overlap.

    Each part keeps its own pixels outside the parts bluer than it; inside them it is resampled if it has to be,
    with a note.

    Parameters
    ----------
    parts : sequence of Spectrum
        Arms, segments or exposures. They must be in one unit of flux, unless their files stated their units.
    smooth_weights : int, default 1
        The number of pixels over which the weights are averaged. Raise it for photon-counting detectors, whose
        errors follow the noise in the flux.

    Returns
    -------
    Spectrum
        With the id, redshift and unit of the first part, and the labels and stored continua of all.

    Examples
    --------
    >>> wave, ones = np.linspace(4000, 5000, 11), np.ones(11)
    >>> both = lya.coadd([lya.Spectrum(wave, 1 * ones, ones), lya.Spectrum(wave, 3 * ones, ones)])
    >>> print(both.flux[0], both.ivar[0])
    2.0 2.0
    """
    parts = as_spectra(parts, "parts")
    smooth_weights = arguments.whole_number(smooth_weights, "smooth_weights", 1, 100_000)
    if not parts:
        raise arguments.wrong(parts, "parts", "at least one Spectrum")
    if len(parts) == 1:
        return parts[0]

    in_one_unit = [_in_unit(part, parts[0].meta.get("flux_unit")) for part in parts]
    bluest_first = sorted(in_one_unit, key=lambda part: part.wave[0])
    wave = _joined_grid(bluest_first)
    total_weight, total_flux, total_variance = np.zeros((3, len(wave)))
    notes = [note for part in parts for note in part.notes]
    resolutions = []
    continuum_weight, total_continuum = np.zeros((2, len(wave)))
    for part in bluest_first:
        pixels, moved = _onto(part, wave)
        if moved is not part:
            notes.append("resampled an overlap whose grids are offset")
        weight = _weights(moved.ivar, smooth_weights)
        total_weight[pixels] += weight
        total_flux[pixels] += weight * moved.flux
        total_variance[pixels] += ratio(weight**2, moved.ivar)
        resolutions.append(PlacedResolution(pixels, moved.resolution, weight))
        if part.stored_continuum is not None:
            continuum = np.interp(wave[pixels], part.wave, part.stored_continuum)
            own_weight = np.isfinite(continuum) * (weight + 1e-12 * (weight.max() or 1))  # masked pixels keep theirs
            continuum_weight[pixels] += own_weight
            total_continuum[pixels] += own_weight * np.nan_to_num(continuum)
    stored = np.where(continuum_weight > 0, ratio(total_continuum, continuum_weight), np.nan)

    inherited = provenance(*(part.labels for part in parts))
    return replace(
        parts[0],
        wave=wave,
        flux=ratio(total_flux, total_weight),
        ivar=ratio(total_weight**2, total_variance),
        resolution=mean_resolution(resolutions, len(wave)),
        stored_continuum=stored if continuum_weight.any() else None,
        truth=None,
        halves=None,
        meta={**parts[0].meta, **{name: inherited[name] for name in parts[0].labels}},
        notes=tuple(dict.fromkeys(notes)),
    )


def mean_resolution(parts: Sequence[PlacedResolution], size: int) -> Resolution | None:
    """The resolution of a joined spectrum of `size` pixels, or None unless all parts have one of the same kind.

    Each pixel's response is the weighted mean of its own rows, so masks elsewhere leave it alone.
    """
    matrices = [part.resolution for part in parts if isinstance(part.resolution, ResolutionMatrix)]
    gaussians = [part.resolution for part in parts if isinstance(part.resolution, GaussianResolution)]
    if len(matrices) == len(parts):
        mean = _mean_rows([matrix.rows for matrix in matrices], parts, size)
        return ResolutionMatrix(mean.astype(np.float32), matrices[0].sampled)
    if len(gaussians) == len(parts):
        mean = _mean_rows([gaussian.sigma[:, None] for gaussian in gaussians], parts, size)
        return GaussianResolution(mean[:, 0])
    return None


def _in_unit(part: Spectrum, unit: str | None) -> Spectrum:
    scale = flux_scale(part.meta.get("flux_unit"), unit)
    if scale == 1:
        return part
    continuum = None if part.stored_continuum is None else scale * part.stored_continuum
    return replace(part, flux=scale * part.flux, ivar=part.ivar / scale**2, stored_continuum=continuum)


def _joined_grid(bluest_first: Sequence[Spectrum]) -> Array:
    """The first part's wavelengths, extended by those of each later part that lie beyond them."""
    wave = bluest_first[0].wave
    for part in bluest_first[1:]:
        end = wave[-1] + (wave[-1] - wave[-2]) * NEW_PIXEL
        wave = np.concatenate([wave, part.wave[part.wave > end]])
    return wave


def _weights(ivar: Array, width: int) -> Array:
    """The inverse of the mean variance of the good pixels within `width`."""
    if width == 1:
        return ivar
    from scipy.ndimage import convolve1d

    good, box = (ivar > 0).astype(float), np.ones(width)
    variance = ratio(good, ivar)
    return good * ratio(convolve1d(good, box), convolve1d(variance, box))


def _onto(part: Spectrum, wave: Array) -> tuple[slice, Spectrum]:
    """The stretch of `wave` that a part covers, and the part on those pixels: itself, if none has to move."""
    start, stop = np.searchsorted(wave, pixel_edges(part.wave)[[0, -1]])
    pixels = slice(start, stop)
    target = wave[pixels]
    position = np.interp(target, part.wave, np.arange(len(part.wave)))
    nearest = np.rint(position).astype(int)
    on_grid = np.abs(target - part.wave[nearest]) < SAME_PIXEL * np.gradient(part.wave)[nearest]
    if len(target) == len(part.wave) and on_grid.all():
        return pixels, part

    flux, ivar = rebin(part.wave, part.flux, part.ivar, pixel_edges(target))
    copied = on_grid & (len(target) >= len(part.wave) - 1)  # unless the part is finer, and has to be averaged
    flux[copied] = part.flux[nearest[copied]]
    ivar[copied] = part.ivar[nearest[copied]]
    resolution = None if part.resolution is None else part.resolution[nearest]
    if isinstance(resolution, ResolutionMatrix):
        # Mixing two neighbours in the ratio f : 1 - f adds f (1 - f) pixels² to the kernel's variance.
        offset = np.where(copied, 0, np.abs(position - nearest))[:, None]
        curvature = np.diff(np.pad(resolution.rows, ((0, 0), (1, 1))), 2)
        resolution = replace(resolution, rows=resolution.rows + offset * (1 - offset) / 2 * curvature)
    return pixels, Spectrum(target, flux, ivar, resolution=resolution)


def _mean_rows(all_rows: Sequence[Array], parts: Sequence[PlacedResolution], size: int) -> Array:
    """The weighted mean of each part's centred rows, which may differ in width."""
    width = max(rows.shape[1] for rows in all_rows)
    total, total_weight = np.zeros((size, width)), np.zeros(size)
    floor = 1e-12 * (max(part.weight.max() for part in parts) or 1)  # masked pixels keep a response too
    for rows, part in zip(all_rows, parts, strict=True):
        margin = (width - rows.shape[1]) // 2
        weight = part.weight + floor
        total[part.pixels, margin : width - margin] += rows * weight[:, None]
        total_weight[part.pixels] += weight
    return total / total_weight[:, None]
