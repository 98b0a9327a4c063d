from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from scipy.integrate import quad

import lyatoolkit as lya
from lyatoolkit.core.constants import C_KMS, LYA
from lyatoolkit.io.line_lists import read_lines
from lyatoolkit.physics.absorbers import hcd_transmission

WAVE = np.arange(3600.0, 7000, 0.8)
FLAT = lya.Spectrum(WAVE, np.ones(len(WAVE)), np.ones(len(WAVE)), z=3.0, id=39627752092991639)


def masked(masks, spectrum=FLAT):
    return masks.apply(spectrum)[1] == 0


def troughs(low, high):
    return Table({"TARGETID": [FLAT.id], "VMIN_CIV_450": [[low, -1.0]], "VMAX_CIV_450": [[high, -1.0]]})


def test_a_trough_masks_the_same_pixels_with_its_limits_in_either_order_and_fillers_mask_nothing(tmp_path):
    (tmp_path / "bal.csv").write_text(f"targetid,vmin,vmax\n{FLAT.id},5000,10000")
    one, other, typed = (
        masked(lya.Masks(bals=b)) for b in (troughs(5000, 10_000), troughs(10_000, 5000), tmp_path / "bal.csv")
    )
    assert list(one) == list(other) == list(typed)
    assert FLAT.rest_wave[one & (FLAT.rest_wave > 1450)][[0, -1]] == pytest.approx([1497.4, 1523.2], abs=0.3)
    assert not masked(lya.Masks(bals=troughs(-1, -1))).any()


def test_a_bal_is_dropped_unless_its_troughs_are_masked():
    spectra = [replace(FLAT, meta={"bal": True}), replace(FLAT, id=2, meta={"bal": True})]
    deltas = lya.extract_deltas(spectra, masks=lya.Masks(bals=troughs(5000, 6000)))
    assert (deltas.ids, deltas.dropped) == ([FLAT.id], [(2, "broad absorption lines")])


@pytest.mark.parametrize(("centre", "strength", "damping"), [(1215.67, 0.4164, 6.265e8), (1025.7223, 0.07912, 1.897e8)])
def test_a_dla_matches_an_independent_voigt_profile(centre, strength, damping):
    doppler, a = 30.0, damping * centre * 1e-13 / (4 * np.pi * 30.0)
    for offset in (-6.0, 1.5, 3.0):
        u = C_KMS * (centre / (centre + offset) - 1) / doppler
        hjerting = a / np.pi * quad(lambda y, u=u: np.exp(-(y**2)) / ((u - y) ** 2 + a**2), -6, 6)[0]
        tau = 1.4974e-15 * 10**20.3 * strength * centre / doppler * hjerting
        assert -np.log(hcd_transmission(np.array([3.5 * (centre + offset)]), 2.5, 20.3)) == pytest.approx(
            tau, abs=2e-3 * tau + 5e-4
        )


def test_a_dla_has_its_equivalent_width_is_masked_above_20_percent_and_loses_its_wings():
    passed = hcd_transmission(WAVE, 2.5, 20.3)
    assert np.sum((1 - passed)[WAVE > 3800]) * 0.8 / 3.5 == pytest.approx(10.3, abs=0.3)
    masks = lya.Masks(dlas=Table({"TARGETID": [FLAT.id + 1, FLAT.id], "Z_DLA": [2.8, 2.5], "NHI": [21, 20.3]}))
    flux, ivar = masks.apply(replace(FLAT, flux=passed))
    np.testing.assert_array_equal(ivar > 0, passed > 0.8)
    np.testing.assert_allclose([flux[ivar > 0], ivar[ivar > 0]], [np.ones((ivar > 0).sum()), passed[ivar > 0] ** 2])


def test_a_catalogue_that_matches_nothing_is_not_silent():
    with pytest.warns(UserWarning, match="No spectrum matches the catalogue of DLAs"):
        deltas = lya.extract_deltas([FLAT], masks=lya.Masks(dlas=Table({"TARGETID": [1], "Z": [2.5], "NHI": [20.5]})))
    assert "DLAs masked in 0 spectra, from a catalogue of 1" in repr(deltas)


def test_real_spectra_get_their_instruments_lines_and_clean_mocks_none():
    desi, sdss = (masked(lya.Masks(), replace(FLAT, meta={"instrument": name})) for name in ("DESI", "SDSS"))
    assert desi[np.searchsorted(WAVE, 5579)] and sdss[np.searchsorted(WAVE, 5579)] and list(desi) != list(sdss)
    clean, with_sky = (lya.mock_survey(1, sky_lines=on, r_magnitude=23)[0] for on in (False, True))
    assert not masked(lya.Masks(), clean).any()
    assert np.median((clean.ivar / with_sky.ivar)[masked(lya.Masks(), with_sky)]) > 1.2


@pytest.mark.parametrize(
    "text",
    [
        "# name min max frame\nsky 4000.5 4010 OBS\n\nFe 1100 1101 RF\nSi 1260 1261 RF_DLA # metals\n",
        "\ufeffname;min;max;frame\r\nsky;4010;4000,5;obs\r\n;;;\r\nFe;1100;1101;rf\r\nSi;1260;1261;rf_dla",
        'My lines\n"sky line",4000.5,4010,OBS\nFe, 1100, 1101, RF\nSi,1260,1261,RF_DLA',
    ],
)
def test_a_users_list_in_each_frame(tmp_path, text):
    (tmp_path / "lines.txt").write_text(text, encoding="utf-8")
    dlas = Table({"TARGETID": [FLAT.id], "Z": [2.7], "NHI": [13.0]})
    expected = sum((low <= WAVE) & (high > WAVE) for low, high in ((4000.5, 4010), (4400, 4404), (4662, 4665.7))) > 0
    assert np.sum(masked(lya.Masks(tmp_path / "lines.txt", dlas)) != expected) <= 1


@pytest.mark.parametrize("text", ["sky 4000 4010", "sky 4000 x OBS", "sky 4000 4010 OBS\nsky 5000 5010 OSB", "hello"])
def test_a_doubtful_list_is_refused(tmp_path, text):
    (tmp_path / "lines.txt").write_text(text)
    with pytest.raises(lya.LyaError, match=r"lines\.txt: (line|lists)"):
        read_lines(tmp_path / "lines.txt")


def test_masks_give_a_contaminated_mock_its_clean_deltas_back():
    clean, dirty = (lya.mock_survey(60, hcds=on, bals=on, exposure=1e14, forest_only=True) for on in (False, True))
    masks = lya.Masks(dlas=dirty.hcd_catalog(), bals=dirty.catalog())
    reference = {forest.id: forest.delta for forest in lya.extract_deltas(clean, "true")}
    errors = np.concatenate(
        [(f.delta - reference[f.id])[f.ivar > 0] for f in lya.extract_deltas(dirty, "true", masks=masks)]
    )
    assert 0 < errors.std() < 0.002


@pytest.mark.parametrize("code", ["picca", "lyspeq"])
def test_each_code_gets_its_own_masking_convention_and_the_blinding(tmp_path, code):
    mocks = lya.mock_survey(3, z_range=(3.7, 3.8), sky_lines=True, r_magnitude=19)
    deltas = lya.extract_deltas(replace(mock, meta={**mock.meta, "blinding": "desi_y1"}) for mock in mocks)
    deltas.export(tmp_path, code)
    with fits.open(tmp_path / "Delta/delta-0.fits") as hdus:
        hdus.verify("exception")
        table, header = hdus[1].data, hdus[1].header
        good = deltas[0].ivar > 0
        np.testing.assert_array_equal(table["DELTA_BLIND"], deltas[0].delta[good if code == "picca" else slice(None)])
        assert (good.all(), header["BLINDING"], header["DELTA_LAMBDA"]) == (False, "desi_y1", pytest.approx(0.8))
    assert lya.read_deltas(tmp_path / "Delta").blinding == lya.p1d_fft(deltas, z_edges=[3, 4]).blinding == "desi_y1"


def test_real_boss_spectra_with_the_real_dla_catalogue(data, boss):
    masks = lya.Masks(dlas=data / "survey/absorbers/DLA_DR12_v2.fits.gz")
    # Seven share a THING_ID with it, which changes between releases; the rest are found by plate, MJD and fibre.
    matched = [spectrum for spectrum in boss if "DLAs" in masks.used_on(spectrum)]
    assert len(matched) == 13
    assert all(masks.dlas.of(spectrum)[:, 0].max() < spectrum.z for spectrum in matched)
    with_dlas, without = (lya.extract_deltas(boss, masks=each) for each in (masks, None))
    assert with_dlas.fit.converged
    assert sum((f.ivar > 0).sum() for f in with_dlas) < sum((f.ivar > 0).sum() for f in without)


def test_real_desi_coadds(data):
    folder = data / "survey/desi_edr_coadds"
    deltas = lya.extract_deltas(lya.read_spectra(folder / "coadd-*", folder / "QSO_cat_fuji_dark_healpix.fits.gz"))
    assert len(deltas) + len(deltas.dropped) == 7
    assert all(abs(np.average(forest.delta, weights=forest.weight)) < 0.1 for forest in deltas)


def test_other_real_catalogues_and_lists_open(data):
    assert len(lya.Masks(dlas=data / "survey/absorbers/noterdaeme_dr7.fits").dlas.values) == 1426
    assert lya.Masks(bals=data / "survey/absorbers/baltestcat.fits.gz").bals.values[0] == pytest.approx(
        [842.7, 1867.9], abs=0.1
    )
    assert [len(read_lines(path)["OBS"]) for path in sorted((data / "survey/masks").iterdir())] == [8, 177, 37]


def test_masked_dlas_are_not_corrected_for_twice():
    wave_z = 2.3
    spectra = [lya.Spectrum(WAVE, np.full(len(WAVE), 0.8), np.full(len(WAVE), 100.0), 2.6, id) for id in range(60)]
    spectra[0] = replace(spectra[0], flux=0.8 * hcd_transmission(WAVE, wave_z, 20.3))
    options = {"z_edges": [2.17, 2.43], "corrections": ["thick absorbers"]}
    dlas = Table({"TARGETID": [0], "Z": [wave_z], "NHI": [20.3]})
    unity = dict.fromkeys(range(60), np.ones_like)
    plain, with_masks = (
        lya.measure_tau_eff(spectra, unity, masks=m, **options).table[0] for m in (None, lya.Masks(dlas=dlas))
    )
    assert plain["tau_raw"] - with_masks["tau_raw"] == pytest.approx(10.3 * 3.3 / (0.26 * LYA) / 60, 0.1)
    assert with_masks["tau"] == pytest.approx(plain["tau"], abs=1e-4)


def test_a_trough_with_one_velocity_is_refused(tmp_path):
    (tmp_path / "bals.csv").write_text("TARGETID,VMIN,VMAX\n1,2000,4500\n2,,3100\n")
    with pytest.raises(lya.LyaError, match="row 3: a trough has only one"):
        lya.Masks(bals=tmp_path / "bals.csv")


def test_a_trough_with_one_masked_velocity_is_refused():
    table = Table({"TARGETID": [1], "VMIN": [3000.0], "VMAX": np.ma.masked_all(1)})
    with pytest.raises(lya.LyaError, match="only one of its two"):
        lya.Masks(bals=table)


def test_airglow_and_the_milky_way_are_masked_in_the_far_ultraviolet(cos_scoring_set, lycan):
    assert lya.check_continua(cos_scoring_set, lycan.predict(cos_scoring_set)).table["scatter"][0] < 0.08
    spectrum = cos_scoring_set[0]
    near_airglow = np.abs(spectrum.wave - 1215.67) < 20
    assert not lya.Masks().apply(spectrum)[1][near_airglow].any()
    assert lya.Masks(lines=None).apply(spectrum)[1][near_airglow].any()


@pytest.mark.filterwarnings("error")
def test_a_search_that_found_nothing_raises_no_alarm():
    nothing = Table({"TARGETID": [1], "Z_DLA": [2.5], "NHI": [20.5]})[:0]
    assert "DLAs masked in 0 spectra" in repr(lya.extract_deltas([FLAT], masks=lya.Masks(dlas=nothing)))


def test_a_catalogue_in_the_place_of_the_lines_is_told_its_keyword():
    for catalog in ("dlas.fits", Table({"NHI": [20.5]})):
        with pytest.raises(lya.LyaError, match="dlas="):
            lya.Masks(catalog)
