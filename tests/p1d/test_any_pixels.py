import numpy as np
import pytest
from instruments import instrument, mean_offset, offsets

import lyatoolkit as lya
from lyatoolkit.mocks.lognormal import flux_power
from lyatoolkit.p1d.fiducial import fiducial_power, refit, shapes


@pytest.mark.parametrize("estimator", [lya.p1d_qmle, lya.p1d_fft])
@pytest.mark.parametrize(("pixel", "sigma", "count"), [(2.5, 2.8, 60), (10, 12, 60), (69, 60, 400)])
def test_the_defaults_recover_a_mocks_power(estimator, pixel, sigma, count):
    p1d = estimator(lya.extract_deltas(lya.mock_survey(count, seed=92, like=instrument(pixel, sigma, snr=15))))
    offset, error, k = offsets(p1d, flux_power)
    assert k.min() < 0.002
    assert k.max() > (0.1 if pixel < 30 else 0.025)
    assert np.mean(np.abs(offset) < np.maximum(0.02, 3 * error)) > 0.97
    for k_range in ((0, 0.01), (0.01, 0.2)):
        mean, mean_error = mean_offset(p1d, flux_power, *k_range)
        assert abs(mean) < max(0.02, 3 * mean_error)


def test_power_that_coarse_pixels_fold_over_is_taken_out_or_left_unmeasured():
    deltas = lya.extract_deltas(lya.mock_survey(1500, seed=93, like=instrument(100, 0, 50), forest_only=True), "true")
    p1d = lya.p1d_fft(deltas)
    assert p1d.table["k"].max() < 0.02  # short of 0.75 of the Nyquist frequency
    offset, error = mean_offset(p1d, flux_power, low=0.01)
    assert abs(offset) < max(0.01, 3 * error)


def test_scales_longer_than_the_chunks_are_not_reliable():
    deltas = lya.extract_deltas(lya.mock_survey(12, seed=94, like=instrument(2.5, 2.8, 15, redshifts=[3.0])))
    p1d = lya.p1d_qmle(deltas, longest_chunk=100)  # 1,250 km/s
    assert p1d.table["k"][p1d.reliable].min() > 2 * np.pi / 1250


def test_a_fiducial_is_refitted_however_precise_the_data():
    k, z = (grid.ravel() for grid in np.meshgrid(np.geomspace(0.002, 0.1, 20), [2.4, 2.8, 3.2]))
    power = fiducial_power(k, z)
    for error in (0.1, 1e-3, 1e-5):
        fisher = np.diag((error * power) ** -2)
        assert refit(power, shapes(k, z), fisher, fisher @ (-0.3 * power)).change == pytest.approx(-np.log(0.7), 0.02)


def test_a_real_echelle_spectrum_gives_about_the_published_power(data):
    columns = {"wave": 0, "flux": 1, "error": 2, "continuum": 3}
    deltas = lya.extract_deltas([lya.read_spectrum(data / "uv/highz/q0002m422.txt.gz", z=2.76, columns=columns)])
    for estimator in (lya.p1d_qmle, lya.p1d_fft):
        table = estimator(deltas, resolution=2.8).table
        rows = table[(table["k"] > 0.005) & (table["k"] < 0.04) & (np.abs(table["z"] - 2.45) < 0.3)]
        assert 0.5 < np.mean(rows["power"] / fiducial_power(rows["k"], rows["z"])) < 2
