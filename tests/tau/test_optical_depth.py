import shutil
from dataclasses import replace

import numpy as np
import pytest
from astropy.stats import sigma_clip

import lyatoolkit as lya
from lyatoolkit import published
from lyatoolkit.core.constants import LYA
from lyatoolkit.mocks import lognormal
from lyatoolkit.tau.corrections import CORRECTIONS, corrected_columns

WAVE = np.arange(3600.0, 7000, 0.8)


def flat(id, transmission, z=2.6):
    return lya.Spectrum(WAVE, np.where(LYA * (1 + z) > WAVE, transmission, 1), np.full(len(WAVE), 100.0), z, id)


def unity(spectra):
    return {spectrum.id: np.ones_like for spectrum in spectra}


def test_mocks_give_back_their_mean_flux_and_get_no_corrections():
    tau = lya.measure_tau_eff(lya.mock_survey(500, seed=2, r_magnitude=20), "true")
    table = tau.table[tau.table["quasars"] > 30]
    pulls = (table["tau"] + np.log(lognormal.mean_flux(table["z_mean"]))) / table["err_stat"]
    assert len(table) > 8
    assert 0.4 < np.sqrt(np.mean(pulls**2)) < 1.6
    assert tau.corrections == []
    np.testing.assert_allclose(tau.covariance.diagonal(), tau.table["err_stat"] ** 2)


def test_real_data_are_corrected_and_errors_are_those_of_a_mean():
    levels = np.random.default_rng(0).normal(0.8, 0.05, 30)
    spectra = [flat(id, level) for id, level in enumerate(levels)]
    tau = lya.measure_tau_eff(spectra, unity(spectra), z_edges=[2.2, 2.3])
    row = tau.table[0]
    assert row["tau_raw"] == pytest.approx(-np.log(levels.mean()))
    assert row["err_stat"] == pytest.approx(levels.std(ddof=1) / np.sqrt(30) / levels.mean(), 0.03)
    assert row["tau_raw"] - row["tau"] == pytest.approx(0.210 - 0.179, abs=0.003)  # Table 3
    assert row["err_total"] > row["err_stat"]
    assert tau.corrections == ["metals", "thick absorbers"]


def test_the_papers_estimator_is_a_clipped_mean_of_logarithms():
    levels = np.r_[np.random.default_rng(0).normal(0.8, 0.05, 60), 0.1, 0.4]
    spectra = [flat(id, level) for id, level in enumerate(levels)]
    tau = lya.measure_tau_eff(spectra, unity(spectra), z_edges=[2.2, 2.3], estimator="turner2024", resamplings=50)
    assert tau.table["tau_raw"][0] == pytest.approx(sigma_clip(-np.log(levels), cenfunc="mean").mean())


def test_continua_are_matched_by_id_and_a_missing_one_is_listed():
    spectra = [replace(flat(id, 0.8), flux=flat(id, 0.8).flux * (id + 1)) for id in range(5)]
    continua = {id: np.full(len(WAVE), id + 1.0) for id in (4, 0, 3, 2)}
    tau = lya.measure_tau_eff(spectra, continua)
    np.testing.assert_allclose(tau.table["tau_raw"], -np.log(0.8))
    assert tau.dropped == [(1, "no continuum")]


def test_every_cut_is_accounted_for_and_thin_bins_are_reported():
    spectra = [flat(id, 0.8) for id in range(3)] + [
        flat("alone", 0.5, z=3.6),
        replace(flat("bal", 0.1), meta={"bal": True}),
        replace(flat("doubtful", 0.1), meta={"zwarn": 4}),
        replace(flat("noisy", 0.1), ivar=np.ones(len(WAVE))),
    ]
    tau = lya.measure_tau_eff(spectra, unity(spectra))
    assert sorted(item.id for item in tau.dropped) == ["bal", "doubtful", "noisy"]
    assert tau.table["z"].max() < 2.5
    assert "3.05, 3.15, 3.25, 3.35: fewer than 3 quasars" in repr(tau)


def test_table_3s_corrections_and_fit_reproduce():
    paper = published.table("tau_turner2024")
    z = np.array(paper["z"])
    columns = corrected_columns(
        z, paper["tau_bias_corrected"], None, CORRECTIONS, real=z**0, masked=0 * z, weight=z
    ).columns
    np.testing.assert_allclose(columns["tau"], paper["tau"], atol=0.004)
    fit = lya.fit_power_law(z, paper["tau"], np.diag(paper["err_total"] ** 2))
    assert (round(fit.tau0, 5), round(fit.gamma, 2)) == (2.45e-3, 3.62)
    np.testing.assert_allclose([fit.errors, fit.scaled_errors], [[0.30e-3, 0.084], [0.14e-3, 0.038]], 0.03)


def test_a_models_bias_is_calibrated_on_mocks_carried_by_its_continua_and_kept_to_its_range(lycan):
    class TooHigh(lya.LyCAN):
        def _predict(self, *rows):
            predicted = super()._predict(*rows)
            return predicted._replace(continua=1.05 * predicted.continua)

    model = lya.calibrate_tau_bias(TooHigh(**vars(lycan)), lya.mock_survey(150, 1, z_range=(2.5, 2.7), r_magnitude=19))
    others = list(lya.mock_survey(200, seed=2, z_range=(2.5, 3.3), r_magnitude=19))
    tau, true = (
        lya.measure_tau_eff(others, continua, z_edges=[2.2, 2.5, 3.0]) for continua in (model.predict(others), "true")
    )
    assert tau.corrections == ["continuum bias"]
    np.testing.assert_allclose(tau.table["tau_raw"] - true.table["tau"], np.log(1.05), atol=0.006)
    np.testing.assert_allclose(tau.table["tau"] - true.table["tau"], [0, np.log(1.05)], atol=0.006)
    np.testing.assert_allclose(tau.table["err_bias"], [0, np.log(1.05)], atol=0.006)
    assert np.all(tau.table["err_continuum"] > true.table["err_continuum"])


def test_a_dark_quasar_counts_in_the_mean_and_a_dark_bin_is_reported():
    spectra = [flat(id, level) for id, level in enumerate([0.9, 0.9, 0.9, -0.3])] + [
        flat(id, -0.1, 3.6) for id in (7, 8, 9)
    ]
    transmissions = lya.Transmissions(spectra, unity(spectra))
    tau = lya.tau_eff_from(transmissions)
    np.testing.assert_allclose(tau.table["tau_raw"], -np.log(0.6))
    assert "3.35: the mean flux is not positive" in repr(tau)
    assert "no logarithm" in repr(lya.tau_eff_from(transmissions, estimator="turner2024", resamplings=10))


def test_a_result_survives_saving(mocks, tmp_path):
    tau = lya.measure_tau_eff(mocks, "true")
    tau.save(tmp_path / "tau.fits")
    loaded = lya.OpticalDepth.load(tmp_path / "tau.fits")
    assert (loaded.settings, loaded.dropped) == (tau.settings, tau.dropped)
    assert all(loaded.table == tau.table)
    np.testing.assert_array_equal(loaded.covariance, tau.covariance)
    with pytest.raises(lya.LyaError, match="not a saved P1D"):
        lya.PowerSpectrum.load(tmp_path / "tau.fits")


def test_real_boss_quasars_agree_with_the_papers_raw_values(boss, lycan):
    table = lya.measure_tau_eff(boss, lycan.predict(boss), z_edges=[2.0, 2.3, 2.6, 2.9]).table
    paper = published.table("tau_turner2024")
    offsets = table["tau_raw"] - np.interp(table["z"], paper["z"], paper["tau_raw"])
    assert len(table) == 3
    assert np.all(np.abs(offsets) < np.maximum(0.10, 2 * table["err_stat"]))


def test_a_result_of_the_first_release_opens_and_saves_again(data, tmp_path):
    lya.OpticalDepth.load(shutil.copy(data / "released/1b6a1cb/tau_eff.fits", tmp_path)).save(tmp_path / "again.fits")
    tau = lya.OpticalDepth.load(tmp_path / "again.fits")
    assert "τ_eff from 25 quasars (simulated)" in repr(tau)
    assert tau.fit().settings["simulated"]
