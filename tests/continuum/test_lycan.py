from dataclasses import replace

import numpy as np
import pytest

import lyatoolkit as lya
from lyatoolkit.cli import main
from lyatoolkit.continuum.network import Architecture
from lyatoolkit.dust import dust_transmission

FOREST = np.linspace(1040, 1200, 200)


def forest_continuum(model, spectrum):
    return model.predict([spectrum])[spectrum.id](FOREST * (1 + spectrum.z))


@pytest.fixture(scope="module")
def bright():
    return lya.mock_survey(1, seed=3, z_range=(2.7, 2.8), r_magnitude=19.5)[0]


def test_the_network_is_that_of_table_1():
    assert Architecture().build().count_params() == 169_851


def test_flux_blueward_of_1216_changes_nothing(lycan, bright):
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


def test_extinction_is_r_v_times_the_reddening_in_v():
    assert -2.5 * np.log10(dust_transmission(np.array([5500.0]), 0.1)) == pytest.approx(0.31, 0.01)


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


def test_the_training_command_learns_and_repeats_itself(tmp_path, bright):
    for name, epochs in (("a", "4"), ("b", "4"), ("brief", "1")):
        main(["train", str(tmp_path / f"{name}.fits"), "--spectra", "300", "--epochs", epochs])
    first, second, brief = (lya.LyCAN.load(tmp_path / f"{name}.fits") for name in ("a", "b", "brief"))
    np.testing.assert_allclose(forest_continuum(first, bright), forest_continuum(second, bright), atol=1e-3)
    assert first.card["test_affe"] < 0.7 * brief.card["test_affe"]
