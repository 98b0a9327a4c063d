"""Published numbers that ship with the package. Each file's header gives its credit."""

from functools import cache
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.table import Table

from .core import arguments
from .core.constants import Array
from .core.errors import LyaError

DATA = Path(__file__).parent / "data"


def table(name: str) -> Table:
    """Read one of the tables that ship with the package.

    Parameters
    ----------
    name : str
        For the effective optical depth against `z`: "tau_turner2024", "tau_becker2013" or "tau_faucher_giguere2008".
        For the P1D, with `k` in s/km and `power` in km/s: "p1d_desi_dr1", "p1d_karacayli2024",
        "p1d_chabanier2019" or "p1d_karacayli2022"; and "p1d_systematics" for the sizes of its errors. For the ranges
        that are masked, in observed Å: "lines_desi" or "lines_sdss". For what mocks and continua are built from:
        "desi_quasar_counts", "emission_lines", "iron_emission", "mean_continuum", "hst_components",
        "sdss_components", "sdss_continua" or "eboss_components".

    Returns
    -------
    Table
        A copy that may be changed. Its `meta["comments"]` says what it holds and whose work it is.

    Examples
    --------
    >>> from lyatoolkit import published
    >>> published.table("tau_becker2013").colnames
    ['z', 'tau', 'err_total']
    """
    return _read(arguments.choice(name, "name", _names())).copy()


def covariance(name: str) -> Array:
    """The total covariance of a published P1D's `table`. It is diagonal if only the errors are shipped."""
    with fits.open(DATA / "p1d_covariances.fits.gz") as hdus:
        return hdus[name].data.astype(float) if name in hdus else np.diag(table(name)["error"] ** 2)


def beside_turner2024(measured: Table) -> Table:
    """Set the raw τ_eff of Turner et al. (2024) beside a measurement.

    Parameters
    ----------
    measured : Table
        Any table with a column `z`, such as the `table` of what `measure_tau_eff` returns.

    Returns
    -------
    Table
        A copy with the column "Turner et al. raw": their values before any correction, interpolated to each
        redshift. Beyond their range it holds the value at the nearer end.
    """
    joined = arguments.instance(measured, "measured", Table, "an astropy Table, such as tau.table").copy()
    if "z" not in joined.colnames:
        raise LyaError(f"measured needs a column z; its columns are {', '.join(joined.colnames)}.")
    z = arguments.numbers(joined["z"], "the column z of measured")
    paper = table("tau_turner2024")
    joined["Turner et al. raw"] = np.interp(z, paper["z"], paper["tau_raw"]).round(3)
    return joined


@cache
def _names() -> list[str]:
    return sorted(path.stem for path in DATA.glob("*.csv"))


@cache
def _read(name: str) -> Table:
    return Table.read(DATA / f"{name}.csv", format="ascii.csv", comment="#")
