"""A whole survey from its files to τ_eff and both bare estimates of P1D, in a run that can be killed and resumed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from lyatoolkit.continuum.continua import Continua
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath
from lyatoolkit.core.display import Summarised
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.file_access import blaming
from lyatoolkit.core.parallel import Client, check_client
from lyatoolkit.core.provenance import code_fingerprint, fingerprint
from lyatoolkit.core.sample import Sample, Spectra, as_sample
from lyatoolkit.core.scratch import clear_abandoned
from lyatoolkit.core.spectrum import Spectrum
from lyatoolkit.deltas.deltas import Deltas
from lyatoolkit.deltas.masks import Masks, as_masks
from lyatoolkit.lycan.model import LyCAN
from lyatoolkit.p1d.fft.estimator import p1d_fft
from lyatoolkit.p1d.qmle.estimator import p1d_qmle
from lyatoolkit.p1d.result import PowerSpectrum
from lyatoolkit.tau.optical_depth import OpticalDepth

from .one_pass import OnePass
from .resuming import kept

MARK = ".survey-"  # starts the name of the file by which a folder says whose it is


@dataclass(frozen=True, eq=False, repr=False)
class SurveyAnalysis(Summarised):
    """The results of `analyse_survey`. Each is in its folder too, as `continua.fits`, `tau.fits` and so on.

    Parameters
    ----------
    continua : Continua
        The predicted continua.
    tau : OpticalDepth
        τ_eff, from those continua.
    deltas : Deltas
        The forests, with continua that were fitted over the sample.
    fft, optimal : PowerSpectrum
        The two estimators' power in those deltas, with no correction.
    """

    continua: Continua
    tau: OpticalDepth
    deltas: Deltas
    fft: PowerSpectrum
    optimal: PowerSpectrum

    dropped = ()

    def summary(self) -> list[str]:
        results = [f".{one.name}: {getattr(self, one.name).summary()[0]}" for one in fields(self)]
        return ["The analysis of a survey", *results]


def analyse_survey(
    spectra: Spectra,
    folder: FilePath,
    *,
    model: LyCAN | None = None,
    masks: Masks | str | None = None,
    client: Client = None,
) -> SurveyAnalysis:
    """Predict continua, and measure τ_eff and P1D with both estimators, in one reading of the spectra.

    The results are those of `LyCAN.predict`, `measure_tau_eff`, `extract_deltas`, `p1d_fft` and `p1d_qmle` with their
    defaults. The same call goes on where an interrupted one stopped, and opens the results of a finished one.

    Parameters
    ----------
    spectra : Sample or list of Spectrum
        Quasars with redshifts.
    folder : str or Path
        Where the results and the progress are kept. It must be empty, or be that of the same call.
    model : LyCAN, optional
        What predicts the continua for τ_eff; by default the shipped model.
    masks : Masks, "DESI" or "SDSS", optional
        What to leave out. By default, the sky and Galactic lines of each spectrum's instrument.
    client : distributed.Client, optional
        A dask client. By default the local cores are used.

    Returns
    -------
    SurveyAnalysis
        With `continua`, `tau`, `deltas`, `fft` and `optimal`.

    Examples
    --------
    >>> analysis = lya.analyse_survey(lya.mock_survey(30, z_range=(2.6, 2.7), r_magnitude=19), "survey_results")
    >>> len(analysis.continua), analysis.optimal.estimator
    (30, 'optimal')
    """
    sample, folder, masks = as_sample(spectra), arguments.path(folder, "folder").absolute(), as_masks(masks)
    model = LyCAN.pretrained() if model is None else arguments.instance(model, "model", LyCAN)
    check_client(client)
    paths = {one.name: folder / f"{one.name}.fits" for one in fields(SurveyAnalysis)}
    pass_progress, optimal_progress = folder / "reading.progress", folder / "optimal.progress"

    key = fingerprint(
        code_fingerprint(), _identity(sample, client), model.description, repr(masks), masks.correct_wings
    )
    with _owned(folder, key):
        if all(paths[name].exists() for name in ("continua", "tau", "deltas")):
            continua, tau = Continua.load(paths["continua"]), OpticalDepth.load(paths["tau"])
            deltas = Deltas.load(paths["deltas"])
        else:
            read = OnePass(sample, model, masks, pass_progress, client)
            continua = kept(paths["continua"], read.continua, Continua.save, Continua.load)
            tau = kept(paths["tau"], partial(read.tau, continua), OpticalDepth.save, OpticalDepth.load)
            deltas = kept(paths["deltas"], read.deltas, Deltas.save, Deltas.load)
        pass_progress.unlink(missing_ok=True)

        estimate = partial(kept, save=PowerSpectrum.save, load=PowerSpectrum.load)
        fft = estimate(paths["fft"], partial(p1d_fft, deltas, client=client))
        optimal = estimate(paths["optimal"], partial(p1d_qmle, deltas, client=client, checkpoint=optimal_progress))
        optimal_progress.unlink(missing_ok=True)
    return SurveyAnalysis(continua, tau, deltas, fft, optimal)


def _identity(sample: Sample[Spectrum], client: Client) -> str:
    """The inputs of spectra that come straight from files have a tag of their pixels. Others must be looked at."""
    is_unchanged = sample._load.read_less is not None
    contents = [] if is_unchanged else list(sample.map(_contents, "Checking the spectra", client))
    return fingerprint(sample.settings, list(sample.breaks), contents)


def _contents(spectra: Sequence[Spectrum]) -> str:
    return fingerprint(
        [(one.id, one.z, one.ebv, one.wave, one.flux, one.ivar, _resolution(one), repr(one.meta)) for one in spectra]
    )


def _resolution(spectrum: Spectrum) -> object:
    return None if spectrum.resolution is None else spectrum.resolution[:]


@contextmanager
def _owned(folder: Path, key: str) -> Iterator[None]:
    """Have a folder to ourselves. It must be empty, or bear the mark of the same `key`."""
    mark = folder / f"{MARK}{key}"
    with blaming(folder):
        folder.mkdir(parents=True, exist_ok=True)
        clear_abandoned(folder)
        if not mark.exists() and any(folder.glob(f"{MARK}*")):
            problem = "holds the analysis of other spectra, masks or models, or one by another version of lyatoolkit"
            raise LyaError(f"it {problem}. It is left as it is: name another folder")
        if not mark.exists() and any(folder.glob("[!.]*")):
            raise LyaError("it is not empty: name a new folder, so that nothing is replaced or mixed in")
        mark.touch()
    try:
        with FileLock(folder / ".lock", timeout=0):
            yield
    except Timeout as error:
        raise LyaError(f"{folder} is in use by another run. Wait for that, or stop it.") from error
