import pytest
from astropy import units as u
from support import assert_wrong_arguments_are_named

import lyatoolkit as lya
import lyawidgets


def test_the_spectrum_browser(mocks):
    assert_wrong_arguments_are_named(lyawidgets.SpectrumBrowser, spectra=mocks[:3])
    browser = lyawidgets.SpectrumBrowser(mocks[:3])
    assert_wrong_arguments_are_named(browser.step)
    assert_wrong_arguments_are_named(browser.show)


def test_the_selector_and_the_editor(tmp_path, cos):
    assert_wrong_arguments_are_named(lyawidgets.CosSelector, files=None, catalog=None, uploads=tmp_path)
    with pytest.raises(lya.LyaError, match="examples"):
        lyawidgets.CosSelector(None, None, tmp_path, examples=lambda: "spectra")
    with pytest.raises(lya.LyaError, match="listeners"):
        lyawidgets.CosSelector(None, None, tmp_path).on_change("editor")
    assert_wrong_arguments_are_named(lyawidgets.ContinuumEditor)
    assert_wrong_arguments_are_named(lyawidgets.ContinuumEditor(lya.FitQueue(cos, tmp_path)).use)


def test_the_outlier_inspector(outlier_search):
    assert_wrong_arguments_are_named(lyawidgets.OutlierInspector, search=outlier_search)
    inspector = lyawidgets.OutlierInspector(outlier_search)
    assert_wrong_arguments_are_named(inspector.select)
    with pytest.raises(lya.LyaError, match="positions"):
        inspector.select([len(outlier_search.library)])


def test_the_dashboards(tmp_path, mix):
    assert_wrong_arguments_are_named(lyawidgets.TrainingDashboard, data={"mix": mix}, folder=tmp_path)
    assert_wrong_arguments_are_named(lyawidgets.SearchDashboard, search=lya.ArchitectureSearch(mix, size=1))
    assert_wrong_arguments_are_named(lyawidgets.AblationDashboard, runs={"all": lya.TrainingRun(mix)}, test=mix)
    assert_wrong_arguments_are_named(lyawidgets.ValidationDashboard, folder=tmp_path)
    assert lyawidgets.TrainingDashboard({"mix": mix}, tmp_path, epochs=1e2).run.epochs == 100
    assert lyawidgets.ValidationDashboard(tmp_path, "Full").validation.size.quasars == 5000


def test_the_optical_depth_explorer(transmissions):
    assert_wrong_arguments_are_named(lyawidgets.OpticalDepthExplorer, transmissions=transmissions)
    explorer = lyawidgets.OpticalDepthExplorer(transmissions, bin_width=25 * u.percent, mean_flux=0.8)
    assert explorer.result.settings["z_edges"][:2] == [2, 2.25]


def test_the_covariance_viewer(optimal):
    assert_wrong_arguments_are_named(lyawidgets.CovarianceViewer, result=optimal)
    viewer = lyawidgets.CovarianceViewer(optimal)
    assert_wrong_arguments_are_named(viewer.select)
    with pytest.raises(lya.LyaError, match="row"):
        viewer.select(len(optimal.bootstrap.fisher))
