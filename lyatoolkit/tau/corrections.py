"""What separates the measured τ_eff from that of the diffuse gas's Lyman-α (Turner et al. 2024, §5.2)."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from lyatoolkit import published
from lyatoolkit.core.constants import Array

from .edges import ROUNDING

CORRECTIONS = ("continuum bias", "metals", "thick absorbers")
THICK_ABSORPTION_AT_Z2 = 0.0045  # of the light
# The redshifts for which each correction was published, and how far past its last bin's centre a calibration holds.
METAL_RANGE = (1.9, 4.3)
THICK_RANGE = (2.0, 5.0)
MARGIN = 0.05


class Corrected(NamedTuple):
    """The corrections that were made, the columns of values and errors after them, and notes on any that were not."""

    applied: list[str]
    columns: dict[str, Array]
    notes: list[str]


def corrected_columns(
    z: Array,
    tau: Array,
    calibration: Mapping[str, Any] | None,
    wanted: Collection[str],
    *,
    real: Array,
    masked: Array,
    weight: Array,
) -> Corrected:
    """Make those of the `wanted` corrections that apply, each only at the redshifts where it is known.

    For each bin, `real` is the share of its data that is not simulated, `masked` is the absorption that masked DLAs
    had, which is already gone from `tau`, and `weight` says how much of the data it has.
    """
    ranges = {}
    if calibration:
        ranges["continuum bias"] = (calibration["z"][0] - MARGIN, calibration["z"][-1] + MARGIN)
    if real.any():
        ranges |= {"metals": METAL_RANGE, "thick absorbers": THICK_RANGE}
    holds = dict.fromkeys(CORRECTIONS, np.zeros(len(z), bool))
    notes = []
    for name, (low, high) in ranges.items():
        if name in wanted:
            holds[name] = (z >= low - ROUNDING) & (z <= high + ROUNDING)
            if not holds[name].all():
                notes.append(f"no correction for {name} outside z = {low:.2f}–{high:.2f}, where it is not known")

    bias, bias_error, thick = np.zeros((3, len(z)))
    if calibration and "continuum bias" in wanted:
        nearest_bias, bias_error = (np.interp(z, calibration["z"], calibration[name]) for name in ("bias", "error"))
        bias = nearest_bias * holds["continuum bias"]
        bias_error = np.hypot(bias_error, nearest_bias - bias)  # where it is not taken off, its size is an error
    with_metals = real * holds["metals"]
    if np.any(real * holds["thick absorbers"]):
        expected = thick_absorber_tau(z) * real * holds["thick absorbers"]
        already_gone = ((masked * holds["thick absorbers"]) @ weight) / (expected @ weight)
        thick = expected * max(1 - already_gone, 0)

    # Mocks are what the bias was measured on, so only real quasars can be off by more.
    zero_point = (calibration or {}).get("zero_point")
    if real.any() and zero_point is None:
        notes.append("err_total has no zero-point error, since these continua state none")

    columns = {
        "tau_unbiased": tau - bias,
        "tau": tau - bias - with_metals * metal_tau(z) - thick,
        "err_bias": bias_error,
        "err_metals": with_metals * metal_error(z),
        "err_zero_point": real * (np.hypot(zero_point["mean_error"], zero_point["spread"]) if zero_point else 0),
    }
    return Corrected([name for name in CORRECTIONS if holds[name].any()], columns, notes)


def metal_tau(z: Array) -> Array:
    """The correction of Schaye et al. (2003), as Faucher-Giguère et al. (2008) tabulate it."""
    values = published.table("tau_faucher_giguere2008")
    return np.interp(z, values["z"], values["tau_with_metals"] - values["tau"])


def metal_error(z: Array) -> Array:
    """The systematic error of that correction, as Turner et al. (2024) adopt it."""
    values = published.table("tau_turner2024")
    return np.interp(z, values["z"], np.sqrt(values["err_total"] ** 2 - values["err_stat"] ** 2))


def thick_absorber_tau(z: Array) -> Array:
    """The optical depth of absorbers above log N = 17.2 (Becker et al. 2013)."""
    return -np.log(1 - THICK_ABSORPTION_AT_Z2 * ((1 + z) / 3) ** 3)
