import json

import numpy as np
import papermill
import pytest
from astropy.io import fits
from support import NOTEBOOKS

import lyatoolkit as lya
from lyatoolkit import earlier, launch


def run(name, folder, **parameters):
    notebook = papermill.execute_notebook(NOTEBOOKS / name, None, parameters, cwd=folder, progress_bar=False)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert not [output.text for output in outputs if output.get("name") == "stderr" and "Warning" in output.text]
    return outputs


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_start_with_their_parameters_and_hold_no_outputs(path):
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    assert cells[0]["metadata"]["tags"] == ["parameters"]
    assert not any(cell.get("outputs") for cell in cells)


@pytest.mark.parametrize("real", [False, True], ids=["simulated", "real"])
def test_cos_continua(tmp_path, request, real):
    folder = request.getfixturevalue("data") / "uv/cos_danforth2016" if real else None
    named = {"files": str(folder / "spectra"), "catalog": str(folder / "catalog.csv")} if real else {}
    run("01_cos_continua.ipynb", tmp_path, **named)
    library = lya.ContinuumLibrary.load(tmp_path / "results" / f"{'' if real else 'simulated_'}cos_library.fits")
    assert len(library) > 15
    assert library.objects["automatic"].all()


@pytest.fixture
def real_files(data):
    cos, boss = data / "uv/cos_danforth2016", data / "survey/sdss_spectra"
    paths = {
        "cos_files": cos / "spectra",
        "cos_catalog": cos / "catalog.csv",
        "files": boss,
        "catalog": boss / "index.csv",
    }
    return {name: str(path) for name, path in paths.items()}


@pytest.mark.parametrize("real", [False, True], ids=["simulated", "real"])
def test_outliers_feed_the_training_set(tmp_path, request, real):
    for name in ("02_outliers.ipynb", "03_training_set.ipynb"):
        run(name, tmp_path, **(request.getfixturevalue("real_files") if real else {}))
    outliers = lya.Decisions.load(earlier.result_path(tmp_path / "results", "outliers.json", not real)).outliers
    data = lya.TrainingSet.load(earlier.result_path(tmp_path / "results", "training_set.fits", not real))
    assert len(data.ancestors) > 10
    assert outliers or not real
    assert not set(outliers) & set(data.ancestors)


def test_training(tmp_path):
    run("04_train_lycan.ipynb", tmp_path)
    assert len(list(tmp_path.glob("results/checkpoints/*.fits"))) == 4


def test_evaluation_on_real_quasars(tmp_path, real_files):
    assert "real COS" in str(run("05_evaluate_lycan.ipynb", tmp_path, **real_files))


@pytest.mark.parametrize(("name", "result"), [("06_optical_depth", "tau_eff"), ("07_mocks_and_deltas", "deltas")])
def test_forest_notebooks_on_real_quasars_with_their_dlas(tmp_path, data, real_files, name, result):
    dlas = str(data / "survey/absorbers/DLA_DR12_v2.fits.gz")
    outputs = run(f"{name}.ipynb", tmp_path, files=real_files["files"], catalog=real_files["catalog"], dla_catalog=dlas)
    assert "(simulated)" in str(outputs)  # the mocks beside them say what they are
    assert "DLAs masked in" in fits.getval(tmp_path / f"results/{result}.fits", "SETTINGS")


@pytest.mark.parametrize("name", ["p1d_optimal", "p1d_fft"])
def test_power_notebooks_on_real_quasars(tmp_path, real_files, name):
    run(launch.find_notebook(name).name, tmp_path, files=real_files["files"], catalog=real_files["catalog"])
    result = lya.PowerSpectrum.load(tmp_path / f"results/{name}.fits")
    assert not result.settings["simulated"]
    assert np.median(result.table["side_band"] / result.table["power"]) < 0.3
    assert len(list(tmp_path.glob("results/cup1d_*.fits"))) == 1


def test_validation(tmp_path):
    outputs = str(run("10_validation.ipynb", tmp_path))
    assert outputs.count("6 simulated surveys") >= 3
    assert "Fails" in outputs  # where the power is made too large


def test_ccd_resolution(tmp_path):
    run("11_ccd_resolution.ipynb", tmp_path, quasars=40)
    assert abs(lya.ResolutionBias.load(tmp_path / "results/simulated_resolution_bias.fits").mean[0]) < 0.01


def test_the_optimal_notebook_on_piccas_deltas(tmp_path, data):
    run("08_p1d_optimal.ipynb", tmp_path, delta_files=str(data / "survey/deltas/boss_pk1d/delta_Pk1D.fits.gz"))
    result = lya.PowerSpectrum.load(tmp_path / "results/p1d_optimal.fits")
    assert "side_band" in result.settings["assumed"]
    assert "still holds metals" in repr(result)
