"""Each notebook also runs with its defaults in tests/browser, and 01 to 09 on real data in tests/analysis."""

import ast
import json
import re

import pytest
from nbclient.exceptions import CellExecutionError
from notebook_runs import run
from support import NOTEBOOKS

import lyatoolkit as lya
from lyatoolkit.cli import main


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_start_with_their_parameters_and_hold_no_outputs(path):
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    assert cells[0]["metadata"]["tags"] == ["parameters"]
    assert not any(cell.get("outputs") for cell in cells)


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_every_parameter_is_read_and_the_size_chooses_no_steps(path):
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    parameters, *others = (ast.parse("".join(cell["source"])) for cell in cells if cell["cell_type"] == "code")
    nodes = [node for cell in others for node in ast.walk(cell)]
    assert {line.targets[0].id for line in parameters.body} <= {node.id for node in nodes if isinstance(node, ast.Name)}
    conditions = [ast.unparse(node.test) for node in nodes if isinstance(node, ast.If | ast.IfExp)]
    assert not [condition for condition in conditions if re.search(r"\bsized?\b", condition)]


def test_the_validation_at_full_size_on_every_core(tmp_path):
    said = run("10", tmp_path, environment={}, size="Full")
    assert said.count("5 simulated surveys") >= 3


def test_the_ccd_simulation_at_full_size(tmp_path):
    run("11", tmp_path, size="full")
    bias = lya.ResolutionBias.load(tmp_path / "results/simulated_resolution_bias.fits")
    assert abs(bias.mean[0]) < 0.02


def test_the_quickstart_saves_step_by_step_beside_later_work_and_notebooks_take_a_model(tmp_path, data):
    files, results = str(data / "survey/sdss_spectra"), tmp_path / "results"
    results.mkdir()
    (results / "tau_eff.fits").write_text("tuned")
    run("00", tmp_path, until='keep("tau_eff.fits"', files=files, model="paper")
    assert (results / "tau_eff.fits").read_text() == "tuned"
    run("07", tmp_path, until='keep("deltas.fits"', files=files, model="paper", size="full")
    for result in (
        lya.OpticalDepth.load(results / "quickstart_tau_eff.fits"),
        lya.read_deltas(results / "deltas.fits"),
    ):
        assert 'the shipped "paper"' in result.settings["model"]


@pytest.mark.parametrize(("number", "name"), [("08", "catalog"), ("09", "dla_catalog")])
def test_the_power_notebooks_refuse_a_catalogue_that_they_would_not_use(tmp_path, number, name):
    (tmp_path / "mine.csv").write_text("z")
    with pytest.raises(CellExecutionError, match=f"{name} is given, but not the spectra"):
        run(number, tmp_path, **{name: "mine.csv"})


def test_progress_shows_as_text_and_leaves_none_behind(tmp_path):
    code = """from lyatoolkit.core import display as shown
shown.PROGRESS_DELAY = 0
unfinished = shown.byte_progress(5, 10)
list(shown.progress(range(3), "Finished"));"""
    said = run("10", tmp_path, until="size =", after={"size =": code})
    assert "50%" in said
    assert "Finished" not in said


def test_a_wrong_size_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match='size must be "quick" or "full"'):
        main(["run", "11", "-p", "size", "huge"])


def test_the_optimal_notebook_on_piccas_deltas_in_a_folder_named_after_the_other_estimator(tmp_path, data):
    deltas = data / "survey/deltas/boss_pk1d/delta_Pk1D.fits.gz"
    said = run("08", tmp_path, delta_files=str(deltas), output="fft_test", expected_warning="cup1d")
    result = lya.PowerSpectrum.load(tmp_path / "fft_test/p1d_optimal.fits")
    assert "side_band" in result.settings["assumed"]
    assert "side_band" not in result.table.colnames  # no mock's has been subtracted
    assert "still holds metals" in repr(result)
    assert "Wrote fft_test/cup1d_qmle.fits" in said
