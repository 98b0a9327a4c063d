"""Running a command while watching its time and the memory of all its processes."""

import subprocess
import time
from contextlib import suppress

import psutil


def watched(command, **options):
    """Wall seconds, and the peak of the summed resident memory in GB."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(list(map(str, command)), **options) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(one.memory_info().rss for one in [process, *process.children(recursive=True)]))
            time.sleep(0.2)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, peak / 2**30
