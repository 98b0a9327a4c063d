import shutil
from dataclasses import replace

import numpy as np
import pytest

import lyatoolkit as lya
from lyatoolkit.mocks.families import Family
from lyatoolkit.mocks.real_continua import RealContinua


@pytest.fixture(scope="module")
def mine(mix):
    return lya.TrainingRun(mix, lya.PaperNetwork((16, 16), 3, (32,)), epochs=6).train()


def as_real(mock):
    return replace(mock, truth=None)


def test_a_users_model_has_fair_errors_at_every_signal_to_noise(mine):
    mocks = lya.TrainingSet.from_mocks(lya.mock_survey(1500, seed=81))
    binned = lya.evaluate({"mine": mine}, mocks).binned("mine", "mock", "snr")
    coverage = binned["coverage"][binned["spectra"] > 100]
    assert len(coverage) >= 3
    assert np.all((coverage > 0.58) & (coverage < 0.78))


def test_a_users_model_has_its_bias_in_tau_taken_off(mine):
    mocks = list(lya.mock_survey(400, seed=82, z_range=(2.4, 3.2), r_magnitude=20.5))
    tau, true = (lya.measure_tau_eff(mocks, c, z_edges=[2.1, 2.5, 2.9]) for c in (mine.predict(mocks), "true"))
    assert tau.corrections == ["continuum bias"]
    np.testing.assert_allclose(tau.table["tau"], true.table["tau"], atol=0.015)


def test_a_model_that_knows_only_mocks_claims_less_for_real_quasars(mocks):
    paper, mock = lya.LyCAN.pretrained("paper"), max(mocks, key=lambda mock: mock.ivar.mean() * mock.flux.mean() ** 2)
    simulated, real = (np.median(paper.predict([one])[mock.id].errors[:200]) for one in (mock, as_real(mock)))
    assert simulated < 0.03
    assert 0.05 < real < 0.15


def test_a_model_of_the_first_release_can_be_calibrated(data, tmp_path):
    old = lya.LyCAN.load(shutil.copy(data / "released/1b6a1cb/my_lycan.fits", tmp_path))
    assert lya.calibrate(old).card["tau_bias"]["zero_point"]["spread"] > 0.02


def test_all_bins_of_real_spectra_share_a_zero_point_that_the_fit_carries(lycan):
    mocks = list(lya.mock_survey(200, seed=83, r_magnitude=19.5, z_range=(2.3, 3.6)))
    real = [as_real(mock) for mock in mocks]
    simulated, tau = (lya.measure_tau_eff(spectra, lycan.predict(spectra)) for spectra in (mocks, real))
    assert not simulated.zero_point.any()
    size = tau.zero_point[0]
    assert 0.02 < size < 0.08
    np.testing.assert_allclose(tau.zero_point, size)
    assert f"zero point of ±{size:.3f}" in repr(tau)
    assert np.all(tau.table["err_total"] > size)
    covariance = tau.total_covariance()
    np.testing.assert_allclose(covariance.diagonal(), tau.table["err_total"] ** 2)
    assert covariance[0, -1] == pytest.approx(size**2 + tau.covariance[0, -1])
    without = lya.fit_power_law(tau.table["z"], tau.table["tau"], covariance - size**2)
    assert tau.fit().errors[1] > 2 * without.errors[1]
    assert any("zero point" in layer.label for layer in tau.plot())


def test_continua_with_no_zero_point_say_so(mocks):
    continua = {mock.id: mock.truth.model for mock in mocks}
    assert "no zero-point error" in repr(lya.measure_tau_eff([as_real(mock) for mock in mocks], continua))


def test_nothing_of_a_continuum_that_is_left_out_reaches_a_family(library, monkeypatch):
    from lyatoolkit.mocks import real_continua

    def families():
        real = RealContinua.gather(library, without_sdss=[3])
        return [make(real).draw(5, np.random.default_rng(0)) for make in (Family.distant, Family.nearby)]

    expected = families()
    spoilt = real_continua.sdss_continua()
    spoilt[3] = np.nan
    monkeypatch.setattr(real_continua, "sdss_continua", lambda: spoilt)
    published = real_continua._published
    monkeypatch.setattr(real_continua, "_published", lambda name: None if "sdss" in name else published(name))
    np.testing.assert_array_equal(families(), expected)
