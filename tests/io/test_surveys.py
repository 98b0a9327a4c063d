"""Files in a survey's shape: many other targets, of which only the wanted rows and arms are read."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st
from support import write_coadd

import lyatoolkit as lya
from lyatoolkit.core import fitsfile
from lyatoolkit.core.fits_extension import Extension
from lyatoolkit.core.sample import BATCH_SIZE
from lyatoolkit.io.index import batch_starts


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """The furthest forests reach into the second arm."""
    folder = tmp_path_factory.mktemp("survey")
    lya.mock_survey(like=Table({"Z": np.linspace(2.4, 4.4, 12), "R_MAG": np.full(12, 19)})).write(folder)
    return folder


def test_each_unlisted_target_is_dropped_once(tmp_path):
    ids = [50, 7, 31, 7, 12, 50]  # two of them have two exposures
    write_coadd(tmp_path / "spectra-1.fits", ids)
    spectra = lya.read_spectra(tmp_path, Table({"TARGETID": [12, 7, 99], "Z": [2.1, 2.2, 2.3]}))
    assert [(one.id, one.z, one.ivar[0]) for one in spectra] == [(7, 2.2, 2), (12, 2.1, 1)]
    assert spectra.dropped == [(50, "not in the catalogue"), (31, "not in the catalogue")]
    with pytest.raises(lya.LyaError, match=r"4 × not in the catalogue \(e.g. 50\)"):
        lya.read_spectra(tmp_path, Table({"TARGETID": [99], "Z": [2.3]}))


def test_a_step_reads_only_the_matrices_that_it_needs(written, monkeypatch, lycan):
    read, rows = [], Extension.rows

    def noted(self, wanted, within=None):
        if self.name.endswith("RESOLUTION") and within is None:
            read.extend(self.name[0] * len(wanted))
        return rows(self, wanted, within)

    monkeypatch.setattr(Extension, "rows", noted)
    spectra = lya.read_spectra(written / "healpix", written / "zcat.fits")[1:]
    lya.measure_tau_eff(spectra, lycan.predict(spectra), z_edges=[2.0, 4.2], resamplings=10)
    assert not read
    lya.extract_deltas(spectra)
    assert [read.count(arm) for arm in "BRZ"] == [11, 3, 0]


@pytest.mark.parametrize("trouble", [None, "invalid pixel", "offset arm", "exposures"])
def test_forests_are_those_of_whole_spectra(written, trouble, tmp_path):
    with fits.open(next(written.rglob("coadd-*"))) as hdus:
        if trouble == "invalid pixel":
            hdus["Z_FLUX"].data[0, 5] = np.nan
        elif trouble == "offset arm":
            hdus["R_WAVELENGTH"].data += 0.3
        elif trouble == "exposures":
            hdus["FIBERMAP"].data["TARGETID"][0] = hdus["FIBERMAP"].data["TARGETID"][-1]
        hdus.writeto(tmp_path / "coadd.fits")
    spectra = lya.read_spectra(tmp_path, written / "zcat.fits")
    for lean, whole in zip(lya.extract_deltas(spectra), lya.extract_deltas(list(spectra)), strict=True):
        np.testing.assert_array_equal(lean.delta, whole.delta)
        np.testing.assert_array_equal(lean.resolution.rows, whole.resolution.rows)
        assert lean.resolution.known().all()


def test_a_users_change_sees_the_whole_resolution(written, lycan):
    def checked(spectrum):
        assert spectrum.resolution.known().all()
        return spectrum

    assert len(lycan.predict(lya.read_spectra(written / "healpix", written / "zcat.fits").mapped(checked))) == 12


def test_a_compressed_coadd_too_large_for_memory(written, tmp_path, monkeypatch):
    plain = next(written.rglob("coadd-*"))
    with fits.open(plain) as hdus:
        hdus[:8].writeto(tmp_path / "coadd.fits.gz")
    monkeypatch.setattr(fitsfile, "UNPACKED_IN_MEMORY", 1000)
    np.testing.assert_array_equal(lya.read_spectra(tmp_path)[3].flux[:2000], lya.read_spectra(plain)[3].flux[:2000])


@given(st.lists(st.sampled_from([1, 2, 30, 64, 65, 200]), max_size=12))
def test_batches_split_only_the_files_that_are_too_large_for_one(sizes):
    files = [Path(str(number)) for number, size in enumerate(sizes) for _ in range(size)]
    starts = batch_starts([[SimpleNamespace(file=SimpleNamespace(path=path))] for path in files])
    lengths = np.diff([*starts, len(files)])
    assert lengths.sum() == len(files)
    assert np.all((lengths > 0) & (lengths <= BATCH_SIZE))
    assert all(files[start] != files[start - 1] or files.count(files[start]) > BATCH_SIZE for start in starts[1:])
