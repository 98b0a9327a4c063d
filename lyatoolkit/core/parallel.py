"""A map over batches, on this machine's cores or on a dask.distributed client's workers."""

import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from itertools import islice
from multiprocessing import current_process
from pathlib import Path
from pickle import PicklingError
from threading import Event
from time import perf_counter
from typing import Any, TypeVar

import cloudpickle

from . import arguments, workers
from .display import progress
from .errors import LyaError

T = TypeVar("T")
U = TypeVar("U")
Client = Any  # a distributed.Client, or None for the local cores

WORTH_SPREADING = 1.5  # seconds of work left; starting the workers takes about as long
QUEUED_PER_WORKER = 3  # so that no worker waits for its next item


def spread(
    step: Callable[[T], U],
    items: Iterable[T],
    count: int,
    label: str,
    client: Client = None,
    *,
    slow: bool = False,
    stop: Event | None = None,
) -> Iterator[U]:
    """The result of `step` on each of `count` items, in their order, with only a few in hand at a time.

    Short jobs stay in this process, unless each item is known to be `slow`. Those can be cut short with `stop`.
    `label` names the progress bar.
    """
    check_client(client)
    if workers.in_task.get():
        return map(step, items)
    if client is not None:
        results = _on_cluster(step, iter(items), client, stop)
    elif current_process().daemon:  # which may start no other process
        results = (workers.run(step, item) for item in items)
    elif slow:
        results = _at_once_on_workers(step, iter(items), stop)
    else:
        results = _here_at_first(step, iter(items), count)
    return iter(progress(results, label, count))


def check_client(client: Client) -> None:
    """Refuse anything but None or a dask client."""
    if client is not None and not hasattr(client, "scheduler_info"):
        raise arguments.wrong(client, "client", "a dask.distributed Client")


def _here_at_first(step: Callable[[T], U], items: Iterator[T], count: int) -> Iterator[U]:
    """Work in this process. If the job proves long, start the workers, and hand the rest over once they are ready."""
    from loky import cpu_count

    may_spread = cpu_count() > 1
    trial = None
    with ExitStack() as cleanup:
        for done, item in enumerate(items, 1):
            started = perf_counter()
            result = workers.run(step, item)
            items_left = count - done
            if may_spread and items_left > 2 and items_left * (perf_counter() - started) > WORTH_SPREADING:
                may_spread = False
                # Something of the user's may be impossible to send, or for a worker to unpack.
                with suppress(TypeError, PicklingError, OSError, LyaError):
                    folder = cleanup.enter_context(workers.stored(step))
                    trial = workers.pool().submit(workers.try_unpacking, folder, cloudpickle.dumps(item))
            yield result
            if trial and trial.done() and not trial.exception():
                yield from _on_workers(folder, items, QUEUED_PER_WORKER, stop=None)
                return


def _at_once_on_workers(step: Callable[[T], U], items: Iterator[T], stop: Event | None) -> Iterator[U]:
    with workers.stored(step) as folder:
        yield from _on_workers(folder, items, queued_per_worker=1, stop=stop)


def _on_workers(folder: Path, items: Iterator[Any], queued_per_worker: int, stop: Event | None) -> Iterator[Any]:
    from loky import cpu_count
    from loky.process_executor import TerminatedWorkerError

    submit = partial(workers.pool().submit, workers.run_stored, folder)
    try:
        yield from _in_order(submit, items, lambda: queued_per_worker * cpu_count(), stop)
    except TerminatedWorkerError as error:
        raise LyaError(
            "A worker process was killed, most often for want of memory. "
            "Run the step again, with fewer workers (set LOKY_MAX_CPU_COUNT) if it happens twice."
        ) from error


def _on_cluster(step: Callable[[T], U], items: Iterator[T], client: Client, stop: Event | None) -> Iterator[U]:
    from distributed import KilledWorker

    # As a task, not as scattered data, the step can be made again when its worker dies.
    shared_step = client.submit(cloudpickle.loads, cloudpickle.dumps(step), key=f"step-{uuid.uuid4()}")

    def submit(item: T) -> Any:
        return client.submit(workers.run_packed, shared_step, cloudpickle.dumps(item), pure=False)

    def queue_length() -> int:
        threads = sum(client.nthreads().values())
        return QUEUED_PER_WORKER * max(threads, 1)

    try:
        yield from _in_order(submit, items, queue_length, stop)
    except KilledWorker as error:
        raise LyaError("One batch killed each worker of the client that tried it. Give them more memory.") from error


def _in_order(
    submit: Callable[[T], Any], items: Iterator[T], queue_length: Callable[[], int], stop: Event | None
) -> Iterator[Any]:
    """Keep `queue_length()` items submitted, and yield their results in the order of the items."""
    pending: deque[Any] = deque()
    try:
        while not (stop and stop.is_set()):
            room = max(queue_length() - len(pending), 0)
            pending.extend(submit(item) for item in islice(items, room))
            if not pending:
                return
            if stop is None or pending[0].done():
                yield pending.popleft().result()
            else:
                stop.wait(0.1)
    finally:
        for future in pending:
            future.cancel()
