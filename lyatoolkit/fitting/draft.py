"""One object's fit as it is being changed: saved at each step, with its history, and in step with its spectrum."""

import secrets
from dataclasses import replace

from lyatoolkit.core import arguments
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.foreign import as_spectrum
from lyatoolkit.core.spectrum import Spectrum

from .fit import ALL_AIRGLOW, Fit
from .footprint import Footprint
from .guess import first_guess
from .history import History
from .new_data import on_spectrum
from .store import Conflict, FitStore


class Draft:
    """The part of a `FitEditor` that keeps its work.

    The file holds the fit as the person last left it. `fit` is the same, unless the spectrum has changed since. What
    is done about that is saved only with their next edit, so opening a folder with other data alters nothing.
    """

    def __init__(self, spectrum: Spectrum, store: FitStore) -> None:
        self.original = as_spectrum(spectrum)
        self.store = arguments.instance(store, "store", FitStore)
        self.problem: LyaError | None = None
        self.history = History()
        self._name = secrets.token_hex(3)  # keeps its copies apart from another editor's after a conflict
        saved, self._revision = store.load(self.original.id)
        self._take(saved or _untouched_fit(self.original))

    @property
    def can_undo(self) -> bool:
        """Whether there is an edit to take back."""
        return bool(self.history.past)

    @property
    def can_redo(self) -> bool:
        """Whether there is an undone edit to make again."""
        return bool(self.history.future)

    @property
    def is_stored(self) -> bool:
        """Whether the fit has a file."""
        return self._revision is not None

    def use(self, spectrum: Spectrum) -> None:
        """Take other data for the same object. An untouched curve is made again, and an edited one is extended.

        Parameters
        ----------
        spectrum : Spectrum
            The object's spectrum as it now is.
        """
        self.original = as_spectrum(spectrum)
        is_touched = self.is_stored or self.problem
        self._take(self._as_left if is_touched else _untouched_fit(self.original))

    def undo(self) -> None:
        """Take back this object's last edit, if there is one."""
        if self.can_undo:
            self._take(self.history.back(self._as_left))
            self.save()

    def redo(self) -> None:
        """Make this object's last undone edit again, if there is one."""
        if self.can_redo:
            self._take(self.history.forward(self._as_left))
            self.save()

    def save(self) -> None:
        """Write the fit. Every edit does so, so this is for trying again after a failure."""
        try:
            self._revision = self.store.save(self._as_left, self._revision)
            self.problem = None
        except LyaError as error:
            self.problem = error
            if isinstance(error, Conflict):
                self.store.keep_copy(self._as_left, f"conflict-{self._name}")
            raise

    def keep_mine(self) -> None:
        """Settle a conflict with another editor in favour of this one's fit. The other is set aside."""
        self._revision = self.store.overrule(self._as_left)
        self.problem = None

    def take_saved(self) -> None:
        """Catch up with the saved fit, or settle a conflict in its favour. This editor's is then set aside."""
        saved, revision = self.store.load(self.fit.id)
        if revision == self._revision:
            return
        if saved is None:  # the file was lost or damaged, and this is the last good fit
            self._revision = None
            self.save()
            return
        if self.problem:
            self.store.set_aside(self._as_left, "unsaved")
        self._revision, self.problem = revision, None
        self.history = History()  # an undo would now take back somebody else's work
        self._take(saved)

    def _take(self, fit: Fit) -> None:
        self._as_left = fit
        self.fit = on_spectrum(fit, self.original)

    def _change(self, changed: Fit, same_step: bool = False) -> None:
        """Go on to another fit, and save it. With `same_step`, one undo takes back the last edit too."""
        if changed.text() == self.fit.text():
            return
        if self.fit is not self._as_left and not self._as_left.follows_data:
            self.store.set_aside(self._as_left, "earlier-data")
        self.history.record(self._as_left, same_step)
        self.fit = self._as_left = replace(changed, data=changed.data or Footprint.of(self.original))
        self.save()


def _untouched_fit(spectrum: Spectrum) -> Fit:
    """The first guess, with the flags that the catalogue gave."""
    return Fit(
        spectrum.id,
        first_guess(replace(spectrum, ivar=spectrum.ivar_without(ALL_AIRGLOW))),
        bal=bool(spectrum.meta.get("bal")),
        bl_lac=bool(spectrum.meta.get("bl_lac")),
        data=Footprint.of(spectrum),
    )
