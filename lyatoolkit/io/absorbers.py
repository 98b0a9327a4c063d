"""Absorbers that a catalogue lists for its quasars, and catalogues of broad absorption troughs."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from astropy.table import Table

from lyatoolkit.core.constants import Array, FilePath
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.file_access import blaming
from lyatoolkit.core.spectrum import Spectrum

from .matching import ID_COLUMNS, SURVEY_IDS, Matcher
from .table import KeyedTable
from .table_files import read_table

SURVEY_TROUGHS = (("VMINCIV450", "VMAXCIV450"), ("VMINCIV2000", "VMAXCIV2000"))
TROUGH_LIMITS = (*SURVEY_TROUGHS, ("VMIN", "VMAX"))  # which in a catalogue of quasars could be magnitudes
VELOCITY_COLUMNS = set(chain.from_iterable(TROUGH_LIMITS))


@dataclass(frozen=True)
class Absorbers:
    """A row of `values` for each absorber, and the row of the table that it came from. Those `owners` never fall."""

    values: Array
    owners: Array

    def in_rows(self, rows: Sequence[int]) -> Array:
        """The values of the absorbers in those rows of the table."""
        starts, stops = self.owners.searchsorted(rows, "left"), self.owners.searchsorted(rows, "right")
        return self.values[[index for span in map(range, starts, stops) for index in span]]


@dataclass(frozen=True)
class AbsorberCatalog:
    """Any number of absorbers for each quasar."""

    absorbers: Absorbers
    matcher: Matcher
    skips_bals: bool = False  # whether it is not to be believed for quasars with broad absorption
    cuts: str = ""  # which of its rows were taken, if not all

    @property
    def values(self) -> Array:
        """A row for each absorber."""
        return self.absorbers.values

    def of(self, spectrum: Spectrum) -> Array:
        """The rows of `values` that belong to a spectrum's quasar."""
        if self.skips_bals and spectrum.meta.get("bal"):
            return self.values[:0]
        keys = {name: value for name, value in spectrum.meta.items() if name != "file"}
        if not keys.keys() & SURVEY_IDS:  # no reader has said what kind of id it has
            keys["names"] = (spectrum.id, *keys.get("names", ()))
            keys |= dict.fromkeys(SURVEY_IDS if isinstance(spectrum.id, int) else (), spectrum.id)
        elif isinstance(spectrum.id, int):
            keys.setdefault("targetid", spectrum.id)  # as find_dlas lists the ids of any survey
        return self.absorbers.in_rows(sorted(set(self.matcher.by_identity(keys) or self.matcher.by_position(keys))))


def read_bals(source: FilePath | Table) -> AbsorberCatalog:
    """Each trough's two velocities in km/s, from DESI's array columns or from a row with VMIN and VMAX for each."""
    with blaming("the BAL catalogue" if isinstance(source, Table) else source):
        table = read_table(source, ID_COLUMNS | VELOCITY_COLUMNS, telling=VELOCITY_COLUMNS)
        troughs = troughs_in(table, TROUGH_LIMITS)
        if troughs is None:
            raise LyaError("needs the troughs' velocities: VMIN_CIV_450 and VMAX_CIV_450, or VMIN and VMAX")
        return AbsorberCatalog(troughs, Matcher.of(table))


def troughs_in(table: KeyedTable, limits: Sequence[tuple[str, str]]) -> Absorbers | None:
    """A table's troughs, or None if it has none of those pairs of columns."""
    found = []
    for low_key, high_key in limits:
        if low_key in table and high_key in table:
            low, high = (places_by_row(table.numbers(key, "km/s")) for key in (low_key, high_key))
            incomplete_rows, _ = np.nonzero(np.isnan(low) != np.isnan(high))
            if incomplete_rows.size:
                raise LyaError(f"row {table.lines[incomplete_rows[0]]}: a trough has only one of its two velocities")
            is_used = (low > 0) | (high > 0) | (low < high) | (low > high)  # −1 or 0 in both fills an unused place
            found.append(_outflows(np.nonzero(is_used)[0], low[is_used], high[is_used]))
    if not found:
        return None
    troughs = np.concatenate(found)
    troughs = troughs[np.argsort(troughs[:, 0], kind="stable")]
    return Absorbers(values=troughs[:, 1:], owners=troughs[:, 0].astype(int))


def _outflows(rows: Array, low: Array, high: Array) -> Array:
    """Each trough's row and two positive velocities. Some catalogues write an outflow as negative."""
    is_negative = (np.maximum(low, high) <= 0) & (np.abs(low - high) > 1)
    low, high = np.where(is_negative, [-low, -high], [low, high])
    return np.column_stack([rows, low, high])[(low >= 0) & (high >= 0)]


def places_by_row(values: Array) -> Array:
    """A column as row × place, whether each row holds an array or one value."""
    return values[:, None] if values.ndim == 1 else values
