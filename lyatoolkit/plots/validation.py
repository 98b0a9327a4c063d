"""Plots of a validation's verdict, and of what the KS test can detect."""

from typing import Any

import numpy as np

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array
from lyatoolkit.validation.ks import ks_power
from lyatoolkit.validation.verdict import Verdict

from .power import plot_offsets
from .style import BLUE, GREEN, RED, holoviews, styled

CHI2_BINS = 12
THRESHOLD_COLOURS = {0.1: BLUE, 0.05: RED, 0.01: GREEN}
MOST_REALISATIONS = 1000


def chi2_curves(verdict: Verdict) -> dict[str, dict[str, Array]]:
    """The columns of three curves: the "histogram" of χ², its cumulative "steps", and what χ²(ν) has "expected"."""
    from scipy import stats

    law = stats.chi2(verdict.dof)
    chi2 = np.sort(verdict.chi2)
    low = min(law.ppf(0.001), chi2[0])
    high = max(law.ppf(0.999), chi2[-1] * 1.02)
    density, edges = np.histogram(chi2, np.linspace(low, high, CHI2_BINS + 1), density=True)
    share_below = np.linspace(0, 1, len(chi2) + 1)
    x = np.linspace(low, high, 200)
    return {
        "histogram": {"left": edges[:-1], "right": edges[1:], "top": density},
        "steps": {"x": np.array([low, *chi2, high]), "y": np.append(share_below, 1)},
        "expected": {"x": x, "density": law.pdf(x), "cumulative": law.cdf(x)},
    }


def plot_verdict(verdict: Verdict) -> Any:
    """The histogram of χ² against its expected law, and the stack of the realisations over the truth."""
    hv = holoviews()
    curves = chi2_curves(verdict)
    bars, expected = curves["histogram"], curves["expected"]
    edges = np.append(bars["left"], bars["right"][-1])
    plot = hv.Histogram((edges, bars["top"]), kdims="χ²", vdims="density").opts(color=BLUE, line_color="white")
    plot *= hv.Curve((expected["x"], expected["density"]), label=f"χ²({verdict.dof})").opts(color=RED)
    one_sided_p, _ = verdict.p_values
    histogram = styled(plot, f"p = {one_sided_p:.2g} (simulated)", width=320, height=240)

    reach = 4 * float(np.median(verdict.ratios["error"])) + 0.01
    offsets = plot_offsets({"stack": verdict.ratios}, "P / truth − 1", reach)
    return (histogram + offsets).cols(3).opts(shared_axes=False)


def plot_ks_power(dof: int, realisations: int) -> Any:
    """Plot how often the one-sided KS test rejects values of χ² that are all too high, at three thresholds of p.

    Parameters
    ----------
    dof : int
        The degrees of freedom of each χ²: the number of bins.
    realisations : int
        How many values of χ² the test is given.

    Returns
    -------
    holoviews.Overlay
        The chance of rejection against the excess of χ² in per cent.
    """
    dof = arguments.whole_number(dof, "dof", 1)
    realisations = arguments.whole_number(realisations, "realisations", 1, MOST_REALISATIONS)
    hv = holoviews()
    # χ² scatters by the fraction √(2 / ν), and 20 realisations are nearly sure to catch an excess of 1.6 times that.
    largest_excess = 1.6 * np.sqrt(2 / dof * 20 / realisations)
    excess = np.linspace(0, largest_excess, 100)
    lines = []
    for threshold, colour in THRESHOLD_COLOURS.items():
        chance = ks_power(excess, dof, realisations, threshold)
        line = hv.Curve((100 * excess, chance), ["excess of χ² (%)"], ["chance of rejection"], label=f"p < {threshold}")
        lines.append(line.opts(color=colour))
    title = f"{realisations} realisations, ν = {dof}"
    return styled(hv.Overlay(lines), title, width=480, height=280)
