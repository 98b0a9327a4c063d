from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table
from dla_scoring import red_snr, score
from instruments import instrument
from support import assert_wrong_arguments_are_named

import lyatoolkit as lya
from lyatoolkit.core.constants import LYA
from lyatoolkit.dlas._kernels import slide
from lyatoolkit.physics.absorbers import hcd_transmission


def with_absorbers(mock, *absorbers):
    """Each absorber is a rest wavelength and a log N."""
    passed = np.prod([hcd_transmission(mock.wave, rest * (1 + mock.z) / LYA - 1, n) for rest, n in absorbers], axis=0)
    noise = np.random.default_rng(0).normal(0, mock.sigma)
    return replace(mock, flux=mock.flux * passed + noise * np.sqrt(1 - passed**2))


@pytest.fixture(scope="module")
def bright():
    return lya.mock_survey(1, seed=7, z_range=(2.8, 2.8), r_magnitude=19)[0]


def test_it_is_complete_and_pure_on_troubled_mocks():
    options = {"forest": "DESI", "continua": "real", "hcds": "matched", "metal_systems": True, "z_range": (2.6, 3.8)}
    mocks = [mock for mock in lya.mock_survey(1600, seed=103, **options) if red_snr(mock) > 2]
    scores = score(mocks, lya.find_dlas(mocks))
    assert scores.true_dlas > 70
    assert min(scores.complete, scores.pure) > 0.88
    assert min(scores.strictly_complete, scores.strictly_pure) > 0.78
    assert abs(scores.column_offset) < 0.07


def test_clean_forests_give_hardly_a_find(mocks):
    assert len(lya.find_dlas(mocks)) <= 2


@pytest.mark.parametrize("absorbers", [[(1100, 20.5)], [(1150, 22.0)], [(1070, 21.0), (1120, 20.4), (1195, 20.8)]])
def test_redshifts_and_column_densities_are_recovered(bright, absorbers):
    found = lya.find_dlas([with_absorbers(bright, *absorbers)])
    rest, log_column = np.transpose(absorbers)
    np.testing.assert_allclose(LYA * (1 + found["Z_DLA"]) / (1 + bright.z), rest, atol=1.5)
    np.testing.assert_allclose(found["NHI"], log_column, atol=0.2)
    assert found["SIGNIFICANCE"].min() > 5


def test_the_pixels_and_the_unit_of_flux_do_not_matter():
    for pixel in (2.5, 69):
        mock = with_absorbers(lya.mock_survey(1, like=instrument(pixel, pixel, 10))[0], (1120, 20.8))
        tiny = replace(mock, flux=1e-17 * mock.flux, ivar=1e34 * mock.ivar)
        assert (
            lya.find_dlas([tiny])["NHI"][0]
            == pytest.approx(lya.find_dlas([mock])["NHI"][0])
            == pytest.approx(20.8, abs=0.2)
        )


@pytest.mark.parametrize("id", [2**62 + 1, "PKS 0528−250 <b>"])
@pytest.mark.parametrize("name", ["dlas.ecsv", "dlas.csv"])
def test_masks_take_the_catalogue_even_from_a_file(bright, id, name, tmp_path):
    spectrum = replace(with_absorbers(bright, (1100, 21.0)), id=id)
    found = lya.find_dlas([spectrum, replace(bright, id=5)])
    found.write(tmp_path / name)
    for catalog in (found, tmp_path / name):
        assert lya.Masks(dlas=catalog).dla_transmission(spectrum, [1100 * 3.8])[0] < 1e-6
        assert lya.Masks(dlas=catalog).used_on(replace(bright, id=5)) == []


def test_an_empty_catalogue_masks_nothing_and_says_what_was_not_searched(bright, tmp_path):
    found = lya.find_dlas([bright, replace(bright, id="lost", z=None), replace(bright, id="BAL", meta={"bal": True})])
    found.write(tmp_path / "dlas.fits")
    assert "1 spectra (simulated)" in found.meta["comments"][0]
    assert sum("not searched" in line for line in found.meta["comments"]) == 2
    assert len(lya.extract_deltas([bright], "true", masks=lya.Masks(dlas=tmp_path / "dlas.fits"))) == 1


def test_every_dr12_absorber_in_the_searched_forests_is_found(boss, data):
    ours, theirs = lya.Masks(dlas=lya.find_dlas(boss)), lya.Masks(dlas=data / "survey/absorbers/DLA_DR12_v2.fits.gz")
    differences = []
    for spectrum in boss:
        for z, log_column in theirs._dlas_of(spectrum):
            if LYA * (1 + z) > max(1035 * (1 + spectrum.z), spectrum.wave[0]):
                ((our_z, our_column),) = ours._dlas_of(spectrum)
                differences.append((our_z - z, our_column - log_column))
    assert len(differences) == 7
    assert np.all(np.abs(differences) < (0.008, 0.3))


def test_the_sliding_sum_is_the_plain_one():
    rng = np.random.default_rng(0)
    table = np.vstack([rng.normal(size=(4, 9)), np.zeros(9)]).astype(np.float32)
    rows = rng.uniform(0, 5, (3, 17)).clip(max=4)
    expected = [
        [
            sum(np.interp(row[8 + place - centre], range(5), table[:, place]) for place in range(9))
            for centre in range(9)
        ]
        for row in rows
    ]
    np.testing.assert_allclose(slide(table, rows), expected, atol=1e-5)


def test_decisions_outlive_the_review_and_a_new_search(tmp_path):
    table = Table({"TARGETID": [2**62 + 1, 2**62 + 1, 2**62], "Z_DLA": [2.3, 2.6, 2.3], "NHI": [20.5] * 3})
    first, second = (lya.DlaReview(table, tmp_path / "struck.json") for _ in range(2))
    first.strike(0)
    second.strike(1)
    assert first.struck == [0, 1]
    again = table[[2, 0]]
    again["Z_DLA"] += 0.001
    later = lya.DlaReview(again, tmp_path / "struck.json")
    assert later.kept["TARGETID"].tolist() == [2**62]
    later.strike(1, out=False)
    assert first.struck == [1]

    (tmp_path / "struck.json").write_text('{"format": "lyatoolkit struck absorbers", "version": 1, "struck": 3}')
    with pytest.raises(lya.LyaError, match=r"struck\.json"):
        lya.DlaReview(table, tmp_path / "struck.json")


def test_the_three_effects_add_up_to_what_the_catalogue_leaves(tmp_path):
    mocks = lya.mock_survey(400, seed=104, z_range=(2.7, 3.5), r_magnitude=20.5, hcds="matched")
    effects = lya.dla_effects(mocks)
    lowest = {name: effects.table[name][:2].mean() for name in effects.table.colnames[1:]}
    assert lowest["no catalogue"] > 0.1
    assert 0.01 < lowest["weak and missed"] < 0.6 * lowest["no catalogue"]
    parts = lowest["masking the found"] + lowest["weak and missed"] + lowest["false finds"]
    assert parts == pytest.approx(lowest["with the catalogue"], abs=0.01)
    effects.save(tmp_path / "effects.fits")
    loaded = lya.DlaEffects.load(tmp_path / "effects.fits")
    assert (repr(loaded), str(loaded.table)) == (repr(effects), str(effects.table))


def test_wrong_arguments_are_named(bright):
    assert_wrong_arguments_are_named(lya.find_dlas, spectra=[bright])
    assert_wrong_arguments_are_named(
        lya.dla_effects, mocks=lya.mock_survey(200, hcds=True), dlas=lya.find_dlas([bright])
    )
