"""Paging through spectra with their continua."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from astropy.table import Table
from bokeh.models import Range1d
from bokeh.plotting import figure
from ipywidgets import HTML, BoundedIntText, IntSlider, Text, ToggleButtons, VBox

from lyatoolkit import DlaReview, LyaError, Spectrum
from lyatoolkit.continuum.supplied import SuppliedContinua, as_continua, continuum_of
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array, Id
from lyatoolkit.core.display import simulated_label
from lyatoolkit.core.errors import Unusable
from lyatoolkit.core.sample import Spectra, as_sample
from lyatoolkit.plots.flux import flux_limits, flux_unit, smoothed
from lyatoolkit.plots.style import BLUE, GREY, ORANGE, RED

from .absorbers import AbsorberPanel
from .controls import Problem, button, control_row
from .figure import LiveFigure, empty_source
from .markup import text

RANGES = {"Forest": (1025, 1260), "LyCAN's range": (1020, 1620), "Everything": None}  # rest Å


class _Continuum(NamedTuple):
    """A continuum and its error on a spectrum's pixels, NaN where unknown. `why_missing` is set if it has none."""

    values: Array
    sigma: Array
    why_missing: str | None = None


class SpectrumBrowser(VBox):
    """A view of one spectrum at a time, in its rest frame, with its error, its continuum and a mock's truth.

    Parameters
    ----------
    spectra : Sample or list of Spectrum
        What to page through.
    continua : mapping or "true", optional
        Each id's continuum, as `LyCAN.predict` gives them; or "true" for a mock's own.
    dlas : Table or DlaReview, optional
        Damped absorbers to show, as `find_dlas` gives them, each with a button that strikes it out. Give a `DlaReview`
        with a file to keep those decisions.

    Attributes
    ----------
    review : DlaReview or None
        Its `kept` is the catalogue without the absorbers that were struck out.
    """

    def __init__(
        self, spectra: Spectra, continua: SuppliedContinua | None = None, dlas: Table | DlaReview | None = None
    ) -> None:
        self.spectra = as_sample(spectra)
        self.continua = None if continua is None else as_continua(continua)
        if not len(self.spectra):
            raise LyaError("There are no spectra to show.")
        self.review = dlas if dlas is None or isinstance(dlas, DlaReview) else DlaReview(dlas)
        self._curves = empty_source("wave", "flux", "error", "continuum", "truth")
        self._band = empty_source("wave", "low", "high")
        self._figure = self._make_figure()
        self._problem = Problem()
        self._caption = HTML()
        self._absorbers = self.review and AbsorberPanel(self.review, self._figure, self._problem, self._draw)

        self._number = BoundedIntText(value=1, min=1, max=len(self.spectra), layout={"width": "80px"})
        self._search = Text(placeholder="Find an id", continuous_update=False, layout={"width": "150px"})
        first_range = "LyCAN's range" if self.review is None else "Forest"
        self._range = ToggleButtons(options=RANGES, label=first_range, style={"button_width": "auto"})
        self._smoothing = IntSlider(
            value=3, min=1, max=31, step=2, description="Smoothing", continuous_update=False, layout={"width": "240px"}
        )
        for control in (self._number, self._smoothing, self._range):
            control.observe(self._problem.guard(self._draw), "value")
        self._search.observe(self._problem.guard(self._find), "value")
        paging = [
            button("Previous", self._problem.guard(lambda: self.step(-1)), icon="chevron-left"),
            self._number,
            HTML(f"of {len(self.spectra):,}"),
            button("Next", self._problem.guard(lambda: self.step(+1)), icon="chevron-right"),
        ]
        below = []
        if self._absorbers:
            paging.append(button("Next absorber", self._problem.guard(self.next_absorber), icon="forward"))
            below.append(self._absorbers)
        toolbar = control_row([*paging, self._search, self._range, self._smoothing], gap=0)
        super().__init__([toolbar, self._caption, self._problem, LiveFigure(self._figure), *below])
        self._draw()
        if self.review and not self.review.rows_of(self.spectra.ids[0]):
            with suppress(LyaError):
                self.next_absorber()

    @property
    def spectrum(self) -> Spectrum:
        """The spectrum that is shown."""
        return self.spectra[self._number.value - 1]

    def step(self, count: int) -> None:
        """Move through the spectra. After the last comes the first.

        Parameters
        ----------
        count : int
            How many to go forwards, or backwards if it is negative.
        """
        count = arguments.whole_number(count, "count", low=-np.inf)  # type: ignore[arg-type]
        position = (self._number.value - 1 + count) % len(self.spectra)
        self._number.value = position + 1

    def next_absorber(self) -> None:
        """Go to the next spectrum for which `dlas` lists an absorber. After the last comes the first."""
        for count in range(1, len(self.spectra) + 1):
            id = self.spectra.ids[(self._number.value - 1 + count) % len(self.spectra)]
            if self.review and self.review.rows_of(id):
                self.step(count)
                return
        raise LyaError("No absorber is listed for any of these spectra.")

    def show(self, id: Id) -> None:
        """Go to a spectrum.

        Parameters
        ----------
        id : int or str
            One of `spectra.ids`. An integer may be given as text.
        """
        wanted = str(arguments.object_id(id))
        for number, known in enumerate(self.spectra.ids, start=1):
            if str(known) == wanted:
                self._number.value = number
                return
        raise LyaError(f"{wanted} is not among these spectra.")

    def _find(self) -> None:
        typed = self._search.value.strip()
        if typed:
            self.show(typed)

    def _make_figure(self) -> Any:
        plot = figure(
            height=340,
            sizing_mode="stretch_width",
            x_range=Range1d(),
            y_range=Range1d(),
            tools="pan,box_zoom,xwheel_zoom,save",
        )
        plot.toolbar.logo = None
        plot.line("wave", "flux", source=self._curves, color=GREY, legend_label="flux")
        plot.line("wave", "error", source=self._curves, color=ORANGE, alpha=0.7, legend_label="error")
        if self.continua is not None:
            plot.varea("wave", "low", "high", source=self._band, color=BLUE, alpha=0.2)
            plot.line("wave", "continuum", source=self._curves, color=BLUE, width=2, legend_label="continuum")
        if self.spectra.simulated:
            plot.line("wave", "truth", source=self._curves, color=RED, dash="dashed", width=1.5, legend_label="truth")
        plot.legend.update(orientation="horizontal", click_policy="hide", border_line_alpha=0, padding=2, spacing=12)
        return plot

    def _draw(self) -> None:
        spectrum = self.spectrum
        unit, flux_label = flux_unit(spectrum.flux)
        wave = spectrum.wave if spectrum.z is None else spectrum.rest_wave
        flux = smoothed(spectrum.flux, spectrum.good, self._smoothing.value) / unit
        continuum = self._continuum(spectrum)
        truth = np.full(len(wave), np.nan) if spectrum.truth is None else spectrum.truth.continuum
        self._curves.data = {
            "wave": wave,
            "flux": flux,
            "error": np.where(spectrum.good, spectrum.sigma, np.nan) / unit,
            "continuum": continuum.values / unit,
            "truth": truth / unit,
        }
        low = (continuum.values - continuum.sigma) / unit
        high = (continuum.values + continuum.sigma) / unit
        known = np.isfinite(high)
        self._band.data = {"wave": wave[known], "low": low[known], "high": high[known]}

        if self._absorbers:
            self._absorbers.show(spectrum, wave, flux, continuum.values / unit)

        start, end = self._wave_limits(spectrum, wave)
        bottom, top = flux_limits(flux[(wave >= start) & (wave <= end)])
        self._figure.x_range.update(start=start, end=end)
        self._figure.y_range.update(start=bottom, end=top)
        self._figure.xaxis.axis_label = f"{'observed' if spectrum.z is None else 'rest'} wavelength (Å)"
        self._figure.yaxis.axis_label = flux_label
        self._caption.value = _caption(spectrum, continuum.why_missing)

    def _wave_limits(self, spectrum: Spectrum, wave: Array) -> tuple[float, float]:
        """The chosen range, or the whole spectrum if it has no redshift or no pixel there."""
        if self._range.value is not None and spectrum.z is not None:
            start, end = self._range.value
            if np.any((wave > start) & (wave < end)):
                return start, end
        return wave[0], wave[-1]

    def _continuum(self, spectrum: Spectrum) -> _Continuum:
        unknown = np.full(len(spectrum.wave), np.nan)
        if self.continua is None:
            return _Continuum(unknown, unknown)
        try:
            values = continuum_of(spectrum, self.continua, slice(None))
        except Unusable as refusal:
            return _Continuum(unknown, unknown, why_missing=str(refusal))
        if isinstance(self.continua, str) or not hasattr(self.continua[spectrum.id], "sigma"):
            return _Continuum(values, unknown)
        return _Continuum(values, self.continua[spectrum.id].sigma(spectrum.wave))


def _caption(spectrum: Spectrum, remark: str | None) -> str:
    facts = ["no redshift" if spectrum.z is None else f"z = {spectrum.z:.3f}"]
    facts.append(f"median S/N {spectrum.snr(0, np.inf):.1f}")
    if spectrum.meta.get("bal"):
        facts.append("BAL")
    if remark is not None:
        facts.append(remark)
    return f"<b>{text(spectrum.id)}{simulated_label(spectrum.simulated)}</b> · {text(' · '.join(facts))}"
