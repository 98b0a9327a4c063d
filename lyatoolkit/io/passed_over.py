"""The files that archives and pipelines leave beside their spectra, and that are not to be read as spectra."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.fitsfile import open_fits

# How the name of a file of fluxes ends, and how that of its errors does.
ERROR_FILES = {"F.fits": "E.fits", "f.fits": "e.fits", "flx.fits": "err.fits"}

NO_SPECTRA = re.compile(
    r"""
    (redrock|zbest|rrdetails|rrmodel|qso_qn|qso_mgii|emline|zmtl|hpixexp|truth)-.*  # DESI's
    | .*_(corrtag|rawtag|rawaccum|rawacq|flt|fltsum\d?|counts|lampflash|pha)(_[ab])?\.fits.*  # HST's
    | .*_(asn|jit|jif|jwt|jwf|spt|trl|raw|wav|wsp|crj|sx2|x2d|tag|epc)\.(fits|txt).*
    | hst_.*_metadata\.txt | all_exposures\.txt | (spec2d|sensfunc)_.* | spec1d_.*\.txt  # the HSLA's and PypeIt's
    """,
    re.VERBOSE,
)
CALIBRATION = re.compile(r"hst_cos_.*[-_]lp0+_cspec\.fits.*")


def error_file(path: Path) -> Path | None:
    """The file of errors that lies beside a file of fluxes, if there is one."""
    for flux_ending, error_ending in ERROR_FILES.items():
        partner = path.with_name(path.name.replace(flux_ending, error_ending))
        if partner != path and partner.is_file() and _holds_one_array(path) and _holds_one_array(partner):
            return partner
    return None


def worth_reading(files: Sequence[Path], exposures: bool = False) -> tuple[list[Path], list[str]]:
    """The files that may hold spectra of their own, and a note for each kind of other. Some file always stays."""
    all_files, errors = set(files), set(map(error_file, files))
    wanted, unwanted = ("spectra", "coadd") if exposures else ("coadd", "spectra")  # of DESI's two kinds of file
    others = defaultdict(list)
    for path in files:
        instead = path.with_name(re.sub(rf"^{unwanted}-(.*?)(\.gz)?$", rf"{wanted}-\1", path.name))
        if NO_SPECTRA.fullmatch(path.name) or path in errors:
            others["no spectrum of its own"].append(path)
        elif CALIBRATION.fullmatch(path.name):
            others["a calibration of the HSLA, at lifetime position 0"].append(path)
        elif instead != path and {instead, instead.with_name(f"{instead.name}.gz")} & all_files:
            others[
                "a coadd, whose exposures are read" if exposures else "single exposures, whose coadd is read"
            ].append(path)

    left_out = {path for paths in others.values() for path in paths}
    if left_out == all_files:
        return list(files), []
    notes = []
    for reason, paths in others.items():
        more = f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""
        notes.append(f"passed over {paths[0].name}{more}: {reason}")
    return [path for path in files if path not in left_out], notes


def _holds_one_array(path: Path) -> bool:
    """Whether a file is half of a spectrum, and does not just happen to have such a name."""
    try:
        with open_fits(path) as hdus:
            has_labelled_rows = "ARRAY2" in hdus[0].header or "BANDID2" in hdus[0].header
            return bool(hdus[0].size) and not has_labelled_rows and not any(hdu.is_image for hdu in hdus[1:])
    except LyaError:
        return False
