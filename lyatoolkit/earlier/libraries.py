"""The COS library of an analysis, and its outliers: what notebooks 01 and 02 hand on."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Literal

from astropy.table import Table

from lyatoolkit.continuum.red_sides import RedSides
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.spectrum import Spectrum
from lyatoolkit.cos.decisions import Decisions
from lyatoolkit.cos.library import ContinuumLibrary, shipped_library
from lyatoolkit.cos.outliers import OUTLIER, OutlierSearch, library_tag, reference_name
from lyatoolkit.cos.selection import select_cos
from lyatoolkit.fitting.exchange import linetools_example
from lyatoolkit.fitting.library import build_library
from lyatoolkit.fitting.queue import FitQueue
from lyatoolkit.fitting.sample import CosSample
from lyatoolkit.io.files import Paths, as_paths
from lyatoolkit.io.spectra import read_spectra
from lyatoolkit.lycan.varied import VariedSpectra
from lyatoolkit.mocks.cos import mock_cos_sample

from .analysis import Analysis, as_analysis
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

    library = saved_library(analysis)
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


def saved_library(analysis: Analysis) -> ContinuumLibrary | None:
    """Notebook 01's library, brought up to date, if it has saved one."""
    renew_library(analysis)
    path = analysis.take(LIBRARY, remedy="Run notebook 01 again.")
    return None if path is None else ContinuumLibrary.load(path)


def renew_library(analysis: Analysis) -> None:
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


def _fitting_folders(analysis: Analysis) -> list[Path]:
    return [analysis.folder / "cos_uploads", analysis.folder / "cos_fits"]


def _fitted_library(analysis: Analysis, files: Paths | None, catalog: FilePath | Table | None) -> ContinuumLibrary:
    uploads, folder = _fitting_folders(analysis)
    return build_library(FitQueue(CosSample(files, catalog, uploads, partial(cos_examples, analysis.size)), folder))


def _judge_again(library: ContinuumLibrary, verdicts: Path, reference_file: Path | None) -> None:
    """Bring verdicts on another library up to date, if the quasars that they were made against are at hand."""
    decisions = Decisions.load(verdicts)
    if decisions.library == library_tag(library) or reference_file is None:
        return
    reference = RedSides.load(reference_file)
    if decisions.reference == reference_name(reference):
        print(f"The library has changed since {verdicts} was saved, so its choices are applied afresh.")
        OutlierSearch(library, reference, verdicts)
