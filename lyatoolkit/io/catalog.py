"""Quasar catalogues, and finding a spectrum's row in one."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from lyatoolkit.core.constants import Array, FilePath
from lyatoolkit.core.errors import Unusable
from lyatoolkit.core.file_access import blaming
from lyatoolkit.core.provenance import joint_blinding

from .absorbers import SURVEY_TROUGHS, VELOCITY_COLUMNS, Absorbers, troughs_in
from .matching import ID_COLUMNS, NAME, SURVEY_IDS, Matcher
from .positions import positions_in
from .survey_columns import REDSHIFT, SURVEY_COLUMNS, redshift_note, survey_facts
from .table import KeyedTable
from .table_files import describe, read_table
from .target import Rows, Target

NIGHT = ("LASTNIGHT", "COADDLASTNIGHT")  # LAST_NIGHT stands for LASTNIGHT where that is absent
KNOWN = {"SURVEY", "BLINDING", *NIGHT, *ID_COLUMNS, *SURVEY_COLUMNS, *VELOCITY_COLUMNS}
SURVEYS = ("main", "sv3", "sv2", "sv1")  # DESI's, the best first
UNLISTED = "not in the catalogue"
SAME_QUASAR = 0.05  # two rows at one position are two objects if their redshifts differ by more


@dataclass(frozen=True)
class Catalog:
    """What a catalogue says of each quasar."""

    matcher: Matcher
    ranks: Array  # of the rows that share an id, the one of lowest rank counts
    facts: dict[str, Array]  # facts[name][row] is its redshift, its position and so on
    troughs: Absorbers | None  # of broad absorption, if it lists them
    blinding: str | None  # the label of the whole catalogue; a row may have one of its own too
    description: str  # what to call it among a result's inputs
    note: str

    def match(self, keys: Mapping[str, Any]) -> tuple[int, bool]:
        """The row of the object that has these keys, and whether only its position told which."""
        rows = self.matcher.by_identity(keys)
        if rows:
            return min(rows, key=self.ranks.__getitem__), False
        rows = self.matcher.by_position(keys)
        if not rows:
            is_one_of_several = not keys.get("file") and not keys.keys() & SURVEY_IDS
            raise Unusable(UNLISTED + (", which needs this id as a NAME" if is_one_of_several else ""))
        if np.ptp(self.facts["z"][rows]) > SAME_QUASAR:
            raise Unusable("two objects of the catalogue lie at its position; give the catalogue its name or file")
        return rows[0], True

    def facts_of(self, row: int) -> dict[str, Any]:
        """What a row says, as plain values, without its blanks."""
        facts = {}
        for name, column in self.facts.items():
            value = column.item(row)
            is_blank = value is None or (isinstance(value, float) and np.isnan(value))
            if not is_blank:
                facts[name] = value
        troughs = [] if self.troughs is None else self.troughs.in_rows([row]).tolist()
        if troughs:
            facts["troughs"] = troughs
        return facts


@dataclass(frozen=True)
class Catalogs:
    """The catalogues that speak of some files. Where two differ, the later one holds."""

    each: Sequence[Catalog]
    must_list: Container[Path]  # the files whose objects are left out unless a catalogue has them

    def unlisted(self, targetids: Array, path: Path) -> Array:
        """Those of a file's many TARGETIDs that `look_up` would refuse, all at once."""
        indexes = [catalog.matcher.indexes.get("targetid") for catalog in self.each]
        if len(targetids) < 2 or not indexes or None in indexes or path not in self.must_list:
            return targetids[:0]
        return targetids[~np.any([index.has(targetids) for index in indexes if index], axis=0)]

    def look_up(self, target: Target, path: Path, keys_of_file: dict[str, str]) -> tuple[Target, Rows]:
        """A target of a file with what the catalogues say of it, and its rows in them."""
        rows, names, refusals = [], target.names, []
        for number, catalog in enumerate(self.each):
            try:
                row, is_by_position = catalog.match(target.facts | target.keys | keys_of_file | {"names": names})
            except Unusable as refusal:
                refusals.append(refusal)
                continue
            rows.append((number, row))
            target = _described(target, catalog, row, is_by_position)
            names = (*target.names, *names)  # the next one may know it by the name that this one gave
        if refusals and not rows and path in self.must_list:
            raise refusals[0]
        return target, tuple(rows)


def read_catalog(source: FilePath | Table) -> Catalog:
    """Read a catalogue from a file or a table."""
    with blaming("the catalogue" if isinstance(source, Table) else source):
        table = read_table(source, KNOWN, telling=REDSHIFT)
        facts = survey_facts(table)
        positions = positions_in(table)
        if positions is not None:
            facts["ra"], facts["dec"] = positions
        for fact, key in {"name": table.first(NAME), "blinding": table.first(["BLINDING"])}.items():
            if key:
                facts[fact] = table.converted(key, lambda cell: cell or None, object)
        return Catalog(
            matcher=Matcher.of(table),
            ranks=_ranks(table),
            facts=facts,
            troughs=troughs_in(table, SURVEY_TROUGHS),
            blinding=table.blinding,
            description=describe(source, table, KNOWN),
            note=f"matched to a catalogue of {len(table):,} rows, with {redshift_note(table)}",
        )


def _described(target: Target, catalog: Catalog, row: int, is_by_position: bool) -> Target:
    """A target with what a row of a catalogue says of it."""
    facts = catalog.facts_of(row)
    if catalog.blinding:
        facts["blinding"] = joint_blinding([catalog.blinding, facts.get("blinding")])
    if is_by_position:
        facts["matched_by_position"] = True
    if "name" in facts and not target.keys:  # observing programmes spell one object's name in different ways
        target = target.renamed(facts["name"])
    return target.with_facts(facts)


def _ranks(table: KeyedTable) -> Array:
    """Each row's place in the order of preference: by survey, then the latest night, then the first row."""
    survey_ranks = {survey: rank for rank, survey in enumerate(SURVEYS)}
    surveys = table.converted("SURVEY", lambda cell: survey_ranks.get(cell.lower(), len(SURVEYS)), int)
    nights = table.converted(table.first(NIGHT), _night, int)
    best_first = np.lexsort((-nights, surveys))  # which sorts by its last key first
    return np.argsort(best_first)


def _night(cell: str) -> int:
    """A date as the number YYYYMMDD, however it is punctuated; 0 for a blank."""
    if not cell:
        return 0
    return int(re.sub(r"\D", "", cell)[: len("YYYYMMDD")] or 0)
