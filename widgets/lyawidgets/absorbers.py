"""The part of the spectrum browser that shows damped absorbers, and lets a person strike one out."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from ipywidgets import HTML, HBox

from lyatoolkit import DlaReview, Spectrum
from lyatoolkit.core.constants import LYA, Array
from lyatoolkit.deltas.masks import MAX_ABSORPTION
from lyatoolkit.physics.absorbers import hcd_transmission
from lyatoolkit.plots.style import GREEN

from .controls import Problem, button
from .figure import empty_source

FOREST = (1050, 1180)  # rest Å
UNABSORBED_PERCENTILE = 70  # of the forest's flux, which stands for a continuum where there is none


class AbsorberPanel(HBox):
    """A button for each absorber of the spectrum that is shown. It draws their profiles and masks in a `figure`."""

    children: tuple[Any, ...]

    def __init__(self, review: DlaReview, figure: Any, problem: Problem, redraw: Callable[[], None]) -> None:
        super().__init__(layout={"flex_flow": "row wrap", "grid_gap": "0 8px"})
        self._review, self._problem, self._redraw = review, problem, redraw
        self.profile = empty_source("wave", "flux")
        self._masked = empty_source("left", "right")
        figure.vstrip(x0="left", x1="right", source=self._masked, color=GREEN, fill_alpha=0.12, line_alpha=0)
        figure.line(
            "wave", "flux", source=self.profile, color=GREEN, width=2, legend_label="absorbers", name="absorbers"
        )

    def show(self, spectrum: Spectrum, wave: Array, flux: Array, continuum: Array) -> None:
        """For a spectrum as it is drawn: on those wavelengths, with that smoothed flux and continuum."""
        rows, struck = self._review.rows_of(spectrum.id), self._review.struck
        passed, masked = np.ones(len(wave)), []
        for absorber in self._review.table[[row for row in rows if row not in struck]]:
            own = hcd_transmission(spectrum.wave, absorber["Z_DLA"], absorber["NHI"])
            passed *= own
            core = wave[(own < 1 - MAX_ABSORPTION) & (spectrum.wave > 0.9 * LYA * (1 + absorber["Z_DLA"]))]
            masked += [core[[0, -1]]] if len(core) else []
        profile = np.where(np.isfinite(continuum), continuum, _level(wave, flux)) * passed
        self.profile.data = {"wave": wave, "flux": np.where(passed < 0.99, profile, np.nan)}
        left, right = np.reshape(masked, (-1, 2)).T
        self._masked.data = {"left": left, "right": right}

        stale = self.children
        count = HTML(f"{len(struck):,} of {len(self._review.table):,} struck out")
        buttons = [self._button(row, spectrum, is_struck=row in struck) for row in rows]
        self.children = (*(buttons or [HTML("No absorber is listed for this quasar.")]), count)
        for widget in stale:
            widget.close()

    def _button(self, row: int, spectrum: Spectrum, is_struck: bool) -> Any:
        absorber = self._review.table[row]
        facts = [f"z = {absorber['Z_DLA']:.3f}", f"log N = {absorber['NHI']:.1f}"]
        if spectrum.z is not None:
            facts.insert(0, f"{LYA * (1 + absorber['Z_DLA']) / (1 + spectrum.z):.0f} Å")
        if "SIGNIFICANCE" in absorber.colnames:
            facts.append(f"{absorber['SIGNIFICANCE']:.0f}σ")
        label = f"{'Bring back' if is_struck else 'Strike out'}: {', '.join(facts)}"
        action = self._problem.guard(partial(self._strike, row, not is_struck))
        return button(label, action, button_style="warning" if is_struck else "")

    def _strike(self, row: int, out: bool) -> None:
        self._review.strike(row, out)
        self._redraw()


def _level(wave: Array, flux: Array) -> float:
    in_forest = flux[(wave > FOREST[0]) & (wave < FOREST[1]) & np.isfinite(flux)]
    return float(np.percentile(in_forest, UNABSORBED_PERCENTILE)) if len(in_forest) else 1.0
