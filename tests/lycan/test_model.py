import shutil
from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits

import lyatoolkit as lya
from lyatoolkit.physics.dust import dust_transmission
from lyatoolkit.published import DATA

FOREST = np.linspace(1040, 1200, 200)


def forest_continuum(model, spectrum):
    return model.predict([spectrum])[spectrum.id](FOREST * (1 + spectrum.z))


@pytest.fixture(scope="module")
def bright():
    return lya.mock_survey(1, seed=3, z_range=(2.7, 2.8), r_magnitude=19.5)[0]


@pytest.mark.parametrize("name", ["best", "paper"])
def test_flux_blueward_of_1216_changes_nothing(name, bright):
    lycan = lya.LyCAN.pretrained(name)
    blue = bright.rest_wave < 1216
    altered = replace(bright, flux=np.where(blue, 1e3, bright.flux), ivar=np.where(blue, 1e-3, bright.ivar))
    np.testing.assert_array_equal(forest_continuum(lycan, altered), forest_continuum(lycan, bright))
    tilted = replace(bright, flux=bright.flux * bright.wave / 5000)
    assert not np.allclose(forest_continuum(lycan, tilted), forest_continuum(lycan, bright), 0.01)


def test_new_mocks_are_predicted_closely_and_with_fair_errors(lycan, mocks):
    continua = lycan.predict(mocks)
    assert len(continua) + len(continua.dropped) == len(mocks)
    waves = {mock: FOREST * (1 + mock.z) for mock in mocks if mock.id in continua}
    errors = np.array([continua[mock.id](wave) / mock.truth.model(wave) - 1 for mock, wave in waves.items()])
    sigmas = np.array([continua[mock.id].sigma(wave) / mock.truth.model(wave) for mock, wave in waves.items()])
    assert np.median(np.abs(errors).mean(axis=1)) < 0.03
    assert abs(errors.mean()) < 0.015
    assert 0.6 < np.mean(np.abs(errors) < sigmas) < 0.8


def test_flux_units_and_dust_come_back_out(lycan, bright):
    factor = 1e-17 * dust_transmission(bright.wave, 0.2)
    dusty = replace(bright, flux=bright.flux * factor, ivar=bright.ivar / factor**2, ebv=0.2)
    expected = forest_continuum(lycan, bright) * 1e-17 * dust_transmission(FOREST * (1 + bright.z), 0.2)
    np.testing.assert_allclose(forest_continuum(lycan, dusty), expected, 1e-3)


def test_extinction_is_r_v_times_the_recalibrated_reddening_in_v():
    assert -2.5 * np.log10(dust_transmission(np.array([5500.0]), 0.1)) == pytest.approx(0.86 * 0.31, 0.01)


def test_masked_pixels_are_bridged_whatever_they_hold(lycan, bright):
    gap = np.abs(bright.rest_wave - 1450) < 10
    masked = replace(bright, flux=np.where(gap, 1e6, bright.flux), ivar=np.where(gap, 0, bright.ivar))
    np.testing.assert_allclose(forest_continuum(lycan, masked), forest_continuum(lycan, bright), 0.02)


def test_unsuitable_spectra_are_listed_with_reasons(lycan, bright):
    short = replace(bright, id="short", ivar=bright.ivar * (bright.rest_wave < 1330))
    dark = replace(bright, id="dark", flux=-bright.flux)
    continua = lycan.predict([bright, short, dark, replace(bright, id="lost", z=None)])
    assert list(continua) == [bright.id]
    assert [item.id for item in continua.dropped] == ["short", "dark", "lost"]
    with pytest.raises(lya.LyaError, match="no redshift"):
        continua["lost"]


def test_continua_survive_saving(lycan, bright, tmp_path):
    continua = lycan.predict([bright, replace(bright, id="Å 1"), replace(bright, id="7", z=None)])
    continua.save(tmp_path / "c.fits")
    loaded = lya.Continua.load(tmp_path / "c.fits")
    assert (list(loaded), loaded.dropped) == ([bright.id, "Å 1"], continua.dropped)
    np.testing.assert_array_equal(loaded["Å 1"].sigma(bright.wave), continua["Å 1"].sigma(bright.wave))


def test_a_red_side_may_stop_at_1400_at_the_price_of_a_wider_error(lycan, bright):
    kept = bright.rest_wave < 1401
    short = lya.Spectrum(bright.wave[kept], bright.flux[kept], bright.ivar[kept], bright.z, "short")
    continua, wave = lycan.predict([bright, short]), FOREST * (1 + bright.z)
    assert np.abs(continua["short"](wave) / bright.truth.model(wave) - 1).mean() < 0.05
    assert continua["short"].sigma(wave).mean() > continua[bright.id].sigma(wave).mean()


def test_draws_are_whole_smooth_continua_with_the_stated_scatter(lycan, bright):
    continuum, wave = lycan.predict([bright])[bright.id], FOREST * (1 + bright.z)
    draws = continuum.draw(wave, 2000, seed=1)
    np.testing.assert_allclose(draws.std(axis=0), continuum.sigma(wave), 0.08)
    assert np.corrcoef(draws[:, 100], draws[:, 110])[0, 1] > 0.8
    np.testing.assert_array_equal(draws[:2], continuum.draw(wave, 2, seed=1))


def test_spectra_unlike_the_training_set_are_flagged(lycan, bright, mocks):
    trough = np.abs(bright.rest_wave - 1500) < 25
    odd = [replace(bright, id="BAL", flux=bright.flux * np.where(trough, 0.3, 1)), replace(bright, id="z", z=2.5)]
    assert lycan.predict([bright, *odd]).unusual == ["BAL", "z"]
    assert len(lycan.predict(mocks).unusual) <= 4


def test_shipped_models_are_small_and_a_file_cannot_name_code_to_run(tmp_path):
    assert all(path.stat().st_size < 4e6 for path in DATA.glob("lycan*.fits"))
    with fits.open(DATA / "lycan.fits") as hdus:
        hdus[0].header["SETTINGS"] = hdus[0].header["SETTINGS"].replace("LongRangeNetwork", "print")
        hdus.writeto(tmp_path / "odd.fits")
    with pytest.raises(lya.LyaError, match=r"odd\.fits"):
        lya.LyCAN.load(tmp_path / "odd.fits")


def test_continua_record_their_spectra_and_their_model(lycan):
    spectra = lya.mock_survey(6, r_magnitude=20)
    spectra.blinding = "desi_y1"
    settings = lycan.predict(spectra[:3]).settings
    assert settings["inputs"] == spectra[:3].settings["inputs"]
    assert (settings["simulated"], settings["blinding"], settings["version"]) == (True, "desi_y1", lya.__version__)
    assert 'long-range 2 × 320, from the shipped "best"' in settings["model"]
    assert settings["tau_bias"] == lycan.card["tau_bias"]


def test_a_model_is_described_alike_however_often_it_is_loaded(lycan, tmp_path):
    assert lya.LyCAN.pretrained("Best").description == lycan.description
    lycan.save(tmp_path / "mine.fits")
    loaded = lya.LyCAN.load(tmp_path / "mine.fits")
    assert loaded.description == lycan.description.replace('the shipped "best"', "mine.fits")


def test_models_that_differ_in_any_number_are_described_differently(lycan):
    nudged = lya.LyCAN.pretrained()
    weights = nudged.network.get_weights()
    weights[3][0] += 1e-4
    nudged.network.set_weights(weights)
    models = [
        lycan,
        nudged,
        replace(lycan, card=lycan.card | {"error_scale": 2.0}),
        replace(lycan, card=lycan.card | {"tau_bias": None}),
        replace(lycan, calibration=replace(lycan.calibration, misfit_limit=9.0)),
    ]
    assert len({model.description for model in models}) == len(models)


def test_errors_can_be_scaled_to_spectra_whose_continua_are_partly_unknown(lycan, mix):
    partly = replace(mix, continuum=mix.continuum.copy())
    partly.continuum[::2, :50] = np.nan
    scale, expected = (lycan.with_errors_scaled_to(spectra).card["error_scale"] for spectra in (partly, mix))
    assert scale == pytest.approx(expected, 0.05)


def test_a_model_of_the_first_release_says_so_even_once_it_is_saved_again(data, tmp_path):
    lya.LyCAN.load(shutil.copy(data / "released/1b6a1cb/my_lycan.fits", tmp_path)).save(tmp_path / "again.fits")
    assert "made by lyatoolkit 0.1.0" in repr(lya.LyCAN.load(tmp_path / "again.fits"))
