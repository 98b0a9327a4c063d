import math

from playwright.sync_api import expect

# The screen position of each object in each panel of the corner plot, and how many are selected there.
PANELS = """() => [...Bokeh.index.all_views()].filter(view => view.model.type.endsWith("Figure") && view.el.isConnected)
    .map(view => [view, view.model.renderers.find(renderer => renderer.data_source.data.color)])
    .filter(([, points]) => points)
    .map(([view, {glyph, data_source: {data, selected}}]) => {
        const box = view.canvas_view.events_el.getBoundingClientRect(), {x_scale, y_scale} = view.frame;
        const place = (x, i) => [box.left + x_scale.compute(x), box.top + y_scale.compute(data[glyph.y.field][i])];
        return {points: Array.from(data[glyph.x.field], place), selected: selected.indices.length};
    })"""


def test_select_cut_override_and_come_back(lab):
    page = lab.page
    lab.run_on_a_laptop("02")
    page.get_by_label("Components").select_option("4")
    page.wait_for_function(f"window.Bokeh && ({PANELS})().length === 6")
    chosen = page.locator("select[multiple] option:checked")
    page.get_by_text("red-side NMF fit").scroll_into_view_if_needed()
    points = page.evaluate(PANELS)[0]["points"]
    alone = max(points, key=lambda point: sorted(math.dist(point, other) for other in points)[1])
    page.mouse.click(*alone)
    expect(chosen).to_have_count(1)
    name = lab.evaluate(f"str(library.ids[{points.index(alone)}])")
    expect(chosen).to_contain_text(name)
    expect(page.locator(".widget-html b", has_text=name)).to_be_in_viewport()
    expect(page.get_by_text("red-side NMF fit")).to_be_in_viewport()

    (x, y), mouse = sorted(points)[len(points) // 2], page.mouse
    mouse.move(x - 9, y - 25)
    mouse.down()
    for corner in ((x + 9, y - 25), (x + 9, y + 25), (x - 9, y + 25)):
        mouse.move(*corner, steps=4)
    mouse.up()
    expect(chosen.nth(1)).to_be_attached()
    # The lasso selects as it moves, and the list follows by way of the kernel.
    listed = "document.querySelector('select[multiple]').selectedOptions.length"
    page.wait_for_function(f"({PANELS})()[0].selected === {listed}")
    assert {panel["selected"] for panel in page.evaluate(PANELS)} == {chosen.count()}

    dropped = page.locator("select[multiple] option", has_text="✕")
    before = dropped.count()
    page.locator(".noUi-base").scroll_into_view_if_needed()
    slider = page.locator(".noUi-base").bounding_box()
    mouse.click(slider["x"] + 0.97 * slider["width"], slider["y"] + slider["height"] / 2)
    expect(dropped.nth(before)).to_be_attached()
    dropped.first.click()
    expect(chosen).to_have_count(1)
    page.get_by_role("button", name="Keep").click()
    by_hand = page.locator("select[multiple] option", has_text="by hand")
    expect(by_hand).to_contain_text("✓")
    entry, threshold = by_hand.inner_text(), lab.evaluate("search.decisions.threshold")

    lab.run_cell("lya.OutlierSearch(")
    expect(by_hand).to_have_text(entry)
    assert lab.evaluate("search.decisions.threshold") == threshold > 0.1
    page.wait_for_function(f"({PANELS})().length === 6")
    lab.button("Save figure").click()
    expect(page.get_by_text("Wrote results/figures/simulated_outliers.pdf")).to_be_visible()
