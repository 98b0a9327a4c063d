"""From the fits to a library of continua on one rest-frame grid (Turner et al. 2024, §2.1 and §3.1)."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from astropy.table import Table

from lyatoolkit import published
from lyatoolkit.continuum.restframe import REST_WAVE
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import LYA, Array, Id, Settings
from lyatoolkit.core.errors import Dropped, nothing_left
from lyatoolkit.core.provenance import provenance, tag
from lyatoolkit.core.resample import pixel_edges, rebin
from lyatoolkit.core.sample import Sample
from lyatoolkit.core.spectrum import MAX_PIXELS, Spectrum
from lyatoolkit.cos.library import ContinuumLibrary, describe_knots
from lyatoolkit.physics.dust import dust_transmission, reddening_of

from .editor import FitEditor
from .fit import Fit, describe_masks
from .queue import FitQueue

BLEND = 10.0  # Å
TROUGH_REACH = 15.0  # Å around the Milky Way's Lyα, within which the flux says little of the quasar
NORMALISATION_WAVE = np.linspace(1279, 1281, 9)  # rest Å
NORMALISATION_REACH = 1.0  # Å on each side of its middle
LARGEST_MISS = 0.2  # of the flux, by a curve whose data have changed

REJECTED = "rejected"
BAL = "broad absorption lines"
ABSENT = "not among the spectra"


class _Entry(NamedTuple):
    """One object's row in each part of a library, with the fit and the spectrum's labels that it came from."""

    fit: Fit
    labels: Settings
    facts: dict[str, Any]
    continuum: Array
    flux: Array
    ivar: Array
    covered: Array


def build_library(
    editors: FitQueue | Iterable[FitEditor], mean_continuum: tuple[Array, Array] | None = None
) -> ContinuumLibrary:
    """Put fitted continua on one rest-frame grid, dereddened and divided by their mean over 1279–1281 Å.

    Rejected objects, BALs and objects outside a `CosSample`'s cuts are left out. One that nobody has edited enters
    with its automatic continuum. If any other object that a person has worked on stays out, a warning names it.

    Parameters
    ----------
    editors : FitQueue or list of FitEditor
        The fits. E(B−V) is each spectrum's `ebv`, or else that of the SFD map at its position.
    mean_continuum : (array_like or Quantity, array_like), optional
        Rest wavelengths in Å from 1040, and a continuum there in any unit, as `Deltas.mean_continuum` gives them.
        A spectrum that stops short in the blue is blended into it. By default, one fitted to BOSS forests.

    Returns
    -------
    ContinuumLibrary
        A row for each object that entered. The others are in `dropped`.
    """
    mean = _mean_on_grid(mean_continuum)
    entries: list[_Entry] = []
    dropped = []
    unexpected = []
    editors = _as_editors(editors)
    for editor in editors:
        reason = why_left_out(editor, editors.outside if isinstance(editors, FitQueue) else {})
        if not reason:
            entries.append(_entry(editor, mean))
            continue
        dropped.append(Dropped(editor.fit.id, reason))
        if editor.fit.is_worked_on and reason not in (REJECTED, BAL):
            unexpected.append(dropped[-1])
    absent = [Dropped(fit.id, ABSENT) for fit in editors.absent()] if isinstance(editors, FitQueue) else []
    dropped += absent
    if not entries:
        raise nothing_left("object can enter the library", dropped or _failing_the_cuts(editors))

    fits = [entry.fit for entry in entries]
    sources = [editors.spectra.settings] if isinstance(editors, FitQueue) else [entry.labels for entry in entries]
    own_inputs = [f"the fits of {len(fits):,} objects {tag(fits)}"]
    if mean_continuum is not None:
        own_inputs.append(f"a given mean continuum {tag(mean)}")
    model = describe_knots(fit.automatic_knots for fit in fits)
    notes = _notes(fits, unexpected + absent)
    if unexpected or absent:
        warnings.warn(notes[-1], stacklevel=2)
    return ContinuumLibrary(
        ids=[fit.id for fit in fits],
        objects=Table([entry.facts for entry in entries]),
        continuum=np.array([entry.continuum for entry in entries]),
        flux=np.array([entry.flux for entry in entries]),
        ivar=np.array([entry.ivar for entry in entries]),
        covered=np.array([entry.covered for entry in entries]),
        dropped=dropped,
        settings=provenance(*sources, {"inputs": own_inputs}, model=model, masks=describe_masks(fits))
        | {"notes": notes},
    )


def why_left_out(editor: FitEditor, outside: Mapping[Id, str]) -> str:
    """Why an object cannot enter the library, or "" if it can. `outside` has the cuts that objects fail."""
    fit = editor.fit
    if fit.state == "rejected":
        return REJECTED
    if fit.bal:
        return BAL
    if fit.id in outside:
        return f"outside the cuts: {outside[fit.id]}"
    if editor.z is None:
        return "no redshift"
    covered = _covered(editor.original, editor.z)
    if not covered[np.abs(REST_WAVE - NORMALISATION_WAVE.mean()) < NORMALISATION_REACH].all():
        return "does not reach rest 1280 Å"
    if np.any(fit.continuum(REST_WAVE[covered] * (1 + editor.z)) <= 0):
        return "its continuum is not positive"
    if fit.look_again and not _follows_flux(editor):
        return "its curve was made on other data, and misses the present ones"
    return ""


def extend_bluewards(continuum: Array, first: int, mean: Array) -> Array:
    """Go on from a continuum's `first` measured point with the `mean` one. No measured point changes.

    The mean is scaled to the first 10 Å of the continuum, and bent to meet it over the 10 Å before them.
    """
    offset = REST_WAVE - REST_WAVE[first]
    overlap = (offset >= 0) & (offset < BLEND) & np.isfinite(continuum)
    if first == 0 or np.isnan(mean[overlap]).any():
        return continuum
    scale = continuum[overlap].sum() / mean[overlap].sum()
    factor = np.interp(offset, [-BLEND, 0], [scale, continuum[first] / mean[first]])
    return np.where(offset < 0, factor * mean, continuum)


def _failing_the_cuts(editors: Iterable[FitEditor]) -> Sequence[Dropped]:
    sample = editors.sample if isinstance(editors, FitQueue) else None
    return [] if sample is None else sample.selection.dropped


def _notes(fits: list[Fit], unexpected: list[Dropped]) -> list[str]:
    """The lines that name the members which need another look, and the work that was left out."""
    lists = {
        "to look at again, since their data have changed": [str(fit.id) for fit in fits if fit.look_again],
        "left out, though they were worked on": [f"{id} ({reason})" for id, reason in unexpected],
    }
    return [f"{len(names)} {what}: {', '.join(names)}" for what, names in lists.items() if names]


def _covered(original: Spectrum, z: float) -> Array:
    """Which of `REST_WAVE` lie between a spectrum's ends. A painted mask does not move those: the curve crosses it."""
    measured = original.wave[original.good] / (1 + z)
    return (measured.min(initial=np.inf) <= REST_WAVE) & (measured.max(initial=0) >= REST_WAVE)


def _follows_flux(editor: FitEditor) -> bool:
    spectrum = editor.spectrum
    level = np.median(spectrum.flux[spectrum.good] / editor.continuum(spectrum.wave[spectrum.good]))
    return bool(abs(level - 1) < LARGEST_MISS)


def _as_editors(editors: Any) -> Iterable[FitEditor]:
    """The argument `editors`. A queue stays one, since it reads each spectrum only when it is reached."""
    if isinstance(editors, FitQueue):
        return editors
    expected = "a FitQueue, or a list of its editors"
    if isinstance(editors, Sample):
        raise arguments.wrong(editors, "editors", expected)
    return arguments.one_or_many(editors, "editors", FitEditor, expected)


def _mean_on_grid(mean_continuum: Any) -> Array:
    """The argument `mean_continuum` on `REST_WAVE`, with NaN redward of its end."""
    if mean_continuum is None:
        shipped = published.table("mean_continuum")
        return np.interp(REST_WAVE, shipped["wave"], shipped["continuum"], right=np.nan)

    expected = "a pair of arrays of one length: rest wavelengths in Å, and the continuum there"
    try:
        wave, values = mean_continuum
    except (TypeError, ValueError):
        raise arguments.wrong(mean_continuum, "mean_continuum", expected) from None
    wave = arguments.increasing(wave, "the wavelengths of mean_continuum", "Å", most=MAX_PIXELS)
    values = arguments.numbers(values, "the values of mean_continuum", getattr(values, "unit", None) or "")
    if values.shape != wave.shape:
        raise arguments.wrong(mean_continuum, "mean_continuum", expected)
    return np.interp(REST_WAVE, wave, values, right=np.nan)


def _entry(editor: FitEditor, mean: Array) -> _Entry:
    """An object's fit and spectrum on `REST_WAVE`, dereddened and normalised."""
    fit, spectrum = editor.fit, editor.spectrum
    stretch = 1 + spectrum.redshift
    ebv = reddening_of(spectrum)

    def dereddened_continuum(rest: Array) -> Array:
        return fit.continuum(rest * stretch) / dust_transmission(rest * stretch, ebv)

    covered = _covered(editor.original, spectrum.redshift)
    continuum = dereddened_continuum(REST_WAVE)
    scale = dereddened_continuum(NORMALISATION_WAVE).mean()
    continuum = np.where(covered, continuum / scale, np.nan)

    flux, ivar = _rest_frame_flux(spectrum, scale * dust_transmission(spectrum.wave, ebv))
    facts = {
        "z": spectrum.z,
        "state": fit.state,
        "automatic": fit.automatic_knots,
        "bl_lac": fit.bl_lac,
        "dereddened": ebv is not None,
        "simulated": spectrum.simulated,
    }
    return _Entry(
        fit=fit,
        labels=spectrum.labels,
        facts=facts,
        continuum=extend_bluewards(continuum, first=int(covered.argmax()), mean=mean),
        flux=flux,
        ivar=np.where(covered, ivar, 0),
        covered=covered,
    )


def _rest_frame_flux(spectrum: Spectrum, units: Array) -> tuple[Array, Array]:
    """flux / `units` and its inverse variance on `REST_WAVE`, with the Milky Way's Lyα masked."""
    ivar = spectrum.ivar_without([(LYA - TROUGH_REACH, LYA + TROUGH_REACH)])
    return rebin(spectrum.rest_wave, spectrum.flux / units, ivar * units**2, pixel_edges(REST_WAVE))
