"""Plots of the effective optical depth: Figures 13 to 15 of Turner et al. (2024)."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lyatoolkit import published
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Curve
from lyatoolkit.core.display import blinding_note, simulated_label
from lyatoolkit.core.errors import LyaError
from lyatoolkit.deltas.mean_flux import as_mean_flux
from lyatoolkit.tau.optical_depth import OpticalDepth

from .inputs import by_name
from .layers import measured, panel_grid
from .style import BLUE, GREEN, GREY, INK, ORANGE, RED, SLIM_BAR, holoviews, styled

Z = ("z", "absorber redshift")
OTHER_Z = ("other", "absorber redshift")
TAU = ("tau", "effective optical depth")
Z_MARGIN = 0.15
BAND_MARGIN = 0.03
MIN_FOR_FIT = 5  # redshift bins
PUBLISHED = {
    "Turner et al. 2024": ("tau_turner2024", ORANGE),
    "Becker et al. 2013": ("tau_becker2013", GREEN),
    "Faucher-Giguère et al. 2008": ("tau_faucher_giguere2008", GREY),
}


def plot_optical_depth(result: OpticalDepth, mean_flux: Curve | float | None) -> Any:
    """τ_eff beside published values, and beside that of a mock's `mean_flux` or else a fitted power law."""
    input_flux = None if mean_flux is None else as_mean_flux(mean_flux)
    hv = holoviews()
    table = result.table
    z = np.linspace(table["z"][0] - Z_MARGIN, table["z"][-1] + Z_MARGIN)
    layers = [hv.Curve([], [Z], [TAU])]  # the first layer names the axes
    for label, (name, colour) in PUBLISHED.items():
        values = published.table(name)
        if values["z"].min() < z[-1] and values["z"].max() > z[0]:
            layers.append(hv.Curve((values["z"], values["tau"]), label=label).opts(color=colour, line_width=1.5))

    if input_flux is not None:
        input_tau = -np.log(np.broadcast_to(input_flux(z), z.shape))
        layers.append(hv.Curve((z, input_tau), label="the mock's input").opts(color=RED, line_dash="dashed"))
    elif len(table) >= MIN_FOR_FIT and table["err_total"].all():
        power_law = result.fit()
        layers.append(hv.Curve((z, power_law(z)), label="power law").opts(color=BLUE, line_dash="dashed", line_width=1))

    if result.corrections:
        raw = hv.Scatter((table["z"], table["tau_raw"]), label="measured, raw")
        layers.append(raw.opts(color=BLUE, fill_color="white", size=7))
    label = "measured, corrected" if result.corrections else "measured"
    own_error = np.sqrt(table["err_total"] ** 2 - result.zero_point**2)
    if result.zero_point.any():
        layers.append(_zero_point_band(result))
    layers += measured(table["z"], table["tau"], own_error, label)

    highest_published = 2.5e-3 * (1 + z[-1]) ** 3.6  # roughly, so that those curves stay in view
    top = 1.25 * max(np.max(table["tau_raw"] + table["err_total"]), highest_published)
    title = ", ".join([result.summary()[0], *blinding_note(result.blinding)])
    bottom = 1.1 * min(0, np.min(table["tau"] - table["err_total"]))
    return styled(hv.Overlay(layers), title, xlim=(z[0], z[-1]), ylim=(bottom, top))


def _zero_point_band(result: OpticalDepth) -> Any:
    """The range over which all the points may move together. It reaches a little past the first and the last."""
    z = np.array(result.table["z"])
    z = np.concatenate([z[:1] - BAND_MARGIN, z, z[-1:] + BAND_MARGIN])
    tau, error = (np.pad(values, 1, "edge") for values in (result.table["tau"], result.zero_point))
    band = holoviews().Area((z, tau - error, tau + error), [Z], [TAU, "top"], label="zero point, common to all")
    return band.opts(color=BLUE, alpha=0.15, line_width=0)


def plot_correlations(results: Mapping[str, OpticalDepth]) -> Any:
    """Plot how the statistical errors of τ_eff are correlated between redshift bins.

    Parameters
    ----------
    results : mapping
        Each `OpticalDepth` by the title of its panel.

    Returns
    -------
    holoviews.Layout
        A matrix for each result, blank where a bin has no value.
    """
    results = by_name(results, "results", OpticalDepth, "OpticalDepth results")
    hv = holoviews()
    panels = []
    for number, (name, result) in enumerate(results.items(), start=1):
        edges = np.array(result.settings["z_edges"])
        bins = np.searchsorted(edges, result.table["z"]) - 1
        size = bins[-1] + 1
        matrix = np.full((size, size), np.nan)
        matrix[np.ix_(bins, bins)] = result.correlation
        mesh = hv.QuadMesh((edges[: size + 1], edges[: size + 1], matrix), [Z, OTHER_Z], ["correlation"])

        is_last = number == len(results)
        title = name + simulated_label(result.settings["simulated"])
        panel = styled(mesh, title, width=310, height=270, xticks=4, yticks=4)
        panels.append(
            panel.opts(cmap="RdBu_r", clim=(-1, 1), colorbar=is_last, colorbar_opts=SLIM_BAR, tools=["hover"])
        )
    return panel_grid(panels, columns=3)


def plot_continuum_bias(predicted: OpticalDepth, true: OpticalDepth) -> Any:
    """Plot how far predicted continua shift the raw τ_eff of mocks, beside the model's calibration of that shift.

    Parameters
    ----------
    predicted : OpticalDepth
        Of mocks with predicted continua.
    true : OpticalDepth
        Of the same mocks, in the same bins, with their true continua.

    Returns
    -------
    holoviews.Layout
        A panel with both, and a panel with their difference.
    """
    arguments.instance(predicted, "predicted", OpticalDepth, "an OpticalDepth")
    arguments.instance(true, "true", OpticalDepth, "an OpticalDepth")
    z, predicted_rows, true_rows = np.intersect1d(predicted.table["z"], true.table["z"], return_indices=True)
    if not len(z):
        raise LyaError("predicted and true have no redshift in common: measure them with the same z_edges.")
    table = predicted.table[predicted_rows]
    true_tau = true.table["tau_raw"][true_rows]

    hv = holoviews()
    both = hv.Scatter((z, true_tau), [Z], [TAU], label="true continua").opts(color=GREY, size=8)
    both *= hv.Scatter((z, table["tau_raw"]), label="predicted").opts(color=RED, marker="x", size=9)
    left = styled(both, "Raw τ_eff (simulated)", width=480, height=300)

    offset = table["tau_raw"] - true_tau
    calibration = table["tau_raw"] - table["tau_unbiased"]
    layers = measured(z, offset, table["err_continuum"], "measured", across=Z, up=("offset", "predicted − true"))
    layers.append(hv.Curve((z, calibration), label="the model's calibration").opts(color=ORANGE))
    layers.append(hv.HLine(0).opts(color=INK, line_width=1))
    right = styled(hv.Overlay(layers), "The continuum's bias (simulated)", width=480, height=300, ylim=(-0.03, 0.03))
    return left + right
