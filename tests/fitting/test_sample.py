import os
import shutil

import pytest
from astropy.io import fits
from flat_spectra import grating
from support import write_sdss

import lyatoolkit as lya
from lyatoolkit import earlier


@pytest.fixture
def sitting(tmp_path):
    def begin(files=None, catalog=None):
        sample = lya.CosSample(files, catalog, tmp_path / "cos_uploads")
        return sample, lya.FitQueue(sample, tmp_path / "cos_fits")

    return begin


def upload(sample, **files):
    for name, content in files.items():
        is_text = isinstance(content, str)
        sample.add_upload(f"{name}.csv" if is_text else f"{name}.fits", content.encode() if is_text else content)
    sample.refresh()


def redshifts(sample):
    return {spectrum.id: spectrum.z for spectrum in sample.given}


NEAR, FAR = grating("Q-1", 1150, 1700), grating("Q-2", 1150, 1700)


@pytest.mark.parametrize("let_in", [lambda s: s.set_cuts(lya.CosCuts(max_z=0.3)), lambda s: s.set_fit_all(True)])
def test_an_object_that_was_let_in_stays_in_and_is_named_when_it_is_cut_again(sitting, tmp_path, let_in):
    sample, queue = sitting()
    upload(sample, near=NEAR, far=FAR, objects="name,z\nQ-1,0.1\nQ-2,0.25")
    assert lya.build_library(queue).ids == ["Q-1"]
    let_in(sample)
    queue.editor("Q-2").set_state("accepted")

    sample, queue = sitting()
    assert lya.build_library(queue).ids == ["Q-1", "Q-2"]
    assert set(earlier.cos_library(tmp_path, files=sample.folder).ids) == {"Q-1", "Q-2"}
    sample.set_cuts(lya.CosCuts())
    sample.set_fit_all(False)
    with pytest.warns(UserWarning, match=r"Q-2 \(outside the cuts: z ≥ 0.2\)"):
        assert lya.build_library(queue).ids == ["Q-1"]
    assert queue.states() == ["automatic", "accepted"]


def test_a_typed_redshift_reaches_the_cuts_and_undo_takes_it_back(sitting):
    sample, queue = sitting()
    upload(sample, near=NEAR, far=FAR, objects="name,z\nQ-1,0.1")
    queue.refresh()
    queue.editor("Q-2").set_redshift(0.25)
    queue.refresh()
    assert queue.outside == {"Q-2": "z ≥ 0.2"}
    assert lya.CosSample(None, None, sample.folder).selection.verdicts == ["", "z ≥ 0.2"]
    queue.undo()
    queue.refresh()
    assert sample.selection.verdicts == ["", "no redshift"]


def test_every_catalogue_counts_and_the_latest_wins_even_in_a_copy(sitting, tmp_path):
    (tmp_path / "named").mkdir()
    for name in ("N-1", "unlisted"):
        (tmp_path / f"named/{name}.fits").write_bytes(grating(name, 1150, 1700))
    (tmp_path / "named.csv").write_text("name,z,E(B-V)\nN-1,0.05,0.02")
    sample, _ = sitting(tmp_path / "named", tmp_path / "named.csv")
    upload(sample, near=NEAR, far=FAR, b="name,z\nQ-1,0.1\nN-1,0.06")
    assert redshifts(sample) == {"N-1": 0.06, "Q-1": 0.1, "Q-2": None}
    upload(sample, a="name,z\nQ-2,0.12\nN-1,0.07")
    assert redshifts(sample) == {"N-1": 0.07, "Q-1": 0.1, "Q-2": 0.12}
    assert sample.given.find("N-1").ebv == 0.02

    copy = shutil.copytree(sample.folder, tmp_path / "copy")
    os.utime(copy / "a.csv", (0, 0))
    assert redshifts(lya.CosSample(tmp_path / "named", None, copy))["N-1"] == 0.07
    sample.remove_upload("a.csv")
    assert redshifts(sample)["N-1"] == 0.06
    assert [path.name for path in sample.folder.glob("set-aside/*/*")] == ["a.csv"]


def test_a_catalogue_joins_files_and_each_upload_says_what_it_is(sitting):
    sample, _ = sitting()
    objects = "file,name,z,E(B-V)\na.fits,Q 1,0.1,0.02\nb.fits,Q 1,0.1,0.02"
    upload(sample, a=grating("one", 1150, 1400), b=grating("other", 1400, 1700), objects=objects, bad="name,mag\nQ,17")
    (spectrum,) = sample.given
    assert (spectrum.id, spectrum.z, spectrum.ebv, spectrum.wave[-1] > 1699) == ("Q 1", 0.1, 0.02, True)
    assert list(sample.roles.values())[:3] == ["a spectrum", "a spectrum", "a catalogue"]
    assert "redshift" in sample.roles["bad.csv"]


def test_an_upload_stays_in_its_folder_and_never_replaces_another_or_the_choices(sitting):
    sample, _ = sitting()
    files = [("a.txt", b"abcd"), ("a.txt", b"abcd"), ("../a.txt", b"efgh"), ("sample.json", b"{}")]
    names = [sample.add_upload(*file).relative_to(sample.folder).as_posix() for file in files]
    assert names == ["a.txt", "a.txt", "2_a.txt", "2_sample.json"]
    assert (sample.folder / "a.txt").read_bytes() == b"abcd"


@pytest.mark.parametrize("catalogue", ["name,z\nq 1,0.1", "file,name,z\nnear.fits,Something else,0.1"])
def test_a_fit_follows_its_object_to_another_name_and_back(sitting, tmp_path, catalogue):
    sample, queue = sitting()
    upload(sample, near=NEAR, first="name,z\nQ-1,0.1")
    queue.refresh()
    queue.current.add_knot(1400.5, 2.5)
    queue.current.set_state("accepted")
    queue.export(tmp_path / "out")
    for change in (lambda: upload(sample, second=catalogue), lambda: sample.remove_upload("second.csv")):
        before = queue.current.fit.id
        change()
        assert queue.states() == ["accepted"]
        assert queue.current.fit.id != before
        assert (queue.current.continuum(1400.5), queue.current.fit.look_again, queue.absent()) == (2.5, "", [])
        assert queue.export(tmp_path / "out") == list((tmp_path / "out").iterdir())


def test_a_download_brings_the_cuts_to_a_new_folder(sitting, tmp_path):
    sample, queue = sitting()
    sample.set_cuts(lya.CosCuts(max_z=0.3))
    for chosen, expected in ((False, 0.3), (True, 0.2)):
        elsewhere = lya.CosSample(None, None, tmp_path / f"{chosen}")
        if chosen:
            elsewhere.set_fit_all(False)
        lya.FitQueue(elsewhere, tmp_path / "new").restore(queue.download())
        assert elsewhere.cuts.max_z == expected


def test_damaged_choices_are_set_aside_and_newer_ones_left_alone(sitting):
    sample, _ = sitting()
    sample.set_fit_all(True)
    path = sample.folder / "sample.json"
    path.write_text(path.read_text().replace('"version": 1', '"version": 2'))
    with pytest.raises(lya.LyaError, match="newer lyatoolkit"):
        sitting()
    path.write_text("{")
    assert "damaged" in sitting()[0].notices[0]


def test_a_download_finds_its_objects_under_new_names(sitting):
    sample, queue = sitting()
    upload(sample, near=NEAR, first="name,z\nQ-1,0.1")
    queue.refresh()
    queue.current.set_state("accepted")
    download = queue.download()
    upload(sample, second="name,z\nq 1,0.1")
    queue.refresh()
    queue.current.set_state("rejected")
    assert (queue.would_replace(download), queue.restore(download, replace=False)) == (["q 1"], 0)
    sample.remove_upload("second.csv")
    assert (queue.states(), len(queue.all_fits())) == (["rejected"], 1)


def test_a_surveys_spectrum_is_no_catalogue_and_an_empty_library_names_the_cuts(sitting, tmp_path):
    sample, queue = sitting()
    upload(sample, boss=write_sdss(tmp_path / "spec.fits").read_bytes())
    assert (sample.roles, redshifts(sample)) == ({"boss.fits": "a spectrum"}, {7: 2.5})
    with pytest.raises(lya.LyaError, match="7: z ≥ 0"):
        lya.build_library(queue)


def test_overlapping_parts_of_one_archive_product_are_joined_and_each_photon_counts_once(sitting, data, tmp_path):
    path = data / "uv/cos_danforth2016/spectra/mrk876_spec.fits"
    sample, _ = sitting()
    for name, low, high in (("blue", 0, 1450), ("red", 1410, 9999)):
        with fits.open(path) as hdus:
            hdus[1].data = hdus[1].data[(hdus[1].data["WAVE"] > low) & (hdus[1].data["WAVE"] < high)]
            hdus.writeto(tmp_path / f"{name}.fits")
        upload(sample, **{name: (tmp_path / f"{name}.fits").read_bytes()})
    (joined,), whole = sample.given, lya.read_spectrum(path)
    for low, high in ((1415, 1445), (1500, 1790)):
        assert joined.snr(low, high) == pytest.approx(whole.snr(low, high), rel=0.05)
