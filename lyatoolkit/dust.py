"""Galactic extinction."""

from functools import cache

import numpy as np

from .constants import Array

R_V = 3.1


def dust_transmission(wave: Array, ebv: float | None) -> Array:
    """The share of light that passes the Milky Way's dust (Gordon et al. 2023). Unknown dust passes all."""
    if not ebv:
        return np.ones(np.shape(wave))
    return np.exp(-0.4 * np.log(10) * R_V * ebv * np.interp(wave, *_extinction_curve()))


@cache
def _extinction_curve() -> tuple[Array, Array]:
    from astropy.units import AA
    from dust_extinction.parameter_averages import G23

    wave = np.geomspace(913, 30_000, 2000)
    return wave, G23(Rv=R_V)(wave * AA)
