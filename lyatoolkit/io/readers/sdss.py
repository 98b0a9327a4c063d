"""The `spec-` files of SDSS, BOSS, eBOSS and SDSS-V."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from lyatoolkit.core.constants import C_KMS, Array, Id
from lyatoolkit.core.errors import Unusable
from lyatoolkit.core.fits_extension import Extension
from lyatoolkit.core.halves import with_exposures
from lyatoolkit.core.resolution import GaussianResolution
from lyatoolkit.core.sample import plate_key
from lyatoolkit.core.spectrum import Spectrum
from lyatoolkit.core.units import SURVEY_UNIT
from lyatoolkit.io.names import file_stem
from lyatoolkit.io.positions import is_position
from lyatoolkit.io.survey_columns import SDSS_FATAL_WARNINGS
from lyatoolkit.io.target import Pixels, Target, checksum_of
from lyatoolkit.physics.dust import is_reddening, reddening_from_sdss

LOG_STEP = 1e-4  # in log₁₀ λ, from one pixel to the next
PIXEL = LOG_STEP * np.log(10) * C_KMS  # km/s, the unit of WDISP

# The bits of AND_MASK that spoil a pixel. The others describe the whole fibre, or are already in the errors.
SPOILING_BITS = {"NEARBADPIXEL": 16, "LOWFLAT": 17, "FULLREJECT": 18, "NODATA": 24, "COMBINEREJ": 25}
BAD_BITS = sum(2**bit for bit in SPOILING_BITS.values())

BOSS_BEGAN = 55_025  # MJD
LAST_FIBRE = 1000  # a larger number in a file's name is SDSS-V's CATALOGID
_IDS = {"thing_id": "THING_ID", "sdss_id": "SDSS_ID", "catalogid": "CATALOGID"}  # the most lasting first
_POSITIONS = (("PLUG_RA", "PLUG_DEC"), ("RACAT", "DECCAT"), ("FIBER_RA", "FIBER_DEC"))
_PIXEL_COLUMNS = ("LOGLAM", "FLUX", "IVAR", "AND_MASK", "WDISP")
_SUMMARY_COLUMNS = {
    *_IDS.values(), *chain(*_POSITIONS), "PLATE", "MJD", "FIBERID", "Z", "ZWARNING", "EXTINCTION", "SFD_EBV", "EBV",
}  # fmt: skip


def recognises(hdus: list[Extension]) -> bool:
    """Whether the file's first extension is a table with SDSS's columns."""
    return len(hdus) > 1 and not hdus[1].is_image and {"LOGLAM", "FLUX", "IVAR"} <= hdus[1].units().keys()


def targets(hdus: list[Extension], path: Path, without: Array) -> list[Target]:
    """The file's one object. Its id is its THING_ID, SDSS_ID or CATALOGID, else its plate, MJD and fibre."""
    has_summary = len(hdus) > 2 and not hdus[2].is_image and hdus[2].header["NAXIS2"] > 0
    summary = {name: values[0] for name, values in hdus[2].columns(_SUMMARY_COLUMNS).items()} if has_summary else {}
    keys: dict[str, Id] = {kind: int(summary[name]) for kind, name in _IDS.items() if summary.get(name, 0) > 0}
    in_name = re.match(r"spec-(\w+)-(\d+)-(\d+)", path.name)
    if in_name and int(in_name[3]) > LAST_FIBRE:
        keys.setdefault("catalogid", int(in_name[3]))
    elif {"PLATE", "MJD", "FIBERID"} <= summary.keys():
        keys["plate_mjd_fibre"] = plate_key(summary["PLATE"], summary["MJD"], summary["FIBERID"])
    elif in_name and in_name[1].isdigit():
        keys["plate_mjd_fibre"] = plate_key(plate=int(in_name[1]), mjd=int(in_name[2]), fibre=int(in_name[3]))
    id = next(iter(keys.values()), file_stem(path))
    return [Target(id, keys, _facts(summary), named_after_file=not keys)]


def pixels(hdus: list[Extension], wanted: Sequence[Target], halves: bool, resolved_up_to: float) -> list[Pixels]:
    """The file's one spectrum, with a Gaussian resolution if it has WDISP, and if asked with any `halves`."""
    data = hdus[1].columns(_PIXEL_COLUMNS)
    wave = 10 ** data["LOGLAM"].astype(float)
    ivar = np.where(data.get("AND_MASK", 0) & BAD_BITS, 0, data["IVAR"])
    resolution = _resolution(wave, data["WDISP"]) if "WDISP" in data else None
    checksum = checksum_of(data[name] for name in _PIXEL_COLUMNS if name in data)
    spectrum = Spectrum(wave, data["FLUX"], ivar, resolution=resolution)
    if halves:
        exposures = _exposures(hdus)
        checksum = checksum_of((exposure.flux for exposure in exposures), checksum)
        with suppress(Unusable):
            spectrum = with_exposures(spectrum, exposures)
    return [Pixels(spectrum, checksum)]


def spectrograph_of(fibre: int, mjd: int) -> int:
    """The first spectrograph took the first half of a plate's fibres, of which there were 640 until BOSS had 1,000."""
    return 1 if fibre <= (500 if mjd > BOSS_BEGAN else 320) else 2


def _exposures(hdus: list[Extension]) -> list[Spectrum]:
    """Each camera's single exposures, which follow the coadd and its tables in a full file, on pixels of their own."""
    exposures = []
    for hdu in hdus[2:]:
        if not hdu.is_image and {"LOGLAM", "FLUX", "IVAR"} <= hdu.units().keys():
            data = hdu.columns()
            wave, rows = np.unique(10 ** data["LOGLAM"].astype(float), return_index=True)
            ivar = np.where(data.get("MASK", 0) & BAD_BITS, 0, data["IVAR"])
            if len(wave) > 1:
                exposures.append(Spectrum(wave, data["FLUX"][rows], ivar[rows]))
    return exposures


def _resolution(wave: Array, width: Array) -> GaussianResolution | None:
    """The resolution from the line-spread function's σ in pixels, which is 0 where it is unknown."""
    known = width > 0
    return GaussianResolution(PIXEL * np.interp(wave, wave[known], width[known])) if known.any() else None


def _facts(summary: dict[str, Any]) -> dict[str, Any]:
    """What the object's row of spAll says of it, without its fillers."""
    facts: dict[str, Any] = {"instrument": "SDSS", "flux_unit": SURVEY_UNIT}
    if "Z" in summary:
        facts |= {"z": float(summary["Z"]), "zwarn": int(summary.get("ZWARNING", 0)) & SDSS_FATAL_WARNINGS}
    if 0 < summary.get("FIBERID", 0) <= LAST_FIBRE and "MJD" in summary:
        facts["spectrograph"] = spectrograph_of(summary["FIBERID"], summary["MJD"])
    for ra, dec in reversed(_POSITIONS):
        if ra in summary and is_position(summary[ra], summary[dec]):
            facts |= {"ra": float(summary[ra]), "dec": float(summary[dec])}
    from_bands = reddening_from_sdss(summary["EXTINCTION"]) if "EXTINCTION" in summary else np.nan
    for ebv in (from_bands, summary.get("SFD_EBV", np.nan), summary.get("EBV", np.nan)):
        if is_reddening(ebv):
            facts["ebv"] = float(ebv)
    return facts
