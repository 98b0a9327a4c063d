"""Values with errors against k, with each redshift in its own colour and a little apart."""

from typing import Any

import numpy as np
from bokeh.palettes import turbo

from lyatoolkit.core.constants import Array
from lyatoolkit.plots.style import PALETTE

POINT_COLUMNS = ("k", "value", "low", "high", "name", "colour")
K_APART = 1.5e-4  # s/km between the points of neighbouring redshifts


def draw_points(plot: Any, source: Any) -> None:
    """Draw a source that has POINT_COLUMNS, with a legend of its redshifts."""
    plot.segment(x0="k", y0="low", x1="k", y1="high", source=source, color="colour")
    plot.scatter("k", "value", source=source, color="colour", size=7, legend_field="name")


def points_by_redshift(z: Array, k: Array, value: Array, error: Array) -> dict[str, Any]:
    """The data of such a source."""
    redshifts, z_number = np.unique(z, return_inverse=True)
    colours = PALETTE if len(redshifts) <= len(PALETTE) else turbo(len(redshifts))
    return {
        "k": k + K_APART * (z_number - z_number.mean()),
        "value": value,
        "low": value - error,
        "high": value + error,
        "name": [f"z = {redshift:g}" for redshift in z],
        "colour": [colours[number] for number in z_number],
    }
