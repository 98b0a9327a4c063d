import json

import numpy as np
import pytest
from editor_page import EditorPage, saved, start
from playwright.sync_api import expect
from support import write_x1d


def test_mouse_and_keys(lab):
    editor, page = start(lab), lab.page
    editor.drag((1300, 2), (1305, 1.5))
    assert editor.knots()[3] == pytest.approx([1305, 1.5], abs=0.4)
    assert editor.knots() == saved(lab).continuum.knots.tolist() == lab.evaluate("queue.current.knots.tolist()")

    page.mouse.dblclick(*editor.point(1350, 1))
    assert editor.knots()[6] == pytest.approx([1350, 1], abs=0.4)
    page.mouse.click(*editor.point(1350, 1), button="right")
    assert len(editor.knots()) == 13
    editor.press("Control+z")
    assert len(editor.knots()) == 14
    editor.click("Redo")
    assert len(editor.knots()) == 13

    page.locator(".jp-InputPrompt").nth(1).click()  # the cell is selected, as it is for "d d" to delete it
    editor.hover(1400, 1)
    editor.press("d", "d")
    assert (len(editor.knots()), page.locator(".jp-Cell").count()) == (11, 3)
    editor.press("a", "M")
    assert saved(lab).continuum(1400) == pytest.approx(2, abs=0.05)
    editor.press("+")
    assert len(editor.knots()) == 23

    editor.click("Mask")
    editor.drag((1420, 1), (1430, 1))
    np.testing.assert_allclose(saved(lab).masks, [[1420, 1430]], atol=0.4)
    editor.click("Zoom")
    editor.drag((1450, 1), (1452, 1))
    first, last = page.evaluate("plot.pixels")
    assert 300 < last - first < page.evaluate("plot.main.width")  # so each pixel is drawn as a step
    editor.press("w", "2")
    knots = np.array(editor.knots())
    editor.drag((1455, 1.9), (1485, 1.9))
    editor.drag((1460, 2), (1460, 1.9))
    editor.press("Shift+ArrowUp", "ArrowRight")
    moved = np.array(editor.knots()) - knots
    pixel = np.array(page.evaluate("[plot.main.wave(1) - plot.main.wave(0), plot.main.flux(0) - plot.main.flux(1)]"))
    assert not moved[:-3].any()
    np.testing.assert_allclose(moved[-3:], [[pixel[0], 10 * pixel[1] - 0.1]] * 3, atol=2 * pixel[1])
    editor.press("Delete")
    assert editor.knots() == saved(lab).continuum.knots.tolist() == knots[:-3].tolist()
    editor.press("?")
    expect(editor.part("help")).to_contain_text("delete the nearest")


def test_the_queue_keeps_names_as_text_and_files_in_their_folder(lab):
    editor = start(lab)
    editor.click("Accept")
    expect(editor.part("name")).to_have_text("<b>x</b>")
    editor.part("note").press_sequentially("odd dd")
    editor.part("bal").check()
    editor.part("z").fill("0,16")
    editor.press("Enter", "n")
    expect(editor.part("name")).to_have_text("../x")
    expect(editor.part("note")).to_have_value("")
    editor.click("Reject")
    expect(editor.part("progress")).to_have_text("2 of 3 decided")
    second = saved(lab, "<b>x</b>")
    assert (second.note, second.bal, second.z, saved(lab, "../x").state) == ("odd dd", True, 0.16, "rejected")
    assert len(list((lab.folder / "fits").glob("*.json"))) == len(list(lab.folder.rglob("*.json"))) == 3


def test_an_edit_outlives_a_reload_and_a_restart_and_a_dead_kernel_shows(lab):
    editor = start(lab)
    editor.drag((1300, 2), (1305, 1.5))
    knots = editor.knots()
    lab.reload()
    editor.make_room()
    assert editor.knots() == knots
    editor.drag((1400, 2), (1400, 1))
    knots = editor.knots()
    assert (knots[3][1], knots[8][1]) == pytest.approx((1.5, 1), abs=0.02)

    lab.restart_kernel()
    expect(editor.part("dead")).to_be_visible()
    editor.drag((1440, 2), (1440, 1))
    assert editor.knots() == knots
    lab.run_all()
    expect(editor.part("status")).to_have_text("Saved")
    assert editor.knots() == knots


def test_conflicts_and_failed_saves_show_and_can_be_settled(lab):
    editor = start(lab)
    lab.evaluate("lya.FitQueue(spectra, 'fits').editor('first').set_note('seen')")
    expect(editor.part("note")).to_have_value("seen")
    editor.hover(1300, 2)
    lab.page.mouse.down()
    editor.hover(1300, 1)
    lab.evaluate("lya.FitQueue(spectra, 'fits').editor('first').set_note('theirs')")
    lab.page.mouse.up()
    expect(editor.part("problem")).to_contain_text("another editor")
    assert saved(lab).note == "theirs"
    editor.click("Keep mine")
    expect(editor.part("status")).to_have_text("Saved")
    assert saved(lab).continuum(1300) < 1.1

    (lab.folder / "fits").rename(lab.folder / "moved")
    (lab.folder / "fits").write_text("in the way")
    lab.page.set_viewport_size({"width": 1280, "height": 720})
    editor.drag((1400, 2), (1400, 1))
    editor.type_in("note", "typed")
    expect(editor.part("status")).to_have_text("Not saved: first")
    for name in ("status", "problem", "note"):
        expect(editor.part(name)).to_be_in_viewport(ratio=0.99)
    (lab.folder / "fits").unlink()
    editor.click("Try again")
    expect(editor.part("problem")).to_be_hidden()
    assert saved(lab).continuum(1400) < 1.1


def test_on_binder_fits_are_downloaded_and_restored(lab, tmp_path):
    editor, page = start(lab, "import os; os.environ['BINDER_REPO_URL'] = 'somewhere'"), lab.page
    expect(editor.part("binder")).to_contain_text("1 object has edits that you have not downloaded")
    with page.expect_download() as download:
        editor.click("Download all fits")
    download.value.save_as(tmp_path / "fits.json")
    expect(editor.part("binder")).to_contain_text("Nothing is waiting")
    knots = editor.knots()

    (tmp_path / "knots.jsn").write_text(json.dumps([[1240, 1], [1490, 3]]))
    for label, file in (("Knots in", "knots.jsn"), ("Restore", "fits.json")):
        with page.expect_file_chooser() as chooser:
            editor.click(label)
        chooser.value.set_files(tmp_path / file)
        page.wait_for_function("plot.fit.knots.length === 2")
    expect(editor.part("question")).to_contain_text("the fits here of first")
    assert len(saved(lab).continuum.knots) == 2
    editor.click("Replace them")
    expect(editor.part("notices")).to_contain_text("replaced the fits of first")
    assert saved(lab).continuum.knots.tolist() == knots


def test_the_notebook_takes_uploads_larger_than_a_message_and_follows_its_cuts(lab, tmp_path):
    editor = EditorPage(lab)
    lab.open("01_cos_continua.ipynb")
    lab.run_all()
    expect(editor.part("simulated")).to_be_visible()
    before = editor.names().count()
    lab.page.get_by_role("button", name="The paper's cuts").click()
    expect(editor.names()).not_to_have_count(before)

    path = write_x1d(tmp_path / "big_x1d.fits", size=450_000, name="<i>Q</i>")
    assert path.stat().st_size > 11e6
    lab.page.locator("input[type=file][multiple]").last.set_input_files(path)
    expect(lab.page.get_by_role("cell", name="<i>Q</i>")).to_be_visible()
    expect(editor.part("name")).to_have_text("<i>Q</i>")
