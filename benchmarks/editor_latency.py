"""How long the editor takes, in JupyterLab and Chromium: to save a dragged knot, and to show the next object.

Usage: python benchmarks/editor_latency.py SPECTRUM REDSHIFT FOLDER, with the files that first_guess.py takes in FOLDER
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from editor_page import EditorPage
from lab import Lab, serve

STOPWATCH = """event => {
    window.times = [];
    let start, band;
    window.stopwatch?.abort();
    const options = { capture: true, signal: (window.stopwatch = new AbortController()).signal };
    addEventListener(event, ({ timeStamp }) => ([start, band] = [timeStamp, plot.band]), options);
    addEventListener("drawn", () => {
        if (start && plot.band !== band) times.push(performance.now() - start), (start = null);
    }, options);
}"""


def report(what):
    times = page.evaluate("times")
    print(f"{what}, {len(times)} times: median {np.median(times):.0f} ms, slowest {max(times):.0f} ms")


spectrum, folder = Path(sys.argv[1]).absolute(), Path(sys.argv[3]).absolute()
CELL = f"""import lyatoolkit as lya, lyawidgets
sample = lya.CosSample({str(folder / "spectra")!r}, {str(folder / "catalog.csv")!r}, "uploads")
sample.set_fit_all(True)
queue = lya.FitQueue(lya.read_spectrum({str(spectrum)!r}, z={float(sys.argv[2])}), "fits")
lyawidgets.ContinuumEditor(queue)"""

with tempfile.TemporaryDirectory() as name, serve(root := Path(name), root) as address, sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    page.set_viewport_size({"width": 1300, "height": 1100})
    editor = EditorPage(lab := Lab(page, address, root, root))
    lab.open_cells(CELL)
    lab.run_all()
    editor.wait()
    print(f"{page.evaluate('plot.spectrum.wave.length'):,} pixels")
    for what, rest, first in (("releasing a knot at rest", 150, 5), ("releasing it in motion", 0, 35)):
        page.evaluate(STOPWATCH, "pointerup")
        for wave, flux in editor.knots()[first : first + 30]:
            editor.drag((wave, flux), (wave, 1.5 * flux), rest)
        report(what)

    lab.evaluate("queue.use(sample)")
    page.wait_for_timeout(3000)
    for what, look in (("accepting after a second's look", 1000), ("accepting with no look", 0)):
        page.evaluate(STOPWATCH, "keydown")
        for _ in range(35):
            page.wait_for_timeout(look)
            editor.press("y")
        report(what)
