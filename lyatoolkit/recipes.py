"""How the shipped models are made, from nothing but the package's own data."""

from collections.abc import Collection

from lyatoolkit.continuum.red_sides import RedSides
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath
from lyatoolkit.cos.library import ContinuumLibrary
from lyatoolkit.lycan.model import LyCAN
from lyatoolkit.lycan.network import LongRangeNetwork, PaperNetwork
from lyatoolkit.lycan.synthetic import MAX_SPECTRA, SyntheticModel
from lyatoolkit.lycan.training import MIN_SPECTRA, TrainingRun, as_epochs, as_folder
from lyatoolkit.lycan.training_set import TrainingSet
from lyatoolkit.lycan.trials import QUICK_SIZE, Trials
from lyatoolkit.lycan.varied import VariedSpectra
from lyatoolkit.mocks.survey import mock_survey

SEED = 770_001  # far from the seeds that people type, so their mocks are new to the models
CALIBRATION_OFFSET = 100_000  # of its seed, so that it shares none with any epoch
SPECTRA_PER_MOCK = 2  # in the pool from which varied spectra are drawn


def paper_mix(library: ContinuumLibrary, n: int, seed: int = 0) -> TrainingSet:
    """Simulate the paper's training set: half mocks, a quarter COS-like and a quarter DESI-like spectra.

    Parameters
    ----------
    library : ContinuumLibrary
        The continua that the COS-like and DESI-like spectra descend from, such as `shipped_library()`.
    n : int
        The number of spectra. A mock that has no usable red side is dropped, so there may be a few less.
    seed : int, default 0
        The seed of every draw.

    Returns
    -------
    TrainingSet
        The spectra, with their true continua.
    """
    n = arguments.whole_number(n, "n", 3, 2 * MAX_SPECTRA)
    seed = arguments.seed(seed)
    synthetic = SyntheticModel.fit(library)
    mocks = TrainingSet.from_mocks(mock_survey(n // 2, seed))
    noise = RedSides(flux=mocks.flux, ivar=mocks.ivar, z=mocks.z, settings=mocks.settings)
    return mocks + synthetic.spectra(n - n // 2, noise, seed)


def paper_run(
    library: ContinuumLibrary, folder: FilePath | None, spectra: int = 24_000, epochs: int = 50, seed: int = SEED
) -> TrainingRun:
    """The run that trains the "paper" model: the paper's network on the paper's mix."""
    spectra = _checked_size(library, folder, spectra, epochs)
    return TrainingRun(paper_mix(library, spectra, seed), PaperNetwork(), folder, epochs=epochs, seed=seed)


def best_run(
    library: ContinuumLibrary,
    folder: FilePath | None,
    spectra: int = 50_000,
    epochs: int = 60,
    seed: int = SEED,
    without_sdss: Collection[int] = (),
) -> TrainingRun:
    """The run that trains the "best" model. Every epoch has `spectra` new ones, so there is nothing to overfit."""
    spectra = _checked_size(library, folder, spectra, epochs)
    seed = arguments.seed(seed)
    source = VariedSpectra.build(library, spectra // SPECTRA_PER_MOCK, seed, without_sdss)
    return TrainingRun(
        source.draw(spectra, seed),
        LongRangeNetwork(),
        folder,
        epochs=epochs,
        seed=seed,
        fresh=lambda epoch: source.draw(spectra, seed + 1 + epoch),
    )


def calibrated(
    model: LyCAN, library: ContinuumLibrary, spectra: int = 12_000, seed: int = SEED, without_sdss: Collection[int] = ()
) -> LyCAN:
    """The model calibrated on more spectra than a run uses, and on none that descend from what was left out."""
    seed += CALIBRATION_OFFSET
    source = VariedSpectra.build(library, spectra // SPECTRA_PER_MOCK, seed, without_sdss)
    return Trials.of(source, max(spectra, QUICK_SIZE), seed).calibrate(model)


def _checked_size(library: ContinuumLibrary, folder: FilePath | None, spectra: int, epochs: int) -> int:
    """The number of `spectra`. The other arguments are checked too, since simulating that many takes minutes."""
    arguments.instance(library, "library", ContinuumLibrary)
    as_folder(folder)
    as_epochs(epochs)
    return arguments.whole_number(spectra, "spectra", MIN_SPECTRA, 2 * MAX_SPECTRA)
