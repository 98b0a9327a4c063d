"""The continuum editor as a person meets it: by mouse and keys."""

from playwright.sync_api import expect

LISTEN = "addEventListener('drawn', event => window.plot = event.detail, true)"


class EditorPage:
    def __init__(self, lab):
        self.lab, self.page = lab, lab.page
        self.page.add_init_script(LISTEN)

    def part(self, name):
        return self.page.locator(f"[data-part='{name}']").last

    def wait(self):
        self.page.wait_for_function("window.plot?.ready && plot.canvas.isConnected && !plot.frame")
        expect(self.part("status")).not_to_have_text("Saving…")
        self.page.wait_for_function("!plot.frame")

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

    def drag(self, start, end):
        target = self.point(*end)
        self.hover(*start)
        self.page.mouse.down()
        self.page.mouse.move(*target, steps=5)
        self.page.mouse.up()
        self.wait()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.wait()

    def click(self, label):
        self.page.get_by_role("button", name=label, exact=True).last.click()
