"""The continuum editor as a person meets it: by mouse and keys."""

from playwright.sync_api import expect

import lyatoolkit as lya

LISTEN = "addEventListener('drawn', event => window.plot = event.detail, true)"
SETUP = """
import numpy as np, lyatoolkit as lya, lyawidgets
wave = np.linspace(1230, 1500, 60_000)
flux = np.random.default_rng(0).normal(2, 0.1, len(wave))
spectra = [lya.Spectrum(wave, flux, 0 * wave + 100, 0.15, name) for name in ("first", "<b>x</b>", "../x")]
queue = lya.FitQueue(spectra, "fits")
if queue.editor("first").fit.automatic_knots:
    queue.editor("first").set_knots([[w, 2] for w in range(1240, 1500, 20)])
"""
SHOW = "lyawidgets.ContinuumEditor(queue)"


class EditorPage:
    def __init__(self, lab):
        self.lab, self.page = lab, lab.page
        self.page.context.add_init_script(LISTEN)

    def part(self, name):
        return self.page.locator(f"[data-part='{name}']").last

    def wait(self):
        self.page.wait_for_function("window.plot?.ready && plot.canvas.isConnected && !plot.frame")
        expect(self.part("status")).not_to_have_text("Saving…")
        self.page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def make_room(self):
        """Show fluxes from 0 to 3, for drags that go far."""
        self.wait()
        self.page.evaluate("plot.yRange = [0, 3], plot.redraw()")

    def knots(self):
        """As the page shows them."""
        self.wait()
        return self.page.evaluate("plot.fit.knots")

    def point(self, wave, flux):
        self.part("canvas").scroll_into_view_if_needed()
        self.wait()
        box = self.part("canvas").bounding_box()
        x, y = self.page.evaluate("([wave, flux]) => [plot.main.x(wave), plot.main.y(flux)]", [wave, flux])
        return box["x"] + x, box["y"] + y

    def hover(self, wave, flux):
        self.page.mouse.move(*self.point(wave, flux), steps=2)

    def drag(self, start, end, rest=0):
        target = self.point(*end)
        self.hover(*start)
        self.page.mouse.down()
        self.page.mouse.move(*target, steps=5)
        self.page.wait_for_timeout(rest)
        self.page.mouse.up()
        self.wait()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.wait()

    def click(self, label):
        self.page.get_by_role("button", name=label, exact=True).last.click()

    def type_in(self, name, text):
        self.part(name).click()
        self.page.keyboard.press("Control+a")
        self.page.keyboard.type(text)

    def names(self):
        return self.part("queue").locator("span")

    def choose(self, name):
        self.names().get_by_text(name, exact=True).click()
        expect(self.part("name")).to_have_text(name)
        self.wait()


def start(lab, before=""):
    editor = EditorPage(lab)
    lab.open_cells(before + SETUP, SHOW, "after = 1")
    lab.run_all()
    editor.make_room()
    return editor


def saved(lab, name="first"):
    return lya.FitQueue([], lab.folder / "fits").store.load(name)[0]
