"""Model spectra of made-up instruments for mocks to mirror, and how a measured power compares with a mock's input."""

import numpy as np

import lyatoolkit as lya
from lyatoolkit.core.constants import C_KMS
from lyatoolkit.p1d.result import model_at_rows


def instrument(pixel, sigma, snr, redshifts=(2.6, 2.8, 3.0, 3.2)):
    """Flat spectra over rest 1030–1300 Å, on pixels of `pixel` km/s with a Gaussian resolution and that S/N."""
    spectra = []
    for z in redshifts:
        wave = (1 + z) * np.exp(np.arange(np.log(1030), np.log(1300), pixel / C_KMS))
        ones = np.ones(len(wave))
        spectra.append(lya.Spectrum(wave, ones, snr**2 * ones, z, f"z = {z}", resolution=sigma))
    return spectra


def offsets(p1d, power):
    """P / input − 1 in the reliable rows, its error, and their k."""
    table = p1d.table[p1d.reliable]
    truth = model_at_rows(power, table)
    return np.array(table["power"] / truth - 1), np.array(table["error"] / truth), np.array(table["k"])


def mean_offset(p1d, power, low=0.0, high=np.inf):
    """The weighted mean of P / input − 1 over a range of k, and its error from the whole covariance."""
    rows = p1d.reliable & (p1d.table["k"] >= low) & (p1d.table["k"] < high)
    table = p1d.table[rows]
    truth = model_at_rows(power, table)
    weight = np.array(truth / table["error"]) ** 2
    share = weight / weight.sum() / truth
    return float(share @ table["power"] - 1), float(np.sqrt(share @ p1d.covariance[np.ix_(rows, rows)] @ share))
