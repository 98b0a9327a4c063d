from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lyatoolkit as lya

BINS = {"k_edges": [0.002, 0.01, 0.02, 0.03]}
ESTIMATORS = {
    "FFT": lambda deltas, **options: lya.p1d_fft(deltas, z_edges=[2.1, 2.7], **BINS, **options),
    "optimal": lambda deltas, **options: lya.p1d_qmle(deltas[:250], z_nodes=[2.4], probes=1, **BINS, **options),
}


@pytest.fixture(scope="module")
def deltas():
    return lya.extract_deltas(lya.mock_survey(1000, seed=31, z_range=(2.4, 3.0), forest_only=True))


def misstated(deltas, factor):
    return deltas.mapped(lambda forest: replace(forest, ivar=forest.ivar * factor))


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("factor", [0.85, 1.15])
def test_misstated_variance_hardly_moves_the_default_power(deltas, estimator, factor):
    calibration = lya.calibrate_noise(misstated(deltas, factor))
    options = {} if estimator == "FFT" else {"noise": calibration}  # which is given only a part of the forests
    right = ESTIMATORS[estimator](deltas).table["power"]
    np.testing.assert_allclose(ESTIMATORS[estimator](misstated(deltas, factor), **options).table["power"], right, 0.03)
    trusting = ESTIMATORS[estimator](misstated(deltas, factor), noise="pipeline").table["power"]
    assert abs(trusting[-1] / right[-1] - 1) > 0.08


def test_eta_follows_the_wavelength_and_both_estimators_use_it():
    eta = {3600: 1.35, 4300: 1.0}
    deltas = lya.extract_deltas(lya.mock_survey(400, seed=32, eta=eta))
    noise = lya.calibrate_noise(deltas)
    wave = noise.wave[noise.wave < 5200]
    np.testing.assert_allclose(noise(wave), np.interp(wave, list(eta), list(eta.values())), atol=0.04)
    for estimate in ESTIMATORS.values():
        result = estimate(deltas[:60])
        assert result.settings["noise_calibration"]["eta"] == noise.eta.tolist()
        assert np.all(result.systematics["noise"] > 0)
        assert "η = " in repr(result)


def test_noise_that_is_stated_rightly_is_left_exactly_alone(deltas):
    assert np.all(lya.calibrate_noise(deltas).eta == 1)
    default, stated = lya.p1d_fft(deltas[:100]), lya.p1d_fft(deltas[:100], noise="pipeline")
    np.testing.assert_array_equal(default.table["power"], stated.table["power"])
    assert not stated.systematics


def test_a_sample_that_cannot_tell_keeps_one_with_a_wide_error():
    noise = lya.calibrate_noise(lya.extract_deltas(lya.mock_survey(2, seed=3, r_magnitude=18, eta=1.2)))
    assert np.all(noise.eta == 1)
    assert noise.error.min() > 0.1


def test_noise_that_a_coadd_has_smoothed_near_the_nyquist_frequency_keeps_its_level_below(deltas):
    def resampled(forest):
        modes = np.fft.rfft(forest.delta)
        modes[int(0.75 * len(modes)) :] = 0
        return replace(forest, delta=np.fft.irfft(modes, len(forest.delta)), settings={})

    noise = lya.calibrate_noise([resampled(forest) for forest in deltas[:500]])
    np.testing.assert_allclose(noise.eta, 1, atol=0.02)  # the pixels' own variance has fallen by a quarter


def test_side_bands_sharpen_the_calibration():
    whole, cut = (lya.mock_survey(150, seed=33, z_range=(2.2, 2.4), forest_only=only) for only in (False, True))
    with_side, without = (lya.calibrate_noise(lya.extract_deltas(mocks)) for mocks in (whole, cut))
    assert with_side.wave[-1] > without.wave[-1] + 300
    assert np.interp(4100, with_side.wave, with_side.error) < np.interp(4100, without.wave, without.error)


def test_saved_deltas_and_their_parts_keep_the_calibration(tmp_path):
    deltas = lya.extract_deltas(lya.mock_survey(120, seed=34, eta=1.25, forest_only=True))
    deltas.save(tmp_path / "deltas.fits")
    eta = lya.calibrate_noise(deltas).eta
    assert np.median(eta) == pytest.approx(1.25, abs=0.05)
    for same in (lya.read_deltas(tmp_path / "deltas.fits"), deltas[:5], list(deltas[5:9])):
        np.testing.assert_array_equal(lya.calibrate_noise(same).eta, eta)


def test_the_optimal_estimators_noise_column_is_what_it_subtracts(deltas):
    one, other = (
        ESTIMATORS["optimal"](misstated(deltas, factor), noise="pipeline", refit_fiducial=False).table
        for factor in (1, 1 / 1.05)
    )
    np.testing.assert_allclose(one["power"] - other["power"], 0.05 * one["noise"], rtol=0.2)


@settings(max_examples=12)
@given(count=st.integers(6, 120), start=st.integers(0, 700), weights=st.sampled_from(["variance", "snr", "equal"]))
def test_the_fft_covariance_is_positive_definite_for_any_sample(deltas, count, start, weights):
    result = lya.p1d_fft(deltas[start : start + count], weights=weights, min_snr=0, z_edges=[2.0, 2.4, 3.0])
    assert np.linalg.eigvalsh(result.covariance / np.outer(result.table["error"], result.table["error"])).min() > 0.01


def test_real_boss_quasars_have_understated_noise_in_the_blue_and_a_covariance_of_full_rank(boss):
    deltas = lya.extract_deltas(boss)
    noise = lya.calibrate_noise(deltas)
    assert noise(3750) > 1.3 > 1.15 > noise(4800) > 1
    result = lya.p1d_fft(deltas)
    assert np.linalg.matrix_rank(result.covariance) == len(result.table) > 100
    assert "still holds metals" in repr(result)
    assert {forest.spectrograph for forest in deltas} == {1, 2}
