"""Forests from delta files as picca and qsonic write them: a table for each forest, or images of all."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array, Id
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.fits_extension import Extension, by_name
from lyatoolkit.core.resolution import GaussianResolution, Resolution, ResolutionMatrix
from lyatoolkit.io.readers.sdss import spectrograph_of

from .forest import Forest

ID_KEYS = ("LOS_ID", "TARGETID", "THING_ID")
DELTA_NAMES = {"DELTA", "DELTA_BLIND"}
NO_DELTAS = "not a delta file: it has no DELTA column or image"
HALVES = ("DELTA_A", "IVAR_A", "DELTA_B", "IVAR_B")  # our own columns


def has_image_layout(hdus: Sequence[Extension]) -> bool:
    """Whether a file holds its forests as the rows of images."""
    names = {hdu.name for hdu in hdus}
    return "METADATA" in names and bool(names & DELTA_NAMES)


def from_images(
    hdus: Sequence[Extension], settings: Mapping[str, Any], rows: Sequence[int] | None = None
) -> Iterator[Forest]:
    """The forests in those `rows` of a file's images, or in all."""
    metadata = by_name(hdus)["METADATA"].columns()
    images = {hdu.name: hdu.image() for hdu in hdus if hdu.is_image and hdu.data}
    for row in range(len(metadata["Z"])) if rows is None else rows:
        # The wavelengths are one row that all forests share, and δ is NaN outside each forest's own stretch of it.
        data = {name: image if image.ndim == 1 else image[row] for name, image in images.items()}
        inside = np.flatnonzero(np.isfinite(_delta(data)))
        stretch = slice(inside[0], inside[-1] + 1) if inside.size else slice(0, 0)
        facts = {name: values[row] for name, values in metadata.items()}
        yield _forest({name: values[stretch] for name, values in data.items()}, facts, "", settings)


def from_table(hdu: Extension, settings: Mapping[str, Any]) -> Forest:
    """The forest in one extension of a file."""
    if hdu.is_image or not hdu.units().keys() & DELTA_NAMES:
        raise LyaError(NO_DELTAS)
    data = hdu.columns()
    # Outside its P1D mode, which adds DIFF, picca writes the flux's IVAR, with a unit, instead of δ's.
    if hdu.units().get("IVAR") and "CONT" in data and "DIFF" not in data:
        data["IVAR"] = data["IVAR"] * data["CONT"] ** 2
    # qsonic writes each arm and exposure of a quasar as a forest of its own, named `id-arm`.
    arm = hdu.name.removeprefix("-").partition("-")[2]
    return _forest(data, hdu.header, arm, settings)


def _forest(data: Mapping[str, Array], facts: Mapping[str, Any], arm: str, settings: Mapping[str, Any]) -> Forest:
    data = {name: values.astype(float) for name, values in data.items()}
    wave = data["LAMBDA"] if "LAMBDA" in data else 10 ** data["LOGLAM"]
    if np.any(np.diff(wave) <= 0):
        raise LyaError("a forest's wavelengths do not increase")
    delta = _delta(data)
    ivar = data["IVAR"] if "IVAR" in data else data["WEIGHT"]
    weight = data.get("WEIGHT", ivar)
    good = np.isfinite(delta) & np.isfinite(ivar) & np.isfinite(weight) & (ivar > 0) & (weight > 0)
    stated_snr = facts.get("MEANSNR", np.nan)
    return Forest(
        id=_id(facts),
        z=float(facts["Z"]),
        wave=wave,
        delta=np.where(good, delta, 0),
        ivar=np.where(good, ivar, 0),
        weight=np.where(good, weight, 0),
        continuum=data.get("CONT"),
        resolution=_resolution(data, facts, len(wave)),
        ra=float(np.degrees(facts.get("RA", 0.0))),
        dec=float(np.degrees(facts.get("DEC", 0.0))),
        noise_known="IVAR" in data,
        difference=np.where(good, np.nan_to_num(data["DIFF"]), 0) if "DIFF" in data else None,
        stated_snr=stated_snr if np.isfinite(stated_snr) else None,
        arm=arm,
        settings=settings,
        halves=np.reshape([data[name] for name in HALVES], (2, 2, -1)) if data.keys() >= set(HALVES) else None,
        spectrograph=_spectrograph(facts),
    )


def _delta(data: Mapping[str, Array]) -> Array:
    return data["DELTA_BLIND"] if "DELTA_BLIND" in data else data["DELTA"]


def _id(facts: Mapping[str, Any]) -> Id:
    if "LYAID" in facts:  # a text id, which the other codes' keywords cannot hold
        return json.loads(facts["LYAID"])
    for key in ID_KEYS:
        if key in facts:
            return arguments.object_id(facts[key], key)
    raise LyaError(f"a forest has no id ({', '.join(ID_KEYS)})")


def _spectrograph(facts: Mapping[str, Any]) -> int | None:
    """Ours, or what follows from picca's lists of each exposure's petal, or fibre and date, if all agree."""
    petals, fibres, dates = (re.findall(r"\d+", str(facts.get(key, ""))) for key in ("PETAL", "FIBERID", "MJD"))
    used = {int(petal) for petal in petals}
    used |= {spectrograph_of(int(fibre), int(mjd)) for fibre, mjd in zip(fibres, dates, strict=False)}
    return facts.get("SPECGRPH", used.pop() if len(used) == 1 else None)


def _resolution(data: Mapping[str, Array], facts: Mapping[str, Any], pixels: int) -> Resolution | None:
    if "RESOMAT" in data:
        diagonals = data["RESOMAT"].reshape(pixels, -1).T
        return ResolutionMatrix.from_diagonals(
            diagonals, sampled=bool(facts.get("SAMPLED")), wrapped=bool(facts.get("RESOWRAP"))
        )
    if "RESO" in data:
        return GaussianResolution(data["RESO"])
    if facts.get("MEANRESO", 0) > 0:
        return GaussianResolution(np.full(pixels, facts["MEANRESO"]))
    return None
