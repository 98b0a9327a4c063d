import json
from dataclasses import replace

import numpy as np
import pytest

import lyatoolkit as lya

WAVE = np.arange(1230.0, 1800, 0.2)
TRUTH = 2 + np.sin(WAVE / 60)
WHOLE = lya.Spectrum(WAVE, np.random.default_rng(0).normal(TRUTH, 0.03), 0 * WAVE + 0.03**-2, 0.15, "A")
BLUE = WHOLE.between(0, 1490)


def worst_miss(editor):
    return np.abs(editor.continuum(WAVE) / TRUTH - 1)[np.abs(WAVE - 1350) > 40].max()


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(
    ("edit", "state", "is_marked"),
    [
        (lambda editor: None, "automatic", False),
        (lambda editor: editor.mask(1400, 1402), "edited", False),
        (lambda editor: editor.set_state("accepted"), "accepted", True),
        (lambda editor: editor.set_state("rejected"), "rejected", True),
        (lambda editor: editor.add_knot(1350.1, 1.7), "edited", True),
    ],
)
def test_a_second_grating_gets_a_curve_and_work_on_the_first_is_kept(reopen, edit, state, is_marked, restart):
    queue = reopen(BLUE)
    edit(queue.current)
    before = queue.current.fit
    queue = reopen(WHOLE) if restart else queue
    queue.use([WHOLE])
    fit = queue.current.fit
    assert worst_miss(queue.current) < 0.03
    assert (fit.state, fit.masks, bool(fit.look_again)) == (state, before.masks, is_marked)
    if not before.follows_data:
        assert set(map(tuple, before.continuum.knots)) < set(map(tuple, fit.continuum.knots))
    queue.current.set_state("accepted")
    assert reopen(WHOLE).current.fit.look_again == ""


def test_opening_a_fit_on_other_data_changes_no_file_and_editing_on_less_loses_no_knot(reopen):
    editor = reopen(WHOLE).current
    editor.add_knot(1700.1, 3)
    saved = editor.store.path("A").read_text()
    shorter = reopen(BLUE)
    assert "look at again" in repr(lya.build_library(shorter))
    assert editor.store.path("A").read_text() == saved
    shorter.current.set_note("only the blue")
    assert reopen(WHOLE).current.continuum(1700.1) == 3


def test_a_curve_that_misses_its_new_data_stays_out_of_the_library(reopen):
    other = replace(WHOLE, id="B")
    reopen(WHOLE).current.set_state("accepted")
    with pytest.warns(UserWarning, match="misses the present ones"):
        assert lya.build_library(reopen(replace(WHOLE, flux=2 * WHOLE.flux), other)).ids == ["B"]


def test_a_fit_of_format_1_is_extended_only_where_the_data_reach_far_past_it(reopen):
    editor = reopen(BLUE).current
    editor.set_state("accepted")
    record = json.loads(editor.fit.text()) | {"version": 1}
    for name in ("airglow", "data", "look_again"):
        del record[name]
    editor.store.path("A").write_text(json.dumps(record))
    same, longer = reopen(BLUE).current, reopen(WHOLE).current
    assert (same.knots.tolist(), same.fit.look_again) == (record["knots"], "")
    assert worst_miss(longer) < 0.03
    assert "1490–1800 Å" in longer.fit.look_again


@pytest.mark.parametrize(("z", "is_marked"), [(0.1505, False), (0.19, True)])
def test_a_catalogue_that_moves_an_accepted_objects_redshift_calls_for_another_look(reopen, z, is_marked):
    reopen(WHOLE).current.set_state("accepted")
    editor = reopen(replace(WHOLE, z=z)).current
    assert (editor.fit.state, "from 0.1500" in editor.fit.look_again) == ("accepted", is_marked)
    editor.set_state("accepted")
    assert reopen(replace(WHOLE, z=z)).current.fit.look_again == ""
