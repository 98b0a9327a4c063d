import numpy as np

import lyawidgets


def test_one_position_a_list_or_a_mask_selects_in_the_list_and_in_the_corner_plot(outlier_search):
    inspector = lyawidgets.OutlierInspector(outlier_search)
    first_two = np.arange(len(outlier_search.library)) < 2
    for positions, expected in ((4, [4]), ([3, 1], [1, 3]), (first_two, [0, 1]), ([], [])):
        inspector.select(positions)
        assert inspector.selected == inspector._points.selected.indices == expected


def test_the_brightest_object_is_named_and_drawn_whole_with_its_flux(outlier_search):
    inspector, library = lyawidgets.OutlierInspector(outlier_search), outlier_search.library
    brightest = int(np.nanmax(library.continuum, axis=1).argmax())
    inspector.select(brightest)
    flux, continuum, _ = (source.data["y"][0] for source in inspector._objects._sources.values())
    assert inspector._objects._plot.y_range.end > np.nanmax(continuum) > 10
    assert abs(np.nanmedian(flux / continuum) - 1) < 0.03
    assert library.ids[brightest] in inspector._objects._caption.value
