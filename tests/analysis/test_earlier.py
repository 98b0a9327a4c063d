from dataclasses import replace

import pytest
from support import assert_wrong_arguments_are_named

import lyatoolkit as lya
from lyatoolkit import earlier


def test_wrong_arguments_are_named(tmp_path, library):
    assert_wrong_arguments_are_named(earlier.result_path, output=tmp_path, name="a.fits", simulated=True)
    assert_wrong_arguments_are_named(earlier.saved, output=tmp_path, name="a.fits")
    assert_wrong_arguments_are_named(earlier.cos_library, output=tmp_path)
    assert_wrong_arguments_are_named(earlier.without_outliers, library=library, output=tmp_path)
    assert_wrong_arguments_are_named(earlier.deltas, output=tmp_path, files=None, n=10)
    assert_wrong_arguments_are_named(earlier.training_set, output=tmp_path, n=10)


def test_a_real_result_is_found_before_a_simulated_one_also_under_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert earlier.saved("~", "a.fits") is None
    for name in ("simulated_a.fits", "a.fits"):
        (tmp_path / name).touch()
        assert earlier.saved("~", "a.fits") == tmp_path / name


def test_deltas_come_from_the_files_named_else_the_saved_ones_else_mocks(tmp_path):
    made = earlier.deltas(tmp_path, None, 1e1)
    assert len(made) + len(made.dropped) == 10
    made[:2].save(tmp_path / "simulated_deltas.fits")
    made[:3].save(tmp_path / "mine.fits")
    assert len(earlier.deltas(tmp_path, None, 10)) == 2
    assert len(earlier.deltas(tmp_path, tmp_path.glob("mine.*"), 10)) == 3
    with pytest.raises(lya.LyaError, match="missing"):
        earlier.deltas(tmp_path, tmp_path / "missing.fits", 10)


def test_objects_added_later_are_judged_too_or_else_left_out(tmp_path, library, survey):
    path, added = tmp_path / "outliers.json", library.ids[:12]
    search = lya.OutlierSearch(library.without(added), survey, path, components=3, classes=1, threshold=0)
    search.override(library.ids[-1], keep=False)
    assert earlier.without_outliers(library, tmp_path).ids == library.ids[12:-1]

    search.set(threshold=0.01)
    survey.save(tmp_path / "simulated_outlier_reference.fits")
    whole = lya.OutlierSearch(library, survey, components=3, classes=1).kept.ids
    assert 0 < len(set(whole) & set(added)) < len(added)
    assert earlier.without_outliers(library, tmp_path).ids == [id for id in whole if id != library.ids[-1]]
    verdicts = path.read_bytes()
    lya.OutlierSearch(library, survey, path)  # so looking at them in notebook 02 outdates nothing
    assert path.read_bytes() == verdicts


def test_verdicts_against_real_quasars_are_never_replaced_by_mocks_and_others_are_kept(tmp_path, library, survey):
    path, real = tmp_path / "outliers.json", lya.RedSides(survey.flux[:200], survey.ivar[:200], survey.z[:200])
    lya.OutlierSearch(library, survey, path, components=2, classes=1)
    against_mocks = path.read_bytes()
    assert "are kept as" in lya.OutlierSearch(library, real, path).notices[0]
    assert [former.read_bytes() for former in tmp_path.glob("former/*")] == [against_mocks]
    against_real = path.read_bytes()
    with pytest.raises(lya.LyaError, match="mocks must not replace"):
        lya.OutlierSearch(library, survey, path)
    assert path.read_bytes() == against_real


def test_training_data_honour_the_outliers_and_what_an_old_training_set_left_out(tmp_path, library, mix):
    outlier, left_out = library.ids[:2]
    lya.Decisions(outliers=[outlier]).save(tmp_path / "outliers.json")
    assert earlier.training_set(tmp_path, 20).ancestors == tuple(library.ids[1:])
    replace(mix[:10], ancestors=[id for id in library.ids if id != left_out]).save(tmp_path / "training_set.fits")
    assert earlier.training_library(tmp_path).ids == library.ids[2:]


def test_a_model_is_shipped_kept_or_any_file(tmp_path, lycan):
    assert earlier.model(tmp_path, lycan) is lycan
    assert isinstance(earlier.model(tmp_path, "Paper").architecture, lya.PaperNetwork)
    lycan.save(tmp_path / "mine.fits")
    for name in ("mine", "mine.fits", tmp_path / "mine.fits"):
        assert earlier.model(tmp_path, name).source == "mine.fits"
    with pytest.raises(lya.LyaError, match="yours is neither here nor in"):
        earlier.model(tmp_path, "yours")


def test_a_training_set_that_is_brought_back_has_its_own_library_again(tmp_path, library):
    analysis = earlier.Analysis(tmp_path)
    for used in (library, library.without("Mrk 106")):
        analysis.keep("training_set.fits", lya.paper_mix(used, 20), of=used, simulated=False)
        analysis.keep("training_library.fits", used)
    assert set(library.ids) - set(earlier.training_library(tmp_path).ids) == {"MRK106"}
    analysis.bring_back(next(tmp_path.glob("former/training_set*")))
    assert earlier.training_library(tmp_path).ids == library.ids
    with pytest.raises(lya.LyaError, match="did you mean MRK106"):
        library.without("MRK1O6")
