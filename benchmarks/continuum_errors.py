"""The shipped models beside the linear baselines, on simulated spectra that are new to all of them.

Usage: python benchmarks/continuum_errors.py
"""

import lyatoolkit as lya

library = lya.shipped_library()
models = {"LyCAN": lya.LyCAN.pretrained(), "paper's network": lya.LyCAN.pretrained("paper")}
scores = lya.evaluate(
    models | lya.fit_baselines(lya.paper_mix(library, 4000, seed=1)), lya.paper_mix(library, 16_000, 2)
)
scores.table.pprint_all()
for kind in scores.kinds:
    for by in ("z", "snr"):
        print(f"\nLyCAN on {kind}, by {by}")
        scores.binned("LyCAN", kind, by).pprint_all()
