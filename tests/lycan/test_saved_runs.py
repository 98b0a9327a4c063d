from dataclasses import replace

import numpy as np
import pytest

import lyatoolkit as lya
from lyatoolkit.lycan.saved_runs import common_set

TINY = lya.NoiseAwareNetwork(16, 0)


def test_more_epochs_go_on_from_the_shorter_run_and_leave_it_as_it_is(mix, tmp_path):
    short = lya.TrainingRun(mix, TINY, tmp_path, epochs=2)
    list(short.steps())
    saved = short.path.read_bytes()
    longer = lya.TrainingRun(mix, TINY, tmp_path, epochs=3)
    assert longer.errors_on(mix[:50]) == short.errors_on(mix[:50])
    assert [entry["planned"] for entry in longer.steps()] == [3]
    assert longer.history[:2] == short.history
    assert short.path.read_bytes() == saved
    assert not lya.TrainingRun(mix, TINY, tmp_path, epochs=3, seed=1).history

    (tmp_path / "run-damaged.fits").write_text("not FITS")
    listed = lya.saved_runs(tmp_path)
    assert [(run.architecture, run.done, run.epochs, run.finished) for run in listed] == [
        (TINY, 3, 3, True),
        (TINY, 2, 2, True),
    ]
    assert repr(listed[0]).startswith(f"noise-aware 0 × 16 on {len(mix):,} spectra")
    assert listed[0].errors_on(longer.validation) == pytest.approx(longer.history[-1]["affe"])


def test_a_run_has_one_trainer_and_the_next_goes_on_from_where_that_one_ended(mix, tmp_path):
    first, second = (lya.TrainingRun(mix, TINY, tmp_path, epochs=3) for _ in range(2))
    steps = first.steps(until=2)
    next(steps)
    with pytest.raises(lya.LyaError, match="being trained elsewhere"):
        next(second.steps())
    list(steps)
    assert len(list(second.steps())) == 1
    assert second.history[:2] == first.history


def test_a_common_set_has_each_kind_once_and_nothing_that_any_run_learns_from(mix):
    sets = [mix.only("mock"), mix]
    common = common_set(sets)
    assert sorted(common.kind) == sorted(mix.part("validation").kind)
    for data in sets:
        assert not np.isin(common.flux.sum(axis=1), data.part("training").flux.sum(axis=1)).any()


def test_a_models_ancestors_are_scored_apart_however_they_are_spelt(library, lycan):
    respelt = [str(id).lower().replace("mrk", "Mrk ") for id in library.ids[5:]]
    scores = lya.evaluate({"all": lycan, "some": replace(lycan, card=lycan.card | {"ancestors": respelt})}, library)
    unseen = scores.rows("some", "real COS, unseen")["affe"]
    assert list(unseen) == list(scores.rows("all", "real COS, its ancestors")["affe"][:5])
    assert scores.table["real COS, unseen"].tolist() == [None, np.median(unseen)]
    assert "unseen: 0 by all, 5 by some" in repr(scores)
    assert len(scores.plot()) == 2
