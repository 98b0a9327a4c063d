"""The continuum editor's kernel side: it passes the page's requests to a `FitQueue`, and the result back."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread
from typing import Any

from anywidget import AnyWidget

from lyatoolkit import CosSample, FitQueue, KnotContinuum, LyaError, export_all, save_figure
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Id
from lyatoolkit.core.sample import Spectra
from lyatoolkit.fitting.archive import ALL_FITS
from lyatoolkit.fitting.editor import FitEditor
from lyatoolkit.fitting.exchange import fits_file
from lyatoolkit.fitting.fit import Fit
from lyatoolkit.fitting.store import file_stem
from lyatoolkit.plots.spectrum import plot_spectrum

from ..controls import describe
from .pictures import Message, doubles, fit_state, overlay, queue_state, sampled, spectrum_message

HERE = Path(__file__).parent
SCRIPTS = ("layout", "link", "data", "pen", "plot", "tour", "mouse", "keys", "list", "fields", "files", "page")
BUSY_BEAT = 1.0  # seconds
PIECE = 2**22  # bytes of an archive in one message

# The only methods of an object's editor that the page may call by name.
KNOT_EDITS = ("add_knot", "move_knot", "shift_knots", "snap_knot", "delete_knot", "delete_knots")
RANGE_EDITS = ("double_knots", "halve_knots", "refit", "mask", "unmask")
OTHER_EDITS = ("reset", "set_redshift", "set_state", "set_flags", "save", "keep_mine", "take_saved")
EDITS = KNOT_EDITS + RANGE_EDITS + OTHER_EDITS
# Before answering these, the editor looks for what others have changed on disk; after these, for what it has itself.
LOOKS_BEFORE = ("hello", "ping", "go_to")
LOOKS_AFTER = ("set_redshift", "undo", "redo", "keep_mine", "take_saved")


class ContinuumEditor(AnyWidget):
    """A view for fitting continua by hand, one spectrum at a time. Every edit is saved at once.

    Parameters
    ----------
    queue : FitQueue
        The spectra, and the folder of their fits. A script may change it too; the page follows within seconds.
    """

    _esm = "\n".join((HERE / f"{name}.js").read_text(encoding="utf-8") for name in SCRIPTS)
    _css = HERE / "editor.css"

    def __init__(self, queue: FitQueue) -> None:
        self.queue = arguments.instance(queue, "queue", FitQueue)
        super().__init__()
        self._told: dict[str, Any] = {}  # what the page last heard of the spectrum, the fit and all the rest
        self._doubts: dict[Id, float] = {}  # not kept up with edits, so that a sorted list holds still
        self._downloading: list[Fit] = []
        self.on_msg(self._on_message)

    def refresh(self) -> None:
        """Bring the page up to date with the queue at once."""
        self._on_message(self, {"op": "ping"}, [])

    def use(self, spectra: CosSample | Spectra) -> None:
        """Put other spectra in the queue. The fits of objects that leave it stay in its folder.

        Parameters
        ----------
        spectra : CosSample, Sample or list of Spectrum
            The spectra to fit.
        """
        self.queue.use(spectra)
        self.refresh()

    def _on_message(self, _widget: Any, request: Message, buffers: list[Any]) -> None:
        """Do what the page asks, send whatever has changed, and then reply, with the error if there was one."""
        reply = {"kind": "reply", "to": request.get("ticket")}
        with self._saying_busy(), self.queue.lock:
            try:
                reply |= self._answer(request, buffers)
            except Exception as error:
                reply["error"] = describe(error)
            try:
                self._tell_state()
            except Exception as error:
                reply["error"] = describe(error)
            reply_buffers = reply.pop("buffers", None)
            self.send(reply, reply_buffers)

    @contextmanager
    def _saying_busy(self) -> Iterator[None]:
        """Keep the page from taking a long job for a dead kernel."""
        done = Event()

        def beat() -> None:
            while not done.wait(BUSY_BEAT):
                self.send({"kind": "busy"})

        Thread(target=beat, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _answer(self, request: Message, buffers: list[Any]) -> Message:
        """Carry out a request, and return what its reply should hold."""
        op, args = request["op"], request.get("args", [])
        if op == "hello":
            self._told = {}
        if op in LOOKS_BEFORE:
            self.queue.refresh()
        if "id" in request:
            # A request names its object, so an edit made just before "next" cannot land on the wrong one.
            editor = self.queue.editor(json.loads(request["id"]), catch_up=False)
            answer = self._answer_about(editor, op, args, buffers)
        else:
            answer = self._answer_for_all(op, args, buffers)
        if op in LOOKS_AFTER:
            self.queue.refresh()
        return answer

    def _answer_about(self, editor: FitEditor, op: str, args: list[Any], buffers: list[Any]) -> Message:
        """Carry out a request that concerns one object."""
        stem = file_stem(editor.fit.id)
        match op, args:
            case "go_to", []:
                self._go_to(editor.fit.id)
            case "decide", [state, next_id]:
                editor.set_state(state)
                if next_id is not None:
                    self._go_to(json.loads(next_id))
            case "set_note", [note, replaced]:
                if replaced != editor.fit.note:
                    raise LyaError("The note has just been changed elsewhere. Please type that again.")
                editor.set_note(note)
            case "preview", _:
                return {"buffers": doubles(*sampled(editor.with_knots_shifted(*args), editor.original))}
            case "overlay", [name]:
                return {"buffers": overlay(editor, name)}
            case "doubts", []:
                return {"places": editor.doubts()}
            case "import_knots", []:
                editor.set_knots(KnotContinuum.parse(bytes(buffers[0])))
            case "export_knots", []:
                return {"name": f"{stem}_knots.jsn", "buffers": [json.dumps(editor.knots.tolist(), indent=1).encode()]}
            case "export_fits", []:
                file = io.BytesIO()
                fits_file(editor).writeto(file)
                return {"name": f"{stem}.fits", "buffers": [file.getvalue()]}
            case "export_figure", []:
                return {"name": f"{stem}.pdf", "buffers": [_figure_pdf(editor)]}
            case _ if op in EDITS:
                getattr(editor, op)(*args)
            case _ if op != "prepare":  # which asks only that its first guess be made ahead of time
                raise LyaError(f"The editor has no action {op!r}.")
        return {}

    def _answer_for_all(self, op: str, args: list[Any], buffers: list[Any]) -> Message:
        """Carry out a request that concerns the whole queue."""
        queue = self.queue
        archive = queue.store.folder.with_name(f"{queue.store.folder.name}_export.zip")
        match op, args:
            case "undo" | "redo", []:
                getattr(queue, op)()
            case "rank", [afresh]:
                self._rank_one(afresh)
            case "download", []:
                self._downloading = queue.all_fits()
                return {"name": ALL_FITS, "buffers": [queue.download().encode()]}
            case "export_all", []:
                self._downloading = queue.all_fits()
                export_all(queue, archive)
                return {"name": archive.name, "size": archive.stat().st_size}
            case "piece", [start]:
                with archive.open("rb") as file:
                    file.seek(start)
                    return {"buffers": [file.read(PIECE)]}
            case "downloaded", []:
                queue.store.mark_downloaded(self._downloading)
            case "restore", [replace]:
                count = queue.restore(bytes(buffers[0]), replace)
                return {"count": count, "differing": list(map(str, queue.would_replace(bytes(buffers[0]))))}
            case "dismiss", []:
                queue.store.notices.clear()
            case _ if op not in LOOKS_BEFORE:
                raise LyaError(f"The editor has no action {op!r}.")
        return {}

    def _go_to(self, id: Id) -> None:
        if id not in self.queue.spectra.ids:
            raise LyaError(f"{id} has just left the sample.")
        self.queue.go_to(list(self.queue.spectra.ids).index(id))

    def _rank_one(self, afresh: bool) -> None:
        """Find how doubtful one more object is, so that the page stays quick meanwhile."""
        if afresh:
            self._doubts = {}
        unranked = [id for id in self.queue.spectra.ids if id not in self._doubts]
        for id in unranked[:1]:
            self._doubts[id] = 0  # which stays if its file cannot be read
            self._doubts[id] = max((place.doubt for place in self.queue.editor(id).doubts()), default=0)

    def _tell_state(self) -> None:
        """Send whatever has changed since the page last heard, be it by a request or by a script."""
        editor: FitEditor | None
        shown: Message
        try:
            editor = self.queue.current
            shown = {"fit": fit_state(editor, self.queue)}
        except LyaError as error:  # the queue is empty, or this object's file has gone
            editor, shown = None, {"fit": None, "why_none": str(error)}
        state = {"kind": "state", **queue_state(self.queue, self._doubts), **shown}
        spectrum, fit = (editor.original, editor.fit) if editor else (None, None)
        told, self._told = self._told, {"spectrum": spectrum, "fit": fit, "state": state}

        if spectrum is not None and spectrum is not told.get("spectrum"):
            self.send(*spectrum_message(spectrum))
        if editor is not None and (spectrum is not told.get("spectrum") or fit is not told.get("fit")):
            wave, curve = sampled(editor.continuum, editor.original)
            self.send(state, doubles(wave, curve, editor.sigma(wave)))
        elif state != told.get("state"):
            self.send(state)


def _figure_pdf(editor: FitEditor) -> bytes:
    with TemporaryDirectory() as folder:
        path = Path(folder) / "figure.pdf"
        save_figure(plot_spectrum(editor.spectrum, editor.continuum(editor.spectrum.wave)), path, "page")
        return path.read_bytes()
