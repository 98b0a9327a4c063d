import numpy as np
import pytest
from astropy.table import Table

import lyatoolkit as lya
from lyatoolkit.core.constants import C_KMS, LYA


def test_both_estimators_find_no_error_with_the_true_psf_and_that_of_a_wide_one(simulation, extracted, tmp_path):
    wide = simulation.true_psf.widened(1.02)
    blurred = simulation.spectra(wide)
    for estimator in ("optimal", "FFT"):
        assert abs(lya.measure_resolution_bias(extracted, estimator).mean.b_res) < 0.005
        bias = lya.measure_resolution_bias(blurred, estimator)
        implied = bias.implied(simulation.true_psf, wide).mean.b_res
        assert implied > 0.01
        assert bias.mean.b_res == pytest.approx(implied, rel=0.25)

    bias.save(tmp_path / "bias.fits")
    result = lya.p1d_fft(lya.extract_deltas(blurred, "true"))
    budgeted = lya.ResolutionBias.load(tmp_path / "bias.fits").budget(result)
    assert all(budgeted.table["power"] == result.table["power"])
    added = budgeted.total_covariance() - result.total_covariance()
    assert added[10, 11] == pytest.approx(np.sqrt(added[10, 10] * added[11, 11]))
    assert added[10, 11] > 0


def test_a_known_error_is_fitted_and_the_ratios_get_the_errors_of_their_scatter():
    rng = np.random.default_rng(0)
    k = np.linspace(0.002, 0.03, 2000)
    sigma = 0.01 * (1 + 100 * k)
    ratio = 2 * 0.015 * (k * C_KMS * 0.8 / (LYA * 3.7)) ** 2 + rng.normal(0, sigma)
    bias = lya.ResolutionBias("FFT", Table({"z": np.full(len(k), 2.7), "k": k, "ratio": ratio, "weight": 7 / sigma**2}))
    assert bias.mean.b_res == pytest.approx(0.015, abs=3 * bias.mean.error)
    assert bias.mean.error < 0.001
    np.testing.assert_allclose(bias.ratios_with_errors()["error"], sigma, rtol=0.05)


def test_it_shows_and_keeps_where_it_came_from(simulation, extracted, fft_bias, tmp_path):
    assert fft_bias.settings["inputs"] == extracted.settings["inputs"]
    assert (fft_bias.settings["simulated"], fft_bias.settings["version"]) == (True, lya.__version__)
    assert extracted.settings["inputs"][0] in repr(fft_bias)
    assert "implied" in repr(fft_bias.implied(simulation.true_psf, simulation.measured_psf))
    fft_bias.save(tmp_path / "bias.fits")
    loaded = lya.ResolutionBias.load(tmp_path / "bias.fits")
    assert (loaded.settings, repr(loaded)) == (fft_bias.settings, repr(fft_bias))


def test_real_data_take_it_into_their_budget_and_stay_real(boss, fft_bias):
    budgeted = fft_bias.budget(lya.p1d_fft(lya.extract_deltas(boss)))
    assert list(budgeted.systematics) == ["noise", "psf"]
    assert not budgeted.settings["simulated"]
    assert "the simulated camera's resolution error is in the budget" in budgeted.settings["notes"]
    assert fft_bias.settings["inputs"][0] in repr(budgeted)


def test_the_other_estimators_result_is_refused(fft_bias, fft_power):
    with pytest.raises(lya.LyaError, match="optimal estimator"):
        lya.ResolutionBias("optimal", fft_bias.ratios).budget(fft_power)


def test_spectra_without_a_truth_are_refused():
    wave = np.linspace(3700, 5000, 100)
    spectrum = lya.Spectrum(wave, np.ones(100), np.ones(100), z=2.8)
    with pytest.raises(lya.LyaError, match="CcdSimulation"):
        lya.measure_resolution_bias([spectrum], "FFT")
