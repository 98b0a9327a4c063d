"""DESI coadd and spectra files, and quickquasars mocks."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array, Id
from lyatoolkit.core.errors import LyaError, Unusable
from lyatoolkit.core.fits_extension import Extension, by_name
from lyatoolkit.core.fits_structure import extensions_in
from lyatoolkit.core.fitsfile import open_bytes
from lyatoolkit.core.halves import with_exposures
from lyatoolkit.core.resample import coadd
from lyatoolkit.core.units import SURVEY_UNIT
from lyatoolkit.io.positions import is_position
from lyatoolkit.io.products import Level, Product
from lyatoolkit.io.target import Pixels, Target, checksum_of
from lyatoolkit.physics.dust import is_reddening

from .arms import Arm, join_arms

COADD, EXPOSURES = Product(Level.SUM), Product(Level.EXPOSURE)  # only a coadd has had its cosmic rays clipped
FIBERMAP_COLUMNS = {"TARGETID", "EBV", "TARGET_RA", "TARGET_DEC", "PETAL_LOC", "EXPID"}
ARM_MARGIN = 10  # Å before an arm's first pixel, from which its resolution is needed
MOST_DEPENDENCIES = 100  # that a header can list


def recognises(hdus: list[Extension]) -> bool:
    """Whether the file has the flux of any of DESI's arms."""
    return bool(_arm_names(by_name(hdus)))


def targetids(hdus: list[Extension]) -> Array:
    """Each TARGETID once, or none unless they are integers."""
    fibermap = by_name(hdus).get("FIBERMAP")
    ids = np.empty(0) if fibermap is None else fibermap.columns({"TARGETID"})["TARGETID"]
    return ids[np.sort(np.unique(ids, return_index=True)[1])].astype(np.int64) if ids.dtype.kind == "i" else ids[:0]


def targets(hdus: list[Extension], path: Path, without: Array) -> list[Target]:
    """The file's objects, `without` some TARGETIDs. Rows that share one are exposures of one object."""
    named = by_name(hdus)
    common = {"instrument": "DESI", "simulated": _is_simulated(hdus), "flux_unit": SURVEY_UNIT}
    if "SKYLINES" in hdus[0].header:
        common["sky_lines"] = hdus[0].header["SKYLINES"]
    if "FIBERMAP" not in named:
        count = named[f"{_arm_names(named)[0]}_FLUX"].shape[0]
        return [Target(f"{path.stem}-{row}", facts=common, rows=(row,)) for row in range(count)]

    fibermap = _columns(named["FIBERMAP"], FIBERMAP_COLUMNS, without)
    places_by_id = defaultdict(list)
    for place, id in enumerate(fibermap["TARGETID"]):
        places_by_id[arguments.object_id(id)].append(place)
    redshifts = _pipeline_redshifts(path, without)
    own_facts = _fibermap_facts(fibermap)
    petals = _petals(_columns(named.get("EXP_FIBERMAP", named["FIBERMAP"]), {"TARGETID", "PETAL_LOC"}, without))
    product = EXPOSURES if path.name.startswith("spectra-") or "EXPID" in fibermap else COADD
    found = []
    for id, places in places_by_id.items():
        rows = tuple(fibermap["row"][places].tolist())
        facts = common | own_facts[places[0]] | redshifts.get(id, {})
        if len(petals[id]) == 1:
            (facts["spectrograph"],) = petals[id]
        found.append(Target(id, keys={"targetid": id}, facts=facts, rows=rows, product=product))
    return found


def pixels(hdus: list[Extension], wanted: Sequence[Target], halves: bool, resolved_up_to: float) -> list[Pixels]:
    """Each wanted target's spectrum, with its arms and exposures joined, and if asked with any `halves`.

    An arm's resolution is read only for the targets that need it, which is up to a rest wavelength in Å.
    """
    rows = list(chain.from_iterable(target.rows for target in wanted))
    reddest = [resolved_up_to * (1 + target.facts.get("z", 0)) for target in wanted for _ in target.rows]
    extensions = by_name(hdus)
    arms = [_read_arm(extensions, name, rows, reddest) for name in _arm_names(extensions)]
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


def _columns(table: Extension, names: set[str], without: Array) -> dict[str, Array]:
    """Some columns of a table, `without` the rows of some TARGETIDs. "row" has the number of each that is left."""
    found = table.columns(names)
    rows = np.flatnonzero(~np.isin(found["TARGETID"], without))
    return {name: values[rows] for name, values in found.items()} | {"row": rows}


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


def _read_arm(extensions: Mapping[str, Extension], name: str, rows: list[int], reddest: list[float]) -> Arm:
    """`reddest` is, for each row, the wavelength beyond which its resolution is not needed."""
    if f"{name}_IVAR" not in extensions or f"{name}_WAVELENGTH" not in extensions:
        raise LyaError(f"arm {name} lacks its IVAR or WAVELENGTH; the file may be truncated")
    wave = extensions[f"{name}_WAVELENGTH"].image().astype(float)
    flux, ivar = extensions[f"{name}_FLUX"].rows(rows), extensions[f"{name}_IVAR"].rows(rows)
    if f"{name}_MASK" in extensions:
        ivar[extensions[f"{name}_MASK"].rows(rows) != 0] = 0
    matrices = extensions.get(f"{name}_RESOLUTION")
    if matrices is None:
        return Arm(wave, flux, ivar, None, None)
    unknown = np.broadcast_to(np.float32(0), matrices.shape[1:])
    is_needless = wave[0] - ARM_MARGIN > np.array(reddest)
    diagonals = [unknown if skip else matrices.rows([row])[0] for row, skip in zip(rows, is_needless, strict=True)]
    return Arm(wave, flux, ivar, diagonals, matrices.rows(rows, within=matrices.shape[1] // 2))


def _checksum(arms: Sequence[Arm], rows: slice, start: int) -> int:
    """A checksum of some rows. The main diagonal stands for the resolution matrix, which is most of a file."""
    arrays = []
    for arm in arms:
        arrays += [arm.flux[rows], arm.ivar[rows]]
        if arm.main_diagonals is not None:
            arrays.append(arm.main_diagonals[rows])
    return checksum_of(arrays, start)


def _arm_names(extensions: Mapping[str, Extension]) -> list[str]:
    """B, R and Z, or BRZ where they are joined already."""
    return [name.removesuffix("_FLUX") for name in extensions if re.fullmatch(r"[BRZ]+_FLUX", name)]


def _is_simulated(hdus: list[Extension]) -> bool:
    """Whether the header says so, or lists desisim among the packages that made the file."""
    header = hdus[0].header
    packages = (header.get(f"DEPNAM{number:02}") for number in range(MOST_DEPENDENCIES))
    return header.get("SIMULATE") is True or "desisim" in packages


def _pipeline_redshifts(path: Path, without: Array) -> dict[Id, dict[str, float]]:
    """Each target's redshift and its warning, from the redrock- or zbest- file that DESI keeps beside the spectra."""
    ending = path.name.partition("-")[2].removesuffix(".gz")
    for name in (f"redrock-{ending}", f"redrock-{ending}.gz", f"zbest-{ending}", f"zbest-{ending}.gz"):
        if path.with_name(name).is_file():
            with open_bytes(path.with_name(name)) as file:
                table = _columns(list(extensions_in(file))[1], {"TARGETID", "Z", "ZWARN"}, without)
                rows = zip(table["TARGETID"].tolist(), table["Z"].tolist(), table["ZWARN"].tolist(), strict=True)
                return {id: {"z": z, "zwarn": warning} for id, z, warning in rows}
    return {}
