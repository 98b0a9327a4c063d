from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table

import lyatoolkit as lya
from lyatoolkit.mocks.lognormal import flux_power
from lyatoolkit.plots.power import plot_budget, plot_ratios
from lyatoolkit.plots.style import holoviews
from lyatoolkit.validation.verdict import Verdict


def test_the_plots_that_no_notebook_shows_draw_and_say_that_they_are_simulated(mocks, lycan):
    ratios = Table(
        {"z": [2.3] * 3, "k": [0.005, 0.01, 0.02], "ratio": [0.01, 0, 0.03], "weight": [1, 1, 1], "error": [0.01] * 3}
    )
    results = [
        mocks[0],
        lycan.predict(mocks[:5]),
        lya.select_cos(lya.mock_cos_sample(3)),
        lya.p1d_fft(lya.extract_deltas(mocks[:100]), units="Å"),
        lya.ResolutionBias("FFT", ratios),
        Verdict(np.array([2.0, 4.0]), ratios, np.eye(3), 10, 0.05, []),
    ]
    for result in results:
        titles = [getattr(model, "text", "") for model in holoviews().render(result.plot(), "bokeh").references()]
        assert any("(simulated)" in str(title) for title in titles), type(result)


def test_nothing_is_left_out_when_the_colours_run_out(p1d):
    names = [f"effect{number}" for number in range(9)]
    many = dict.fromkeys(names, p1d)
    budget = p1d.changed(None, **{f"e_{name}": p1d.table["error"] for name in names})
    for plot in (p1d.plot(others=many), plot_ratios(many, flux_power), plot_budget(budget)):
        assert set(names) <= set(plot.traverse(lambda layer: layer.label))


def test_a_power_in_angstroms_is_drawn_in_velocity_units(p1d):
    table = p1d.table.copy()
    kms_per_angstrom = 299792.458 / (1215.67 * (1 + table["z"]))
    table["k"] *= kms_per_angstrom
    table["power"] /= kms_per_angstrom
    in_angstroms = replace(p1d, table=table, settings=p1d.settings | {"units": "Å"})
    points, expected = (result.plot()[0].Scatter.Measured.array() for result in (in_angstroms, p1d))
    assert points == pytest.approx(expected)


def test_a_negative_power_is_inside_the_axes(p1d):
    table = p1d.table.copy()
    table["power"][0] = -table["power"][0]
    panel = replace(p1d, table=table).plot()[0]
    assert panel.opts.get().kwargs["ylim"][0] < panel.Scatter.Measured.range(1)[0] < 0
