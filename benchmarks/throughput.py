"""Spectra a second for the steps that every quasar goes through.

Usage: python benchmarks/throughput.py
"""

import time

import lyatoolkit as lya


def rate(name, count, work):
    work()  # imports and compilation
    start = time.perf_counter()
    work()
    print(f"{name}: {count / (time.perf_counter() - start):,.0f} a second")


mocks, model = list(lya.mock_survey(1000)), lya.LyCAN.pretrained()
synthetic, survey = lya.SyntheticModel.fit(lya.shipped_library()), lya.RedSides.of(mocks)
rate("mock forests, on one core", 1000, lambda: sum(1 for _ in lya.mock_survey(1000, forest_only=True)))
rate("LyCAN, from spectra in memory to continua", 1000, lambda: model.predict(mocks))
rate("synthetic spectra", 40_000, lambda: synthetic.spectra(40_000, survey))
