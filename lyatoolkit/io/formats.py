"""Opening a spectrum file with the reader for its format.

A survey's reader has two functions: `targets` lists a file's objects, and `pixels` reads some of them. Any other reader
has one, `held`, which gives each object with its arrays and what the file says of them.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType

import numpy as np
from astropy.io.fits import HDUList

from lyatoolkit.core.constants import Array
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.file_access import blaming
from lyatoolkit.core.fits_extension import Extension
from lyatoolkit.core.fits_structure import extensions_in
from lyatoolkit.core.fitsfile import FITS_SUFFIXES, is_fits, open_bytes, open_fits

from .assemble import assemble
from .keywords import Keywords
from .readers import desi, fits_tables, hst, images, pypeit, sdss, text
from .readers.headers import chosen_extensions
from .readers.pieces import Held
from .table_files import TABLE_SUFFIXES, blinding_in
from .target import Pixels, Target

SUFFIXES = (*FITS_SUFFIXES, *TABLE_SUFFIXES)
NO_IDS = np.empty(0, np.int64)


@dataclass(frozen=True)
class SurveyFile:
    """An open file of DESI or SDSS, of which only the wanted rows are read."""

    reader: ModuleType
    extensions: list[Extension]
    path: Path
    exposures: bool

    def targetids(self) -> Array:
        """Those of a DESI file, which are far quicker to list than its `targets`."""
        return desi.targetids(self.extensions) if self.reader is desi else NO_IDS

    def targets(self, without: Array = NO_IDS) -> list[Target]:
        """The objects in the file, `without` some of its `targetids`."""
        return _labelled(self.reader.targets(self.extensions, self.path, without), self.extensions)

    def pixels(self, wanted: Sequence[Target], resolved_up_to: float = np.inf) -> list[Pixels]:
        """The pixels of some of those objects. Their resolution may be missing beyond that rest wavelength."""
        return self.reader.pixels(self.extensions, wanted, self.exposures, resolved_up_to)


@dataclass(frozen=True)
class OtherFile:
    """An open file of any other layout. A text file has no `hdus`."""

    held: list[Held]
    hdus: HDUList | None
    keywords: Keywords

    def targetids(self) -> Array:
        """Only DESI's files have any."""
        return NO_IDS

    def targets(self, without: Array = NO_IDS) -> list[Target]:
        """The objects in the file."""
        return _labelled([replace(one.target, rows=(row,)) for row, one in enumerate(self.held)], self.hdus)

    def pixels(self, wanted: Sequence[Target], resolved_up_to: float = np.inf) -> list[Pixels]:
        """The pixels of some of those objects."""
        return [assemble(self.held[target.rows[0]].parts, self.keywords) for target in wanted]


@contextmanager
def open_spectra(path: Path, keywords: Keywords) -> Iterator[SurveyFile | OtherFile]:
    """Open a file of any known format. An error that is raised while it is open names the file."""
    with blaming(path):
        if not is_fits(path):
            yield OtherFile(text.held(path, keywords), None, keywords)
            return
        with open_bytes(path) as file:
            extensions = list(extensions_in(file))
            survey = next((survey for survey in (desi, sdss) if survey.recognises(extensions)), None)
            if survey and keywords.given():
                raise LyaError(f"is a survey's file, whose layout is fixed: leave out {', '.join(keywords.given())}")
            if survey:
                yield SurveyFile(survey, extensions, path, keywords.exposures)
                return
        with open_fits(path) as hdus:
            yield OtherFile(_reader_for(hdus, path, keywords).held(hdus, path, keywords), hdus, keywords)


def _reader_for(hdus: HDUList, path: Path, keywords: Keywords) -> ModuleType:
    if all(hdu.is_image for hdu in chosen_extensions(hdus, keywords)):
        return images
    if pypeit.recognises(hdus):
        return pypeit
    if hst.recognises(hdus, path):
        return hst
    return fits_tables if fits_tables.recognises(hdus) or keywords.extension is not None else images


def _labelled(targets: list[Target], hdus: HDUList | list[Extension] | None) -> list[Target]:
    """The targets, each with the file's blinding label if it has one."""
    blinding = None if hdus is None else blinding_in(hdus)
    return [target.with_facts({"blinding": blinding}) for target in targets] if blinding else targets
