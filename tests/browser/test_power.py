from playwright.sync_api import expect

PLOT = """[...(window.Bokeh?.index.all_views() ?? [])].filter(view => view.el?.isConnected)
    .find(view => view.model.title?.text?.startsWith("%s"))"""
DRAWN = f"(({PLOT % 'Cumulative'})?.model.renderers[0].data_source.data.x.length ?? 0) - 2"


def test_the_validation_updates_stops_resumes_and_follows_its_controls(lab):
    page = lab.page
    lab.open_cells("import lyawidgets\ndashboard = lyawidgets.ValidationDashboard('runs', realisations=50)\ndashboard")
    lab.run_all()
    view = page.locator(".jp-OutputArea")
    view.get_by_role("button", name="Start").click()
    page.wait_for_function(f"{DRAWN} >= 1")
    view.get_by_role("button", name="Stop").click()
    expect(page.get_by_text("Stopped.")).to_be_visible()
    stopped = page.evaluate(DRAWN)
    view.get_by_role("button", name="Resume").click()
    page.wait_for_function(f"{DRAWN} > {max(stopped, 3)}")
    view.get_by_role("button", name="Stop").click()
    expect(page.get_by_text("Stopped.")).to_be_visible()

    expect(view).to_contain_text("it would catch a covariance")
    readout = view.locator(".widget-slider", has_text="Covariance ×").locator(".widget-readout")
    for scale, finding in (("1.5", "Passes"), ("0.5", "Fails")):
        readout.fill(scale)
        readout.press("Enter")
        expect(view).to_contain_text(finding)


def test_the_covariance_viewer_smooths_and_slices(lab):
    page = lab.page
    deltas = "lya.extract_deltas(lya.mock_survey(60, z_range=(2.6, 3), r_magnitude=20, forest_only=True))"
    result = f"lya.p1d_qmle({deltas}, bins='coarse', probes=2)"
    lab.open_cells(f"import lyatoolkit as lya, lyawidgets\nviewer = lyawidgets.CovarianceViewer({result})\nviewer")
    lab.run_all()
    page.wait_for_function(f"!!({PLOT % 'Final'})")
    before = lab.evaluate("[viewer.row, viewer.result.covariance.sum()]")
    readout = page.locator(".widget-readout")
    readout.fill("0.5")
    readout.press("Enter")
    expect(page.get_by_text("With σ = 0.5")).to_be_visible()
    title = f"({PLOT % 'Correlation with'}).model.title.text"
    shown = page.evaluate(title)
    box = page.evaluate(f"({PLOT % 'Smoothed'}).el.getBoundingClientRect().toJSON()")
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] * 0.6)
    page.wait_for_function(f"text => {title} !== text", arg=shown)
    after = lab.evaluate("[viewer.row, viewer.result.covariance.sum()]")
    assert after[0] > before[0]
    assert after[1] != before[1]


def test_the_null_test_viewer_shows_each_split_from_a_saved_file(lab):
    page = lab.page
    deltas = "lya.extract_deltas(lya.mock_survey(120, z_range=(2.6, 3), forest_only=True))"
    lab.open_cells(
        f"import lyatoolkit as lya, lyawidgets\nlya.null_tests({deltas}).save('tests.fits')\n"
        "viewer = lyawidgets.NullTestViewer(lya.NullTests.load('tests.fits'))\nviewer"
    )
    lab.run_all()
    first = f"({PLOT % 'The first half'})?.model.renderers.at(-1).data_source.data.value[0]"
    page.wait_for_function(first)
    before = page.evaluate(first)
    page.locator(".widget-dropdown select").select_option(index=1)
    expect(page.get_by_text("The split by quasar redshift")).to_be_visible()
    page.wait_for_function(f"value => {first} !== value", arg=before)
    expect(page.get_by_text("No split by sky region")).to_be_visible()
