"""The shipped models on real quasars, and on spectra with real quasars' troubles."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from survey_scoring import is_scored, score

import lyatoolkit as lya
from lyatoolkit.core.constants import C_KMS

FOREST = np.linspace(1070, 1160, 40)


@pytest.fixture(scope="module")
def bright():
    return list(lya.mock_survey(40, seed=71, z_range=(2.4, 3.2), r_magnitude=20))


def level_errors(continua, mocks):
    waves = {mock: FOREST * (1 + mock.z) for mock in mocks}
    return np.array([np.mean(continua[mock.id](wave) / mock.truth.model(wave)) - 1 for mock, wave in waves.items()])


def test_boss_forests_follow_the_predictions(boss, lycan):
    scored = list(filter(is_scored, boss))
    continua = lycan.predict(scored)
    offsets, shapes, _ = score(scored, [continua[spectrum.id](spectrum.wave) for spectrum in scored])
    assert len(offsets) == 43
    assert offsets.mean() < 0.083
    np.testing.assert_allclose(shapes[1:], 1, atol=0.06)


@pytest.mark.parametrize("name", ["best", "paper"])
def test_a_models_errors_explain_most_of_the_scatter_on_boss(boss, name):
    check = lya.check_continua(boss, lya.LyCAN.pretrained(name).predict(boss), min_snr=3).table[0]
    assert 0.7 < check["expected"] / check["scatter"] < 1.3


def test_the_far_red_side_narrows_the_errors(library, lycan):
    spectra = lya.VariedSpectra.build(library, mocks=100, seed=72).draw(3000, seed=72).only("survey-like")
    short = replace(spectra, far=None)
    with_it, without = (lya.evaluate({"LyCAN": lycan}, rows).spectra["affe"].mean() for rows in (spectra, short))
    assert with_it < 0.99 * without


def test_absorption_at_the_peak_of_lyman_alpha_does_not_drag_the_forest(lycan, bright):
    absorbed = [replace(m, flux=m.flux * (1 - 0.8 * np.exp(-0.5 * ((m.rest_wave - 1217) / 2) ** 2))) for m in bright]
    assert np.median(np.abs(level_errors(lycan.predict(absorbed), bright))) < 0.035


@pytest.mark.parametrize("velocity", [-5000, 5000])
def test_a_far_wrong_redshift_is_flagged(lycan, bright, velocity):
    misplaced = [replace(mock, z=mock.z + (1 + mock.z) * velocity / C_KMS) for mock in bright]
    assert len(lycan.predict(misplaced).unusual) >= 0.85 * len(bright)


def test_what_is_no_quasar_gets_the_typical_continuum_with_wide_errors(lycan, bright):
    mock = bright[0]
    rippled = replace(mock, flux=10 + 8 * np.sin(mock.rest_wave / 9), ivar=np.full(len(mock.wave), 100.0))
    continuum = lycan.predict([rippled])[mock.id]
    assert continuum.unusual
    assert np.ptp(continuum.values / lycan.calibration.typical) < 0.01 * continuum.values.mean()
    assert np.median(continuum.errors[:200]) > 0.15


def test_no_red_side_gives_a_wild_continuum(lycan):
    @given(seed=st.integers(0, 10**6), size=st.floats(0, 4), log_ivar=st.floats(-1, 8), slope=st.floats(-30, 30))
    def check(seed, size, log_ivar, slope):
        steps = np.repeat(np.random.default_rng(seed).normal(size=(1, 24)), 20, axis=1)
        flux = np.exp(size * steps) * np.linspace(0.95, 1.25, 480) ** slope
        flux /= flux[:, 60:100].mean()
        continua, errors = lycan.predict_rest(flux, np.full(flux.shape, 10**log_ivar), [2.5])
        assert np.all((continua[0, 40:150] > 0.2) & (continua[0, 40:150] < 8))
        assert np.all((errors > 0) & (errors < 10))

    check()
