"""The outlier search's settings, the choices made by hand, and the verdicts, in one small file."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath, Id
from lyatoolkit.core.file_access import FileError, blaming, contents
from lyatoolkit.core.records import NewerFormat, check_format, parse_json, set_aside_damaged
from lyatoolkit.core.storage import replacing

from .mixture import MOST_CLASSES

FORMAT = "lyatoolkit outlier decisions"
VERSION = 1
MAX_FILE_BYTES = 2**24
DEFAULT_THRESHOLDS = {"share": 0.01, "density": 1e-10}  # by criterion

Criterion = Literal["share", "density"]


@dataclass(frozen=True)
class Decisions:
    """What an `OutlierSearch` saves: how it cuts, which objects were decided by hand, and which are outliers.

    Parameters
    ----------
    components : int, default 6
        The number of NMF components.
    classes : int, optional
        The number of Gaussians in the mixture, from 1 to 8. By default, that with the lowest BIC.
    criterion : {"share", "density"}, default "share"
        What is held against the threshold: the share of the reference that is less likely than an object, or the
        mixture's probability density at it.
    threshold : float, default 0.01
        An object below this is an outlier.
    overrides : dict, optional
        By id: True to keep an object and False to drop it, whatever the cut says.
    outliers : tuple of int or str, optional
        The outcome: the ids that are dropped.
    judged : tuple of int or str, optional
        The ids of all the objects that were judged. A file of version 0.1.0 has neither this nor the next two.
    library : str, optional
        A tag of their continua.
    reference : str, optional
        The survey quasars that they were compared with, in words.
    """

    components: int = 6
    classes: int | None = None
    criterion: Criterion = "share"
    threshold: float = DEFAULT_THRESHOLDS["share"]
    overrides: dict[Id, bool] = field(default_factory=dict)
    outliers: tuple[Id, ...] = ()
    judged: tuple[Id, ...] | None = None
    library: str | None = None
    reference: str | None = None

    def __post_init__(self) -> None:
        clean = {
            "components": arguments.whole_number(self.components, "components", low=1),
            "criterion": arguments.choice(self.criterion, "criterion", DEFAULT_THRESHOLDS),
            "threshold": arguments.number(self.threshold, "threshold", low=0),
            "overrides": _as_overrides(self.overrides),
            "outliers": tuple(arguments.object_ids(self.outliers, "outliers")),
        }
        if self.classes is not None:
            clean["classes"] = arguments.whole_number(self.classes, "classes", low=1, high=MOST_CLASSES)
        if self.judged is not None:
            clean["judged"] = tuple(arguments.object_ids(self.judged, "judged"))
        for name in ("library", "reference"):
            if getattr(self, name) is not None:
                arguments.text(getattr(self, name), name)
        for name, value in clean.items():
            object.__setattr__(self, name, value)

    def save(self, path: FilePath) -> None:
        """Write a small JSON file.

        Parameters
        ----------
        path : str or Path
            The file to write.
        """
        record = {"format": FORMAT, "version": VERSION, **asdict(self)}
        record["overrides"] = list(self.overrides.items())  # as keys, integer ids would turn into text
        with replacing(path) as temporary:
            temporary.write_text(json.dumps(record, indent=1))

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Open what `save` wrote.

        Parameters
        ----------
        path : str or Path
            The file.

        Returns
        -------
        Decisions
            The decisions in it.
        """
        path = arguments.path(path)
        with blaming(path):
            record = parse_json(contents(path, MAX_FILE_BYTES))
            check_format(record, FORMAT, VERSION)
            return cls(
                components=record["components"],
                classes=record["classes"] or None,  # version 0.1.0 also took 0 to mean the BIC's choice
                criterion=record["criterion"],
                threshold=record["threshold"],
                overrides=dict(record["overrides"]),
                outliers=record["outliers"],
                judged=record.get("judged"),
                library=record.get("library"),
                reference=record.get("reference"),
            )

    @classmethod
    def recover(cls, path: FilePath, notices: list[str]) -> Self | None:
        """Open a file that may be missing or damaged. A damaged one is renamed, so that nothing overwrites it.

        Parameters
        ----------
        path : str or Path
            The file.
        notices : list of str
            A line is added to this if the file was damaged.

        Returns
        -------
        Decisions or None
            The decisions in it, if it has any.
        """
        path = arguments.path(path)
        arguments.instance(notices, "notices", list)
        if not path.exists():
            return None
        try:
            return cls.load(path)
        except FileError as error:
            if isinstance(error.__cause__, NewerFormat | OSError):  # unreadable here, but not damaged
                raise
            notices.append(set_aside_damaged(path, error.cause, path.parent))
            return None


def _as_overrides(overrides: Any) -> dict[Id, bool]:
    if not isinstance(overrides, Mapping):
        raise arguments.wrong(overrides, "overrides", "a dictionary from ids to True or False")
    return {
        arguments.object_id(id, "each id in overrides"): arguments.flag(keep, "each value in overrides")
        for id, keep in overrides.items()
    }
