"""Every edit that can be made to one object's continuum. The widget is a view of this."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import C_KMS, Array, Settings
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.provenance import provenance
from lyatoolkit.core.spectrum import Spectrum, angstroms, as_redshift
from lyatoolkit.cos.knots import KnotContinuum
from lyatoolkit.cos.library import describe_knots

from .doubt import Place, doubtful_places
from .draft import Draft
from .fit import STATES, VERDICTS, describe_masks
from .guess import first_guess
from .new_data import guessed_again
from .ranges import in_ranges, with_range, without_range
from .uncertainty import continuum_error

MEDIAN_REACH = 150.0  # km/s on each side


class FitEditor(Draft):
    """One object's continuum and the ways to change it, as a `FitQueue` gives it.

    Each method that changes the fit saves it before it returns. If saving fails, the error is raised, the edit stays
    in `fit`, and the next edit tries again. A knot is named by a wavelength near it, and the ends of a range may come
    in either order. No edit changes a verdict: only `set_state` does.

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
        The present `continuum`, `masks`, `state`, `bal`, `bl_lac` and `note`. If the spectrum has changed since a
        person made it, `look_again` says how.
    problem : LyaError or None
        Why the last edit is not saved, if it is not.
    """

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
        """The spectrum with the airglow and the painted ranges masked, and with the edited redshift."""
        return self.fit.applied_to(self.original)

    @property
    def settings(self) -> Settings:
        """The spectrum's labels and inputs, and whether knots were edited and masks painted."""
        source = self.original.labels
        if not source["inputs"] and "file" in self.original.meta:
            source["inputs"] = [str(self.original.meta["file"])]
        return provenance(source, model=describe_knots([self.fit.automatic_knots]), masks=describe_masks([self.fit]))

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
        return first_guess(self.spectrum)

    def doubts(self) -> list[Place]:
        """Find the places where the residuals or the error band say that the curve needs a look.

        Returns
        -------
        list of Place
            The most doubtful first. Each has the observed wavelengths `low` and `high` in Å, and a `doubt`, which is
            roughly the share by which the curve may be wrong there.
        """
        return doubtful_places(self.spectrum, self.continuum)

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
        good = self.spectrum.good[near]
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

    def shift_knots(self, near: Array, wave: float = 0, flux: float = 0, same_step: bool = False) -> None:
        """Move several knots together.

        Parameters
        ----------
        near : array_like or Quantity
            Observed wavelengths in Å. The knot nearest to each moves.
        wave : float or Quantity, default 0
            How far to move them to the red, in Å.
        flux : float, default 0
            How far to move them up, as a plain number in the spectrum's flux units.
        same_step : bool, default False
            Whether one undo takes back the last edit too, as it should while a key is held down.
        """
        self._change_knots(self.with_knots_shifted(near, wave, flux), arguments.flag(same_step, "same_step"))

    def with_knots_shifted(self, near: Array, wave: float = 0, flux: float = 0) -> KnotContinuum:
        """Try moving several knots together, without changing the fit.

        Parameters
        ----------
        near : array_like or Quantity
            Observed wavelengths in Å, near the knots.
        wave, flux : float, default 0
            As for `shift_knots`: how far to move them.

        Returns
        -------
        KnotContinuum
            What `shift_knots` would give.
        """
        knots = self.knots.copy()
        knots[self._all_nearest(near)] += [arguments.number(wave, "wave", unit="Å"), _height(flux)]
        return KnotContinuum(knots)

    def snap_knot(self, near: float) -> None:
        """Move a knot up or down to the local median.

        Parameters
        ----------
        near : float or Quantity
            An observed wavelength in Å. The knot nearest to it moves.
        """
        wave, _ = self.knots[self._nearest(near)]
        self.move_knot(near, wave)

    def delete_knot(self, near: float | Array) -> None:
        """Delete a knot, or several.

        Parameters
        ----------
        near : float, array_like or Quantity
            Observed wavelengths in Å. The knot nearest to each goes.
        """
        self.set_knots(np.delete(self.knots, self._all_nearest(near), axis=0))

    def delete_knots(self, low: float | None, high: float | None) -> None:
        """Delete the knots in a range. At least two must be left outside it.

        Parameters
        ----------
        low, high : float, Quantity or None
            Observed wavelengths in Å. None leaves that end open.
        """
        low, high = _range(low, high)
        self.set_knots(self.knots[~in_ranges(self.knots[:, 0], ((low, high),))])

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
        self.set_knots(np.vstack([self.knots, new[in_ranges(new[:, 0], ((low, high),))]]))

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
        inside = np.flatnonzero(in_ranges(self.knots[:, 0], ((low, high),)))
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
        kept = self.knots[~in_ranges(self.knots[:, 0], ((low, high),))]
        self.set_knots(np.vstack([kept, guess[in_ranges(guess[:, 0], ((low, high),))]]))

    def reset(self) -> None:
        """Go back to the first guess. The masks, the redshift, the flags, the note and any verdict stay."""
        fresh = guessed_again(self.fit, self.original)
        is_bare = not fresh.masks and fresh.z is None
        self._change(replace(fresh, state=self._unless_judged("automatic" if is_bare else "edited")))

    def set_knots(self, knots: Array | KnotContinuum) -> None:
        """Replace all the knots.

        Parameters
        ----------
        knots : KnotContinuum or array_like
            A continuum, or pairs of an observed wavelength in Å and a flux.
        """
        self._change_knots(knots if isinstance(knots, KnotContinuum) else KnotContinuum(knots))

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
        self._change_data(masks=with_range(self.fit.masks, low, high))

    def unmask(self, low: float | None, high: float | None) -> None:
        """Lift the painted masks and that of the airglow from a range. What the file itself masks stays masked.

        Parameters
        ----------
        low, high : float, Quantity or None
            Observed wavelengths in Å. None leaves that end open.
        """
        low, high = _range(low, high)
        self._change_data(
            masks=without_range(self.fit.masks, low, high), airglow=without_range(self.fit.airglow, low, high)
        )

    def set_redshift(self, z: float | None) -> None:
        """Give the object another redshift. Knots that nobody has touched are fitted anew.

        Parameters
        ----------
        z : float or None
            The redshift. None goes back to the catalogue's or the file's.
        """
        self._change_data(z=as_redshift(z))

    def set_state(self, state: Literal["automatic", "edited", "accepted", "rejected"]) -> None:
        """Give the verdict on the fit.

        Parameters
        ----------
        state : {"automatic", "edited", "accepted", "rejected"}
            A rejected object is left out of the library and the export. The first two withdraw a verdict, and the
            last two end any call for another look.
        """
        state = arguments.choice(state, "state", STATES)
        self._change(replace(self.fit, state=state, look_again="" if state in VERDICTS else self.fit.look_again))

    def set_flags(self, bal: bool | None = None, bl_lac: bool | None = None) -> None:
        """Say what kind of object it is. A flag that is not given stays as it is.

        Parameters
        ----------
        bal : bool, optional
            Whether it has broad absorption lines, which keep it out of the library.
        bl_lac : bool, optional
            Whether it is a BL Lac object, which has no emission lines.
        """
        bal = self.fit.bal if bal is None else arguments.flag(bal, "bal")
        bl_lac = self.fit.bl_lac if bl_lac is None else arguments.flag(bl_lac, "bl_lac")
        self._change(replace(self.fit, bal=bal, bl_lac=bl_lac))

    def set_note(self, note: str) -> None:
        """Replace the note on the object. Several changes in a row, as typing makes, are one step to undo.

        Parameters
        ----------
        note : str
            Any text, of at most 10,000 characters.
        """
        self._change(replace(self.fit, note=arguments.text(note, "note")), same_step=self._last_edit_was_the_note())

    def _change_knots(self, continuum: KnotContinuum, same_step: bool = False) -> None:
        state = self._unless_judged("edited")
        self._change(replace(self.fit, continuum=continuum, automatic_knots=False, state=state), same_step)

    def _change_data(self, **changes: Any) -> None:
        """Change the masks or the redshift. Knots that nobody has touched or accepted follow them."""
        changed = replace(self.fit, **changes)
        if changed.facts() == self.fit.facts():
            return
        if changed.follows_data:
            changed = guessed_again(changed, self.original)
        self._change(replace(changed, state=self._unless_judged("edited")))

    def _unless_judged(self, state: str) -> str:
        return self.fit.state if self.fit.state in VERDICTS else state

    def _last_edit_was_the_note(self) -> bool:
        if not self.can_undo:
            return False
        before = self.history.past[-1].fit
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

    def _all_nearest(self, near: float | Array) -> list[int]:
        return sorted({self._nearest(wave) for wave in np.ravel(angstroms(near, "near"))})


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
