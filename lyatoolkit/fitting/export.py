"""A folder with a FITS file for each fit, which a later export keeps true."""

from collections.abc import Iterable
from pathlib import Path

from astropy.io import fits

from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.storage import header_settings, replacing

from .editor import FitEditor
from .exchange import fits_file
from .fit import Fit
from .footprint import Footprint
from .store import OWN_STEM, file_stem


def export_fits(editors: Iterable[FitEditor], saved: Iterable[Fit], folder: Path) -> list[Path]:
    """Write a file for each object that is not rejected, and remove the earlier ones that no longer hold."""
    written, footprints = [], []
    for editor in editors:
        footprints.append(Footprint.of(editor.original))
        if editor.fit.state != "rejected":
            written.append(folder / f"{file_stem(editor.fit.id)}.fits")
            with replacing(written[-1]) as temporary:
                fits_file(editor).writeto(temporary)

    rejected = {file_stem(fit.id) for fit in saved if fit.state == "rejected"}
    for path in set(folder.glob("*.fits")) - set(written):
        if OWN_STEM.fullmatch(path.stem) and (path.stem in rejected or _is_of_any(path, footprints)):
            path.unlink()
    return written


def _is_of_any(path: Path, footprints: list[Footprint]) -> bool:
    """Whether a file is the export of one of these spectra, under a name that it no longer has."""
    try:
        exported = Footprint(**header_settings(fits.getheader(path))["data"])
    except (OSError, KeyError, TypeError, LyaError):  # it is not an export, or one from before fits knew their data
        return False
    return any(exported.has_file_of(footprint) for footprint in footprints)
