"""The one way in for spectra, whatever their format."""

import zlib
from collections.abc import Mapping
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from astropy import units as u
from astropy.table import Table

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath, Id
from lyatoolkit.core.errors import LyaError, nothing_left
from lyatoolkit.core.loader import Loader
from lyatoolkit.core.provenance import joint_blinding, provenance, tag
from lyatoolkit.core.sample import Sample
from lyatoolkit.core.spectrum import Spectrum, as_redshift
from lyatoolkit.core.spool import Spool, unspool
from lyatoolkit.physics.dust import map_name

from .catalog import Catalogs, read_catalog
from .files import MOST_NAMED, Paths, as_paths, list_files, named
from .formats import SUFFIXES, open_spectra
from .index import ALL_MASKED, NO_EXPOSURES, batch_starts, index_files, labelled, load_spectra, with_dust
from .keywords import Keywords
from .passed_over import worth_reading
from .target import Target


def read_spectrum(
    path: FilePath,
    z: float | None = None,
    *,
    id: Id | None = None,
    columns: Mapping[str, str | int] | None = None,
    extension: str | int | None = None,
    wave_unit: str | u.UnitBase | None = None,
    flux_unit: str | u.UnitBase | None = None,
    air: bool | None = None,
    exposures: bool = False,
) -> Spectrum:
    """Read one spectrum from a file.

    The format is told from the contents: DESI, SDSS, COS, STIS, PypeIt, ESO, UVES_popler, IRAF, linetools, or any
    table with a wavelength, a flux and an error. The file may be gzipped. What it states is honoured, and where it
    leaves two readings open it is refused. The keywords from `columns` on settle that, and win over the file.

    Parameters
    ----------
    path : path
        The file.
    z : float, optional
        The quasar's redshift. By default it is the file's, if that has one.
    id : int or str, optional
        Which target to read, from a file that holds several.
    columns : dict, optional
        Which column, image or row is the "wave", the "flux", the "error" (or "ivar", or "variance") and the
        "continuum", and which marks the "good" or the "bad" pixels. Each is a name, or a position counted from 0.
    extension : str or int, optional
        The one FITS extension to read.
    wave_unit : str or Unit, optional
        The unit of the wavelengths, such as "nm"; or "log" for log₁₀ of Å.
    flux_unit : str or Unit, optional
        The unit of the flux and its error, such as "mJy".
    air : bool, optional
        Whether the wavelengths are in air. Those of a file that does not say are taken to be in vacuum.
    exposures : bool, default False
        Whether to read the single exposures too, as `halves` for the cross-exposure power. DESI's `spectra-` files
        and SDSS's full `spec-` files have them.

    Returns
    -------
    Spectrum
        On observed vacuum wavelengths in Å. A flux per wavelength keeps the file's unit, and any other becomes
        erg/s/cm²/Å.

    Examples
    --------
    >>> wave, ones = np.linspace(4000, 5000, 11), np.ones(11)
    >>> np.savetxt("quasar.txt", np.column_stack([wave, ones, 0.1 * ones]), header="wave flux error")
    >>> lya.read_spectrum("quasar.txt", z=2.5)
    Spectrum('quasar', z = 2.5000, 4000.0–5000.0 Å, 11 pixels (0 masked))
    """
    path = arguments.path(path)
    given_facts = {} if z is None else {"z": as_redshift(z)}
    id = None if id is None else arguments.object_id(id)
    keywords = Keywords.checked(
        columns=columns, extension=extension, wave_unit=wave_unit, flux_unit=flux_unit, air=air, exposures=exposures
    )
    with open_spectra(path, keywords) as file:
        target = _chosen(file.targets(), id).with_facts(given_facts)
        (pixels,) = file.pixels([target])
        if not pixels.spectrum.good.any():
            raise LyaError(ALL_MASKED)
        if keywords.exposures and pixels.spectrum.halves is None:
            raise LyaError(NO_EXPOSURES)
        inputs = [f"a spectrum in {path.absolute()} {_tag_of([target], [pixels.checksum], keywords)}"]
        return with_dust(labelled(pixels.spectrum, target, path, inputs))


def read_spectra(
    paths: Paths,
    catalog: FilePath | Table | None = None,
    *,
    columns: Mapping[str, str | int] | None = None,
    extension: str | int | None = None,
    wave_unit: str | u.UnitBase | None = None,
    flux_unit: str | u.UnitBase | None = None,
    air: bool | None = None,
    exposures: bool = False,
) -> Sample[Spectrum]:
    """Read the spectra in any number of files, without holding them all in memory.

    Each file is checked now, and read again whenever its spectra are needed. One that has changed by then is refused.
    Each object and each photon counts once: arms and separate exposures are joined, a sum is read in place of its
    exposures, and of DESI and SDSS repeats the one with the highest S/N stays.

    Parameters
    ----------
    paths : path or list of paths
        Files, folders, or patterns such as "coadd-*.fits", in any format that `read_spectrum` knows. Folders are
        searched to any depth.
    catalog : path or Table, optional
        The quasars to keep. It needs a redshift, which replaces the file's, and a survey's id, `PLATE` with `MJD` and
        `FIBERID`, `FILE`, `NAME`, or `RA` and `DEC`. By default every spectrum is kept.
    columns : dict, optional
        Which column, image or row is the "wave", the "flux", the "error" (or "ivar", or "variance") and the
        "continuum", and which marks the "good" or the "bad" pixels. Each is a name, or a position counted from 0.
    extension : str or int, optional
        The one FITS extension to read.
    wave_unit : str or Unit, optional
        The unit of the wavelengths, such as "nm"; or "log" for log₁₀ of Å.
    flux_unit : str or Unit, optional
        The unit of the flux and its error, such as "mJy".
    air : bool, optional
        Whether the wavelengths are in air. Those of a file that does not say are taken to be in vacuum.
    exposures : bool, default False
        Whether to read the single exposures too, as `halves` for the cross-exposure power. DESI's `spectra-` files
        and SDSS's full `spec-` files have them.

    Returns
    -------
    Sample
        A `Spectrum` for each object, with any blinding label of its files or of the catalogue. Unreadable files and
        objects that were left out are in `dropped`.

    Examples
    --------
    >>> _ = lya.mock_survey(3).write("survey")
    >>> spectra = lya.read_spectra("survey/healpix", catalog="survey/zcat.fits")
    >>> len(spectra), spectra.simulated
    (3, True)
    """
    given = as_paths(paths)
    catalog = None if catalog is None else arguments.table_or_path(catalog, "catalog")
    keywords = Keywords.checked(
        columns=columns, extension=extension, wave_unit=wave_unit, flux_unit=flux_unit, air=air, exposures=exposures
    )
    files = spectrum_files(given, catalog)
    catalogs = Catalogs([] if catalog is None else [read_catalog(catalog)], must_list=set(files))
    spectra = indexed(files, catalogs, keywords, named(given))
    if not len(spectra):
        raise nothing_left("spectrum could be read", spectra.dropped)
    return spectra


def spectrum_files(paths: Paths, catalog: Path | Table | None, name: str = "paths") -> list[Path]:
    """The files that a user names, less the catalogue, which may lie among them."""
    catalog_file = catalog.absolute() if isinstance(catalog, Path) else None
    return [file for file in list_files(paths, SUFFIXES, name) if file != catalog_file]


def indexed(files: list[Path], catalogs: Catalogs, keywords: Keywords, place: str) -> Sample[Spectrum]:
    """The spectra in some files, of which there may be none. `place` says where those are, for the record."""
    files, passed_over = worth_reading(files, keywords.exposures)
    objects, dropped = index_files(files, catalogs, keywords)

    targets, checksums = [], []
    for sources in objects:
        targets += [source.target for source in sources]
        checksums += [source.checksum for source in sources]
    count = "1 file" if len(files) == 1 else f"{len(files):,} files"
    inputs = [f"spectra in {place}: {count} {_tag_of(targets, checksums, keywords)}"]
    inputs += [catalog.description for catalog in catalogs.each]
    notes = [catalog.note for catalog in catalogs.each]
    notes += _notes([sources[0].target for sources in objects]) + passed_over
    labels = {
        "simulated": any(target.facts.get("simulated") for target in targets),
        "blinding": joint_blinding(target.facts.get("blinding") for target in targets),
        "inputs": inputs,
    }
    settings = provenance(labels)

    ids = [sources[0].target.id for sources in objects]
    breaks = batch_starts(objects)
    index = Spool(objects[start:end] for start, end in pairwise([*breaks, len(objects)]))
    read_less = partial(load_spectra, settings["inputs"], keywords)
    load = Loader(partial(unspool, index, breaks), partial(read_less, np.inf), read_less)
    sample = Sample(ids, load, settings, breaks=breaks, dropped=dropped, notes=notes)
    sample._observations = {
        str(one.keys["plate_mjd_fibre"]): one.id for one in targets if "plate_mjd_fibre" in one.keys
    }
    return sample


def _notes(targets: list[Target]) -> list[str]:
    """What was worked out for some of the objects, and not stated."""
    all_facts = [target.facts for target in targets]
    counts = {
        "matched by position alone": sum("matched_by_position" in facts for facts in all_facts),
        f"with E(B−V) from {map_name()}": sum(
            "ebv" not in facts and "dec" in facts and not facts.get("simulated") for facts in all_facts
        ),
    }
    return [f"{count:,} {what}" for what, count in counts.items() if count]


def _chosen(targets: list[Target], id: Id | None) -> Target:
    """The target with that id, or else the file's only one."""
    chosen = [target for target in targets if id is None or str(target.id) == str(id)]
    if len(chosen) != 1:
        listed = ", ".join(str(target.id) for target in targets[:MOST_NAMED])
        raise LyaError(f"holds {len(targets)} targets ({listed}): pick one with id=, or use read_spectra")
    return chosen[0]


def _tag_of(targets: list[Target], checksums: list[int], keywords: Keywords) -> str:
    """A tag of the pixels and of what is known about them, since a redshift may come from another file."""
    facts = [zlib.crc32(repr(target).encode()) for target in targets]
    return tag(np.array([facts, checksums], np.uint32), keywords.given())
