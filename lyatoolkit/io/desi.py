"""DESI coadd and spectra files, and quickquasars mocks."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from astropy.io.fits import HDUList

from ..errors import LyaError
from ..resample import coadd
from ..resolution import ResolutionMatrix
from ..spectrum import Spectrum, as_id
from .fitsfile import columns, open_fits
from .target import Target

_FIBERMAP_FACTS = {"EBV": "ebv", "TARGET_RA": "ra", "TARGET_DEC": "dec"}


def recognises(hdus: HDUList) -> bool:
    return bool(_arms(hdus))


def targets(hdus: HDUList, path: Path) -> list[Target]:
    """Rows that share a TARGETID are exposures of one target."""
    common = {"instrument": "DESI", "simulated": _is_simulated(hdus)}
    if "FIBERMAP" not in hdus:
        count = hdus[f"{_arms(hdus)[0]}_FLUX"].shape[0]
        return [Target(f"{path.stem}-{row}", {}, common, (row,)) for row in range(count)]
    fibermap = columns(hdus["FIBERMAP"])
    rows = defaultdict(list)
    for row, id in enumerate(fibermap["TARGETID"]):
        rows[as_id(id)].append(row)
    redshifts = _pipeline_redshifts(path)
    found = []
    for id, own in rows.items():
        facts = {fact: float(fibermap[name][own[0]]) for name, fact in _FIBERMAP_FACTS.items() if name in fibermap}
        found.append(Target(id, {"targetid": id}, common | facts | redshifts.get(id, {}), tuple(own)))
    return found


def pixels(hdus: HDUList, path: Path, wanted: Sequence[Target]) -> list[Spectrum]:
    sampled = _is_simulated(hdus)
    arms = []
    for arm in _arms(hdus):
        if f"{arm}_IVAR" not in hdus or f"{arm}_WAVELENGTH" not in hdus:
            raise LyaError(f"arm {arm} lacks its IVAR or WAVELENGTH; the file may be truncated")
        parts = {
            name: hdus[f"{arm}_{name}"] for name in ("FLUX", "IVAR", "MASK", "RESOLUTION") if f"{arm}_{name}" in hdus
        }
        arms.append((hdus[f"{arm}_WAVELENGTH"].data.astype(float), parts))

    def exposure(row: int) -> list[Spectrum]:
        spectra = []
        for wave, parts in arms:
            data = {name: hdu.section[row] for name, hdu in parts.items()}
            matrix = ResolutionMatrix.from_diagonals(data["RESOLUTION"], sampled) if "RESOLUTION" in data else None
            ivar = np.where(data.get("MASK", 0) == 0, data["IVAR"], 0)
            spectra.append(Spectrum(wave, data["FLUX"], ivar, resolution=matrix))
        return spectra

    return [coadd([arm for row in target.rows for arm in exposure(row)]) for target in wanted]


def _arms(hdus: HDUList) -> list[str]:
    return [match[1] for hdu in hdus if (match := re.fullmatch(r"([BRZ]+)_FLUX", hdu.name))]


def _is_simulated(hdus: HDUList) -> bool:
    return any(value == "desisim" for value in hdus[0].header["DEPNAM*"].values())


def _pipeline_redshifts(path: Path) -> dict[object, dict[str, float]]:
    """From the redrock- or zbest- file that DESI keeps beside each spectrum file."""
    suffix = path.name.partition("-")[2].removesuffix(".gz")
    for name in (f"{prefix}-{suffix}{packed}" for prefix in ("redrock", "zbest") for packed in ("", ".gz")):
        if path.with_name(name).is_file():
            with open_fits(path.with_name(name)) as hdus:
                table = columns(hdus[1])
                rows = zip(*(table[key].tolist() for key in ("TARGETID", "Z", "ZWARN")), strict=True)
                return {id: {"z": z, "zwarn": warning} for id, z, warning in rows}
    return {}
