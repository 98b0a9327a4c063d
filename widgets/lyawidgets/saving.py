"""A view's button that saves its figure for a paper."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal

from ipywidgets import Dropdown, HBox

from lyatoolkit import save_figure
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath
from lyatoolkit.core.former import write_keeping_former
from lyatoolkit.earlier import result_path
from lyatoolkit.plots.saving import says_simulated

from .controls import Problem, button

FORMATS = {"PDF": ".pdf", "SVG": ".svg", "PNG": ".png"}
LONGEST_NAME = 60


class FigureSaver(HBox):
    """It writes into the `figures` folder of `output`, or of the current folder. `figure` gives a name and a plot."""

    def __init__(
        self,
        figure: Callable[[], tuple[str, Any]],
        output: FilePath | None,
        problem: Problem,
        width: Literal["page"] | None = None,
    ) -> None:
        self._figure, self._problem, self._width = figure, problem, width
        self._folder = (Path() if output is None else arguments.path(output, "output")) / "figures"
        self._format = Dropdown(options=FORMATS, layout={"width": "auto"}, tooltip="The figure's format")
        self.button = button("Save figure", problem.guard(self._save), "Write it for a paper", icon="download")
        super().__init__([self.button, self._format], layout={"flex": "0 0 auto"})

    def _save(self) -> None:
        self._problem.say("Drawing the figure…")
        name, plot = self._figure()
        harmless = re.sub(r"[^\w+-]+", "_", name)[:LONGEST_NAME]
        path = result_path(self._folder, harmless + self._format.value, says_simulated(plot))
        written = write_keeping_former(path, partial(save_figure, plot, width=self._width))
        self._problem.say(written.describe("the figure"))
