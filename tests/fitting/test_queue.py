import pytest
from flat_spectra import flat

import lyatoolkit as lya


def test_each_edit_is_there_after_reopening_for_both_objects(reopen):
    queue = reopen()
    queue.current.add_knot(1333.3, 5)
    second = queue.next()
    second.move_knot(1400, 1401.5, 7)
    second.mask(1450, 1440)
    second.set_redshift(0.17)
    second.set_flags(bl_lac=True)
    second.set_note("Ångström <b>")
    second.set_state("accepted")
    again = reopen()
    assert again.states() == ["edited", "accepted"]
    assert again.editor("A").continuum(1333.3) == 5
    assert again.editor("B").fit.text() == second.fit.text()
    assert (again.editor("B").spectrum.z, again.editor("B").fit.masks) == (0.17, ((1440, 1450),))


def test_a_download_restores_everything_and_sets_aside_what_it_replaces(reopen, tmp_path):
    queue = reopen()
    for editor in queue:
        editor.set_note("downloaded")
    assert queue.store.not_downloaded() == 2
    elsewhere = lya.FitQueue([flat("A")], tmp_path / "new")
    elsewhere.current.set_note("local")
    with pytest.raises(lya.LyaError):
        elsewhere.restore(queue.download().replace('"B"', "1.5"))
    assert elsewhere.store.load("A")[0].note == "local"
    assert elsewhere.restore(queue.download()) == 2
    assert (elsewhere.current.fit.note, elsewhere.store.not_downloaded()) == ("downloaded", 0)
    assert '"local"' in next((tmp_path / "new/set-aside").iterdir()).read_text()


def test_it_wraps_round_and_stays_at_its_object_in_another_sample(reopen):
    queue = reopen()
    assert [step().fit.id for step in (queue.previous, queue.next, queue.next)] == ["B", "A", "B"]
    queue.use([flat("C"), flat("A"), flat("B")])
    assert queue.position == 2
    queue.editor("A").set_note("the last edit")
    assert reopen(flat("C"), flat("A")).position == 1
    queue.use([])
    with pytest.raises(lya.LyaError, match="no spectra"):
        queue.previous()


def test_its_settings_follow_the_edits(reopen):
    queue = reopen(flat("A", meta={"blinding": "desi_y3"}), flat("B"))
    assert (queue.settings["model"], queue.settings["masks"]) == ("continua through automatic knots", [])
    queue.current.mask(1300, 1301)
    queue.current.add_knot(1350)
    for line in ("blinding: desi_y3", "automatic and edited knots", "painted in 1 object", "a list of 2 spectra"):
        assert line in repr(queue)


@pytest.mark.parametrize("verdict", ["accepted", "rejected"])
def test_no_edit_changes_a_verdict(reopen, verdict):
    editor = reopen().current
    editor.set_state(verdict)
    edits = [("mask", 1400, 1401), ("unmask", 0, None), ("set_redshift", 0.1), ("add_knot", 1350), ("reset",)]
    for name, *arguments in edits:
        getattr(editor, name)(*arguments)
        assert editor.fit.state == verdict


def test_undo_and_redo_follow_the_person_across_objects(reopen):
    queue = reopen()
    queue.current.set_state("rejected")
    queue.next().set_note("kept for now")
    queue.next()
    assert [(queue.undo().fit.id, queue.position) for _ in range(2)] == [("B", 1), ("A", 0)]
    assert (queue.undo(), queue.states()) == (None, ["automatic", "automatic"])
    assert queue.redo().fit.state == "rejected"
    queue.current.set_note("a new edit")
    assert (queue.redo(), queue.editor("B").fit.note) == (None, "")


def test_a_restore_names_what_it_replaces_or_leaves_it(reopen):
    queue = reopen()
    for editor in queue:
        editor.set_note("older")
    download = queue.download()
    queue.editor("B").set_note("newer")
    assert (queue.restore(download, replace=False), queue.editor("B").fit.note) == (1, "newer")
    assert (queue.restore(download), queue.editor("B").fit.note) == (2, "older")
    assert "replaced the fits of B." in queue.store.notices[0]


def test_undo_never_takes_back_another_editors_work(reopen):
    mine = reopen()
    mine.current.add_knot(1350)
    reopen().current.set_state("accepted")
    assert mine.states()[0] == "accepted"
    assert (mine.undo(), reopen().states()[0]) == (None, "accepted")
