"""What has been decided about one object, and its form on disk."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Id
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.records import check_format, parse_json
from lyatoolkit.core.spectrum import as_redshift
from lyatoolkit.cos.knots import KnotContinuum

FORMAT = "lyatoolkit continuum fit"
VERSION = 1
BUNDLE_FORMAT = "lyatoolkit continuum fits"
BUNDLE_VERSION = 1
STATES = ("automatic", "edited", "accepted", "rejected")
MAX_MASKS = 2000
MAX_NOTE = 10_000  # characters

Ranges = tuple[tuple[float, float], ...]


@dataclass(frozen=True, eq=False)
class Fit:
    """One object's continuum at one moment, with its painted masks, its flags and the verdict on it."""

    id: Id
    continuum: KnotContinuum
    masks: Ranges = ()  # observed Å
    z: float | None = None  # only if it was edited
    state: str = "automatic"
    automatic_knots: bool = True  # until a knot is touched
    bal: bool = False
    bl_lac: bool = False
    note: str = ""

    def __post_init__(self) -> None:
        if self.state not in STATES:
            raise LyaError(f"the state must be one of {', '.join(STATES)}, not {self.state!r}")
        if not isinstance(self.note, str) or len(self.note) > MAX_NOTE:
            raise LyaError(f"a note is text of at most {MAX_NOTE:,} characters")
        if not all(isinstance(flag, bool) for flag in (self.automatic_knots, self.bal, self.bl_lac)):
            raise LyaError("flags must be true or false")
        if len(self.masks) > MAX_MASKS or not all(0 < low < high < np.inf for low, high in self.masks):
            raise LyaError(f"masks are at most {MAX_MASKS:,} ranges of wavelength, each from low to high")
        object.__setattr__(self, "id", arguments.object_id(self.id))
        object.__setattr__(self, "z", as_redshift(self.z))
        object.__setattr__(self, "masks", tuple((float(low), float(high)) for low, high in self.masks))

    def facts(self) -> dict[str, Any]:
        """Everything but the continuum, by name."""
        return {name: getattr(self, name) for name in FACTS}

    def text(self) -> str:
        """JSON with a line for each fact and each knot, so that it reads and compares well."""
        facts = {"format": FORMAT, "version": VERSION} | self.facts()
        fact_lines = "".join(f" {json.dumps(name)}: {json.dumps(value)},\n" for name, value in facts.items())
        knot_lines = ",\n".join(f"  {json.dumps(knot)}" for knot in self.continuum.knots.tolist())
        return "{\n" + fact_lines + ' "knots": [\n' + knot_lines + "\n ]\n}\n"

    @classmethod
    def from_record(cls, record: Any) -> Self:
        """The fit in a `text` that has been parsed."""
        check_format(record, FORMAT, VERSION)
        try:
            facts = {name: record[name] for name in FACTS}
            return cls(continuum=KnotContinuum(record["knots"]), **facts)
        except (KeyError, TypeError, ValueError) as error:
            raise LyaError(f"a fit is incomplete or malformed ({error})") from error


FACTS = [field.name for field in fields(Fit) if field.name != "continuum"]


def bundle(fits: Iterable[Fit]) -> str:
    """Many fits as one JSON text."""
    texts = ",\n".join(fit.text().rstrip() for fit in fits)
    return f'{{"format": "{BUNDLE_FORMAT}", "version": {BUNDLE_VERSION}, "fits": [\n{texts}\n]}}\n'


def unbundle(content: bytes | str) -> list[Fit]:
    """The fits in a bundle, or the one in a single fit's file."""
    record = parse_json(content)
    if isinstance(record, dict) and "knots" in record:
        return [Fit.from_record(record)]
    check_format(record, BUNDLE_FORMAT, BUNDLE_VERSION)
    if not isinstance(record.get("fits"), list):
        raise LyaError("the download holds no list of fits")
    return [Fit.from_record(item) for item in record["fits"]]


def describe_masks(fits: Iterable[Fit]) -> list[str]:
    """The masks in the provenance of some fits: a line that counts those with any, or no line."""
    count = sum(1 for fit in fits if fit.masks)
    objects = "object" if count == 1 else "objects"
    return [f"ranges painted in {count:,} {objects}"] if count else []


def with_range(masks: Ranges, low: float, high: float) -> Ranges:
    """The masks with one more, which is joined with any that it touches."""
    apart = []
    joined_low, joined_high = low, high
    for start, end in masks:
        if start <= high and end >= low:
            joined_low, joined_high = min(joined_low, start), max(joined_high, end)
        else:
            apart.append((start, end))
    return tuple(sorted([*apart, (joined_low, joined_high)]))


def without_range(masks: Ranges, low: float, high: float) -> Ranges:
    """What is left of the masks on either side of a range."""
    pieces = []
    for start, end in masks:
        if start < low:
            pieces.append((start, min(end, low)))
        if end > high:
            pieces.append((max(start, high), end))
    return tuple(pieces)
