"""From the fits to a library of continua on one rest-frame grid (Turner et al. 2024, §2.1 and §3.1)."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from astropy.table import Table

from lyatoolkit import published
from lyatoolkit.continuum.restframe import REST_WAVE
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import LYA, Array, Settings
from lyatoolkit.core.errors import Dropped, Unusable, nothing_left
from lyatoolkit.core.provenance import provenance, tag
from lyatoolkit.core.resample import pixel_edges, rebin
from lyatoolkit.core.sample import Sample
from lyatoolkit.core.spectrum import MAX_PIXELS, Spectrum
from lyatoolkit.cos.library import ContinuumLibrary, describe_knots
from lyatoolkit.physics.dust import dust_transmission, reddening_of
from lyatoolkit.physics.lines import AIRGLOW

from .editor import FitEditor
from .fit import Fit, describe_masks
from .queue import FitQueue

BLEND = 10.0  # Å
TROUGH_REACH = 15.0  # Å around the Milky Way's Lyα, within which the flux says little of the quasar
NORMALISATION_WAVE = np.linspace(1279, 1281, 9)  # rest Å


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

    Rejected objects and BALs are left out. One that nobody has edited enters with its automatic continuum.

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
    for editor in _as_editors(editors):
        try:
            entries.append(_entry(editor, mean))
        except Unusable as refusal:
            dropped.append(Dropped(editor.fit.id, str(refusal)))
    if not entries:
        raise nothing_left("object can enter the library", dropped)

    fits = [entry.fit for entry in entries]
    sources = [editors.spectra.settings] if isinstance(editors, FitQueue) else [entry.labels for entry in entries]
    own_inputs = [f"the fits of {len(fits):,} objects {tag(fits)}"]
    if mean_continuum is not None:
        own_inputs.append(f"a given mean continuum {tag(mean)}")
    model = describe_knots(fit.automatic_knots for fit in fits)
    return ContinuumLibrary(
        ids=[fit.id for fit in fits],
        objects=Table([entry.facts for entry in entries]),
        continuum=np.array([entry.continuum for entry in entries]),
        flux=np.array([entry.flux for entry in entries]),
        ivar=np.array([entry.ivar for entry in entries]),
        covered=np.array([entry.covered for entry in entries]),
        dropped=dropped,
        settings=provenance(*sources, {"inputs": own_inputs}, model=model, masks=describe_masks(fits)),
    )


def extend_bluewards(continuum: Array, first: int, mean: Array) -> Array:
    """Scale the `mean` continuum to the 10 Å from a continuum's `first` measured point, and blend across them."""
    own_share = np.clip((REST_WAVE - REST_WAVE[first]) / BLEND, 0, 1)
    overlap = (np.arange(len(mean)) >= first) & (own_share < 1)
    if first == 0 or np.isnan(mean[overlap]).any():
        return continuum
    scaled = mean * continuum[overlap].sum() / mean[overlap].sum()
    blended = own_share * np.nan_to_num(continuum) + (1 - own_share) * scaled
    return np.where(own_share < 1, blended, continuum)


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
    if fit.state == "rejected":
        raise Unusable("rejected")
    if fit.bal:
        raise Unusable("broad absorption lines")
    stretch = 1 + spectrum.redshift
    ebv = reddening_of(spectrum)

    def dereddened_continuum(rest: Array) -> Array:
        return fit.continuum(rest * stretch) / dust_transmission(rest * stretch, ebv)

    # A painted mask does not shorten the spectrum, since the continuum was drawn across it.
    measured = editor.original.wave[editor.original.good] / stretch
    if not measured.size or measured[0] > NORMALISATION_WAVE[0] or measured[-1] < NORMALISATION_WAVE[-1]:
        raise Unusable("does not reach rest 1280 Å")
    covered = (measured[0] <= REST_WAVE) & (measured[-1] >= REST_WAVE)
    continuum = dereddened_continuum(REST_WAVE)
    if np.any(continuum[covered] <= 0):
        raise Unusable("its continuum is not positive")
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
    """flux / `units` and its inverse variance on `REST_WAVE`, with airglow and the Milky Way's Lyα masked."""
    ivar = spectrum.ivar_without([*AIRGLOW.values(), (LYA - TROUGH_REACH, LYA + TROUGH_REACH)])
    return rebin(spectrum.rest_wave, spectrum.flux / units, ivar * units**2, pixel_edges(REST_WAVE))
