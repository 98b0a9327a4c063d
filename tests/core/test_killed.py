"""What a killed run leaves behind, and what the next one makes of it."""

import os
import pickle
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

import lyatoolkit as lya
from lyatoolkit.core import parallel
from lyatoolkit.core.errors import Dropped
from lyatoolkit.core.journal import Journal

BUSY = """
import pathlib, sys, time
from lyatoolkit.core.parallel import spread
def work(item, sign=sys.argv[1]):
    pathlib.Path(sign).touch()
    time.sleep(100)
list(spread(work, range(4), 4, "", slow=True))
"""
WRITING = """
import os, signal, sys
import lyatoolkit as lya
from lyatoolkit.deltas import writing
writing.PER_FILE = 20
def fatal(forest):
    if forest.id == deltas.ids[-1]:
        os.kill(os.getpid(), signal.SIGKILL)
    return forest
deltas = lya.read_deltas(sys.argv[1]).rebatched(range(0, 60, 10))
deltas.mapped(fatal).export(sys.argv[2], "picca") if sys.argv[3] == "export" else deltas.mapped(fatal).save(sys.argv[2])
"""


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_busy_workers_end_with_their_owner_and_the_next_run_clears_its_scratch(tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    run = psutil.Popen([sys.executable, "-c", BUSY, tmp_path / "busy"], env=os.environ | {"TMPDIR": str(scratch)})
    wait_until((tmp_path / "busy").exists)
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    list(parallel.spread(abs, [-1], 1, "", slow=True))
    assert len(list(scratch.glob(".lyatoolkit-*"))) == 1  # that of a living run stays

    workers = run.children(recursive=True)
    run.kill()
    run.wait()
    wait_until(lambda: not any(map(is_alive, workers)))
    list(parallel.spread(abs, [-1], 1, "", slow=True))
    assert not list(scratch.glob(".lyatoolkit-*"))


@pytest.mark.parametrize("how", ["export", "save"])
def test_killed_writing_cannot_be_read_as_a_smaller_sample_and_can_be_repeated(how, tmp_path):
    deltas = lya.extract_deltas(lya.mock_survey(60, z_range=(2.6, 2.8), r_magnitude=19, forest_only=True))
    deltas.save(tmp_path / "all.fits")
    out = tmp_path / "out"
    target = out if how == "export" else out / "deltas.fits"
    assert (
        subprocess.run([sys.executable, "-c", WRITING, tmp_path / "all.fits", target, how]).returncode
        == -signal.SIGKILL
    )
    assert list(out.rglob("*.fits"))
    with pytest.raises(lya.LyaError, match="No files found"):
        lya.read_deltas(out)

    deltas.export(target, "picca") if how == "export" else deltas.save(target)
    assert lya.read_deltas(out).ids == deltas.ids
    assert not list(out.rglob(".*"))


@pytest.mark.parametrize("lost", [1, 30, 500])
def test_a_journal_forgets_an_entry_that_was_cut_short(lost, tmp_path):
    path, rng = tmp_path / "journal", np.random.default_rng(0)
    items = [(rng.random((300, 3)), Dropped(number, "why"), np.float32(2)) for number in range(3)]
    journal = Journal(path, [Dropped])
    for item in items:
        journal.append(item)
    path.write_bytes(path.read_bytes()[:-lost])

    resumed = Journal(path, [Dropped])
    assert len(resumed) == 2
    resumed.append(items[2])
    assert pickle.dumps([item[0].tolist() for item in resumed]) == pickle.dumps([item[0].tolist() for item in items])
    assert [item[1:] for item in resumed] == [item[1:] for item in items]


def test_a_journal_builds_only_the_kinds_that_it_expects(tmp_path):
    Journal(tmp_path / "journal", [Dropped]).append(Dropped(1, "why"))
    with pytest.raises(lya.LyaError, match="Dropped, which lyatoolkit did not put there"):
        list(Journal(tmp_path / "journal", []))
