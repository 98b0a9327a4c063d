"""Plots of a whole measurement of P1D: its steps, its null tests, and how it lies beside a model."""

from typing import Any

import numpy as np
from astropy.table import Table

from lyatoolkit.core.display import simulated_label
from lyatoolkit.core.errors import LyaError
from lyatoolkit.measurement.null_result import NullTest, NullTests
from lyatoolkit.measurement.power_result import P1dMeasurement

from .layers import measured, panel_grid
from .power import K_AXIS, K_TICKS
from .style import BLUE, GREY, PALE, RED, holoviews, nth_colour, styled

PANEL: dict[str, Any] = {"width": 275, "height": 230, "logx": True, "xticks": K_TICKS}


def plot_steps(result: P1dMeasurement) -> Any:
    """Each step's change over the final power, on a band of the statistical error."""
    hv = holoviews()
    z, k, error = (result.table[name].value for name in ("z", "k", "error"))
    percent = 100 / np.abs(result.smooth())
    panels: list[Any] = []
    for redshift in np.unique(z):
        rows = z == redshift
        up = (f"change_{redshift}", "change (%)")
        band = hv.Area(
            (k[rows], -(error * percent)[rows], (error * percent)[rows]), [K_AXIS], [up, "top"], label="error"
        )
        layers = [band.opts(color=PALE, alpha=0.6, line_width=0)]
        changes = np.array([(change * percent)[rows] for change in result.changes.values()])
        for number, (step, change) in enumerate(zip(result.changes, changes, strict=True)):
            layers.append(hv.Curve((k[rows], change), label=step).opts(color=nth_colour(number)))
        reach = 1.1 * max(np.abs(changes).max(), np.median((error * percent)[rows]))
        panel = _panel(layers, redshift, result.settings["simulated"], k[rows], ylim=(-reach, reach))
        panels.append(panel.opts(show_legend=not panels))
    return panel_grid(panels, columns=3)


def plot_over(table: Table, column: str, name: str, simulated: bool) -> Any:
    """A table's power over one of its other columns, which is called `name`."""
    ratios = table["z", "k"].copy()
    ratios["value"], ratios["error"] = table["power"] / table[column], table["error"] / table[column]
    return _about_a_line(ratios, 1, f"P / {name}", simulated)


def plot_null_test(test: NullTest) -> Any:
    """The difference between two halves, over the power."""
    rows = Table(
        {"z": test.table["z"], "k": test.table["k"], "value": test.table["difference"], "error": test.table["error"]}
    )
    return _about_a_line(rows, 0, "difference / P", test.facts["simulated"])


def plot_null_tests(tests: NullTests) -> Any:
    """Each split's amplitude, in red if it fails."""
    if not tests.tests:
        raise LyaError("No split could be tested, so there is nothing to plot.")
    hv = holoviews()
    layers = []
    for place, test in enumerate(tests.tests.values()):
        value, error = np.array([[100 * test.amplitude], [100 * test.amplitude_error]])
        colour = BLUE if test.passed else RED
        layers += measured(np.array([place]), value, error, "", across="split", up="difference (%)", colour=colour)
    layers.append(hv.HLine(0).opts(color=GREY, line_width=1))
    title = f"Null tests{simulated_label(tests.settings['simulated'])}"
    ticks, limits = list(enumerate(tests.tests)), (-0.5, len(tests.tests) - 0.5)
    return styled(hv.Overlay(layers), title, width=560, height=260, xticks=ticks, xlim=limits, padding=0.1)


def _about_a_line(table: Table, level: float, label: str, simulated: bool) -> Any:
    """A panel for each redshift of a table's `value` and `error`, with a line at the `level` that is expected."""
    hv = holoviews()
    panels = []
    for rows in table.group_by("z").groups:
        z, (k, value, error) = float(rows["z"][0]), (rows[name].value for name in ("k", "value", "error"))
        layers = measured(k, value, error, "", across=K_AXIS, up=(f"value_{z}", label))
        layers.append(hv.HLine(level).opts(color=GREY, line_width=1))
        reach = 1.1 * (np.abs(value - level).max() + np.median(error))
        panels.append(_panel(layers, z, simulated, k, ylim=(level - reach, level + reach)))
    return panel_grid(panels, columns=3)


def _panel(layers: list[Any], z: float, simulated: bool, k: Any, **options: Any) -> Any:
    title = f"z = {z:g}{simulated_label(simulated)}"
    return styled(holoviews().Overlay(layers), title, xlim=(k.min() / 1.3, k.max() * 1.3), **PANEL, **options)
