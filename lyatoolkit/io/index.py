"""An index of the spectra in a set of files, by which they are read again when they are needed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from lyatoolkit.core.drops import Drops
from lyatoolkit.core.errors import Unusable
from lyatoolkit.core.file_access import CHANGED, FileError, FileStamp
from lyatoolkit.core.parallel import spread
from lyatoolkit.core.resample import coadd
from lyatoolkit.core.sample import BATCH_SIZE
from lyatoolkit.core.spectrum import Spectrum, as_redshift
from lyatoolkit.physics.dust import map_name, reddening_of

from .assemble import WEIGHT_SMOOTHING
from .catalog import UNLISTED, Catalogs
from .formats import open_spectra
from .identity import by_object
from .keywords import Keywords
from .names import file_keys
from .repeats import NEVER_JOINED, without_repeats
from .sketch import Sketch
from .target import Pixels, Rows, Source, Target

ALL_MASKED = "every pixel is masked or has an invalid flux or error"
NO_EXPOSURES = "it has no two exposures, as DESI's spectra- files and SDSS's full spec- files do"
FILES_PER_TASK = 8


def index_files(files: Sequence[Path], catalogs: Catalogs, keywords: Keywords) -> tuple[list[list[Source]], Drops]:
    """Check every file. This gives the sources that make up each object's spectrum, and what was left out."""
    found: list[Source] = []
    dropped = Drops()
    tasks = [files[start : start + FILES_PER_TASK] for start in range(0, len(files), FILES_PER_TASK)]
    for sources, left_out in spread(partial(_survey_files, catalogs, keywords), tasks, len(tasks), "Checking files"):
        found += sources
        dropped.extend(left_out)

    objects = []
    for sources in by_object(found):
        kept, repeats = without_repeats(sources)
        objects.append(kept)
        dropped.extend(repeats)
    return objects, dropped


def batch_starts(objects: Sequence[list[Source]]) -> list[int]:
    """Where batches start. They end with a file where they can, so that a pass opens each file once."""
    files = [sources[0].file.path for sources in objects]
    new_files = [place for place in range(1, len(files)) if files[place] != files[place - 1]]
    starts = [0] if objects else []
    for first, end in pairwise([0, *new_files, len(files)]):
        if objects and end - starts[-1] > BATCH_SIZE:
            starts += [start for start in range(first, end, BATCH_SIZE) if start != starts[-1]]
    return starts


def load_spectra(
    inputs: list[str], keywords: Keywords, resolved_up_to: float, objects: Sequence[list[Source]]
) -> list[Spectrum]:
    """Those objects' spectra, with their resolution up to a rest wavelength at least. A file is opened once."""
    wanted_from = defaultdict(list)
    for source in chain.from_iterable(objects):
        wanted_from[source.file].append(source)
    if any(len(sources) > 1 for sources in objects):  # joining takes whole spectra
        resolved_up_to = np.inf
    spectra: dict[Source, Spectrum] = {}
    for file, sources in wanted_from.items():
        spectra.update(zip(sources, _read_again(file, sources, inputs, keywords, resolved_up_to), strict=True))
    return [with_dust(_joined([spectra[source] for source in sources], inputs)) for sources in objects]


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


def _survey_files(catalogs: Catalogs, keywords: Keywords, files: Sequence[Path]) -> tuple[list[Source], Drops]:
    found, dropped = [], Drops()
    for path in files:
        try:
            sources, left_out = _survey_file(path, catalogs, keywords)
        except FileError as error:
            is_own_fault = error.path == path  # and not that of a file beside it, which must then be named
            dropped.add([str(path)], error.cause if is_own_fault else str(error))
            continue
        found += sources
        dropped.extend(left_out)
    return found, dropped


def _survey_file(path: Path, catalogs: Catalogs, keywords: Keywords) -> tuple[list[Source], Drops]:
    """The usable spectra of one file, and the targets that were left out."""
    stamp = FileStamp.of(path)
    sources, dropped, wanted = [], Drops(), []
    with open_spectra(path, keywords) as file:
        unlisted = catalogs.unlisted(file.targetids(), path)
        dropped.add(unlisted, UNLISTED)
        targets = file.targets(without=unlisted)
        keys_of_file = file_keys(path) if len(targets) + len(unlisted) == 1 else {}
        for target in targets:
            try:
                known, rows = catalogs.look_up(target, path, keys_of_file)
                as_redshift(known.facts.get("z"))  # which refuses an impossible one
                wanted.append((known, rows))
            except Unusable as refusal:
                dropped.add([target.id], str(refusal))
        if targets and not wanted:
            file.pixels(targets[:1])  # a file that holds no spectrum is better refused for that reason

        for start in range(0, len(wanted), BATCH_SIZE):
            batch = wanted[start : start + BATCH_SIZE]
            all_pixels = file.pixels([target for target, _ in batch], resolved_up_to=0)
            for (target, rows), pixels in zip(batch, all_pixels, strict=True):
                if not pixels.spectrum.good.any():
                    dropped.add([target.id], ALL_MASKED)
                elif keywords.exposures and pixels.spectrum.halves is None:
                    dropped.add([target.id], NO_EXPOSURES)
                else:
                    sources.append(_source(stamp, target, rows, pixels))
    return sources, dropped


def _source(file: FileStamp, target: Target, rows: Rows, pixels: Pixels) -> Source:
    spectrum = pixels.spectrum
    snr = spectrum.flux @ np.sqrt(spectrum.ivar) / np.sqrt(np.count_nonzero(spectrum.ivar))
    sketch = None if target.facts.get("instrument") in NEVER_JOINED else Sketch.of(spectrum)
    return Source(file, target, rows, pixels.checksum, float(snr), sketch)


def _read_again(
    stamp: FileStamp, sources: Sequence[Source], inputs: list[str], keywords: Keywords, resolved_up_to: float
) -> list[Spectrum]:
    """Those spectra of one file, provided that they are still what they were."""
    stamp.require_unchanged()
    spectra = []
    with open_spectra(stamp.path, keywords) as file:
        all_pixels = file.pixels([source.target for source in sources], resolved_up_to)
        for source, pixels in zip(sources, all_pixels, strict=True):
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
