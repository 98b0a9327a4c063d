"""Fit the mocks' metal systems to the side-band power of DESI's early data (Karaçaylı et al. 2024).

Usage: python benchmarks/fit_metal_systems.py desi-edrp-lyasb1subt-p1d-detailed-results.txt
"""

import sys
from itertools import pairwise, product

import numpy as np
from astropy.table import Table

import lyatoolkit as lya
from lyatoolkit.core.constants import C_KMS, LYA
from lyatoolkit.mocks import metal_systems

K_EDGES = np.array([1, 2, 4, 8, 11, 15, 20, 30]) / 1000  # s/km
REDSHIFTS = (2.2, 2.6, 3.0, 3.4)
PIXEL, LENGTH = 12.0, 2048  # km/s, and pixels around each redshift
TRIED = {"extra_clouds": (1, 2, 4), "spread": (140, 200, 280), "width": (25, 35, 45), "mean_tau": (0.25, 0.5, 1)}


def measured(table):
    """The weighted mean power at each redshift in each band."""
    power = np.empty((len(REDSHIFTS), len(K_EDGES) - 1))
    for (row, z), (column, (low, high)) in product(enumerate(REDSHIFTS), enumerate(pairwise(K_EDGES))):
        rows = table[(table["z"] == z) & (table["kc"] > low) & (table["kc"] < high)]
        power[row, column] = np.average(rows["p_sb1"], weights=rows["e_sb1_stat"] ** -2)
    return power


def simulated(population, skewers):
    """The same for mocks, in front of a quasar so distant that all three ions absorb. Also the mean absorption."""
    wave = LYA * np.outer(np.add(1, REDSHIFTS), np.exp((np.arange(LENGTH) - LENGTH / 2) * PIXEL / C_KMS))
    rng = np.random.default_rng(0)
    flux = [metal_systems.system_transmission(wave.ravel(), 6, rng, population) for _ in range(skewers)]
    by_redshift = np.reshape(flux, (skewers, *wave.shape)).swapaxes(0, 1)
    powers = [lya.p1d_skewers(rows, pixel=PIXEL, z=0, k_edges=K_EDGES).table["power"] for rows in by_redshift]
    return np.array(powers), 1 - np.mean(flux)


target = measured(Table.read(sys.argv[1], format="ascii.commented_header"))
fits = []
for values in product(*TRIED.values()):
    population = metal_systems.DESI._replace(**dict(zip(TRIED, values, strict=True)))
    offsets = np.log(simulated(population, 600)[0] / target)
    # The power is in proportion to the incidence, which so takes up the mean offset.
    fits.append((offsets.std(), population._replace(incidence=round(population.incidence / np.exp(offsets.mean()), 1))))
print(min(fits)[1])

power, absorbed = simulated(metal_systems.DESI, 10_000)
print(f"The shipped population absorbs {absorbed:.1%}. Over DESI's, its power at z = {REDSHIFTS} is")
print((power / target).round(2), f"\nwith an rms of {np.sqrt(np.mean((power / target - 1) ** 2)):.0%}")
