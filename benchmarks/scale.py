"""Time, memory and scratch space from survey-shaped files to τ_eff with LyCAN's continua and both P1D estimates.

Usage: python benchmarks/scale.py FOLDER PART..., on Linux. FOLDER is what survey_files.py wrote. The parts are:

    growth            10,000 and 100,000 quasars, with every result saved and read again
    speed=SOURCE      30,000 quasars step by step, by `analyse_survey`, and by the version in the folder SOURCE
    sdss=SOURCE,DIR   opening the SDSS files in DIR, beside that version
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from watch import watched

import lyatoolkit as lya

QUASARS_IN_A_FILE, DR1 = 30, 450_000


def coadds(folder, count):
    return sorted(folder.rglob("coadd-*"))[: round(count / QUASARS_IN_A_FILE)]


def step_by_step(folder, count, out=None):
    def timed(name, step, *inputs):
        start = time.perf_counter()
        result = step(*inputs)
        print(f"{name} {time.perf_counter() - start:.0f} s", end="; ", flush=True)
        return result

    spectra = timed("read", lya.read_spectra, coadds(folder, count), folder / "zcat.fits")
    continua = timed("predict", lya.LyCAN.pretrained().predict, spectra)
    tau = timed("τ_eff", lya.measure_tau_eff, spectra, continua)
    deltas = timed("deltas", lya.extract_deltas, spectra)
    results = [continua, tau, deltas, timed("FFT", lya.p1d_fft, deltas), timed("optimal", lya.p1d_qmle, deltas)]
    if out:
        timed("saving", lambda: [result.save(out / f"{number}.fits") for number, result in enumerate(results)])
        kinds = [type(result) for result in results]
        del continua, deltas, results
        timed("loading", lambda: [kind.load(out / f"{number}.fits") for number, kind in enumerate(kinds)])
    print()


def work(how, folder, count):
    with tempfile.TemporaryDirectory() as out:
        if how == "one pass":
            lya.analyse_survey(lya.read_spectra(coadds(folder, count), folder / "zcat.fits"), out)
        elif how == "SDSS":
            seconds = []
            for _ in range(count):
                start = time.process_time()
                lya.read_spectra(folder)
                seconds.append(time.process_time() - start)
            print(f"{1e3 * min(seconds) / len(list(folder.rglob('spec-*'))):.2f} CPU ms a file")
        else:
            step_by_step(folder, count, Path(out) if how == "saving" else None)


def cost_of(how, folder, count, source=""):
    for path in coadds(folder, count):  # so that no run finds what another has left in the system's cache
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    environment = os.environ | {"PYTHONPATH": source}
    cost = watched([sys.executable, __file__, "--work", how, folder, count], env=environment)
    print(f"{source or 'this version'}, {how}, {count:,}: {1e3 * cost.cpu / count:.1f} CPU ms each; {cost}", flush=True)
    return cost


if sys.argv[1] == "--work":
    work(sys.argv[2], Path(sys.argv[3]), int(sys.argv[4]))
    sys.exit()

folder, parts = Path(sys.argv[1]), dict(part.partition("=")[::2] for part in sys.argv[2:])
if "growth" in parts:
    small, large = (cost_of("saving", folder, count) for count in (10_000, 100_000))
    memory = large.memory + max(large.memory - small.memory, 0) * (DR1 - 100_000) / 90_000
    print(f"time grows {large.wall / small.wall:.1f}-fold; memory extrapolates to {memory:.1f} GB at {DR1:,}")
if "speed" in parts:
    ours, other = (cost_of("steps", folder, 30_000, source) for source in ("", parts["speed"]))
    cost_of("one pass", folder, 30_000)
    print(f"{other.wall / ours.wall:.1f} times faster, with {other.cpu / ours.cpu:.1f} times less CPU")
if "sdss" in parts:
    other_source, files = parts["sdss"].split(",")
    for source in ("", other_source):
        environment = os.environ | {"PYTHONPATH": source, "LOKY_MAX_CPU_COUNT": "1"}
        watched([sys.executable, __file__, "--work", "SDSS", files, 5], env=environment)
