"""What becomes of a fit when its spectrum changes, as when a second grating is uploaded."""

from dataclasses import replace

import numpy as np

from lyatoolkit.core.spectrum import Spectrum
from lyatoolkit.cos.knots import KnotContinuum

from .fit import Fit
from .footprint import Footprint
from .guess import first_guess
from .ranges import Ranges, in_ranges, with_range, without_range

LEAST_NEW_RANGE = 2.0  # Å; the curve is good for a little past its data
UNRECORDED_REACH = 50.0  # Å past the end knots, to which a fit without a footprint is taken to have had data
SAME_REDSHIFT = 0.002
KNOT_CLEARANCE = 1.0  # Å between an automatic knot and a person's


def on_spectrum(fit: Fit, spectrum: Spectrum) -> Fit:
    """The fit itself if it was made on this spectrum, and otherwise one that suits it. The verdict stays."""
    now = Footprint.of(spectrum)
    then = fit.data or _likely_footprint(fit, now)
    if then.has_pixels_of(now):
        is_same_redshift = fit.z is not None or then.z == now.z
        return fit if is_same_redshift else _at_new_redshift(fit, spectrum, then)

    new = _new_ranges(then.spans, now.spans)
    listed = ", ".join(f"{low:.0f}–{high:.0f} Å" for low, high in new)
    reason = f"New data cover {listed}, where the curve is automatic." if new else "Its data have changed."
    if fit.follows_data:
        return replace(guessed_again(fit, spectrum), look_again=reason if fit.state == "rejected" else "")

    spans = then.spans  # they only grow, so that knots outlive the removal of a file
    for low, high in now.spans:
        spans = with_range(spans, low, high)
    continuum = _extended(fit.continuum, first_guess(fit.applied_to(spectrum)), new) if new else fit.continuum
    return replace(fit, continuum=continuum, data=replace(now, spans=spans), look_again=reason)


def guessed_again(fit: Fit, spectrum: Spectrum) -> Fit:
    """The fit with the first guess for this spectrum, under its masks and redshift."""
    continuum = first_guess(fit.applied_to(spectrum))
    return replace(fit, continuum=continuum, automatic_knots=True, data=Footprint.of(spectrum))


def _at_new_redshift(fit: Fit, spectrum: Spectrum, then: Footprint) -> Fit:
    """A person's curve stays where it is, but the library will now put it elsewhere in the rest frame."""
    if fit.follows_data:
        return guessed_again(fit, spectrum)
    if then.z is None or spectrum.z is None or abs(spectrum.z - then.z) < SAME_REDSHIFT:
        return fit
    reason = f"Its redshift has changed from {then.z:.4f} to {spectrum.z:.4f}."
    return replace(fit, data=replace(then, z=spectrum.z), look_again=reason)


def _likely_footprint(fit: Fit, now: Footprint) -> Footprint:
    """For a fit of format 1, which has none: the present one, unless the data reach far beyond the knots."""
    first, last = fit.continuum.knots[[0, -1], 0]
    if not _new_ranges(((first - UNRECORDED_REACH, last + UNRECORDED_REACH),), now.spans):
        return now
    return replace(now, spans=((first, last),), pixels=0)


def _new_ranges(then: Ranges, now: Ranges) -> Ranges:
    for low, high in then:
        now = without_range(now, low, high)
    return tuple((low, high) for low, high in now if high - low > LEAST_NEW_RANGE)


def _extended(continuum: KnotContinuum, guess: KnotContinuum, new: Ranges) -> KnotContinuum:
    """The guess's knots in the new ranges, and the person's everywhere else."""
    inner = tuple((low + KNOT_CLEARANCE, high - KNOT_CLEARANCE) for low, high in new)
    kept = continuum.knots[~in_ranges(continuum.knots[:, 0], inner)]
    # A knot at each end of a new range keeps the person's last slope from running on into it.
    candidates = np.union1d(np.ravel(inner), guess.knots[in_ranges(guess.knots[:, 0], new), 0])
    taken = tuple((wave - KNOT_CLEARANCE / 2, wave + KNOT_CLEARANCE / 2) for wave in kept[:, 0])
    added = candidates[~in_ranges(candidates, taken)]
    return KnotContinuum(np.vstack([kept, np.column_stack([added, guess(added)])]))
