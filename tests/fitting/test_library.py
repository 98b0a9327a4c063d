import shutil
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from flat_spectra import WAVE, flat

import lyatoolkit as lya
from lyatoolkit.continuum.restframe import REST_WAVE
from lyatoolkit.fitting.library import extend_bluewards
from lyatoolkit.physics import dust


def test_the_library_is_dereddened_normalised_and_honest_about_what_is_missing(reopen, tmp_path):
    dusty = flat("dusty", ebv=0.1)
    dusty = replace(dusty, flux=dusty.flux * dust.dust_transmission(WAVE, 0.1))
    queue = reopen(dusty, flat("plain"), flat("rejected"), flat("bal"), flat("short", 0.3))
    queue.editor("rejected").set_state("rejected")
    queue.editor("bal").set_flags(bal=True)
    lya.build_library(queue).save(tmp_path / "library.fits")
    library = lya.ContinuumLibrary.load(tmp_path / "library.fits")
    assert [item.id for item in library.dropped] == ["rejected", "bal", "short"]
    assert list(library.objects["dereddened"]) == [True, False]
    np.testing.assert_allclose(library.continuum[library.covered & (REST_WAVE > 1080)], 1, atol=0.03)
    assert not library.ivar[~library.covered].any()
    assert np.isfinite(library.continuum[:, REST_WAVE < 1300]).all()
    assert np.isnan(library.continuum[:, REST_WAVE > 1310]).all()


def test_dustmaps_is_used_where_the_user_has_it(reopen, monkeypatch):
    monkeypatch.setitem(sys.modules, "dustmaps.sfd", SimpleNamespace(SFDQuery=lambda: lambda where: where.ra.deg / 100))
    monkeypatch.setattr(dust, "_full_map", dust._full_map.__wrapped__)
    library = lya.build_library(reopen(flat("map", meta={"ra": 10, "dec": 0}), flat("given", ebv=0.1)))
    np.testing.assert_allclose(*library.continuum)


def test_the_mean_meets_the_fit_without_changing_any_measured_point():
    first, mean = 50, 3 * REST_WAVE**-2.0
    fitted = np.where(np.arange(699) < first, np.nan, 1 + 0.01 * np.arange(699))
    extended = extend_bluewards(fitted, first, mean)
    scaled = mean * fitted[first : first + 13].sum() / mean[first : first + 13].sum()
    np.testing.assert_array_equal(extended[first:], fitted[first:])
    np.testing.assert_allclose(extended[: first - 12], scaled[: first - 12])
    assert abs(scaled[first] / fitted[first] - 1) > 0.04
    assert extended[first - 1] == pytest.approx(fitted[first], rel=0.01)


def test_it_counts_what_nobody_has_looked_at_and_names_the_work_that_it_leaves_out(reopen):
    queue = reopen(
        flat("A"), flat("B"), flat("C"), flat("gone"), flat("far", 0.3), flat("mock", meta={"simulated": True})
    )
    for id in ("A", "gone", "far", "mock"):
        queue.editor(id).set_state("accepted")
    with pytest.warns(UserWarning, match=r"2 left out.*far \(does not reach rest 1280 Å\), gone \(not among the"):
        library = lya.build_library(reopen(flat("A"), flat("B"), flat("C"), flat("far", 0.3)))
    assert "2 that nobody has looked at" in repr(library)
    assert "gone (not among the spectra)" in repr(library)


def test_it_says_where_it_came_from_also_as_a_part_and_from_a_file(reopen, tmp_path):
    queue = reopen(flat("A", meta={"blinding": "desi_y3"}), flat("B"), flat("C"))
    untouched = lya.build_library(queue).settings
    assert (untouched["model"], untouched["masks"]) == ("continua through automatic knots", [])
    queue.editor("A").mask(1300, 1301)
    queue.editor("B").mask(1300, 1301)
    queue.editor("C").add_knot(1350)

    library = lya.build_library(queue)
    assert library.settings["model"] == "continua through automatic and edited knots"
    assert library.settings["masks"] == ["ranges painted in 2 objects"]
    assert library.settings["inputs"][:-1] == queue.spectra.settings["inputs"]
    assert library.settings["inputs"] != untouched["inputs"]
    library.without("A").save(tmp_path / "library.fits")
    loaded = lya.ContinuumLibrary.load(tmp_path / "library.fits")
    assert loaded.settings == library.settings
    assert "blinding: desi_y3" in repr(loaded)
    assert lya.build_library(list(queue)).settings["blinding"] == "desi_y3"


def test_a_file_without_settings_gets_what_its_objects_say(data, tmp_path):
    library = lya.ContinuumLibrary.load(shutil.copy(data / "released/1b6a1cb/cos_library.fits", tmp_path))
    assert (library.settings["version"], library.settings["blinding"]) == ("0.1.0", None)
    assert "knots" in library.settings["model"]


def test_one_id_is_not_read_letter_by_letter(library):
    rest = library.without("MRK876")
    assert set(library.ids) - set(rest.ids) == {"MRK876"}
    assert rest.without(np.array(["MRK876"])).dropped == rest.dropped
