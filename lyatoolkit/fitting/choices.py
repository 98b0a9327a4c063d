"""The file in which a sample's cuts, uploads and typed redshifts are kept."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Id
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.records import check_format, parse_json
from lyatoolkit.cos.selection import CosCuts

FORMAT = "lyatoolkit COS sample"
VERSION = 1


@dataclass(frozen=True)
class Choices:
    """What a person has settled about a sample."""

    cuts: CosCuts | None = None  # until they choose any, or whether to fit all
    fit_all: bool = False
    uploads: tuple[str, ...] = ()  # the oldest first, since a copy of the folder may lose the files' dates
    redshifts: dict[Id, float] = field(default_factory=dict)  # typed in the editor

    def record(self) -> dict[str, Any]:
        """As JSON holds it. The redshifts are pairs, since its keys could not be whole numbers."""
        return {"format": FORMAT, "version": VERSION} | asdict(self) | {"redshifts": list(self.redshifts.items())}

    def text(self) -> str:
        """What the file holds."""
        return json.dumps(self.record(), indent=1)

    @classmethod
    def from_record(cls, record: Any) -> Self:
        """The choices in a `record`."""
        check_format(record, FORMAT, VERSION)
        try:
            return cls(
                cuts=None if record["cuts"] is None else CosCuts(**record["cuts"]),
                fit_all=arguments.flag(record["fit_all"], "fit_all"),
                uploads=tuple(map(str, record["uploads"])),
                redshifts={id: float(z) for id, z in record["redshifts"]},
            )
        except (KeyError, TypeError, ValueError) as error:
            raise LyaError(f"the sample's choices are incomplete or malformed ({error})") from error

    @classmethod
    def parse(cls, content: bytes) -> Self:
        """The choices in a `text`."""
        return cls.from_record(parse_json(content))
