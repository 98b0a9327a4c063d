"""The `.plot()` of spectra, continua, deltas, τ_eff and P1D."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .. import published
from ..constants import Array
from ..continuum.continua import Continua
from ..continuum.handfit.selection import CosSelection
from ..continuum.library import ContinuumLibrary
from ..continuum.restframe import REST_WAVE
from ..continuum.stacks import Grid, MeanStack
from ..display import simulated_label
from ..forest.deltas import Deltas
from ..p1d.result import PowerSpectrum
from ..spectrum import Spectrum
from .style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    OBSERVED,
    ORANGE,
    PALE,
    PINK,
    RED,
    RELATIVE,
    REST,
    SMALL_LEGEND,
    flux_limits,
    flux_unit,
    holoviews,
    measured,
    smoothed,
    spread_bands,
    styled,
)

VARIANCES = {"Noise correction": "η", "Forest variance": "σ² LSS"}
PUBLISHED_POWER = {"DESI DR1": ("p1d_desi_dr1", ORANGE), "eBOSS": ("p1d_chabanier2019", GREEN)}


def plot_spectrum(spectrum: Spectrum) -> Any:
    hv = holoviews()
    unit, label = flux_unit(spectrum.flux)
    flux = smoothed(spectrum.flux / unit, spectrum.good, 1)
    error = np.where(spectrum.good, spectrum.sigma / unit, np.nan)
    plot = hv.Curve((spectrum.wave, flux), [OBSERVED], [("flux", label)], label="flux").opts(color=INK, line_width=1)
    plot *= hv.Curve((spectrum.wave, error), label="error").opts(color=ORANGE, line_width=1)
    return styled(plot, f"{spectrum.id}{simulated_label(spectrum.simulated)}", ylim=flux_limits(flux))


def plot_continua(continua: Continua) -> Any:
    shapes = np.array([continuum.values for continuum in continua.values()])
    bands = spread_bands(REST_WAVE, shapes / shapes[:, [np.searchsorted(REST_WAVE, 1280)]], RELATIVE)
    return styled(bands, f"{len(continua):,} continua{simulated_label(continua.settings['simulated'])}")


def plot_selection(selection: CosSelection) -> Any:
    hv = holoviews()
    edges, given, passed = selection.redshift_histogram()
    bars = [
        hv.Histogram((edges, counts), ["redshift"], ["objects"], label=label).opts(color=colour, line_color="white")
        for label, counts, colour in (("given", given, PALE), ("passed", passed, BLUE))
    ]
    return styled(hv.Overlay(bars), f"Redshifts{simulated_label(selection.given.simulated)}", 500, 280)


def plot_library(library: ContinuumLibrary) -> Any:
    hv = holoviews()
    layers = [
        hv.Path(
            [(REST_WAVE, row) for row in np.where(where, library.continuum, np.nan)], [REST, RELATIVE], label=label
        ).opts(color=colour, alpha=0.5, show_legend=True)
        for label, where, colour in (("fitted", library.covered, BLUE), ("extended", ~library.covered, ORANGE))
    ]
    title = f"{len(library)} rest-frame continua{simulated_label(library.simulated)}"
    return styled(hv.Overlay(layers), title, ylim=(0, np.nanpercentile(library.continuum, 99.7)))


def plot_deltas(deltas: Deltas) -> Any:
    """The mean δ against wavelength, which should be flat, and the curves that the fit found."""
    hv = holoviews()
    stack = MeanStack(Grid((3000, 10_000), 20))
    for forest in deltas:
        stack.add(forest.wave, np.array([forest.delta, forest.ivar, forest.weight]))
    seen = stack.weight > 0
    mean = hv.Curve((stack.grid.centres[seen], stack.total[seen] / stack.weight[seen] - 1), [OBSERVED], ["mean δ"])
    panels = {"Stack of δ": mean}
    if fit := deltas.fit:
        rest, wave, variance = (grid.centres for grid in fit.grids)
        low, high = mean.range(0)
        inside, sampled = (variance > low - 60) & (variance < high + 60), (wave > low) & (wave < high)
        if fit.unknown == "continuum":
            panels["Mean continuum"] = hv.Curve((rest, fit.mean_continuum), [REST], ["mean continuum"])
        elif fit.unknown == "mean flux":
            panels["Mean flux"] = hv.Curve((wave[sampled], fit.mean_flux[sampled]), [OBSERVED], ["mean flux"])
        for title, name, curve, error in zip(
            VARIANCES, VARIANCES.values(), fit.variances, fit.variance_errors, strict=True
        ):
            known = np.isfinite(error) | (inside & np.isnan(error).all())
            axes = ([OBSERVED], [name])
            panels[title] = hv.Overlay(measured(variance[known], curve[known], np.nan_to_num(error[known]), "", axes))
    label = simulated_label(deltas.simulated)
    styles = hv.opts.Curve(color=BLUE)
    return hv.Layout([styled(plot, title + label, 400, 240) for title, plot in panels.items()]).cols(2).opts(styles)


def plot_power(
    result: PowerSpectrum, truth: Callable[[Array, float], Array] | None, others: Mapping[str, PowerSpectrum]
) -> Any:
    hv = holoviews()
    panels: list[Any] = []
    for rows in result.table.group_by("z").groups:
        z, k = float(rows["z"][0]), np.asarray(rows["k"])
        axes = ([("k", "k (s/km)")], [(f"power_{z}", "k P / π")])
        layers = measured(k, k * rows["power"] / np.pi, k * rows["error"] / np.pi, "measured", axes)
        for label, (name, colour) in PUBLISHED_POWER.items():
            values = published.table(name)
            values = values[np.isclose(values["z"], z)]
            if len(values):
                line = hv.Curve((values["k"], values["k"] * values["power"] / np.pi), label=label)
                layers.append(line.opts(color=colour, line_width=1.5))
        for (label, other), colour in zip(others.items(), (PINK, GREY, INK), strict=False):
            values = other.table[np.isclose(other.table["z"], z)]
            points = hv.Scatter((values["k"], values["k"] * values["power"] / np.pi), label=label)
            layers.append(points.opts(color=colour, marker="square", size=6))
        if truth is not None:
            fine = np.geomspace(k[0] / 1.2, k[-1] * 1.2)
            line = hv.Curve((fine, fine * truth(fine, z) / np.pi), label="the mock's input")
            layers.append(line.opts(color=RED, line_dash="dashed"))
        top = 1.9 * np.max(k * (rows["power"] - rows["error"]) / np.pi, initial=0.01 * ((1 + z) / 3) ** 4 * 3)
        title = f"z = {z:g}{simulated_label(result.settings['simulated'])}"
        title += f", blinding: {result.blinding}" if result.blinding else ""
        limits = {"xlim": (k[0] / 1.3, k[-1] * 1.3), "ylim": (0, top)}
        legend = {"show_legend": not panels, "legend_position": "top_left", **SMALL_LEGEND}
        ticks = [(tick, f"{tick:g}") for tick in (0.001, 0.003, 0.01, 0.03, 0.1)]
        panels.append(styled(hv.Overlay(layers), title, 320, 280, logx=True, xticks=ticks, **limits, **legend))
    return hv.Layout(panels).cols(3).opts(shared_axes=False)
