"""Running a command while watching the time, memory and scratch space of all its processes."""

import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    """Seconds, and peaks in GB of the summed resident memory and of the nameless files."""

    wall: float
    memory: float
    cpu: float
    scratch: float


def nameless_bytes(process):
    files = Path(f"/proc/{process.pid}/fd").glob("*")
    return sum(file.stat().st_size for file in files if str(file.readlink()).endswith("(deleted)"))


def watched(command, **options):
    start, memory, scratch, cpu = time.perf_counter(), 0, 0, {}
    with psutil.Popen(list(map(str, command)), **options) as process:
        while process.poll() is None:
            with suppress(psutil.Error, OSError):
                family = [process, *process.children(recursive=True)]
                memory = max(memory, sum(one.memory_info().rss for one in family))
                cpu |= {one.pid: sum(one.cpu_times()[:2]) for one in family}
                scratch = max(scratch, nameless_bytes(process))
            time.sleep(0.2)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Cost(time.perf_counter() - start, memory / 1e9, sum(cpu.values()), scratch / 1e9)
