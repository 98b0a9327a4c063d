"""Every edit that can be made to one object's continuum. The widget is a view of this."""

import secrets
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import C_KMS, Array, Settings
from lyatoolkit.core.errors import LyaError, Unusable
from lyatoolkit.core.foreign import as_spectrum
from lyatoolkit.core.provenance import provenance
from lyatoolkit.core.spectrum import Spectrum, angstroms, as_redshift
from lyatoolkit.cos.first_guess import auto_continuum
from lyatoolkit.cos.knots import KnotContinuum
from lyatoolkit.cos.library import describe_knots

from .fit import STATES, Fit, Ranges, describe_masks, with_range, without_range
from .store import Conflict, FitStore
from .uncertainty import continuum_error

MEDIAN_REACH = 150.0  # km/s on each side
UNDO_DEPTH = 1000


class FitEditor:
    """One object's continuum and the ways to change it, as a `FitQueue` gives it.

    Each method that changes the fit saves it before it returns. If saving fails, the error is raised, the edit stays
    in `fit`, and the next edit tries again. A knot is named by a wavelength near it, and the ends of a range may come
    in either order.

    Parameters
    ----------
    spectrum : Spectrum
        The object. If `store` has no fit for its id, the editor starts from `auto_continuum`.
    store : FitStore
        The folder in which the fit is saved, such as a queue's `store`.

    Attributes
    ----------
    original : Spectrum
        The spectrum as it was given.
    fit : Fit
        The present `continuum`, `masks`, `state`, `bal`, `bl_lac` and `note`.
    problem : LyaError or None
        Why the last edit is not saved, if it is not.
    """

    def __init__(self, spectrum: Spectrum, store: FitStore) -> None:
        self.original = as_spectrum(spectrum)
        self.store = arguments.instance(store, "store", FitStore)
        self.problem: LyaError | None = None
        self._undo: list[Fit] = []
        self._redo: list[Fit] = []
        self._name = secrets.token_hex(3)  # keeps its copies apart from another editor's after a conflict
        saved, self._revision = store.load(spectrum.id)
        self.fit = saved or _untouched_fit(spectrum)

    @property
    def continuum(self) -> KnotContinuum:
        """The present continuum. Call it with observed wavelengths."""
        return self.fit.continuum

    @property
    def knots(self) -> Array:
        """A row for each knot, from blue to red: its observed wavelength in Å, and its flux."""
        return self.fit.continuum.knots

    @property
    def z(self) -> float | None:
        """The edited redshift if there is one, or else the spectrum's own."""
        return self.original.z if self.fit.z is None else self.fit.z

    @property
    def spectrum(self) -> Spectrum:
        """The spectrum with the painted masks and the edited redshift."""
        return replace(self.original, ivar=self._ivar(), z=self.z)

    @property
    def settings(self) -> Settings:
        """The spectrum's labels and inputs, and whether knots were edited and masks painted."""
        source = self.original.labels
        if not source["inputs"] and "file" in self.original.meta:
            source["inputs"] = [str(self.original.meta["file"])]
        return provenance(source, model=describe_knots([self.fit.automatic_knots]), masks=describe_masks([self.fit]))

    @property
    def can_undo(self) -> bool:
        """Whether there is an edit to take back."""
        return bool(self._undo)

    @property
    def can_redo(self) -> bool:
        """Whether there is an undone edit to make again."""
        return bool(self._redo)

    def sigma(self, wave: Array) -> Array:
        """Give the continuum's error.

        It adds in quadrature the noise around each knot, the mean residual there, and 1% for each 1,000 km/s from
        the nearest data.

        Parameters
        ----------
        wave : array_like or Quantity
            Observed wavelengths in Å.

        Returns
        -------
        ndarray
            The 1σ error, in the spectrum's flux units.
        """
        return continuum_error(self.spectrum, self.continuum, angstroms(wave))

    def first_guess(self) -> KnotContinuum:
        """Make the automatic continuum for the present masks and redshift, without changing the fit.

        Returns
        -------
        KnotContinuum
            What `reset` would give.
        """
        return _first_guess(replace(self.original, z=self.z), self.fit.masks)

    def local_median(self, wave: float) -> float:
        """Take the median flux of the good pixels within 150 km/s of a wavelength.

        Parameters
        ----------
        wave : float or Quantity
            An observed wavelength in Å.

        Returns
        -------
        float
            The median, in the spectrum's flux units.
        """
        wave = arguments.positive(wave, "wave", unit="Å")
        reach = MEDIAN_REACH / C_KMS
        near = self.original.span(wave * (1 - reach), wave * (1 + reach))
        good = self._ivar()[near] > 0
        if not good.any():
            raise LyaError(f"There are no good pixels near {wave:.1f} Å to take a median of.")
        return float(np.median(self.original.flux[near][good]))

    def add_knot(self, wave: float, flux: float | None = None) -> None:
        """Add a knot, in place of any at exactly that wavelength.

        Parameters
        ----------
        wave : float or Quantity
            Its observed wavelength in Å.
        flux : float, optional
            Its height, as a plain number in the spectrum's flux units. By default the local median.
        """
        self.set_knots(self._with_knot(self.knots, wave, flux))

    def move_knot(self, near: float, wave: float, flux: float | None = None) -> None:
        """Move a knot.

        Parameters
        ----------
        near : float or Quantity
            An observed wavelength in Å. The knot nearest to it moves.
        wave : float or Quantity
            Its new observed wavelength in Å.
        flux : float, optional
            Its new height, as a plain number in the spectrum's flux units. By default the local median.
        """
        self.set_knots(self.with_knot_moved(near, wave, flux))

    def with_knot_moved(self, near: float, wave: float, flux: float | None = None) -> KnotContinuum:
        """Try moving a knot, without changing the fit.

        Parameters
        ----------
        near, wave : float or Quantity
            As for `move_knot`: observed wavelengths in Å, near the knot and of its new place.
        flux : float, optional
            Its new height, as a plain number in the spectrum's flux units. By default the local median.

        Returns
        -------
        KnotContinuum
            What `move_knot` would give.
        """
        others = np.delete(self.knots, self._nearest(near), axis=0)
        return self._with_knot(others, wave, flux)

    def snap_knot(self, near: float) -> None:
        """Move a knot up or down to the local median.

        Parameters
        ----------
        near : float or Quantity
            An observed wavelength in Å. The knot nearest to it moves.
        """
        wave, _ = self.knots[self._nearest(near)]
        self.move_knot(near, wave)

    def delete_knot(self, near: float) -> None:
        """Delete a knot.

        Parameters
        ----------
        near : float or Quantity
            An observed wavelength in Å. The knot nearest to it goes.
        """
        self.set_knots(np.delete(self.knots, self._nearest(near), axis=0))

    def delete_knots(self, low: float | None, high: float | None) -> None:
        """Delete the knots in a range. At least two must be left outside it.

        Parameters
        ----------
        low, high : float, Quantity or None
            Observed wavelengths in Å. None leaves that end open.
        """
        low, high = _range(low, high)
        self.set_knots(self.knots[~_between(self.knots, low, high)])

    def double_knots(self, low: float | None = 0, high: float | None = np.inf) -> None:
        """Put a new knot on the curve halfway between each two, within a range.

        Parameters
        ----------
        low : float, Quantity or None, default 0
            The observed wavelength in Å at which to start. None leaves that end open.
        high : float, Quantity or None, default inf
            The observed wavelength in Å at which to stop. None leaves that end open.
        """
        low, high = _range(low, high)
        middles = (self.knots[1:, 0] + self.knots[:-1, 0]) / 2
        new = np.column_stack([middles, self.continuum(middles)])
        self.set_knots(np.vstack([self.knots, new[_between(new, low, high)]]))

    def halve_knots(self, low: float | None = 0, high: float | None = np.inf) -> None:
        """Delete every second knot in a range. Its first and last stay.

        Parameters
        ----------
        low : float, Quantity or None, default 0
            The observed wavelength in Å at which to start. None leaves that end open.
        high : float, Quantity or None, default inf
            The observed wavelength in Å at which to stop. None leaves that end open.
        """
        low, high = _range(low, high)
        inside = np.flatnonzero(_between(self.knots, low, high))
        self.set_knots(np.delete(self.knots, inside[1:-1:2], axis=0))

    def refit(self, low: float | None, high: float | None) -> None:
        """Replace the knots in a range by automatic ones.

        Parameters
        ----------
        low, high : float, Quantity or None
            Observed wavelengths in Å. None leaves that end open.
        """
        low, high = _range(low, high)
        guess = self.first_guess().knots
        kept = self.knots[~_between(self.knots, low, high)]
        self.set_knots(np.vstack([kept, guess[_between(guess, low, high)]]))

    def reset(self) -> None:
        """Go back to the first guess. The masks, the redshift, the flags and the note stay."""
        self._change(continuum=self.first_guess(), automatic_knots=True, state="automatic")

    def set_knots(self, knots: Array | KnotContinuum) -> None:
        """Replace all the knots.

        Parameters
        ----------
        knots : KnotContinuum or array_like
            A continuum, or pairs of an observed wavelength in Å and a flux.
        """
        continuum = knots if isinstance(knots, KnotContinuum) else KnotContinuum(knots)
        self._change(continuum=continuum, automatic_knots=False, state="edited")

    def mask(self, low: float, high: float) -> None:
        """Paint a mask over a range, whose pixels then count nowhere. Knots that nobody has touched are fitted anew.

        Parameters
        ----------
        low, high : float or Quantity
            Observed wavelengths in Å.
        """
        low, high = _range(arguments.positive(low, "low", unit="Å"), arguments.positive(high, "high", unit="Å"))
        if low == high:
            raise LyaError(f"A mask needs a range, but low and high are both {low:g} Å.")
        self._change_data(with_range(self.fit.masks, low, high), self.fit.z)

    def unmask(self, low: float | None, high: float | None) -> None:
        """Lift the painted masks from a range. Pixels that the spectrum itself masks stay masked.

        Parameters
        ----------
        low, high : float, Quantity or None
            Observed wavelengths in Å. None leaves that end open.
        """
        low, high = _range(low, high)
        self._change_data(without_range(self.fit.masks, low, high), self.fit.z)

    def set_redshift(self, z: float | None) -> None:
        """Give the object another redshift. Knots that nobody has touched are fitted anew.

        Parameters
        ----------
        z : float or None
            The redshift. None goes back to the catalogue's or the file's.
        """
        self._change_data(self.fit.masks, as_redshift(z))

    def set_state(self, state: Literal["automatic", "edited", "accepted", "rejected"]) -> None:
        """Give the verdict on the fit.

        Parameters
        ----------
        state : {"automatic", "edited", "accepted", "rejected"}
            A rejected object is left out of the library and the export.
        """
        self._change(state=arguments.choice(state, "state", STATES))

    def set_flags(self, bal: bool | None = None, bl_lac: bool | None = None) -> None:
        """Say what kind of object it is. A flag that is not given stays as it is.

        Parameters
        ----------
        bal : bool, optional
            Whether it has broad absorption lines, which keep it out of the library.
        bl_lac : bool, optional
            Whether it is a BL Lac object, which has no emission lines.
        """
        self._change(
            bal=self.fit.bal if bal is None else arguments.flag(bal, "bal"),
            bl_lac=self.fit.bl_lac if bl_lac is None else arguments.flag(bl_lac, "bl_lac"),
        )

    def set_note(self, note: str) -> None:
        """Replace the note on the object. Several changes in a row, as typing makes, are one step to undo.

        Parameters
        ----------
        note : str
            Any text, of at most 10,000 characters.
        """
        self._change(note=arguments.text(note, "note"), same_step=self._last_edit_was_the_note())

    def undo(self) -> None:
        """Take back the last edit, if there is one."""
        self._step(take_from=self._undo, give_to=self._redo)

    def redo(self) -> None:
        """Make the last undone edit again, if there is one."""
        self._step(take_from=self._redo, give_to=self._undo)

    def save(self) -> None:
        """Write the fit. Every edit does so, so this is for trying again after a failure."""
        try:
            self._revision = self.store.save(self.fit, self._revision)
            self.problem = None
        except LyaError as error:
            self.problem = error
            if isinstance(error, Conflict):
                self.store.keep_copy(self.fit, f"conflict-{self._name}")
            raise

    def keep_mine(self) -> None:
        """Settle a conflict with another editor in favour of this one's fit. The other is set aside."""
        self._revision = self.store.overrule(self.fit)
        self.problem = None

    def take_saved(self) -> None:
        """Catch up with the saved fit, or settle a conflict in its favour. `undo` brings this editor's back."""
        saved, revision = self.store.load(self.fit.id)
        if revision == self._revision:
            return
        self._revision = revision
        if saved is None:  # the file was lost or damaged, and this is the last good fit
            self.save()
        else:
            self._undo.append(self.fit)
            self._redo.clear()
            self.fit = saved
            self.problem = None

    def _change(self, same_step: bool = False, **changes: Any) -> None:
        """Change fields of the fit, and save it. With `same_step`, one undo takes back the last edit too."""
        changed = replace(self.fit, **changes)
        if changed.text() == self.fit.text():
            return
        if not same_step:
            self._undo = [*self._undo[-UNDO_DEPTH:], self.fit]
        self._redo = []
        self.fit = changed
        self.save()

    def _change_data(self, masks: Ranges, z: float | None) -> None:
        """Change the masks or the redshift. Knots that nobody has touched or accepted follow them."""
        continuum = self.continuum
        if self.fit.automatic_knots and self.fit.state != "accepted":
            spectrum = self.original if z is None else replace(self.original, z=z)
            continuum = _first_guess(spectrum, masks)
        self._change(masks=masks, z=z, continuum=continuum, state="edited")

    def _step(self, take_from: list[Fit], give_to: list[Fit]) -> None:
        """Move one step back or forward through the history."""
        if take_from:
            give_to.append(self.fit)
            self.fit = take_from.pop()
            self.save()

    def _last_edit_was_the_note(self) -> bool:
        if not self._undo:
            return False
        before = self._undo[-1]
        return replace(before, note=self.fit.note).text() == self.fit.text()

    def _with_knot(self, knots: Array, wave: float, flux: float | None) -> KnotContinuum:
        wave = arguments.positive(wave, "wave", unit="Å")
        flux = self.local_median(wave) if flux is None else _height(flux)
        others = knots[knots[:, 0] != wave]
        return KnotContinuum(np.vstack([others, [wave, flux]]))

    def _nearest(self, near: float) -> int:
        """The position of the knot that is nearest to a wavelength."""
        near = arguments.positive(near, "near", unit="Å")
        return int(np.abs(self.knots[:, 0] - near).argmin())

    def _ivar(self) -> Array:
        return self.original.ivar_without(self.fit.masks)


def _untouched_fit(spectrum: Spectrum) -> Fit:
    """The first guess, with the flags that the catalogue gave."""
    meta = spectrum.meta
    return Fit(spectrum.id, _first_guess(spectrum), bal=bool(meta.get("bal")), bl_lac=bool(meta.get("bl_lac")))


def _first_guess(spectrum: Spectrum, masks: Ranges = ()) -> KnotContinuum:
    try:
        return auto_continuum(spectrum, masks)
    except Unusable:  # a level line still gives a person something to drag
        level = np.median(spectrum.flux)
        return KnotContinuum(np.array([(spectrum.wave[0], level), (spectrum.wave[-1], level)]))


def _height(flux: Any) -> float:
    """The argument `flux`. A spectrum keeps no flux unit, so there is none to convert a Quantity to."""
    try:
        height = arguments.number(flux, "flux")
    except LyaError:
        height = np.nan
    if not np.isfinite(height):
        raise arguments.wrong(flux, "flux", "a plain number in the spectrum's flux units")
    return height


def _range(low: float | None, high: float | None) -> tuple[float, float]:
    """The arguments `low` and `high` in Å, the smaller first. None is an open end."""
    one_end = -np.inf if low is None else arguments.number(low, "low", unit="Å")
    other_end = np.inf if high is None else arguments.number(high, "high", unit="Å")
    return min(one_end, other_end), max(one_end, other_end)


def _between(knots: Array, low: float, high: float) -> Array:
    return (knots[:, 0] >= low) & (knots[:, 0] <= high)
