"""What a notebook needs from earlier ones: their saved result where there is one, else a quick one."""

import tempfile
from pathlib import Path

from astropy.table import Table

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath
from lyatoolkit.cos.decisions import Decisions
from lyatoolkit.cos.library import ContinuumLibrary, shipped_library
from lyatoolkit.cos.outliers import OUTLIER
from lyatoolkit.cos.selection import select_cos
from lyatoolkit.deltas.deltas import Deltas, read_deltas
from lyatoolkit.deltas.extract import extract_deltas
from lyatoolkit.fitting.library import build_library
from lyatoolkit.fitting.queue import FitQueue
from lyatoolkit.fitting.sample import CosSample
from lyatoolkit.io.files import Paths, as_paths
from lyatoolkit.lycan.training_set import TrainingSet
from lyatoolkit.mocks.cos import mock_cos_sample
from lyatoolkit.mocks.survey import mock_survey

from .recipes import paper_mix

SIMULATED_COS_QUASARS = 40


def result_path(output: FilePath, name: str, simulated: bool) -> Path:
    """Name the file for a result. Simulated results get names of their own, so that they never replace real ones.

    Parameters
    ----------
    output : str or Path
        The notebooks' folder of results.
    name : str
        The file's name, such as "deltas.fits".
    simulated : bool
        Whether to put `simulated_` before the name.

    Returns
    -------
    Path
        The file, which need not exist.
    """
    folder = arguments.path(output, "output")
    name = str(arguments.path(name, "name"))
    prefix = "simulated_" if arguments.flag(simulated, "simulated") else ""
    return folder / f"{prefix}{name}"


def saved(output: FilePath, name: str) -> Path | None:
    """Find a result that a notebook has saved.

    Parameters
    ----------
    output : str or Path
        The notebooks' folder of results.
    name : str
        The file's name, without `simulated_`.

    Returns
    -------
    Path or None
        The real result if there is one, else the simulated one, else None.
    """
    for simulated in (False, True):
        path = result_path(output, name, simulated)
        if path.exists():
            return path
    return None


def cos_library(
    output: FilePath, files: Paths | None = None, catalog: FilePath | Table | None = None
) -> ContinuumLibrary:
    """Get a library of COS continua.

    Parameters
    ----------
    output : str or Path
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
    folder = arguments.path(output, "output")
    catalog = None if catalog is None else arguments.table_or_path(catalog, "catalog")
    if files is not None:
        sample = CosSample(files, catalog, folder / "cos_uploads")
        return build_library(FitQueue(sample, folder / "cos_fits"))

    path = saved(folder, "cos_library.fits")
    if path is not None:
        return ContinuumLibrary.load(path)
    selection = select_cos(mock_cos_sample(SIMULATED_COS_QUASARS))
    with tempfile.TemporaryDirectory() as no_fits:
        return build_library(FitQueue(selection.passed, no_fits))


def without_outliers(library: ContinuumLibrary, output: FilePath) -> ContinuumLibrary:
    """Leave out the objects that notebook 02 dropped.

    Parameters
    ----------
    library : ContinuumLibrary
        All the objects.
    output : str or Path
        The notebooks' folder of results.

    Returns
    -------
    ContinuumLibrary
        The objects that were kept, or all of them if notebook 02 has not run.
    """
    arguments.instance(library, "library", ContinuumLibrary)
    path = result_path(output, "outliers.json", library.simulated)
    if not path.exists():
        return library
    outliers = set(Decisions.load(path).outliers) & set(library.ids)
    return library.without(outliers, OUTLIER)


def deltas(output: FilePath, files: Paths | None, n: int) -> Deltas:
    """Get deltas to measure the power of.

    Parameters
    ----------
    output : str or Path
        The notebooks' folder of results.
    files : path, list of paths or None
        Delta files: files, a folder or a glob.
    n : int
        How many mocks to make if there are no deltas to read.

    Returns
    -------
    Deltas
        Those in `files`; else notebook 07's; else those of `n` mocks.
    """
    n = arguments.whole_number(n, "n", 1)
    path = saved(output, "deltas.fits")
    named = [] if files is None or str(files) == "" else as_paths(files, "files")
    if named:
        return read_deltas(named)
    if path is not None:
        return read_deltas(path)
    return extract_deltas(mock_survey(n, forest_only=True))


def training_set(output: FilePath, n: int) -> TrainingSet:
    """Get spectra to train LyCAN on.

    Parameters
    ----------
    output : str or Path
        The notebooks' folder of results.
    n : int
        How many spectra to make if none are saved.

    Returns
    -------
    TrainingSet
        Notebook 03's; else the paper's mix of mocks and of synthetic spectra from the shipped library.
    """
    n = arguments.whole_number(n, "n", 1)
    path = saved(output, "training_set.fits")
    if path is not None:
        return TrainingSet.load(path)
    return paper_mix(shipped_library(), n)
