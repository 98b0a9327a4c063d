"""What the editor's page is told: a spectrum, its fit, the list of objects, and the curves to draw."""

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from lyatoolkit import FitQueue, KnotContinuum, LyaError, Spectrum
from lyatoolkit.continuum.restframe import REST_WAVE
from lyatoolkit.core.constants import Array, Id
from lyatoolkit.fitting.editor import FitEditor
from lyatoolkit.fitting.fit import Fit
from lyatoolkit.fitting.guess import prediction
from lyatoolkit.fitting.library import BAL, REJECTED, why_left_out
from lyatoolkit.fitting.panels import panels
from lyatoolkit.fitting.store import Conflict
from lyatoolkit.io.files import MOST_NAMED
from lyatoolkit.physics.lines import AIRGLOW, EMISSION, GALACTIC
from lyatoolkit.plots.flux import flux_unit

POINTS_PER_KNOT = 12
MOST_POINTS = 5000  # of a file's own continuum

Message = dict[str, Any]


def page_id(id: Id) -> str:
    """An id as text, since JavaScript would round a long integer."""
    return json.dumps(id)


def spectrum_message(spectrum: Spectrum) -> tuple[Message, list[bytes]]:
    """The pixels, and what goes with them."""
    unit, label = flux_unit(spectrum.flux)
    message = {
        "kind": "spectrum",
        "id": page_id(spectrum.id),
        "name": str(spectrum.id),
        "unit": unit,
        "label": label,
        "simulated": spectrum.simulated,
        "lines": {"emission": EMISSION, "galactic": GALACTIC, "airglow": AIRGLOW},
    }
    return message, doubles(spectrum.wave, spectrum.flux, np.where(spectrum.good, spectrum.sigma, 0))


def fit_state(editor: FitEditor, queue: FitQueue) -> Message:
    """All that the page shows of one fit, but for its curve."""
    fit = editor.fit
    left_out = why_left_out(editor, queue.outside)
    return {
        "state": fit.state,
        "bal": fit.bal,
        "bl_lac": fit.bl_lac,
        "note": fit.note,
        "masks": fit.masks,
        "airglow": fit.airglow,
        "knots": editor.knots.tolist(),
        "automatic": fit.automatic_knots,
        "z": editor.z,
        "panels": panels(editor.original, editor.z),
        "look_again": fit.look_again,
        "left_out": "" if left_out in (REJECTED, BAL) else left_out,  # those two show already
        "problem": None if editor.problem is None else str(editor.problem),
        "conflict": isinstance(editor.problem, Conflict),
        "stored": editor.is_stored,
    }


def queue_state(queue: FitQueue, doubts: Mapping[Id, float]) -> Message:
    """The list of objects, and what concerns them all."""
    fits = queue.fits()
    on_binder = any(name.startswith("BINDER_") for name in os.environ)
    return {
        "objects": [_row(id, fits.get(id), id in queue.outside, doubts.get(id)) for id in queue.spectra.ids],
        "undo": queue.can_undo,
        "redo": queue.can_redo,
        "unsaved": [str(editor.fit.id) for editor in queue.unsaved()],
        "notices": [*reversed(queue.store.notices), *_absent_notice(queue.absent())],
        "folder": str(queue.store.folder),
        "not_downloaded": queue.store.not_downloaded() if on_binder else None,
    }


def overlay(editor: FitEditor, name: str) -> list[bytes]:
    """Another continuum to draw beside the fit: its wavelengths, its flux, and its error if it has one."""
    spectrum = editor.spectrum
    if name == "guess":
        return doubles(*sampled(editor.first_guess(), spectrum))
    if name == "lycan":
        predicted = prediction(spectrum)
        wave = REST_WAVE * (1 + predicted.z)
        return doubles(wave, predicted(wave), predicted.sigma(wave))
    if spectrum.stored_continuum is None:
        raise LyaError("Its file has no continuum.")
    some = slice(None, None, 1 + len(spectrum.wave) // MOST_POINTS)
    stored = spectrum.stored_continuum[some]
    return doubles(spectrum.wave[some], np.where(stored > 0, stored, np.nan))


def sampled(continuum: KnotContinuum, spectrum: Spectrum) -> tuple[Array, Array]:
    """Wavelengths across the spectrum, as dense as the knots are, and the continuum there."""
    anchors = np.union1d(continuum.knots[:, 0], spectrum.wave[[0, -1]])
    gaps = len(anchors) - 1
    places = np.linspace(0, gaps, gaps * POINTS_PER_KNOT + 1)
    wave = np.interp(places, np.arange(len(anchors)), anchors)
    return wave, continuum(wave)


def doubles(*arrays: Array) -> list[bytes]:
    """Each array as the bytes of a JavaScript Float64Array."""
    return [array.astype("<f8").tobytes() for array in arrays]


def _row(id: Id, fit: Fit | None, is_outside: bool, doubt: float | None) -> Message:
    row = {"id": page_id(id), "name": str(id), "state": "automatic", "outside": is_outside, "doubt": doubt}
    if fit is None:
        return row
    return row | {name: getattr(fit, name) for name in ("state", "bal", "bl_lac", "note", "look_again")}


def _absent_notice(absent: list[Fit]) -> list[str]:
    if not absent:
        return []
    names = ", ".join(str(fit.id) for fit in absent[:MOST_NAMED])
    more = f" and {len(absent) - MOST_NAMED} more" if len(absent) > MOST_NAMED else ""
    return [f"Not among these spectra, and so not in the library: {names}{more}. The fits are kept."]
