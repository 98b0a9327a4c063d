"""The notebooks whose views, if they have any, are tested on their own."""

from playwright.sync_api import expect

import lyatoolkit as lya


def test_cos_continua_feed_the_training_set_and_the_editor_gives_a_figure(lab):
    lab.run_on_a_laptop("01")
    library = lya.ContinuumLibrary.load(lab.folder / "results/simulated_cos_library.fits")
    assert len(library) > 15
    assert library.objects["automatic"].all()
    with lab.page.expect_download() as download:
        lab.button("PDF").click()
    assert download.value.path().read_bytes().startswith(b"%PDF")

    lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    lab.run_on_a_laptop("03")
    expect(lab.page.get_by_text("Using results/simulated_cos_library.fits")).to_be_attached()
    assert list(lya.TrainingSet.load(lab.folder / "results/simulated_training_set.fits").ancestors) == library.ids


def test_evaluation(lab):
    lab.run_on_a_laptop("05")
    assert lab.evaluate("[name, cos_scores.kinds]") == ["LyCAN", ["simulated COS, unseen"]]
    assert lya.LyCAN.load(lab.folder / "results/simulated_adapted_lycan.fits").adaptation is not None


def test_the_fft_is_corrected_at_the_quick_size(lab):
    lab.run_on_a_laptop("09")
    assert "change_mocks" in lya.PowerSpectrum.load(lab.folder / "results/simulated_p1d_fft.fits").table.colnames


def test_ccd_resolution(lab):
    lab.run_on_a_laptop("11")
    assert abs(lya.ResolutionBias.load(lab.folder / "results/simulated_resolution_bias.fits").mean[0]) < 0.01
