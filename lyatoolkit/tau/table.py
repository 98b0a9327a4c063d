"""The table of a τ_eff measurement: which bins get a row, and each row's values and errors."""

from collections.abc import Collection

import numpy as np
from astropy.table import Table

from lyatoolkit.core.constants import Array
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.resample import ratio

from .corrections import Corrected, corrected_columns
from .transmission import TransmissionMatrix

MIN_QUASARS = 3  # in a bin; fewer give no meaningful error


def usable_bins(matrix: TransmissionMatrix, tau: Array, estimator: str) -> tuple[Array, list[str]]:
    """Whether each bin has a value to report, and notes on what is left out."""
    has_enough = matrix.quasars_in_bin >= MIN_QUASARS
    left_out = {
        f"fewer than {MIN_QUASARS} quasars": (matrix.quasars_in_bin > 0) & ~has_enough,
        "the mean flux is not positive": has_enough & ~np.isfinite(tau),
    }
    notes = []
    for reason, bins in left_out.items():
        if bins.any():
            centres = ", ".join(f"{z:g}" for z in matrix.z[bins])
            notes.append(f"no value at z = {centres}: {reason}")
    dark = np.sum((matrix.weight > 0) & (matrix.clipped_mean <= 0))
    if estimator == "turner2024" and dark:
        notes.append(f"{dark} cells with a mean flux at or below zero have no logarithm and are left out, lowering τ")

    use = has_enough & np.isfinite(tau)
    if not use.any():
        reasons = "; ".join(notes)
        raise LyaError(f"No τ_eff from {len(matrix)} quasars; {reasons}. Try wider z_edges or a lower min_snr.")
    return use, notes


def tabulate(
    matrix: TransmissionMatrix, use: Array, tau: Array, error: Array, wanted: Collection[str]
) -> tuple[Table, Corrected]:
    """A row for each bin in `use`, from its raw `tau` and statistical `error`; and the corrections that were made."""
    z = matrix.z[use]
    bin_weight = matrix.weight.sum(axis=0)[use]
    share = ratio(matrix.weight, matrix.weight.sum(axis=0))[:, use]
    corrected = corrected_columns(
        z,
        tau,
        matrix.settings["continuum_bias"],
        wanted,
        real=matrix.is_real @ share,
        masked=matrix.masked_absorption[use],
        weight=bin_weight,
    )
    table = Table({"z": z, "tau_raw": tau, **corrected.columns, "err_stat": error})

    # A continuum errs alike across a bin, and independently between quasars. Resampling sees that scatter too,
    # so the network's own error counts only where a few quasars happen to agree better than they should.
    table["err_continuum"] = np.linalg.norm(share * matrix.continuum_error[:, use], axis=0)
    random = np.maximum(table["err_stat"], table["err_continuum"])
    systematic = [table[name] for name in ("err_bias", "err_metals", "err_zero_point")]
    table["err_total"] = np.linalg.norm([random, *systematic], axis=0)
    table["z_mean"] = np.sum(share * matrix.mean_z[:, use], axis=0)
    table["quasars"] = matrix.quasars_in_bin[use]
    for name in table.colnames:
        if name not in ("z", "quasars"):
            table[name].format = ".4f"
    return table, corrected
