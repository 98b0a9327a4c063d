"""Choosing among the files of one object, so that each photon counts once."""

from dataclasses import replace
from typing import Any

from lyatoolkit.core.constants import SURVEY_INSTRUMENTS
from lyatoolkit.core.errors import Dropped
from lyatoolkit.core.provenance import joint_blinding

from .products import Level, Product
from .target import Source

NEVER_JOINED = SURVEY_INSTRUMENTS  # of whose repeats only the best is kept
REPEAT = "a repeat of an object that is already counted"
LEAST_GAIN = 0.05  # in wavelength, for which a lesser product of the same exposures adds its own part
ANY_GRATING = 99  # more than any product names


def without_repeats(sources: list[Source]) -> tuple[list[Source], list[Dropped]]:
    """The sources of one object that are to be joined, the best first, and the others as dropped."""
    if len(sources) == 1:
        return sources, []
    instrument = _instrument(max(sources, key=lambda source: source.snr))
    best, *others = sorted(sources, key=lambda source: (_instrument(source) != instrument, *_preference(source)))
    kept, dropped = [best], []
    for source in others:
        reason = _reason_to_pass_over(source, kept)
        if reason is None:
            kept.append(replace(source, shared=_shared_ranges(source, kept)))
        else:
            dropped.append(Dropped(source.target.id if reason == REPEAT else str(source.file.path), reason))

    # What a file that is passed over knows still counts. Above all, an object that is blinded in any file is blinded.
    inherited: dict[str, Any] = {}
    for source in reversed([best, *others]):
        facts = source.target.facts
        inherited |= {name: facts[name] for name in ("z", "ebv", "ra", "dec") if name in facts}
    inherited = {name: value for name, value in inherited.items() if name not in best.target.facts}
    blinding = joint_blinding(source.target.facts.get("blinding") for source in sources)
    if blinding:
        inherited["blinding"] = blinding
    kept[0] = replace(best, target=best.target.with_facts(inherited))
    return kept, dropped


def _instrument(source: Source) -> str:
    """HST's spectrographs count as one, since its archives join them."""
    instrument, product = source.target.facts.get("instrument", ""), source.target.product
    is_hst = instrument.startswith(("COS", "STIS")) or (product is not None and product.level >= Level.ARCHIVE)
    return "HST" if is_hst else instrument


def _preference(source: Source) -> tuple[bool, int, int, bool, float]:
    """The best sorts first: by resolution, how complete a product it is, its gratings, a stated unit, and its S/N."""
    product = source.target.product or Product(Level.EXPOSURE)
    gratings = len(product.limits.get("grating", ())) or ANY_GRATING
    lacks_unit = source.sketch is not None and source.sketch.unit is None
    return product.is_low_resolution, -product.level, -gratings, lacks_unit, -source.snr


def _reason_to_pass_over(source: Source, kept: list[Source]) -> str | None:
    if _instrument(source) != _instrument(kept[0]):
        return "passed over for another instrument's spectrum of the same object"
    sketch, product = source.sketch, source.target.product
    if sketch is None:
        return REPEAT
    shared = _shared_ranges(source, kept)
    if shared and _reach_beyond(sketch.span, shared) < LEAST_GAIN:
        return "passed over for a fuller product of the same exposures"
    for other in kept:
        if other.sketch is None:
            return REPEAT
        is_sharper = other.target.product is not None and not other.target.product.is_low_resolution
        if product and product.is_low_resolution and is_sharper and sketch.overlaps(other.sketch):
            return "passed over for a spectrum of higher resolution"
        if sketch.is_copy_of(other.sketch):
            return REPEAT
        if not sketch.has_scale_of(other.sketch):
            return "passed over, since its flux is on another scale than that of its object's best file"
    return None


def _shared_ranges(source: Source, kept: list[Source]) -> tuple[tuple[float, float], ...]:
    """The ranges of those kept files that may hold some of the same photons."""
    sketch, product = source.sketch, source.target.product
    if sketch is None or product is None:
        return ()
    return tuple(
        other.sketch.span
        for other in kept
        if other.sketch and other.target.product
        if sketch.overlaps(other.sketch) and product.may_share_photons(other.target.product)
    )


def _reach_beyond(span: tuple[float, float], others: tuple[tuple[float, float], ...]) -> float:
    """By what share of its wavelength a span goes past all the others, at the end where that is most."""
    lows, highs = zip(*others, strict=True)
    return max(min(lows) / span[0], span[1] / max(highs)) - 1
