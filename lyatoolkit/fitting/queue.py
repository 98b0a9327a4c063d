"""Working through a sample, one object at a time."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from threading import RLock

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath, Id, Settings
from lyatoolkit.core.display import Summarised, blinding_note, progress, simulated_label
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.file_access import FileError
from lyatoolkit.core.provenance import provenance
from lyatoolkit.core.sample import Sample, Spectra, as_sample
from lyatoolkit.core.spectrum import Spectrum
from lyatoolkit.cos.library import describe_knots

from .editor import FitEditor
from .export import export_fits
from .fit import STATES, Bundle, Fit, describe_masks
from .history import History, next_to_redo, next_to_undo
from .renaming import new_ids, under_present_ids
from .sample import CosSample
from .store import FitStore


class FitQueue(Summarised):
    """The spectra whose continua are to be fitted, and the folder in which each edit is saved at once.

    It opens at the object that was edited last. A loop over it gives each object's `FitEditor`, and
    `lyawidgets.ContinuumEditor` is its view.

    Parameters
    ----------
    spectra : CosSample, Sample or list of Spectrum
        The objects, such as `select_cos(spectra).passed`. The queue follows a `CosSample` at each loop over it,
        `states` or `refresh`, and keeps any object of it that has been worked on, even outside the cuts.
    folder : str or Path
        Where the fits are kept, a JSON file for each id. It is made at the first edit.

    Attributes
    ----------
    position : int
        The place in `spectra` of the current object.
    store : FitStore
        The folder. Its `notices` say which files were set aside.
    outside : dict
        Which cuts an object fails, for those that stay only because they were worked on. They do not enter the library.

    Examples
    --------
    >>> queue = lya.FitQueue(lya.mock_cos_sample(2), "cos_fits")
    >>> queue.current.add_knot(1350)
    >>> queue.current.set_state("accepted")
    >>> lya.FitQueue(lya.mock_cos_sample(2), "cos_fits").states()
    ['accepted', 'automatic']
    """

    def __init__(self, spectra: CosSample | Spectra, folder: FilePath) -> None:
        self.store = FitStore(folder)
        self.sample: CosSample | None = None
        self.spectra = self._given = as_sample([])
        self.outside: dict[Id, str] = {}
        self.position = 0
        self.dropped = []
        self.lock = RLock()  # JupyterLab runs a view's messages on a thread of their own, beside the cells
        self._editors: dict[Id, FitEditor] = {}
        self._outdated: set[Id] = set()  # the editors whose spectrum is from an earlier sample
        self._saved: dict[Id, Fit] = {}
        self._sought: set[Id] = set()  # the fits whose objects have been looked for under other names
        self.use(spectra)

    def __len__(self) -> int:
        return len(self.spectra)

    def __iter__(self) -> Iterator[FitEditor]:
        self.refresh()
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

    @property
    def can_undo(self) -> bool:
        """Whether any object has an edit to take back."""
        return next_to_undo(self._histories()) is not None

    @property
    def can_redo(self) -> bool:
        """Whether there is an undone edit to make again."""
        return next_to_redo(self._histories()) is not None

    def use(self, spectra: CosSample | Spectra) -> None:
        """Work on another sample. The fits of objects that leave it stay in the folder.

        Parameters
        ----------
        spectra : CosSample, Sample or list of Spectrum
            The objects. If the current one is among them, it stays current.
        """
        with self.lock:
            if isinstance(spectra, CosSample):
                self.sample = spectra
            else:
                self._take_given(as_sample(spectra))
                self.sample = None
            self.refresh()

    def refresh(self) -> None:
        """Take up what has changed on disk: the sample, and the fits that other editors have saved."""
        with self.lock:
            shown = self.spectra.ids[self.position] if len(self) else None
            if self.sample is not None:
                self.sample.refresh()
                self._take_given(self.sample.given)
            self._read_saved()
            self._follow_new_names()
            self._choose_objects()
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
        with self.lock:
            if id not in self._editors:
                spectrum = self._given.find(id)
                id = spectrum.id  # a whole number may have been given as text
                self._editors.setdefault(id, FitEditor(spectrum, self.store))
            editor = self._editors[id]
            if id in self._outdated and id in self._given.ids:
                editor.use(self._given.find(id))
                self._outdated.remove(id)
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

    def undo(self) -> FitEditor | None:
        """Take back the last edit of any object, and go to that object.

        Returns
        -------
        FitEditor or None
            That object's editor, or None if there was nothing to take back.
        """
        position = next_to_undo(self._histories())
        if position is None:
            return None
        self.go_to(position).undo()
        return self.current

    def redo(self) -> FitEditor | None:
        """Make the last undone edit again, and go to its object.

        Returns
        -------
        FitEditor or None
            That object's editor, or None if there was nothing to make again.
        """
        position = next_to_redo(self._histories())
        if position is None:
            return None
        self.go_to(position).redo()
        return self.current

    def fits(self) -> dict[Id, Fit]:
        """Look up the fits that are saved or open, each as it is on its object's present spectrum.

        Returns
        -------
        dict
            The fit for each id. An object that is still to get its first guess has none.
        """
        known = self._known_fits()
        fits = {id: known[id] for id in self.spectra.ids if id in known}
        for id in fits:
            with suppress(FileError):  # one spectrum that has gone must not hide the others
                fits[id] = self.editor(id, catch_up=False).fit
        return fits

    def absent(self) -> list[Fit]:
        """Find the work in the folder whose objects are not in the queue, such as after a file was removed.

        Returns
        -------
        list of Fit
            Those fits, less the rejected ones, and less those of simulated examples once the spectra are real.
        """
        present = set(self.spectra.ids)
        away = [fit for fit in self._saved.values() if fit.id not in present and fit.is_worked_on]
        real = [fit for fit in away if self._given.simulated or fit.data is None or not fit.data.simulated]
        return [fit for fit in real if fit.state != "rejected"]

    def states(self) -> list[str]:
        """Say how far each object has come.

        Returns
        -------
        list of str
            "automatic", "edited", "accepted" or "rejected" for each, in the order of the sample.
        """
        self.refresh()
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
        """Pack `all_fits` and the sample's cuts into one text, to keep or to take to another machine.

        Returns
        -------
        str
            JSON, which `restore` takes.
        """
        return Bundle(self.all_fits(), None if self.sample is None else self.sample.choices).text()

    def would_replace(self, content: bytes | str) -> list[Id]:
        """Find the work here that `restore` would replace.

        Parameters
        ----------
        content : bytes or str
            What `download` gave, or what a single fit's file holds.

        Returns
        -------
        list of int or str
            The objects that have been worked on, and whose fits differ from the download's.
        """
        fits = under_present_ids(Bundle.parse(content).fits, self._given)
        return [fit.id for fit in self.store.differing(fits)]

    def restore(self, content: bytes | str, replace: bool = True) -> int:
        """Bring back a download, with its cuts if none have been chosen here.

        Parameters
        ----------
        content : bytes or str
            What `download` gave, or what a single fit's file holds. All of it is checked before anything is written.
        replace : bool, default True
            Whether it replaces other work on the same objects. That goes to the set-aside folder, and is named in
            the store's `notices`.

        Returns
        -------
        int
            How many fits were brought back.
        """
        fits, choices = Bundle.parse(content)
        with self.lock:
            fits = under_present_ids(fits, self._given)
            kept = [] if arguments.flag(replace, "replace") else self.store.differing(fits)
            fits = [fit for fit in fits if fit not in kept]
            self.store.restore(fits)
            if choices and choices.cuts and self.sample is not None and self.sample.choices.cuts is None:
                self.sample.set_cuts(choices.cuts)
                self.sample.set_fit_all(choices.fit_all)
                self.store.notices.append("The download brought back its cuts, since none had been chosen here.")
            self.refresh()
        return len(fits)

    def export(self, folder: FilePath) -> list[Path]:
        """Write a FITS file for each object that is not rejected, with its flux, error, mask, continuum and knots.

        The file from an earlier export is removed if its object has since been rejected or renamed.

        Parameters
        ----------
        folder : str or Path
            Where to write them. It is made if need be.

        Returns
        -------
        list of Path
            The files.
        """
        return export_fits(self, self.all_fits(), arguments.path(folder, "folder"))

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

    def _take_given(self, given: Sample[Spectrum]) -> None:
        if given is not self._given:
            self._given = given
            self._sought = set()
            present = set(given.ids)
            self._editors = {id: editor for id, editor in self._editors.items() if id in present or editor.problem}
            self._outdated = set(self._editors)  # an upload may have added to their spectra

    def _read_saved(self) -> None:
        before, self._saved = self._saved, {fit.id: fit for fit in self.store.fits()}
        for id, editor in self._editors.items():
            if id in self._saved and self._saved[id] is not before.get(id) and editor.problem is None:
                editor.take_saved()

    def _follow_new_names(self) -> None:
        """Give each fit whose id is no longer in the sample to the object that used to have that id."""
        lost = self._saved.keys() - set(self._given.ids) - self._sought
        if not lost:
            return
        self._sought |= lost
        unfitted = self._given[[id not in self._saved for id in self._given.ids]]
        for old_id, new_id in new_ids([fit for fit in self._saved.values() if fit.id in lost], unfitted).items():
            self.store.rename(old_id, new_id)
        self._read_saved()

    def _choose_objects(self) -> None:
        """Those that the sample wants, judged with the redshifts in the fits, and any others that were worked on."""
        if self.sample is None:
            self.spectra, self.outside = self._given, {}
            return
        fits = self._known_fits()
        typed = {id: fit.z for id, fit in fits.items() if fit.z is not None}
        if typed != self.sample.choices.redshifts:
            self.sample.set_redshifts(typed)
        worked = {id for id, fit in fits.items() if fit.is_worked_on}
        wanted = set(self.sample.spectra.ids)
        self.outside = {id: cuts for id, cuts in self.sample.selection.dropped if id in worked and id not in wanted}
        self.spectra = self._given[[id in wanted or id in self.outside for id in self._given.ids]]

    def _histories(self) -> dict[int, History]:
        """That of each open object, by its position."""
        editors = self._editors
        return {position: editors[id].history for position, id in enumerate(self.spectra.ids) if id in editors}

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
