"""The shapes of damped absorbers and broad absorption troughs."""

from typing import NamedTuple

import numpy as np

from lyatoolkit.core.constants import C_KMS, LYA, Array


class Transition(NamedTuple):
    """A line of neutral hydrogen, with the atomic data of Morton (2003)."""

    wave: float  # Å
    oscillator_strength: float
    damping: float  # 1/s


LYMAN_LINES = (
    Transition(wave=LYA, oscillator_strength=0.4164, damping=6.265e8),
    Transition(wave=1025.7223, oscillator_strength=0.07912, damping=1.897e8),
)
ANGSTROMS_PER_KM = 1e13
CLASSICAL_CROSS_SECTION = 0.026540  # π e² / m c, in cm² Hz
DOPPLER = 30.0  # the Doppler parameter b = √2 σ, in km/s; the damping wings swamp it

# log₁₀ f(N, X) at z = 2.4 (Prochaska et al. 2014).
COLUMN_DENSITIES = {
    19.0: -20.330, 19.5: -20.759, 20.0: -21.283, 20.3: -21.674, 20.5: -21.969,
    21.0: -22.821, 21.5: -23.945, 22.0: -25.502, 22.5: -27.422,
}  # fmt: skip
LOG_COLUMN_RANGE = (19.5, 22.5)  # of the systems that `incidence` counts

# The lines that an outflow absorbs in, by rest wavelength in Å, with their usual depth relative to C IV's.
BAL_LINES = {
    1549.06: 1.0, 1402.77: 0.4, 1393.76: 0.5, 1240.15: 0.9, LYA: 0.6, 1175.7: 0.2, 1128.01: 0.15, 1117.98: 0.2,
    1072.97: 0.1, 1062.66: 0.15, 1037.62: 0.7, 1031.93: 0.8, 1025.72: 0.3, 977.02: 0.3,
}  # fmt: skip


def incidence(z: Array) -> Array:
    """High-column-density systems for each unit of redshift."""
    return 0.96 * np.exp(-7 / z**2)


def log_column_density(log_column: Array) -> Array:
    """log₁₀ f(N, X), the number of systems for each unit of column density and of path."""
    from scipy.interpolate import PchipInterpolator

    return PchipInterpolator(list(COLUMN_DENSITIES), list(COLUMN_DENSITIES.values()))(log_column)


def hcd_transmission(wave: Array, z: float, log_column: float) -> Array:
    """The share of the light at `wave` (observed Å) that passes a high-column-density absorber at redshift `z`.

    It has 10 ** `log_column` hydrogen atoms in a cm², and absorbs in the Voigt profiles of Lyα and Lyβ.
    """
    from scipy.special import voigt_profile

    tau = np.zeros(np.shape(wave))
    gaussian_sigma = DOPPLER / np.sqrt(2)
    for line in LYMAN_LINES:
        hertz_per_kms = ANGSTROMS_PER_KM / line.wave
        velocity = C_KMS * (line.wave * (1 + z) / wave - 1)
        lorentzian_half_width = line.damping / (4 * np.pi * hertz_per_kms)
        profile = voigt_profile(velocity, gaussian_sigma, lorentzian_half_width)  # per km/s
        tau += 10**log_column * CLASSICAL_CROSS_SECTION * line.oscillator_strength * profile / hertz_per_kms
    return np.exp(-tau)


def trough_ranges(velocities: Array) -> Array:
    """The rest wavelengths in Å that troughs cover in each of BAL_LINES, as line × trough × (low, high).

    `velocities` has a row for each trough: its two outflow velocities in km/s, in either order.
    """
    blueshifts = np.sort(1 - np.asarray(velocities) / C_KMS, axis=-1)
    return np.multiply.outer(list(BAL_LINES), blueshifts)
