from playwright.sync_api import expect

CELL = """import lyatoolkit as lya, lyawidgets
lyawidgets.setup()
mocks = lya.mock_survey(40, z_range=(2.8, 3.3), r_magnitude=19.5, hcds=True)
review = lya.DlaReview(lya.find_dlas(mocks), "struck.json")
browser = lyawidgets.SpectrumBrowser(mocks, dlas=review)
browser"""


def test_an_absorber_that_is_struck_out_stays_so_after_a_restart(lab):
    lab.open_cells(CELL)
    lab.run_all()
    strike, bring_back = (lab.page.get_by_role("button", name=name).first for name in ("Strike out", "Bring back"))
    first = lab.evaluate("str(browser.spectrum.id)")
    strike.click()
    expect(bring_back).to_be_visible()
    lab.page.get_by_role("button", name="Next absorber").click()
    expect(lab.page.locator(".widget-html b")).not_to_contain_text(first)
    expect(strike).to_be_visible()

    lab.restart_kernel()
    lab.run_all()
    assert lab.evaluate("len(review.table) - len(review.kept)") == 1
    bring_back.click()
    expect(lab.page.get_by_text("0 of")).to_be_visible()
    assert lab.evaluate("review.struck") == []
