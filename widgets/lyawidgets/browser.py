"""Paging through spectra with their continua."""

from collections.abc import Callable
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
from lyatoolkit.core.constants import Array, FilePath, Id
from lyatoolkit.core.display import simulated_label
from lyatoolkit.core.errors import Unusable
from lyatoolkit.core.sample import Spectra, as_sample
from lyatoolkit.plots.flux import flux_axis, flux_limits, smoothed
from lyatoolkit.plots.spectrum import CURVE_COLOURS, THIN, plot_curves, title_of

from .absorbers import AbsorberPanel
from .choices import Choices
from .controls import Problem, button, control_row, slider_look
from .figure import LiveFigure, empty_source, small_legend
from .markup import text
from .saving import FigureSaver

UNUSUAL = "unusual: unlike LyCAN's training spectra, so left out of τ_eff"
RANGES = {"Forest": (1025, 1260), "LyCAN's range": (1020, 1620), "Everything": None}  # rest Å


class _Continuum(NamedTuple):
    """A continuum and its error on a spectrum's pixels, NaN where unknown, and what is to be said about it."""

    values: Array
    sigma: Array
    remark: str | None = None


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
    output : Analysis, str or Path, optional
        The folder in which its choices are kept, so that they come back after a restart, and its figures are saved.

    Attributes
    ----------
    review : DlaReview or None
        Its `kept` is the catalogue without the absorbers that were struck out.
    """

    def __init__(
        self,
        spectra: Spectra,
        continua: SuppliedContinua | None = None,
        dlas: Table | DlaReview | None = None,
        output: FilePath | None = None,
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
        self._search = Text(
            placeholder="Find an id or plate-MJD-fibre", continuous_update=False, layout={"width": "210px"}
        )
        first_range = "LyCAN's range" if self.review is None else "Forest"
        self._range = ToggleButtons(options=list(RANGES), value=first_range, style={"button_width": "auto"})
        self._smoothing = IntSlider(value=3, min=1, max=31, step=2, description="Smoothing", **slider_look(260))
        view = "spectrum_browser" if self.review is None else "absorber_browser"
        choices = Choices(output, view, self.spectra.simulated, self._problem)
        self._go_to_first(choices.recall().get("id"))
        choices.follow({"range": self._range, "smoothing": self._smoothing})

        guard = self._problem.guard
        for control in (self._number, self._smoothing, self._range):
            control.observe(guard(self._draw), "value")
        self._number.observe(guard(lambda: choices.keep(id=str(self._id))), "value")
        self._search.observe(guard(self._find), "value")
        paging = [
            button("Previous", guard(lambda: self.step(-1)), icon="chevron-left"),
            self._number,
            HTML(f"of {len(self.spectra):,}"),
            button("Next", guard(lambda: self.step(+1)), icon="chevron-right"),
        ]
        if self._absorbers:
            paging.append(button("Next absorber", guard(self.next_absorber), icon="forward"))
        if any(map(self._is_unusual, self.spectra.ids)):
            paging.append(button("Next unusual", guard(lambda: self._step_to(self._is_unusual)), icon="forward"))
        looks = [self._range, self._smoothing, FigureSaver(self._still, output, self._problem, width="page")]
        toolbars = [control_row([*paging, self._search], gap=0), control_row(looks, gap=0)]
        absorbers = [self._absorbers] if self._absorbers else []
        super().__init__([*toolbars, self._caption, self._problem, *absorbers, LiveFigure(self._figure)])
        self._draw()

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
        if not self._step_to(self._has_absorber):
            raise LyaError("No absorber is listed for any of these spectra.")

    def show(self, id: Id) -> None:
        """Go to a spectrum.

        Parameters
        ----------
        id : int or str
            One of `spectra.ids`. An integer may be given as text, and an SDSS spectrum as plate-MJD-fibre.
        """
        self._number.value = self.spectra._position_of(id) + 1

    @property
    def _id(self) -> Id:
        return self.spectra.ids[self._number.value - 1]

    def _has_absorber(self, id: Id) -> bool:
        return bool(self.review and self.review.rows_of(id))

    def _step_to(self, is_wanted: Callable[[Id], bool]) -> bool:
        """Go to the next spectrum whose id is wanted, and say whether there was one."""
        for count in range(1, len(self.spectra) + 1):
            if is_wanted(self.spectra.ids[(self._number.value - 1 + count) % len(self.spectra)]):
                self.step(count)
                return True
        return False

    def _go_to_first(self, last_seen: str | None) -> None:
        """Open where it was left, or else at the first absorber."""
        if self.review and not self._has_absorber(self._id):
            self._step_to(self._has_absorber)
        if last_seen is not None:
            with suppress(LyaError):  # these are other spectra
                self.show(last_seen)

    def _still(self) -> tuple[str, Any]:
        """A name and a plot of what is in view."""
        plot, data = self._figure, self._curves.data
        curves = {name: data[name] for name in CURVE_COLOURS if name in data}
        if self._absorbers:
            curves["absorbers"] = self._absorbers.profile.data["flux"]
        title = title_of(self.spectrum)
        limits = {"xlim": (plot.x_range.start, plot.x_range.end), "ylim": (plot.y_range.start, plot.y_range.end)}
        across, up = plot.xaxis[0].axis_label, plot.yaxis[0].axis_label
        return f"spectrum_{self._id}", plot_curves(data["wave"], curves, title, across, up, **limits)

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
            tools="pan,box_zoom,xwheel_zoom",
        )
        plot.toolbar.logo = None
        plot.xaxis.axis_label, plot.yaxis.axis_label = "wavelength (Å)", "flux"
        names = ["flux", "error"]
        if self.continua is not None:
            plot.varea("wave", "low", "high", source=self._band, color=CURVE_COLOURS["continuum"], alpha=0.2)
            names.append("continuum")
        if self.spectra.simulated:
            names.append("truth")
        for name in names:
            look = {"color": CURVE_COLOURS[name], "width": 1 if name in THIN else 2}
            dash = "dashed" if name == "truth" else "solid"
            plot.line("wave", name, source=self._curves, dash=dash, legend_label=name, name=name, **look)
        small_legend(plot, click_policy="hide")
        return plot

    def _draw(self) -> None:
        spectrum = self.spectrum
        unit, flux_label = flux_axis(spectrum)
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
        self._caption.value = _caption(spectrum, continuum.remark)

    def _wave_limits(self, spectrum: Spectrum, wave: Array) -> tuple[float, float]:
        """The chosen range, or the whole spectrum if it has no redshift or no pixel there."""
        chosen = RANGES[self._range.value]
        if chosen is not None and spectrum.z is not None:
            start, end = chosen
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
            return _Continuum(unknown, unknown, remark=str(refusal))
        if isinstance(self.continua, str) or not hasattr(self.continua[spectrum.id], "sigma"):
            return _Continuum(values, unknown)
        remark = UNUSUAL if self._is_unusual(spectrum.id) else None
        return _Continuum(values, self.continua[spectrum.id].sigma(spectrum.wave), remark)

    def _is_unusual(self, id: Id) -> bool:
        has_one = self.continua is not None and not isinstance(self.continua, str) and id in self.continua
        return has_one and getattr(self.continua[id], "unusual", False)  # type: ignore[index]


def _caption(spectrum: Spectrum, remark: str | None) -> str:
    facts = ["no redshift" if spectrum.z is None else f"z = {spectrum.z:.3f}"]
    facts.append(f"median S/N {spectrum.snr(0, np.inf):.1f}")
    if spectrum.meta.get("bal"):
        facts.append("BAL")
    if "plate_mjd_fibre" in spectrum.meta:
        facts.insert(0, f"plate-MJD-fibre {spectrum.meta['plate_mjd_fibre']}")
    warning = "" if remark is None else f' · <span style="color:var(--jp-warn-color0)">{text(remark)}</span>'
    return f"<b>{text(spectrum.id)}{simulated_label(spectrum.simulated)}</b> · {text(' · '.join(facts))}{warning}"
