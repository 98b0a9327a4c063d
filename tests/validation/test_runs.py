from dataclasses import replace
from threading import Event

import numpy as np
import pytest
from astropy import units as u
from astropy.io import fits

import lyatoolkit as lya
from lyatoolkit.validation import cache, runs
from lyatoolkit.validation.cases import Size
from lyatoolkit.validation.verdict import Verdict

TINY = Size(120, (2.6, 2.8), (0.001, 0.004, 0.008, 0.012, 0.018), (2.2, 2.4))
SMALLEST = Size(60, (2.6, 2.8), (0.001, 0.01, 0.02), (2.2, 2.4))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    validation = lya.Validation(tmp_path_factory.mktemp("validation"), SMALLEST, 2)
    validation.run("Sky Mask", ["fft", "qmle"])
    return validation


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_runs_are_kept_and_resumed_and_the_window_undoes_the_masks(tmp_path, monkeypatch):
    estimators = ["FFT", "FFT without the window"]
    lya.Validation(tmp_path, TINY, 1).run("all masks", estimators)
    kept = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.fits")}
    validation, stop = lya.Validation(tmp_path, TINY, 2), Event()
    stop.set()
    assert not list(validation.steps("all masks", estimators, stop))
    assert list(validation.steps("all masks", estimators)) == [1]
    assert kept == {path: path.stat().st_mtime_ns for path in kept}

    def masked_over_clean(estimator):
        masked, clean = (
            [one.table["power"][:8] for one in validation.results(case, estimator)] for case in ("all masks", "clean")
        )
        return np.sum(masked) / np.sum(clean)

    assert masked_over_clean("FFT") == pytest.approx(1, abs=0.04)
    assert masked_over_clean(estimators[1]) < 0.92
    assert not validation.judge("all masks", estimators[1]).corrections
    monkeypatch.setattr(runs, "FEWEST_TO_FIT", 2)
    assert validation.judge("all masks", estimators[1]).corrections == ["resolution", "lines", "dla", "bal"]


def test_unknown_and_unfinished_cases_are_refused(tmp_path):
    with pytest.raises(lya.LyaError, match="the cases are"):
        lya.Validation(tmp_path).run("dirty")
    with pytest.raises(lya.LyaError, match="run it first"):
        lya.Validation(tmp_path).judge("clean", "FFT")


def test_it_shows_what_has_finished(finished, tmp_path):
    assert "nothing has finished" in repr(lya.Validation(tmp_path))
    assert not list(tmp_path.iterdir())
    assert "(simulated)" in finished.summary()[0]
    assert "finished of sky mask: 2 by optimal, 2 by FFT" in finished.summary()
    assert "finished of clean: 2 by FFT" in finished.summary()
    assert "another version" not in repr(finished)


def test_another_versions_realisations_are_left_alone_and_not_reused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(cache, "code_fingerprint", lambda: "another")
        lya.Validation(tmp_path, SMALLEST, 1).run("clean", "FFT")
    before = files_in(tmp_path)

    validation = lya.Validation(tmp_path, SMALLEST, 1)
    assert "another version of lyatoolkit are not reused" in repr(validation)
    assert "another version" not in repr(lya.Validation(tmp_path, replace(SMALLEST, seed=1)))
    with pytest.raises(lya.LyaError, match=r"run it first.*another version"):
        validation.judge("clean", "FFT")
    assert list(validation.steps("clean", "FFT")) == [0]
    after = files_in(tmp_path)
    assert before.items() < after.items()


def test_the_first_releases_folder_is_known_as_another_versions(tmp_path):
    old = tmp_path / "400-quasars-9d754c8a" / "true" / "optimal-000.fits"
    old.parent.mkdir(parents=True)
    old.touch()
    validation = lya.Validation(tmp_path, "quick")
    assert validation.finished("clean", "optimal") == []
    assert "not reused (400-quasars-9d754c8a)" in repr(validation)


def test_a_result_whose_writing_is_cut_short_does_not_count(tmp_path, monkeypatch):
    def half_written(_, file):
        file.write(b"SIMPLE  =")
        raise KeyboardInterrupt

    validation = lya.Validation(tmp_path, SMALLEST, 1)
    monkeypatch.setattr(runs, "spread", lambda step, tasks, *_, **__: map(step, tasks))
    monkeypatch.setattr(fits.HDUList, "writeto", half_written)
    with pytest.raises(KeyboardInterrupt):
        validation.run("clean", "FFT")
    assert not files_in(tmp_path)


def test_a_verdict_says_where_it_came_from_and_is_saved_whole(finished, tmp_path):
    verdict = finished.judge("sky mask", "Optimal", covariance="Gaussian", power_scale=1.1)
    settings = verdict.settings
    assert (settings["case"], settings["estimator"], settings["covariance"]) == ("sky mask", "optimal", "gaussian")
    assert (settings["simulated"], settings["version"]) == (True, lya.__version__)
    for shown in ("mock_survey(60, seed=9001", "sky and Galactic lines masked", "case: sky mask", "power_scale: 1.1"):
        assert shown in repr(verdict)

    verdict.save(tmp_path / "verdict.fits")
    loaded = Verdict.load(tmp_path / "verdict.fits")
    assert (loaded.settings, repr(loaded), loaded.detectable) == (settings, repr(verdict), verdict.detectable)
    np.testing.assert_array_equal(loaded.covariance, verdict.covariance)
    np.testing.assert_array_equal(loaded.ratios.as_array(), verdict.ratios.as_array())


def test_k_range_takes_a_quantity(finished):
    in_other_units = finished.judge("sky mask", "optimal", k_range=(1e-5, 1e-4) * u.s / u.m)
    np.testing.assert_array_equal(in_other_units.chi2, finished.judge("sky mask", "optimal", k_range=(0.01, 0.1)).chi2)
    assert in_other_units.dof < finished.judge("sky mask", "optimal").dof


def test_numbers_choose_among_the_finished_realisations(finished):
    assert finished.results("clean", "FFT", 1) == finished.results("clean", "FFT")[1:]
    for numbers in ([0, 2], [1, 1]):
        with pytest.raises(lya.LyaError, match="numbers"):
            finished.results("clean", "FFT", numbers)


def test_the_bare_transmission_is_judged_without_corrections(finished, monkeypatch):
    monkeypatch.setattr(runs, "FEWEST_TO_FIT", 2)
    assert finished.judge(lya.Case("bare"), "FFT").corrections == []
