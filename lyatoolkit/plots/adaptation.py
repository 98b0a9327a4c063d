"""Plots of what a model learnt from a survey."""

from typing import Any

from lyatoolkit.continuum.restframe import REST_WAVE
from lyatoolkit.core.display import simulated_label
from lyatoolkit.lycan.adaptation import FADED_AT, Adaptation

from .layers import measured, panel_grid
from .optical_depth import Z
from .style import BLUE, GREY, REST, holoviews, styled

LEAST_RANGE = 2  # per cent


def plot_adaptation(adaptation: Adaptation) -> Any:
    """A panel of the mean change of the continuum, and one of the relative τ_eff."""
    hv = holoviews()
    label, table = simulated_label(adaptation.settings["simulated"]), adaptation.table
    taught = REST_WAVE <= FADED_AT
    change = 100 * (adaptation.mean_change[taught] - 1)
    reach = max(1.15 * abs(change).max(), LEAST_RANGE)
    curve = hv.Curve((REST_WAVE[taught], change), [REST], [("change", "change of the continuum (%)")]).opts(color=BLUE)
    curve *= hv.HLine(0).opts(color=GREY, line_width=1)
    points = measured(table["z"], table["tau_relative"], table["error"], "", across=Z, up=("tau", "relative τ_eff"))
    panels = [
        styled(curve, f"What the forests taught{label}", width=440, height=240, ylim=(-reach, reach)),
        styled(hv.Overlay(points), f"τ_eff less a constant{label}", width=440, height=240, show_legend=False),
    ]
    return panel_grid(panels, columns=2)
