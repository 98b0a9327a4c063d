import re

from playwright.sync_api import expect

import lyatoolkit as lya

DRAWN = """() => [...(window.Bokeh?.index.all_views() ?? [])].filter(view => view.el?.isConnected)
    .find(view => view.model.title?.text?.startsWith("%s"))?.model.renderers[0].data_source.data"""
EPOCHS = f"(({DRAWN % 'Loss'})()?.y[0]?.length ?? 0)"


def test_training_and_searching_answer_have_one_owner_and_end_in_a_kept_model(lab):
    page = lab.page
    lab.run_on_a_laptop("04")
    lab.evaluate("ablation.job.stop()")
    start, stop = lab.button(re.compile("Start|Resume")).first, lab.button("Stop").first
    page.get_by_label("Epochs").fill("1000")
    page.get_by_label("Epochs").press("Tab")
    start.click()
    page.wait_for_function(f"{EPOCHS} > 2")
    assert lab.evaluate("dashboard.job.running")  # so the notebook answers meanwhile

    lab.evaluate("globals().update(first=dashboard)")
    expect(lab.run_cell("TrainingDashboard(")).to_contain_text("Stopped, since its cell was run again")
    assert not lab.evaluate("first.job.running")
    done = lab.evaluate("len(first.run.history)")
    expect(page.get_by_role("row", name=f"Noise-aware on the paper's mix {done} of 1000")).to_be_visible()
    expect(start).to_have_text("Resume")
    start.click()
    page.wait_for_function(f"{EPOCHS} > {done}")
    stop.click()
    expect(stop).to_be_disabled()
    lab.button("Keep as").click()
    expect(page.get_by_text("Wrote results/my_lycan.fits")).to_be_visible(timeout=120_000)
    assert lya.LyCAN.load(lab.folder / "results/my_lycan.fits").card["epochs"] > done

    lab.evaluate("setattr(dashboard._epochs, 'value', 3)")
    small = "lya.ArchitectureSearch(data.only('mock'), checkpoints, 2, (1, 2))"
    # It is given the dashboard that was replaced, as when that one's cell is run again.
    search = lab.add_cell(f"lyawidgets.SearchDashboard({small}, first)")
    search.get_by_role("button", name="Search").click()
    expect(search).to_contain_text("Finished.", timeout=120_000)
    expect(search.get_by_role("row")).to_have_count(1 + 2)
    search.get_by_role("button", name="Train the winner").click()
    expect(page.get_by_role("row", name=re.compile("CNN .* on mocks only 3 of 3"))).to_be_visible(timeout=120_000)
    lab.assert_fits()
