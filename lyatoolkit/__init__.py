"""From quasar spectra to continua, the effective optical depth and the Lyman-α 1D power spectrum."""

from .archives.mast import download_danforth, download_hsla
from .archives.surveys import DESI_CATALOG, download_desi, download_sdss
from .archives.transfer import download
from .ccd.bias import ResolutionBias, measure_resolution_bias
from .ccd.simulation import CcdSimulation
from .continuum.continua import Continua
from .continuum.red_sides import RedSides
from .core.constants import VERSION as __version__
from .core.errors import LyaError
from .core.foreign import to_specutils
from .core.halves import with_exposures
from .core.resample import coadd
from .core.spectrum import Spectrum
from .cos.decisions import Decisions
from .cos.knots import KnotContinuum
from .cos.library import ContinuumLibrary, shipped_library
from .cos.nmf import fit_nmf
from .cos.outliers import OutlierSearch
from .cos.selection import CosCuts, select_cos
from .deltas.deltas import Deltas, read_deltas
from .deltas.extract import extract_deltas
from .deltas.forest import Forest
from .deltas.masks import Masks
from .deltas.noise import NoiseCalibration
from .dlas.finder import find_dlas
from .dlas.review import DlaReview
from .fitting.archive import export_all
from .fitting.exchange import from_xspectrum1d, linetools_example, to_xspectrum1d
from .fitting.guess import auto_continuum
from .fitting.library import build_library
from .fitting.queue import FitQueue
from .fitting.sample import CosSample
from .io.dlas import DlaCuts
from .io.spectra import read_spectra, read_spectrum
from .lycan.baselines import fit_baselines
from .lycan.evaluation import Evaluation, evaluate
from .lycan.model import LyCAN
from .lycan.network import LongRangeNetwork, NoiseAwareNetwork, PaperNetwork
from .lycan.saved_runs import SavedRun, saved_runs
from .lycan.search import ArchitectureSearch, ablation_runs
from .lycan.synthetic import SyntheticModel
from .lycan.training import TrainingRun
from .lycan.training_set import TrainingSet
from .lycan.trials import calibrate, calibrate_tau_bias
from .lycan.varied import VariedSpectra
from .measurement.bins import suitable_bins
from .measurement.check import ContinuumCheck, check_continua
from .measurement.merge import merge
from .measurement.metals import subtract_metals
from .measurement.mirrors import correct_with_mocks
from .measurement.null_result import NullTests
from .measurement.null_tests import null_tests
from .measurement.power import measure_p1d
from .measurement.power_result import P1dMeasurement
from .measurement.whole_survey import SurveyAnalysis, analyse_survey
from .mocks.cos import mock_cos_sample
from .mocks.survey import mock_survey
from .mocks.tailored import TailoredForest
from .mocks.transmission import transmission_deltas
from .p1d.comparison import Comparison
from .p1d.corrections import Correction, fit_correction
from .p1d.fft.estimator import p1d_fft
from .p1d.fitting import SmoothFit
from .p1d.noise import calibrate_noise
from .p1d.qmle.estimator import p1d_qmle
from .p1d.result import PowerSpectrum
from .p1d.skewers import p1d_skewers
from .plots.saving import save_figure
from .recipes import paper_mix
from .tau.optical_depth import OpticalDepth, measure_tau_eff, tau_eff_from
from .tau.power_law import fit_power_law
from .tau.transmission import Transmissions
from .validation.cases import Case
from .validation.dla_effects import DlaEffects, dla_effects
from .validation.ks import ks_power
from .validation.runs import Validation

__all__ = [
    "DESI_CATALOG",
    "ArchitectureSearch",
    "Case",
    "CcdSimulation",
    "Comparison",
    "Continua",
    "ContinuumCheck",
    "ContinuumLibrary",
    "Correction",
    "CosCuts",
    "CosSample",
    "Decisions",
    "Deltas",
    "DlaCuts",
    "DlaEffects",
    "DlaReview",
    "Evaluation",
    "FitQueue",
    "Forest",
    "KnotContinuum",
    "LongRangeNetwork",
    "LyCAN",
    "LyaError",
    "Masks",
    "NoiseAwareNetwork",
    "NoiseCalibration",
    "NullTests",
    "OpticalDepth",
    "OutlierSearch",
    "P1dMeasurement",
    "PaperNetwork",
    "PowerSpectrum",
    "RedSides",
    "ResolutionBias",
    "SavedRun",
    "SmoothFit",
    "Spectrum",
    "SurveyAnalysis",
    "SyntheticModel",
    "TailoredForest",
    "TrainingRun",
    "TrainingSet",
    "Transmissions",
    "Validation",
    "VariedSpectra",
    "__version__",
    "ablation_runs",
    "analyse_survey",
    "auto_continuum",
    "build_library",
    "calibrate",
    "calibrate_noise",
    "calibrate_tau_bias",
    "check_continua",
    "coadd",
    "correct_with_mocks",
    "dla_effects",
    "download",
    "download_danforth",
    "download_desi",
    "download_hsla",
    "download_sdss",
    "evaluate",
    "export_all",
    "extract_deltas",
    "find_dlas",
    "fit_baselines",
    "fit_correction",
    "fit_nmf",
    "fit_power_law",
    "from_xspectrum1d",
    "ks_power",
    "linetools_example",
    "measure_p1d",
    "measure_resolution_bias",
    "measure_tau_eff",
    "merge",
    "mock_cos_sample",
    "mock_survey",
    "null_tests",
    "p1d_fft",
    "p1d_qmle",
    "p1d_skewers",
    "paper_mix",
    "read_deltas",
    "read_spectra",
    "read_spectrum",
    "save_figure",
    "saved_runs",
    "select_cos",
    "shipped_library",
    "subtract_metals",
    "suitable_bins",
    "tau_eff_from",
    "to_specutils",
    "to_xspectrum1d",
    "transmission_deltas",
    "with_exposures",
]
