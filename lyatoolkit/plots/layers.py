"""What several plots are built from: points with errors, bands of percentiles, and a grid of panels."""

from typing import Any

import numpy as np

from lyatoolkit.core.constants import Array

from .style import BLUE, REST, Axis, holoviews

BAND_PERCENTILES = [2.5, 16, 50, 84, 97.5]
FLUX_TICKS = (0.2, 0.5, 1, 2, 5, 10, 20)
FAINTEST_SHOWN = 0.2


def measured(
    x: Array,
    y: Array,
    error: Array,
    label: str,
    *,
    across: Axis | str = "x",
    up: Axis | str = "y",
    colour: str = BLUE,
) -> list[Any]:
    """Two layers: points, and their error bars. Only the axes of a plot's first layer are shown."""
    hv = holoviews()
    points = hv.Scatter((x, y), [across], [up], label=label).opts(color=colour, size=6)
    bars = hv.ErrorBars((x, y, error), [across], [up, "bar"]).opts(color=colour, lower_head=None, upper_head=None)
    return [points, bars]


def spread_bands(rest: Array, rows: Array, up: Axis, colour: str = BLUE) -> Any:
    """The median of spectra on one rest-frame grid, a row each, and the ranges that hold 68% and 95% of them."""
    seen = np.isfinite(rows).any(axis=0)
    levels = np.nanpercentile(rows[:, seen], BAND_PERCENTILES, axis=0)
    return level_bands(rest[seen], levels, across=REST, up=up, colour=colour)


def level_bands(x: Array, levels: Array, *, across: Axis, up: Axis, colour: str = BLUE) -> Any:
    """A median with its 68% and 95% ranges. `levels` has a row for each of `BAND_PERCENTILES`."""
    hv = holoviews()
    lowest, low, median, high, highest = levels
    wide = hv.Area((x, lowest, highest), [across], [up, "top"], label="95%")
    narrow = hv.Area((x, low, high), [across], [up, "top"], label="68%")
    layers = [
        wide.opts(color=colour, alpha=0.15, line_width=0),
        narrow.opts(color=colour, alpha=0.35, line_width=0),
        hv.Curve((x, median), label="median").opts(color=colour),
    ]
    return hv.Overlay(layers)


def log_scale(continua: Array) -> dict[str, Any]:
    """The options of an axis that holds Lyα's peak, and on which the forest's continuum can still be told apart."""
    limits = (max(np.nanmin(continua), FAINTEST_SHOWN) / 1.3, 1.3 * np.nanmax(continua))
    ticks = [(tick, f"{tick:g}") for tick in FLUX_TICKS if limits[0] <= tick <= limits[1]]
    return {"logy": True, "ylim": limits, "yticks": ticks}


def panel_grid(panels: list[Any], columns: int) -> Any:
    """Panels in rows of `columns`, each with limits of its own."""
    return holoviews().Layout(panels).cols(columns).opts(shared_axes=False)
