"""The FFT estimator beside picca's, from delta files to the averaged power with its covariance, on one thread.

Usage: python benchmarks/beside_picca.py PEERS_BIN NEW_FOLDER, where PEERS_BIN is the bin folder of an environment
that has picca. Both are timed in CPU seconds, with imports left out.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", LOKY_MAX_CPU_COUNT="1")

import resource
import subprocess
import sys
import time
from pathlib import Path

import lyatoolkit as lya

peers, folder = Path(sys.argv[1]), Path(sys.argv[2]).absolute()


def seconds(*command):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([peers / command[0], *map(str, command[1:])], check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def picca(program, *arguments):
    return seconds(program, *arguments) - seconds(program, "--help")


mocks = lya.mock_survey(1000, z_range=(2.5, 3.8), r_magnitude=20.5, forest_only=True)
lya.extract_deltas(mocks).export(folder / "export", "picca")
(folder / "pk1d").mkdir()
theirs = picca(
    "picca_Pk1D.py", "--in-dir", folder / "export/Delta", "--out-dir", folder / "pk1d",
    "--noise-estimate", "pipeline", "--SNR-min", 1, "--nb-pixel-masked-max", 120, "--num-processors", 1,
)  # fmt: skip
averaging = picca(
    "picca_Pk1D_postprocess.py", "--in-dir", folder / "pk1d", "--output-file", folder / "mean.fits.gz",
    "--weight-method", "fit_snr", "--covariance", "--ncpu", 1,
)  # fmt: skip
for weights in ("variance", "snr"):
    lya.p1d_fft(lya.read_deltas(folder / "export/Delta")[:100], weights=weights)
    start = time.process_time()
    lya.p1d_fft(lya.read_deltas(folder / "export/Delta"), weights=weights)
    ours = time.process_time() - start
    print(f"{weights} weights: {(theirs + averaging) / ours:.0f} times picca's speed", end=" ")
    print(f"({theirs:.0f} + {averaging:.0f} s against {ours:.1f} s)")
