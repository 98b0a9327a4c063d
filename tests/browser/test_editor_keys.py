import pytest
from editor_page import EditorPage, saved, start
from playwright.sync_api import expect

LOG_COMMANDS = "window.commands = [], jupyterapp.commands.commandExecuted.connect((_, { id }) => commands.push(id))"
CELL_KEYS = ["x", "m", "d", "d", "a", "b", "c", "v", "1", "z", "Escape", "Shift+Enter", "Control+Enter", "Escape"]


def states(lab):
    return lab.evaluate("queue.states()")


def test_no_key_reaches_the_notebook_and_keys_over_the_plot_leave_the_note(lab):
    editor, page = start(lab), lab.page
    page.evaluate(LOG_COMMANDS)
    places = [
        editor.names().last,
        *map(editor.part, ["progress", "name", "hint", "undo", "bal", "smoothing", "canvas"]),
    ]
    for place in places:
        for reach in (place.hover, lambda place=place: place.click(force=True)):
            page.locator(".jp-InputPrompt").nth(1).click()
            page.evaluate("commands.length = 0")
            reach()
            editor.press(*CELL_KEYS)
            assert page.evaluate("commands.filter(id => /^(notebook|runmenu)/.test(id))") == []
    assert page.locator(".jp-CodeCell").count() == 3

    # The editor may also come under a pointer that rests, while the cell has the focus.
    page.evaluate("jupyterapp.shell.currentWidget.content.activeCell.node.focus({ preventScroll: true })")
    editor.press("d", "d")
    assert page.locator(".jp-CodeCell").count() == 3

    editor.choose("first")
    editor.type_in("note", "odd")
    count = len(editor.knots())
    page.mouse.move(*editor.point(1351, 2), steps=20)
    editor.press("a")
    assert (saved(lab).note, len(editor.knots())) == ("odd", count + 1)


def test_verdicts_are_neither_skipped_nor_changed_by_other_edits(lab):
    editor, page = start(lab), lab.page
    editor.part("accept").dblclick(delay=100)
    editor.wait()
    expect(editor.part("name")).to_have_text("<b>x</b>")
    assert states(lab) == ["accepted", "automatic", "automatic"]

    editor.press("x")
    expect(editor.part("name")).to_have_text("../x")
    editor.press("u")
    expect(editor.part("name")).to_have_text("<b>x</b>")
    assert states(lab) == ["accepted", "automatic", "automatic"]
    editor.press("r", "4")
    editor.drag((1420, 2), (1430, 2))
    editor.type_in("z", "0.16\n")
    editor.wait()
    fit = saved(lab, "<b>x</b>")
    assert (fit.state, fit.z, len(fit.masks)) == ("rejected", 0.16, 1)

    editor.press("q", "p")
    expect(editor.part("name")).to_have_text("first")
    editor.press("q", "y", "y", "y")
    expect(editor.part("progress")).to_have_text("3 of 3 decided")
    assert states(lab) == ["accepted"] * 3

    for name in ("<b>x</b>", "first"):
        editor.choose(name)
        editor.press("q")
    editor.choose("../x")
    for mistyped in ("0.1.6", "160"):
        editor.type_in("z", mistyped)
        editor.click("Reject")
        expect(editor.part("message")).to_contain_text("Nothing was decided")
        assert states(lab)[2] != "rejected"
        page.wait_for_timeout(500)
    editor.press("Escape", "y")
    expect(editor.part("message")).to_contain_text("That was the last in the list. This is the first of 2")
    editor.press("y")
    expect(editor.part("name")).to_have_text("<b>x</b>")
    editor.part("filter").select_option("undecided")
    editor.press("y")
    expect(editor.part("message")).to_have_text("All 3 are decided.")


def test_two_tabs_write_one_note(lab):
    first = start(lab)
    lab.command("docmanager:save")
    second = EditorPage(lab.in_another_tab("cells.ipynb"))
    second.wait()
    first.type_in("note", "one")
    expect(second.part("note")).to_have_value("one")
    second.part("note").click()
    second.page.keyboard.type(" two")
    expect(first.part("note")).to_have_value("one two")
    first.page.keyboard.type(" three")
    first.wait()
    assert saved(lab).note == "one two three"


def test_real_spectra_are_reviewed_by_keyboard_in_a_small_window_and_either_theme(lab, data):
    editor, page, cos = EditorPage(lab), lab.page, data / "uv/cos_danforth2016"
    page.set_viewport_size({"width": 1280, "height": 720})
    files = [str(cos / f"spectra/{name}_spec.fits") for name in ("pg1116", "mrk106", "s135712")]
    spectra = f"lya.read_spectra({files}, {str(cos / 'catalog.csv')!r})"
    lab.open_cells(f"import lyatoolkit as lya, lyawidgets\nlyawidgets.ContinuumEditor(lya.FitQueue({spectra}, 'fits'))")
    page.evaluate("jupyterapp.shell.expandLeft()")
    lab.run_all()
    editor.wait()
    page.locator(".jp-InputPrompt").first.click()
    editor.press("Tab", "Tab")  # past the cell's toolbar

    seen = []
    for _ in page.evaluate("plot.fit.panels"):
        editor.press("Space")
        seen.append(page.evaluate("[...plot.xRange, ...plot.main.yRange]"))
    low, high, _, tops = zip(*seen, strict=True)
    first, last = page.evaluate("plot.extent")
    assert low[0] < first + 5 < last - 5 < high[-1]
    assert all(start <= end for start, end in zip(low[1:], high, strict=False))
    assert max(tops) > 3 * min(tops)
    assert len(seen) + 1 < 10
    panel = editor.part("panel").input_value()
    editor.press("y")
    expect(editor.part("name")).to_have_text("MRK106")
    expect(editor.part("panel")).to_have_value(panel)
    assert saved(lab, "PG1116+215").state == "accepted"

    editor.press("g", "v", "c")
    page.wait_for_function("plot.doubt && plot.overlays.stored?.wave && plot.overlays.guess?.wave")
    assert page.evaluate("plot.doubt") == page.evaluate("plot.doubts[0]")
    editor.part("order").select_option("most doubtful first")
    expect(editor.part("queue").locator("small")).to_have_count(3)
    doubts = [int(text.strip("%")) for text in editor.part("queue").locator("small").all_inner_texts()]
    assert doubts == sorted(doubts, reverse=True)
    editor.press("/", *"mrk 1", "Enter", "w")

    for theme, full in (("Dark", False), ("Light", True)):
        page.evaluate(f"jupyterapp.commands.execute('apputils:change-theme', {{theme: 'JupyterLab {theme}'}})")
        is_bright = "plot.pen.ink.match(/\\d+/)[0] > 128"
        page.wait_for_function(f"{is_bright} === {str(theme == 'Dark').lower()}")
        expect(page.locator("#jupyterlab-splash")).to_be_hidden()
        editor.hover(1400, page.evaluate("plot.main.flux(60)"))
        editor.press("f" if full else "w")
        editor.hover(1500, page.evaluate("plot.main.flux(60)"))
        assert_all_is_in_view(editor)
    assert page.locator(".lya-editor").bounding_box() == pytest.approx({"x": 0, "y": 0, "width": 1280, "height": 720})


def assert_all_is_in_view(editor):
    for control in editor.page.locator(".lya-editor :is(button, input, select, canvas):visible").all():
        expect(control).to_be_in_viewport(ratio=0.99, timeout=2000)
    for text in [*map(editor.part, ["status", "readout", "hint", "progress"]), editor.part("queue")]:
        expect(text).to_be_in_viewport(ratio=0.99, timeout=2000)
        assert text.evaluate("node => node.scrollWidth <= node.clientWidth"), text.inner_text()
    inked = "plot.pen.context.getImageData(60, 30, 400, 200).data.filter((value, i) => i % 4 === 3 && value).length"
    assert editor.page.evaluate(inked) > 1000
