"""Tables from files of any usual kind. astropy and pandas read all but plain text."""

import io
import re
import warnings
import zipfile
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from astropy.table import Table

from lyatoolkit.core.constants import FilePath
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.file_access import contents
from lyatoolkit.core.fitsfile import is_fits, open_fits
from lyatoolkit.core.provenance import joint_blinding, source_name, tag

from .table import KeyedTable, column_key, from_table
from .text_table import parse_text_table

MAX_TABLE_BYTES = 2**30
TABLE_SUFFIXES = (
    ".txt",
    ".dat",
    ".asc",
    ".ascii",
    ".spec",
    ".csv",
    ".tsv",
    ".ecsv",
    ".tbl",
    ".vot",
    ".parquet",
    ".xlsx",
)
LINES_THAT_TELL = 500  # a file's kind shows within so many
EXACT_IN_A_SPREADSHEET = 10**15  # it keeps 15 digits of a number


def read_table(
    source: FilePath | Table, known: Collection[str], telling: Collection[str], bare_numbers: bool = False
) -> KeyedTable:
    """A file or a table with `known` columns. Of several tables in one file, the first with a `telling` one is read."""
    if isinstance(source, Table):
        return from_table(source, known)
    if is_fits(source):
        return _fits_table(source, known, telling)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # astropy remarks on every unit and attribute that is not standard
        tables = list(_tables_in(Path(source), known, bare_numbers))
    if not tables:
        raise LyaError("no table with known column names in the file")
    return next((table for table in tables if table.first(telling)), tables[0])


def describe(source: FilePath | Table, table: KeyedTable, used: Collection[str]) -> str:
    """A catalogue's line among a result's inputs: its name, its size, and a tag of the columns that are `used`."""
    values = {}
    for key in sorted(table.columns.keys() & used):
        column = table.columns[key]
        is_typed = not isinstance(column, list) and column.dtype != object
        values[key] = column.filled() if is_typed else "\n".join(table.texts(key)).encode()
    size = "" if isinstance(source, Table) else f", {len(table):,} rows"  # a table is named by its size
    return f"catalogue: {source_name(source)}{size} {tag(values)}"


def blinding_in(hdus: Iterable[Any]) -> str | None:
    """The blinding label in any header of a FITS file."""
    return joint_blinding(hdu.header.get("BLINDING") for hdu in hdus)


def _fits_table(path: FilePath, known: Collection[str], telling: Collection[str]) -> KeyedTable:
    with open_fits(path) as hdus:
        tables = [hdu for hdu in hdus[1:] if not hdu.is_image]
        if not tables:
            raise LyaError("no table in the file")
        likely = [hdu for hdu in tables if any(column_key(name) in telling for name in hdu.columns.names)]
        table = from_table(Table.read((likely or tables)[0], unit_parse_strict="silent"), known)
        return replace(table, blinding=blinding_in(hdus))


def _tables_in(path: Path, known: Collection[str], bare_numbers: bool) -> Iterator[KeyedTable]:
    data = contents(path, MAX_TABLE_BYTES)
    if data.startswith(b"PAR1"):
        yield from_table(Table.read(io.BytesIO(data), format="parquet"), known)
    elif data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):  # the marks of new and old office files
        yield from _sheets(data, known, bare_numbers)
    elif b"<VOTABLE" in data[:10_000]:
        yield from (from_table(table, known) for table in _votables(data))
    else:
        lines = data.decode("utf-8-sig").splitlines()
        options = _astropy_options(path, lines[:LINES_THAT_TELL])
        if options:
            yield from_table(Table.read(path if "readme" in options else lines, **options), known)
        else:
            yield parse_text_table(lines, known, bare_numbers)


def _astropy_options(path: Path, lines: list[str]) -> dict[str, str]:
    """How astropy is to read a text that is in a standard format, or nothing for any other."""
    if lines and lines[0].startswith("# %ECSV"):
        return {"format": "ascii.ecsv"}
    if any(line.startswith("Byte-by-byte Description") for line in lines):
        return {"format": "ascii.cds"}
    readme = path.with_name("ReadMe")  # where CDS describes the files of a catalogue
    if readme.is_file() and re.search(
        rb"Description of file:.*\b" + re.escape(path.name.encode()), readme.read_bytes()
    ):
        return {"format": "ascii.cds", "readme": str(readme)}
    body = [line for line in lines if line.strip() and not line.startswith("\\")]
    if body and body[0].startswith("|") and "|" not in body[-1]:  # IPAC has bars in its header alone
        return {"format": "ascii.ipac"}
    return {}


def _votables(data: bytes) -> list[Table]:
    from astropy.io import votable

    if re.search(rb"<(\w+:)?STREAM[^>]*\bhref", data):
        raise LyaError("this VOTable keeps its rows elsewhere; save it with its data inside")
    document = votable.parse(io.BytesIO(data), verify="ignore")
    return [table.to_table(use_names_over_ids=True) for table in document.iter_tables()]


def _sheets(data: bytes, known: Collection[str], bare_numbers: bool) -> Iterator[KeyedTable]:
    """The tables of a workbook. Its rows are read as text, since people put titles and empty rows in both."""
    import pandas

    try:
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_TABLE_BYTES:
            raise LyaError(f"larger than the limit of {MAX_TABLE_BYTES // 2**20:,} MB")
        sheets = pandas.read_excel(
            io.BytesIO(data), None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    except (zipfile.BadZipFile, KeyError, OSError) as error:
        raise LyaError("not a workbook that can be read; save it as .xlsx or .csv") from error
    for sheet in sheets.values():
        lines = ["\t".join(map(_cell_as_text, row)) for row in sheet.to_numpy().tolist()]
        has_names = any(column_key(cell) in known for line in lines[:LINES_THAT_TELL] for cell in line.split("\t"))
        if has_names or (bare_numbers and len(sheets) == 1):
            yield parse_text_table(lines, known, bare_numbers)


def _cell_as_text(value: object) -> str:
    if isinstance(value, int) and abs(value) >= EXACT_IN_A_SPREADSHEET:
        return f"{value:.14E}"  # so that an id which has lost its last digits is refused
    return " ".join(str(value).split())
