"""Measuring η from how the variance of δ grows with the stated variance v: var(δ) = η v + σ².

σ² is the absorption's own variance. It is the same for bright and faint quasars, so the slope between them is η.

δ is first filtered to the scales on which P1D is measured. A pipeline that resamples its exposures, as SDSS's does,
smooths away the noise near the Nyquist frequency, so that the plain variance of a pixel understates it on those scales.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from lyatoolkit.core.constants import C_KMS, Array
from lyatoolkit.core.resample import ratio
from lyatoolkit.core.spectrum import Spectrum

from .forest import Forest
from .masks import Masks
from .noise import NoiseCalibration
from .stacks import Grid

SIDE_BAND = (1268.0, 1380.0)  # rest Å
GRID = Grid((600, 12_000), 120)  # observed Å
FEWEST_PIXELS = 20  # in a stretch
# It passes 0.15 to 0.55 of the Nyquist frequency, and keeps the variance of white noise.
FILTER = np.array([1, 2, 0, -2, -1]) / np.sqrt(10)
PIXELS_IN_A_VALUE = 2  # that is independent of the others, after the filter
REWEIGHTINGS = 3

# Before the data are seen, η − 1 is a constant plus a smooth curve of one of these sizes.
CONSTANT_WIDTH = 0.2
CURVE_WIDTHS = (0.0, 0.01, 0.03, 0.1, 0.2)
CURVE_LENGTH = 400.0  # Å
METHOD_ERROR = 0.003  # a floor on the error of η, since S/N also changes how well continua are fitted
ETA_LIMITS = (0.1, 10.0)
DIGITS = 4  # so that the order of the forests does not change the result


class Absorption(NamedTuple):
    """What is known of σ²: a guess, its width, and the length in km/s over which σ² scatters by its own size."""

    guess: float
    width: float
    length: float


IN_FOREST = Absorption(0.1, 0.3, 1000.0)
IN_SIDE_BAND = Absorption(0.005, 0.01, 15_000.0)

# A stretch is the part of one spectrum in one bin of GRID.
STRETCH_VALUES = ("values", "length", "measured", "stated")
STRETCH = np.dtype([(name, "f4") for name in ("bin", *STRETCH_VALUES)])


def stretches_of(starts: Array, wave: Array, delta: Array, ivar: Array) -> Array:
    """The measured and the stated variance of each stretch of spectra that lie end to end from `starts`."""
    from ._kernels import stack_variances

    sums = np.zeros((len(starts) - 1, GRID.size, 1, 3))  # each spectrum is a subsample, with one level of noise
    if len(wave) >= len(FILTER):
        stack_variances(starts, wave, GRID.low, GRID.step, _filtered(starts, delta, ivar), np.array([np.inf]), sums, 0)
    count, squares, noise = np.moveaxis(sums[:, :, 0], -1, 0)
    spectrum, place = np.nonzero(count >= FEWEST_PIXELS)
    pixels, first, last = count[spectrum, place], starts[spectrum], starts[spectrum + 1] - 1

    stretches = np.empty(len(spectrum), STRETCH)
    stretches["bin"], stretches["values"] = place, pixels / PIXELS_IN_A_VALUE
    stretches["length"] = pixels * C_KMS * np.log(wave[last] / wave[first]) / (last - first)
    stretches["measured"] = squares[spectrum, place] / pixels
    stretches["stated"] = noise[spectrum, place] / pixels
    return stretches


def forest_stretches(forests: Sequence[Forest]) -> Array:
    """The stretches of those of these forests whose noise is stated."""
    return _end_to_end([[forest.wave, forest.delta, forest.ivar] for forest in forests if forest.noise_known])


def side_band_stretches(spectra: Sequence[Spectrum], masks: Masks) -> Array:
    """The stretches of these quasars' side bands. The filter removes the continuum's shape, so its level is enough."""
    blocks = []
    for spectrum in spectra:
        pixels = spectrum.span(*(rest * (1 + spectrum.redshift) for rest in SIDE_BAND))
        flux, ivar = masks.apply(spectrum, pixels)
        if flux @ ivar > 0:
            level = flux @ ivar / ivar.sum()
            blocks.append([spectrum.wave[pixels], flux / level - 1, ivar * level**2])
    return _end_to_end(blocks)


def fit_noise(in_forests: Iterable[Array], in_side_bands: Iterable[Array], simulated: bool) -> NoiseCalibration:
    """The calibration from batches of stretches of both kinds."""
    weight, total, count = np.zeros((3, GRID.size))
    for batches, absorption in ((in_forests, IN_FOREST), (in_side_bands, IN_SIDE_BAND)):
        stretches = np.concatenate([np.empty(0, STRETCH), *batches])
        eta, inverse_variance = _slopes(stretches, absorption)
        # A line passes through any two stretches, and a few more hardly show how spectra scatter about it.
        in_bin = np.bincount(stretches["bin"].astype(int), minlength=GRID.size)
        inverse_variance *= np.maximum(in_bin - 2, 0) / (in_bin + 2)
        count += in_bin
        weight += inverse_variance
        total += inverse_variance * (eta - 1)

    seen = count > 0
    if not seen.any():
        return NoiseCalibration(GRID.centres[:1], np.ones(1), np.full(1, CONSTANT_WIDTH), simulated)
    excess, error = _shrunk(GRID.centres[seen], ratio(total, weight)[seen], weight[seen])
    eta = np.clip(1 + excess, *ETA_LIMITS)
    error = np.hypot(error, METHOD_ERROR)
    return NoiseCalibration(GRID.centres[seen], eta.round(DIGITS), error.round(DIGITS), simulated)


def _end_to_end(blocks: Sequence[Sequence[Array]]) -> Array:
    """The stretches of spectra that each have a wavelength, a δ and an inverse variance for every pixel."""
    starts = np.cumsum([0] + [len(block[0]) for block in blocks])
    return stretches_of(starts, *np.hstack([np.empty((3, 0)), *blocks]))


def _filtered(starts: Array, delta: Array, ivar: Array) -> Array:
    """Rows of δ through FILTER and of its inverse variance, which is 0 near a mask, a spike or an end."""
    from ._kernels import SPIKE

    good = (ivar > 0) & (delta**2 * ivar < SPIKE * (1 + ivar))
    good[starts[starts < len(good)]] = False
    is_whole = np.convolve(good, np.ones(len(FILTER)), "same") == len(FILTER)
    variance = np.convolve(ratio(1, ivar, where=good), FILTER**2, "same")
    return np.array([np.convolve(np.where(good, delta, 0), FILTER, "same"), ratio(1, variance, where=is_whole)])


def _slopes(stretches: Array, absorption: Absorption) -> tuple[Array, Array]:
    """η in each bin of GRID, by weighted least squares with σ² left free, and its inverse variance."""
    place = stretches["bin"].astype(int)
    values, length, measured, stated = (stretches[name].astype(float) for name in STRETCH_VALUES)

    def total(terms: Array) -> Array:
        return np.bincount(place, terms, GRID.size)

    eta, own = np.ones(GRID.size), np.full(GRID.size, absorption.guess)
    for _ in range(REWEIGHTINGS):
        # A mean of squares scatters with the noise, with the absorption, and with their product.
        noise = np.clip(eta, 0.5, ETA_LIMITS[1])[place] * stated
        signal = np.maximum(own, absorption.guess / 2)[place]
        weight = 1 / ((2 * noise**2 + 4 * noise * signal) / values + signal**2 * absorption.length / length)

        # The guess at σ² counts as one more stretch, with no noise.
        all_weight = total(weight) + absorption.width**-2
        mean_stated = total(weight * stated) / all_weight
        mean_measured = (total(weight * measured) + absorption.guess / absorption.width**2) / all_weight
        lever = weight * (stated - mean_stated[place])
        information = total(lever * stated)
        from_guess = -mean_stated * absorption.guess / absorption.width**2
        eta = ratio(total(lever * measured) + from_guess, information)
        own = mean_measured - eta * mean_stated

    # Real spectra each have an η of their own, so they scatter about the line by more than expected.
    pulls = ratio(lever * (measured - eta[place] * stated - own[place]), np.sqrt(information[place]))
    excess_scatter = np.sum(pulls**2) / max(np.count_nonzero(information), 1)
    return eta, information / max(excess_scatter, 1)


def _shrunk(wave: Array, excess: Array, weight: Array) -> tuple[Array, Array]:
    """A smooth curve through noisy values of η − 1 and its error, as a Gaussian process gives them.

    The curve counts only as far as the data favour it over η = 1. What is held back goes into the error.
    """
    nearness = np.exp(-0.5 * ((wave[:, None] - wave) / CURVE_LENGTH) ** 2)
    curves, variances, log_odds = [], [], []
    for width in CURVE_WIDTHS:
        prior = CONSTANT_WIDTH**2 + width**2 * nearness
        growth = np.eye(len(wave)) + prior * weight  # the data's covariance over what it would be for η = 1
        posterior = np.linalg.solve(growth, prior)
        curves.append(posterior @ (weight * excess))
        variances.append(posterior.diagonal())
        log_odds.append((curves[-1] @ (weight * excess) - np.linalg.slogdet(growth)[1]) / 2)

    chances = np.exp(np.array(log_odds) - max(log_odds))
    curve = np.average(curves, axis=0, weights=chances)
    variance = np.average(np.array(variances) + (np.array(curves) - curve) ** 2, axis=0, weights=chances)
    believed = -np.expm1(-max(max(log_odds) + np.log(chances.mean()), 0))  # 1 − 1 / the odds, or 0
    return believed * curve, np.sqrt(variance + ((1 - believed) * curve) ** 2)
