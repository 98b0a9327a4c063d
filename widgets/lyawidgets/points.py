"""Values with errors against k, with each redshift in its own colour and a little apart."""

from typing import Any

import numpy as np

from lyatoolkit.core.constants import Array
from lyatoolkit.plots.style import nth_colour

POINT_COLUMNS = ("k", "value", "low", "high", "z", "colour")
K_APART = 1.5e-4  # s/km between the points of neighbouring redshifts


def draw_points(plot: Any, source: Any) -> None:
    """Draw a source that has POINT_COLUMNS, with a legend of its redshifts."""
    plot.segment(x0="k", y0="low", x1="k", y1="high", source=source, color="colour")
    plot.scatter("k", "value", source=source, color="colour", size=7, legend_field="z")


def points_by_redshift(z: Array, k: Array, value: Array, error: Array) -> dict[str, Any]:
    """The data of such a source."""
    _, z_number = np.unique(z, return_inverse=True)
    return {
        "k": k + K_APART * (z_number - z_number.mean()),
        "value": value,
        "low": value - error,
        "high": value + error,
        "z": [f"z = {redshift:g}" for redshift in z],
        "colour": [nth_colour(number) for number in z_number],
    }
