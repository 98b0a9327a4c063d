"""From quasar spectra to continua, the effective optical depth and the Lyman-α 1D power spectrum."""

from .continuum.continua import Continua
from .continuum.lycan import LyCAN
from .continuum.training import TrainingSet, train_lycan
from .errors import LyaError
from .forest.delta_files import read_deltas
from .forest.deltas import Deltas, Forest
from .forest.extract import extract_deltas
from .forest.optical_depth import OpticalDepth, measure_tau_eff
from .io.spectra import read_spectra, read_spectrum
from .mocks.survey import mock_survey
from .p1d.fft import p1d_fft
from .p1d.result import PowerSpectrum
from .resample import coadd
from .spectrum import Spectrum

__all__ = [
    "Continua",
    "Deltas",
    "Forest",
    "LyCAN",
    "LyaError",
    "OpticalDepth",
    "PowerSpectrum",
    "Spectrum",
    "TrainingSet",
    "coadd",
    "extract_deltas",
    "measure_tau_eff",
    "mock_survey",
    "p1d_fft",
    "read_deltas",
    "read_spectra",
    "read_spectrum",
    "train_lycan",
]
