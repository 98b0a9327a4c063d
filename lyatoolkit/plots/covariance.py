"""The plot of the optimal estimator's bootstrap covariance, at each stage of its regularisation."""

from typing import Any

import numpy as np

from lyatoolkit.core.constants import Array
from lyatoolkit.core.display import simulated_label
from lyatoolkit.p1d.result import PowerSpectrum

from .layers import panel_grid
from .style import holoviews, styled

STAGES = ("Bootstrap", "Smoothed", "Final")
REACH = 0.3  # of the colours
MOST_TICKS = 6


def plot_stages(result: PowerSpectrum) -> Any:
    """ΔR as measured, as smoothed and as finally used, with row 0 at the top."""
    z = np.asarray(result.parts["parameters"]["z"])
    ticks = redshift_ticks(z)
    look = {"xticks": list(ticks.items()), "yticks": [(len(z) - row, label) for row, label in ticks.items()]}
    axes = [("column", "redshift, with k rising within each"), ("row", "redshift")]
    panels = []
    for stage, matrix in zip(STAGES, result.bootstrap.stages(result.settings["smoothing"]), strict=True):
        image = holoviews().Image(matrix, axes, ["ΔR"], bounds=(0, 0, len(z), len(z)))
        panel = styled(image, f"{stage}: ΔR{simulated_label(result.settings['simulated'])}", 300, 270, **look)
        panels.append(panel.opts(cmap="RdBu_r", clim=(-REACH, REACH), colorbar=stage == STAGES[-1]))
    return panel_grid(panels, columns=3)


def redshift_ticks(z: Array) -> dict[int, str]:
    """A label for the middle row of each redshift's block, or only of some where they are many."""
    redshifts, starts, counts = np.unique(np.asarray(z), return_index=True, return_counts=True)
    middles = starts + counts // 2
    stride = 1 + len(redshifts) // (MOST_TICKS + 1)
    return {int(middles[block]): f"{redshifts[block]:g}" for block in range(0, len(redshifts), stride)}
