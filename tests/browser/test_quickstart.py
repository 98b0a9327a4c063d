import re

import pytest
from playwright.sync_api import expect
from support import LONG_IDS

import lyatoolkit as lya

DRAWN = """() => Object.values(Bokeh.index).filter(view => view.el?.isConnected)
    .map(view => view.model.renderers?.[0]?.data_source?.data.flux?.[100]).find(value => value !== undefined)"""


@pytest.mark.parametrize("real", [False, True], ids=["mocks", "boss"])
def test_quickstart_draws_every_plot_offline_and_saves_its_results(lab, request, real):
    folder = request.getfixturevalue("data") / "survey/sdss_spectra" if real else None
    lab.run_on_a_laptop(
        "00", **({"files": str(folder), "catalog": str(folder / "index.csv"), "size": "full"} if real else {})
    )
    panels = lab.evaluate("len(set(p1d.table['z']))")
    expect(lab.page.locator(".bk-Figure")).to_have_count(1 + 2 + (0 if real else 1) + 1 + 4 + panels)
    lab.page.get_by_role("button", name=re.compile("Next$")).click()
    expect(lab.page.locator(".widget-html b")).to_contain_text(lab.evaluate("str(spectra.ids[1])"))

    results = lab.folder / "results"
    if real:
        assert list(lya.OpticalDepth.load(results / "tau_eff.fits").table["z"][:3]) == [2.15, 2.45, 2.75]
        lab.button("Next unusual").click()
        expect(lab.page.get_by_text("unusual: unlike")).to_be_visible()
        plate, mjd, fibre = map(int, lab.evaluate("spectra[7].meta['plate_mjd_fibre']").split("-"))
        lab.page.get_by_placeholder("Find an id").fill(f"{plate}-{mjd}-{fibre}")
        lab.page.keyboard.press("Enter")
        expect(lab.page.locator(".widget-html b")).to_have_text(lab.evaluate("str(spectra.ids[7])"))
    else:
        assert lya.OpticalDepth.load(results / "simulated_tau_eff.fits").settings["simulated"]
        assert lya.PowerSpectrum.load(results / "simulated_p1d.fits").settings["forests"] > 500
        lab.reload()  # after steps that were long enough to show their progress
        expect(lab.page.locator(".widget-html b")).to_be_visible()
        expect(lab.page.get_by_text("model not found")).to_have_count(0)


def test_the_browser_keeps_names_as_text_and_its_place_after_a_reload(lab):
    lab.open_cells(
        "import numpy as np, lyatoolkit as lya, lyawidgets\n"
        "wave = np.arange(4000.0, 4300)\n"
        f"ids = [*{LONG_IDS}, '<i>$x$</i>']\n"
        "lyawidgets.SpectrumBrowser([lya.Spectrum(wave, 0 * wave + n, wave, 2.5, id) for n, id in enumerate(ids, 1)])"
    )
    lab.run_all()
    caption = lab.page.locator(".widget-html b")
    lab.page.get_by_placeholder("Find an id").fill(str(LONG_IDS[1]))
    lab.page.keyboard.press("Enter")
    expect(caption).to_have_text(str(LONG_IDS[1]))
    lab.page.get_by_role("button", name=re.compile("Next$")).click()
    expect(caption).to_have_text("<i>$x$</i>")
    lab.reload()
    lab.page.wait_for_function(f"() => window.Bokeh && ({DRAWN})() === 3")
    lab.page.get_by_placeholder("Find an id").fill("nobody")
    lab.page.keyboard.press("Enter")
    expect(lab.page.get_by_role("alert").filter(has_text="is not among")).to_be_visible()
