from astropy.table import Table
from playwright.sync_api import expect


def test_an_absorber_that_is_struck_out_stays_so_and_leaves_the_saved_catalogue(lab):
    lab.run_on_a_laptop("07")
    strike, bring_back = (lab.button(name).first for name in ("Strike out", "Bring back"))
    caption = lab.page.locator(".widget-html b")
    first = caption.inner_text()
    lab.button("Next absorber").click()
    expect(caption).not_to_have_text(first)
    strike.click()
    expect(bring_back).to_be_visible()
    second = caption.inner_text()

    lab.add_cell("lyawidgets.SpectrumBrowser(spectra, dlas=lya.DlaReview(found, struck), output=analysis)")
    expect(caption.nth(1)).to_have_text(second)
    expect(lab.button("Bring back")).to_have_count(2)
    assert lab.evaluate("str(analysis.table['state'][0])").startswith("out of date: decisions")
    lab.run_cell('analysis.keep("deltas.fits"')
    assert len(Table.read(lab.folder / "results/simulated_dlas.fits")) == lab.evaluate("len(found)") - 1
