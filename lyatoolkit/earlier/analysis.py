"""One notebook's hold on the folder of results."""

import shutil
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, TypeVar

from astropy.table import Table

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath
from lyatoolkit.core.display import Summarised
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.former import FORMER, present_name, write_keeping_former
from lyatoolkit.io.files import Paths, as_paths, named

from .descent import require_made_from
from .names import result_path
from .record import Record, Signer
from .sources import Source, signature

T = TypeVar("T")

SIZES = ("quick", "full")
FIRST_LOOK = "quickstart_"
ABSORBER_CATALOGS = ("dla_catalog", "bal_catalog")
COLUMNS = ("file", "holds", "saved", "state")


class Analysis(Summarised):
    """A folder of results, with the inputs of the notebook that is working in it. It shows itself as a list of them.

    It serves wherever the folder's name does, and notes what each function of `earlier` takes from there.

    Parameters
    ----------
    output : str or Path
        The folder.
    size : {"quick", "full"}, default "quick"
        How many mocks the notebook makes, and how long it trains.
    **inputs : path, list of paths, Table or None
        The notebook's parameters that name files, such as `files` and `catalog`. One that is missing is refused, and so
        is a catalogue without the spectra that it is for.

    Attributes
    ----------
    folder : Path
        The folder.
    size : str
        "quick" or "full".

    Examples
    --------
    >>> from lyatoolkit import earlier
    >>> analysis = earlier.Analysis("results")
    >>> analysis.keep("deltas.fits", lya.extract_deltas(lya.mock_survey(20)))  # doctest: +ELLIPSIS
    Wrote results/simulated_deltas.fits: ... forests (simulated).
    """

    dropped = ()

    def __init__(self, output: FilePath, size: Literal["quick", "full"] = "quick", **inputs: Paths | Table | None):
        self.folder = arguments.path(output, "output")
        if self.folder.is_file():
            raise LyaError(f"output must name a folder, not the file {self.folder}.")
        self.size = arguments.choice(size, "size", SIZES)
        given = {name: value for name, value in inputs.items() if value is not None}
        self._sources = {name: self._input(name, value) for name, value in given.items()}
        self._refuse_unused(given, takes_deltas="delta_files" in inputs)

    def __fspath__(self) -> str:
        return str(self.folder)

    def sized(self, quick: T, full: T) -> T:
        """Choose by the `size`.

        Parameters
        ----------
        quick, full : object
            The value for each size, such as a number of mocks.

        Returns
        -------
        object
            One of the two.
        """
        return quick if self.size == "quick" else full

    def keep(
        self,
        name: str,
        result: Any,
        *,
        of: Any = (),
        simulated: bool | None = None,
        decisions: FilePath | Sequence[FilePath] = (),
        write: Callable[[Path], object] | None = None,
        first_look: bool = False,
    ) -> None:
        """Save a result with a record of its inputs, and say so. A different one of that name is kept as a former one.

        Parameters
        ----------
        name : str
            The file's name, such as "tau_eff.fits".
        result : object
            Anything that has `save`, or a Table.
        of : object or list, optional
            The spectra, masks or other results that it is meant to be made from. If its provenance says otherwise,
            as when a cell was skipped, it is refused.
        simulated : bool, optional
            Whether to put `simulated_` before the name; by default, whether the result is.
        decisions : path or list of paths, optional
            Files or folders of a person's decisions that went into it, as they stand now.
        write : callable, optional
            Takes a path and writes the file, in place of the result's `save`.
        first_look : bool, default False
            If true, it replaces only another first look. Beside any other result it is saved as `quickstart_…`.
        """
        if not isinstance(result, Table) and not hasattr(result, "save"):
            raise arguments.wrong(result, "result", "a result that has save(), or a Table")
        require_made_from(result, of if isinstance(of, list | tuple) else [of])
        print(self._keep(name, result, simulated, decisions, write, first_look))

    def take(self, name: str, *, real_only: bool = False, remedy: str | None = None) -> Path | None:
        """Find an earlier result, say what it is and what it was made from, and check that against the present files.

        Parameters
        ----------
        name : str
            The file's name, without `simulated_`.
        real_only : bool, default False
            Whether to pass over a result of simulated data.
        remedy : str, optional
            What to do if it is out of date. It is then refused with this advice; by default that is only reported.

        Returns
        -------
        Path or None
            The real result if there is one, else the simulated one, else None.
        """
        remedy = None if remedy is None else arguments.text(remedy, "remedy")
        for simulated in (False,) if arguments.flag(real_only, "real_only") else (False, True):
            path = result_path(self.folder, name, simulated)
            self._note(path)
            if path.exists():
                self._announce(path, remedy)
                return path
        return None

    def bring_back(self, former: FilePath) -> None:
        """Make a former result the present one, which is kept in its turn. It then counts as up to date.

        Parameters
        ----------
        former : str or Path
            Its `file` in the `table`, such as "former/tau_eff.20250301-141500.fits".
        """
        source = self.folder / FORMER / arguments.path(former, "former").name
        if not source.is_file():
            raise LyaError(f"former must be a file in {source.parent}, as the analysis lists them, not {former!r}.")
        written = write_keeping_former(self.folder / present_name(source), partial(shutil.copy2, source))
        record = Record.of(source, self.folder)
        if record is not None:
            sources = tuple(Source.of(one.role, one.within(self.folder), self.folder) for one in record.sources)
            replace(record, sources=sources, brought_back=True).file(written.path, self.folder)
        print(written.describe(source.name if record is None else record.title))

    @property
    def table(self) -> Table:
        """For each result, the former ones last: its `file`, what it `holds`, when it was `saved`, and its `state`."""
        present = sorted(self.folder.glob("[!.]*.fits"))
        former = sorted((self.folder / FORMER).glob("[!.]*"))
        signed = cache(signature)  # many results share their inputs
        rows = [self._row(path, lambda paths, folder: signed(tuple(paths), folder)) for path in present + former]
        return Table(rows=rows or None, names=COLUMNS, dtype=[str] * len(COLUMNS))

    def summary(self) -> list[str]:
        has_former = (self.folder / FORMER).exists()
        advice = ['analysis.bring_back("former/…") makes a former result the present one'] if has_former else []
        return [f"What the folder {self.folder} holds", *advice]

    def _keep(
        self,
        name: str,
        result: Any,
        simulated: bool | None = None,
        decisions: FilePath | Sequence[FilePath] = (),
        write: Callable[[Path], object] | None = None,
        first_look: bool = False,
    ) -> str:
        """As `keep`, but it returns what it has to say."""
        if write is None:
            write = result.write if isinstance(result, Table) else result.save
        if simulated is None:
            simulated = getattr(result, "settings", {}).get("simulated", False)
        path = result_path(self.folder, name, simulated)
        if arguments.flag(first_look, "first_look") and path.exists():
            earlier = Record.of(path, self.folder)
            if not (earlier and earlier.first_look):
                path = result_path(self.folder, FIRST_LOOK + name, simulated)

        own = [Source.of("decisions", [one], self.folder) for one in as_paths(decisions, "decisions")]
        sources = [source for source in self._sources.values() if source.within(self.folder) != [path]]
        title = f"a table of {len(result):,} rows" if isinstance(result, Table) else repr(result).splitlines()[0]
        written = write_keeping_former(path, arguments.function(write, "write", "a path"))
        record = Record(title, self.size, (*sources, *own), first_look)
        record.file(path, self.folder)
        changes = "; ".join(record.changes(self.folder))
        return written.describe(title) + (f" It is out of date already: {changes}." if changes else "")

    def _input(self, name: str, value: Paths | Table) -> Source:
        if isinstance(value, Table):
            return Source(name, (), None)
        if isinstance(value, Iterator):
            raise LyaError(f"{name} can be gone through only once: put list(...) around it.")
        paths = as_paths(value, name)
        source = Source.of(name, paths, self.folder)
        if source.signature is None:
            raise LyaError(f"No files found in {named(paths) or 'an empty list'}. Check {name}.")
        return source

    def _refuse_unused(self, given: Collection[str], takes_deltas: bool) -> None:
        if "files" in given:
            if "delta_files" in given:
                raise LyaError(
                    "files and delta_files are both given, and only one can be measured: set the other to None."
                )
            return
        has_deltas = "delta_files" in given or (takes_deltas and (self.folder / "deltas.fits").exists())
        for name in ("catalog", *(() if has_deltas else ABSORBER_CATALOGS)):
            if name in given:
                raise LyaError(
                    f"{name} is given, but not the spectra that it is for: name files, or set {name} to None."
                )

    def _note(self, path: Path, role: str = "an earlier result") -> None:
        """What is kept from now on depends on this file or folder as it stands, or on there being none."""
        self._sources[str(path)] = Source.of(role, [path], self.folder)

    def _announce(self, path: Path, remedy: str | None) -> None:
        record = Record.of(path, self.folder)
        if record is None:
            print(f"Using {path}, saved {_date(path)}. It has no record, so it may be out of date.")
            return
        changes = "; ".join(record.changes(self.folder))
        if changes and remedy is not None:
            raise LyaError(f"{path} is out of date: {changes}. {remedy}")
        print(f"Using {path}: {record.title}, saved {_date(path)}, made from {record.origin()}.")
        if changes:
            print(f"It is out of date: {changes}.")

    def _row(self, path: Path, sign: Signer) -> tuple[str, ...]:
        record = Record.of(path, self.folder, sign)
        if path.parent != self.folder:
            state = "former"
        elif record is None:
            state = "no record"
        elif changes := record.changes(self.folder, sign):
            state = f"out of date: {'; '.join(changes)}"
        else:
            state = "brought back" if record.brought_back else "up to date"
        model = record and record.source("model")
        holds = (record.title if record else "") + (f", by {Path(model.paths[0]).name}" if model else "")
        return path.relative_to(self.folder).as_posix(), holds, _date(path), state


def as_analysis(output: FilePath) -> Analysis:
    """The argument `output`: an `Analysis`, or the name of its folder."""
    return output if isinstance(output, Analysis) else Analysis(output)


def _date(path: Path) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(path.stat().st_mtime))
