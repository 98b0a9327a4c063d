"""Real COS and BOSS spectra through notebooks 01 to 09 in one folder, each in a new kernel and at size="full"."""

import shutil
from functools import partial

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from nbclient.exceptions import CellExecutionError
from notebook_runs import run

import lyatoolkit as lya
from lyatoolkit import earlier

REJECTED, DROPPED, LEFT_OUT = "MRK1513", "MRK106", "HE0056-3622"
STILL_RUNNING = "print('the last cell has returned while its work goes on:', ablation.job.running)"
TRAIN_AND_KEEP = """
dashboard._data.value = "varied"
for action in (dashboard.job.start, dashboard.keep):
    action()
    dashboard.job.wait()
print(dashboard._problem.value)
"""


def test_one_analysis_from_fitted_continua_to_an_export_and_then_other_inputs(data, tmp_path):
    results, cos, boss = tmp_path / "results", data / "uv/cos_danforth2016", data / "survey/sdss_spectra"
    catalog = shutil.copyfile(boss / "index.csv", tmp_path / "quasars.csv")
    survey = {"files": str(boss), "catalog": str(catalog)}
    notebook = partial(run, folder=tmp_path, size="full")

    # The library is edited after it was saved, and an outlier is dropped by hand.
    reject = {"library.plot()": f"queue.editor({REJECTED!r}).set_state('rejected')"}
    notebook("01", files=str(cos / "spectra"), catalog=str(cos / "catalog.csv"), after=reject)
    assert REJECTED in lya.ContinuumLibrary.load(results / "cos_library.fits").ids
    said = notebook("02", **survey, after={"OutlierSearch(": f"search.override({DROPPED!r}, keep=False)"})
    assert "It is built again" in said
    outliers = lya.Decisions.load(results / "outliers.json").outliers
    assert len(outliers) > 1

    notebook("03", **survey, leave_out=["he 0056-3622"])
    said = notebook("04", after={"TrainingDashboard(": TRAIN_AND_KEEP, "ablation =": STILL_RUNNING})
    assert "the last cell has returned while its work goes on: True" in said
    assert "Using results/training_set.fits" in said
    assert "Wrote results/my_lycan.fits" in said
    mine = lya.LyCAN.load(results / "my_lycan.fits")
    assert "HST-like" in mine.card["kinds"]
    assert len(mine.ancestors) > 10
    assert not {REJECTED, DROPPED, LEFT_OUT, *outliers} & set(mine.ancestors)

    shown = "print('shown:', name, lycan.description, len(cos_scores.rows('mine', 'real COS, unseen')))"
    said = notebook("05", **survey, after={"scores.binned(": shown})
    assert f"shown: mine {mine.description} {len({*outliers, LEFT_OUT})}" in said

    dlas = str(data / "survey/absorbers/DLA_DR12_v2.fits.gz")
    tau_of_mine = partial(notebook, "06", **survey, dla_catalog=dlas, model="my_lycan.fits")
    tau_of_mine(after={"OpticalDepthExplorer(": "explorer._snr.value = 3"}, mocks_in={4})
    tau = lya.OpticalDepth.load(results / "tau_eff.fits")
    assert (tau.settings["model"], tau.settings["min_snr"]) == (mine.description, 3)
    assert any("DLAs masked in" in line for line in tau.settings["masks"])

    said = notebook(
        "07", **survey, after={"find_dlas(": "review.strike(0); print('found', len(found))"}, mocks_in={1, 5, 6}
    )
    kept = len(Table.read(results / "dlas.fits"))
    assert f"found {kept + 1}" in said

    said = notebook("08", after={"CovarianceViewer(": "viewer._smoothing.value = 0.5"}, mocks_in=set())
    assert "Using results/deltas.fits" in said
    optimal = lya.PowerSpectrum.load(results / "p1d_optimal.fits")
    exported = fits.getdata(results / "cup1d_qmle.fits", "COVARIANCE_STAT")
    np.testing.assert_allclose(exported, optimal.with_covariance("bootstrap", 0.5).as_exported().covariance)
    assert not np.array_equal(exported, optimal.with_covariance("bootstrap").as_exported().covariance)

    assert "Using results/dlas.fits" in notebook("09", **survey, mocks_in={4, 5})
    fft = lya.PowerSpectrum.load(results / "p1d_fft.fits")
    assert any(f"from a catalogue of {kept} " in line for line in fft.settings["masks"])
    assert np.median(fft.table["side_band"] / fft.table["power"]) < 0.3
    assert not list(results.glob("simulated_*"))
    assert set(earlier.Analysis(results).table["state"]) == {"up to date", "former"}

    # With its defaults, notebook 02 goes on judging against the real quasars.
    verdicts = (results / "outliers.json").read_bytes()
    assert "Using results/outlier_reference.fits" in run("02", tmp_path)
    assert (results / "outliers.json").read_bytes() == verdicts

    # Now the catalogue loses its last rows.
    before = {path.read_bytes() for path in results.rglob("*.fits")}
    catalog.write_text("".join(catalog.read_text().splitlines(keepends=True)[:-40]))
    for number, result in (("04", "training_set"), ("08", "deltas")):
        with pytest.raises(CellExecutionError, match=f"{result}.fits is out of date: catalog .* changed"):
            notebook(number)
    said = tau_of_mine(until='analysis.keep("tau_eff.fits"')
    assert "It is out of date" in said  # the model, which was asked for by name
    again = lya.OpticalDepth.load(results / "tau_eff.fits")
    assert again.settings["min_snr"] == 3
    assert again.settings["quasars"] < tau.settings["quasars"]
    assert earlier.reviewed_dlas(earlier.Analysis(results, **survey)) is None
    assert before < {path.read_bytes() for path in results.rglob("*.fits")}
