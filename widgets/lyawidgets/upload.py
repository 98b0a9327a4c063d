"""Uploading files of any size from the browser."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from anywidget import AnyWidget

from lyatoolkit import LyaError

from .controls import Problem

MAX_UPLOAD_BYTES = 500 * 2**20


class Upload(AnyWidget):
    """A button that uploads files, and hands each one's name and content to `keep`.

    It calls `look` after each batch of them, and about once a second while it is on screen.
    """

    _esm = Path(__file__).with_name("upload.js")

    def __init__(self, keep: Callable[[str, bytes], object], look: Callable[[], None], problem: Problem) -> None:
        super().__init__()
        self._keep = keep
        self._look = look
        self._problem = problem
        self._received = bytearray()
        self.on_msg(self._on_message)

    def _on_message(self, _widget: Any, message: dict[str, Any], buffers: list[Any]) -> None:
        try:
            if message["op"] == "begin":
                self._problem.value = ""
            elif message["op"] == "piece":
                self._take(message["name"], size=message["size"], start=message["start"], piece=bytes(buffers[0]))
            else:
                self._look()
            self.send({"to": message["ticket"], "ok": True})
        except Exception as error:
            self._problem.show(error)
            self.send({"to": message["ticket"], "ok": False})

    def _take(self, name: str, size: int, start: int, piece: bytes) -> None:
        """Keep the piece that begins at byte `start` of a file, and hand the file on once all `size` bytes are here."""
        if max(size, start) > MAX_UPLOAD_BYTES:
            raise LyaError(f"{name} is over {MAX_UPLOAD_BYTES // 2**20} MB: copy it to the server instead.")
        self._received[start:] = piece
        if len(self._received) < size:
            return
        content = bytes(self._received)
        self._received = bytearray()
        self._keep(name, content)
