"""Forests that another code has drawn, in the transmission files that CoLoRe writes and quickquasars reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from lyatoolkit.core.constants import LYA, Array
from lyatoolkit.core.display import progress
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.file_access import FileStamp
from lyatoolkit.core.fitsfile import FITS_SUFFIXES, columns, open_fits
from lyatoolkit.core.provenance import tag
from lyatoolkit.core.resample import pixel_edges
from lyatoolkit.core.sample import first_repeat
from lyatoolkit.io.files import Paths, as_paths, list_files, named

from .matching import Z_RANGE

IMAGES = ("TRANSMISSION", "F_LYA")
FOREST = (1040.0, 1200.0)  # rest Å, over which the mean flux is measured
Z_EDGES = np.arange(1.0, 7.01, 0.05)


class Sightline(NamedTuple):
    """One quasar's transmission, and its thick absorbers as rows of redshift and log₁₀ column density, if known."""

    wave: Array
    transmission: Array
    hcds: Array | None

    def between(self, edges: Array) -> Array:
        """The mean transmission in other pixels. A spline through its integral smooths less than sharing pixels out."""
        from scipy.interpolate import CubicSpline

        own_edges = pixel_edges(self.wave)
        absorbed = CubicSpline(own_edges, np.append(0, np.cumsum((1 - self.transmission) * np.diff(own_edges))))
        return 1 - np.diff(absorbed(np.clip(edges, own_edges[0], own_edges[-1]))) / np.diff(edges)


@dataclass(frozen=True, eq=False, repr=False)
class TransmissionFiles:
    """An index of the quasars in some files that have a forest, and the mean flux that they show."""

    name: str
    files: list[FileStamp]
    places: Array  # a row for each quasar: the number of its file, and its row there
    ids: list[int]
    z: Array
    known_z: Array
    known_flux: Array

    @classmethod
    def of(cls, paths: Paths) -> Self:
        """Read each file once."""
        given = as_paths(paths, "transmissions")
        files, places, ids, redshifts = [], [], [], []
        sums = np.zeros((3, len(Z_EDGES) - 1))
        for number, path in enumerate(progress(list_files(given, FITS_SUFFIXES), "Reading transmissions")):
            files.append(FileStamp.of(path))
            with open_fits(path) as hdus:
                quasars, wave, image = _contents(hdus)
                for row in np.flatnonzero((quasars["Z"] >= Z_RANGE[0]) & (quasars["Z"] <= Z_RANGE[1])):
                    places.append((number, row))
                    ids.append(int(quasars["MOCKID"][row]))
                    redshifts.append(float(quasars["Z"][row]))
                    sums += _flux_sums(wave, image[row], redshifts[-1])
        count, total_z, total_flux = sums[:, sums[0] > 0]
        if not len(count):
            raise LyaError(f"No quasar in {named(given)} has a forest, and a redshift within {Z_RANGE}.")
        if (repeated := first_repeat(ids)) is not None:
            raise LyaError(f"The MOCKID {repeated} is in {named(given)} twice, and nothing may count twice.")
        name = f"the transmissions in {named(given)} {tag(ids, sums)}"
        return cls(name, files, np.array(places), ids, np.array(redshifts), total_z / count, total_flux / count)

    def mean_flux(self, z: Array) -> Array:
        """The files' own mean transmission, in steps of 0.05 in redshift."""
        return np.interp(z, self.known_z, self.known_flux)

    def sightlines(self, positions: Sequence[int]) -> list[Sightline]:
        """Those of some quasars. Each file is opened once."""
        wanted, found = self.places[list(positions)], {}
        for number in np.unique(wanted[:, 0]):
            self.files[number].require_unchanged()
            with open_fits(self.files[number].path) as hdus:
                quasars, wave, image = _contents(hdus)
                dlas = columns(hdus["DLA"]) if "DLA" in hdus else None
                for row in wanted[wanted[:, 0] == number, 1]:
                    hcds = None if dlas is None else _absorbers_of(dlas, quasars["MOCKID"][row])
                    found[number, row] = Sightline(wave, image[row].astype(float), hcds)
        return [found[number, row] for number, row in wanted]

    def __repr__(self) -> str:
        return self.name


def _contents(hdus: Any) -> tuple[dict[str, Array], Array, Array]:
    """A file's table of quasars, its wavelengths, and its transmissions with a row for each quasar."""
    name = next((name for name in IMAGES if name in hdus), None)
    if name is None or "METADATA" not in hdus or "WAVELENGTH" not in hdus:
        raise LyaError("not a transmission file: it needs METADATA, WAVELENGTH, and TRANSMISSION or F_LYA")
    quasars, wave, image = columns(hdus["METADATA"]), hdus["WAVELENGTH"].data.astype(float), hdus[name].data
    if not {"Z", "MOCKID"} <= quasars.keys():
        raise LyaError("its METADATA needs the columns Z and MOCKID")
    shape = (len(quasars["Z"]), len(wave))
    if image.shape not in (shape, shape[::-1]):
        raise LyaError(f"{name} has the shape {image.shape}, for {shape[0]} quasars and {shape[1]} wavelengths")
    return quasars, wave, image if image.shape == shape else image.T


def _flux_sums(wave: Array, transmission: Array, z: float) -> Array:
    """In each step of redshift: the number of forest pixels, and the sums of their redshift and their transmission."""
    if not np.isfinite(transmission).all():
        raise LyaError("a transmission is not finite")
    forest = slice(*np.searchsorted(wave, np.multiply(FOREST, 1 + z)))
    absorber_z = wave[forest] / LYA - 1
    weights = (None, absorber_z, transmission[forest].astype(float))
    return np.array([np.histogram(absorber_z, Z_EDGES, weights=values)[0] for values in weights])


def _absorbers_of(dlas: dict[str, Array], id: int) -> Array:
    if not {"MOCKID", "Z_DLA_RSD", "N_HI_DLA"} <= dlas.keys():
        raise LyaError("its table of DLAs needs the columns MOCKID, Z_DLA_RSD and N_HI_DLA")
    return np.column_stack([dlas["Z_DLA_RSD"], dlas["N_HI_DLA"]])[dlas["MOCKID"] == id].astype(float)
