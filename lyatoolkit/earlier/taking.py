"""What a notebook needs from earlier ones: their saved result where there is one, else a quick one."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Literal

from astropy.io import fits
from astropy.table import Table

from lyatoolkit.continuum.red_sides import RedSides
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath, Settings
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.file_access import blaming
from lyatoolkit.core.former import FORMER
from lyatoolkit.core.spectrum import Spectrum
from lyatoolkit.core.storage import header_settings
from lyatoolkit.cos.decisions import Decisions
from lyatoolkit.cos.library import ContinuumLibrary, shipped_library
from lyatoolkit.cos.outliers import OUTLIER, OutlierSearch, library_tag, reference_name
from lyatoolkit.cos.selection import select_cos
from lyatoolkit.deltas.deltas import Deltas, read_deltas
from lyatoolkit.deltas.extract import extract_deltas
from lyatoolkit.fitting.exchange import linetools_example
from lyatoolkit.fitting.library import build_library
from lyatoolkit.fitting.queue import FitQueue
from lyatoolkit.fitting.sample import CosSample
from lyatoolkit.io.files import Paths, as_paths
from lyatoolkit.io.spectra import read_spectra
from lyatoolkit.lycan.model import SHIPPED, LyCAN
from lyatoolkit.lycan.training_set import TrainingSet
from lyatoolkit.lycan.varied import VariedSpectra
from lyatoolkit.mocks.cos import mock_cos_sample
from lyatoolkit.mocks.survey import mock_survey
from lyatoolkit.recipes import paper_mix

from .analysis import Analysis, as_analysis
from .descent import missing_traces
from .names import result_path, saved
from .record import Record

SIMULATED_COS_QUASARS = {"quick": 40, "full": 120}
LIBRARY = "cos_library.fits"
REFERENCE = "outlier_reference.fits"
REFERENCE_SNR = 5
UNSCREENED = "not yet compared with the survey: run notebook 02"


def cos_examples(size: Literal["quick", "full"] = "quick") -> list[Spectrum]:
    """Make the spectra that notebook 01 shows until it is given real ones.

    Parameters
    ----------
    size : {"quick", "full"}, default "quick"
        Whether to simulate 40 objects or 120.

    Returns
    -------
    list of Spectrum
        Those, and the real Q0002-422 that linetools ships.
    """
    count = SIMULATED_COS_QUASARS[arguments.choice(size, "size", SIMULATED_COS_QUASARS)]
    return [*mock_cos_sample(count), linetools_example()]


def cos_library(
    output: FilePath, files: Paths | None = None, catalog: FilePath | Table | None = None
) -> ContinuumLibrary:
    """Get a library of COS continua. Notebook 01's is built again if its spectra, cuts or fits have changed.

    Parameters
    ----------
    output : Analysis, str or Path
        The notebooks' folder of results.
    files : path or list of paths, optional
        COS spectra: files, a folder or a glob.
    catalog : path or Table, optional
        Their redshifts.

    Returns
    -------
    ContinuumLibrary
        That of `files`, with notebook 01's cuts, uploads and fits; else notebook 01's library; else a simulated one.
    """
    analysis = as_analysis(output)
    catalog = None if catalog is None else arguments.table_or_path(catalog, "catalog")
    if files is not None:
        for folder in _fitting_folders(analysis):
            analysis._note(folder, "decisions")
        return _fitted_library(analysis, files, catalog)
    if catalog is not None:
        raise LyaError("A COS catalog is given, but not the spectra that it is for: name them, or set it to None.")

    library = _saved_library(analysis)
    if library is not None:
        return library
    print("Notebook 01 has saved no library here, so a simulated one stands in.")
    selection = select_cos(mock_cos_sample(SIMULATED_COS_QUASARS["quick"]))
    with tempfile.TemporaryDirectory() as no_fits:
        return build_library(FitQueue(selection.passed, no_fits))


def outlier_reference(
    output: FilePath, files: Paths | None = None, catalog: FilePath | Table | None = None, n: int = 1000
) -> RedSides:
    """Get the survey quasars to compare a library with, and keep them, so that later objects meet the same ones.

    Parameters
    ----------
    output : Analysis, str or Path
        The notebooks' folder of results.
    files : path or list of paths, optional
        Survey spectra, of which those with an S/N of 5 or more are taken.
    catalog : path or Table, optional
        Their redshifts.
    n : int, default 1000
        How many to simulate if there are no real ones.

    Returns
    -------
    RedSides
        Those of `files`; else the real ones that were last used here; else simulated ones.
    """
    n = arguments.whole_number(n, "n", 1)
    files = None if files is None else as_paths(files, "files")
    own = Analysis(output, files=files, catalog=catalog)  # since the reference owes nothing to the library
    if files is not None:
        reference = RedSides.of(read_spectra(files, catalog), min_snr=REFERENCE_SNR)
    elif path := own.take(REFERENCE, real_only=True, remedy="Name the survey's files again."):
        return RedSides.load(path)
    else:
        reference = VariedSpectra.build(shipped_library(), mocks=n, seed=0).reference(n)
    own.keep(REFERENCE, reference)
    return reference


def without_outliers(library: ContinuumLibrary, output: FilePath) -> ContinuumLibrary:
    """Leave out the objects that notebook 02 dropped. A library that has changed since is judged by the same choices.

    Parameters
    ----------
    library : ContinuumLibrary
        All the objects.
    output : Analysis, str or Path
        The notebooks' folder of results.

    Returns
    -------
    ContinuumLibrary
        The objects that were kept, or all of them if notebook 02 has not run.
    """
    arguments.instance(library, "library", ContinuumLibrary)
    analysis = as_analysis(output)
    path = result_path(analysis, "outliers.json", library.simulated)
    if path.exists():
        _judge_again(library, path, saved(analysis, REFERENCE))
    analysis._note(path, "decisions")
    if not path.exists():
        print("Notebook 02 has not judged this library, so no outliers are left out.")
        return library

    decisions = Decisions.load(path)
    print(f"Using {path}: verdicts against {decisions.reference or 'survey quasars that it does not name'}.")
    kept = library.without(set(decisions.outliers) & set(library.ids), OUTLIER)
    return kept if decisions.judged is None else kept.without(set(kept.ids) - set(decisions.judged), UNSCREENED)


def training_library(output: FilePath) -> ContinuumLibrary:
    """Get the continua that training spectra may descend from.

    Parameters
    ----------
    output : Analysis, str or Path
        The notebooks' folder of results.

    Returns
    -------
    ContinuumLibrary
        Those that notebook 03 used; else notebook 01's library or the shipped one, without notebook 02's outliers.
    """
    analysis = as_analysis(output)
    path, settings = saved(analysis, "training_set.fits"), {}
    if path is not None:
        with blaming(path):
            settings = header_settings(fits.getheader(path))
        if (library := _library_behind(analysis, settings)) is not None:
            return library

    library = without_outliers(_saved_library(analysis) or shipped_library(), analysis)
    ancestors = set(settings.get("ancestors", ()))  # all that a training set of version 0.1.0 says of its library
    return library.without(set(library.ids) - ancestors) if ancestors & set(library.ids) else library


def training_set(output: FilePath, n: int, library: ContinuumLibrary | None = None) -> TrainingSet:
    """Get spectra to train LyCAN on. Notebook 03's are refused if the library or the outliers have changed since.

    Parameters
    ----------
    output : Analysis, str or Path
        The notebooks' folder of results.
    n : int
        How many spectra to make if none are saved.
    library : ContinuumLibrary, optional
        The continua that those descend from; by default what `training_library` gives.

    Returns
    -------
    TrainingSet
        Notebook 03's; else the paper's mix of mocks and of synthetic spectra from the library.
    """
    n = arguments.whole_number(n, "n", 1)
    if library is not None:
        arguments.instance(library, "library", ContinuumLibrary)
    analysis = as_analysis(output)
    _renew_library(analysis)
    if path := analysis.take("training_set.fits", remedy="Run notebook 03 again."):
        return TrainingSet.load(path)
    print(f"Notebook 03 has saved no training set here, so {n:,} spectra are made now.")
    return paper_mix(library or training_library(analysis), n)


def model(output: FilePath, model: LyCAN | FilePath = "best") -> LyCAN:
    """Get the model that a notebook's parameter `model` names.

    Parameters
    ----------
    output : Analysis, str or Path
        The notebooks' folder of results.
    model : LyCAN, str or Path, default "best"
        A shipped model, "best" or "paper"; one that notebook 04 or 05 kept, such as "my_lycan.fits"; or any file.

    Returns
    -------
    LyCAN
        That model. If it was kept here and its training data have changed since, that is reported.
    """
    analysis = as_analysis(output)
    if isinstance(model, LyCAN):
        return model
    if isinstance(model, str) and model.lower() in SHIPPED:
        print(f'Using the shipped model "{model.lower()}".')
        return LyCAN.pretrained(arguments.choice(model, "model", SHIPPED))

    given = arguments.path(model, "model")
    places = [saved(analysis, str(given)), saved(analysis, f"{given}.fits"), given]
    path = next((place for place in places if place is not None and place.is_file()), None)
    if path is None:
        raise LyaError(
            f'model must be "best", "paper" or a file, and {given} is neither here nor in {analysis.folder}.'
        )
    analysis._note(path, "model")
    analysis._announce(path, remedy=None)
    return LyCAN.load(path)


def deltas(output: FilePath, files: Paths | None, n: int = 1000) -> Deltas:
    """Get deltas to measure the power of. Notebook 07's are refused if their spectra or masks have changed since.

    Parameters
    ----------
    output : Analysis, str or Path
        The notebooks' folder of results.
    files : path, list of paths or None
        Delta files: files, a folder or a glob.
    n : int, default 1000
        How many mocks to make if there are no deltas to read.

    Returns
    -------
    Deltas
        Those in `files`; else notebook 07's; else those of `n` mocks.
    """
    n = arguments.whole_number(n, "n", 1)
    analysis = as_analysis(output)
    named = [] if files is None or str(files) == "" else as_paths(files, "files")
    if named:
        return read_deltas(named)
    if path := analysis.take("deltas.fits", remedy="Run notebook 07 again, or name the spectra to measure."):
        return read_deltas(path)
    return extract_deltas(mock_survey(n, forest_only=True))


def reviewed_dlas(analysis: Analysis) -> Path | None:
    """Find the damped absorbers that notebook 07 kept, if it searched the very spectra that this notebook was given.

    Parameters
    ----------
    analysis : Analysis
        With the notebook's `files` and `catalog`.

    Returns
    -------
    Path or None
        Their catalogue, without those that were struck out.
    """
    arguments.instance(analysis, "analysis", Analysis, "an Analysis")
    record = Record.of(analysis.folder / "dlas.fits", analysis.folder)
    if record is None or "files" not in analysis._sources:
        return None
    for role in ("files", "catalog"):
        then, now = record.source(role), analysis._sources.get(role)
        if (then and then.signature) != (now and now.signature):
            print(f"Notebook 07's absorbers are those of other {role}, so they are not used.")
            return None
    return analysis.take("dlas.fits", real_only=True, remedy="Run notebook 07 again.")


def _fitting_folders(analysis: Analysis) -> list[Path]:
    return [analysis.folder / "cos_uploads", analysis.folder / "cos_fits"]


def _fitted_library(analysis: Analysis, files: Paths | None, catalog: FilePath | Table | None) -> ContinuumLibrary:
    uploads, folder = _fitting_folders(analysis)
    return build_library(FitQueue(CosSample(files, catalog, uploads, partial(cos_examples, analysis.size)), folder))


def _saved_library(analysis: Analysis) -> ContinuumLibrary | None:
    _renew_library(analysis)
    path = analysis.take(LIBRARY, remedy="Run notebook 01 again.")
    return None if path is None else ContinuumLibrary.load(path)


def _renew_library(analysis: Analysis) -> None:
    """Build notebook 01's library again if it is out of date, since people go on editing after they have saved it."""
    folder, path = analysis.folder, saved(analysis, LIBRARY)
    record = None if path is None else Record.of(path, folder)
    if record is None or not (changes := record.changes(folder)):
        return
    sources = [record.source(role) for role in ("cos_files", "cos_catalog")]
    if any(source and not source.paths for source in sources):
        return  # it was given a table, which only its own notebook has
    files, catalogs = (source and source.within(folder) for source in sources)
    catalog = catalogs[0] if catalogs else None

    print(f"{path} is out of date: {'; '.join(changes)}. It is built again.")
    as_then = Analysis(folder, record.size, cos_files=files, cos_catalog=catalog)
    as_then.keep(LIBRARY, _fitted_library(as_then, files, catalog), decisions=_fitting_folders(as_then))


def _judge_again(library: ContinuumLibrary, verdicts: Path, reference_file: Path | None) -> None:
    """Bring verdicts on another library up to date, if the quasars that they were made against are at hand."""
    decisions = Decisions.load(verdicts)
    if decisions.library == library_tag(library) or reference_file is None:
        return
    reference = RedSides.load(reference_file)
    if decisions.reference == reference_name(reference):
        print(f"The library has changed since {verdicts} was saved, so its choices are applied afresh.")
        OutlierSearch(library, reference, verdicts)


def _library_behind(analysis: Analysis, settings: Settings) -> ContinuumLibrary | None:
    """The one that a training set with those settings descends from. If that was brought back, it is a former one."""
    for folder in (analysis.folder, analysis.folder / FORMER):
        for path in sorted(folder.glob("*training_library*.fits")):
            library = ContinuumLibrary.load(path)
            if not missing_traces(settings, library):
                return library
    return None
