import numpy as np
import pytest
from astropy import units as u
from support import assert_wrong_arguments_are_named

import lyatoolkit as lya

TINY = lya.NoiseAwareNetwork(width=16, blocks=1)


@pytest.fixture
def red_sides(mix):
    return {"flux": mix.flux[:2], "ivar": mix.ivar[:2], "z": mix.z[:2]}


def test_a_models_calls(lycan, mocks, red_sides):
    assert_wrong_arguments_are_named(lya.LyCAN.pretrained)
    assert_wrong_arguments_are_named(lya.LyCAN.load)
    assert_wrong_arguments_are_named(lycan.predict, spectra=mocks[:2])
    assert_wrong_arguments_are_named(lycan.predict_rest, **red_sides)
    assert_wrong_arguments_are_named(lycan.with_errors_scaled_to)
    assert_wrong_arguments_are_named(lycan.save)


@pytest.mark.parametrize("kind", [lya.PaperNetwork, lya.NoiseAwareNetwork])
def test_a_networks_calls(kind):
    assert_wrong_arguments_are_named(kind)
    assert_wrong_arguments_are_named(kind().build)


def test_a_training_sets_calls(mix, mocks, red_sides):
    assert_wrong_arguments_are_named(lya.TrainingSet, **red_sides, continuum=mix.continuum[:2], kind=mix.kind[:2])
    assert_wrong_arguments_are_named(lya.TrainingSet.from_mocks, spectra=mocks[:2])
    assert_wrong_arguments_are_named(mix.part, name="test")
    for call in (lya.TrainingSet.from_library, lya.TrainingSet.load, mix.plot, mix.save):
        assert_wrong_arguments_are_named(call)
    with pytest.raises(lya.LyaError, match="kinds"):
        mix.only(3 * u.kg)
    with pytest.raises(lya.LyaError, match="added to a TrainingSet"):
        mix + mocks


def test_the_calls_that_simulate(library, survey):
    assert_wrong_arguments_are_named(lya.SyntheticModel.fit, library=library)
    assert_wrong_arguments_are_named(lya.SyntheticModel.fit(library).spectra, n=10, survey=survey)
    assert_wrong_arguments_are_named(lya.paper_mix, library=library, n=10)


def test_the_calls_that_train(mix):
    assert_wrong_arguments_are_named(lya.TrainingRun, data=mix, skip=["_data_key", "_is_candidate"])
    assert_wrong_arguments_are_named(lya.TrainingRun(mix, TINY).train)
    assert_wrong_arguments_are_named(lya.TrainingRun(mix, TINY).steps)
    assert_wrong_arguments_are_named(lya.ArchitectureSearch, data=mix)
    assert_wrong_arguments_are_named(lya.ArchitectureSearch(mix, size=1).steps)
    assert_wrong_arguments_are_named(lya.ablation_runs, data=mix, architecture=TINY)


def test_the_calls_that_evaluate(lycan, mix, red_sides):
    assert_wrong_arguments_are_named(lya.fit_baselines, data=mix)
    for baseline in lya.fit_baselines(mix[::20]).values():
        assert_wrong_arguments_are_named(baseline.predict_rest, **red_sides)
    assert_wrong_arguments_are_named(lya.evaluate, models={"LyCAN": lycan}, test=mix)
    scores = lya.evaluate({"LyCAN": lycan}, mix[:5])
    assert_wrong_arguments_are_named(scores.rows, model="LyCAN", kind="mock")
    assert_wrong_arguments_are_named(scores.binned, model="LyCAN", kind="mock", by="z")
    assert_wrong_arguments_are_named(scores.save)
    assert_wrong_arguments_are_named(lya.Evaluation.load)


def test_values_of_the_right_type_that_cannot_serve_are_refused(mix, library, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(lya.LyaError, match="folder must name a folder"):
        lya.TrainingRun(mix, TINY, tmp_path / "file")
    with pytest.raises(lya.LyaError, match="data must have 100 or more spectra, not 99"):
        lya.TrainingRun(mix[:99])
    with pytest.raises(lya.LyaError, match="what fresh returns"):
        lya.TrainingRun(mix, TINY, tmp_path, fresh=lambda epoch: None)
    with pytest.raises(lya.LyaError, match="rounds must be increasing"):
        lya.ArchitectureSearch(mix, rounds=(3, 3))
    with pytest.raises(lya.LyaError, match="data must have COS-like spectra"):
        lya.ablation_runs(mix.only("mock"), TINY)
    with pytest.raises(lya.LyaError, match="data must have continua that are known"):
        lya.fit_baselines(lya.TrainingSet.from_library(library))


def test_a_redshift_error_in_other_units_gives_the_same_spectra(mocks):
    bare, converted, none = (lya.TrainingSet.from_mocks(mocks[:3], error) for error in (400, 4e5 * u.m / u.s, 0))
    np.testing.assert_allclose(converted.z, bare.z, rtol=1e-12)
    assert np.all(bare.z != none.z)


def test_counts_may_be_floats_and_rows_plain_lists(lycan, library, red_sides):
    np.testing.assert_array_equal(lya.paper_mix(library, 1e1, np.int64(2)).flux, lya.paper_mix(library, 10, 2).flux)
    as_lists = {name: values.tolist() for name, values in red_sides.items()}
    np.testing.assert_allclose(lycan.predict_rest(**as_lists), lycan.predict_rest(**red_sides), rtol=1e-5)
