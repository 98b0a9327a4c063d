"""Doublets of C IV, Si IV and Mg II from gas at lower redshift, which absorb in the forest and the side bands alike."""

from typing import NamedTuple

import numpy as np

from lyatoolkit.core.constants import C_KMS, Array


class Doublet(NamedTuple):
    """Two rest wavelengths in Å, of which the first absorbs twice as much; and the share of all the systems."""

    first: float
    second: float
    share: float


class Population(NamedTuple):
    """Systems, each a cluster of clouds. Velocities are in km/s."""

    incidence: float  # systems for each unit of ln λ, at PIVOT
    growth: float  # it goes as this power of the observed wavelength
    extra_clouds: float  # the mean number in a system, besides its first
    spread: float  # of their velocities
    width: float  # the σ of a cloud
    mean_tau: float  # at a cloud's centre in the stronger line


DOUBLETS = (Doublet(1548.20, 1550.78, 0.65), Doublet(1393.76, 1402.77, 0.22), Doublet(2796.35, 2803.53, 0.13))
PIVOT = 4400.0  # Å
DRAWN_RANGE = (2900.0, 11_000.0)  # observed Å, whatever the instrument, so that no draw depends on it
REACH = 5  # σ
# Fitted to DESI's side-band power by benchmarks/fit_metal_systems.py.
DESI = Population(incidence=14.7, growth=1.0, extra_clouds=2.0, spread=140.0, width=35.0, mean_tau=1.0)


def system_transmission(wave: Array, z_quasar: float, rng: np.random.Generator, population: Population = DESI) -> Array:
    """The share of the light that passes all the systems in front of a quasar, on a fine grid `wave`."""
    centres, taus = np.hstack([_lines(doublet, z_quasar, rng, population) for doublet in DOUBLETS])
    sigmas = centres * population.width / C_KMS
    starts, stops = np.searchsorted(wave, [centres - REACH * sigmas, centres + REACH * sigmas])

    # From here on, each line has a row of the pixels around it.
    pixels = starts[:, None] + np.arange((stops - starts).max(initial=0))
    inside = pixels < stops[:, None]
    offsets = (wave.take(pixels, mode="clip") - centres[:, None]) / sigmas[:, None]
    tau = taus[:, None] * np.exp(-0.5 * offsets**2)
    return np.exp(-np.bincount(pixels[inside], tau[inside], minlength=len(wave)))


def _lines(doublet: Doublet, z_quasar: float, rng: np.random.Generator, population: Population) -> Array:
    """Two rows: the observed wavelength and the central optical depth of each line of one ion."""
    low, high = (np.array(DRAWN_RANGE) / PIVOT) ** population.growth
    count = rng.poisson(doublet.share * population.incidence * (high - low) / population.growth)
    systems = PIVOT * rng.uniform(low, high, count) ** (1 / population.growth)
    systems = systems[(systems > doublet.first) & (systems < doublet.first * (1 + z_quasar))]
    clouds = np.repeat(systems, 1 + rng.poisson(population.extra_clouds, len(systems)))
    clouds *= 1 + rng.normal(0, population.spread / C_KMS, len(clouds))
    tau = rng.exponential(population.mean_tau, len(clouds))
    return np.array([np.append(clouds, clouds * doublet.second / doublet.first), np.append(tau, tau / 2)])
