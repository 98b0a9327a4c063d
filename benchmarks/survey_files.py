"""Simulated files in the shape of DESI DR1: coadds of 1,500 targets with 30 quasars each, and 1.5 million listed.

Usage: python benchmarks/survey_files.py FOLDER [QUASARS], on a disk that has sparse files. Only what an analysis
of the forest can need is written, and the rest reads as zeros, so 100,000 quasars take 20 GB in place of 2 TB.
"""

import sys
from functools import cache, partial
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.table import Table

import lyatoolkit as lya
from lyatoolkit.core.fits_structure import padding
from lyatoolkit.mocks.desi_files import ARMS
from lyatoolkit.mocks.spectrograph import WAVE, resolution_matrix

TARGETS, QUASARS_IN_A_FILE, LISTED = 1500, 30, 1_500_000
OTHER_IDS, UNOBSERVED_IDS = 10**15, 10**16
JITTER = 1e-3  # real resolution matrices differ from pixel to pixel, so they hardly compress


def table_of(columns, others):
    """A table with so many other columns, which no step needs."""
    count = len(next(iter(columns.values())))
    kinds = [(name, np.asarray(values).dtype.newbyteorder(">")) for name, values in columns.items()]
    table = np.zeros(count, kinds + [(f"OTHER_{number}", ">f4") for number in range(others)])
    for name, values in columns.items():
        table[name] = values
    return table


@cache
def header_of(name, shape, dtype):
    kind = fits.BinTableHDU if dtype.names else fits.ImageHDU
    return kind(np.zeros(shape, dtype), name=name).header.tostring().encode()


def write_whole(file, name, values):
    file.write(header_of(name, values.shape, values.dtype) + values.tobytes() + bytes(padding(values.nbytes)))


def write_rows(file, name, shape, dtype, rows):
    """An image of which only some rows are on the disk."""
    file.write(header_of(name, shape, np.dtype(dtype)))
    start, row_bytes = file.tell(), 4 * np.prod(shape[1:])
    for row, values in rows.items():
        file.seek(start + row * row_bytes)
        file.write(values.astype(dtype).tobytes())
    file.seek(start + shape[0] * row_bytes + padding(shape[0] * row_bytes))


def write_coadd(folder, quasars):
    number = quasars[0].id % 10**9 // QUASARS_IN_A_FILE
    rng = np.random.default_rng(number)
    by_row = dict(zip(np.sort(rng.choice(TARGETS, len(quasars), replace=False)), quasars, strict=True))
    ids = OTHER_IDS + TARGETS * number + np.arange(TARGETS)
    ids[list(by_row)] = [quasar.id for quasar in quasars]
    targets = {"TARGETID": ids, "TARGET_RA": rng.uniform(0, 360, TARGETS), "TARGET_DEC": np.zeros(TARGETS)}
    exposures = {"TARGETID": np.tile(ids, 2), "PETAL_LOC": np.zeros(2 * TARGETS, np.int16)}
    arms_at_pixel = np.bincount(np.r_[tuple(ARMS.values())])
    diagonals = resolution_matrix().diagonals()

    path = folder / f"healpix/{number // 100}/coadd-main-dark-{number:05}.fits"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(fits.PrimaryHDU(header=fits.Header({"SIMULATE": True})).header.tostring().encode())
        write_whole(file, "FIBERMAP", table_of(targets, others=67))
        write_whole(file, "EXP_FIBERMAP", table_of(exposures, others=24))
        for arm, pixels in ARMS.items():
            wave, matrix = WAVE[pixels], diagonals[:, pixels]
            write_whole(file, f"{arm}_WAVELENGTH", wave.astype(">f8"))
            flux = {row: one.flux[pixels] for row, one in by_row.items()}
            ivar = {row: (one.ivar / arms_at_pixel)[pixels] for row, one in by_row.items()}
            resolution = {
                row: matrix * (1 + JITTER * rng.standard_normal(matrix.shape, np.float32))
                for row, one in by_row.items()
                if wave[0] < 1220 * (1 + one.z)
            }
            write_rows(file, f"{arm}_FLUX", (TARGETS, len(wave)), ">f4", flux)
            write_rows(file, f"{arm}_IVAR", (TARGETS, len(wave)), ">f4", ivar)
            write_rows(file, f"{arm}_MASK", (TARGETS, len(wave)), ">i4", {})
            write_rows(file, f"{arm}_RESOLUTION", (TARGETS, *matrix.shape), ">f4", resolution)
        file.truncate()
    return [quasar.z for quasar in quasars]


def write_survey(folder, count):
    mocks = lya.mock_survey(count, seed=3, forest="DESI").rebatched(range(0, count, QUASARS_IN_A_FILE))
    redshifts = np.concatenate(list(mocks.map(partial(write_coadd, folder), "Writing")))
    rng = np.random.default_rng(0)
    catalog = Table({"TARGETID": np.append(mocks.ids, UNOBSERVED_IDS + np.arange(LISTED - count))})
    catalog["Z"] = np.append(redshifts, rng.uniform(0.5, 2.1, LISTED - count))
    catalog["TARGET_RA"], catalog["TARGET_DEC"] = rng.uniform(0, 360, LISTED), rng.uniform(-20, 80, LISTED)
    catalog["ZWARN"], catalog["LASTNIGHT"], catalog["SURVEY"], catalog["PROGRAM"] = 0, 20210101, "main", "dark"
    Table(table_of(catalog.columns, others=30)[rng.permutation(LISTED)]).write(folder / "zcat.fits", overwrite=True)


if __name__ == "__main__":
    import survey_files  # so that workers can import the cached function

    survey_files.write_survey(Path(sys.argv[1]), int([*sys.argv, 100_000][2]))
