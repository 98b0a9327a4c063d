"""Published numbers that ship with the package. Each file's header gives its credit."""

from functools import cache
from pathlib import Path

import numpy as np
from astropy.table import Table

DATA = Path(__file__).parent / "data"


def table(name: str) -> Table:
    return _read(name).copy()


@cache
def _read(name: str) -> Table:
    return Table.read(DATA / f"{name}.csv", format="ascii.csv", comment="#")


def beside_turner2024(measured: Table) -> Table:
    """A table of τ_eff with the paper's raw values at its redshifts."""
    paper, joined = table("tau_turner2024"), measured.copy()
    joined["Turner et al. raw"] = np.interp(measured["z"], paper["z"], paper["tau_raw"]).round(3)
    return joined
