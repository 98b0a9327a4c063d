from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table
from support import assert_wrong_arguments_are_named

import lyatoolkit as lya
from lyatoolkit.core.constants import LYA
from lyatoolkit.deltas.deltas import as_deltas

BINS = {"z_edges": [2.3, 3.1], "k_edges": [0.001, 0.002, 0.004, 0.01]}


@pytest.fixture(scope="module")
def survey():
    return lya.mock_survey(200, seed=96, z_range=(2.8, 3.3), r_magnitude=19.5, hcds=True, forest_only=True)


@pytest.fixture(scope="module")
def masks(survey):
    return lya.Masks(lines="DESI", dlas=survey.hcd_catalog())


def test_masking_afterwards_is_masking_beforehand_for_known_continua(survey, masks):
    before, after = lya.extract_deltas(survey, "true", masks=masks), lya.extract_deltas(survey, "true").masked(masks)
    for one, other in zip(before, after, strict=True):
        np.testing.assert_allclose([other.delta, other.ivar], [one.delta, one.ivar], rtol=1e-9, atol=1e-9)
    assert after.settings["masks"] == before.settings["masks"] == after[0].settings["masks"]


def test_another_codes_deltas_lose_their_absorbers_and_the_continuums_sag(survey, masks, tmp_path):
    unmasked = lya.extract_deltas(survey)
    unmasked.export(tmp_path, "picca")
    cases = (lya.extract_deltas(survey, masks=masks), lya.read_deltas(tmp_path / "Delta").masked(masks), unmasked)
    before, after, never = (lya.p1d_fft(deltas, **BINS).table["power"] for deltas in cases)
    assert never[0] > 1.1 * before[0]
    np.testing.assert_allclose(after, before, 0.02)


def test_absorbers_that_were_masked_before_are_not_divided_out_again(survey, masks, tmp_path):
    once = lya.extract_deltas(survey[:60], masks=masks)
    once.export(tmp_path, "picca")  # which leaves the masked rows out
    for deltas in (once, lya.read_deltas(tmp_path / "Delta")):
        for one, twice in zip(deltas, deltas.masked(masks), strict=True):
            np.testing.assert_allclose(twice.delta, one.delta, atol=1e-6)


def test_a_forest_with_nothing_left_is_listed_and_labels_stay(survey):
    forests = list(lya.extract_deltas(survey[:20]))
    short = replace(forests[0], ivar=forests[0].ivar * (np.arange(len(forests[0].wave)) < 30))

    deltas = as_deltas([short, forests[1]])
    deltas.blinding = "desi_y1"
    masked = deltas.masked(
        lya.Masks(dlas=Table({"TARGETID": [short.id], "Z_DLA": [short.wave[15] / LYA - 1], "NHI": [21.0]}))
    )
    assert (list(masked.ids), [item.id for item in masked.dropped]) == ([forests[1].id], [short.id])
    assert (masked.blinding, masked[0].blinding, masked.simulated) == ("desi_y1", "desi_y1", True)


def test_real_picca_deltas_take_a_dla_catalogue(data):
    deltas = lya.read_deltas(data / "survey/deltas/boss_dr16")
    masked = deltas.masked(lya.Masks(lines="SDSS", dlas=data / "survey/absorbers/DLA_DR12_v2.fits.gz"))
    lost = [np.count_nonzero(one.ivar) - np.count_nonzero(two.ivar) for one, two in zip(deltas, masked, strict=True)]
    assert max(lost) > 10
    assert "DLAs masked in" in repr(masked)


def test_wrong_arguments_are_named(survey):
    deltas = lya.extract_deltas(survey[:5])
    assert_wrong_arguments_are_named(deltas.masked, masks="DESI")
    with pytest.raises(lya.LyaError, match="masked"):
        lya.extract_deltas(deltas, masks="DESI")


def test_a_mean_flux_that_was_measured_with_the_absorbers_in_is_measured_again(survey, masks, tmp_path):
    damped = [mock for mock in survey if np.any(mock.truth.hcds[:, 1] > 20.5)]
    continua = {mock.id: 1.1 * mock.truth.continuum for mock in damped}
    before = lya.extract_deltas(damped, continua, masks=masks)
    lya.extract_deltas(damped, continua).save(tmp_path / "deltas.fits")
    after = lya.read_deltas(tmp_path / "deltas.fits").masked(masks)
    np.testing.assert_allclose(*(lya.p1d_fft(deltas, **BINS).table["power"] for deltas in (after, before)), 0.01)


def test_a_mean_flux_that_was_given_stays(survey, masks, tmp_path):
    continua = {mock.id: 1.1 * mock.truth.continuum for mock in survey[:40]}
    before = lya.extract_deltas(survey[:40], continua, mean_flux=0.6, masks=masks)
    lya.extract_deltas(survey[:40], continua, mean_flux=0.6).save(tmp_path / "deltas.fits")
    for one, other in zip(before, list(lya.read_deltas(tmp_path / "deltas.fits").masked(masks)), strict=True):
        np.testing.assert_allclose(other.delta, one.delta, atol=1e-5)
