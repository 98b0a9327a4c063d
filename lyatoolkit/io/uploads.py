"""Uploaded files, among which spectra and catalogues lie side by side."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from astropy.table import Table

from lyatoolkit.core.errors import LyaError, nothing_left
from lyatoolkit.core.fitsfile import FITS_SUFFIXES
from lyatoolkit.core.sample import Sample
from lyatoolkit.core.spectrum import Spectrum

from .catalog import Catalog, Catalogs, read_catalog
from .files import named
from .formats import open_spectra
from .keywords import Keywords
from .spectra import indexed, spectrum_files


class Holdings(NamedTuple):
    """The named and the uploaded spectra, or None if there are no files of either kind, and what each upload is."""

    spectra: Sample[Spectrum] | None
    roles: dict[str, str]


def read_with_uploads(files: list[Path] | None, catalog: Path | Table | None, uploads: Sequence[Path]) -> Holdings:
    """Read what is named and what is uploaded, the oldest upload first.

    Every catalogue counts, and a later one corrects an earlier one. Only a named catalogue picks among the named
    files: an upload that no catalogue lists stays, without a redshift.
    """
    catalogs = [] if catalog is None else [read_catalog(catalog)]
    roles, refusals = {}, {}
    for path in uploads:
        try:
            catalogs.append(_as_catalog(path))
            roles[path.name] = "a catalogue"
        except LyaError as error:
            refusals[path] = getattr(error, "cause", error)

    named_files = [] if files is None else spectrum_files(files, catalog, "files")
    catalog_files = set(uploads) - refusals.keys()
    paths = [path for path in dict.fromkeys([*named_files, *refusals]) if path not in catalog_files]
    if not paths:
        return Holdings(None, roles)
    must_list = set() if catalog is None else set(named_files) - set(uploads)
    places = [*(files or []), *{path.parent for path in refusals}]
    spectra = indexed(paths, Catalogs(catalogs, must_list), Keywords(), named(places))
    if files is not None and not len(spectra):
        raise nothing_left("spectrum could be read", spectra.dropped)

    unread = dict(spectra.dropped)
    for path, refusal in refusals.items():
        roles[path.name] = _role(path, unread.get(str(path)), refusal)
    return Holdings(spectra, roles)


def _as_catalog(path: Path) -> Catalog:
    """A survey's spectrum holds a table of ids and redshifts too, but is no catalogue."""
    catalog = read_catalog(path)
    try:
        with open_spectra(path, Keywords()) as file:
            file.pixels(file.targets()[:1])
    except LyaError:
        return catalog
    raise LyaError("it holds a spectrum")


def _role(path: Path, why_unread: str | None, why_no_catalog: object) -> str:
    if why_unread is None:
        return "a spectrum"
    if path.suffix.lower() in (*FITS_SUFFIXES, ".gz"):
        return why_unread
    return f"neither a catalogue ({why_no_catalog}) nor a spectrum ({why_unread})"
