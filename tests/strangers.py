"""Mocks whose continua come from a family that no shipped model has seen, and how to score an adaptation on them."""

from dataclasses import replace

import numpy as np

import lyatoolkit as lya
from lyatoolkit.core.constants import LYA
from lyatoolkit.core.streams import stream

FOREST = np.linspace(1041, 1199, 80)


def bump(rest, centre, width):
    return np.exp(-0.5 * ((rest - centre) / width) ** 2)


def stranger(mock):
    """The mock with other lines, and with a forest that follows its red side in ways of its own."""
    a, b, c, hidden, slope = stream(5, mock.id).standard_normal(5)
    rest = mock.rest_wave
    blue = 1 / (1 + np.exp((rest.clip(max=1500) - 1200) / 15))
    change = 0.15 * bump(rest, 1185, 14) - 0.1 * bump(rest, 1122, 12) + 0.08 * bump(rest, 1095, 9)
    change += a * (0.15 * bump(rest, 1400, 14) + 0.07 * blue)
    change += b * (0.12 * bump(rest, 1305, 9) - 0.08 * bump(rest, 1070, 18))
    change += c * (0.15 * bump(rest, 1545, 22) + 0.05 * blue * (rest - 1120) / 80)
    change += 0.02 * blue * (hidden + slope * (rest - 1120) / 80)  # what no red side shows
    factor = np.exp(change)
    truth = replace(mock.truth, continuum=mock.truth.continuum * factor)
    return replace(mock, flux=mock.flux * factor, ivar=mock.ivar / factor**2, truth=truth)


def uncatalogued(mock):
    return replace(mock, meta=mock.meta | {"bal": False})


def strangers(n, seed, **options):
    """With another mean flux than the models' mocks, and with DLAs and BALs that no catalogue lists."""
    mocks = lya.mock_survey(n, seed, forest="DESI", hcds=True, bals=True, sky_lines=True, **options)
    return mocks.mapped(stranger).mapped(uncatalogued)


def unabsorbed(mock):
    """The mock with its true continuum, free of noise, in place of its forest."""
    blue = mock.rest_wave < LYA
    return replace(mock, flux=np.where(blue, mock.truth.continuum, mock.flux), ivar=np.where(blue, 1e6, mock.ivar))


def forest_errors(model, mocks):
    """The median AFFE once the overall factor is removed, that factor, and the share that the 68% interval covers."""
    continua = model.predict(mocks)
    ratios, errors = [], []
    for mock in mocks:
        if mock.id in continua:
            wave = FOREST * (1 + mock.z)
            predicted = continua[mock.id](wave)
            ratios.append(predicted / np.interp(wave, mock.wave, mock.truth.continuum, left=np.nan))
            errors.append(continua[mock.id].sigma(wave) / predicted)
    factor = np.nanmedian(ratios)
    offsets = np.abs(np.array(ratios) / factor - 1)
    return np.median(np.nanmean(offsets, axis=1)), factor, np.mean((offsets < errors)[np.isfinite(offsets)])


def tau_offsets(model, mean_flux, low=2.2, high=3.4):
    """The adaptation's relative τ_eff less the true one, about their mean."""
    table = model.adaptation.table
    rows = table[(table["z"] > low - 0.01) & (table["z"] < high + 0.01)]
    offsets = np.array(rows["tau_relative"] + np.log(mean_flux(rows["z"].value)))
    return offsets - offsets.mean()
