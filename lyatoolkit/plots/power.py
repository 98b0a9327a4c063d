"""Plots of P1D, of its corrections and of its systematic errors."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from astropy.table import Table

from lyatoolkit import published
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array
from lyatoolkit.core.display import blinding_note, simulated_label
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.grids import velocity_per_angstrom
from lyatoolkit.p1d.corrections import Correction
from lyatoolkit.p1d.estimators import FFT
from lyatoolkit.p1d.fiducial import Power
from lyatoolkit.p1d.result import PowerSpectrum, model_at_rows

from .inputs import by_name
from .layers import measured, panel_grid
from .style import GREEN, GREY, INK, ORANGE, PALE, PINK, RED, holoviews, nth_colour, styled

PUBLISHED_POWER = {"DESI DR1": ("p1d_desi_dr1", ORANGE), "eBOSS": ("p1d_chabanier2019", GREEN)}
OTHERS_COLOURS = (PINK, GREY, INK)
K_AXIS = ("k", "k (s/km)")
K_TICKS = [(tick, f"{tick:g}") for tick in (0.001, 0.003, 0.01, 0.03, 0.1)]
K_APART = 3e-4  # s/km between the points of results that share a bin
SIDE_BAND_SHARE = 0.05  # roughly, of the forest's power
TRUTH_TAKES = "k in s/km and one redshift"


def plot_power(result: PowerSpectrum, truth: Power | None, others: Mapping[str, PowerSpectrum]) -> Any:
    """k P / π for each redshift, beside published values, `others` and a mock's `truth`."""
    if truth is not None:
        arguments.function(truth, "truth", TRUTH_TAKES)
    others = by_name(others, "others", PowerSpectrum, "PowerSpectrum results", fewest=0)
    hv = holoviews()
    is_forest = not result.settings.get("side_band")
    panels: list[Any] = []
    for rows in _shown(result).group_by("z").groups:
        z = float(rows["z"][0])
        k = np.asarray(rows["k"])
        power, error = _dimensionless(k, rows["power"]), _dimensionless(k, rows["error"])
        layers = measured(k, power, error, "measured", across=K_AXIS, up=(f"power_{z}", "k P / π"))
        if is_forest:
            layers += _published_lines(z)
        layers += _other_points(others, z)
        if truth is not None:
            layers.append(_truth_line(truth, k, z))

        title = f"z = {z:g}{simulated_label(result.settings['simulated'])}"
        title = ", ".join([title, *blinding_note(result.blinding)])
        limits: dict[str, Any] = {"xlim": (k[0] / 1.3, k[-1] * 1.3), "ylim": _power_limits(rows, z, is_forest)}
        panel = styled(hv.Overlay(layers), title, width=320, height=260, logx=True, xticks=K_TICKS, **limits)
        panels.append(panel.opts(show_legend=not panels))
    return panel_grid(panels, columns=3)


def plot_ratios(results: Mapping[str, PowerSpectrum], truth: Power, reach: float = 0.15) -> Any:
    """Plot the power of mocks over their input, less 1, with ±1% shaded.

    Parameters
    ----------
    results : mapping
        Each `PowerSpectrum` by its name in the legend.
    truth : callable
        The input power in km/s, as a function of k in s/km and one redshift.
    reach : float, default 0.15
        How far the vertical axis goes to each side of 0, as a fraction. It goes further if a point does.

    Returns
    -------
    holoviews.Layout
        A panel for each redshift.
    """
    results = by_name(results, "results", PowerSpectrum, "PowerSpectrum results")
    arguments.function(truth, "truth", TRUTH_TAKES)
    reach = arguments.positive(reach, "reach")
    ratios = {}
    for name, result in results.items():
        table = _shown(result)
        model = model_at_rows(truth, table)
        ratios[name] = Table(
            {"z": table["z"], "k": table["k"], "ratio": table["power"] / model - 1, "error": table["error"] / model}
        )
    return plot_offsets(ratios, "P / input − 1", reach)


def plot_offsets(tables: Mapping[str, Table], label: str, reach: float, curves: Mapping[str, Any] | None = None) -> Any:
    """Simulated tables of z, k, ratio and error, a panel for each redshift, each table a little apart in k.

    `label` is that of the vertical axis, which runs to ±`reach`. `curves` are functions of k and z, by table.
    """
    hv = holoviews()
    redshifts = np.unique(np.concatenate([table["z"] for table in tables.values()]).round(6))
    middle = (len(tables) - 1) / 2
    panels: list[Any] = []
    for z in redshifts:
        layers = []
        for number, (name, table) in enumerate(tables.items()):
            rows = _at_redshift(table, z)
            if not len(rows):
                continue
            k = np.asarray(rows["k"])
            colour = nth_colour(number)
            shifted_k = k + K_APART * (number - middle)
            layers += measured(shifted_k, rows["ratio"], rows["error"], name, across=K_AXIS, up=label, colour=colour)
            if curves and name in curves:
                layers.append(hv.Curve((k, curves[name](k, z))).opts(color=colour, line_width=1))
        layers.append(hv.HSpan(-0.01, 0.01).opts(color=PALE, line_width=0, level="underlay"))
        title = f"z = {z:g} (simulated)"
        panel = styled(hv.Overlay(layers), title, width=320, height=240, ylim=(-reach, reach), xticks=4)
        panels.append(panel.opts(show_legend=not panels))
    return panel_grid(panels, columns=3)


def plot_corrections(corrections: Sequence[Correction]) -> Any:
    """Plot corrections against k, a line for each redshift.

    Parameters
    ----------
    corrections : Correction or sequence of Correction
        As `fit_correction` or `Validation.corrections` gives them.

    Returns
    -------
    holoviews.Layout
        A panel for each correction.
    """
    corrections = arguments.one_or_many(corrections, "corrections", Correction)
    hv = holoviews()
    width = 320 if len(corrections) > 1 else 560
    panels: list[Any] = []
    for correction in corrections:
        label = "reference / measured − 1" if correction.estimator == FFT else "b(k)"
        lines = []
        for number, (z, k_low, k_high) in enumerate(correction.ranges.iterrows("z", "k_low", "k_high")):
            k = np.linspace(k_low, k_high)
            line = hv.Curve((k, correction(k, z)), [K_AXIS], [label], label=f"z = {z:g}")
            lines.append(line.opts(color=nth_colour(number), padding=(0, 0.15)))
        panel = styled(hv.Overlay(lines), f"{correction.name} (simulated)", width=width, height=280, xticks=4)
        panels.append(panel.opts(show_legend=not panels))
    return panel_grid(panels, columns=3)


def plot_budget(result: PowerSpectrum) -> Any:
    """Plot each systematic error over the statistical one, in the reliable bins. Assumed ones are dashed.

    Parameters
    ----------
    result : PowerSpectrum
        With systematic errors, such as `Correction.apply` adds.

    Returns
    -------
    holoviews.Layout
        A panel for each redshift.
    """
    arguments.instance(result, "result", PowerSpectrum)
    if not result.systematics:
        raise LyaError("The result has no systematic errors yet: apply a correction to it first.")
    hv = holoviews()
    z, k, error = (np.asarray(result.table[name]) for name in ("z", "k", "error"))
    panels: list[Any] = []
    for redshift in np.unique(z[result.reliable]):
        rows = result.reliable & (z == redshift)
        lines = []
        for number, (name, systematic) in enumerate(result.systematics.items()):
            share = np.abs(systematic[rows] / error[rows])
            line = hv.Curve((k[rows], share), [K_AXIS], ["systematic / statistical"], label=name)
            dash = "dashed" if name in result.settings.get("assumed", []) else "solid"
            lines.append(line.opts(color=nth_colour(number), line_dash=dash))
        title = f"z = {redshift:g}{simulated_label(result.settings['simulated'])}"
        panel = styled(hv.Overlay(lines), title, width=320, height=240, xticks=3)
        panels.append(panel.opts(show_legend=not panels))
    return panel_grid(panels, columns=3)


def _published_lines(z: float) -> list[Any]:
    lines = []
    for label, (name, colour) in PUBLISHED_POWER.items():
        rows = _at_redshift(published.table(name), z)
        if len(rows):
            line = holoviews().Curve((rows["k"], _dimensionless(rows["k"], rows["power"])), label=label)
            lines.append(line.opts(color=colour, line_width=1.5))
    return lines


def _other_points(others: Mapping[str, PowerSpectrum], z: float) -> list[Any]:
    layers = []
    for (label, other), colour in zip(others.items(), cycle(OTHERS_COLOURS)):
        rows = _at_redshift(_shown(other), z)
        points = holoviews().Scatter((rows["k"], _dimensionless(rows["k"], rows["power"])), label=label)
        layers.append(points.opts(color=colour, marker="square", size=6))
    return layers


def _truth_line(truth: Power, measured_k: Array, z: float) -> Any:
    k = np.geomspace(measured_k[0] / 1.2, measured_k[-1] * 1.2)
    power = arguments.numbers(truth(k, z), "the value of truth", "km/s")
    line = holoviews().Curve((k, _dimensionless(k, power)), label="the mock's input")
    return line.opts(color=RED, line_dash="dashed")


def _power_limits(rows: Table, z: float, is_forest: bool) -> tuple[float, float]:
    """Limits of k P / π that long error bars cannot stretch, with room for a typical power at that redshift."""
    typical = 0.03 * ((1 + z) / 3) ** 4
    if not is_forest:
        typical *= SIDE_BAND_SHARE
    at_least = _dimensionless(np.asarray(rows["k"]), rows["power"] - 2 * rows["error"])
    top = 1.5 * np.max(at_least, initial=typical)
    return (0 if is_forest else -top / 2, top)


def _dimensionless(k: Array, power: Array) -> Array:
    """k P / π, the variance for each unit of ln k."""
    return k * power / np.pi


def _at_redshift(table: Table, z: float) -> Table:
    return table[np.isclose(table["z"], z)]


def _shown(result: PowerSpectrum) -> Table:
    """The reliable rows, if there are any, in velocity units."""
    table = result.table[result.reliable] if result.reliable.any() else result.table.copy()
    if result.units == "Å":
        stretch = velocity_per_angstrom(table["z"])
        table["k"] = table["k"] / stretch
        table["power"] = table["power"] * stretch
        table["error"] = table["error"] * stretch
    return table
