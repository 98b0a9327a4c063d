"""A mock survey on disk, laid out as DESI's HEALPix coadds are."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.table import Table

from lyatoolkit.core.constants import Array, Id
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.file_access import blaming
from lyatoolkit.core.parallel import Client
from lyatoolkit.core.sample import Sample
from lyatoolkit.core.spectrum import Spectrum
from lyatoolkit.core.storage import replacing

from .spectrograph import WAVE, resolution_matrix

ARMS = {"B": slice(0, 2751), "R": slice(2700, 5026), "Z": slice(4900, 7781)}
NIGHT = 20210101  # before the date from which picca blinds
EXPOSURE_COLUMNS = {"NIGHT": NIGHT, "EXPID": 1, "TILEID": 1, "PETAL_LOC": 0, "FIBER": 0}
UNFINISHED = ".unfinished-"  # starts the name of the file that marks a folder while it is written

# The quasars fill the nested HEALPix pixels of one base pixel, with a square lattice in each and a file for each.
ORDER = 6
NSIDE = 2**ORDER
FACE = 5  # the base pixel on the equator at RA 90°
FACE_RA = 90  # degrees
LATTICE = 10
PER_FILE = LATTICE**2


def require_writable(spectra: Sample[Spectrum]) -> None:
    """Refuse a sample that cannot be laid out as coadds."""
    most = PER_FILE * NSIDE**2
    if not 0 < len(spectra) <= most:
        raise LyaError(f"Only 1 to {most:,} spectra can be written, not {len(spectra):,}.")
    _require_whole(spectra[0])


@contextmanager
def unfinished(folder: Path, key: str) -> Iterator[None]:
    """Mark a folder until its writing has succeeded. It must be empty, or bear the mark of the same `key`."""
    mark = folder / f"{UNFINISHED}{key}"
    with blaming(folder):
        names = [path.name for path in folder.iterdir()] if folder.exists() else []
    if names and mark.name not in names:
        problem = f"{folder} is not empty"
        if any(name.startswith(UNFINISHED) for name in names):
            problem += ", and was begun for other mocks or by another version of lyatoolkit"
        raise LyaError(f"{problem}: give a new folder, so that no spectra are replaced or mixed in.")
    with replacing(mark) as temporary:
        temporary.touch()
    yield
    mark.unlink()


def write_survey(
    spectra: Sample[Spectrum], quasars: Table, hcds: Table, folder: Path, *, sky_lines: bool, client: Client
) -> None:
    """Write the coadds that `folder` lacks, and then the catalogues. `quasars` has a row for each spectrum."""
    catalog = _placed_on_sky(quasars)
    row_of = {id: row for row, id in enumerate(spectra.ids)}

    def rows_of(ids: Sequence[Id]) -> Table:
        return catalog[[row_of[id] for id in ids]]

    pixels = np.asarray(catalog["HPXPIXEL"])
    written = [pixel for pixel in np.unique(pixels) if _coadd_path(folder, pixel).exists()]
    missing = spectra[~np.isin(pixels, written)]
    by_file = missing.rebatched(range(0, len(missing), PER_FILE))
    for _ in by_file.map(partial(_write_coadd, folder, sky_lines), "Writing mocks", client, beside=rows_of):
        pass
    _write_catalog(catalog, folder / "zcat.fits", "ZCATALOG")
    _write_catalog(hcds, folder / "dlas.fits", "DLACAT")


def _require_whole(spectrum: Spectrum) -> None:
    if not np.array_equal(spectrum.wave, WAVE):
        raise LyaError("Only whole spectra on the mocks' own grid can be written, so not those of forest_only=True.")


def _placed_on_sky(quasars: Table) -> Table:
    """The catalogue with the columns by which other codes find each quasar's file."""
    places, members = np.divmod(np.arange(len(quasars)), PER_FILE)
    catalog = quasars.copy()
    catalog["TARGET_RA"], catalog["TARGET_DEC"] = _positions(places, members)
    catalog["HPXPIXEL"] = FACE * NSIDE**2 + places
    catalog["SURVEY"] = "main"
    catalog["PROGRAM"] = "dark"
    catalog["LASTNIGHT"] = NIGHT
    return catalog


def _positions(places: Array, members: Array) -> tuple[Array, Array]:
    """RA and Dec in degrees, from each quasar's pixel in the face and its number in that pixel's lattice."""
    # A nested pixel's number interleaves the bits of its column and its row.
    pixel_column = _even_bits(places)
    pixel_row = _even_bits(places >> 1)
    lattice_row, lattice_column = np.divmod(members, LATTICE)
    x = (pixel_column + (lattice_column + 0.5) / LATTICE) / NSIDE
    y = (pixel_row + (lattice_row + 0.5) / LATTICE) / NSIDE
    # The face is a diamond, which spans ±45° in RA and ±2/3 in sin(Dec). x and y run from its southern corner.
    return FACE_RA + 45 * (x - y), np.degrees(np.arcsin(2 / 3 * (x + y - 1)))


def _even_bits(numbers: Array) -> Array:
    """The numbers that bits 0, 2, 4, … of these make."""
    packed = np.zeros_like(numbers)
    for place in range(ORDER):
        bit = (numbers >> (2 * place)) & 1
        packed += bit << place
    return packed


def _coadd_path(folder: Path, pixel: int) -> Path:
    return folder / f"healpix/main/dark/{pixel // 100}/{pixel}/coadd-main-dark-{pixel}.fits"


def _write_catalog(table: Table, path: Path, extension: str) -> None:
    with replacing(path) as temporary:
        fits.BinTableHDU(table, header=fits.Header({"SIMULATE": True}), name=extension).writeto(temporary)


def _write_coadd(folder: Path, sky_lines: bool, spectra: list[Spectrum], rows: Table) -> None:
    for spectrum in spectra:
        _require_whole(spectrum)
    path = _coadd_path(folder, rows["HPXPIXEL"][0])
    if spectra[0].halves is not None:  # first, since a file's coadd shows that it is done
        exposures = [replace(one, flux=flux, ivar=ivar) for one in spectra for flux, ivar in np.asarray(one.halves)]
        with replacing(path.with_name(path.name.replace("coadd", "spectra"))) as temporary:
            _coadd(exposures, rows[np.repeat(np.arange(len(rows)), 2)], sky_lines).writeto(temporary)
    with replacing(path) as temporary:
        _coadd(spectra, rows, sky_lines).writeto(temporary)


def _coadd(spectra: list[Spectrum], rows: Table, sky_lines: bool) -> fits.HDUList:
    """One file: the tables of its objects and of their exposures, and five images for each arm."""
    exposures = Table({"TARGETID": rows["TARGETID"]})
    for name, value in EXPOSURE_COLUMNS.items():
        exposures[name] = value
    hdus = [
        fits.PrimaryHDU(header=fits.Header({"SIMULATE": True, "SKYLINES": sky_lines})),
        fits.BinTableHDU(rows["TARGETID", "TARGET_RA", "TARGET_DEC"], name="FIBERMAP"),
        fits.BinTableHDU(exposures, name="EXP_FIBERMAP"),
    ]

    # Arms that overlap share the pixel's weight, so that their coadd is the spectrum again.
    arms_at_pixel = np.zeros(len(WAVE))
    for pixels in ARMS.values():
        arms_at_pixel[pixels] += 1
    diagonals = resolution_matrix().diagonals()
    images = {
        "WAVELENGTH": WAVE,
        "FLUX": np.array([spectrum.flux for spectrum in spectra], np.float32),
        "IVAR": np.array([spectrum.ivar / arms_at_pixel for spectrum in spectra], np.float32),
        "MASK": np.zeros((len(spectra), len(WAVE)), np.int32),
        "RESOLUTION": np.broadcast_to(diagonals, (len(spectra), *diagonals.shape)),
    }
    for arm, pixels in ARMS.items():
        hdus += [fits.ImageHDU(image[..., pixels].copy(), name=f"{arm}_{name}") for name, image in images.items()]
    return fits.HDUList(hdus)
