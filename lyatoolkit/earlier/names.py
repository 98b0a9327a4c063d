"""What the results in the notebooks' folder are called."""

from pathlib import Path

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath

# Those that a later notebook reads, which nothing else may be called.
TAKEN = ("cos_library", "outlier_reference", "training_library", "training_set", "deltas", "dlas", "p1d_optimal")


def result_path(output: FilePath, name: str, simulated: bool) -> Path:
    """Name the file for a result. Simulated results get names of their own, so that they never replace real ones.

    Parameters
    ----------
    output : Analysis, str or Path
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
    output : Analysis, str or Path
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
