"""A table whose columns are known by keys, which is the form that every catalogue and text file is first read into."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from astropy import units as u
from astropy.table import Table

from lyatoolkit.core.constants import Array
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.provenance import joint_blinding

BLANKS = {"", "-", "--", "NA", "N/A", "#N/A", "NAN", "NULL", "NONE"}
TRUE = {"TRUE", "T", "YES", "Y", "1", "1.0"}
FALSE = {"FALSE", "F", "NO", "N", "0", "0.0"}
NO_ID = np.iinfo(np.int64).min  # stands for a blank in a column of ids
_UNIT_IN_LABEL = re.compile(r"\s*[(\[](.*)[)\]]\s*$| in ([nuµ]m|Å|[Aa]ng\w*|\w?Jy)$")  # as in wave [nm], or wave in nm
_WITH_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+\.\d*")  # as in 5,000.0
_WHOLE_NUMBER = re.compile(r"[-+]?\d+")


@dataclass(frozen=True)
class KeyedTable:
    """Columns by their `column_key`.

    A column that came with a type is a masked array of that type. One from a text file is a list of cells, which stay
    text until they are asked for, so that long ids never pass through a float.
    """

    columns: dict[str, Any]
    labels: dict[str, str]  # each column's name as the file has it
    units: dict[str, str]
    lines: Sequence[int]  # where each row is in its file, for messages
    comments: list[str] = field(default_factory=list)  # whatever stands above the rows
    descriptions: dict[str, str] = field(default_factory=dict)
    blinding: str | None = None  # the label of the whole table

    def __contains__(self, key: object) -> bool:
        return key in self.columns

    def __len__(self) -> int:
        return len(self.lines)

    def first(self, keys: Iterable[str]) -> str | None:
        """The first of those columns that the table has."""
        return next((key for key in keys if key in self.columns), None)

    def listed(self) -> str:
        """The columns' keys, for a message."""
        return ", ".join(list(self.columns)[:40])

    def holds_text(self, key: str) -> bool:
        """Whether a column's cells are text, which may yet spell numbers."""
        column = self.columns[key]
        return isinstance(column, list) or column.dtype.kind not in "biuf"

    def texts(self, key: str | None) -> list[str]:
        """A column as text, with "" for blanks. One that the table lacks is all blanks."""
        if key not in self.columns:
            return [""] * len(self)
        column = self.columns[key]
        return column if isinstance(column, list) else [as_text(value) for value in column.tolist()]

    def converted(self, key: str | None, convert: Callable[[str], Any], dtype: type) -> Array:
        """What `convert` makes of each of the column's `texts`. It sees each distinct cell once."""
        if key not in self.columns:
            return np.full(len(self), convert(""), dtype)
        column = self.columns[key]
        if isinstance(column, list) or column.dtype == object or column.ndim > 1:
            return np.array([convert(cell) for cell in self.texts(key)], dtype)
        distinct, which = np.unique(column.data, return_inverse=True)
        values: Array = np.array([convert(as_text(cell)) for cell in distinct.tolist()], dtype)[which]
        values[np.ma.getmaskarray(column)] = convert("")
        return values

    def numbers(self, key: str, unit: str = "") -> Array:
        """A column as floats, with NaN for blanks. It is converted to `unit` if it states another of that kind."""
        values = self._parsed(key) if self.holds_text(key) else self.columns[key].astype(float).filled(np.nan)
        return values * self._factor_to(unit, key) if unit else values

    def integers(self, key: str) -> Array:
        """A column of ids, with NO_ID for blanks."""
        if not self.holds_text(key) and self.columns[key].dtype.kind in "iu":
            return self.columns[key].astype(np.int64).filled(NO_ID)
        ids = np.full(len(self), NO_ID)
        for row, cell in enumerate(self.texts(key)):
            if _WHOLE_NUMBER.fullmatch(cell) and abs(int(cell)) < 2**63:
                ids[row] = int(cell)
            elif cell.upper() not in BLANKS:
                reason = "ids must be whole numbers, since floats lose digits"
                raise LyaError(f"row {self.lines[row]}: {key} is {cell!r}; {reason}")
        return ids

    def flags(self, key: str, other_words: dict[str, bool] | None = None) -> Array:
        """A column of True and False, with None for blanks."""
        meanings = dict.fromkeys(TRUE, True) | dict.fromkeys(FALSE, False) | dict.fromkeys(BLANKS) | (other_words or {})
        cells = self.texts(key)
        for cell, line in zip(cells, self.lines, strict=True):
            if cell.upper() not in meanings:
                raise LyaError(f"row {line}: {key} is {cell!r}; use true or false")
        return np.array([meanings[cell.upper()] for cell in cells], object)

    def _parsed(self, key: str) -> Array:
        if not isinstance(self.columns[key], list) and np.ndim(self.columns[key][0]):  # arrays of varying length
            return padded(list(self.columns[key]))
        cells = self.texts(key)
        try:
            return np.array(cells, float)
        except ValueError:
            has_points = any("." in cell for cell in cells)
            rows = zip(cells, self.lines, strict=True)
            return np.array([_number(cell, line, key, has_points) for cell, line in rows])

    def _factor_to(self, unit: str, key: str) -> float:
        """What takes a column to `unit`. It is 1 if its own unit is of no such kind, like the J2000 of RA (J2000)."""
        own = u.Unit(self.units.get(key, ""), parse_strict="silent")
        is_convertible = isinstance(own, u.UnitBase) and own.is_equivalent(unit)
        return own.to(unit) if is_convertible else 1.0


def column_key(label: str) -> str:
    """A column's name in capitals, without spaces, underscores or a unit: `Target ID` and `target_id` are TARGETID."""
    label = re.sub(r"^\s*E\s*\(B.V\)", "EBV", label, flags=re.IGNORECASE)
    label = re.sub(r"N\s*\(H\s*I\)", "NHI", label)
    return re.sub(r"[\W_]", "", _UNIT_IN_LABEL.sub("", label).upper())


def column_keys(labels: Sequence[str], known: Collection[str]) -> list[str]:
    """Each label's key. Of LASTNIGHT and LAST_NIGHT the first is to be read, so the second gets a key of its own."""
    without_underscores = {column_key(label) for label in labels if "_" not in label}
    keys = []
    for label in labels:
        key = column_key(label)
        if "_" in label and key in without_underscores:
            key += "_"
        if key in keys and key in known:
            raise LyaError(f"the column {key} appears twice; remove one")
        keys.append(key)
    return keys


def unit_in(label: str) -> str:
    """The unit that a label gives, or ""."""
    unit = _UNIT_IN_LABEL.search(label)
    return (unit[1] or unit[2] or "") if unit else ""


def from_table(table: Table, known: Collection[str]) -> KeyedTable:
    """An astropy table, whose columns keep their types. None is copied."""
    given: dict[str, Any] = {}
    for label, column in table.columns.items():
        if hasattr(column, "icrs"):  # a SkyCoord
            given |= {"RA": column.icrs.ra, "DEC": column.icrs.dec}
        else:
            given[label] = column

    columns, labels, units, descriptions = {}, {}, {}, {}
    for key, (label, column) in zip(column_keys(list(given), known), given.items(), strict=True):
        values = getattr(column, "value", column)
        columns[key] = np.ma.array(getattr(values, "unmasked", values), mask=getattr(values, "mask", False))
        labels[key] = label
        units[key] = str(getattr(column, "unit", None) or unit_in(label))
        descriptions[key] = f"{column.info.description or ''} {(column.info.meta or {}).get('ucd', '')}"
    return KeyedTable(
        columns=columns,
        labels=labels,
        units=units,
        lines=range(1, len(table) + 1),
        comments=_comments(table),
        descriptions=descriptions,
        blinding=joint_blinding(str(label) for name, label in table.meta.items() if str(name).upper() == "BLINDING"),
    )


def padded(rows: Sequence[Array]) -> Array:
    """Rows of any lengths as one array, with NaN past the end of each."""
    values = np.full((len(rows), max(map(len, rows))), np.nan)
    for values_of_row, row in zip(values, rows, strict=True):
        values_of_row[: len(row)] = row
    return values


def _comments(table: Table) -> list[str]:
    """What a table says of itself, as the lines that a text file would have."""
    comments: list[str] = []
    for name, value in table.meta.items():
        if isinstance(value, list):
            comments += map(str, value)
        elif isinstance(value, dict):  # IPAC's keywords
            comments += [f"{keyword} = {entry}" for keyword, entry in value.items()]
        else:
            comments.append(f"{name} = {value}")
    return comments


def as_text(value: object) -> str:
    """A cell of any type as text, without its padding."""
    if value is None:  # a masked cell
        return ""
    return (value.decode() if isinstance(value, bytes) else str(value)).strip()


def _number(cell: str, line: int, key: str, column_has_points: bool) -> float:
    """One cell's number. Its commas are decimal, unless its column has points too."""
    if cell.upper() in BLANKS:
        return np.nan
    if cell.upper() in ("TRUE", "FALSE"):
        return float(cell.upper() == "TRUE")
    if column_has_points and "," in cell and not _WITH_THOUSANDS.fullmatch(cell):
        raise LyaError(f"line {line}: {key} mixes decimal points and commas ({cell!r}); use one of them")
    plain = cell.replace(",", "" if column_has_points else ".").replace("−", "-")
    try:
        return float(plain.upper().replace("D", "E"))  # Fortran writes 5D-1
    except ValueError:
        raise LyaError(f"line {line}: {key} is {cell[:40]!r}, which is not a number") from None
