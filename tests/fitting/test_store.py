import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from flat_spectra import flat

import lyatoolkit as lya
from lyatoolkit.fitting.store import Conflict


@pytest.mark.parametrize("settle", ["keep_mine", "take_saved"])
def test_two_editors_never_overwrite_each_other(reopen, settle):
    mine, theirs = reopen().current, reopen().current
    theirs.add_knot(1300.5, 3)
    with pytest.raises(Conflict):
        mine.add_knot(1300.5, 4)
    assert reopen().editor("A").continuum(1300.5) == 3
    getattr(mine, settle)()
    assert mine.problem is None
    assert reopen().editor("A").continuum(1300.5) == mine.continuum(1300.5) == (4 if settle == "keep_mine" else 3)
    kept = [dict(json.loads(path.read_text())["knots"])[1300.5] for path in mine.store.folder.rglob("*.json")]
    assert set(kept) == {3, 4}


def test_of_editors_that_save_at_once_exactly_one_wins(reopen):
    editors = [reopen().current for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        saves = [pool.submit(editor.add_knot, 1300.5, flux) for flux, editor in enumerate(editors)]
    assert sorted(isinstance(save.exception(), Conflict) for save in saves) == [False] + [True] * 5


def test_a_failed_save_is_raised_and_the_edit_is_kept_for_later(reopen, tmp_path):
    queue = reopen()
    (tmp_path / "fits").write_text("a file where the folder should be")
    with pytest.raises(lya.LyaError, match="cannot be written"):
        queue.current.add_knot(1300.5, 3)
    assert queue.unsaved() == [queue.current]
    assert "[1300.5, 3.0]" in queue.download()
    (tmp_path / "fits").unlink()
    queue.current.save()
    assert (queue.unsaved(), reopen().editor("A").continuum(1300.5)) == ([], 3)


@pytest.mark.parametrize("damage", ["", '{"format": "lyatoolkit continuum fit", "version": 1}', "[1, 2", "\0\0"])
def test_a_damaged_file_is_set_aside(reopen, damage):
    editor = reopen().current
    editor.set_note("first")
    editor.store.path("A").write_text(damage)
    queue = reopen()
    queue.current.set_note("second")
    assert [path.read_text() for path in (queue.store.folder / "set-aside").iterdir()] == [damage]
    assert "damaged" in queue.store.notices[0]


def test_a_newer_file_is_left_alone(reopen):
    editor = reopen().current
    editor.set_note("first")
    newer = editor.fit.text().replace('"version": 2', '"version": 3')
    editor.store.path("A").write_text(newer)
    with pytest.raises(lya.LyaError, match="newer lyatoolkit"):
        reopen()
    assert editor.store.path("A").read_text() == newer


def test_any_name_stays_in_its_folder_and_apart(reopen, tmp_path):
    names = ["../x", "<b>x</b>", "x", "X", "/etc/x", "..", "Å" * 400, 7, "7"]
    queue = reopen(*map(flat, names))
    for editor in queue:
        editor.set_note(repr(editor.fit.id))
    exported = queue.export(tmp_path / "fits")
    assert [editor.fit.note for editor in reopen(*map(flat, names))] == list(map(repr, names))
    assert {path.parent for path in tmp_path.rglob("*") if path.is_file()} == {tmp_path / "fits"}
    assert len({path.name.lower() for path in exported}) == len(names)
