"""What has been decided about one object, and its form on disk."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Id
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.records import check_format, parse_json
from lyatoolkit.core.spectrum import Spectrum, as_redshift
from lyatoolkit.cos.knots import KnotContinuum
from lyatoolkit.physics.lines import AIRGLOW

from .choices import Choices
from .footprint import Footprint
from .ranges import Ranges, as_ranges

FORMAT = "lyatoolkit continuum fit"
VERSION = 2
BUNDLE_FORMAT = "lyatoolkit continuum fits"
BUNDLE_VERSION = 1
VERDICTS = ("accepted", "rejected")
STATES = ("automatic", "edited", *VERDICTS)
MAX_MASKS = 2000
MAX_NOTE = 10_000  # characters
ALL_AIRGLOW = tuple(AIRGLOW.values())
SINCE_VERSION_2 = ("airglow", "data", "look_again")  # a fit of version 1 gets their defaults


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
    airglow: Ranges = ALL_AIRGLOW  # what of it is still masked
    data: Footprint | None = None  # that it was made on
    look_again: str = ""  # why, from a change in those data until the next verdict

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
        object.__setattr__(self, "masks", as_ranges(self.masks))
        object.__setattr__(self, "airglow", as_ranges(self.airglow))

    @property
    def is_worked_on(self) -> bool:
        """Whether a person has edited it, judged it or written about it."""
        return self.state != "automatic" or bool(self.note)

    @property
    def follows_data(self) -> bool:
        """Whether the knots may be made again when the data change, since nobody has touched or accepted them."""
        return self.automatic_knots and self.state != "accepted"

    def applied_to(self, spectrum: Spectrum) -> Spectrum:
        """A spectrum with this fit's masks and redshift."""
        z = spectrum.z if self.z is None else self.z
        return replace(spectrum, ivar=spectrum.ivar_without(self.masks + self.airglow), z=z)

    def facts(self) -> dict[str, Any]:
        """Everything but the continuum, by name."""
        return {name: getattr(self, name) for name in FACTS} | {"data": self.data and asdict(self.data)}

    def text(self) -> str:
        """JSON with a line for each fact and each knot, so that it reads and compares well."""
        facts = {"format": FORMAT, "version": VERSION} | self.facts()
        fact_lines = "".join(f" {json.dumps(name)}: {json.dumps(value)},\n" for name, value in facts.items())
        knot_lines = ",\n".join(f"  [{wave!r}, {flux!r}]" for wave, flux in self.continuum.knots.tolist())
        return "{\n" + fact_lines + ' "knots": [\n' + knot_lines + "\n ]\n}\n"

    @classmethod
    def from_record(cls, record: Any) -> Self:
        """The fit in a `text` that has been parsed."""
        check_format(record, FORMAT, VERSION)
        try:
            facts = {name: record[name] for name in FACTS if record["version"] > 1 or name not in SINCE_VERSION_2}
            facts["data"] = Footprint(**facts["data"]) if facts.get("data") else None
            return cls(continuum=KnotContinuum(record["knots"]), **facts)
        except (KeyError, TypeError, ValueError) as error:
            raise LyaError(f"a fit is incomplete or malformed ({error})") from error


FACTS = [field.name for field in fields(Fit) if field.name != "continuum"]


class Bundle(NamedTuple):
    """A download: many fits, and the choices of their sample, if the queue had one."""

    fits: list[Fit]
    choices: Choices | None = None

    def text(self) -> str:
        """JSON in which each fit is as in its own file."""
        sample = json.dumps(self.choices and self.choices.record())
        head = f'"format": "{BUNDLE_FORMAT}", "version": {BUNDLE_VERSION}, "sample": {sample}'
        texts = ",\n".join(fit.text().rstrip() for fit in self.fits)
        return f'{{{head}, "fits": [\n{texts}\n]}}\n'

    @classmethod
    def parse(cls, content: bytes | str) -> "Bundle":
        """What a download holds, or a single fit's file."""
        if not isinstance(content, bytes | bytearray | str):
            raise arguments.wrong(content, "content", "what a download holds, such as Path(name).read_bytes()")
        record = parse_json(content)
        if isinstance(record, dict) and "knots" in record:
            return cls([Fit.from_record(record)])
        check_format(record, BUNDLE_FORMAT, BUNDLE_VERSION)
        if not isinstance(record.get("fits"), list):
            raise LyaError("the download holds no list of fits")
        choices = Choices.from_record(record["sample"]) if record.get("sample") else None
        return cls([Fit.from_record(item) for item in record["fits"]], choices)


def describe_masks(fits: Iterable[Fit]) -> list[str]:
    """The masks in the provenance of some fits: a line that counts those with any, or no line."""
    count = sum(1 for fit in fits if fit.masks)
    objects = "object" if count == 1 else "objects"
    return [f"ranges painted in {count:,} {objects}"] if count else []
