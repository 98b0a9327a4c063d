"""A file to which a long pass adds the outcome of each batch, and from which a killed run goes on."""

import io
import pickle
import struct
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from .errors import LyaError
from .spool import packed, uncompressed

T = TypeVar("T")
HEAD = struct.Struct("<QI")  # of an entry: its length and its checksum
# All that NumPy calls to rebuild its arrays and numbers.
ARRAY_BUILDERS = (
    np.dtype,
    np.ndarray,
    np.zeros(1).__reduce__()[0],
    np.zeros(1).__reduce_ex__(5)[0],
    np.float64(0).__reduce__()[0],
)


class Journal(Generic[T]):
    """A list on disk that only grows. An entry that was cut short is forgotten.

    Its items may be made of arrays, built-in values and the classes in `kinds`. Nothing else is built from the file,
    so one from elsewhere can run no code.
    """

    def __init__(self, path: Path, kinds: Collection[type]) -> None:
        self.path = path
        self._allowed = {(one.__module__, one.__name__): one for one in (*ARRAY_BUILDERS, *kinds)}  # type: ignore[union-attr]
        path.touch()
        lengths = [HEAD.size + len(entry) for entry in self._entries()]
        self._count = len(lengths)
        with path.open("r+b") as file:
            file.truncate(sum(lengths))

    def append(self, item: T) -> None:
        """Put an item at the end."""
        entry = pickle.dumps(packed(item, compress=True))
        try:
            with self.path.open("ab") as file:
                file.write(HEAD.pack(len(entry), zlib.crc32(entry)) + entry)
        except OSError as error:
            raise LyaError(f"{self.path}: cannot be written ({error.strerror})") from error
        self._count += 1

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[T]:
        for entry in self._entries():
            outline, arrays = _Unpickler(entry, self._allowed).load()
            yield _Unpickler(outline, self._allowed, buffers=map(uncompressed, arrays)).load()

    def _entries(self) -> Iterator[bytes]:
        size = self.path.stat().st_size
        with self.path.open("rb") as file:
            while len(head := file.read(HEAD.size)) == HEAD.size:
                length, checksum = HEAD.unpack(head)
                entry = file.read(min(length, size))
                if not entry or zlib.crc32(entry) != checksum:
                    return
                yield entry


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, allowed: dict[tuple[str, str], Any], **options: Any) -> None:
        super().__init__(io.BytesIO(data), **options)
        self._allowed = allowed

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in self._allowed:
            raise LyaError(f"The file of progress holds a {module}.{name}, which lyatoolkit did not put there.")
        return self._allowed[module, name]
