"""Each view comes back with its choices, and saves its figure."""

import pytest

import lyatoolkit as lya
import lyawidgets
from lyawidgets.saving import FigureSaver

TINY = {"tiny": lya.NoiseAwareNetwork(16, 0)}


def parts(view):
    yield view
    for child in getattr(view, "children", ()):
        yield from parts(child)


def saved_figure(view, output):
    (saver,) = [part for part in parts(view) if isinstance(part, FigureSaver)]
    saver.button.click()
    assert "Wrote" in view._problem.value
    (path,) = output.glob("figures/*.pdf")
    saver.button.click()
    assert "already holds this" in view._problem.value
    return path.name


def test_the_browser(mocks, tmp_path):
    view = lyawidgets.SpectrumBrowser(mocks[:5], "true", output=tmp_path)
    view.step(3)
    view._range.value, view._smoothing.value = "Everything", 9
    again = lyawidgets.SpectrumBrowser(mocks[2:5], "true", output=tmp_path)
    assert (again.spectrum, again._range.value, again._smoothing.value) == (mocks[3], "Everything", 9)
    assert lyawidgets.SpectrumBrowser(mocks[:2], output=tmp_path).spectrum is mocks[0]
    assert saved_figure(again, tmp_path) == f"simulated_spectrum_{mocks[3].id}.pdf"


def test_the_explorer_takes_back_a_refused_choice_and_keeps_only_what_was_changed(tmp_path):
    faint = lya.Transmissions(lya.mock_survey(30, r_magnitude=21), "true")
    view = lyawidgets.OpticalDepthExplorer(faint, 0.3, output=tmp_path)
    view._snr.value, view._rest.value = 2, (1080, 1150)
    view._snr.value = 20
    assert "taken back" in view._problem.value
    assert view._snr.value == view.result.settings["min_snr"] == 2
    again = lyawidgets.OpticalDepthExplorer(faint, 0.2, output=tmp_path)
    settings = again.result.settings
    assert (settings["min_snr"], settings["rest_range"], settings["z_edges"][1]) == (2, [1080, 1150], 2.2)
    assert saved_figure(again, tmp_path) == "simulated_tau_eff.pdf"

    again._choices.keep(min_snr=20)  # as brighter spectra would have allowed
    assert "do not suit these spectra" in lyawidgets.OpticalDepthExplorer(faint, 0.3, output=tmp_path)._problem.value


def test_the_covariance_viewer_also_after_its_file_was_damaged(optimal, tmp_path):
    lyawidgets.CovarianceViewer(optimal, tmp_path)._smoothing.value = 0.5
    again = lyawidgets.CovarianceViewer(optimal, tmp_path)
    assert again.result.settings["smoothing"] == 0.5
    assert saved_figure(again, tmp_path) == "simulated_covariance.pdf"
    (tmp_path / "choices/simulated_covariance.json").write_text("{")
    afresh = lyawidgets.CovarianceViewer(optimal, tmp_path)
    assert afresh.result.settings["smoothing"] == optimal.settings["smoothing"]
    assert "is damaged" in afresh._problem.value


def test_the_null_test_viewer(mocks, tmp_path):
    lya.null_tests(lya.extract_deltas(mocks[:150])).save(tmp_path / "tests.fits")
    tests = lya.NullTests.load(tmp_path / "tests.fits")
    lyawidgets.NullTestViewer(tests, tmp_path).show("quasar redshift")
    again = lyawidgets.NullTestViewer(tests, tmp_path)
    assert again.split == "quasar redshift"
    assert saved_figure(again, tmp_path) == "simulated_null_test_quasar_redshift.pdf"


def test_the_validation_dashboard(tmp_path):
    view = lyawidgets.ValidationDashboard(tmp_path, realisations=1)
    view._estimator.value = "optimal"
    view._covariance.value, view._z.value = "gaussian", (2.4, 2.6)
    again = lyawidgets.ValidationDashboard(tmp_path, realisations=1)
    assert (again._estimator.value, again._covariance.value, again._z.value) == ("optimal", "gaussian", (2.4, 2.6))
    again._estimator.value = "FFT"
    again.job.start()
    again.job.wait()
    assert saved_figure(again, tmp_path) == "simulated_validation_clean_FFT.pdf"


def test_the_selector(cos, tmp_path):
    view = lyawidgets.CosSelector(None, None, tmp_path / "uploads", lambda: cos)
    assert saved_figure(view, tmp_path) == "simulated_cos_redshifts.pdf"


def test_the_training_dashboard_lists_its_runs_on_one_set_and_offers_them_again(mix, tmp_path):
    sets, other = {"mix": mix, "mocks": mix.only("mock")}, lya.NoiseAwareNetwork(8, 0)
    view = lyawidgets.TrainingDashboard(sets, tmp_path, TINY, epochs=1)
    with pytest.raises(lya.LyaError, match="press Start"):
        view.keep()
    for network, data in ((TINY["tiny"], mix), (other, sets["mocks"])):
        view.train(network, data, least_epochs=2)
        view.job.wait()

    again = lyawidgets.TrainingDashboard(sets, tmp_path, TINY, epochs=1)
    assert again.run.history == view.run.history != []
    assert "▸ noise-aware 0 × 8 on mocks" in again._list.value
    assert [list(errors) for errors in again._list._errors.values()] == [mix.kinds] * 2
    assert saved_figure(again, tmp_path) == "simulated_training.pdf"
    again._earlier.label = "tiny on mix, 2 of 2 epochs"
    assert (again.run.architecture, again.run.data, again.run.finished) == (TINY["tiny"], mix, True)
    with pytest.raises(lya.LyaError, match="plain name"):
        again.keep("../elsewhere")
    with pytest.raises(lya.LyaError, match="name of another result"):
        again.keep("training_set")
    assert f"on {len(mix):,} other spectra" in lyawidgets.TrainingDashboard({"few": mix[:200]}, tmp_path)._list.value


def test_the_ablation_scores_each_run_on_every_kind(mix):
    runs = {name: lya.TrainingRun(mix.only(name), TINY["tiny"], epochs=1) for name in ("mock", "COS-like")}
    view = lyawidgets.AblationDashboard(runs, mix.part("test"))
    view.job.start()
    view.job.wait()
    assert {name: list(errors) for name, errors in view.errors.items()} == dict.fromkeys(runs, mix.kinds)
    assert f"{view.errors['mock']['DESI-like']:.2%}" in view._table.value
