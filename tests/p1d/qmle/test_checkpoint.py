from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st

import lyatoolkit as lya
from lyatoolkit.core.resolution import GaussianResolution
from lyatoolkit.deltas.deltas import as_deltas
from lyatoolkit.p1d.qmle import checkpoint
from lyatoolkit.p1d.qmle.sums import Sums

measure = partial(lya.p1d_qmle, k_edges=np.linspace(0.002, 0.026, 5), z_nodes=[2.2, 2.5])


@pytest.fixture(scope="module")
def deltas():
    """Some have too few pixels in the redshift bins, so that the estimator drops them."""
    return lya.extract_deltas(lya.mock_survey(110, seed=4, z_range=(2.3, 3.4), forest_only=True, exposure=4000))


@pytest.fixture(scope="module")
def saved(deltas, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "deltas.fits"
    deltas.save(path)
    return lya.read_deltas(path)


@pytest.fixture(scope="module")
def uninterrupted(deltas):
    return measure(deltas)


@pytest.fixture(scope="module")
def cluster():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with Client(n_workers=2, **options) as client:
        yield client


def run_until(forests, deltas, path, **options):
    """Run with a checkpoint after every batch, and interrupt once that many forests are done.

    Returns the result, if it got that far, and how many forests this attempt saved.
    """
    add, counts = Sums.add, []

    def counting(sums, batch):
        add(sums, batch)
        if sum(counts) >= forests:
            raise KeyboardInterrupt  # with the batch in the sums, but not yet in the file
        counts.append(batch.forests)

    with patch.object(checkpoint, "SAVE_SECONDS", -1), patch.object(Sums, "add", counting):
        try:
            return measure(deltas, checkpoint=path, **options), sum(counts)
        except KeyboardInterrupt:
            return None, sum(counts)


def assert_same(result, expected):
    np.testing.assert_allclose(result.table["power"], expected.table["power"], rtol=1e-9)
    np.testing.assert_allclose(result.covariance, expected.covariance, atol=1e-9 * expected.covariance.max())
    assert sorted(result.dropped) == sorted(expected.dropped)
    assert [result.settings[name] for name in ("forests", "chunks")] == [
        expected.settings[name] for name in ("forests", "chunks")
    ]


ATTEMPT = st.tuples(
    st.integers(0, 60),  # forests after which it is interrupted
    st.sampled_from(["extracted", "saved", "list"]),
    st.integers(1, 9),  # forests in a batch
    st.booleans(),  # on two workers
)


@settings(max_examples=5)
@given(st.lists(ATTEMPT, min_size=2, max_size=3))
def test_a_run_interrupted_anywhere_and_resumed_in_any_way_is_the_uninterrupted_run(
    deltas, saved, uninterrupted, cluster, tmp_path_factory, attempts
):
    path, added = tmp_path_factory.mktemp("run") / "run.fits", 0
    for number, (forests, source, batch, on_workers) in enumerate(attempts, 1):
        given = {"extracted": deltas, "saved": saved, "list": list(saved)}[source]
        if source != "list":
            given = given.rebatched(range(0, len(given), batch))
        limit = np.inf if number == len(attempts) else forests
        result, count = run_until(limit, given, path, client=cluster if on_workers else None)
        added += count
    assert_same(result, uninterrupted)
    assert uninterrupted.dropped
    assert added == len(deltas)  # nothing that was saved was done again


def test_a_run_resumes_with_its_forests_in_another_order(deltas, uninterrupted, tmp_path):
    run_until(30, deltas, tmp_path / "run.fits")
    shuffled = deltas[np.random.default_rng(0).permutation(len(deltas))]
    assert_same(measure(shuffled, checkpoint=tmp_path / "run.fits"), uninterrupted)


def test_logarithmic_grids_and_two_arms_resume_from_their_file(deltas, tmp_path):
    def arm(forest, name):
        wave = 10 ** (3.6 + 1e-4 * np.arange(len(forest.wave)))
        return replace(forest, wave=wave, resolution=50.0, arm=name, delta=forest.delta * (1 + len(name)))

    arms = [arm(forest, name) for name in ("B", "R1") for forest in deltas[:30]]
    as_deltas(arms).save(tmp_path / "arms.fits")
    run_until(25, arms, tmp_path / "run.fits")
    assert_same(measure(lya.read_deltas(tmp_path / "arms.fits"), checkpoint=tmp_path / "run.fits"), measure(arms))


def test_a_checkpoint_refuses_whatever_else_it_is_given_and_stays_as_it_is(deltas, tmp_path):
    path, forests = tmp_path / "run.fits", list(deltas)
    run_until(30, deltas, path)
    before = path.read_bytes()
    first, last = forests[0], forests[-1]
    wider = GaussianResolution(np.full(len(first.wave), 60.0))
    other_deltas = [
        forests[:-1],
        [replace(first, resolution=wider), *forests[1:]],
        [replace(first, wave=first.wave + 0.8), *forests[1:]],
        [*forests[:-1], replace(last, ivar=2 * last.ivar)],
        [*forests[:-1], replace(last, delta=-last.delta)],
    ]
    for others in other_deltas:
        with pytest.raises(lya.LyaError, match="other deltas"):
            measure(others, checkpoint=path)
    other_options = [{"resolution": 40}, {"smooth_noise": False}, {"seed": 1}, {"refit_fiducial": False}]
    for options in [*other_options, {"z_nodes": [2.2, 2.6]}, {"fiducial": lambda k, z: 10 + 0 * k}]:
        with pytest.raises(lya.LyaError, match="other options"):
            measure(deltas, checkpoint=path, **options)
    with patch.object(checkpoint, "code_fingerprint", lambda: "upgraded"), pytest.raises(lya.LyaError, match="code"):
        measure(deltas, checkpoint=path)
    assert path.read_bytes() == before
