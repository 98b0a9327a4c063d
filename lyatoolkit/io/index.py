"""An index of the spectra in a set of files, by which they are read again when they are needed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lyatoolkit.core.display import progress
from lyatoolkit.core.errors import Dropped, Unusable
from lyatoolkit.core.file_access import CHANGED, FileError, FileStamp
from lyatoolkit.core.resample import coadd
from lyatoolkit.core.sample import BATCH_SIZE
from lyatoolkit.core.spectrum import Spectrum, as_redshift
from lyatoolkit.physics.dust import map_name, reddening_of

from .assemble import WEIGHT_SMOOTHING
from .catalog import Catalogs
from .formats import open_spectra
from .identity import by_object
from .keywords import Keywords
from .names import file_keys
from .repeats import NEVER_JOINED, without_repeats
from .sketch import Sketch
from .target import Pixels, Rows, Source, Target

ALL_MASKED = "every pixel is masked or has an invalid flux or error"
NO_EXPOSURES = "it has no two exposures, as DESI's spectra- files and SDSS's full spec- files do"


def index_files(
    files: Sequence[Path], catalogs: Catalogs, keywords: Keywords
) -> tuple[list[list[Source]], list[Dropped]]:
    """Check every file. This gives the sources that make up each object's spectrum, and what was left out."""
    found: list[Source] = []
    dropped: list[Dropped] = []
    for path in progress(files, "Checking files"):
        try:
            sources, left_out = _survey_file(path, catalogs, keywords)
        except FileError as error:
            is_own_fault = error.path == path  # and not that of a file beside it, which must then be named
            dropped.append(Dropped(str(path), error.cause if is_own_fault else str(error)))
            continue
        found += sources
        dropped += left_out

    objects = []
    for sources in by_object(found):
        kept, repeats = without_repeats(sources)
        objects.append(kept)
        dropped += repeats
    return objects, dropped


def load_spectra(
    objects: Sequence[list[Source]], inputs: list[str], keywords: Keywords, positions: Sequence[int]
) -> list[Spectrum]:
    """The spectra of the objects at those positions. Each file is opened once, and read from its start onwards."""
    wanted_from = defaultdict(list)
    for position in sorted(positions):
        for source in objects[position]:
            wanted_from[source.file].append(source)
    spectra: dict[Source, Spectrum] = {}
    for file, sources in wanted_from.items():
        spectra.update(zip(sources, _read_again(file, sources, inputs, keywords), strict=True))
    return [with_dust(_joined([spectra[source] for source in objects[position]], inputs)) for position in positions]


def labelled(spectrum: Spectrum, target: Target, path: Path, inputs: list[str]) -> Spectrum:
    """A reader's bare spectrum with its target's id and facts, and with where it came from."""
    meta: dict[str, Any] = target.facts | target.keys | {"file": str(path), "inputs": inputs}
    if "flux_unit" in spectrum.meta:
        meta["flux_unit"] = spectrum.meta["flux_unit"]
    if target.names:
        meta["names"] = target.names
    z = meta.pop("z", None)
    ebv = meta.pop("ebv", None)
    return replace(spectrum, id=target.id, z=z, ebv=ebv, meta=meta)


def with_dust(spectrum: Spectrum) -> Spectrum:
    """The spectrum with the map's E(B−V), if nothing else gave it one."""
    ebv = reddening_of(spectrum)
    if ebv == spectrum.ebv:
        return spectrum
    return replace(spectrum, ebv=ebv, notes=(*spectrum.notes, f"E(B−V) = {ebv:.3f} from {map_name()}"))


def _survey_file(path: Path, catalogs: Catalogs, keywords: Keywords) -> tuple[list[Source], list[Dropped]]:
    """The usable spectra of one file, and the targets that were left out."""
    stamp = FileStamp.of(path)
    sources, dropped, wanted = [], [], []
    with open_spectra(path, keywords) as file:
        targets = file.targets()
        keys_of_file = file_keys(path) if len(targets) == 1 else {}
        for target in targets:
            try:
                known, rows = catalogs.look_up(target, path, keys_of_file)
                as_redshift(known.facts.get("z"))  # which refuses an impossible one
                wanted.append((known, rows))
            except Unusable as refusal:
                dropped.append(Dropped(target.id, str(refusal)))
        if not wanted:
            file.pixels(targets[:1])  # a file that holds no spectrum is better refused for that reason

        for start in range(0, len(wanted), BATCH_SIZE):
            batch = wanted[start : start + BATCH_SIZE]
            for (target, rows), pixels in zip(batch, file.pixels([target for target, _ in batch]), strict=True):
                if not pixels.spectrum.good.any():
                    dropped.append(Dropped(target.id, ALL_MASKED))
                elif keywords.exposures and pixels.spectrum.halves is None:
                    dropped.append(Dropped(target.id, NO_EXPOSURES))
                else:
                    sources.append(_source(stamp, target, rows, pixels))
    return sources, dropped


def _source(file: FileStamp, target: Target, rows: Rows, pixels: Pixels) -> Source:
    spectrum = pixels.spectrum
    snr = spectrum.flux @ np.sqrt(spectrum.ivar) / np.sqrt(np.count_nonzero(spectrum.ivar))
    sketch = None if target.facts.get("instrument") in NEVER_JOINED else Sketch.of(spectrum)
    return Source(file, target, rows, pixels.checksum, float(snr), sketch)


def _read_again(stamp: FileStamp, sources: Sequence[Source], inputs: list[str], keywords: Keywords) -> list[Spectrum]:
    """Those spectra of one file, provided that they are still what they were."""
    stamp.require_unchanged()
    spectra = []
    with open_spectra(stamp.path, keywords) as file:
        for source, pixels in zip(sources, file.pixels([source.target for source in sources]), strict=True):
            if pixels.checksum != source.checksum:  # a copy can keep a file's size and date
                raise FileError(stamp.path, CHANGED)
            spectrum = labelled(pixels.spectrum, source.target, stamp.path, inputs)
            spectra.append(replace(spectrum, ivar=spectrum.ivar_without(source.shared)) if source.shared else spectrum)
    return spectra


def _joined(parts: Sequence[Spectrum], inputs: list[str]) -> Spectrum:
    """One object's spectrum from its arms, gratings and visits."""
    if len(parts) == 1:
        return parts[0]
    joined = coadd(parts, smooth_weights=WEIGHT_SMOOTHING)
    return replace(joined, meta={**joined.meta, "inputs": inputs}).with_note(f"joined from {len(parts)} files")
