import shutil
import tempfile
from pathlib import Path

import pytest
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st
from support import assert_wrong_arguments_are_named

import lyatoolkit as lya
from lyatoolkit import earlier
from lyatoolkit.earlier import sources


def result(value):
    return Table({"value": [value]})


def value_in(path):
    return Table.read(path)["value"][0]


def states(folder):
    return dict(earlier.Analysis(folder).table.iterrows("file", "state"))


@pytest.fixture
def spectra(tmp_path):
    (tmp_path / "spectra").mkdir()
    for name in "ab":
        (tmp_path / f"spectra/{name}.txt").write_text(name)
    return tmp_path / "spectra"


@given(st.lists(st.integers(0, 3) | st.just("back"), max_size=8))
def test_whatever_is_saved_or_brought_back_nothing_is_lost_and_no_former_result_is_kept_twice(steps):
    with tempfile.TemporaryDirectory() as name:
        folder, saved = Path(name), []
        for step in steps:
            formers = sorted(folder.glob("former/*"))
            if step != "back":
                earlier.Analysis(folder).keep("a.fits", result(step))
                saved.append(step)
            elif formers:
                saved.append(value_in(formers[0]))
                earlier.Analysis(folder).bring_back(formers[0])
        former = [value_in(path) for path in folder.glob("former/*")]
        present = [value_in(path) for path in folder.glob("*.fits")]
        assert present == saved[-1:]
        assert {*present, *former} == set(saved)
        assert len(former) == len(set(former))


def test_it_says_what_it_wrote_and_a_failure_leaves_the_last_result(tmp_path, capsys):
    analysis = earlier.Analysis(tmp_path)
    for value in (1, 1, 2):
        analysis.keep("a.fits", result(value))
    first, same, other = capsys.readouterr().out.splitlines()
    assert first.startswith(f"Wrote {tmp_path / 'a.fits'}")
    assert "already holds this" in same
    assert str(next(tmp_path.glob("former/a.*.fits"))) in other
    with pytest.raises(ZeroDivisionError):
        analysis.keep("a.fits", result(3), write=lambda path: path.write_text("half") // 0)
    assert value_in(tmp_path / "a.fits") == 2
    assert not list(tmp_path.glob(".new*"))


def test_a_first_look_replaces_only_another(tmp_path):
    analysis = earlier.Analysis(tmp_path)
    for value, first_look in ((1, True), (2, True), (3, False), (4, True)):
        analysis.keep("tau.fits", result(value), first_look=first_look)
    assert {path.name: value_in(path) for path in tmp_path.glob("*.fits")} == {"tau.fits": 3, "quickstart_tau.fits": 4}


CHANGES = {
    "edited": lambda folder: (folder / "a.txt").write_text("c"),
    "added": lambda folder: (folder / "c.txt").write_text("c"),
    "removed": lambda folder: (folder / "a.txt").unlink(),
    "renamed": lambda folder: (folder / "a.txt").rename(folder / "a2.txt"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_of_the_inputs_reaches_all_that_descends_from_them(tmp_path, spectra, change, capsys):
    folder = tmp_path / "results"
    earlier.Analysis(folder, files=spectra).keep("first.fits", result(1))
    later = earlier.Analysis(folder)
    later.take("first.fits")
    assert f"made from files ({spectra})" in capsys.readouterr().out
    later.keep("second.fits", result(2))
    assert set(states(folder).values()) == {"up to date"}

    CHANGES[change](spectra)
    assert states(folder)["second.fits"] == "out of date: an earlier result (first.fits) is out of date"
    with pytest.raises(lya.LyaError, match=r"first.fits is out of date: files .* changed. Do it again."):
        later.take("first.fits", remedy="Do it again.")


def test_touching_moving_or_losing_the_inputs_outdates_nothing(tmp_path, spectra):
    analysis = earlier.Analysis(tmp_path / "results", files=spectra)
    analysis.keep("choice.fits", result(0))
    analysis.keep("a.fits", result(1), decisions=tmp_path / "results/choice.fits")
    (spectra / "a.txt").write_text("a")
    moved = shutil.copytree(tmp_path / "results", tmp_path / "moved", copy_function=shutil.copyfile)
    assert states(moved)["a.fits"] == "up to date"
    shutil.rmtree(spectra)
    assert states(moved)["a.fits"] == "up to date"
    (moved / "choice.fits").unlink()
    assert states(moved)["a.fits"].startswith("out of date: decisions")


def test_inputs_too_large_to_read_go_by_their_sizes_and_dates(spectra, monkeypatch):
    monkeypatch.setattr(sources, "MOST_BYTES_READ", 1)
    monkeypatch.setattr(sources, "_checksum", None)
    before = sources.signature([spectra], spectra / "results")
    (spectra / "a.txt").write_text("longer")
    assert sources.signature([spectra], spectra / "results") != before


def test_a_result_that_did_without_an_earlier_one_is_outdated_by_it(tmp_path):
    later = earlier.Analysis(tmp_path)
    assert later.take("first.fits") is None
    later.keep("second.fits", result(2))
    earlier.Analysis(tmp_path).keep("first.fits", result(1))
    assert states(tmp_path)["second.fits"].startswith("out of date")


def test_what_is_brought_back_is_used_until_its_inputs_change_again(tmp_path, spectra):
    folder = tmp_path / "results"
    for value in (1, 2):
        (spectra / "a.txt").write_text(str(value))
        earlier.Analysis(folder, files=spectra).keep("a.fits", result(value))
    earlier.Analysis(folder).bring_back(list(states(folder))[-1])
    assert value_in(earlier.Analysis(folder).take("a.fits", remedy="")) == 1
    (spectra / "a.txt").write_text("3")
    assert states(folder)["a.fits"].startswith("out of date")


@pytest.mark.parametrize("damage", ["overwritten", "record"])
def test_a_file_without_a_record_is_used_and_said_to_have_none(tmp_path, damage, capsys):
    earlier.Analysis(tmp_path).keep("a.fits", result(1))
    if damage == "record":
        next(tmp_path.glob("records/*")).write_text("[")
    else:
        result(2).write(tmp_path / "a.fits", overwrite=True)
    assert earlier.Analysis(tmp_path).take("a.fits", remedy="") == tmp_path / "a.fits"
    assert "It has no record" in capsys.readouterr().out


def test_every_parameter_is_used_or_refused(tmp_path, spectra):
    table = spectra / "a.txt"
    refused = {
        "catalog is given, but not the spectra": {"catalog": table, "delta_files": table},
        "dla_catalog is given, but not": {"dla_catalog": table, "delta_files": None},
        "missing.fits. Check bal_catalog": {"files": spectra, "bal_catalog": tmp_path / "missing.fits"},
        "both given": {"files": spectra, "delta_files": table},
        "put list": {"files": spectra.glob("*")},
    }
    for message, inputs in refused.items():
        with pytest.raises(lya.LyaError, match=message):
            earlier.Analysis(tmp_path, **inputs)
    with pytest.raises(lya.LyaError, match="COS catalog is given"):
        earlier.cos_library(tmp_path, None, table)
    (tmp_path / "deltas.fits").touch()
    assert earlier.Analysis(tmp_path, "Quick", dla_catalog=table, delta_files=None).sized(1, 2) == 1


def test_wrong_arguments_are_named(tmp_path):
    analysis = earlier.Analysis(tmp_path)
    assert_wrong_arguments_are_named(earlier.Analysis, output=tmp_path)
    assert_wrong_arguments_are_named(analysis.keep, name="a.fits", result=result(1))
    assert_wrong_arguments_are_named(analysis.take, name="a.fits")
    assert_wrong_arguments_are_named(analysis.bring_back)


def test_equal_results_under_two_names_have_a_record_each(tmp_path, spectra):
    folder = tmp_path / "results"
    earlier.Analysis(folder, files=spectra).keep("a.fits", result(1))
    earlier.Analysis(folder).keep("b.fits", result(1))
    CHANGES["edited"](spectra)
    assert [state.split(":")[0] for state in states(folder).values()] == ["out of date", "up to date"]


def test_saving_says_when_the_inputs_have_changed_meanwhile(tmp_path, spectra, capsys):
    analysis = earlier.Analysis(tmp_path / "results", files=spectra)
    CHANGES["edited"](spectra)
    analysis.keep("a.fits", result(1))
    assert "out of date already: files" in capsys.readouterr().out


def test_a_result_that_is_left_over_from_other_spectra_masks_or_continua_is_refused(tmp_path, lycan):
    spectra, others = lya.mock_survey(20), lya.mock_survey(20, seed=1)
    continua = lycan.predict(spectra)
    deltas = lya.extract_deltas(spectra, continua)
    dlas = lya.Masks(dlas=Table({"TARGETID": [1], "Z_DLA": [2.2], "NHI": [21.0]}))
    analysis = earlier.Analysis(tmp_path)
    for other in (others, dlas, lya.LyCAN.pretrained("paper").predict(spectra)):
        with pytest.raises(lya.LyaError, match="run the cells above it again"):
            analysis.keep("deltas.fits", deltas, of=other)
    assert not list(tmp_path.glob("*.fits"))
    analysis.keep("deltas.fits", deltas, of=[spectra, continua, lya.Masks(), None])


def test_results_that_are_saved_among_the_spectra_do_not_outdate_themselves(spectra):
    earlier.Analysis(spectra / "results", files=spectra).keep("a.fits", result(1))
    assert states(spectra / "results") == {"a.fits": "up to date"}
