"""Quasars: DESI's redshifts and magnitudes, and continua of a broken power law with emission lines and iron."""

from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from lyatoolkit.continuum.restframe import WIDE_WAVE
from lyatoolkit.core.constants import Array, Curve
from lyatoolkit.cos.library import shipped_library
from lyatoolkit.published import table

from .families import Family
from .real_continua import RealContinua
from .spectrograph import FLUX_UNIT

# In Å, and finest where the forest and the strong lines are.
REST_GRID = np.concatenate([np.arange(500, 900, 2.0), np.arange(900, 2000, 0.25), np.arange(2000, 3400, 1.0)])
BREAK = 1100.0  # Å
SLOPES = (-1.5, -0.5)  # of f_ν, below and above the break
SLOPE_SCATTER = 0.678
LINE_REACH = 5  # σ
PIVOT_MAGNITUDE = -26.0  # M_i, at which the line table is given
M1450_TO_MI = -0.89
COUNTS_BIN = 0.1  # the width in redshift of a row of DESI's counts

R_BAND_CENTRE = 6400  # Å
AB_ZERO_POINT = 3631e-23  # erg/s/cm²/Hz
C_ANGSTROMS = 2.99792458e18  # the speed of light, in Å/s
OMEGA_MATTER = 0.3
HUBBLE_DISTANCE = 4282.7  # Mpc, for H0 = 70 km/s/Mpc


@dataclass(frozen=True, eq=False)
class Quasar:
    """An unabsorbed continuum. Call it with observed wavelengths for flux in 1e-17 erg/s/cm²/Å."""

    z: float
    flux: Array  # on REST_GRID

    def __call__(self, wave: Array) -> Array:
        return np.interp(wave, REST_GRID * (1 + self.z), self.flux)


class _Population(NamedTuple):
    """DESI's counts as cumulative distributions, which turn uniform random numbers into quasars."""

    z_edges: Array
    share_below: Array  # each edge
    quantiles: Array
    magnitudes: Array  # redshift bin × quantile


def draw_redshift_and_magnitude(rng: np.random.Generator, z_range: tuple[float, float]) -> tuple[float, float]:
    """A redshift within `z_range` and an r magnitude, from the counts of DESI's early data."""
    z_edges, share_below, quantiles, magnitudes = _population()
    lowest_share, highest_share = np.interp(z_range, z_edges, share_below)
    z = np.interp(rng.uniform(lowest_share, highest_share), share_below, z_edges)
    z_bin = min(int(np.searchsorted(z_edges, z, side="right")), len(magnitudes)) - 1
    return float(z), float(np.interp(rng.random(), quantiles, magnitudes[z_bin]))


def draw_quasar(z: float, r_magnitude: float, rng: np.random.Generator) -> Quasar:
    """A random continuum with that redshift and that magnitude."""
    slopes = rng.normal(SLOPES, SLOPE_SCATTER)
    # The r band stands for rest 1450 Å through the power law; the lines' trends need no better.
    m1450 = r_magnitude - 2.5 * slopes[1] * np.log10(R_BAND_CENTRE / (1450 * (1 + z)))
    redshifts, distance_moduli = _distance_moduli()
    absolute_i = m1450 - np.interp(z, redshifts, distance_moduli) + M1450_TO_MI
    quasar = Quasar(z, draw_rest_flux(slopes, absolute_i - PIVOT_MAGNITUDE, rng))
    return replace(quasar, flux=quasar.flux * 10 ** (-0.4 * r_magnitude) / r_band_flux(quasar))


def with_real_continuum(quasar: Quasar, rng: np.random.Generator) -> Quasar:
    """A quasar as bright in the r band, which over rest 1040–2000 Å is a draw from the family of real continua."""
    real = _real_family().draw(1, rng)[0]
    # Beyond the family's ends the factor is held, so the quasar's own shape carries on from there.
    factor = np.interp(REST_GRID, WIDE_WAVE, real / np.interp(WIDE_WAVE, REST_GRID, quasar.flux))
    inside = (WIDE_WAVE[0] <= REST_GRID) & (WIDE_WAVE[-1] >= REST_GRID)
    changed = replace(quasar, flux=np.where(inside, np.interp(REST_GRID, WIDE_WAVE, real), factor * quasar.flux))
    return replace(changed, flux=changed.flux * r_band_flux(quasar) / r_band_flux(changed))


def r_band_flux(flux: Curve) -> float:
    """The r-band flux in maggies, of a function of observed wavelength that gives 1e-17 erg/s/cm²/Å."""
    wave, response = _r_band()
    return float(flux(wave) @ response)


def draw_rest_flux(slopes: Array, faintness: float, rng: np.random.Generator) -> Array:
    """A continuum on REST_GRID, with the lines of a quasar that is `faintness` magnitudes below PIVOT_MAGNITUDE."""
    # As in simqso, one deviate moves all the centres, one all the strengths, and one all the widths.
    deviates = rng.standard_normal((3, 1))
    mean, trend, scatter_below, scatter_above = _line_trends()
    scatter = np.where(deviates < 0, scatter_below, scatter_above)
    centres, log_equivalent_widths, log_sigmas = mean + trend * faintness + deviates * scatter

    slope = np.where(REST_GRID < BREAK, slopes[0], slopes[1])
    power_law = (REST_GRID / BREAK) ** (-2 - slope)  # f_λ = f_ν c / λ²
    return _with_emission(centres, 10**log_equivalent_widths, 10**log_sigmas) * power_law


def _with_emission(centres: Array, equivalent_widths: Array, sigmas: Array) -> Array:
    """A flat continuum of 1 on REST_GRID, with iron and these Gaussian lines on it."""
    flux = 1 + _iron()
    starts = np.searchsorted(REST_GRID, centres - LINE_REACH * sigmas).tolist()
    stops = np.searchsorted(REST_GRID, centres + LINE_REACH * sigmas).tolist()
    heights = equivalent_widths / (np.sqrt(2 * np.pi) * sigmas)
    for start, stop, centre, height, sigma in zip(starts, stops, centres, heights, sigmas, strict=True):
        flux[start:stop] += height * np.exp(-0.5 / sigma**2 * (REST_GRID[start:stop] - centre) ** 2)
    return flux


@cache
def _real_family() -> Family:
    return Family.distant(RealContinua.gather(shipped_library()))


@cache
def _iron() -> Array:
    iron = table("iron_emission")
    return np.interp(REST_GRID, iron["wave"], iron["emission"])


@cache
def _line_trends() -> Array:
    """The line table as (mean, trend, scatter below, scatter above) × (centre, log strength, log width) × line."""
    lines = table("emission_lines")
    blocks = []
    for suffix in ("", "_trend", "_below", "_above"):
        blocks.append([lines[quantity + suffix] for quantity in ("centre", "log_ew", "log_sigma")])
    return np.array(blocks)


@cache
def _population() -> _Population:
    counts = table("desi_quasar_counts")
    percentile_columns = [name for name in counts.colnames if name.startswith("r_")]
    return _Population(
        z_edges=np.append(counts["z"] - COUNTS_BIN / 2, counts["z"][-1] + COUNTS_BIN / 2),
        share_below=np.append(0, np.cumsum(counts["count"])) / counts["count"].sum(),
        quantiles=np.array([float(name.removeprefix("r_")) / 100 for name in percentile_columns]),
        magnitudes=np.column_stack([counts[name].value for name in percentile_columns]),
    )


@cache
def _distance_moduli() -> tuple[Array, Array]:
    """Redshifts, and the distance modulus at each for monochromatic AB magnitudes in a flat universe."""
    step = 0.01
    middles = np.arange(step / 2, 7, step)
    expansion_rate = np.sqrt(OMEGA_MATTER * (1 + middles) ** 3 + (1 - OMEGA_MATTER))  # H / H0
    comoving = np.cumsum(step * HUBBLE_DISTANCE / expansion_rate)  # in Mpc, to the end of each step
    in_tens_of_parsecs = comoving * 1e5
    return middles + step / 2, 5 * np.log10(in_tens_of_parsecs) + 2.5 * np.log10(1 + step / 2 + middles)


@cache
def _r_band() -> tuple[Array, Array]:
    """Wavelengths, and weights that turn a flux on them into DECam r-band maggies."""
    from speclite.filters import load_filter

    wave = np.arange(5300.0, 7400.0, 5.0)
    photons = load_filter("decam2014-r")(wave) * wave
    one_maggy = AB_ZERO_POINT * C_ANGSTROMS / wave**2 / FLUX_UNIT
    return wave, photons / (one_maggy @ photons)
