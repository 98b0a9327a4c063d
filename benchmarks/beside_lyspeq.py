"""The optimal estimator's CPU time a forest on one core, beside lyspeq's.

Usage: python benchmarks/beside_lyspeq.py FOLDER FORESTS LYSPEQ_BIN..., on Linux. Each LYSPEQ_BIN holds a build of
lyspeq 5.1.1's LyaPowerEstimate and CreateSQLookUpTable. FOLDER keeps its look-up tables for the next run.
"""

import os
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from astropy.table import Table
from threadpoolctl import threadpool_limits

import lyatoolkit as lya
from lyatoolkit.p1d.fiducial import FOREST_FIT

TIMED, TURNS = 20, 5
FIDUCIAL_KEYS = ("Amplitude", "Slope", "Curvature", "RedshiftPower", "RedshiftCurvature", "LorentzianLambda")
SETTINGS = {
    "K0": 0, "NumberOfLinearBins": 60, "NumberOfLog10Bins": 25, "LinearKBinWidth": 5e-4, "Log10KBinWidth": 0.01,
    "FirstRedshiftBinCenter": 2.0, "RedshiftBinWidth": 0.2, "NumberOfRedshiftBins": 14, "InputIsPicca": 1,
    "DynamicChunkNumber": 2, "UseResoMatrix": 1, "OversampleRmat": 2, "NumberOfBoots": 0, "NumberVPoints": 3601,
    "NumberZPoints": 400, "VelocityLength": 36000.0, "ContinuumLogLambdaMargOrder": 2, "NumberOfIterations": 1,
    "AllocatedMemoryMB": 4000, "SmoothNoiseWeights": 20, "SaveEachChunkResult": 0, "OutputFileBase": "run",
    "SignalLookUpTableBase": "signal", "DerivativeSLookUpTableBase": "derivative",
} | {f"Fiducial{key}": value for key, value in zip(FIDUCIAL_KEYS, FOREST_FIT, strict=True)}  # fmt: skip


def forests(count):
    """Quasars spread evenly over 2.2 < z < 3.8, with a median S/N near 2 a pixel."""
    rng = np.random.default_rng(0)
    like = Table({"Z": rng.uniform(2.2, 3.8, count), "R_MAG": rng.normal(21, 0.7, count)})
    return lya.extract_deltas(lya.mock_survey(like=like, forest="DESI", forest_only=True), min_red_snr=0)


def lyspeq_seconds(program, folder, listed):
    (folder / "list.txt").write_text("\n".join([str(len(listed)), *listed, ""]))
    (folder / "resolutions.txt").write_text("1\n1000000 0.1\n")
    places = {"FileNameList": "list.txt", "FileNameRList": "resolutions.txt", "FileInputDir": "export/Delta"}
    places = {key: folder / name for key, name in (places | {"OutputDir": "", "LookUpTableDir": ""}).items()}
    (folder / "config").write_text("".join(f"{key} {value}\n" for key, value in (SETTINGS | places).items()))
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    one_thread = os.environ | dict.fromkeys(("OMP_THREAD_LIMIT", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    subprocess.run([program, folder / "config"], env=one_thread, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def take_turn():
    """Time each build on a few more forests. The difference leaves out what it spends whatever their number."""
    turn = len(theirs[builds[0]])
    for programs, seconds in theirs.items():
        lists = listed[:1], listed[:1] + listed[1 + turn :: TURNS]
        few, more = (lyspeq_seconds(programs / "LyaPowerEstimate", folder, names) for names in lists)
        seconds.append(more - few)


def between_turns(forest):
    """lyspeq's turns come at even steps through our run, since a shared machine's speed drifts."""
    if forest.id in turn_at:
        turn_at.remove(forest.id)
        take_turn()
    return forest


folder, count, builds = Path(sys.argv[1]).absolute(), int(sys.argv[2]), [Path(name) for name in sys.argv[3:]]
deltas = forests(round(1.03 * count))[:count]
# lyspeq gets forests at even steps through the sample's lengths, since the cost grows steeply with those.
by_length = np.argsort([len(forest.wave) for forest in deltas[:2000]])
typical = [0, *by_length[by_length > 0][np.linspace(0, len(by_length) - 2, 2 * TIMED + 1).astype(int)[1::2]]]
shutil.rmtree(folder / "export", ignore_errors=True)
deltas[typical].export(folder / "export", "lyspeq")
listed = (folder / "export/file_list.txt").read_text().split()[1:]
if not list(folder.glob("signal*")):
    lyspeq_seconds(builds[0] / "CreateSQLookUpTable", folder, listed)

os.environ["LOKY_MAX_CPU_COUNT"] = "1"
theirs = {programs: [] for programs in builds}
# On 50,000 forests, neither the pilot run nor the calibration of the noise looks at these.
turn_at = {deltas.ids[(2 * turn + 1) * count // (2 * TURNS) + 501] for turn in range(TURNS)}
with threadpool_limits(1):
    lya.p1d_qmle(deltas[:3], probes=1)
    start = time.process_time()
    used = lya.p1d_qmle(deltas.mapped(between_turns)).settings["forests"]
    ours = (time.process_time() - start) / used
print(f"{1e3 * ours:.2f} ms a forest, on {used:,} forests")
for programs, seconds in theirs.items():
    print(f"{sum(seconds) / TIMED / ours:.0f} times less than {programs.name}, at {sum(seconds) / TIMED:.2f} s")
