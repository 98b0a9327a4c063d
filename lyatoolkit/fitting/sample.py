"""Which objects are to be fitted: one state on disk, which the selector, the editor and the library all read."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path, PureWindowsPath
from threading import RLock
from typing import Any

from astropy.table import Table

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath, Id
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.file_access import FileError, FileStamp
from lyatoolkit.core.records import ASIDE, NewerFormat, locked, read_record, set_aside_damaged, unique_stamp
from lyatoolkit.core.sample import Sample, Spectra, as_sample
from lyatoolkit.core.spectrum import Spectrum, as_redshift
from lyatoolkit.core.storage import replacing
from lyatoolkit.cos.selection import CosCuts, CosSelection, Measures, as_table, measure, measure_all
from lyatoolkit.io.files import Paths, as_paths
from lyatoolkit.io.uploads import read_with_uploads

from .choices import Choices

CHOICES = "sample.json"


class CosSample:
    """The spectra that may be fitted, and the choices that pick among them. Each choice is saved at once.

    `lyawidgets.CosSelector` is its view. A `FitQueue` that is given a sample follows it, even from another kernel.

    Parameters
    ----------
    files : path, list of paths or None
        COS spectra: files, a folder or a glob. Uploads are added to them.
    catalog : path, Table or None
        Their redshifts. Those of `files` that it lacks are left out. Uploaded catalogues add to it and correct it.
    uploads : str or Path
        The folder in which uploads are kept, and the choices in `sample.json`.
    examples : callable, optional
        Takes nothing, and returns the spectra to use while there are neither files nor uploads.
    cuts : CosCuts, optional
        The cuts that hold until `set_cuts` has saved others; by default `CosCuts()`.

    Attributes
    ----------
    given : Sample
        All the spectra, with the redshifts of their files and catalogues.
    selection : CosSelection
        Every object's measures and verdict, with the redshifts that were typed in the editor.
    roles : dict
        What each upload was read as, by its name, the oldest first.
    notices : list of str
        What had to be set aside.

    Examples
    --------
    >>> sample = lya.CosSample(None, None, "cos_uploads", examples=lambda: lya.mock_cos_sample(2))
    >>> sample.set_cuts(lya.CosCuts(max_z=0.3))
    >>> lya.CosSample(None, None, "cos_uploads").cuts.max_z
    0.3
    """

    def __init__(
        self,
        files: Paths | None,
        catalog: FilePath | Table | None,
        uploads: FilePath,
        examples: Callable[[], Spectra] = list,
        cuts: CosCuts | None = None,
    ) -> None:
        self._files = None if files is None else as_paths(files, "files")
        self._catalog = None if catalog is None else arguments.table_or_path(catalog, "catalog")
        self.folder = arguments.path(uploads, "uploads").absolute()
        self._examples = arguments.function(examples, "examples", "no arguments that gives spectra")
        self._first_cuts = CosCuts() if cuts is None else arguments.instance(cuts, "cuts", CosCuts)
        self.notices: list[str] = []
        self._lock = RLock()  # views and cells run on different threads
        self._seen: tuple[Choices | None, object] = (None, None)  # the choices and the uploads, as last read
        self.refresh()

    @property
    def cuts(self) -> CosCuts:
        """The cuts that now hold."""
        return self.choices.cuts or self._first_cuts

    @property
    def spectra(self) -> Sample[Spectrum]:
        """The spectra to fit: those that pass or lack only a redshift, or all after `set_fit_all(True)`."""
        return self.selection.given if self.choices.fit_all else self.selection.to_fit

    def refresh(self) -> None:
        """Take up whatever has changed in the folder. `selection` stays the same object if nothing has."""
        with self._lock:
            self.choices = self._saved_choices()
            uploads = self._uploads(self.choices)
            stamps = [FileStamp.of(path) for path in uploads]
            if stamps != self._seen[1]:
                self._read(uploads)
            if (self.choices, stamps) != self._seen:
                self._judge()
            self._seen = (self.choices, stamps)

    def set_cuts(self, cuts: CosCuts) -> None:
        """Judge the objects by other cuts.

        Parameters
        ----------
        cuts : CosCuts
            The cuts.
        """
        self._choose(cuts=arguments.instance(cuts, "cuts", CosCuts))

    def set_fit_all(self, fit_all: bool) -> None:
        """Say whether the objects that fail the cuts are fitted too, and enter the library.

        Parameters
        ----------
        fit_all : bool
            Whether they do.
        """
        self._choose(cuts=self.cuts, fit_all=arguments.flag(fit_all, "fit_all"))

    def set_redshifts(self, redshifts: Mapping[Id, float]) -> None:
        """Say which redshifts replace those of the files and catalogues. A queue does this for those in its fits.

        Parameters
        ----------
        redshifts : dict
            The redshift for each id. Any that were given before are forgotten.
        """
        if not isinstance(redshifts, Mapping):
            raise arguments.wrong(redshifts, "redshifts", "a dictionary from ids to redshifts")
        typed = {arguments.object_id(id): as_redshift(z) for id, z in redshifts.items()}
        self._choose(redshifts={id: z for id, z in typed.items() if z is not None})

    def add_upload(self, name: str, content: bytes) -> Path:
        """Keep a spectrum or a catalogue in the folder. It is read at the next `refresh`.

        Parameters
        ----------
        name : str
            The file's name. It gets a number if a different file has it, which is never replaced.
        content : bytes
            What the file holds.

        Returns
        -------
        Path
            Where it now is.
        """
        # A Windows path splits at either kind of slash.
        plain = PureWindowsPath(arguments.text(name, "name")).name.lstrip(".") or "upload"
        arguments.instance(content, "content", bytes, "a file's bytes")
        with self._lock, locked(self.folder):
            choices = self._saved_choices()
            path, number = self.folder / plain, 1
            while path.name.lower() in (CHOICES, ASIDE) or (path.exists() and path.read_bytes() != content):
                number += 1
                path = self.folder / f"{number}_{plain}"
            earlier = [other.name for other in self._uploads(choices) if other != path]
            with replacing(path) as temporary:
                temporary.write_bytes(content)
            self._write(replace(choices, uploads=(*earlier, path.name)))
        return path

    def remove_upload(self, name: str) -> None:
        """Take an upload out of the sample. It moves to the set-aside folder, and any fit of its object stays.

        Parameters
        ----------
        name : str
            One of the names in `roles`.
        """
        if arguments.text(name, "name") not in self.roles:
            raise LyaError(f"There is no upload with the name {name!r}.")
        with self._lock, locked(self.folder):
            aside = self.folder / ASIDE / unique_stamp()
            aside.mkdir(parents=True)
            (self.folder / name).rename(aside / name)
        self.refresh()

    def _choose(self, **changes: Any) -> None:
        """Change some of the saved choices, and leave the others as the file has them."""
        with self._lock, locked(self.folder):
            self._write(replace(self._saved_choices(), **changes))
        self.refresh()

    def _write(self, choices: Choices) -> None:
        with replacing(self.folder / CHOICES) as temporary:
            temporary.write_text(choices.text())

    def _saved_choices(self) -> Choices:
        path = self.folder / CHOICES
        content = read_record(path)
        try:
            return Choices() if content is None else Choices.parse(content)
        except NewerFormat as error:
            raise FileError(path, str(error)) from error
        except LyaError as error:
            self.notices.append(set_aside_damaged(path, str(error), self.folder / ASIDE))
            return Choices()

    def _uploads(self, choices: Choices) -> list[Path]:
        """The uploads, the oldest first. Any that were put there by other means come last, by their dates."""
        found = {path.name: path for path in self.folder.glob("[!.]*") if path.is_file() and path.name != CHOICES}
        recorded = [found.pop(name) for name in choices.uploads if name in found]
        return recorded + sorted(found.values(), key=lambda path: (path.stat().st_mtime, path))

    def _read(self, uploads: list[Path]) -> None:
        spectra, roles = read_with_uploads(self._files, self._catalog, uploads)
        given = as_sample(self._examples(), "the value of examples") if spectra is None else spectra
        self._own_measures = dict(zip(given.ids, measure_all(given), strict=True))
        self._typed_measures: dict[tuple[Id, float], Measures] = {}
        self.given = given
        self.roles = {path.name: roles[path.name] for path in uploads}

    def _judge(self) -> None:
        measures = dict(self._own_measures)
        typed = {id: z for id, z in self.choices.redshifts.items() if id in measures}
        for id, z in typed.items():
            if (id, z) not in self._typed_measures:
                self._typed_measures[id, z] = measure(replace(self.given.find(id), z=z))
            measures[id] = self._typed_measures[id, z]
        spectra = self.given.mapped(partial(_with_typed_redshift, typed))
        self.selection = CosSelection(spectra, as_table(list(measures.values())), self.cuts)


def _with_typed_redshift(typed: Mapping[Id, float], spectrum: Spectrum) -> Spectrum:
    return replace(spectrum, z=typed[spectrum.id]) if spectrum.id in typed else spectrum
