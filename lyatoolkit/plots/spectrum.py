"""Plots of one spectrum."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lyatoolkit.core.constants import Array
from lyatoolkit.core.display import simulated_label
from lyatoolkit.core.spectrum import Spectrum

from .flux import flux_axis, flux_limits, smoothed
from .style import BLUE, GREEN, GREY, OBSERVED, ORANGE, RED, Axis, holoviews, styled

CURVE_COLOURS = {"flux": GREY, "error": ORANGE, "continuum": BLUE, "truth": RED, "absorbers": GREEN}
THIN = ("flux", "error")
MOST_WIGGLES = 3000  # across a figure; a longer spectrum is smoothed under its fit


def plot_spectrum(spectrum: Spectrum, continuum: Array | None = None) -> Any:
    """The flux and its error, with gaps at the masked pixels, and any `continuum` on the same pixels."""
    unit, label = flux_axis(spectrum)
    width = 1 if continuum is None else 1 + len(spectrum.wave) // MOST_WIGGLES
    curves = {
        "flux": smoothed(spectrum.flux, spectrum.good, width) / unit,
        "error": np.where(spectrum.good, spectrum.sigma / unit, np.nan),
    }
    if continuum is not None:
        curves["continuum"] = continuum / unit
    title = title_of(spectrum) + (f", smoothed over {width} pixels" if width > 1 else "")
    return plot_curves(spectrum.wave, curves, title, OBSERVED, label, ylim=flux_limits(curves["flux"]))


def title_of(spectrum: Spectrum) -> str:
    """Its id and its redshift."""
    redshift = "" if spectrum.z is None else f", z = {spectrum.z:.3f}"
    return f"{spectrum.id}{redshift}{simulated_label(spectrum.simulated)}"


def plot_curves(
    wave: Array, curves: Mapping[str, Array], title: str, across: Axis | str, flux_label: str, **limits: Any
) -> Any:
    """Those of the curves that have any value. Each has the name of one of `CURVE_COLOURS`."""
    hv = holoviews()
    layers = []
    for name, values in curves.items():
        if name == "flux" or np.isfinite(values).any():
            curve = hv.Curve((wave, values), [across], [("flux", flux_label)], label=name)
            layers.append(curve.opts(color=CURVE_COLOURS[name], line_width=1 if name in THIN else 2))
    return styled(hv.Overlay(layers), title, **limits)
