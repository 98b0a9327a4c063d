from playwright.sync_api import expect


def test_the_notebooks_controls_are_live(lab):
    page = lab.page
    page.set_default_timeout(180_000)
    lab.open("06_optical_depth.ipynb")
    lab.run_all()
    expect(page.locator(".bk-Figure")).to_have_count(1 + 1 + 2 + 2)
    facts = page.locator(".widget-html", has_text="corrected for")
    expect(facts).to_contain_text("corrected for: continuum bias")
    page.get_by_label("continuum bias").uncheck()
    expect(facts).to_contain_text("corrected for: nothing")
    page.get_by_label("Bin width").select_option("0.3")
    expect(facts).to_contain_text("degrees of freedom")
    expect(page.get_by_text("Measuring…")).to_be_hidden()
    assert lab.evaluate("explorer.options['z_edges'][1]") == 2.3
