from dataclasses import replace

import numpy as np
import pytest
from filelock import FileLock

import lyatoolkit as lya
from lyatoolkit.core.journal import Journal
from lyatoolkit.measurement import one_pass, whole_survey

NAMES = ["continua.fits", "deltas.fits", "fft.fits", "optimal.fits", "tau.fits"]


@pytest.fixture(scope="module")
def spectra(data):
    folder = data / "survey" / "sdss_spectra"
    spectra = lya.read_spectra(folder, folder / "index.csv").where(lambda spectrum: spectrum.z < 2.6)
    return spectra.rebatched(range(0, len(spectra), 8))


@pytest.fixture(scope="module")
def finished(spectra, tmp_path_factory):
    folder = tmp_path_factory.mktemp("survey")
    return folder, lya.analyse_survey(spectra, folder)


def assert_same(one, other):
    for name, column in (("tau", "tau"), ("fft", "power"), ("optimal", "power")):
        tables = [getattr(analysis, name).table for analysis in (one, other)]
        np.testing.assert_allclose(tables[0][column], tables[1][column], rtol=1e-5)
    assert one.deltas.ids == other.deltas.ids
    assert list(one.continua) == list(other.continua)
    for name in ("continua", "tau", "deltas"):
        assert {item.id for item in getattr(one, name).dropped} == {item.id for item in getattr(other, name).dropped}


def test_one_pass_gives_what_the_steps_do(spectra, finished, lycan):
    folder, analysis = finished
    continua, deltas = lycan.predict(spectra), lya.extract_deltas(spectra)
    tau = lya.measure_tau_eff(spectra, continua)
    assert_same(analysis, lya.SurveyAnalysis(continua, tau, deltas, lya.p1d_fft(deltas), lya.p1d_qmle(deltas)))
    assert (analysis.tau.settings, analysis.deltas.settings) == (tau.settings, deltas.settings)
    assert sorted(path.name for path in folder.glob("[!.]*")) == NAMES
    assert ".tau: τ_eff from" in repr(analysis)


def test_an_interrupted_run_repeats_nothing(spectra, finished, tmp_path, monkeypatch):
    read, extract, append = [], one_pass._extract, Journal.append

    def interrupt(*given, **options):
        raise KeyboardInterrupt

    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    monkeypatch.setattr(one_pass, "_extract", lambda *given: read.extend(given[-1]) or extract(*given))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Journal, "append", lambda self, item: interrupt() if len(self) == 2 else append(self, item))
        lya.analyse_survey(spectra, tmp_path)
    assert not list(tmp_path.glob("*.fits"))

    read.clear()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(whole_survey, "p1d_qmle", interrupt)
        lya.analyse_survey(spectra, tmp_path)
    assert [spectrum.id for spectrum in read] == spectra.ids[16:]

    read.clear()
    monkeypatch.setattr(whole_survey, "p1d_fft", interrupt)
    assert_same(lya.analyse_survey(spectra, tmp_path), finished[1])
    assert not read


def test_a_folder_serves_one_analysis(spectra, finished, tmp_path):
    folder, _ = finished
    before = {path: path.read_bytes() for path in folder.glob("*.fits")}
    fainter = spectra.mapped(lambda spectrum: replace(spectrum, flux=spectrum.flux / 2))
    for other in ({"spectra": spectra[1:]}, {"spectra": fainter}, {"spectra": spectra, "masks": "DESI"}):
        with pytest.raises(lya.LyaError, match="holds the analysis of other spectra"):
            lya.analyse_survey(folder=folder, **other)
    with FileLock(folder / ".lock"), pytest.raises(lya.LyaError, match="in use by another run"):
        lya.analyse_survey(spectra, folder)
    assert {path: path.read_bytes() for path in folder.glob("*.fits")} == before

    (tmp_path / "tau.fits").write_text("mine")
    with pytest.raises(lya.LyaError, match="not empty"):
        lya.analyse_survey(spectra, tmp_path)
