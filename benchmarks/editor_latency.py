"""The time from releasing a dragged knot to the saved curve on screen, in JupyterLab and Chromium.

Usage: python benchmarks/editor_latency.py SPECTRUM REDSHIFT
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

STOPWATCH = """() => {
    window.times = [];
    let start, band;
    addEventListener("pointerup", () => ([start, band] = [performance.now(), plot.band]), true);
    addEventListener("drawn", () => {
        if (start && plot.band !== band) times.push(performance.now() - start), (start = null);
    }, true);
}"""

spectrum = f"lya.read_spectrum({str(Path(sys.argv[1]).absolute())!r}, z={float(sys.argv[2])})"
with tempfile.TemporaryDirectory() as name, serve(root := Path(name), root) as address, sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    page.set_viewport_size({"width": 1300, "height": 1100})
    editor = EditorPage(lab := Lab(page, address, root, root))
    lab.open_cells(
        f"import lyatoolkit as lya, lyawidgets\nlyawidgets.ContinuumEditor(lya.FitQueue({spectrum}, 'fits'))"
    )
    lab.run_all()
    editor.wait()
    page.evaluate(STOPWATCH)
    for wave, flux in editor.knots()[5:45]:
        editor.drag((wave, flux), (wave, 1.5 * flux))
    times, pixels = page.evaluate("[times, plot.spectrum.wave.length]")
    print(f"{pixels:,} pixels, {len(times)} drags: median {np.median(times):.0f} ms, slowest {max(times):.0f} ms")
