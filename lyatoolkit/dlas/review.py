"""A person's review of a catalogue of damped absorbers, which outlives the kernel."""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np
from astropy.table import Table

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath, Id
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.file_access import blaming, contents
from lyatoolkit.core.records import check_format, parse_json
from lyatoolkit.core.storage import replacing
from lyatoolkit.io.dlas import SAME_ABSORBER

FORMAT = "lyatoolkit struck absorbers"
VERSION = 1
MAX_FILE_BYTES = 2**26

Struck = list[tuple[str, float]]  # each absorber's quasar, and its redshift


class DlaReview:
    """A catalogue of damped absorbers, less those that a person has struck out. `SpectrumBrowser` is its view.

    An absorber is known by its quasar and its redshift, so it stays struck out when the search is run again.

    Parameters
    ----------
    dlas : Table
        As `find_dlas` gives it: `TARGETID` or `NAME`, `Z_DLA` and `NHI`.
    path : str or Path, optional
        A JSON file in which every decision is kept at once. Those that it holds already apply.

    Examples
    --------
    >>> review = lya.DlaReview(lya.mock_survey(20, z_range=(3, 4), hcds=True).hcd_catalog())
    >>> review.strike(0)
    >>> len(review.table) - len(review.kept)
    1
    """

    def __init__(self, dlas: Table, path: FilePath | None = None) -> None:
        self.table = arguments.instance(dlas, "dlas", Table, "a table from find_dlas(), or from Table.read(path)")
        names = set(dlas.colnames)
        if not {"Z_DLA", "NHI"} <= names or not {"TARGETID", "NAME"} & names:
            raise LyaError(f"dlas needs TARGETID or NAME, Z_DLA and NHI; its columns are {', '.join(dlas.colnames)}.")
        self.path = None if path is None else arguments.path(path).absolute()
        self._quasars = [str(id) for id in dlas["NAME" if "NAME" in names else "TARGETID"]]
        self._rows: dict[str, list[int]] = defaultdict(list)
        for row, quasar in enumerate(self._quasars):
            self._rows[quasar].append(row)
        self._in_memory: Struck = []
        self._read()  # so that a damaged file is refused now

    @property
    def struck(self) -> list[int]:
        """The rows of `table` that are struck out."""
        return sorted({row for one in self._read() for row in self._rows.get(one[0], []) if self._is(row, one)})

    @property
    def kept(self) -> Table:
        """The other rows, for `Masks(dlas=)`."""
        return self.table[~np.isin(np.arange(len(self.table)), self.struck)]

    def rows_of(self, id: Id) -> list[int]:
        """Find a quasar's absorbers.

        Parameters
        ----------
        id : int or str
            The quasar.

        Returns
        -------
        list of int
            Their rows of `table`, struck out or not.
        """
        return list(self._rows.get(str(arguments.object_id(id)), []))

    def strike(self, row: int, out: bool = True) -> None:
        """Strike an absorber out, or bring it back.

        Parameters
        ----------
        row : int
            Its row of `table`, from 0.
        out : bool, default True
            False brings it back.
        """
        row = arguments.whole_number(row, "row", 0, len(self.table) - 1)
        out = arguments.flag(out, "out")
        struck = [one for one in self._read() if not self._is(row, one)]
        if out:
            struck.append((self._quasars[row], float(self.table["Z_DLA"][row])))
        if self.path is not None:
            with replacing(self.path) as temporary:
                temporary.write_text(json.dumps({"format": FORMAT, "version": VERSION, "struck": struck}, indent=1))
        self._in_memory = struck

    def __repr__(self) -> str:
        return f"{len(self.table):,} absorbers, of which {len(self.struck):,} are struck out"

    def _is(self, row: int, struck: tuple[str, float]) -> bool:
        quasar, z = struck
        return self._quasars[row] == quasar and abs(self.table["Z_DLA"][row] - z) < 2 * SAME_ABSORBER[0]

    def _read(self) -> Struck:
        """From the file each time, since another view may have added to it."""
        return self._in_memory if self.path is None else _read_struck(self.path)


def _read_struck(path: Path) -> Struck:
    if not path.exists():
        return []
    with blaming(path):
        record = parse_json(contents(path, MAX_FILE_BYTES))
        check_format(record, FORMAT, VERSION)
        return [(str(quasar), float(z)) for quasar, z in record["struck"]]
