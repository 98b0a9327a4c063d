from dataclasses import replace

import numpy as np
import pytest
from astropy.stats import sigma_clip

import lyatoolkit as lya
from lyatoolkit import published
from lyatoolkit.constants import LYA
from lyatoolkit.mocks import lognormal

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
    assert [item.id for item in tau.dropped] == ["bal", "doubtful", "noisy"]
    assert tau.table["z"].max() < 2.5
    assert "3.05, 3.15, 3.25, 3.35: fewer than 3 quasars" in repr(tau)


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
