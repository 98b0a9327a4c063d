"""Finding the rows of a catalogue that belong to an object: by its id, its file, its name, or else its position."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from lyatoolkit.core.constants import SURVEY_INSTRUMENTS, Array
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.sample import plate_key

from .names import file_keys, loose_key, name_key
from .positions import ARCSECONDS_PER_DEGREE, POSITION_COLUMNS, directions, positions_in
from .table import NO_ID, KeyedTable, as_text

# The keys that a column may have, each in order of priority.
SURVEY_IDS = {"targetid": "TARGETID", "thing_id": "THINGID", "sdss_id": "SDSSID", "catalogid": "CATALOGID"}
FIBRE = ("FIBERID", "FIBER", "FIBRE")
FILE = ("FILE", "FILENAME", "PATH")
NAME = (
    "NAME",
    "ID",
    "OBJECT",
    "TARGNAME",
    "TARGET",
    "OBJNAME",
    "OBJECTNAME",
    "TARGETNAME",
    "QSO",
    "QSONAME",
    "QUASAR",
    "SDSSNAME",
)
ID_COLUMNS = {*SURVEY_IDS.values(), "PLATE", "MJD", *FIBRE, *FILE, *NAME, *POSITION_COLUMNS}

SUREST_FIRST = ("targetid", "plate_mjd_fibre", "thing_id", "sdss_id", "catalogid", "folder_and_file", "file")
FIBRE_RADIUS = 1.5  # arcseconds, for surveys, whose positions are exact
POINTING_RADIUS = 3.0  # for where a telescope was pointed


@dataclass(frozen=True)
class _Sorted:
    """A column's values in order, and the row of each."""

    values: Array
    rows: Array

    @classmethod
    def of(cls, values: Array, usable: Array) -> Self:
        rows = np.flatnonzero(usable)
        rows = rows[np.argsort(values[rows], kind="stable")]
        return cls(values[rows], rows)

    def has(self, values: Array) -> Array:
        return self.values.searchsorted(values, "left") < self.values.searchsorted(values, "right")

    def between(self, low: Any, high: Any) -> Array:
        return self.rows[self.values.searchsorted(low, "left") : self.values.searchsorted(high, "right")]


@dataclass(frozen=True)
class Matcher:
    """An index for each way in which a table names its objects."""

    indexes: dict[str, _Sorted]
    places: Array | None  # each row's direction
    names: list[Array]  # its columns of names, which are indexed only if a name is looked up

    @classmethod
    def of(cls, table: KeyedTable) -> Self:
        """Index a table. One that has nothing to match by is refused."""
        indexes = _id_indexes(table) | _file_indexes(table)
        names = [_as_array(table.columns[key]) for key in NAME if key in table]
        positions = positions_in(table)
        if positions is not None:
            indexes["dec"] = _Sorted.of(positions[1], usable=np.isfinite(positions[1]))
        if not indexes and not names:
            wanted = "TARGETID, THING_ID, SDSS_ID, PLATE-MJD-FIBERID, FILE, NAME, or RA and DEC"
            raise LyaError(f"nothing to match by ({wanted}); the columns are {table.listed()}")
        return cls(indexes, None if positions is None else directions(*positions), names)

    def by_identity(self, keys: Mapping[str, Any]) -> list[int]:
        """The rows that have the surest of an object's ids, files or `names` that is in the table."""
        for index, key in self._look_ups(keys):
            rows = index.between(key, key)
            if len(rows):
                return rows.tolist()
        return []

    def by_position(self, keys: Mapping[str, Any]) -> list[int]:
        """The rows at an object's `ra` and `dec`, the nearest first."""
        has_position = keys.get("ra") is not None and keys.get("dec") is not None
        is_settled = "targetid" in keys and "targetid" in self.indexes  # DESI's ids never change, unlike SDSS's
        if self.places is None or is_settled or not has_position:
            return []
        radius = FIBRE_RADIUS if keys.get("instrument") in SURVEY_INSTRUMENTS else POINTING_RADIUS
        reach = radius / ARCSECONDS_PER_DEGREE
        rows = self.indexes["dec"].between(keys["dec"] - reach, keys["dec"] + reach)
        distances = np.linalg.norm(self.places[rows] - directions(keys["ra"], keys["dec"]), axis=1)
        nearest_first = np.argsort(distances)
        return rows[nearest_first][distances[nearest_first] <= radius].tolist()

    def _look_ups(self, keys: Mapping[str, Any]) -> Iterator[tuple[_Sorted, Any]]:
        for kind in SUREST_FIRST:
            if kind in keys and kind in self.indexes:
                yield self.indexes[kind], keys[kind]
        if keys.get("names") and self.names:
            for index, spelling in zip(self._name_indexes, (name_key, loose_key), strict=True):
                yield from ((index, spelling(name)) for name in keys["names"])

    @cached_property
    def _name_indexes(self) -> list[_Sorted]:
        """By exact and by loose spelling. A loose one is no key if two different names have it."""
        exact = np.array([name_key(as_text(name)) for column in self.names for name in column.tolist()], object)
        rows = np.concatenate([np.arange(len(column)) for column in self.names])
        loosened = {name: loose_key(name) for name in set(exact)}
        spelling_counts = Counter(loosened.values())
        loose = np.array([loosened[name] for name in exact], object)
        is_clear = np.array([key != "" and spelling_counts[key] == 1 for key in loose], bool)
        indexes = [_Sorted.of(exact, exact != ""), _Sorted.of(loose, is_clear)]
        return [_Sorted(index.values, rows[index.rows]) for index in indexes]


def _as_array(column: Any) -> Array:
    """A column of names as a plain array, with "" for blanks."""
    if isinstance(column, list):
        return np.array(column, object)
    return np.where(column.mask, "", column.data.astype(object)) if np.ma.is_masked(column) else column.data


def _id_indexes(table: KeyedTable) -> dict[str, _Sorted]:
    indexes = {}
    for kind, column in SURVEY_IDS.items():
        if column in table:
            ids = table.integers(column)
            indexes[kind] = _Sorted.of(ids, usable=ids != NO_ID)
    fibre = table.first(FIBRE)
    if fibre and "PLATE" in table and "MJD" in table:
        parts = np.column_stack([table.integers(column) for column in ("PLATE", "MJD", fibre)])
        keys = np.array([plate_key(*observation) for observation in np.maximum(parts, 0).tolist()], str)
        indexes["plate_mjd_fibre"] = _Sorted.of(keys, usable=parts.min(axis=1) > 0)
    return indexes


def _file_indexes(table: KeyedTable) -> dict[str, _Sorted]:
    """A bare file name is no key if it is listed in several folders."""
    if not table.first(FILE):
        return {}
    files = [file_keys(path) for path in table.texts(table.first(FILE))]
    places = np.array([file["folder_and_file"] for file in files], object)
    names = np.array([file["file"] for file in files], object)
    folder_counts = Counter(dict(zip(places, names, strict=True)).values())
    in_one_folder = np.array([folder_counts[name] == 1 for name in names], bool)
    return {"folder_and_file": _Sorted.of(places, names != ""), "file": _Sorted.of(names, in_one_folder)}
