import json

import numpy as np
import pytest
from flat_spectra import flat
from hypothesis import given, settings
from hypothesis import strategies as st

import lyatoolkit as lya
from lyatoolkit.fitting.panels import panels


def test_knot_tools(reopen):
    editor = reopen().current
    editor.set_knots([[wave, 3] for wave in range(1240, 1500, 20)])
    editor.snap_knot(1301)
    editor.add_knot(1350)
    assert editor.continuum(np.array([1300, 1350, 1400])) == pytest.approx([2, 2, 3], abs=0.1)
    editor.delete_knot(1351)
    editor.double_knots()
    assert len(editor.knots) == 25
    editor.halve_knots()
    assert list(editor.knots[:, 0]) == list(range(1240, 1500, 20))
    editor.refit(1370, 1450)
    assert editor.continuum(np.array([1260, 1410])) == pytest.approx([3, 2], abs=0.1)
    editor.reset()
    assert (editor.fit.state, editor.fit.automatic_knots) == ("automatic", True)


def test_an_impossible_edit_changes_nothing(reopen):
    editor = reopen().current
    before = editor.fit
    for edit in (lambda: editor.delete_knots(0, 9999), lambda: editor.add_knot(900), lambda: editor.set_redshift(-3)):
        with pytest.raises(lya.LyaError):
            edit()
    assert editor.fit is before


EDITS = st.one_of(
    st.tuples(st.just("add_knot"), st.floats(1240, 1490), st.floats(1, 3)),
    st.tuples(st.just("move_knot"), st.floats(1240, 1490), st.floats(1240, 1490), st.floats(1, 3)),
    st.tuples(st.just("set_note"), st.text(max_size=5)),
    st.tuples(st.sampled_from(["delete_knot", "snap_knot"]), st.floats(1240, 1490)),
)


@settings(max_examples=15)
@given(st.lists(EDITS, min_size=1, max_size=6))
def test_undo_and_redo_retrace_any_edits_on_disk_too(tmp_path_factory, edits):
    editor = lya.FitQueue([flat()], tmp_path_factory.mktemp("fits")).current
    first = editor.fit.text()
    for name, *arguments in edits:
        getattr(editor, name)(*arguments)
    last = editor.fit.text()
    for step, expected in ((editor.undo, first), (editor.redo, last)):
        for _ in edits:
            step()
        assert (editor.store.load("A")[0] or editor.fit).text() == editor.fit.text() == expected


def test_the_error_band_covers_the_truth_and_widens_in_gaps(tmp_path):
    inside = []
    for editor in lya.FitQueue(lya.mock_cos_sample(5, seed=8), tmp_path):
        wave, truth = editor.original.wave, editor.original.truth.continuum
        inside.append(np.mean(np.abs(editor.continuum(wave) - truth) < editor.sigma(wave)))
    assert 0.55 < np.mean(inside) < 0.9
    before = editor.sigma(np.array([1420.0]))
    editor.mask(1400, 1440)
    assert editor.sigma(np.array([1420.0])) > 2 * before


def test_what_the_page_sends_as_json_is_valid(reopen):
    editor = reopen().current
    editor.set_knots([[wave, 3] for wave in range(1240, 1500, 20)])
    requests = """[["double_knots", 1400, null], ["delete_knots", 1310, 1270], ["halve_knots", null, null],
        ["mask", 1450, 1430.5], ["unmask", 1440, null], ["set_flags", true, null], ["set_flags", null, true],
        ["set_redshift", null], ["set_redshift", "0.16"], ["add_knot", 1250, -1]]"""
    for name, *arguments in json.loads(requests):
        getattr(editor, name)(*arguments)
    assert list(editor.knots[:, 0]) == [1240, 1250, 1320, 1360, 1400, 1420, 1440, 1460, 1480]
    assert (editor.fit.masks, editor.fit.bal, editor.fit.bl_lac, editor.z) == (((1430.5, 1440),), True, True, 0.16)


def test_typing_a_note_is_one_step_to_undo(reopen):
    editor = reopen().current
    editor.add_knot(1300.5, 3)
    for typed in ("a", "ab", "abc"):
        editor.set_note(typed)
    editor.undo()
    assert (editor.fit.note, editor.continuum(1300.5)) == ("", 3)


def test_knots_move_together_in_one_step(reopen):
    editor = reopen().current
    editor.set_knots([[wave, 3] for wave in range(1240, 1500, 20)])
    editor.shift_knots([1261, 1279], 2, -0.5)
    editor.shift_knots([1262, 1282], flux=-0.5, same_step=True)
    assert editor.knots[:4].tolist() == [[1240, 3], [1262, 2], [1282, 2], [1300, 3]]
    editor.undo()
    editor.delete_knot([1240, 1260])
    assert editor.knots[0].tolist() == [1280, 3]


def test_airglow_is_masked_until_it_is_lifted(reopen):
    spectrum = flat()
    spectrum.flux[spectrum.span(1301, 1307.3)] += 0.3
    editor = reopen(spectrum).current
    assert not editor.spectrum.between(1301.1, 1307).good.any()
    assert editor.continuum(1304) == pytest.approx(2, abs=0.03)
    editor.unmask(1295, 1310)
    assert editor.spectrum.good.all()
    assert editor.continuum(1304) > 2.1


@pytest.mark.parametrize("error", [-0.1, 0.1])
def test_a_misplaced_knot_is_the_most_doubtful_place(reopen, error):
    editor = reopen().current
    editor.set_knots([[wave, 2 * (1 + error * (wave == 1400))] for wave in range(1240, 1500, 10)])
    worst, *others = editor.doubts()
    assert worst.low < 1400 < worst.high
    assert worst.doubt > 0.05 > others[-1].doubt
    assert all(place.high < worst.low or place.low > worst.high for place in others)


@given(st.floats(0, 1), st.floats(1130, 1200), st.sampled_from([1450, 1800]))
def test_eight_panels_cover_any_cos_spectrum(z, low, high):
    found = panels(lya.Spectrum([low, high], [1, 1], [1, 1]), z)
    assert [panel.low for panel in found] + [high] == [low] + [panel.high for panel in found]
    assert len({panel.name for panel in found}) == len(found) <= 8
    assert all(20 < panel.high - panel.low < 190 for panel in found)


def test_a_distant_quasars_first_guess_is_lycans_prediction_in_the_forest(reopen):
    spectrum = lya.mock_survey(1, z_range=(3.2, 3.3), r_magnitude=18)[0]
    forest = np.linspace(1045, 1200) * (1 + spectrum.z)
    predicted = lya.LyCAN.pretrained().predict(spectrum)[spectrum.id]
    editor = reopen(spectrum).current
    np.testing.assert_allclose(editor.continuum(forest), predicted(forest), rtol=0.01)
    np.testing.assert_array_equal(editor.knots, lya.auto_continuum(spectrum).knots)
    only_forest = spectrum.between(0, forest[-1])
    assert np.median(lya.auto_continuum(only_forest)(forest) / predicted(forest)) < 0.95


def test_real_distant_quasars_get_the_prediction_unless_it_is_unusual(data):
    folder = data / "survey/sdss_spectra"
    spectrum = lya.read_spectra(folder, folder / "index.csv").find(458396011)
    forest = np.linspace(1045, 1200) * (1 + spectrum.z)
    predicted = lya.LyCAN.pretrained().predict(spectrum)[spectrum.id]
    np.testing.assert_allclose(lya.auto_continuum(spectrum)(forest), predicted(forest), rtol=0.01)

    uncalibrated = lya.linetools_example()
    forest = uncalibrated.between(4000, 4400)
    guess = lya.auto_continuum(uncalibrated)(forest.wave)
    assert np.median(guess / forest.stored_continuum) == pytest.approx(1, abs=0.1)
