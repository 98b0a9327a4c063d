"""Working through a sample, one object at a time."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath, Id, Settings
from lyatoolkit.core.display import Summarised, blinding_note, progress, simulated_label
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.provenance import provenance
from lyatoolkit.core.sample import Spectra, as_sample
from lyatoolkit.cos.library import describe_knots

from .editor import FitEditor
from .exchange import export_fits
from .fit import STATES, Fit, bundle, describe_masks
from .store import FitStore, file_stem


class FitQueue(Summarised):
    """The spectra whose continua are to be fitted, and the folder in which each edit is saved at once.

    It opens at the object that was edited last. A loop over it gives each object's `FitEditor`, and
    `lyawidgets.ContinuumEditor` is its view.

    Parameters
    ----------
    spectra : Sample or list of Spectrum
        The objects, such as `select_cos(spectra).passed`.
    folder : str or Path
        Where the fits are kept, a JSON file for each id. It is made at the first edit.

    Attributes
    ----------
    position : int
        The place in `spectra` of the current object.
    store : FitStore
        The folder. Its `notices` say which files were set aside.

    Examples
    --------
    >>> queue = lya.FitQueue(lya.mock_cos_sample(2), "cos_fits")
    >>> queue.current.add_knot(1350)
    >>> queue.current.set_state("accepted")
    >>> lya.FitQueue(lya.mock_cos_sample(2), "cos_fits").states()
    ['accepted', 'automatic']
    """

    def __init__(self, spectra: Spectra, folder: FilePath) -> None:
        self.store = FitStore(folder)
        self.spectra = as_sample([])
        self.position = 0
        self.dropped = []
        self._editors: dict[Id, FitEditor] = {}
        self._outdated: set[Id] = set()  # the editors whose spectrum is from an earlier sample
        self._saved: dict[Id, Fit] = {}
        self.use(spectra)

    def __len__(self) -> int:
        return len(self.spectra)

    def __iter__(self) -> Iterator[FitEditor]:
        return map(self.editor, progress(self.spectra.ids, "Continua"))

    @property
    def current(self) -> FitEditor:
        """The editor of the object at `position`."""
        self._require_spectra()
        return self.editor(self.spectra.ids[self.position], catch_up=False)

    @property
    def settings(self) -> Settings:
        """The labels and inputs of the spectra, and whether knots were edited and masks painted so far."""
        fits = self._known_fits()
        are_automatic = [id not in fits or fits[id].automatic_knots for id in self.spectra.ids]
        masks = describe_masks(fits[id] for id in self.spectra.ids if id in fits)
        return provenance(self.spectra.settings, model=describe_knots(are_automatic), masks=masks)

    def use(self, spectra: Spectra) -> None:
        """Work on another sample. The fits of objects that leave it stay in the folder.

        Parameters
        ----------
        spectra : Sample or list of Spectrum
            The objects. If the current one is among them, it stays current.
        """
        shown = self.spectra.ids[self.position] if len(self) else None
        self.spectra = as_sample(spectra)
        self._outdated = set(self._editors)  # an upload may have added to their spectra
        self._read_saved()
        self.position = self._opening_position(shown)

    def editor(self, id: Id, catch_up: bool = True) -> FitEditor:
        """Open an object's fit, without making it the current one.

        Parameters
        ----------
        id : int or str
            The object's id.
        catch_up : bool, default True
            Whether to take up what another queue on the same folder has saved meanwhile.

        Returns
        -------
        FitEditor
            Its editor, which is the same one each time.
        """
        id = arguments.object_id(id)
        catch_up = arguments.flag(catch_up, "catch_up")
        if id not in self._editors:
            self._editors[id] = FitEditor(self.spectra.find(id), self.store)
        editor = self._editors[id]
        if id in self._outdated and id in self.spectra.ids:
            self._outdated.remove(id)
            editor.original = self.spectra.find(id)
        if catch_up and editor.problem is None:
            editor.take_saved()
        return editor

    def go_to(self, position: int) -> FitEditor:
        """Make another object the current one.

        Parameters
        ----------
        position : int
            Its place in the sample, from 0. A negative one counts from the end, and one past the end wraps round.

        Returns
        -------
        FitEditor
            That object's editor.
        """
        self._require_spectra()
        position = arguments.whole_number(position, "position", low=-len(self)) % len(self)
        editor = self.editor(self.spectra.ids[position])
        self.position = position
        return editor

    def next(self) -> FitEditor:
        """Go to the next object, or from the last to the first.

        Returns
        -------
        FitEditor
            That object's editor.
        """
        return self.go_to(self.position + 1)

    def previous(self) -> FitEditor:
        """Go to the previous object, or from the first to the last.

        Returns
        -------
        FitEditor
            That object's editor.
        """
        return self.go_to(self.position - 1)

    def states(self) -> list[str]:
        """Say how far each object has come.

        Returns
        -------
        list of str
            "automatic", "edited", "accepted" or "rejected" for each, in the order of the sample.
        """
        fits = self._known_fits()
        return [fits[id].state if id in fits else "automatic" for id in self.spectra.ids]

    def unsaved(self) -> list[FitEditor]:
        """Find the edits that could not be saved.

        Returns
        -------
        list of FitEditor
            The editors that hold them. Each one's `problem` says why.
        """
        return [editor for editor in self._editors.values() if editor.problem]

    def all_fits(self) -> list[Fit]:
        """Gather every fit in the folder, also of objects that are not in the sample.

        Returns
        -------
        list of Fit
            The fits. An edit that could not be saved takes the place of its object's file.
        """
        fits = {fit.id: fit for fit in self.store.fits()}
        for editor in self.unsaved():
            fits[editor.fit.id] = editor.fit
        return list(fits.values())

    def download(self) -> str:
        """Pack `all_fits` into one text, to keep or to take to another machine.

        Returns
        -------
        str
            JSON, which `restore` takes.
        """
        return bundle(self.all_fits())

    def restore(self, content: bytes | str) -> int:
        """Bring back a download. Any different fit that it replaces goes to the set-aside folder.

        Parameters
        ----------
        content : bytes or str
            What `download` gave, or what a single fit's file holds.

        Returns
        -------
        int
            How many fits it held.
        """
        if not isinstance(content, bytes | bytearray | str):
            raise arguments.wrong(content, "content", "what a download holds, such as Path(name).read_bytes()")
        ids = self.store.restore(content)
        self._read_saved()
        for id in ids:
            if id in self._editors:
                self.editor(id, catch_up=True)
        return len(ids)

    def export(self, folder: FilePath) -> list[Path]:
        """Write a FITS file for each object that is not rejected, with its flux, error, mask, continuum and knots.

        Parameters
        ----------
        folder : str or Path
            Where to write them. It is made if need be.

        Returns
        -------
        list of Path
            The files.
        """
        folder = arguments.path(folder, "folder")
        paths = []
        for editor in self:
            if editor.fit.state != "rejected":
                path = folder / f"{file_stem(editor.fit.id)}.fits"
                export_fits(editor, path)
                paths.append(path)
        return paths

    def summary(self) -> list[str]:
        counts = Counter(self.states())
        return [
            f"{len(self)} objects{simulated_label(self.spectra.simulated)}",
            ", ".join(f"{counts[state]} {state}" for state in STATES),
            *blinding_note(self.spectra.blinding),
            *self.store.notices,
        ]

    def _require_spectra(self) -> None:
        if not len(self):
            raise LyaError("There are no spectra to fit.")

    def _read_saved(self) -> None:
        self._saved = {fit.id: fit for fit in self.store.fits()}

    def _known_fits(self) -> dict[Id, Fit]:
        """The fits that are saved or open. Any other object is still to get its first guess."""
        return self._saved | {id: editor.fit for id, editor in self._editors.items()}

    def _opening_position(self, shown: Id | None) -> int:
        """That of the object that was `shown` if it is still there, or else of the one saved last, or else 0."""
        ids = list(self.spectra.ids)
        if shown is not None and shown in ids:
            return ids.index(shown)
        saved = [id for id in ids if id in self._saved]
        if not saved:
            return 0
        return ids.index(max(saved, key=lambda id: self.store.path(id).stat().st_mtime))
