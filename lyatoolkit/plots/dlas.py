"""The plot of what damped absorbers do to P1D."""

from typing import Any

import numpy as np

from lyatoolkit.validation.dla_effects import DlaEffects

from .layers import measured, panel_grid
from .power import K_AXIS, K_TICKS
from .style import GREY, holoviews, nth_colour, styled

PANELS = {
    "All thick absorbers": ("no catalogue", "with the catalogue"),
    "What the catalogue leaves": ("masking the found", "weak and missed", "false finds"),
}


def plot_dla_effects(effects: DlaEffects) -> Any:
    """A panel of the whole change with and without the catalogue, and one of its three parts."""
    hv = holoviews()
    panels, colours = [], map(nth_colour, range(sum(map(len, PANELS.values()))))
    for number, (title, names) in enumerate(PANELS.items()):
        layers = []
        for name, colour in zip(names, colours, strict=False):
            rows = effects.changes[effects.changes["effect"] == name]
            k, change, error = np.array(rows["k"]), 100 * np.array(rows["ratio"]), 100 * np.array(rows["error"])
            up = (f"change_{number}", "change of the power (%)")
            layers += measured(k, change, error, name, across=K_AXIS, up=up, colour=colour)
            layers.append(hv.Curve((k, change)).opts(color=colour, line_width=1))
        plot = hv.Overlay([*layers, hv.HLine(0).opts(color=GREY, line_width=1)])
        panel = styled(plot, f"{title} (simulated)", width=460, height=280, logx=True, xticks=K_TICKS, padding=0.1)
        panels.append(panel)
    return panel_grid(panels, columns=2)
