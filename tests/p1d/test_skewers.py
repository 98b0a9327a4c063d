import astropy.units as u
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d
from support import assert_wrong_arguments_are_named

import lyatoolkit as lya

TAU = np.random.default_rng(0).lognormal(-1.5, 1.2, (60, 64))


@given(skewers=st.integers(1, 20), size=st.integers(2, 70), pixel=st.floats(0.1, 100))
def test_the_power_is_the_boxs_own_periodogram(skewers, size, pixel):
    flux = np.random.default_rng(size).random((skewers, size))
    k = 2 * np.pi * np.arange(1, size // 2 + 1) / (size * pixel)
    modes = (flux / flux.mean() - 1) @ np.exp(-1j * np.outer(pixel * np.arange(size), k))
    table = lya.p1d_skewers(flux, pixel=pixel, z=3.0).table
    np.testing.assert_allclose(table["k"], k, 1e-9)
    np.testing.assert_allclose(table["power"], np.mean(np.abs(modes) ** 2, axis=0) * pixel / size, 1e-7)


def test_optical_depth_a_cube_and_quantities_give_the_same():
    expected = lya.p1d_skewers(np.exp(-TAU), pixel=7.0, z=3.0).table["power"]
    found = lya.p1d_skewers(optical_depth=TAU.reshape(6, 10, 64), pixel=7000 * u.m / u.s, z=3.0).table["power"]
    np.testing.assert_allclose(found, expected)


def test_tau_is_rescaled_to_a_mean_flux():
    wanted = np.exp(-2.5 * TAU)
    for given_as in ({"optical_depth": TAU}, {"flux": np.exp(-TAU)}):
        p1d = lya.p1d_skewers(**given_as, pixel=7.0, z=3.0, mean_flux=wanted.mean())
        assert p1d.settings["tau_scale"] == pytest.approx(2.5)
        np.testing.assert_allclose(p1d.table["power"], lya.p1d_skewers(wanted, pixel=7.0, z=3.0).table["power"], 1e-6)


def test_bands_average_their_modes_and_white_noise_has_the_stated_errors():
    flux = np.random.default_rng(1).normal(0.7, 0.07, (400, 256))
    modes, bands = (lya.p1d_skewers(flux, pixel=10, z=3, k_edges=edges) for edges in (None, [0.01, 0.0101, 0.05, 0.2]))
    inside = (modes.table["k"] >= 0.05) & (modes.table["k"] < 0.2)
    assert len(bands.table) == 2
    assert bands.table["power"][1] == pytest.approx(modes.table["power"][inside].mean())
    assert np.std((modes.table["power"] - 0.1) / modes.table["error"]) == pytest.approx(1, abs=0.15)


def test_the_result_shows_saves_and_plots_like_any_other(tmp_path):
    p1d = lya.p1d_skewers(np.exp(-TAU), pixel=7.0, z=3.0)
    p1d.save(tmp_path / "box.fits")
    assert repr(lya.PowerSpectrum.load(tmp_path / "box.fits")) == repr(p1d)
    assert "(simulated)" in repr(p1d)
    assert len(p1d.plot()) == 1
    with pytest.raises(lya.LyaError, match="periodic"):
        lya.merge([p1d, p1d])


def test_wrong_skewers_are_refused():
    assert_wrong_arguments_are_named(lya.p1d_skewers, skip=["optical_depth"], flux=np.exp(-TAU), pixel=7.0, z=3.0)
    for wrong, message in [(10 * TAU, "optical_depth="), (np.full((2, 4), np.nan), "finite"), (None, "either")]:
        with pytest.raises(lya.LyaError, match=message):
            lya.p1d_skewers(wrong, pixel=7.0, z=3.0)


def test_an_optical_depth_or_a_fluctuation_is_not_taken_for_a_flux():
    flux = np.exp(-TAU)
    for wrong, hint in [(TAU, "optical_depth="), (flux / flux.mean() - 0.999, "hold δ")]:
        with pytest.raises(lya.LyaError, match=hint):
            lya.p1d_skewers(wrong, pixel=7, z=3)
    noisy = flux + np.random.default_rng(1).normal(0, 0.5, flux.shape)
    assert lya.p1d_skewers(noisy, pixel=7, z=3).settings["mean_flux"] == pytest.approx(flux.mean(), abs=0.03)


@pytest.mark.parametrize("width", [2, 4])
def test_the_smooth_power_follows_a_box_down_many_decades(width):
    field = gaussian_filter1d(np.random.default_rng(1).normal(size=(600, 512)), width, mode="wrap")
    p1d = lya.p1d_skewers(optical_depth=0.3 * np.exp(field / field.std()), pixel=7, z=3)
    np.testing.assert_allclose(p1d.smooth(), p1d.table["power"], 0.2)
