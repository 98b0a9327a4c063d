from dataclasses import replace

import numpy as np
import pytest

import lyatoolkit as lya
from lyatoolkit.continuum.restframe import RED_WAVE, REST_WAVE, on_red_grid
from lyatoolkit.lycan.synthetic import LOOKS, metal_transmission, perturbed


@pytest.fixture(scope="module")
def model(library):
    return lya.SyntheticModel.fit(library, classes=3)


def test_the_papers_40000_are_positive_and_repeatable(model, survey):
    first, second = model.spectra(40_000, survey, seed=1), model.spectra(40_000, survey, seed=1)
    assert first.continuum.min() > 0
    assert [len(first.only(kind)) for kind in first.kinds] == [20_000, 20_000]
    np.testing.assert_array_equal(first.flux, second.flux)
    assert not np.allclose(model.spectra(10, survey, seed=2).flux, model.spectra(10, survey, seed=1).flux)


def test_classes_are_drawn_equally_and_bl_lacs_in_proportion(model, library):
    counts = np.bincount(model._equal_classes(4200, np.random.default_rng(0)))
    assert counts[-1] == 100 * library.objects["bl_lac"].sum()
    assert np.ptp(counts[:-1]) <= 1


def test_equation_2():
    continuum = 1 + 3 * np.exp(-0.5 * ((REST_WAVE - 1216) / 5) ** 2)
    expected = continuum + 4 + 0.2 * (REST_WAVE - 1040) / (1600 - 1040)
    moved = perturbed(continuum[None], np.array([4.0]), np.array([0.2]))[0]
    np.testing.assert_allclose(moved, expected / np.interp(1280, REST_WAVE, expected), 1e-4)


@pytest.mark.parametrize("draw", ["mixture", "members"])
def test_desi_like_spectra_have_weaker_lines_and_noise_as_stated(model, survey, draw):
    data = model.spectra(2000, survey, draw=draw)
    cos, desi = (np.median(data.only(kind).continuum.max(axis=1) - 1) for kind in ("COS-like", "DESI-like"))
    assert cos / desi == pytest.approx(5, 0.25)
    pulls = ((data.flux - on_red_grid(data.continuum)) * np.sqrt(data.ivar))[data.ivar > 0]
    assert np.percentile(pulls, [50, 84.1]) == pytest.approx([0, 1], abs=0.06)


def test_metal_lines_are_few_and_absorb_less_than_their_area():
    absorbed = (1 - metal_transmission(2000, LOOKS["DESI-like"], np.random.default_rng(0))).sum(axis=1) * 0.8
    thin = 3 * 3.25 * np.pi * 0.1 / 2
    assert 0.7 * thin < absorbed.mean() < thin
    assert absorbed.min() > 0.2


def test_nothing_of_a_quasar_that_is_left_out_remains(library, survey):
    spoilt = replace(library, continuum=library.continuum.copy(), ivar=library.ivar.copy())
    spoilt.continuum[3] *= 2
    spoilt.ivar[3] *= 9
    one, other = (
        lya.SyntheticModel.fit(each, leave_out=[library.ids[3]]).spectra(50, survey) for each in (library, spoilt)
    )
    np.testing.assert_array_equal(one.flux, other.flux)
    assert set(library.ids) - set(one.ancestors) == {library.ids[3]}
    with pytest.raises(lya.LyaError, match="'typo' is not in the library"):
        lya.SyntheticModel.fit(library, leave_out=["typo"])


def test_too_few_quasars_give_a_clear_message(library):
    with pytest.raises(lya.LyaError, match="6 components need more than"):
        lya.SyntheticModel.fit(library.without(library.ids[5:]))


def test_varied_spectra_have_gaps_and_short_ends_and_stay_positive(library):
    data = lya.VariedSpectra.build(library.without(library.ids[:2]), mocks=50, seed=0).draw(2000, seed=0)
    reach = np.array([RED_WAVE[row > 0][-1] for row in data.ivar])
    assert (reach.min(), np.mean(reach[data.z < 1] < 1590)) == pytest.approx((1390, 0.5), 0.2)
    assert np.mean(~data.far[data.kind == "survey-like", 1, -1].astype(bool)) == pytest.approx(0.25, 0.2)
    assert data.continuum.min() > 0
    assert set(data.ancestors) == set(library.ids[2:])


def test_one_id_to_leave_out_is_not_read_letter_by_letter(library):
    assert set(library.ids) - set(lya.SyntheticModel.fit(library, leave_out="MRK876").ancestors) == {"MRK876"}


def test_spectra_record_their_library_and_their_seed(model, library, survey):
    inputs = model.spectra(10, survey, seed=4).settings["inputs"]
    assert set(model.settings["inputs"]) < set(inputs)
    assert "10 synthetic spectra from the mixture, seed 4" in inputs
    refitted = replace(library, continuum=library.continuum**1.01)
    assert lya.SyntheticModel.fit(refitted, classes=3).settings["inputs"] != model.settings["inputs"]
