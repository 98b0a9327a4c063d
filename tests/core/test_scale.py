"""What keeps a survey out of memory: drops in runs, and compressed scratch space."""

import gzip
import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lyatoolkit as lya
from lyatoolkit.core import spool
from lyatoolkit.core.drops import Drops
from lyatoolkit.core.errors import Dropped, tally
from lyatoolkit.core.storage import Stored

RUNS = st.lists(st.tuples(st.lists(st.integers(0, 2**62), max_size=4), st.sampled_from("ab"), st.booleans()))


@given(RUNS)
def test_drops_read_as_a_list_does(runs):
    drops, plain = Drops(), []
    for ids, reason, as_array in runs:
        drops.add(np.array(ids, np.int64) if as_array else ids, reason)
        plain += [Dropped(id, reason) for id in ids]
    assert drops == plain
    assert drops != [*plain, Dropped(0, "c")]
    assert [drops[place] for place in range(-len(plain), len(plain))] == drops + plain == plain + drops
    assert drops[1::2] == plain[1::2]
    assert (repr(drops), tally(drops)) == (repr(plain), tally(plain))
    assert all(type(item.id) is int for item in drops)


@pytest.mark.parametrize("dtype", ["f4", "f8", ">f8", "i8", "?", "U3", [("a", "f4"), ("b", "i2")]])
def test_a_compressed_spool_loses_nothing(dtype, monkeypatch):
    monkeypatch.setattr(spool, "IN_MEMORY_BYTES", 1)
    array = (100 * np.random.default_rng(0).normal(size=(300, 11))).astype(dtype)
    item = [array, array.T, array[::2], array[:0], "text"]
    for found in spool.Spool([item, item]):
        assert pickle.dumps([np.asarray(one).tolist() for one in found]) == pickle.dumps(
            [np.asarray(one).tolist() for one in item]
        )
        assert found[0].dtype == array.dtype
        assert found[0].flags.writeable


def test_a_real_desi_forest_takes_under_30_kb_of_scratch_space(data, monkeypatch):
    monkeypatch.setattr(spool, "IN_MEMORY_BYTES", 1)
    sizes = []
    append = spool.Spool.append

    def measured(self, item):
        append(self, item)
        if len(self) > 1:  # the first is not compressed
            sizes.append(self._file.tell() - self._starts[-1])

    spectra = lya.read_spectra(data / "survey" / "desi_edr_coadds" / "coadd-sv3-dark-9144.fits")
    quasars = spectra.mapped(lambda spectrum: replace(spectrum, z=2.6))  # whose forests are longer than most
    monkeypatch.setattr(spool.Spool, "append", measured)
    deltas = lya.extract_deltas(quasars.rebatched(range(len(quasars))), min_forest_snr=-9, min_red_snr=-9)
    assert len(deltas) > 1
    assert sum(sizes) / (len(sizes) / 2) < 30_000  # its pixels and its resolution each have a spool


def test_many_drops_are_saved_with_any_result(tmp_path):
    dropped = [Dropped(10**17 + number, "forest S/N below 0.3") for number in range(100_000)]
    dropped.append(Dropped('α "7", [8]', "redward of Lyα"))
    Stored("any", {}, dropped=dropped).write(tmp_path / "any.fits")
    assert Stored.read(tmp_path / "any.fits", "any").dropped == dropped

    deltas = lya.extract_deltas(lya.mock_survey(3, z_range=(2.6, 2.7), r_magnitude=19))
    deltas.dropped = dropped
    deltas.save(tmp_path / "deltas.fits.gz")
    assert lya.read_deltas(tmp_path / "deltas.fits.gz").dropped == dropped
    with gzip.open(tmp_path / "deltas.fits.gz") as file:
        assert b"END".ljust(80) in file.read(5 * 2880)  # so they are not in the header
