from dataclasses import replace

import numpy as np
import pytest
from distributed import Client

import lyatoolkit as lya
from lyatoolkit.measurement import mirror_pairs, power
from lyatoolkit.mocks import lognormal
from lyatoolkit.p1d.least_squares import amplitude_of, chance_of, chi2_of
from lyatoolkit.p1d.result import model_at_rows
from lyatoolkit.validation.cases import Size
from lyatoolkit.validation.closure import TROUBLES


def offsets(result):
    return result.table["power"].value - model_at_rows(lognormal.flux_power, result.table)


def test_the_truth_comes_back_from_troubled_mocks_and_each_step_is_needed(tmp_path):
    troubles = TROUBLES | {"eta": 1.4, "r_magnitude": 21, "z_range": (2.3, 2.9)}
    result = lya.measure_p1d(lya.mock_survey(1000, seed=51, **troubles), estimator="FFT")
    covariance = result.total_covariance()
    chi2 = chi2_of(offsets(result), covariance)
    assert chance_of(chi2, len(result.table)) > 0.01
    amplitude = amplitude_of(offsets(result), result.smooth(), covariance)
    assert abs(amplitude.value) < 2.5 * amplitude.error < 0.05
    for step in ("noise", "DLAs", "metals"):
        assert chi2_of(offsets(result.without(step)), covariance) > chi2 + 4
    assert set(result.settings["assumed"]) == {"resolution", "bal_completeness"}
    assert all(np.all(error > 0) for error in result.systematics.values())
    assert len(result.dropped) + result.settings["forests"] == 1000
    np.testing.assert_allclose(result.stages["mocks"], result.table["power"])

    result.save(tmp_path / "p1d.fits")
    loaded = lya.P1dMeasurement.load(tmp_path / "p1d.fits")
    assert repr(loaded) == repr(result)
    assert all(loaded.dlas == result.dlas)
    assert all(loaded.null_tests.table == result.null_tests.table)
    assert len(loaded.plot_steps()) == len(set(result.table["z"]))
    assert loaded.noise.plot()


def test_real_boss_quasars_agree_with_eboss(boss, tmp_path):
    result = lya.measure_p1d(boss, null_tests={"S/N above 3": lambda forest: forest.snr > 3})
    comparison = result.compare("eBOSS")
    assert comparison.amplitude == pytest.approx(1, abs=2.5 * comparison.amplitude_error)
    assert comparison.p_value > 0.01
    assert len(result.null_tests.tests) == 5
    for test in (result.null_tests["S/N"], result.null_tests["S/N above 3"]):
        assert abs(test.amplitude) < 2.5 * test.amplitude_error
    assert np.linalg.eigvalsh(result.covariance).min() > 0
    assert "still holds" not in repr(result)
    gaussian = result.with_covariance("gaussian")
    assert np.all(gaussian.table["error"] > gaussian.table["error_gaussian"])
    np.testing.assert_allclose(gaussian.with_covariance("bootstrap").covariance, result.covariance, atol=1e-9)
    result.export(tmp_path / "qmle.fits")


@pytest.fixture(scope="module")
def few():
    mocks = lya.mock_survey(40, seed=52, z_range=(2.6, 2.9), r_magnitude=20, hcds=True, forest_only=True)
    return [replace(mock, id=f"Q {number}") for number, mock in enumerate(mocks)]


def fail(*arguments, **options):
    raise AssertionError("a finished step was done again")


def test_it_resumes_on_a_dask_client_and_never_from_other_data(few, tmp_path, monkeypatch):
    options = {"estimator": "FFT", "checkpoint": tmp_path, "null_tests": False}
    first = lya.measure_p1d(few, **options)
    assert first.dlas["NAME"][0].startswith("Q ")
    assert "no side band" in repr(first)
    next(tmp_path.glob("mirrors-*")).unlink()
    with monkeypatch.context() as patch, Client(processes=False, n_workers=1, dashboard_address=None) as client:
        patch.setattr(power, "find_dlas", fail)
        lya.measure_p1d(few, client=client, **options)
        patch.setattr(mirror_pairs.MirrorPairs, "measure", fail)
        again = lya.measure_p1d(few, client=client, **options)
        np.testing.assert_allclose(again.table["power"], first.table["power"])
        with pytest.raises(AssertionError, match="done again"):
            lya.measure_p1d([replace(few[0], flux=1.1 * few[0].flux), *few[1:]], **options)


def test_real_spectra_without_a_side_band_lose_desis_metal_power(few):
    real = [replace(mock, truth=None) for mock in few]
    p1d = lya.p1d_fft(lya.extract_deltas(real))
    result = lya.subtract_metals(p1d, real)
    assert result.settings["assumed"] == ["side_band"]
    assert 0.02 < np.median(result.table["side_band"] / result.smooth()) < 0.08
    with pytest.raises(lya.LyaError, match="already"):
        lya.subtract_metals(result, real)
    with pytest.raises(lya.LyaError, match="not among them"):
        lya.correct_with_mocks(p1d, real[:5])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": "best"}, "estimator"),
        ({"noise": "difference"}, "noise"),
        ({"resolution_error": 2}, "resolution_error"),
        ({"estimator": "FFT", "z_nodes": [2.2, 2.4, 3.0]}, "evenly spaced"),
        ({"estimator": "FFT", "k_edges": [0.002, 0.01], "z_nodes": [2.4]}, "there are 1"),
    ],
)
def test_wrong_arguments_are_named(few, options, message):
    with pytest.raises(lya.LyaError, match=message):
        lya.measure_p1d(few, **options)


def test_the_whole_analysis_is_a_case_of_the_validation(tmp_path):
    size = Size(quasars=120, z_range=(2.6, 2.9), k_edges=(0.001, 0.02), judged=(2.2, 2.6))
    validation = lya.Validation(tmp_path, size, realisations=2)
    validation.run("whole analysis", "FFT")
    verdict = validation.judge("whole analysis", "FFT")
    assert verdict.corrections == ["noise", "DLAs", "metals", "mocks"]
    assert 0 < verdict.budget_share < 0.2
    assert validation.judge("whole analysis", "FFT", without="noise").stack_chi2 != verdict.stack_chi2
    assert validation.judge("whole analysis", "FFT", power_scale=1.3).stack_p < 0.001 < verdict.stack_p
    with pytest.raises(lya.LyaError, match="whole analysis"):
        validation.judge("clean", "FFT", without="noise")
