import shutil

import numpy as np
import pytest

import lyatoolkit as lya


@pytest.fixture(scope="module")
def scores(lycan, library):
    data = lya.paper_mix(library, 8000, seed=21)
    return lya.evaluate({"LyCAN": lycan, **lya.fit_baselines(data)}, data)


def test_the_network_beats_the_papers_baselines_by_40_percent(scores):
    for kind in scores.kinds:
        ours, pca, nmf, _ = scores.table[kind]
        assert ours < 0.6 * min(pca, nmf)


def test_errors_are_centred_and_their_bars_honest_in_every_bin(scores):
    for by in ("z", "snr"):
        bins = scores.binned("LyCAN", "mock", by)
        assert np.all(np.abs(bins["coverage"][bins["spectra"] > 150] - 0.68) < 0.05)
        # Below an S/N of 2 a mock cannot be told from a real quasar, whose Lyα has a higher wing.
        assert np.all(np.abs(bins["mean_error"]) < np.where(bins["high"] <= 2, 0.035, 0.01))


def test_synthetic_spectra_get_the_errors_of_real_quasars_which_suit_them_roughly(scores):
    for kind in ("COS-like", "DESI-like"):
        assert abs(scores.rows("LyCAN", kind)["covered"].mean() - 0.68) < 0.1


def test_an_evaluation_survives_saving(scores, tmp_path):
    scores.save(tmp_path / "scores.fits")
    assert all(lya.Evaluation.load(tmp_path / "scores.fits").table == scores.table)


def test_an_evaluation_records_its_models_and_its_test_set(lycan, mix, tmp_path):
    result = lya.evaluate({"mine": lycan}, mix[:20])
    assert result.settings["inputs"] == mix.settings["inputs"]
    assert f"mine: {lycan.description}" in repr(result).partition("model: ")[2]
    assert "(simulated)" in repr(result)
    result.save(tmp_path / "scores.fits")
    assert lya.Evaluation.load(tmp_path / "scores.fits").settings == result.settings


def test_bins_may_be_given_as_an_array_and_names_in_any_case(scores):
    table = scores.binned("lycan", "Mock", "SNR", np.array([0, 4, np.inf]))
    snr = scores.rows("LyCAN", "mock")["snr"]
    assert list(table["spectra"]) == [np.sum(snr < 4), np.sum(snr >= 4)]


def test_an_evaluation_of_the_first_release_opens_with_its_label(data, tmp_path):
    result = lya.Evaluation.load(shutil.copy(data / "released/1b6a1cb/evaluation.fits", tmp_path))
    assert result.models == ["mine"]
    assert "(simulated)" in repr(result)
    assert "made by lyatoolkit 0.1.0" in repr(result)
