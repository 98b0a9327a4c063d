"""A mock's bare transmission as deltas: the forest without quasar, noise or spectrograph (Karaçaylı et al., §5.1)."""

from functools import partial

import numpy as np

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import LYA, Settings
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.provenance import provenance
from lyatoolkit.core.resolution import GaussianResolution
from lyatoolkit.core.sample import Spectra, as_sample
from lyatoolkit.core.spectrum import Spectrum
from lyatoolkit.deltas.cutting import observed_range
from lyatoolkit.deltas.deltas import Deltas
from lyatoolkit.deltas.extract import LONGEST_WAVE
from lyatoolkit.deltas.forest import Forest

from .recipe import mean_transmission

NOISELESS = 1e12  # as an inverse variance


def transmission_deltas(
    spectra: Spectra,
    rest_range: tuple[float, float] = (1050.0, 1180.0),
    wave_range: tuple[float, float] = (3600.0, 7000.0),
) -> Deltas:
    """Give the forests that went into mock spectra, with no quasar, contaminant, noise or spectrograph.

    Parameters
    ----------
    spectra : Sample or list of Spectrum
        Spectra from `mock_survey`.
    rest_range : (float, float) or Quantity, default (1050.0, 1180.0)
        The rest wavelengths to use, in Å.
    wave_range : (float, float) or Quantity, default (3600.0, 7000.0)
        The observed wavelengths to use, in Å.

    Returns
    -------
    Deltas
        A `Forest` for each spectrum, on the mock's fine grid of 0.2 Å. They are made as they are needed.
    """
    sample = as_sample(spectra)
    rest_range = arguments.interval(rest_range, "rest_range", 1, LONGEST_WAVE, "Å")
    wave_range = arguments.interval(wave_range, "wave_range", 1, LONGEST_WAVE, "Å")
    settings = provenance(sample.settings, {"simulated": True}, model="the mock's bare transmission") | {
        "continuum": "true",
        "rest_range": list(rest_range),
        "wave_range": list(wave_range),
        "side_band": rest_range[0] > LYA,
    }
    if len(sample):
        _bare_forest(settings, sample[0])  # so that spectra of the wrong kind are refused now
    return Deltas(sample.ids, sample.loader(partial(_bare_forest, settings)), settings)


def _bare_forest(settings: Settings, spectrum: Spectrum) -> Forest:
    truth = spectrum.truth
    if truth is None or truth.fine_wave is None or truth.transmission is None or truth.mean_flux is None:
        raise LyaError(f"spectra must come from mock_survey(), but {spectrum.id} has no known transmission.")
    z = spectrum.redshift
    limits = observed_range(settings["rest_range"], z, settings["wave_range"])
    pixels = slice(*np.searchsorted(truth.fine_wave, limits))
    wave = truth.fine_wave[pixels]
    ivar = np.full(len(wave), NOISELESS)
    return Forest(
        id=spectrum.id,
        z=z,
        wave=wave,
        delta=truth.transmission[pixels] / mean_transmission(truth.mean_flux, wave, z) - 1,
        ivar=ivar,
        weight=ivar,
        resolution=GaussianResolution(np.zeros(len(wave))),
        settings=settings,
    )
