"""From quasar spectra to continua, the effective optical depth and the Lyman-α 1D power spectrum."""

from .archives.mast import download_danforth, download_hsla
from .archives.surveys import DESI_CATALOG, download_desi, download_sdss
from .archives.transfer import download
from .ccd.bias import ResolutionBias, measure_resolution_bias
from .ccd.simulation import CcdSimulation
from .continuum.auto import auto_continuum
from .continuum.baselines import fit_baselines
from .continuum.continua import Continua
from .continuum.decisions import Decisions
from .continuum.evaluation import Evaluation, evaluate
from .continuum.handfit.exchange import from_xspectrum1d, linetools_example, to_xspectrum1d
from .continuum.handfit.queue import FitQueue
from .continuum.handfit.selection import CosCuts, select_cos
from .continuum.knots import KnotContinuum
from .continuum.library import ContinuumLibrary, build_library
from .continuum.lycan import LyCAN
from .continuum.network import NoiseAwareNetwork, PaperNetwork
from .continuum.nmf import fit_nmf
from .continuum.outliers import OutlierSearch
from .continuum.red_sides import RedSides
from .continuum.search import ArchitectureSearch, ablation_runs
from .continuum.synthetic import SyntheticModel
from .continuum.training import TrainingRun
from .continuum.training_set import TrainingSet
from .errors import LyaError
from .forest.delta_files import read_deltas
from .forest.deltas import Deltas, Forest
from .forest.extract import extract_deltas
from .forest.masks import Masks
from .forest.optical_depth import OpticalDepth, calibrate_tau_bias, measure_tau_eff, tau_eff_from
from .forest.tau_fit import fit_power_law
from .forest.transmission import Transmissions
from .io.spectra import read_spectra, read_spectrum
from .mocks.cos import mock_cos_sample
from .mocks.survey import mock_survey
from .mocks.transmission import transmission_deltas
from .mocks.varied import VariedSpectra
from .p1d.corrections import Correction, fit_correction
from .p1d.fft import p1d_fft
from .p1d.qmle import p1d_qmle
from .p1d.result import PowerSpectrum
from .recipes import paper_mix, shipped_library
from .resample import coadd
from .spectrum import Spectrum
from .validation.cases import Case
from .validation.ks import ks_power
from .validation.runs import Validation

__all__ = [
    "DESI_CATALOG",
    "ArchitectureSearch",
    "Case",
    "CcdSimulation",
    "Continua",
    "ContinuumLibrary",
    "Correction",
    "CosCuts",
    "Decisions",
    "Deltas",
    "Evaluation",
    "FitQueue",
    "Forest",
    "KnotContinuum",
    "LyCAN",
    "LyaError",
    "Masks",
    "NoiseAwareNetwork",
    "OpticalDepth",
    "OutlierSearch",
    "PaperNetwork",
    "PowerSpectrum",
    "RedSides",
    "ResolutionBias",
    "Spectrum",
    "SyntheticModel",
    "TrainingRun",
    "TrainingSet",
    "Transmissions",
    "Validation",
    "VariedSpectra",
    "ablation_runs",
    "auto_continuum",
    "build_library",
    "calibrate_tau_bias",
    "coadd",
    "download",
    "download_danforth",
    "download_desi",
    "download_hsla",
    "download_sdss",
    "evaluate",
    "extract_deltas",
    "fit_baselines",
    "fit_correction",
    "fit_nmf",
    "fit_power_law",
    "from_xspectrum1d",
    "ks_power",
    "linetools_example",
    "measure_resolution_bias",
    "measure_tau_eff",
    "mock_cos_sample",
    "mock_survey",
    "p1d_fft",
    "p1d_qmle",
    "paper_mix",
    "read_deltas",
    "read_spectra",
    "read_spectrum",
    "select_cos",
    "shipped_library",
    "tau_eff_from",
    "to_xspectrum1d",
    "transmission_deltas",
]
