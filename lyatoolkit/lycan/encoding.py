"""What the noise-aware networks are shown of a red side. Trained models depend on every number here."""

import numpy as np

from lyatoolkit.continuum.restframe import FAR_WAVE, RED_WAVE
from lyatoolkit.core.constants import Array

PAIRS = len(RED_WAVE) // 2  # neighbouring pixels are taken together
PAIRS_PER_TRUST = 4
INPUTS = PAIRS + PAIRS // PAIRS_PER_TRUST + 2  # the last two are the noise level, and nearby or distant
FAR_PER_LEVEL = 4  # bins of the far red side are taken together
FAR_INPUTS = 2 * len(FAR_WAVE) // FAR_PER_LEVEL

DISTANT = 1.5  # the redshift that parts nearby, HST-like quasars from a survey's
HIGHEST_IVAR = 1e5
# A spectrum's usual weight is the 70th percentile of its first 100 pairs, which even a short red side has.
USUAL_AMONG = 100
USUAL_RANK = 70
LEAST_USUAL = 1e-3
SURROUNDINGS = 9  # pairs
TYPICAL_FLUX = 0.8  # of the 1280 Å level; it fills a gap that is wider than the surroundings
# Shares of the usual weight, which the surroundings have in each pair, and the typical flux in the surroundings.
SURROUNDINGS_SHARE = 0.1
TYPICAL_SHARE = 0.003
TYPICAL_FAR_FLUX = 0.62
FAR_PRIOR_WEIGHT = 10  # the inverse variance with which a far level is drawn towards that


def noise_aware_inputs(flux: Array, ivar: Array, z: Array) -> Array:
    """A row for each spectrum: its flux, how far each stretch can be trusted, its noise level and its distance.

    Each is shifted and scaled to lie near 0, with a spread of order 1.
    """
    ivar = np.minimum(ivar, HIGHEST_IVAR).astype(np.float32)
    weighted_flux = _in_pairs(np.where(ivar > 0, flux, 0).astype(np.float32) * ivar)
    weight = _in_pairs(ivar)
    usual = np.sort(weight[:, :USUAL_AMONG], axis=1)[:, [USUAL_RANK]] + LEAST_USUAL

    # The arcsinh tames the peaks of emission lines, and the 1280 Å level becomes 0.
    level = np.arcsinh(2 * _filled_flux(weighted_flux, weight, usual)) - np.arcsinh(2)
    log_weight = np.log1p(weight).reshape(len(flux), -1, PAIRS_PER_TRUST).mean(axis=2)
    trust = log_weight / np.log1p(usual + 1) - 1
    log_snr = np.log(usual) / 2
    distance = np.where(z[:, None] > DISTANT, 0.5, -0.5)
    return np.hstack([2 * level, trust, log_snr - 2, distance], dtype=np.float32)


def far_inputs(far: Array) -> Array:
    """A row for each spectrum: the levels of its far red side, which are 0 where it has none, and their weights."""
    flux, ivar = far[:, 0], np.minimum(far[:, 1], HIGHEST_IVAR)
    groups = (len(far), -1, FAR_PER_LEVEL)
    weight = ivar.reshape(groups).sum(axis=2)
    excess = (np.where(ivar > 0, flux - TYPICAL_FAR_FLUX, 0) * ivar).reshape(groups).sum(axis=2)
    level = np.arcsinh(2 * (TYPICAL_FAR_FLUX + excess / (weight + FAR_PRIOR_WEIGHT))) - np.arcsinh(2 * TYPICAL_FAR_FLUX)
    trust = weight / (weight + FAR_PRIOR_WEIGHT) - 1
    return np.hstack([3 * level, trust / 2], dtype=np.float32)


def _in_pairs(values: Array) -> Array:
    return values[:, ::2] + values[:, 1::2]


def _filled_flux(weighted_flux: Array, weight: Array, usual: Array) -> Array:
    """Each pair's flux, drawn towards its surroundings as far as its weight falls short of the usual."""
    from scipy.ndimage import uniform_filter1d

    typical_weight = TYPICAL_SHARE * usual
    nearby_flux = uniform_filter1d(weighted_flux, SURROUNDINGS) + typical_weight * TYPICAL_FLUX
    surroundings = nearby_flux / (uniform_filter1d(weight, SURROUNDINGS) + typical_weight)
    borrowed_weight = SURROUNDINGS_SHARE * usual
    return (weighted_flux + borrowed_weight * surroundings) / (weight + borrowed_weight)
