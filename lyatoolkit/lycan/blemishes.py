"""What befalls a quasar's light before it is a training spectrum: dust, a wrong redshift, absorbers, noise and gaps."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lyatoolkit.continuum.restframe import (
    ALL_RED,
    FAR,
    FAR_WAVE,
    FEWEST_TO_NORMALISE,
    NEAR,
    NORMALISATION,
    RED_WAVE,
    REST_WAVE,
    STEP,
    WIDE_WAVE,
    on_red_grid,
)
from lyatoolkit.core.constants import C_KMS, LYA, Array

from .encoding import DISTANT
from .synthetic import with_noise
from .training_set import TROUBLED, TrainingSet


class Blemishes(NamedTuple):
    """How often each thing befalls one kind of spectrum. `absorbers` is a mean number, and the others are shares."""

    absorbers: float = 0.0  # narrow metal lines
    misplaced: float = 0.0  # a redshift that is a little wrong
    own_gas: float = 0.0  # absorption at and past the peak of Lyα, and in N V and C IV
    dusty: float = 0.0
    broad_troughs: float = 0.0
    lost: float = 0.0  # a redshift that is far wrong


REDSHIFT_ERROR = 400.0  # km/s
LOST_ERROR = 4000.0
FIRST_PIXELS = 60  # of the red side, which a redshift error can move into the forest
FOREST_TRANSMISSIONS = (0.3, 1)

MEAN_DUST_TAU = 0.4  # at 1280 Å
DUST_SLOPE = -1.2  # of ln τ against ln wavelength, about as in the Small Magellanic Cloud

# Some narrow absorbers lie a little blueward of the quasar's Lyα, N V and C IV, whose rest wavelengths these are in Å.
ASSOCIATED_LINES = (LYA, 1238.8, 1242.8, 1548.2, 1550.8)
ASSOCIATED_SHARE = 0.25
MEAN_BLUESHIFT = 0.003  # of the wavelength
ABSORBER_SIGMAS = (0.3, 0.9)  # Å
MEAN_ABSORBER_TAU = 0.5
ABSORBER_REACH = 3  # pixels

# One cloud absorbs in several lines at once: their rest wavelengths in Å, and their greatest relative optical depths.
CLOUD_LINES = {LYA: 2.5, 1238.8: 1.0, 1242.8: 0.7, 1393.8: 0.4, 1402.8: 0.25, 1548.2: 1.0, 1550.8: 0.7}
OWN_GAS_VELOCITY = (-200.0, 800.0)  # km/s away from us: the mean and the scatter
OWN_GAS_SIGMAS = (80.0, 500.0)  # km/s
TROUGH_VELOCITY = (-6000.0, 5000.0)
TROUGH_SIGMAS = (400.0, 3500.0)
CLOUD_TAUS = (0.2, 2.0)
DAMPED_SHARE = 0.15  # of the quasar's own gas, which has the wings of a damped absorber
DAMPED_WIDTHS = (1.0, 6.0)  # Å, at which their optical depth is 1

NOISE_MISSTATED = 0.12  # the scatter in ln σ

# The chance that a spectrum ends early, and also that it has a gap.
CHANCE_NEARBY = 0.5
CHANCE_IN_SURVEY = 0.25
EARLIEST_END = 1395  # rest Å, as are the two below
MEAN_GAP = 15
WIDEST_GAP = 60


def observed(
    continua: Array, ivar: Array, z: Array, kind: str, blemishes: Blemishes, rng: np.random.Generator
) -> TrainingSet:
    """Spectra of these `continua` on `WIDE_WAVE`, whose noise has that `ivar` on `ALL_RED` for a level of 1.

    Those with broad troughs or a lost redshift get the kind "troubled".
    """
    size = len(continua)
    lost = rng.random(size) < blemishes.lost
    velocity_error = np.where(lost, LOST_ERROR, REDSHIFT_ERROR * (rng.random(size) < blemishes.misplaced))
    shift = rng.normal(0, velocity_error / C_KMS)
    continua = _shifted(_reddened(continua, rng.random(size) < blemishes.dusty, rng), shift)
    continua /= on_red_grid(continua[:, : len(REST_WAVE)])[:, NORMALISATION].mean(axis=1, keepdims=True)
    truth, far_flux = np.hsplit(continua, [len(REST_WAVE)])
    flux = on_red_grid(truth)

    # A redshift that is too low lets the forest into the first pixels. A nearby quasar has hardly any.
    true_rest_wave = RED_WAVE[:FIRST_PIXELS] * (1 + shift[:, None])
    in_forest = (true_rest_wave < LYA) & (z[:, None] > DISTANT)
    flux[:, :FIRST_PIXELS] *= np.where(in_forest, rng.uniform(*FOREST_TRANSMISSIONS, in_forest.shape), 1)

    _absorb(flux, blemishes.absorbers, rng)
    has_gas = rng.random(size) < blemishes.own_gas
    flux[has_gas] *= _own_gas(has_gas.sum(), rng)
    has_troughs = rng.random(size) < blemishes.broad_troughs
    flux[has_troughs] *= _clouds(has_troughs.sum(), TROUGH_VELOCITY, TROUGH_SIGMAS, rng)

    true_ivar = ivar / rng.lognormal(0, 2 * NOISE_MISSTATED, (size, 1)).astype(np.float32)
    noisy = with_noise(np.hstack([flux, far_flux]), true_ivar, rng)
    rows = TrainingSet(
        flux=noisy[:, NEAR],
        ivar=ivar[:, NEAR],
        continuum=truth,
        z=z,
        kind=np.where(lost | has_troughs, TROUBLED, kind),
        far=np.stack([noisy[:, FAR], ivar[:, FAR]], axis=1),
    )
    return rows.renormalised()


def with_gaps(rows: TrainingSet, rng: np.random.Generator) -> TrainingSet:
    """Mask the red ends of some spectra, and a stretch within some."""
    size = len(rows)
    is_nearby = rows.z < DISTANT
    chance = np.where(is_nearby, CHANCE_NEARBY, CHANCE_IN_SURVEY)
    reach = np.where(is_nearby, RED_WAVE[-1], FAR_WAVE[-1])
    end = np.where(rng.random(size) < chance, rng.uniform(EARLIEST_END, reach), np.inf)
    gap_start = rng.uniform(RED_WAVE[0] - MEAN_GAP, reach)
    gap_end = gap_start + np.minimum(rng.exponential(MEAN_GAP, size), WIDEST_GAP)
    has_gap = rng.random(size) < chance

    in_gap = has_gap[:, None] & (gap_start[:, None] < ALL_RED) & (gap_end[:, None] > ALL_RED)
    keep = (end[:, None] > ALL_RED) & ~in_gap
    left_to_normalise = (keep[:, NORMALISATION] & (rows.ivar[:, NORMALISATION] > 0)).sum(axis=1)
    keep[left_to_normalise < FEWEST_TO_NORMALISE] = True
    near, far = keep[:, NEAR], keep[:, None, FAR]
    return replace(rows, flux=rows.flux * near, ivar=rows.ivar * near, far=rows.far * far).renormalised()


def _reddened(continua: Array, is_dusty: Array, rng: np.random.Generator) -> Array:
    tau = rng.exponential(MEAN_DUST_TAU, (is_dusty.sum(), 1)) * (WIDE_WAVE / 1280) ** DUST_SLOPE
    reddened = continua.astype(np.float32)
    reddened[is_dusty] *= np.exp(-tau)
    return reddened


def _shifted(continua: Array, shift: Array) -> Array:
    """Each continuum as it looks at a redshift that is too high by that share of 1 + z."""
    for row in np.flatnonzero(shift):
        continua[row] = np.interp(WIDE_WAVE * (1 + shift[row]), WIDE_WAVE, continua[row])
    return continua


def _own_gas(size: int, rng: np.random.Generator) -> Array:
    """The transmission of gas that lies close to the quasar, a row for each."""
    passed = _clouds(size, OWN_GAS_VELOCITY, OWN_GAS_SIGMAS, rng)
    is_damped = rng.random(size) < DAMPED_SHARE
    widths = rng.uniform(*DAMPED_WIDTHS, (is_damped.sum(), 1))
    centres = LYA * (1 + rng.normal(*OWN_GAS_VELOCITY, widths.shape) / C_KMS)
    passed[is_damped] *= np.exp(-(widths**2) / ((RED_WAVE - centres) ** 2 + STEP**2))
    return passed


def _clouds(size: int, velocity: tuple[float, float], sigmas: tuple[float, float], rng: np.random.Generator) -> Array:
    """The transmission of one cloud in all of `CLOUD_LINES`, a row for each."""
    centre = rng.normal(*velocity, (size, 1)).astype(np.float32)
    sigma = np.exp(rng.uniform(np.log(sigmas[0]), np.log(sigmas[1]), (size, 1))).astype(np.float32)
    depth = rng.uniform(*CLOUD_TAUS, (size, 1)).astype(np.float32)
    tau = np.zeros((size, len(RED_WAVE)), np.float32)
    for line, strength in CLOUD_LINES.items():
        line_velocity = (C_KMS * np.log(RED_WAVE / line)).astype(np.float32)
        distance = np.minimum(((line_velocity - centre) / sigma) ** 2, 50)  # the tiniest numbers are slow
        tau += strength * rng.random((size, 1), np.float32) * depth * np.exp(-0.5 * distance)
    return np.exp(-tau)


def _absorb(flux: Array, mean_count: float, rng: np.random.Generator) -> None:
    """Put narrow absorption lines into each row of `flux`. Some rows get far more than others."""
    counts = rng.poisson(mean_count * rng.uniform(0, 2, len(flux)))
    total = counts.sum()
    associated = rng.choice(ASSOCIATED_LINES, total) * (1 - rng.exponential(MEAN_BLUESHIFT, total))
    is_associated = rng.random(total) < ASSOCIATED_SHARE
    centres = np.where(is_associated, associated, rng.uniform(RED_WAVE[0], RED_WAVE[-1], total))
    sigmas = rng.uniform(*ABSORBER_SIGMAS, total)
    central_taus = rng.exponential(MEAN_ABSORBER_TAU, total)

    # From here on, each absorber has a row of the few pixels around it.
    pixels = np.searchsorted(RED_WAVE, centres)[:, None] + np.arange(-ABSORBER_REACH, ABSORBER_REACH + 1)
    offsets = (RED_WAVE.take(pixels, mode="clip") - centres[:, None]) / sigmas[:, None]
    passed = np.exp(-central_taus[:, None] * np.exp(-0.5 * offsets**2)).astype(np.float32)
    owners = np.broadcast_to(np.repeat(np.arange(len(flux)), counts)[:, None], pixels.shape)
    on_grid = (pixels >= 0) & (pixels < len(RED_WAVE))
    np.multiply.at(flux, (owners[on_grid], pixels[on_grid]), passed[on_grid])  # unlike *=, it counts lines that overlap
