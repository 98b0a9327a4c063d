"""Published numbers that ship with the package. Each file's header gives its credit."""

from functools import cache
from pathlib import Path

from astropy.table import Table

DATA = Path(__file__).parent / "data"


def table(name: str) -> Table:
    return _read(name).copy()


@cache
def _read(name: str) -> Table:
    return Table.read(DATA / f"{name}.csv", format="ascii.csv", comment="#")
