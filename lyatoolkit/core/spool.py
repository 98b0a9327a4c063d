"""Scratch space on disk, so that a step can pass over a survey many times without holding it."""

import os
import pickle
import tempfile
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from threading import Lock
from typing import IO, Any, Generic, TypeVar
from weakref import finalize

import numpy as np

from .scratch import using_scratch_space

T = TypeVar("T")
IN_MEMORY_BYTES = 16 * 2**20
WORTH_COMPRESSING = 2000  # bytes of an array


class Spool(Generic[T]):
    """A list in a nameless temporary file, which goes with the object or the process.

    Once it has outgrown its place in memory, its arrays are compressed, without loss.
    """

    def __init__(self, items: Iterable[T] = ()) -> None:
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        self._starts: list[int] = []
        self._lock = Lock()
        finalize(self, _discard, self._file)
        for item in items:
            self.append(item)

    def append(self, item: T) -> None:
        """Put an item at the end."""
        with self._lock, using_scratch_space():
            start = self._file.seek(0, os.SEEK_END)
            pickle.dump(packed(item, compress=start > IN_MEMORY_BYTES), self._file, protocol=5)
            self._file.flush()  # so that a full disk shows here, not at some later read
            self._starts.append(start)

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, position: int) -> T:
        with self._lock:
            self._file.seek(self._starts[position])
            outline, arrays = pickle.load(self._file)
        return pickle.loads(outline, buffers=map(uncompressed, arrays))

    def __iter__(self) -> Iterator[T]:
        return (self[position] for position in range(len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        """An open file cannot be pickled, so the items are, and `append` takes them in again."""
        return Spool, (), None, iter(self)


def packed(item: Any, compress: bool) -> tuple[bytes, list[bytes]]:
    """An item's pickle, and apart from that any arrays that were compressed."""
    arrays = []

    def stays_inside(buffer: pickle.PickleBuffer) -> bool:
        if not compress or buffer.raw().nbytes < WORTH_COMPRESSING:
            return True
        # The codec sorts the bytes by their place in each number, so it must know the numbers' size.
        arrays.append(_codec().encode(np.frombuffer(buffer.raw(), f"V{memoryview(buffer).itemsize}")))
        return False

    return pickle.dumps(item, protocol=5, buffer_callback=stays_inside), arrays


def uncompressed(array: bytes) -> bytearray:
    """The bytes of one of the arrays that `packed` compressed."""
    return bytearray(_codec().decode(array))


def unspool(spool: Spool[list[T]], breaks: Sequence[int], positions: Sequence[int]) -> list[T]:
    """The members at `positions` of a spool of batches, which start at `breaks`."""

    def members(batch: int, rows: list[int]) -> list[T]:
        whole = spool[batch]
        return [whole[row] for row in rows]

    return batch_by_batch(members, breaks, positions)


def batch_by_batch(
    members: Callable[[int, list[int]], list[T]], breaks: Sequence[int], positions: Sequence[int]
) -> list[T]:
    """What is at `positions`, from one call of `members(batch, rows)` for each batch that has any of them."""
    wanted_from = defaultdict(list)
    for position in positions:
        wanted_from[bisect_right(breaks, position) - 1].append(position)
    found: dict[int, T] = {}
    for batch, wanted in wanted_from.items():
        rows = [position - breaks[batch] for position in wanted]
        found.update(zip(wanted, members(batch, rows), strict=True))
    return [found[position] for position in positions]


@cache
def _codec() -> Any:
    from numcodecs import Blosc

    return Blosc("lz4")


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # on a full disk, closing tries once more to write what is left
        file.close()
