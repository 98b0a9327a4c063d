"""What notebooks 03 to 07 hand on: their saved result where there is one, else a quick one."""

from pathlib import Path

from astropy.io import fits

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath, Settings
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.file_access import blaming
from lyatoolkit.core.former import FORMER
from lyatoolkit.core.storage import header_settings
from lyatoolkit.cos.library import ContinuumLibrary, shipped_library
from lyatoolkit.deltas.deltas import Deltas, read_deltas
from lyatoolkit.deltas.extract import extract_deltas
from lyatoolkit.io.files import Paths, as_paths
from lyatoolkit.lycan.model import SHIPPED, LyCAN
from lyatoolkit.lycan.training_set import TrainingSet
from lyatoolkit.mocks.survey import mock_survey
from lyatoolkit.recipes import paper_mix

from .analysis import Analysis, as_analysis
from .descent import missing_traces
from .libraries import renew_library, saved_library, without_outliers
from .names import saved
from .record import Record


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

    library = without_outliers(saved_library(analysis) or shipped_library(), analysis)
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
    renew_library(analysis)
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


def _library_behind(analysis: Analysis, settings: Settings) -> ContinuumLibrary | None:
    """The one that a training set with those settings descends from. If that was brought back, it is a former one."""
    for folder in (analysis.folder, analysis.folder / FORMER):
        for path in sorted(folder.glob("*training_library*.fits")):
            library = ContinuumLibrary.load(path)
            if not missing_traces(settings, library):
                return library
    return None
