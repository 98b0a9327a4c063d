"""The plot of a sample of deltas."""

from typing import Any

import numpy as np

from lyatoolkit.core.display import simulated_label
from lyatoolkit.deltas.deltas import Deltas
from lyatoolkit.deltas.diagnostics import mean_delta
from lyatoolkit.deltas.noise import NoiseCalibration
from lyatoolkit.deltas.survey_fit import SurveyFit

from .layers import measured
from .style import BLUE, GREY, OBSERVED, REST, holoviews, styled

VARIANCES = {"Noise correction": "η", "Forest variance": "σ² LSS"}  # in the order of a fit's rows
VARIANCE_MARGIN = 60  # Å: half a bin of the variances


def plot_deltas(deltas: Deltas) -> Any:
    """The mean δ against wavelength, which should be flat, and the curves that the fit found."""
    hv = holoviews()
    stack = hv.Curve(mean_delta(deltas), [OBSERVED], ["mean δ"])
    plots = {"Stack of δ": stack}
    if deltas.fit is not None:
        plots |= _fitted_curves(deltas.fit, wave_range=stack.range("wave"))
    label = simulated_label(deltas.simulated)
    panels = [styled(plot, title + label, width=400, height=240) for title, plot in plots.items()]
    return hv.Layout(panels).cols(2).opts(hv.opts.Curve(color=BLUE))


def plot_noise(noise: NoiseCalibration) -> Any:
    """η against wavelength, in a band of its uncertainty."""
    hv = holoviews()
    band = hv.Spread((noise.wave, noise.eta, noise.error), [OBSERVED], ["η", "error"])
    layers = [
        band.opts(color=BLUE, alpha=0.25, line_width=0, padding=(0, 0.2)),
        hv.Curve((noise.wave, noise.eta)).opts(color=BLUE),
        hv.Curve((noise.wave, np.ones(len(noise.wave)))).opts(color=GREY, line_dash="dashed"),
    ]
    return styled(
        hv.Overlay(layers), f"True variance over the stated one{simulated_label(noise.simulated)}", height=260
    )


def _fitted_curves(fit: SurveyFit, wave_range: tuple[float, float]) -> dict[str, Any]:
    """A plot of each curve by its title, over the observed wavelengths that have data."""
    hv = holoviews()
    low, high = wave_range
    rest, flux_wave, variance_wave = (grid.centres for grid in fit.grids)

    plots = {}
    if fit.unknown == "continuum":
        plots["Mean continuum"] = hv.Curve((rest, fit.mean_continuum), [REST], ["mean continuum"])
    elif fit.unknown == "mean flux":
        shown = (flux_wave > low) & (flux_wave < high)
        plots["Mean flux"] = hv.Curve((flux_wave[shown], fit.mean_flux[shown]), [OBSERVED], ["mean flux"])

    for row, (title, symbol) in enumerate(VARIANCES.items()):
        values, errors = fit.variances[row], fit.variance_errors[row]
        shown = np.isfinite(errors)
        if not shown.any():  # too few quasars for errors
            shown = (variance_wave > low - VARIANCE_MARGIN) & (variance_wave < high + VARIANCE_MARGIN)
        bars = np.nan_to_num(errors[shown])
        plots[title] = hv.Overlay(measured(variance_wave[shown], values[shown], bars, "", across=OBSERVED, up=symbol))
    return plots
