"""The continuum editor's kernel side: it passes the page's requests to a `FitQueue`, and the result back."""

import io
import json
import os
from pathlib import Path
from threading import RLock
from typing import Any

import numpy as np
from anywidget import AnyWidget

from lyatoolkit import FitQueue, KnotContinuum, LyaError
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array
from lyatoolkit.core.sample import Spectra
from lyatoolkit.fitting.editor import FitEditor
from lyatoolkit.fitting.exchange import fits_file
from lyatoolkit.fitting.fit import Fit
from lyatoolkit.fitting.store import Conflict, file_stem
from lyatoolkit.physics.lines import AIRGLOW, EMISSION, GALACTIC
from lyatoolkit.plots.flux import flux_unit

from ..controls import describe

HERE = Path(__file__).parent
SCRIPTS = ("link.js", "data.js", "plot.js", "gestures.js", "page.js")
POINTS_PER_KNOT = 12
ALL_FITS = "continuum-fits.json"

# The only methods that the page may call by name: the queue's, and those of one object's editor.
MOVES = ("go_to", "next", "previous")
KNOT_EDITS = ("add_knot", "move_knot", "snap_knot", "delete_knot", "delete_knots", "double_knots", "halve_knots")
OTHER_EDITS = ("refit", "reset", "mask", "unmask", "set_redshift", "set_state", "set_flags", "set_note")
HISTORY = ("undo", "redo", "save", "keep_mine", "take_saved")
EDITS = KNOT_EDITS + OTHER_EDITS + HISTORY

Message = dict[str, Any]


class ContinuumEditor(AnyWidget):
    """A view for fitting continua by hand, one spectrum at a time. Every edit is saved at once.

    Parameters
    ----------
    queue : FitQueue
        The spectra, and the folder of their fits. A script may change it too; the page follows within seconds.
    """

    _esm = "\n".join((HERE / name).read_text(encoding="utf-8") for name in SCRIPTS)
    _css = HERE / "editor.css"

    def __init__(self, queue: FitQueue) -> None:
        self.queue = arguments.instance(queue, "queue", FitQueue)
        super().__init__()
        self._lock = RLock()  # JupyterLab runs widget messages on a thread of their own, beside the cells
        self._shown_editor: FitEditor | None = None  # whose spectrum the page has
        self._shown_state: tuple[object, ...] | None = None  # what else it last heard; None to tell it again
        self._downloading: list[Fit] = []
        self.on_msg(self._on_message)

    def refresh(self) -> None:
        """Bring the page up to date with the queue at once."""
        self._on_message(self, {"op": "hello"}, [])

    def use(self, spectra: Spectra) -> None:
        """Put other spectra in the queue. The fits of objects that leave it stay in its folder.

        Parameters
        ----------
        spectra : Sample or list of Spectrum
            The spectra to fit.
        """
        with self._lock:
            self.queue.use(spectra)
        self.refresh()

    def _on_message(self, _widget: Any, request: Message, buffers: list[Any]) -> None:
        """Do what the page asks, send whatever has changed, and then reply, with the error if there was one."""
        reply = {"kind": "reply", "to": request.get("ticket")}
        with self._lock:
            try:
                reply |= self._answer(request, buffers)
            except Exception as error:
                reply["error"] = describe(error)
            try:
                self._send_state(everything=request["op"] == "hello")
            except Exception as error:
                reply["error"] = describe(error)
                self.send({"kind": "state", **self._queue_state(), "fit": None})
            reply_buffers = reply.pop("buffers", None)
            self.send(reply, reply_buffers)

    def _answer(self, request: Message, buffers: list[Any]) -> Message:
        """Carry out a request, and return what its reply should hold."""
        op, args = request["op"], request.get("args", [])
        if op in ("hello", "ping"):
            return {}
        if op in MOVES:
            getattr(self.queue, op)(*args)
            return {}
        if op == "download":
            self._downloading = self.queue.all_fits()
            return {"name": ALL_FITS, "buffers": [self.queue.download().encode()]}
        if op == "downloaded":
            self.queue.store.mark_downloaded(self._downloading)
            self._shown_state = None
            return {}
        if op == "restore":
            count = self.queue.restore(bytes(buffers[0]))
            self._shown_state = None
            return {"notice": f"Restored {count} fits. Any that they replaced are in the set-aside folder."}
        # A request names its object, so an edit made just before "next" cannot land on the wrong one.
        editor = self.queue.editor(json.loads(request.get("id") or ""), catch_up=False)
        return _answer_about(editor, op, args, buffers)

    def _send_state(self, everything: bool) -> None:
        """Send whatever has changed since the page last heard, be it by a request or by a script."""
        editor = self.queue.current
        state = (editor.fit, editor.problem, len(self.queue.store.notices), self.queue.spectra)
        if everything or editor is not self._shown_editor:
            self._send_spectrum(editor)
        elif state == self._shown_state:
            return
        self._shown_editor = editor
        self._shown_state = state
        wave, curve = _sampled(editor.fit.continuum, editor)
        message = {"kind": "state", **self._queue_state(), "fit": self._fit_state(editor)}
        self.send(message, _doubles(wave, curve, editor.sigma(wave)))

    def _send_spectrum(self, editor: FitEditor) -> None:
        spectrum = editor.original
        unit, label = flux_unit(spectrum.flux)
        message = {
            "kind": "spectrum",
            "id": json.dumps(spectrum.id),  # as text, since JavaScript would round a long integer
            "name": str(spectrum.id),
            "unit": unit,
            "label": label,
            "simulated": spectrum.simulated,
            "lines": {"emission": EMISSION, "galactic": GALACTIC, "airglow": AIRGLOW},
        }
        self.send(message, _doubles(spectrum.wave, spectrum.flux, np.where(spectrum.good, spectrum.sigma, 0)))

    def _fit_state(self, editor: FitEditor) -> Message:
        fit = editor.fit
        return {
            "state": fit.state,
            "bal": fit.bal,
            "bl_lac": fit.bl_lac,
            "note": fit.note,
            "masks": fit.masks,
            "knots": editor.knots.tolist(),
            "z": editor.z,
            "undo": editor.can_undo,
            "redo": editor.can_redo,
            "problem": None if editor.problem is None else str(editor.problem),
            "conflict": isinstance(editor.problem, Conflict),
            "stored": self.queue.store.path(fit.id).exists(),
        }

    def _queue_state(self) -> Message:
        queue = self.queue
        on_binder = any(name.startswith("BINDER_") for name in os.environ)
        return {
            "queue": [[str(id), state] for id, state in zip(queue.spectra.ids, queue.states(), strict=True)],
            "position": queue.position,
            "unsaved": [str(editor.fit.id) for editor in queue.unsaved()],
            "notices": queue.store.notices,
            "folder": str(queue.store.folder),
            "not_downloaded": queue.store.not_downloaded() if on_binder else None,
        }


def _answer_about(editor: FitEditor, op: str, args: list[Any], buffers: list[Any]) -> Message:
    """Carry out a request that concerns one object, and return what its reply should hold."""
    if op in EDITS:
        getattr(editor, op)(*args)
        return {}
    if op in ("preview", "first_guess"):
        continuum = editor.with_knot_moved(*args) if op == "preview" else editor.first_guess()
        wave, curve = _sampled(continuum, editor)
        return {"buffers": _doubles(wave, curve)}
    if op == "import_knots":
        editor.set_knots(KnotContinuum.parse(bytes(buffers[0])))
        return {}
    if op == "export_knots":
        knots = json.dumps(editor.knots.tolist(), indent=1)
        return {"name": f"{file_stem(editor.fit.id)}_knots.jsn", "buffers": [knots.encode()]}
    if op == "export_fits":
        file = io.BytesIO()
        fits_file(editor).writeto(file)
        return {"name": f"{file_stem(editor.fit.id)}.fits", "buffers": [file.getvalue()]}
    raise LyaError(f"The editor has no action {op!r}.")


def _sampled(continuum: KnotContinuum, editor: FitEditor) -> tuple[Array, Array]:
    """Wavelengths across the spectrum, as dense as the knots are, and the continuum there, for the page to draw."""
    anchors = np.union1d(continuum.knots[:, 0], editor.original.wave[[0, -1]])
    gaps = len(anchors) - 1
    places = np.linspace(0, gaps, gaps * POINTS_PER_KNOT + 1)
    wave = np.interp(places, np.arange(len(anchors)), anchors)
    return wave, continuum(wave)


def _doubles(*arrays: Array) -> list[bytes]:
    """Each array as the bytes of a JavaScript Float64Array."""
    return [array.astype("<f8").tobytes() for array in arrays]
