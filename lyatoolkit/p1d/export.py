"""A P1D in the layout of DESI's files, as cup1d reads them."""

import warnings
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.table import Table

from lyatoolkit.core.constants import LYA, Array, Settings
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.grids import below_nyquist, pixel_velocity
from lyatoolkit.core.storage import replacing, result_header

from .estimators import FFT, OPTIMAL

# cup1d knows the estimator by this word in the file's path, and then adds up only these columns of the budget.
PATH_WORDS = {OPTIMAL: "qmle", FFT: "fft"}
COUNTED = {
    OPTIMAL: ("DLA_COMPLETENESS", "BAL_COMPLETENESS", "RESOLUTION", "CONTINUUM", "CONTINUUM_ADD", "NOISE_SCALE",
              "NOISE_ADD"),
    FFT: ("PSF", "RESOLUTION", "SIDE_BAND", "LINES", "DLA", "BAL", "CONTINUUM", "DLA_COMPLETENESS",
          "BAL_COMPLETENESS"),
}  # fmt: skip
# Where a term goes that has no column of its own name. Any other goes into CONTINUUM, which cup1d always counts.
PLACES = {
    OPTIMAL: {"noise": ["NOISE_SCALE"], "side_band": ["NOISE_ADD"], "continuum_additive": ["CONTINUUM_ADD"]},
    FFT: {"noise": ["PSF"], "masks": ["LINES", "DLA", "BAL"]},
}
COLUMNS = {"Z": "z", "K": "k", "K1": "k_low", "K2": "k_high", "PLYA": "power", "PSMOOTH": "smooth", "E_STAT": "error"}

# The cuts that cup1d makes on what it reads.
LOWEST_K = 1e-3  # s/km
NYQUIST_SHARE_OF_CUP1D = 0.5
DESI_PIXEL = 0.8  # Å
LARGEST_VARIANCE = 1e3  # (km/s)²
DESI_REDSHIFTS = np.linspace(2.2, 4.4, 12).round(1)


def check_path(path: Path, estimator: str) -> None:
    """Refuse a path from which cup1d would not tell the estimator rightly. It looks for "fft" first."""
    word, misleads = PATH_WORDS[estimator], estimator == OPTIMAL and PATH_WORDS[FFT] in str(path)
    if word not in str(path) or (misleads and PATH_WORDS[FFT] in path.name):
        raise LyaError(
            f'{path}: cup1d tells the estimator from the path, so it must contain "{word}", and only that one.'
        )
    if misleads:
        warnings.warn(f'Give cup1d a path to {path.name} that leaves out the folder with "fft" in it.', stacklevel=3)


def rows_for_cup1d(table: Table, reliable: Array, total_covariance: Array, estimator: str) -> Array:
    """The reliable rows, at the redshifts where cup1d's own cuts leave some; it fails on any other."""
    z, k = np.asarray(table["z"]), np.asarray(table["k"])
    kept = reliable & (total_covariance.diagonal() < LARGEST_VARIANCE)
    if estimator == FFT:
        kept &= _at_desi_redshifts(z)
    pixel = pixel_velocity(DESI_PIXEL, LYA * (1 + z))
    passes_its_cuts = kept & (k > LOWEST_K) & below_nyquist(k, pixel, NYQUIST_SHARE_OF_CUP1D)
    kept &= np.isin(z, z[passes_its_cuts])
    if not kept.any():
        raise LyaError("No bin is reliable and precise enough for cup1d: that takes more forests.")
    in_order = np.lexsort([k, z])  # it takes each redshift's rows to lie together
    return in_order[kept[in_order]]


def left_out(table: Table, rows: Array) -> str | None:
    """A note that names the bins which are not among those rows, if there are any."""
    others = table[np.setdiff1d(np.arange(len(table)), rows)]
    places = []
    for z in np.unique(others["z"]):
        k = others["k"][others["z"] == z]
        is_whole = z not in table["z"][rows]
        places.append(f"all of z = {z:g}" if is_whole else f"z = {z:g} at k = {', '.join(f'{one:.3g}' for one in k)}")
    return f"not exported, being too noisy or outside what cup1d reads: {'; '.join(places)}" if places else None


def write_for_cup1d(
    path: Path,
    table: Table,
    *,
    systematics: Mapping[str, Array],
    statistical: Array,
    total: Array,
    settings: Settings,
) -> None:
    """Write the power, each term of its budget, and its `statistical` and `total` covariances."""
    power = Table({name: np.array(table[column]) for name, column in COLUMNS.items()})
    # cup1d blinds unless the card is there and has no value.
    header = fits.Header({"VELUNITS": True, "BLINDING": settings["blinding"], "SIMULATE": settings["simulated"]})
    hdus = [
        fits.PrimaryHDU(header=result_header("P1D export", settings)),
        fits.BinTableHDU(power, header, name="P1D_BLIND"),
        _budget(power, systematics, settings),
        fits.ImageHDU(total, name="COVARIANCE"),
        fits.ImageHDU(statistical, name="COVARIANCE_STAT"),
    ]
    with replacing(path) as temporary:
        fits.HDUList(hdus).writeto(temporary)


def _at_desi_redshifts(z: Array) -> Array:
    """Whether cup1d can read an FFT result at each redshift: it looks that up in DESI's own file."""
    known = np.isin(z, DESI_REDSHIFTS)
    between = ~known & (z > DESI_REDSHIFTS[0]) & (z < DESI_REDSHIFTS[-1])
    if between.any() or not known.any():
        raise LyaError(
            f"cup1d reads an FFT result only at z = 2.2, 2.4, … 4.4, not at {z[~known][0]:g}: "
            "choose z_edges that centre the bins on those, as the default ones do."
        )
    return known


def _budget(power: Table, systematics: Mapping[str, Array], settings: Settings) -> fits.BinTableHDU:
    """The terms under cup1d's names. Those that share a column add in quadrature, and the header names them."""
    counted, places = COUNTED[settings["estimator"]], PLACES[settings["estimator"]]
    errors, contents = defaultdict(list), defaultdict(list)
    for name, error in systematics.items():
        columns = places.get(name, [name.upper() if name.upper() in counted else "CONTINUUM"])
        for column in columns:
            errors[column].append(error / np.sqrt(len(columns)))
            contents[column].append(f"{name} (assumed)" if name in settings["assumed"] else name)

    budget, header = power["Z", "K"], fits.Header({"ASSUMED": ", ".join(settings["assumed"])})
    for column in counted:
        terms = errors[column]
        budget[f"E_{column}"] = terms[0] if len(terms) == 1 else np.linalg.norm(terms, axis=0)
        header.add_comment(f"E_{column} holds {ascii(contents[column])[1:-1]}")
    return fits.BinTableHDU(budget, header, name="SYSTEMATICS")
