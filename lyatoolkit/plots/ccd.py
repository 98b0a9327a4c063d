"""Plots of the CCD simulation."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lyatoolkit.ccd.arcs import LINES
from lyatoolkit.ccd.bias import ResolutionBias
from lyatoolkit.ccd.camera import WAVE
from lyatoolkit.ccd.exposure import Cutout
from lyatoolkit.ccd.psf import Psf
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array

from .power import plot_offsets
from .style import BLUE, INK, OBSERVED, PALE, SLIM_BAR, holoviews, styled

BRIGHTEST_PERCENTILE = 98.5  # of the pixels, so that the stars do not hide the quasars
LARGEST_RESIDUAL = 4  # σ
LARGEST_RATIO = 0.15
WIDTH_WAVE = WAVE[::25]  # 20 Å apart


def plot_cutout(cutout: Cutout) -> Any:
    """Part of an image, its model and the residual, side by side with linked zoom."""
    light_limits = (0, np.percentile(cutout.model, BRIGHTEST_PERCENTILE))
    residual_limits = (-LARGEST_RESIDUAL, LARGEST_RESIDUAL)
    panels = [
        _image_panel("Image, in electrons", cutout.rows, cutout.image, "viridis", light_limits),
        _image_panel("Model", cutout.rows, cutout.model, "viridis", light_limits),
        _image_panel("Residual, in σ", cutout.rows, cutout.residual, "RdBu_r", residual_limits),
    ]
    return holoviews().Layout(panels).cols(3)


def plot_widths(true: Psf, measured: Psf) -> Any:
    """Plot the width of the line-spread function against wavelength, and each fibre's error in it.

    Parameters
    ----------
    true : Psf
        The PSF that made the images, such as a simulation's `true_psf`.
    measured : Psf
        The PSF that was fitted to the arc, such as its `measured_psf`.

    Returns
    -------
    holoviews.Layout
        The plot, which shows itself in a notebook.
    """
    true_widths = arguments.instance(true, "true", Psf).width(WIDTH_WAVE)
    measured_widths = arguments.instance(measured, "measured", Psf).width(WIDTH_WAVE)
    hv = holoviews()

    means = []
    for label, widths, colour in (("true", true_widths, INK), ("from the arc", measured_widths, BLUE)):
        curve = hv.Curve((WIDTH_WAVE, widths.mean(axis=0)), [OBSERVED], ["rms width (Å)"], label=label)
        means.append(curve.opts(color=colour))
    left = styled(hv.Overlay(means), "Line-spread function (simulated)", width=480, height=280)

    errors = [(WIDTH_WAVE, 100 * row) for row in measured_widths / true_widths - 1]
    by_fibre = hv.Path(errors, [OBSERVED, "measured / true − 1 (%)"]).opts(color=BLUE, alpha=0.5)
    arc_lines = hv.VLines(LINES).opts(color=PALE, line_width=1, level="underlay")
    right = styled(by_fibre * arc_lines, "Each fibre's error; arc lines in grey", width=480, height=280)
    return left + right


def plot_biases(biases: Mapping[str, ResolutionBias]) -> Any:
    """Plot the extracted power over the skewers', with each fit, as in Figure 12 of Karaçaylı et al.

    Parameters
    ----------
    biases : mapping
        Each `ResolutionBias` by the name that it gets in the legend.

    Returns
    -------
    holoviews.Layout
        A panel for each redshift. It shows itself in a notebook.
    """
    if not isinstance(biases, Mapping) or not biases:
        raise arguments.wrong(biases, "biases", "a dictionary from names to results of measure_resolution_bias()")
    named = {str(name): arguments.instance(bias, "each of biases", ResolutionBias) for name, bias in biases.items()}
    tables = {name: bias.ratios_with_errors() for name, bias in named.items()}
    return plot_offsets(tables, "extracted / skewers − 1", reach=LARGEST_RATIO, curves=named)


def _image_panel(title: str, rows: Array, image: Array, colours: str, limits: tuple[float, float]) -> Any:
    columns = np.arange(image.shape[1])
    picture = holoviews().Image((columns, rows, image.astype(np.float32)), ["column", "row"], title)
    picture.opts(cmap=colours, clim=limits, colorbar=True, colorbar_opts=SLIM_BAR)
    panel = styled(picture, f"{title} (simulated)", width=330, height=430)
    return panel.opts(show_grid=False, active_tools=["box_zoom"])
