"""A view's choices, which outlive the kernel."""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from ipywidgets import Widget
from traitlets import TraitError

from lyatoolkit import LyaError
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath
from lyatoolkit.core.records import ASIDE, NewerFormat, check_format, locked, parse_json, read_record, set_aside_damaged
from lyatoolkit.core.storage import replacing
from lyatoolkit.earlier import result_path

from .controls import Problem

FORMAT = "lyatoolkit view choices"
VERSION = 1


class Choices:
    """What a person has set in one view. Only what they changed is kept, so the rest follows the view's defaults.

    With no `output` folder nothing is kept.
    """

    def __init__(self, output: FilePath | None, view: str, simulated: bool, problem: Problem) -> None:
        folder = None if output is None else arguments.path(output, "output").absolute() / "choices"
        self._path = folder and result_path(folder, f"{view}.json", simulated)
        self._problem = problem

    def recall(self) -> dict[str, Any]:
        """Every choice that was kept. A damaged file is set aside."""
        if self._path is None or (content := read_record(self._path)) is None:
            return {}
        try:
            record = parse_json(content)
            check_format(record, FORMAT, VERSION)
            return dict(record["choices"])
        except NewerFormat:
            raise
        except (LyaError, KeyError, TypeError, ValueError) as error:
            self._problem.say(set_aside_damaged(self._path, str(error), self._path.parent / ASIDE))
            return {}

    def keep(self, **choices: Any) -> None:
        """Add these to the file, and leave the others as it has them."""
        if self._path is None:
            return
        with locked(self._path.parent), replacing(self._path) as temporary:
            record = {"format": FORMAT, "version": VERSION, "choices": self.recall() | choices}
            temporary.write_text(json.dumps(record, indent=1))

    def restore(self, controls: Mapping[str, Widget]) -> None:
        """Set each control as it was left, if it still offers that."""
        kept = self.recall()
        for name, control in controls.items():
            if name in kept:
                with suppress(TraitError):
                    control.value = tuple(kept[name]) if isinstance(kept[name], list) else kept[name]

    def follow(self, controls: Mapping[str, Widget]) -> None:
        """Restore the controls, and keep every later change."""
        self.restore(controls)
        for name, control in controls.items():
            control.observe(partial(self._keep_change, name), "value")

    def _keep_change(self, name: str, change: Mapping[str, Any]) -> None:
        try:
            self.keep(**{name: change["new"]})
        except LyaError as error:
            self._problem.show(error)
