from playwright.sync_api import expect

DATA = "import lyatoolkit as lya, lyawidgets\ndata = lya.paper_mix(lya.shipped_library(), 600)\n"
DRAWN = """() => [...(window.Bokeh?.index.all_views() ?? [])].filter(view => view.el?.isConnected)
    .find(view => view.model.title?.text?.startsWith("%s"))?.model.renderers[0].data_source.data"""
EPOCHS = f"(({DRAWN % 'Loss'})()?.y[0]?.length ?? 0)"


def test_training_starts_grows_stops_and_resumes_also_in_a_new_kernel(lab):
    page = lab.page
    lab.open_cells(DATA + "dashboard = lyawidgets.TrainingDashboard({'mix': data}, 'runs', epochs=1000)\ndashboard")
    lab.run_all()
    page.locator(".jp-OutputArea").get_by_role("button", name="Start").click()
    page.wait_for_function(f"{EPOCHS} > 3")
    assert lab.evaluate("dashboard.job.running")  # so the notebook answers meanwhile
    page.locator(".jp-OutputArea").get_by_role("button", name="Stop").click()
    expect(page.get_by_text("Stopped.")).to_be_visible()
    stopped = lab.evaluate("len(dashboard.run.history)")
    page.wait_for_function(f"{EPOCHS} === {stopped}")

    lab.restart_kernel()
    lab.run_all()
    page.wait_for_function(f"{EPOCHS} === {stopped}")
    page.get_by_role("button", name="Resume").click()
    page.wait_for_function(f"{EPOCHS} > {stopped + 1}")


def test_the_search_fills_in_its_figure(lab):
    lab.open_cells(DATA + "lyawidgets.SearchDashboard(lya.ArchitectureSearch(data, 'runs', size=2, rounds=(1, 2)))")
    lab.run_all()
    lab.page.locator(".jp-OutputArea").get_by_role("button", name="Search").click()
    lab.page.wait_for_function(f"({DRAWN % 'Validation scores'})()?.m_score.length === 2")
    expect(lab.page.get_by_text("Finished.")).to_be_visible()
