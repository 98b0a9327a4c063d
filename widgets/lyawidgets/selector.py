"""Choosing the COS quasars to fit: the files, the cuts, and who passes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from astropy.table import Table
from bokeh.models import HoverTool
from bokeh.plotting import figure
from ipywidgets import HTML, Checkbox, FloatSlider, HBox, IntRangeSlider, SelectMultiple, VBox

from lyatoolkit import CosCuts, CosSample, LyaError, Spectrum
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath
from lyatoolkit.core.errors import Dropped, tally
from lyatoolkit.core.sample import Sample, Spectra
from lyatoolkit.cos.selection import CosSelection
from lyatoolkit.io.files import Paths
from lyatoolkit.plots.style import BLUE, PALE

from .controls import Problem, button
from .figure import LiveFigure, empty_source, small_legend
from .markup import html_table, summary_html, text
from .saving import FigureSaver
from .upload import Upload

HEADINGS = ("Object", "z", "Rest range (Å)", "S/N", "Forest missing", "E(B−V)", "Verdict")

Listener = Callable[[Sample[Spectrum]], None]


class CosSelector(VBox):
    """A view for choosing the COS quasars to fit: uploads, a slider for each cut, and each object's verdict.

    Every choice is saved at once, and comes back after a restart.

    Parameters
    ----------
    files : path, list of paths or None
        COS spectra: files, a folder or a glob. Uploads are added to them.
    catalog : path, Table or None
        Their redshifts. Uploaded catalogues add to it and correct it.
    uploads : str or Path
        The folder in which uploads and choices are kept. Figures are saved in the folder `figures` beside it.
    examples : callable, optional
        Takes nothing, and returns the spectra to show while there are neither files nor uploads.
    cuts : CosCuts, optional
        Where the sliders stand until one has been moved; by default at `CosCuts()`.

    Attributes
    ----------
    sample : CosSample
        What this is a view of. Give it to a `FitQueue`, which then follows it.
    """

    def __init__(
        self,
        files: Paths | None,
        catalog: FilePath | Table | None,
        uploads: FilePath,
        examples: Callable[[], Spectra] = list,
        cuts: CosCuts | None = None,
    ) -> None:
        self.sample = CosSample(files, catalog, uploads, examples, cuts)
        self._listeners: list[Listener] = []
        self._shown: CosSelection | None = None
        self._is_showing = False  # then the controls are being set, and not moved by a person

        self._problem = Problem()
        self._summary = HTML()
        self._table = HTML()
        self._bars = empty_source("left", "right", "given", "passed")
        self._sliders = _make_sliders()
        self._everyone = Checkbox(description="Fit those that fail too", indent=False, layout={"width": "auto"})
        self._uploads = SelectMultiple(rows=4, layout={"width": "auto", "flex": "1", "min_width": "0"})
        remove = button("Remove", self._saving(self._remove), "Move the selected uploads to the set-aside folder")
        self._uploads_row = HBox([self._uploads, remove])
        self._show()

        for name, slider in self._sliders.items():
            slider.observe(self._saving(partial(self._move_cut, name)), "value")
        self._everyone.observe(self._saving(lambda: self.sample.set_fit_all(self._everyone.value)), "value")
        presets = [
            button("Default cuts", self._saving(partial(self.sample.set_cuts, CosCuts()))),
            button("The paper's cuts", self._saving(partial(self.sample.set_cuts, CosCuts.paper()))),
        ]
        upload = Upload(keep=self.sample.add_upload, look=self._show, problem=self._problem)
        last_row = HBox([*presets, self._everyone])
        controls = VBox([upload, *self._sliders.values(), last_row], layout={"flex": "0 0 auto"})
        saver = FigureSaver(lambda: ("cos_redshifts", self.selection.plot()), self.sample.folder.parent, self._problem)
        histogram = VBox([LiveFigure(self._histogram()), saver], layout={"flex": "1", "min_width": "0"})
        top = HBox([controls, histogram])
        super().__init__([top, self._uploads_row, self._problem, self._summary, self._table])

    @property
    def selection(self) -> CosSelection:
        """Every object's measures and verdict, for the sliders as they stand."""
        return self.sample.selection

    @property
    def spectra(self) -> Sample[Spectrum]:
        """The spectra to fit: those that pass or lack only a redshift, or all if that box is ticked."""
        return self.sample.spectra

    def on_change(self, *listeners: Listener) -> None:
        """Say what to call whenever the files or the cuts change.

        Parameters
        ----------
        *listeners : callable
            Each takes the new `spectra`. They replace any that were given before.
        """
        self._listeners = [arguments.function(listener, "each of the listeners", "spectra") for listener in listeners]

    def _saving(self, change: Callable[[], None]) -> Callable[..., None]:
        """A control's callback. The controls then show what was saved, also if that failed."""

        def change_and_show() -> None:
            try:
                change()
            finally:
                self._shown = None
                self._show()

        guarded = self._problem.guard(change_and_show)
        return lambda *event: None if self._is_showing else guarded(*event)

    def _move_cut(self, name: str) -> None:
        self.sample.refresh()
        self.sample.set_cuts(replace(self.sample.cuts, **{name: self._sliders[name].value}))

    def _remove(self) -> None:
        if not self._uploads.value:
            raise LyaError("Select the uploads to remove in the list first.")
        for name in self._uploads.value:
            self.sample.remove_upload(name)

    def _show(self) -> None:
        """Show the sample as the disk now has it, whoever changed it."""
        self.sample.refresh()
        if self.selection is self._shown:
            return
        self._shown = self.selection
        self._is_showing = True
        try:
            self._show_controls()
        finally:
            self._is_showing = False
        self._show_verdicts()
        for listener in self._listeners:
            listener(self.spectra)

    def _show_controls(self) -> None:
        cuts, roles = self.sample.cuts, self.sample.roles
        for name, slider in self._sliders.items():
            slider.value = getattr(cuts, name)
        low, high = cuts.rest_range
        self._sliders["rest_range"].description = f"Spans {low:g}–{high:g} Å"
        self._everyone.value = self.sample.choices.fit_all
        self._uploads.options = [(f"{name}: {role}", name) for name, role in reversed(roles.items())]
        self._uploads_row.layout.display = None if roles else "none"

    def _show_verdicts(self) -> None:
        edges, given, passed = self.selection.redshift_histogram()
        self._bars.data = {"left": edges[:-1], "right": edges[1:], "given": given, "passed": passed}
        title = self.selection.summary()[0]
        unread = [f"Not read: {line}" for line in tally(self._not_read())]
        lines = map(text, [*self.sample.notices, *self.selection.given.notes, *unread])
        self._summary.value = summary_html([f"<b>{text(title)}</b>", *lines], self.selection.given)
        table = self.selection.table
        failed = [row["verdict"] != "passed" for row in table]
        self._table.value = html_table(HEADINGS, map(_table_row, table), faded=failed)

    def _not_read(self) -> list[Dropped]:
        """Uploads go by their names alone, and with the reason that the list of them gives."""
        uploads = {str(self.sample.folder / name): Dropped(name, role) for name, role in self.sample.roles.items()}
        return [uploads.get(str(item.id), item) for item in self.selection.given.dropped]

    def _histogram(self) -> figure:
        plot = figure(height=190, sizing_mode="stretch_width", toolbar_location=None, tools="")
        for name, colour in (("given", PALE), ("passed", BLUE)):
            plot.quad(
                left="left",
                right="right",
                top=name,
                bottom=0,
                source=self._bars,
                color=colour,
                line_color="white",
                legend_label=name,
            )
        plot.xaxis.axis_label = "redshift (the last bin holds all beyond it)"
        plot.yaxis.axis_label = "objects"
        plot.y_range.start = 0
        plot.add_tools(HoverTool(renderers=plot.renderers[:1], tooltips=[("given", "@given"), ("passed", "@passed")]))
        small_legend(plot)
        return plot


def _make_sliders() -> dict[str, Any]:
    """A slider for each field of `CosCuts`."""
    look = {"continuous_update": False, "style": {"description_width": "130px"}, "layout": {"width": "420px"}}
    return {
        "max_z": FloatSlider(min=0.05, max=1, step=0.01, description="Redshift below", **look),
        # Its label gives the two wavelengths, since the readout is too narrow for them.
        "rest_range": IntRangeSlider(min=1040, max=1600, step=5, readout=False, **look),
        "min_snr": FloatSlider(min=0, max=50, step=0.5, description="S/N at least", readout_format=".1f", **look),
        "max_missing": FloatSlider(min=0, max=1, step=0.05, description="Forest missing", readout_format=".0%", **look),
    }


def _table_row(row: Any) -> list[str]:
    """An object's cell for each of `HEADINGS`."""
    return [
        row["id"],
        _shown(row["z"], ".4f"),
        f"{_shown(row['rest_min'], '.0f')} – {_shown(row['rest_max'], '.0f')}",
        _shown(row["snr"], ".1f"),
        _shown(row["missing"], ".0%"),
        _shown(row["ebv"], ".3f"),
        row["verdict"],
    ]


def _shown(value: float, spec: str) -> str:
    return "?" if np.isnan(value) else format(value, spec)
