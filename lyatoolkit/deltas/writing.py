"""Writing deltas in picca's table layout: for ourselves, for picca, and for lyspeq."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from lyatoolkit.core.constants import LYA, Array, FilePath, Settings
from lyatoolkit.core.errors import Dropped, LyaError, Unusable
from lyatoolkit.core.fits_structure import padding
from lyatoolkit.core.fits_writing import binary_table
from lyatoolkit.core.grids import RegularGrid, pixel_velocity, regular_grid
from lyatoolkit.core.resolution import GaussianResolution, ResolutionMatrix
from lyatoolkit.core.sample import Sample
from lyatoolkit.core.scratch import clear_abandoned, temporary_folder
from lyatoolkit.core.storage import replacing, result_header, writing

from .forest import Forest
from .layouts import HALVES

PER_FILE = 500
OURSELVES = "lyatoolkit"


def write_deltas(deltas: Sample[Forest], path: FilePath) -> None:
    """One file, from which every forest comes back as it was."""
    _write_file(path, deltas.settings, _tables(deltas, OURSELVES), deltas.dropped)


def export_deltas(deltas: Sample[Forest], folder: Path, code: str) -> None:
    """A folder of files for "picca" or "lyspeq", with whatever else that `code` looks for."""
    clear_abandoned(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise LyaError(f"{folder} is not empty: give a new folder, so that no deltas are replaced or mixed in.")
    # The deltas appear last and all at once, so that a killed export cannot be read as a smaller sample.
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with temporary_folder(folder) as hidden:
            _export(deltas, hidden, code)
            for part in sorted(hidden.iterdir(), key=lambda part: part.name == "Delta"):
                part.rename(folder / part.name)
    except OSError as error:
        raise LyaError(f"{folder}: cannot be written ({error.strerror or error})") from error


def _export(deltas: Sample[Forest], folder: Path, code: str) -> None:
    tables = _tables(deltas, code)
    extensions = []
    for number, start in enumerate(range(0, len(deltas), PER_FILE)):
        name, count = f"delta-{number}.fits", min(PER_FILE, len(deltas) - start)
        _write_file(folder / "Delta" / name, deltas.settings, islice(tables, count))
        extensions += [f"{name}[{extension}]" for extension in range(1, count + 1)]

    if code == "lyspeq":
        with replacing(folder / "file_list.txt") as temporary:
            temporary.write_text("\n".join([str(len(extensions)), *extensions, ""]))
    else:  # picca_cf projects out as many terms as the continuum fit had
        fit_order = fits.ImageHDU(header=fits.Header({"FITORDER": 1}), name="FIT_METADATA")
        with replacing(folder / "Log" / "delta_attributes.fits.gz") as temporary:
            fits.HDUList([fits.PrimaryHDU(), fit_order]).writeto(temporary)


def _write_file(path: FilePath, settings: Settings, tables: Iterable[bytes], dropped: Sequence[Dropped] = ()) -> None:
    """The drops are the primary HDU's data, as JSON, since picca takes every extension for a forest."""
    listed = json.dumps(list(dropped)).encode() if dropped else b""
    header = fits.PrimaryHDU(np.frombuffer(listed, "u1") if listed else None, result_header("deltas", settings)).header
    header.set("EXTEND", True, after="NAXIS1" if listed else "NAXIS")
    with writing(path) as file:
        file.write(header.tostring().encode() + listed + bytes(padding(len(listed))))
        file.writelines(tables)


def _tables(deltas: Sample[Forest], code: str) -> Iterator[bytes]:
    forests = chain.from_iterable(deltas.batches("Writing deltas"))
    for number, forest in enumerate(forests):
        grid = _grid_of(forest)
        data = _columns(forest, grid, blinded=bool(deltas.blinding), wrapped=code == OURSELVES)
        keywords = _identity(forest, number) | _grid_keywords(forest, grid) | _resolution_keywords(forest, grid)
        keywords["BLINDING"] = deltas.blinding or "none"
        if forest.noise_known:
            keywords["MEANSNR"] = forest.snr
        if code == OURSELVES and "RESOMAT" in data:
            keywords["RESOWRAP"] = True
        if code == "picca":  # it takes a missing row as masked and a present one as good; lyspeq needs every row
            data = {name: values[forest.ivar > 0] for name, values in data.items()}
        yield binary_table(data, keywords)


def _grid_of(forest: Forest) -> RegularGrid:
    """The forest's regular grid. One that has none is written in Å, with its smallest step."""
    pixels = np.arange(len(forest.wave))
    if len(pixels) < 2:
        return RegularGrid(pixels, step=1.0, logarithmic=False)
    try:
        return regular_grid(forest.wave)
    except Unusable:
        return RegularGrid(pixels, step=np.diff(forest.wave).min(), logarithmic=False)


def _columns(forest: Forest, grid: RegularGrid, blinded: bool, wrapped: bool) -> dict[str, Array]:
    data = {"LOGLAM": np.log10(forest.wave)} if grid.logarithmic else {"LAMBDA": forest.wave}
    data["DELTA_BLIND" if blinded else "DELTA"] = forest.delta
    data["WEIGHT"] = forest.weight
    if forest.noise_known:
        data["IVAR"] = forest.ivar
    if forest.difference is not None:
        data["DIFF"] = forest.difference
    if forest.halves is not None:
        data |= dict(zip(HALVES, forest.halves.reshape(len(HALVES), -1), strict=True))
    if forest.continuum is not None:
        if forest.continuum.shape != forest.wave.shape:
            raise LyaError(f"The continuum of {forest.id!r} is not on its wavelengths.")
        data["CONT"] = forest.continuum
    if isinstance(forest.resolution, ResolutionMatrix):
        data["RESOMAT"] = forest.resolution.diagonals(wrapped).T
    elif isinstance(forest.resolution, GaussianResolution):
        data["RESO"] = forest.resolution.sigma
    return data


def _identity(forest: Forest, number: int) -> dict[str, Any]:
    """The other codes need an integer id, so a text id travels beside the forest's `number`."""
    id = number if isinstance(forest.id, str) else forest.id
    keywords: dict[str, Any] = {"LOS_ID": id, "TARGETID": id}
    if isinstance(forest.id, str):
        keywords["LYAID"] = json.dumps(forest.id)
    if forest.arm:
        keywords["EXTNAME"] = f"{id}-{forest.arm}"
    if forest.spectrograph is not None:
        keywords["SPECGRPH"] = forest.spectrograph
    return keywords | {"Z": forest.z, "RA": np.radians(forest.ra), "DEC": np.radians(forest.dec)}


def _grid_keywords(forest: Forest, grid: RegularGrid) -> dict[str, Any]:
    keywords = {"MEANZ": forest.wave.mean() / LYA - 1}
    if grid.logarithmic:
        return keywords | {"HIERARCH WAVE_SOLUTION": "log", "HIERARCH DELTA_LOG_LAMBDA": grid.step / np.log(10)}
    return keywords | {"HIERARCH WAVE_SOLUTION": "lin", "HIERARCH DELTA_LAMBDA": grid.step}


def _resolution_keywords(forest: Forest, grid: RegularGrid) -> dict[str, Any]:
    """The mean Gaussian width, in km/s and in pixels."""
    if forest.resolution is None:
        return {}
    pixel = pixel_velocity(grid.step, forest.wave.mean(), grid.logarithmic)
    keywords: dict[str, Any] = {}
    if isinstance(forest.resolution, ResolutionMatrix):
        kernel = forest.resolution.rows.sum(axis=0)
        sigma = pixel * kernel.sum() / kernel.max() / np.sqrt(2 * np.pi)  # of a Gaussian with that area and height
        keywords["SAMPLED"] = forest.resolution.sampled
    else:
        sigma = forest.resolution.sigma.mean()
    return keywords | {"MEANRESO": sigma, "HIERARCH MEANRESO_PIX": sigma / pixel}
