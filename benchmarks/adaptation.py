"""What `LyCAN.adapted` gains on simulated surveys, what it costs, and how fast a model predicts.

Usage: python benchmarks/adaptation.py [MODEL.fits]
"""

import sys
import time
from pathlib import Path

import numpy as np

import lyatoolkit as lya

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from strangers import forest_errors, strangers, tau_offsets, unabsorbed

SIZES = (100, 500, 5000)


def report(name, model, scored):
    affe, factor, covered = forest_errors(model, scored)
    print(f"  {name:28} AFFE {affe:.2%}, overall factor {factor:.3f}, covered {covered:.0%}", flush=True)


base = lya.LyCAN.load(sys.argv[1]) if sys.argv[1:] else lya.LyCAN.pretrained()
for title, make in {"A family that is new to the model": strangers, "Its own mocks": lya.mock_survey}.items():
    print(title)
    survey, others = make(SIZES[-1], 41), list(make(1500, 42))
    report("base", base, others)
    for size in SIZES:
        started = time.perf_counter()
        model = base.adapted(survey[:size])
        seconds = time.perf_counter() - started
        report(f"{size:,} spectra, in {seconds:.0f} s", model, others)
    report("as many true continua", base.adapted(survey.mapped(unabsorbed)), others)
    largest = np.abs(tau_offsets(model, others[0].truth.mean_flux)).max()
    print(f"  the relative τ_eff is within {largest:.4f} over 2.2 ≤ z ≤ 3.4")

for name, timed in {"base": base, "adapted": model}.items():
    started = time.perf_counter()
    timed.predict(others)
    print(f"{name}: {len(others) / (time.perf_counter() - started):,.0f} spectra a second, from memory")
