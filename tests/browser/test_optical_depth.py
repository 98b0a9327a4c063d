from playwright.sync_api import expect

import lyatoolkit as lya

# Where on the screen the second measured point of a plot is, and its value.
POINT = """element => {
    const view = [...Bokeh.index.all_views()].find(view => view.el === element);
    const {glyph, data_source: {data}} = view.model.renderers.find(layer => layer.name?.startsWith("measured, c"));
    const box = view.canvas_view.events_el.getBoundingClientRect(), {x_scale, y_scale} = view.frame;
    const [z, tau] = [data[glyph.x.field][1], data[glyph.y.field][1]];
    return [box.left + x_scale.compute(z), box.top + y_scale.compute(tau), tau];
}"""


def test_the_controls_are_live_are_what_is_saved_and_come_back(lab):
    page, saved = lab.page, lab.folder / "results/simulated_tau_eff.fits"
    lab.run_on_a_laptop("06")
    figures = page.locator(".bk-Figure")
    expect(figures).to_have_count(1 + 1 + 1 + 2 + 2)
    for figure in (figures.nth(1), figures.nth(2)):  # in the view, and as a plain plot
        figure.scroll_into_view_if_needed()
        x, y, tau = figure.evaluate(POINT)
        page.mouse.move(x, y, steps=3)
        expect(page.locator(".bk-tooltip-row-value:visible", has_text=f"{tau:.4g}").first).to_be_in_viewport()
    legend = page.locator(".lya-legend", has_text="Turner").first.bounding_box()
    assert legend["y"] + legend["height"] <= figures.nth(1).bounding_box()["y"] + 1

    first = saved.read_bytes()
    facts = page.locator(".widget-html", has_text="corrected for")
    expect(facts).to_contain_text("corrected for: continuum bias")
    page.get_by_label("continuum bias").uncheck()
    expect(facts).to_contain_text("corrected for: nothing")
    page.get_by_label("Bin width").select_option("0.3")
    assert lab.evaluate("explorer.options['z_edges'][1]") == 2.3

    lab.run_cell("OpticalDepthExplorer(")
    expect(page.get_by_label("continuum bias")).not_to_be_checked()
    expect(lab.run_cell('analysis.keep("tau_eff.fits"')).to_contain_text("The former one is kept as")
    tuned = lya.OpticalDepth.load(saved)
    assert (tuned.settings["z_edges"][1], tuned.corrections) == (2.3, [])
    assert [path.read_bytes() for path in saved.parent.glob("former/*.fits")] == [first]
    assert "No such comm" not in lab.log()
