import json
import shutil

import numpy as np
from astropy.io import fits
from astropy.table import Table
from flat_spectra import WAVE, flat

import lyatoolkit as lya
from lyatoolkit.core.storage import header_settings


def test_a_flagged_spike_survives_export_and_affects_nothing(tmp_path):
    results = []
    for height in (0, 1e4):
        spectrum = flat()
        spectrum.flux[1000:1030] += height
        queue = lya.FitQueue([spectrum], tmp_path / f"{height}")
        queue.current.mask(1329.5, 1333.5)
        queue.current.add_knot(1329.3)
        (path,) = queue.export(tmp_path / "out")
        table, library = Table.read(path, "SPECTRUM"), lya.build_library(queue)
        assert set(table["MASK"][1000:1030]) == {2}
        assert not lya.read_spectrum(path).good[1000:1030].any()
        results.append([table["CONTINUUM"], table["CONTINUUM_ERROR"], library.flux, library.continuum])
    for clean, spiked in zip(*results, strict=True):
        np.testing.assert_array_equal(clean, spiked)


def test_linetools_files_and_spectra_make_the_round_trip(reopen, tmp_path):
    editor = reopen().current
    editor.mask(1300, 1301)
    editor.continuum.save(tmp_path / "knots.jsn")
    assert json.loads((tmp_path / "knots.jsn").read_text()) == editor.knots.tolist()
    np.testing.assert_array_equal(lya.KnotContinuum.load(tmp_path / "knots.jsn").knots, editor.knots)
    theirs = lya.to_xspectrum1d(editor.spectrum, editor.continuum)
    np.testing.assert_allclose(theirs.co, editor.continuum(WAVE), 1e-6)
    theirs.normed = True
    spectrum, continuum = lya.from_xspectrum1d(theirs)
    np.testing.assert_allclose([spectrum.flux, spectrum.ivar], [editor.spectrum.flux, editor.spectrum.ivar], 1e-6)
    assert (spectrum.z, continuum.knots.tolist()) == (0.15, editor.knots.tolist())


def test_an_export_says_where_it_came_from(reopen, tmp_path):
    queue = reopen(flat("Å", meta={"blinding": "desi_y3", "file": "visit.fits"}))
    queue.current.mask(1300, 1301)
    queue.current.add_knot(1350)
    queue.current.set_note("réglé")
    header = fits.getheader(*queue.export(tmp_path / "out"))
    saved = header_settings(header)
    assert header["BLINDING"] == saved["blinding"] == "desi_y3"
    assert (saved["inputs"], saved["version"]) == (["visit.fits"], lya.__version__)
    assert (saved["model"], saved["masks"]) == ("continua through edited knots", ["ranges painted in 1 object"])
    assert (saved["id"], saved["note"], saved["masked_ranges"]) == ("Å", "réglé", [[1300, 1301]])


def test_labels_survive_a_visit_to_linetools():
    spectrum, _ = lya.from_xspectrum1d(lya.to_xspectrum1d(flat(meta={"blinding": "desi_y3", "simulated": True})))
    assert (spectrum.simulated, spectrum.labels["blinding"]) == (True, "desi_y3")


def test_a_second_export_removes_a_rejected_objects_file_and_no_other(reopen, tmp_path):
    (other,) = reopen(flat("other")).export(tmp_path / "out")
    queue = reopen()
    first, second = queue.export(tmp_path / "out")
    queue.editor("A").set_state("rejected")
    assert queue.export(tmp_path / "out") == [second]
    assert (first.exists(), other.exists()) == (False, True)


def test_one_archive_holds_everything(reopen, tmp_path):
    queue = reopen(flat("=A"), flat("B"))
    queue.editor("=A").add_knot(1350, 2.2)
    queue.editor("B").set_state("rejected")
    lya.export_all(queue, tmp_path / "all.zip")
    shutil.unpack_archive(tmp_path / "all.zip", folder := tmp_path / "all")
    (spectrum,), (knots,) = (folder / "spectra").iterdir(), (folder / "knots").iterdir()
    assert Table.read(spectrum, "KNOTS")["FLUX"].max() == lya.KnotContinuum.load(knots)(1350) == 2.2
    assert lya.ContinuumLibrary.load(folder / "cos_library.fits").ids == ["=A"]
    assert Table.read(folder / "objects.csv")["name", "state"].as_array().tolist() == [
        ("'=A", "edited"),
        ("B", "rejected"),
    ]
    assert lya.FitQueue([], tmp_path / "new").restore((folder / "continuum-fits.json").read_bytes()) == 2
