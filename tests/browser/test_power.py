from astropy.io import fits
from playwright.sync_api import expect

PLOT = """[...(window.Bokeh?.index.all_views() ?? [])].filter(view => view.el?.isConnected)
    .find(view => view.model.title?.text?.startsWith("%s"))"""
DRAWN = f"(({PLOT % 'Cumulative'})?.model.renderers[0].data_source.data.x.length ?? 0) - 2"


def test_the_validation_updates_stops_resumes_and_follows_its_controls(lab):
    page = lab.page
    lab.run_on_a_laptop("10")
    expect(page.get_by_text("Fails: the estimates stray")).to_have_count(1)  # where the power is made too large
    view = page.locator(".jp-OutputArea").filter(has_text="Systematic share")
    page.wait_for_function(f"{DRAWN} === 6")
    view.get_by_role("button", name="Resume").click()
    page.wait_for_function(f"{DRAWN} > 6")
    view.get_by_role("button", name="Stop").click()
    expect(view.get_by_text("Stopped.")).to_be_visible()

    expect(view).to_contain_text("it would catch a covariance")
    readout = view.locator(".widget-slider", has_text="Covariance ×").locator(".widget-readout")
    for scale, finding in (("1.5", "Passes"), ("0.5", "Fails")):
        readout.fill(scale)
        readout.press("Enter")
        expect(view.get_by_text(finding)).to_be_in_viewport()
    assert view.bounding_box()["height"] < 599  # what JupyterLab leaves of 720
    lab.assert_fits()


def test_the_covariance_viewer_is_what_is_exported_and_the_null_viewer_shows_each_split(lab):
    page = lab.page
    lab.run_on_a_laptop("08")
    before = lab.evaluate("[viewer.row, viewer.result.covariance.sum()]")
    readout = page.locator(".widget-readout")
    readout.fill("0.5")
    readout.press("Enter")
    expect(page.get_by_text("With σ = 0.5")).to_be_visible()
    title = f"({PLOT % 'Correlation with'}).model.title.text"
    shown = page.evaluate(title)
    page.evaluate(f"({PLOT % 'Smoothed'}).el.scrollIntoView({{block: 'center'}})")
    box = page.evaluate(f"({PLOT % 'Smoothed'}).el.getBoundingClientRect().toJSON()")
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] * 0.6)
    page.wait_for_function(f"text => {title} !== text", arg=shown)
    after = lab.evaluate("[viewer.row, viewer.result.covariance.sum()]")
    assert after[0] > before[0]
    assert after[1] != before[1]

    export = lab.folder / "results/simulated_cup1d_qmle.fits"
    former = fits.getdata(export, "COVARIANCE_STAT")
    expect(lab.run_cell("final = viewer.result")).to_contain_text("The former one is kept as")
    exported = fits.getdata(export, "COVARIANCE_STAT")
    assert exported.tolist() == lab.evaluate("viewer.result.as_exported().covariance.tolist()") != former.tolist()

    first = f"({PLOT % 'The first half'})?.model.renderers.at(-1).data_source.data.value[0]"
    page.wait_for_function(first)
    before = page.evaluate(first)
    page.get_by_label("Split by").select_option(index=1)
    expect(page.get_by_text("The split by quasar redshift")).to_be_visible()
    page.wait_for_function(f"value => {first} !== value", arg=before)
    expect(page.get_by_text("No split by sky region")).to_be_visible()
