"""The local worker processes, and what runs in them."""

import os
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from pathlib import Path
from pickle import PickleBuffer
from threading import Thread
from typing import Any, TypeVar

import cloudpickle
import numpy as np
import psutil

from .scratch import temporary_folder, using_scratch_space

T = TypeVar("T")
U = TypeVar("U")

IDLE_SECONDS = 30  # after which local workers end
WATCH_SECONDS = 0.3  # between a worker's looks at whether its owner is still there
SHARED_BYTES = 2**20  # an array of this size is shared between the workers, not copied into each
in_task = ContextVar("in_task", default=False)  # a step that itself calls `spread` works alone


def pool() -> Any:
    """The workers, which are started if there are none."""
    from loky import cpu_count, get_reusable_executor

    # loky renews a worker that has grown by 300 MB, which an image or Keras does. Nothing is lost or leaked.
    warnings.filterwarnings("ignore", "A worker (was restarted|stopped) while some jobs", module="loky")
    return get_reusable_executor(cpu_count(), timeout=IDLE_SECONDS, initializer=_end_with, initargs=(os.getpid(),))


@contextmanager
def stored(step: Callable[[T], U]) -> Iterator[Path]:
    """A folder from which each worker reads the step once. It may hold a catalogue, whose arrays they all share."""
    large: list[PickleBuffer] = []

    def stays_inside(array: PickleBuffer) -> bool:
        is_small = array.raw().nbytes < SHARED_BYTES
        if not is_small:
            large.append(array)
        return is_small

    outline = cloudpickle.dumps(step, protocol=5, buffer_callback=stays_inside)
    with ExitStack() as cleanup:
        with using_scratch_space():
            folder = cleanup.enter_context(temporary_folder(Path(tempfile.gettempdir())))
            (folder / "step").write_bytes(outline)
            for number, array in enumerate(large):
                (folder / f"{number:06}.array").write_bytes(array.raw())
        yield folder


def run(step: Callable[[T], U], item: T) -> U:
    """One item, on one thread: the matrices are too small to share out, and sums then do not depend on the machine."""
    token = in_task.set(True)
    try:
        with one_thread():
            return step(item)
    finally:
        in_task.reset(token)


def one_thread() -> Any:
    """A context in which BLAS has one thread. More would only take time from the workers."""
    return _thread_pools().limit(limits=1, user_api="blas")


def run_stored(folder: Path, item: Any) -> Any:
    """Run the step that is `stored` in a folder."""
    return run(_stored_step(folder), item)


def run_packed(step: Callable[[Any], U], item: bytes) -> U:
    """For dask, whose items travel as bytes, since it would look inside lists and dataclasses for other tasks."""
    return run(step, cloudpickle.loads(item))


def try_unpacking(folder: Path, item: bytes) -> None:
    """Fail unless a worker can unpack this job."""
    _stored_step(folder)
    cloudpickle.loads(item)
    _thread_pools()


def _end_with(owner: int) -> None:
    """Make this worker end when the process that uses it does, even in the middle of a job."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent and psutil.pid_exists(owner):
            time.sleep(WATCH_SECONDS)
        os._exit(1)

    Thread(target=watch, daemon=True).start()


@lru_cache(1)
def _stored_step(folder: Path) -> Callable[[Any], Any]:
    arrays = [np.memmap(path, mode="c") for path in sorted(folder.glob("*.array"))]
    return cloudpickle.loads((folder / "step").read_bytes(), buffers=arrays)


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  (it brings a BLAS of its own)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
