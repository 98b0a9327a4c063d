"""Everything that a day of fitting has made, in one zip file."""

import csv
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath
from lyatoolkit.core.errors import NothingLeft
from lyatoolkit.core.storage import replacing

from .library import build_library, why_left_out
from .queue import FitQueue
from .store import file_stem

ALL_FITS = "continuum-fits.json"
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def export_all(queue: FitQueue, path: FilePath) -> None:
    """Write one zip file with all of a queue's work.

    It holds `spectra/` and `knots/`, with a FITS file and a knots file of linetools for each object that is not
    rejected; `objects.csv`, with every object's verdict, flags and note; `cos_library.fits`, if any object can enter
    the library; and `continuum-fits.json`, from which `FitQueue.restore` brings the fits back.

    Parameters
    ----------
    queue : FitQueue
        The fits.
    path : str or Path
        The file to write, such as "cos_export.zip".
    """
    arguments.instance(queue, "queue", FitQueue)
    with replacing(path) as temporary, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "export"
        folder.mkdir()
        queue.export(folder / "spectra")
        for editor in queue:
            if editor.fit.state != "rejected":
                editor.continuum.save(folder / "knots" / f"{file_stem(editor.fit.id)}_knots.jsn")
        _write_table(queue, folder / "objects.csv")
        with suppress(NothingLeft):
            build_library(queue).save(folder / "cos_library.fits")
        (folder / ALL_FITS).write_text(queue.download())
        shutil.move(shutil.make_archive(str(folder), "zip", folder), temporary)


def _write_table(queue: FitQueue, path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["name", "z", "state", "knots", "bal", "bl_lac", "left_out_of_library", "look_again", "note"])
        for editor in queue:
            fit = editor.fit
            knots = "automatic" if fit.automatic_knots else "edited"
            left_out = why_left_out(editor, queue.outside)
            facts = [editor.z, fit.state, knots, fit.bal, fit.bl_lac, left_out, fit.look_again]
            writer.writerow([_as_text(str(fit.id)), *facts, _as_text(fit.note)])


def _as_text(cell: str) -> str:
    """A cell that a spreadsheet will not run as a formula."""
    return f"'{cell}" if cell.startswith(FORMULA_STARTS) else cell
