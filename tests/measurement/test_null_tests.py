from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import kstest

import lyatoolkit as lya
import lyawidgets


@pytest.fixture(scope="module")
def deltas():
    return lya.extract_deltas(lya.mock_survey(900, seed=41, z_range=(2.5, 3.0), r_magnitude=20.5, forest_only=True))


def is_odd(forest):
    return forest.id % 2 == 1


def raised(forest):
    factor = 1.08 if is_odd(forest) else 1
    return replace(forest, delta=forest.delta * factor**0.5, ivar=forest.ivar / factor)


def test_random_splits_have_uniform_p_values(deltas):
    draws = np.random.default_rng(0).random((20, 900)) < 0.5
    tests = lya.null_tests(deltas[:300], {str(n): lambda one, n=n: draws[n, one.id % 1000] for n in range(20)})
    assert kstest(tests.table["p"], "uniform").pvalue > 0.05
    assert 0.65 < np.std(tests.table["amplitude"] / tests.table["error"]) < 1.35


def test_an_error_in_one_half_is_caught_saved_and_shown(deltas, tmp_path):
    tests = lya.null_tests(deltas.mapped(raised), {"sound": lambda one: one.id % 4 < 2, "<b>odd</b>": is_odd})
    assert tests.failed == ["<b>odd</b>"]
    test = tests["<b>odd</b>"]
    assert test.amplitude == pytest.approx(0.08, abs=3 * test.amplitude_error)
    tests.save(tmp_path / "tests.fits")
    loaded = lya.NullTests.load(tmp_path / "tests.fits")
    assert all(loaded.table == tests.table)
    assert "<b>odd" not in loaded._repr_html_()
    assert loaded.plot()
    assert test.plot()

    viewer = lyawidgets.NullTestViewer(loaded)
    assert viewer.split == "<b>odd</b>"
    assert "&lt;b&gt;odd&lt;/b&gt; FAILS" in viewer._finding.value
    viewer.show("sound")
    np.testing.assert_array_equal(viewer._points.data["value"], tests["sound"].table["difference"])


def test_the_optimal_estimator_finds_the_same_difference(deltas):
    few = deltas[:160].mapped(raised)
    fft, optimal = (lya.null_tests(few, is_odd, estimator=name)["your split"] for name in ("FFT", "optimal"))
    assert optimal.amplitude == pytest.approx(fft.amplitude, abs=fft.amplitude_error)


def test_splits_that_cannot_be_made_say_why(deltas):
    tests = lya.null_tests(deltas[:100])
    assert set(tests.settings["untested"]) == {"sky region", "spectrograph"}
    assert lyawidgets.NullTestViewer(lya.null_tests(deltas[:1])).split is None
    with pytest.raises(lya.LyaError, match="the same for all"):
        lya.null_tests(deltas[:50], lambda forest: True)
    with pytest.raises(lya.LyaError, match="quasar redshift"):
        lya.null_tests(deltas[:50], "colour")
    with pytest.raises(lya.LyaError, match="by"):
        lya.null_tests(deltas[:50], lambda forest: forest.delta)


def test_a_number_is_cut_where_both_halves_are_worth_as_much():
    deltas = lya.extract_deltas(lya.mock_survey(400, seed=42, forest_only=True))
    bright, faint = lya.null_tests(deltas, "S/N")["S/N"].facts["forests"]
    assert bright < faint / 2


def test_piccas_deltas_know_their_spectrograph(data):
    deltas = lya.read_deltas(data / "survey/deltas/boss_pk1d/delta_Pk1D.fits.gz")
    assert deltas[0].spectrograph == 2  # fibre 550
    assert "spectrograph" in lya.null_tests(deltas).tests
