"""From quasar spectra to continua, the effective optical depth and the Lyman-α 1D power spectrum."""

from .continuum.auto import auto_continuum
from .continuum.continua import Continua
from .continuum.handfit.exchange import from_xspectrum1d, linetools_example, to_xspectrum1d
from .continuum.handfit.queue import FitQueue
from .continuum.handfit.selection import CosCuts, select_cos
from .continuum.knots import KnotContinuum
from .continuum.library import ContinuumLibrary, build_library
from .continuum.lycan import LyCAN
from .continuum.training import TrainingSet, train_lycan
from .errors import LyaError
from .forest.delta_files import read_deltas
from .forest.deltas import Deltas, Forest
from .forest.extract import extract_deltas
from .forest.optical_depth import OpticalDepth, measure_tau_eff
from .io.spectra import read_spectra, read_spectrum
from .mocks.cos import mock_cos_sample
from .mocks.survey import mock_survey
from .p1d.fft import p1d_fft
from .p1d.result import PowerSpectrum
from .resample import coadd
from .spectrum import Spectrum

__all__ = [
    "Continua",
    "ContinuumLibrary",
    "CosCuts",
    "Deltas",
    "FitQueue",
    "Forest",
    "KnotContinuum",
    "LyCAN",
    "LyaError",
    "OpticalDepth",
    "PowerSpectrum",
    "Spectrum",
    "TrainingSet",
    "auto_continuum",
    "build_library",
    "coadd",
    "extract_deltas",
    "from_xspectrum1d",
    "linetools_example",
    "measure_tau_eff",
    "mock_cos_sample",
    "mock_survey",
    "p1d_fft",
    "read_deltas",
    "read_spectra",
    "read_spectrum",
    "select_cos",
    "to_xspectrum1d",
    "train_lycan",
]
