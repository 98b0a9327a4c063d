from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table

import lyatoolkit as lya
from lyatoolkit.core.display import table_html
from lyatoolkit.mocks.lognormal import flux_power
from lyatoolkit.plots.power import plot_budget, plot_ratios
from lyatoolkit.plots.screen import on_screen, plot_html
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


def test_no_limit_hides_a_measured_point(p1d):
    table = p1d.table.copy()
    table["power"][[0, -1]] *= [-300, 300]
    table["error"] *= 1000
    wild = replace(p1d, table=table)
    for (panel,) in (wild.plot(), plot_ratios({"measured": wild}, flux_power)):
        low, high = panel.opts.get().kwargs["ylim"]
        values = panel.Scatter.Measured.dimension_values(1)
        assert low < values.min() < 0 < values.max() < high


def test_on_screen_a_legend_is_text_and_holds_the_labels_of_every_panel(p1d):
    later = replace(p1d, table=p1d.table.copy())
    later.table["z"] = 3.0
    figure, legend = on_screen(plot_ratios({"early": p1d, "<b>late</b>": later}, flux_power))
    assert legend.count("lya-legend") == 1
    assert "early" in legend
    assert "&lt;b&gt;late" in legend
    assert figure.sizing_mode == "stretch_width"


def test_a_low_redshift_tau_lists_no_published_curve_that_is_out_of_view(tau):
    table = tau.table.copy()
    table["z"] /= 10
    assert not [label for label in replace(tau, table=table).plot().traverse(lambda one: one.label) if "et al" in label]


def test_a_long_table_shows_every_row_as_text():
    page = table_html(Table({"<i>": [f"<{number}>" for number in range(300)]}))
    assert all(f"&lt;{number}&gt;" in page for number in range(300))
    assert "<i>" not in page


def test_the_corner_plot_shows_without_log_noise(library, survey, caplog):
    assert "Bokeh" in plot_html(lya.OutlierSearch(library, survey, components=3, classes=1).plot())
    assert not caplog.text
