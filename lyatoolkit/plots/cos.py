"""Plots of the COS sample, its library and its outliers."""

from typing import Any

import numpy as np

from lyatoolkit.continuum.restframe import REST_WAVE
from lyatoolkit.core.constants import Array
from lyatoolkit.core.display import simulated_label
from lyatoolkit.cos.library import ContinuumLibrary
from lyatoolkit.cos.outliers import OutlierSearch
from lyatoolkit.cos.selection import CosSelection

from .layers import log_scale
from .style import BLUE, ORANGE, PALE, RED, RELATIVE, REST, holoviews, styled

CORNER_WIDTH = 580  # pixels
WIDEST_PANEL = 300
DENSITY_BINS = 48


def plot_selection(selection: CosSelection) -> Any:
    """The redshifts of the objects that were given, and of those that passed."""
    hv = holoviews()
    edges, given, passed = selection.redshift_histogram()
    layers = []
    for label, counts, colour in (("given", given, PALE), ("passed", passed, BLUE)):
        bars = hv.Histogram((edges, counts), kdims="redshift", vdims="objects", label=label)
        layers.append(bars.opts(color=colour, line_color="white"))
    return styled(hv.Overlay(layers), f"Redshifts{simulated_label(selection.given.simulated)}", width=500, height=280)


def plot_library(library: ContinuumLibrary) -> Any:
    """Every continuum, in another colour where it is extended beyond its spectrum."""
    hv = holoviews()
    layers = []
    for label, pixels, colour in (("fitted", library.covered, BLUE), ("extended", ~library.covered, ORANGE)):
        continua = np.where(pixels, library.continuum, np.nan)
        lines = hv.Path([(REST_WAVE, continuum) for continuum in continua], [REST, RELATIVE], label=label)
        layers.append(lines.opts(color=colour, alpha=0.5, show_legend=True))
    title = f"{len(library)} rest-frame continua{simulated_label(library.simulated)}"
    return styled(hv.Overlay(layers), title, **log_scale(library.continuum))


def verdict_colours(search: OutlierSearch) -> list[str]:
    """For each object of the library, red if it is an outlier and blue if it is kept."""
    return [RED if id in search.decisions.outliers else BLUE for id in search.library.ids]


def plot_corner(search: OutlierSearch, width: int = CORNER_WIDTH) -> Any:
    """Each pair of coefficients: the reference as a density, and the library's objects on top."""
    import pandas as pd

    hv = holoviews()
    reference, objects = search.comparison.reference, search.comparison.objects
    names = [f"c{number + 1}" for number in range(objects.shape[1])]
    # With one frame behind every panel, a selection in one shows in all.
    frame = pd.DataFrame(objects, columns=names).assign(verdict=verdict_colours(search))
    limits = _corner_limits(reference, objects)
    panels_across = len(names) - 1
    side = min(width // panels_across, WIDEST_PANEL)

    panels = []
    for row in range(1, len(names)):
        for column in range(panels_across):
            if column >= row:
                panels.append(hv.Empty())
                continue
            axes = [names[column], names[row]]
            density = _density(reference[:, column], reference[:, row], [limits[column], limits[row]], axes)
            points = hv.Points(frame, axes).opts(
                color="verdict", size=7, line_color="white", nonselection_alpha=0.25, tools=["tap", "lasso_select"]
            )
            panel = (density * points).opts(
                title="" if panels else simulated_label(search.library.simulated or search.reference.simulated).strip(),
                frame_width=side,
                frame_height=side,
                border=2,
                xaxis="bottom" if row == len(names) - 1 else None,
                yaxis="left" if column == 0 else None,
                xlim=limits[column],
                ylim=limits[row],
                xticks=3,
                yticks=3,
                fontsize={"ticks": 7},
                active_tools=["tap", "lasso_select"],
                default_tools=[],
            )
            panels.append(panel)
    return hv.Layout(panels).cols(panels_across).opts(shared_datasource=True, toolbar=None)


def _corner_limits(reference: Array, objects: Array) -> list[tuple[float, float]]:
    """For each coefficient, limits that hold every object and nearly all of the reference, with a margin."""
    highest = np.maximum(np.percentile(reference, 99.5, axis=0), objects.max(axis=0))
    tops = 1.08 * np.maximum(highest, 1e-3)
    return [(-0.07 * top, top) for top in tops]


def _density(x: Array, y: Array, limits: list[tuple[float, float]], axes: list[str]) -> Any:
    """A grey image of where the points lie. It shows the square root of their density, so that the tails appear."""
    from scipy.ndimage import gaussian_filter

    counts, x_edges, y_edges = np.histogram2d(x, y, bins=DENSITY_BINS, range=limits)
    blur = max(0.8, 4 / len(x) ** 0.25)  # in bins: fewer points need more
    density = np.sqrt(gaussian_filter(counts.T, blur))
    x_centres = (x_edges[1:] + x_edges[:-1]) / 2
    y_centres = (y_edges[1:] + y_edges[:-1]) / 2
    image = holoviews().Image((x_centres, y_centres, density), axes, ["density"], rtol=1e-3)
    return image.opts(cmap="gray_r", clim=(0, 1.5 * density.max()), default_tools=[])
