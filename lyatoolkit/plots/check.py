"""Plots of checks of continua."""

from collections.abc import Mapping
from typing import Any

from astropy.table import Table

from lyatoolkit.core.display import simulated_label
from lyatoolkit.measurement.check import ALL, GROUP_LABELS, ContinuumCheck

from .inputs import by_name
from .layers import panel_grid
from .style import GREY, REST, holoviews, nth_colour, styled

RATIO = ("ratio", "flux / (continuum × mean F)")


def plot_check(check: ContinuumCheck) -> Any:
    """A panel of stacks by redshift, and one by S/N. A sample too small to split shows its one stack."""
    panels = []
    for label in GROUP_LABELS.values():
        groups = [str(group) for group in check.table["group"] if group.startswith(label)] or [ALL]
        stacks = {group: check.stack[check.stack["group"] == group] for group in groups}
        panels.append(_stacks(stacks, f"Stacks by {label}{simulated_label(check.settings['simulated'])}"))
    return panel_grid(panels, columns=1)


def plot_checks(checks: Mapping[str, ContinuumCheck]) -> Any:
    """Plot several checks of one sample together, such as those of a model before and after it was adapted.

    Parameters
    ----------
    checks : mapping
        What `check_continua` gave, by a name for the legend.

    Returns
    -------
    holoviews.Overlay
        Each one's stack of all the quasars, with its scatter in the legend.
    """
    checks = by_name(checks, "checks", ContinuumCheck, "results of check_continua")
    stacks = {}
    for name, check in checks.items():
        stacks[f"{name}: scatter {check.table['scatter'][0]:.1%}"] = check.stack[check.stack["group"] == ALL]
    simulated = any(check.settings["simulated"] for check in checks.values())
    return _stacks(stacks, f"Stacks of all the quasars{simulated_label(simulated)}")


def _stacks(stacks: Mapping[str, Table], title: str) -> Any:
    hv = holoviews()
    layers = []
    for number, (name, stack) in enumerate(stacks.items()):
        colour = nth_colour(number)
        band = hv.Spread((stack["rest"], stack["ratio"], stack["error"]), [REST], [RATIO, "error"])
        curve = hv.Curve((stack["rest"], stack["ratio"]), [REST], [RATIO], label=name)
        layers += [curve.opts(color=colour), band.opts(color=colour, fill_alpha=0.2, line_alpha=0)]
    plot = hv.Overlay([*layers, hv.HLine(1).opts(color=GREY, line_width=1)])
    return styled(plot, title, height=240)
