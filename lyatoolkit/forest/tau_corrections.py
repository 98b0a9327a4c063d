"""Absorption in a real forest that is not the diffuse gas's Lyman-α (Turner et al. 2024, §5.2)."""

import numpy as np

from ..constants import Array
from ..published import table


def metal_tau(z: Array) -> Array:
    """The correction of Schaye et al. (2003), as Faucher-Giguère et al. (2008) tabulate it."""
    values = table("tau_faucher_giguere2008")
    return np.interp(z, values["z"], values["tau_with_metals"] - values["tau"])


def metal_error(z: Array) -> Array:
    """The systematic error of that correction, as Turner et al. (2024) adopt it."""
    values = table("tau_turner2024")
    return np.interp(z, values["z"], np.sqrt(values["err_total"] ** 2 - values["err_stat"] ** 2))


def thick_absorber_tau(z: Array) -> Array:
    """Absorbers above log N = 17.2 (Becker et al. 2013)."""
    return -np.log(1 - 0.0045 * ((1 + z) / 3) ** 3)
