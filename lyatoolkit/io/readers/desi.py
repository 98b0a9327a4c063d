"""DESI coadd and spectra files, and quickquasars mocks."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io.fits import HDUList

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array, Id
from lyatoolkit.core.errors import LyaError, Unusable
from lyatoolkit.core.fitsfile import columns, image_rows, open_fits
from lyatoolkit.core.halves import with_exposures
from lyatoolkit.core.resample import coadd
from lyatoolkit.core.units import SURVEY_UNIT
from lyatoolkit.io.positions import is_position
from lyatoolkit.io.products import Level, Product
from lyatoolkit.io.target import Pixels, Target, checksum_of
from lyatoolkit.physics.dust import is_reddening

from .arms import Arm, join_arms

COADD, EXPOSURES = Product(Level.SUM), Product(Level.EXPOSURE)  # only a coadd has had its cosmic rays clipped


def recognises(hdus: HDUList) -> bool:
    """Whether the file has the flux of any of DESI's arms."""
    return bool(_arm_names(_by_name(hdus)))


def targets(hdus: HDUList, path: Path) -> list[Target]:
    """The file's objects. Rows that share a TARGETID are exposures of one."""
    common = {"instrument": "DESI", "simulated": _is_simulated(hdus), "flux_unit": SURVEY_UNIT}
    if "SKYLINES" in hdus[0].header:
        common["sky_lines"] = hdus[0].header["SKYLINES"]
    if "FIBERMAP" not in hdus:
        first_arm = _arm_names(_by_name(hdus))[0]
        count = hdus[f"{first_arm}_FLUX"].shape[0]
        return [Target(f"{path.stem}-{row}", facts=common, rows=(row,)) for row in range(count)]

    fibermap = columns(hdus["FIBERMAP"])
    rows_by_id = defaultdict(list)
    for row, id in enumerate(fibermap["TARGETID"]):
        rows_by_id[arguments.object_id(id)].append(row)
    redshifts = _pipeline_redshifts(path)
    own_facts = _fibermap_facts(fibermap)
    petals = _petals(columns(hdus["EXP_FIBERMAP"]) if "EXP_FIBERMAP" in hdus else fibermap)
    product = EXPOSURES if path.name.startswith("spectra-") or "EXPID" in fibermap else COADD
    found = []
    for id, rows in rows_by_id.items():
        facts = common | own_facts[rows[0]] | redshifts.get(id, {})
        if len(petals[id]) == 1:
            (facts["spectrograph"],) = petals[id]
        found.append(Target(id, keys={"targetid": id}, facts=facts, rows=tuple(rows), product=product))
    return found


def pixels(hdus: HDUList, path: Path, wanted: Sequence[Target], halves: bool) -> list[Pixels]:
    """Each wanted target's spectrum, with its arms and exposures joined, and if asked with any `halves`."""
    rows = list(chain.from_iterable(target.rows for target in wanted))
    extensions = _by_name(hdus)
    arms = [_read_arm(extensions, name, rows) for name in _arm_names(extensions)]
    arms.sort(key=lambda arm: arm.wave[0])
    exposures = join_arms(arms, sampled=_is_simulated(hdus))
    grids_checksum = checksum_of(arm.wave for arm in arms)

    found, start = [], 0
    for target in wanted:
        own = slice(start, start + len(target.rows))
        spectrum = coadd(exposures[own])
        if halves:
            with suppress(Unusable):
                spectrum = with_exposures(spectrum, exposures[own])
        found.append(Pixels(spectrum, _checksum(arms, own, grids_checksum)))
        start = own.stop
    return found


def _fibermap_facts(fibermap: Mapping[str, Array]) -> list[dict[str, float]]:
    """Each row's reddening and position, where it has them."""
    unknown = np.full(len(fibermap["TARGETID"]), np.nan)
    ebv, ra, dec = (fibermap.get(name, unknown).astype(float) for name in ("EBV", "TARGET_RA", "TARGET_DEC"))
    facts: list[dict[str, float]] = [{} for _ in unknown]
    for row in np.flatnonzero(is_reddening(ebv)):
        facts[row]["ebv"] = ebv.item(row)
    for row in np.flatnonzero(is_position(ra, dec)):
        facts[row] |= {"ra": ra.item(row), "dec": dec.item(row)}
    return facts


def _petals(fibermap: Mapping[str, Array]) -> defaultdict[Id, set[int]]:
    """The petals that each target's exposures were taken with. Each feeds one spectrograph."""
    petals = defaultdict(set)
    if "PETAL_LOC" in fibermap:
        for id, petal in zip(fibermap["TARGETID"].tolist(), fibermap["PETAL_LOC"].tolist(), strict=True):
            if petal >= 0:
                petals[id].add(petal)
    return petals


def _read_arm(extensions: Mapping[str, Any], name: str, rows: list[int]) -> Arm:
    if f"{name}_IVAR" not in extensions or f"{name}_WAVELENGTH" not in extensions:
        raise LyaError(f"arm {name} lacks its IVAR or WAVELENGTH; the file may be truncated")
    flux = image_rows(extensions[f"{name}_FLUX"], rows)
    ivar = image_rows(extensions[f"{name}_IVAR"], rows)
    if f"{name}_MASK" in extensions:
        ivar = np.where(image_rows(extensions[f"{name}_MASK"], rows) == 0, ivar, 0)
    diagonals = None
    if f"{name}_RESOLUTION" in extensions:
        diagonals = image_rows(extensions[f"{name}_RESOLUTION"], rows)
    return Arm(extensions[f"{name}_WAVELENGTH"].data.astype(float), flux, ivar, diagonals)


def _checksum(arms: Sequence[Arm], rows: slice, start: int) -> int:
    """A checksum of some rows. The main diagonal stands for the resolution matrix, which is most of a file."""
    arrays = []
    for arm in arms:
        arrays += [arm.flux[rows], arm.ivar[rows]]
        if arm.diagonals is not None:
            arrays.append(arm.diagonals[rows, arm.diagonals.shape[1] // 2])
    return checksum_of(arrays, start)


def _by_name(hdus: HDUList) -> dict[str, Any]:
    """The first extension of each name. astropy's own look-up goes through all the headers every time."""
    extensions: dict[str, Any] = {}
    for hdu in hdus:
        extensions.setdefault(hdu.name, hdu)
    return extensions


def _arm_names(extensions: Mapping[str, Any]) -> list[str]:
    """B, R and Z, or BRZ where they are joined already."""
    return [name.removesuffix("_FLUX") for name in extensions if re.fullmatch(r"[BRZ]+_FLUX", name)]


def _is_simulated(hdus: HDUList) -> bool:
    """Whether the header says so, or lists desisim among the packages that made the file."""
    header = hdus[0].header
    return header.get("SIMULATE") is True or "desisim" in header["DEPNAM*"].values()


def _pipeline_redshifts(path: Path) -> dict[Id, dict[str, float]]:
    """Each target's redshift and its warning, from the redrock- or zbest- file that DESI keeps beside the spectra."""
    ending = path.name.partition("-")[2].removesuffix(".gz")
    for name in (f"redrock-{ending}", f"redrock-{ending}.gz", f"zbest-{ending}", f"zbest-{ending}.gz"):
        if path.with_name(name).is_file():
            with open_fits(path.with_name(name)) as hdus:
                table = columns(hdus[1])
                rows = zip(table["TARGETID"].tolist(), table["Z"].tolist(), table["ZWARN"].tolist(), strict=True)
                return {id: {"z": z, "zwarn": warning} for id, z, warning in rows}
    return {}
