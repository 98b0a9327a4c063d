import numpy as np
import pytest
from astropy.table import Table

import lyatoolkit as lya
from lyatoolkit.mocks import contaminants, lognormal
from lyatoolkit.plots.mocks import r_flux_error

EFFECTS = ("hcds", "bals", "sky_lines", "metals")


def pulls(mock):
    """The noise draws, on a stretch that nothing absorbs in."""
    return ((mock.flux - mock.truth.continuum) * np.sqrt(mock.ivar))[mock.rest_wave > 1600]


@pytest.mark.parametrize("effect", EFFECTS)
def test_each_effect_leaves_every_other_draw_alone(effect):
    others = {name: True for name in EFFECTS if name != effect}
    pairs = list(
        zip(lya.mock_survey(25, seed=1, **others), lya.mock_survey(25, seed=1, **others, **{effect: True}), strict=True)
    )
    for without, with_it in pairs:
        for name in {"continuum", "transmission", "hcds", "troughs"} - {effect.replace("bals", "troughs")}:
            np.testing.assert_array_equal(getattr(without.truth, name), getattr(with_it.truth, name))
        np.testing.assert_allclose(pulls(without), pulls(with_it), atol=0.02)  # damping wings reach this far
    assert any(not np.allclose(without.flux, with_it.flux) for without, with_it in pairs)


def test_a_spectrum_is_the_same_in_any_batch_and_when_only_its_forest_is_made():
    whole, short = (lya.mock_survey(70, hcds=True, bals=True, forest_only=only) for only in (False, True))
    np.testing.assert_array_equal(whole[69].flux, list(whole)[69].flux)
    np.testing.assert_allclose(short[69].flux, whole[69].flux[: len(short[69].wave)], 1e-12)
    assert short[69].rest_wave[-1] < 1230


def test_incidence_column_densities_and_the_share_of_bals():
    survey = lya.mock_survey(6000, z_range=(3.5, 3.5), hcds=True, bals=True)
    hcds, z = survey.hcd_catalog(), np.linspace(2.5, 3.5)
    assert np.sum(hcds["Z_DLA"] > 2.5) / 6000 == pytest.approx(np.mean(0.96 * np.exp(-7 / z**2)), 0.05)
    counts = np.histogram(hcds["NHI"], [19.5, 19.7, 20.9, 21.1, 22.5])[0]
    assert counts.sum() == len(hcds)
    assert counts[2] / counts[0] == pytest.approx(10 ** (21 - 22.821 - 19.6 + 20.857), 0.25)
    assert np.mean(survey.catalog()["AI_CIV"] > 0) == pytest.approx(0.16, abs=0.015)


def test_silicon_echoes_the_forest():
    wave = np.arange(4000, 4400, 0.2)
    passed = contaminants.metal_transmission(wave, np.where(np.abs(wave - 4200) < 0.5, 0.1, 1))
    assert wave[passed.argmin()] == pytest.approx(4200 * 1206.5 / 1215.67, abs=0.5)


def test_a_catalogues_redshifts_fluxes_and_exposures_are_matched_also_where_the_forest_dims_them():
    z = np.repeat([2.5, 4.5], 15)
    like = Table({"TARGETID": 10**17 + np.arange(31), "Z": [*z, 1.0], "FLUX_R": [25.0] * 31, "TSNR2_LRG": [100.0] * 31})
    survey = lya.mock_survey(like=like)
    assert [(mock.id, mock.z, mock.meta["exposure"]) for mock in survey] == [
        (10**17 + n, z[n], 1215) for n in range(30)
    ]
    assert np.mean(np.reshape([r_flux_error(mock) for mock in survey], (2, 15)), axis=1) == pytest.approx([0, 0], abs=2)


def test_the_desi_option_matches_desis_mean_flux_and_power():
    assert all(np.abs(offsets).max() < 0.05 for offsets in lognormal.offsets_from_desi(lognormal.DESI))
    assert np.abs(lognormal.offsets_from_desi(lognormal.PAPER)[0]).max() > 0.1
    forests = lya.mock_survey(200, z_range=(3.4, 3.6), forest="DESI", r_magnitude=19)
    table = lya.measure_tau_eff(forests, "true", z_edges=[3.0, 3.2]).table
    assert table["tau"][0] == pytest.approx(0.39, abs=0.015)


def test_coadd_files_give_back_the_survey(tmp_path):
    survey = lya.mock_survey(103, hcds=True, bals=True, sky_lines=True)
    survey.write(tmp_path)
    read = lya.read_spectra(tmp_path / "healpix", tmp_path / "zcat.fits")
    assert (list(read.ids), read.simulated) == (list(survey.ids), True)
    for ours, theirs in zip(survey[99:], read[99:], strict=True):
        np.testing.assert_allclose([theirs.flux, theirs.ivar], [ours.flux, ours.ivar], 1e-5, 1e-6)
        np.testing.assert_allclose(theirs.resolution[2600:2900].rows, ours.resolution[2600:2900].rows, atol=1e-4)
        assert (theirs.z, theirs.meta["bal"]) == (ours.z, ours.meta["bal"])
    masks = lya.Masks(dlas=tmp_path / "dlas.fits", bals=tmp_path / "zcat.fits")
    assert all(masks.used_on(mock) == masks.used_on(spectrum) for mock, spectrum in zip(survey, read, strict=True))
    with pytest.raises(lya.LyaError, match="not empty"):
        survey.write(tmp_path)
