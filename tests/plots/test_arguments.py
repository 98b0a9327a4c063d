from dataclasses import replace

import numpy as np
import pytest
from astropy import units as u
from support import assert_wrong_arguments_are_named

import lyatoolkit as lya
from lyatoolkit.mocks.lognormal import flux_power
from lyatoolkit.plots.evaluation import plot_bias, plot_dispersion, plot_predictions
from lyatoolkit.plots.mocks import plot_masking
from lyatoolkit.plots.optical_depth import plot_continuum_bias, plot_correlations, plot_optical_depth
from lyatoolkit.plots.power import plot_budget, plot_corrections, plot_ratios
from lyatoolkit.plots.validation import plot_ks_power


def heights(plot):
    """The vertical values of every line and of every set of points."""
    return np.concatenate(plot.traverse(lambda layer: layer.dimension_values(1), ["Curve", "Scatter"]))


def test_the_plots_of_power_name_wrong_arguments(p1d):
    assert_wrong_arguments_are_named(p1d.plot)
    assert_wrong_arguments_are_named(plot_ratios, results={"a": p1d}, truth=flux_power)
    assert_wrong_arguments_are_named(plot_corrections)
    assert_wrong_arguments_are_named(plot_budget)
    assert_wrong_arguments_are_named(plot_ks_power, dof=10, realisations=5)
    with pytest.raises(lya.LyaError, match="others must be a dictionary"):
        p1d.plot(others=[p1d])
    with pytest.raises(lya.LyaError, match="results must be a dictionary"):
        plot_ratios({}, flux_power)
    with pytest.raises(lya.LyaError, match="no systematic errors"):
        plot_budget(replace(p1d, table=p1d.table["z", "k", "power", "error"]))


def test_the_plots_of_optical_depth_name_wrong_arguments(tau):
    assert_wrong_arguments_are_named(tau.plot)
    assert_wrong_arguments_are_named(plot_correlations)
    assert_wrong_arguments_are_named(plot_continuum_bias, predicted=tau, true=tau)
    with pytest.raises(lya.LyaError, match="no redshift in common"):
        plot_continuum_bias(replace(tau, table=tau.table[:1]), replace(tau, table=tau.table[1:]))


def test_the_plots_of_continua_name_wrong_arguments(lycan, survey, mix):
    assert_wrong_arguments_are_named(mix.plot)
    assert_wrong_arguments_are_named(plot_predictions, models={"LyCAN": lycan}, rows=mix[:1])
    assert_wrong_arguments_are_named(plot_dispersion, model=lycan, survey=survey)
    evaluation = lya.evaluate({"LyCAN": lycan}, mix[:20])
    assert_wrong_arguments_are_named(plot_bias, evaluation=evaluation, model="LyCAN")
    assert np.array_equal(heights(plot_bias(evaluation, "lycan")), heights(plot_bias(evaluation, "LyCAN")))
    with pytest.raises(lya.LyaError, match='model must be "LyCAN"'):
        plot_bias(evaluation, "PCA")
    with pytest.raises(lya.LyaError, match="too few mocks"):
        plot_bias(lya.evaluate({"LyCAN": lycan}, mix[-20:]), "LyCAN")
    with pytest.raises(lya.LyaError, match="each of the models"):
        plot_predictions({"LyCAN": "best"}, mix[:1])


def test_the_plots_of_mocks_name_wrong_arguments(mocks):
    assert_wrong_arguments_are_named(lya.mock_survey(3).plot)
    assert_wrong_arguments_are_named(plot_masking, spectra=mocks, masks=lya.Masks())
    assert len(plot_masking(mocks[:50], "desi", count=3.0)) == 3


def test_quantities_in_other_units_draw_the_same(p1d):
    def in_metres(k, z):
        return 1000 * flux_power(k, z) * u.m / u.s

    assert heights(p1d.plot(in_metres)) == pytest.approx(heights(p1d.plot(flux_power)))
    given = plot_ratios({"a": p1d}, in_metres, reach=40 * u.percent)
    assert heights(given) == pytest.approx(heights(plot_ratios({"a": p1d}, flux_power)))
    assert given[0].opts.get("plot").kwargs["ylim"] == pytest.approx((-0.4, 0.4))


def test_one_number_serves_as_a_mean_flux(tau):
    (line,) = (layer for layer in plot_optical_depth(tau, 0.8) if layer.label == "the mock's input")
    assert heights(line) == pytest.approx(-np.log(0.8))
