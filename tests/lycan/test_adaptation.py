from dataclasses import replace

import numpy as np
import pytest
from strangers import FOREST, forest_errors, strangers, tau_offsets, unabsorbed
from support import assert_wrong_arguments_are_named

import lyatoolkit as lya
from lyatoolkit.lycan.forest_fit import fit_forests
from lyatoolkit.lycan.lessons import BIN_WAVE, BINS, Lessons


@pytest.fixture(scope="module")
def survey():
    return strangers(2000, seed=61).spooled()


@pytest.fixture(scope="module")
def others():
    return list(strangers(300, seed=62))


@pytest.fixture(scope="module")
def adapted(lycan, survey):
    return lycan.adapted(survey)


def forest_of(model, spectrum):
    return model.predict([spectrum])[spectrum.id](FOREST * (1 + spectrum.z))


def test_the_fit_recovers_a_known_correction_and_optical_depth_beside_damped_absorbers():
    rng = np.random.default_rng(0)
    size = 3000
    traits = np.column_stack([np.ones(size), rng.normal(0, 0.3, (size, 2))])
    weights = np.array([0.1 * np.sin(BIN_WAVE / 20), np.full(BINS, 0.2), (BIN_WAVE - 1120) / 400])
    noise = np.full((size, BINS), 0.05**2)
    lessons = Lessons(np.zeros(size), rng.uniform(2.3, 3.6, size), np.ones(size), traits, noise, noise, noise)

    def tau(z):
        return 0.003 * (1 + z) ** 3.4

    transmission = np.exp(traits @ weights - tau(lessons.absorber_z)) * rng.normal(1, 0.08, (size, BINS))
    transmission[rng.random((size, BINS)) < 0.02 * (lessons.absorber_z - 2)] = 0  # more of them at high redshift
    fit = fit_forests(
        lessons._replace(transmission=transmission + rng.normal(0, 0.03, noise.shape)), np.arange(1.8, 3.7, 0.1)
    )

    np.testing.assert_allclose(fit.weights[1:], weights[1:], atol=0.02)
    assert np.ptp(fit.weights[0] - weights[0]) < 0.012
    assert np.ptp((fit.tau - tau(fit.z))[3:-3]) < 0.006


def test_forests_teach_nearly_as_much_as_true_continua(lycan, adapted, survey, others):
    before, level_before, _ = forest_errors(lycan, others)
    after, level_after, covered = forest_errors(adapted, others)
    ideal, *_ = forest_errors(lycan.adapted(survey.mapped(unabsorbed)), others)
    assert after < 0.6 * before
    assert after < 1.15 * ideal
    assert level_after == pytest.approx(level_before, abs=0.04)
    assert 0.55 < covered < 0.8


def test_the_relative_optical_depth_is_the_surveys_own(adapted, others):
    assert np.abs(tau_offsets(adapted, others[0].truth.mean_flux)).max() < 0.012
    table = adapted.adaptation.table
    assert table["tau_relative"][table["quasars"].argmax()] == 0
    assert 0.001 < np.interp(3.2, table["z"], table["error"]) < 0.02


def test_a_quasars_own_forest_does_not_enter_its_continuum(lycan, others):
    first = next(mock for mock in others if mock.z > 2.6 and mock.meta["r_magnitude"] < 21.5)
    in_forest = first.rest_wave < 1216
    dimmed = replace(first, flux=np.where(in_forest, first.flux / 2, first.flux))
    plain, changed = (lycan.adapted([one if mock is first else mock for mock in others]) for one in (first, dimmed))
    assert first.id not in dict(plain.adaptation.dropped)
    np.testing.assert_array_equal(forest_of(changed, dimmed), forest_of(plain, first))
    assert not np.array_equal(changed.adaptation.weights, plain.adaptation.weights)
    assert not np.allclose(forest_of(plain, first), forest_of(lycan, first), rtol=0.02)


@pytest.mark.parametrize("size", [1, 30, 400])
def test_adapting_to_its_own_family_does_no_harm(lycan, mocks, size):
    others = list(lya.mock_survey(200, seed=63))
    own = [mock for mock in mocks if mock.z > 2.2][:size]
    (before, level_before, _), (after, level, covered) = (forest_errors(m, others) for m in (lycan, lycan.adapted(own)))
    assert after < 1.06 * before
    assert level == pytest.approx(level_before, abs=0.003)
    assert covered > 0.58


def test_every_spectrum_either_teaches_or_is_listed(adapted, survey):
    adaptation = adapted.adaptation
    assert adaptation.settings["quasars"] + len(adaptation.dropped) == len(survey)
    assert "unusual" in repr(adaptation)
    assert "forests (simulated)" in adapted.description


def test_an_adapted_model_saves_like_any_other(adapted, others, tmp_path):
    adapted.save(tmp_path / "adapted.fits")
    loaded = lya.LyCAN.load(tmp_path / "adapted.fits")
    wave = FOREST * (1 + others[0].z)
    saved, original = (model.predict(others[:1])[others[0].id] for model in (loaded, adapted))
    np.testing.assert_array_equal([saved(wave), saved.sigma(wave)], [original(wave), original.sigma(wave)])
    assert repr(loaded.adaptation) == repr(adapted.adaptation)
    assert all(loaded.adaptation.table == adapted.adaptation.table)
    assert loaded.description.split()[-1] == adapted.description.split()[-1]


def test_adapting_again_starts_from_the_base_model(lycan, adapted, others):
    assert adapted.adapted(others[:60]).description == lycan.adapted(others[:60]).description != lycan.description
    with pytest.raises(lya.LyaError, match="before you adapt"):
        lya.calibrate(adapted)


def test_the_correction_is_kept_to_the_redshifts_that_taught_it(lycan, adapted):
    mock = lya.mock_survey(1, r_magnitude=19)[0]
    nearby = lya.Spectrum(mock.rest_wave * 1.9, mock.flux, mock.ivar, z=0.9, id="nearby")
    np.testing.assert_array_equal(forest_of(adapted, nearby), forest_of(lycan, nearby))


def test_spectra_without_forests_are_refused_with_the_reason(lycan, others):
    red_only = [replace(mock, ivar=mock.ivar * (mock.rest_wave > 1216)) for mock in others[:5]]
    with pytest.raises(lya.LyaError, match="too little forest"):
        lycan.adapted(red_only)
    assert_wrong_arguments_are_named(lycan.adapted, spectra=others[:3], masks=None, client=None)


def test_a_few_dozen_real_forests_do_no_harm(lycan, boss):
    before, after = (lya.check_continua(boss, m.predict(boss)).table[0] for m in (lycan, lycan.adapted(boss)))
    assert after["scatter"] < before["scatter"] + 0.003
    assert abs(after["shape_1172"] - 1) < abs(before["shape_1172"] - 1)


def test_mocks_do_not_narrow_the_errors_of_real_quasars_and_the_continua_say_where_they_were_taught(
    lycan, adapted, others
):
    real = [replace(mock, truth=None) for mock in others[:20]]
    base, continua = lycan.predict(real), adapted.predict(real)
    assert all(np.all(continua[id].errors >= base[id].errors) for id in base)
    assert "adapted to simulated spectra and these are real" in repr(continua)
    assert "adapted to simulated" not in repr(adapted.predict(others[:5]))
