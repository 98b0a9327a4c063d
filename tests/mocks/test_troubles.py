"""The effects that make a mock as troublesome as a real survey."""

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from instruments import instrument, mean_offset

import lyatoolkit as lya
from lyatoolkit.core.constants import C_KMS, LYA
from lyatoolkit.mocks import lognormal
from lyatoolkit.p1d.fiducial import SIDE_BAND_FIT, fiducial_power

NEW_EFFECTS = {
    "hcds": "matched",
    "metal_systems": True,
    "eta": {3600: 1.4, 5000: 1.0},
    "resolution_error": 0.05,
    "cosmic_rays": True,
    "bal_completeness": 0.3,
    "exposures": True,
    "continua": "real",
}
BINS = {"z_edges": [2.3, 2.9], "k_edges": [0.002, 0.005, 0.01, 0.015, 0.02]}


def noise_draws(options, **changes):
    """Each mock's unit normal numbers, from a twin that has no noise."""
    noisy, quiet = (lya.mock_survey(12, 3, **options | changes | extra) for extra in ({}, {"eta": 0.0}))
    eta = options.get("eta", {0: 1.0})
    return [
        (one.flux - twin.flux) * np.sqrt(one.ivar / np.interp(one.wave, list(eta), list(eta.values())))
        for one, twin in zip(noisy, quiet, strict=True)
    ]


@pytest.mark.parametrize("like", [None, instrument(69, 60, 10)], ids=["DESI", "mirror"])
@pytest.mark.parametrize("effect", NEW_EFFECTS)
def test_each_effect_leaves_every_other_draw_alone(effect, like):
    everything = NEW_EFFECTS | {"bals": True} | ({"z_range": (3.0, 4.0)} if like is None else {"like": like})
    others = {name: value for name, value in everything.items() if name != effect}
    for without, with_it in zip(lya.mock_survey(12, 3, **others), lya.mock_survey(12, 3, **everything), strict=True):
        assert without.z == with_it.z
        for name in {"transmission", "hcds", "troughs"} - {effect}:
            np.testing.assert_array_equal(getattr(without.truth, name), getattr(with_it.truth, name))
        if effect != "continua":
            np.testing.assert_array_equal(without.truth.model(without.wave), with_it.truth.model(without.wave))
        if effect != "cosmic_rays":
            np.testing.assert_array_equal(without.good, with_it.good)
    for without, with_it in zip(noise_draws(others), noise_draws(everything), strict=True):
        assert np.mean(np.isclose(without, with_it, atol=1e-6)) > (0.98 if effect == "cosmic_rays" else 0.9999)


def test_matched_absorbers_keep_their_numbers_and_sit_on_dense_forest():
    options = {"z_range": (3.5, 3.5), "forest_only": True, "forest": "DESI"}
    matched, random = (lya.mock_survey(2000, hcds=kind, **options) for kind in ("matched", True))
    ours, theirs = (catalog[catalog["Z_DLA"] > 2] for catalog in (matched.hcd_catalog(), random.hcd_catalog()))
    assert len(ours) == pytest.approx(len(theirs), 0.1)
    assert np.mean(ours["NHI"] > 20.3) == pytest.approx(np.mean(theirs["NHI"] > 20.3), abs=0.05)
    passed = []
    for mock in matched[:150]:
        passed += [np.interp(LYA * (1 + z), mock.truth.fine_wave, mock.truth.transmission) for z, _ in mock.truth.hcds]
    assert np.median(passed) < 0.1


def test_metal_systems_give_the_side_band_about_desis_power_and_enter_the_forest():
    options = {"z_range": (2.2, 2.6), "r_magnitude": 17}
    mocks = lya.mock_survey(500, metal_systems=True, **options).spooled()
    p1d = lya.p1d_fft(lya.extract_deltas(mocks, "true", rest_range=(1268, 1380)), **BINS)
    assert abs(mean_offset(p1d, lambda k, z: fiducial_power(k, z, SIDE_BAND_FIT))[0]) < 0.35
    assert p1d.table["power"][2] > p1d.table["power"][3] * 1.5  # C IV's doublet makes a bump
    pairs = zip(mocks[:40], lya.mock_survey(40, **options), strict=True)
    lost = [1 - one.flux[one.rest_wave < 1200].sum() / two.flux[one.rest_wave < 1200].sum() for one, two in pairs]
    assert 0.005 < np.mean(lost) < 0.03


def test_the_noise_is_misstated_where_eta_says():
    mocks = lya.mock_survey(30, z_range=(2.1, 2.1), eta=lambda wave: np.where(wave < 6000, 1.5, 0.8))
    pulls = np.array([(mock.flux - mock.truth.continuum) ** 2 * mock.ivar for mock in mocks])
    wave = mocks[0].wave
    assert (pulls[:, (wave > 4000) & (wave < 5990)].mean(), pulls[:, wave > 6000].mean()) == pytest.approx(
        (1.5, 0.8), 0.02
    )


@pytest.mark.parametrize("like", [None, instrument(69, 60, 50), "matrix"], ids=["DESI", "Gaussian", "matrix"])
def test_a_wider_resolution_lowers_the_power_as_a_gaussian_does(like):
    like = lya.mock_survey(4, 9, z_range=(2.7, 3), r_magnitude=17) if isinstance(like, str) else like
    options = {"eta": 0.0, "forest_only": True} | ({"z_range": (2.7, 3)} if like is None else {"like": like})
    tables = []
    for error in (0.0, 0.05):
        deltas = lya.extract_deltas(lya.mock_survey(40, resolution_error=error, **options), "true")
        tables.append(lya.p1d_fft(deltas, weights="equal", **BINS).table)
    raw = [table["power"] + table["noise"] for table in tables]
    sigma = 60 if isinstance(like, list) else 0.68 * C_KMS / (LYA * 3.6)
    np.testing.assert_allclose(np.log(raw[1] / raw[0]), -(1.05**2 - 1) * (tables[0]["k"] * sigma) ** 2, rtol=0.15)


def test_cosmic_rays_are_mostly_masked_and_hit_one_exposure():
    clean, hit = (lya.mock_survey(40, cosmic_rays=rays, exposures=True) for rays in (False, True))
    assert np.mean([~mock.good for mock in hit]) == pytest.approx(0.004, 0.15)
    extra = np.array([(one.halves - two.halves)[:, 0] * two.ivar**0.5 for one, two in zip(hit, clean, strict=True)])
    good = np.array([mock.good for mock in hit])
    assert 5 < np.sum(extra[:, 0][good] > 5) < 50
    assert np.abs(extra[:, 1][good]).max() < 1e-9


def test_an_incomplete_catalogue_misses_whole_quasars_which_keep_their_troughs():
    survey = lya.mock_survey(3000, bals=True, bal_completeness=0.6)
    assert np.mean(survey.catalog()["AI_CIV"] > 0) == pytest.approx(0.6 * 0.16, abs=0.015)
    some = list(survey[:100])
    assert [mock.meta["bal"] for mock in some] == list(survey[:100].catalog()["AI_CIV"] > 0)
    assert any(len(mock.truth.troughs) and not mock.meta["bal"] for mock in some)


def test_real_continua_have_the_real_wing_of_lyman_alpha_and_the_asked_magnitude():
    def wing(mock):
        return np.divide(*mock.truth.model(np.array([1185, 1140]) * (1 + mock.z)))

    real, plain = (list(lya.mock_survey(40, continua=kind, z_range=(2.3, 2.8))) for kind in ("real", "lines"))
    assert np.median(list(map(wing, real))) > 1.1 * np.median(list(map(wing, plain)))
    in_r = np.abs(real[0].wave - 6400) < 700
    assert [mock.truth.continuum[in_r].mean() for mock in real] == pytest.approx(
        [mock.truth.continuum[in_r].mean() for mock in plain], 0.05
    )


def test_a_forest_can_have_the_users_power_and_mean_flux():
    def mean_flux(z):
        return np.exp(-0.0025 * (1 + z) ** 3.6)

    def power(k, z):
        return 0.8 * fiducial_power(np.hypot(k, 5e-4), z) * np.exp(-((k / 0.09) ** 2))

    forest = lya.TailoredForest.of(power, mean_flux, z_range=(2.0, 3.4))
    mocks = lya.mock_survey(400, forest=forest, z_range=(2.7, 3.2), forest_only=True, hcds="matched")
    deltas = lya.transmission_deltas(mocks).spooled()
    offset, error = mean_offset(
        lya.p1d_fft(deltas, z_edges=[2.3, 2.5, 2.7, 2.9], k_edges=np.linspace(0.002, 0.04, 20)), power
    )
    assert abs(offset) < max(0.015, 3 * error)
    assert abs(np.mean([forest.delta.mean() for forest in deltas])) < 0.005
    np.testing.assert_allclose(forest.mean_flux([2.3, 3.1]), mean_flux(np.array([2.3, 3.1])), 1e-3)
    assert 0.1 < len(mocks.hcd_catalog()) / len(mocks) < 0.5


def test_a_power_that_no_forest_can_have_is_refused():
    with pytest.raises(lya.LyaError, match="more than a mean flux"):
        lya.TailoredForest.of(lambda k, z: 20 + 0 * k, 0.7)


def write_transmissions(path, ids=(7, 8, 9), transposed=False, image="TRANSMISSION"):
    wave = np.arange(3550.0, 6500, 0.2)
    z = np.array([2.6, 1.7, 3.1])
    rows = np.where(wave < LYA * (1 + z[:, None]), 0.7 + 0.2 * np.sin(2 * wave), 1)
    dlas = Table({"MOCKID": [ids[2]], "Z_DLA_RSD": [2.8], "N_HI_DLA": [20.9]})
    hdus = [fits.PrimaryHDU(), fits.BinTableHDU(Table({"Z": z, "MOCKID": ids}), name="METADATA")]
    hdus += [fits.ImageHDU(wave, name="WAVELENGTH"), fits.ImageHDU(rows.T if transposed else rows, name=image)]
    fits.HDUList([*hdus, fits.BinTableHDU(dlas, name="DLA")]).writeto(path)


def test_transmission_files_bring_their_quasars_forests_and_absorbers_unsmoothed(tmp_path):
    write_transmissions(tmp_path / "transmission-1.fits")
    write_transmissions(tmp_path / "transmission-2.fits.gz", (17, 18, 19), transposed=True, image="F_LYA")
    mocks = lya.mock_survey(transmissions=tmp_path, hcds="matched")
    assert [(mock.id, mock.z) for mock in mocks] == [(7, 2.6), (9, 3.1), (17, 2.6), (19, 3.1)]
    assert mocks.hcd_catalog().as_array().tolist() == [(9, 2.8, 20.9), (19, 2.8, 20.9)]
    truth = mocks[3].truth
    forest = truth.fine_wave < 4900
    np.testing.assert_allclose(truth.transmission[forest], 0.7 + 0.2 * np.sin(2 * truth.fine_wave[forest]), atol=2e-4)
    assert truth.mean_flux(2.7) == pytest.approx(0.7, abs=0.005)

    write_transmissions(tmp_path / "transmission-3.fits")
    with pytest.raises(lya.LyaError, match=r"MOCKID 7 .* twice"):
        lya.mock_survey(transmissions=tmp_path)


def test_a_published_transmission_file_is_read(data):
    mocks = lya.mock_survey(transmissions=data / "survey/mocks/transmission", r_magnitude=19)
    assert len(mocks) == 4
    assert abs(np.mean([forest.delta.mean() for forest in lya.extract_deltas(mocks, "true")])) < 0.03


def test_a_mirror_has_its_models_pixels_noise_masks_and_brightness(boss):
    mocks = lya.mock_survey(like=boss, seed=4)
    models = {spectrum.id: spectrum for spectrum in boss}
    assert 80 < len(mocks) < len(boss)
    assert "not mirrored" in repr(mocks)
    ratios = []
    for mock in mocks:
        model = models[mock.meta["mirrors"]]
        assert (mock.z, mock.simulated, mock.meta["instrument"]) == (model.z, True, "SDSS")
        np.testing.assert_array_equal([mock.wave, mock.ivar], [model.wave, model.ivar])
        np.testing.assert_array_equal(mock.resolution.sigma, model.resolution.sigma)
        red = model.good & (np.abs(model.rest_wave - 1380) < 100)
        ratios += [mock.flux[red].sum() / model.flux[red].sum()] if red.any() else []
    assert np.median(np.abs(np.log(ratios))) < 0.03
    assert "lines" in lya.Masks().used_on(mocks[0])


def test_a_mirror_of_real_desi_spectra_gives_back_its_power(data):
    folder = data / "survey/desi_edr_coadds"
    real = lya.read_spectra(folder / "coadd-1-80693-thru20210204.fits", folder / "QSO_cat_fuji_dark_tile.fits.gz")
    bright = [lya.Spectrum(one.wave, one.flux, 400 * one.ivar, 3.0, one.id, one.resolution) for one in real]
    deltas = lya.extract_deltas(lya.mock_survey(400, like=bright, forest_only=True), "true")
    p1d = lya.p1d_fft(deltas, z_edges=[2.5, 2.7, 2.9], k_edges=np.linspace(0.002, 0.03, 15))
    for k_range in ((0, 0.015), (0.015, 0.03)):
        offset, error = mean_offset(p1d, lognormal.flux_power, *k_range)
        assert abs(offset) < max(0.01, 3 * error)


def test_options_that_a_mirror_cannot_honour_are_refused(tmp_path):
    with pytest.raises(lya.LyaError, match="leave out r_magnitude"):
        lya.mock_survey(like=instrument(69, 60, 5), r_magnitude=20)
    with pytest.raises(lya.LyaError, match=r"leave out z_range\."):
        lya.mock_survey(like=instrument(69, 60, 5), z_range=(3, 3.5))
    with pytest.raises(lya.LyaError, match=r"mirror .* cannot be written"):
        lya.mock_survey(like=instrument(69, 60, 5)).write(tmp_path)
    with pytest.raises(lya.LyaError, match="redshift is outside"):
        lya.mock_survey(like=lya.mock_cos_sample(2))
