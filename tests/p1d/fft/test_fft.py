from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits

import lyatoolkit as lya
from lyatoolkit.core.constants import C_KMS, LYA
from lyatoolkit.core.resolution import GaussianResolution, ResolutionMatrix
from lyatoolkit.mocks import lognormal
from lyatoolkit.p1d.fft import PICCA
from lyatoolkit.p1d.fft.averaging import BandSums
from lyatoolkit.p1d.fft.segments import split_forest


def ratio_to_input(p1d, low, high):
    """The measured power over the mock's, averaged over redshift and a range of k."""
    table = p1d.table[(p1d.table["k"] > low) & (p1d.table["k"] < high)]
    truth = np.concatenate([lognormal.flux_power(rows["k"], rows["z"][0]) for rows in table.group_by("z").groups])
    return np.average(table["power"] / truth, weights=table["segments"])


@pytest.fixture(scope="module")
def deltas():
    return lya.extract_deltas(
        lya.mock_survey(3000, seed=4, z_range=(2.4, 3.8), r_magnitude=19.5, forest_only=True), "true"
    )


@pytest.mark.parametrize("weights", ["variance", "snr"])
def test_a_mocks_input_power_is_recovered(deltas, weights):
    p1d = lya.p1d_fft(deltas, weights=weights)
    for low, high in ((0.001, 0.003), (0.003, 0.006), (0.006, 0.01), (0.01, 0.015), (0.015, 0.02)):
        assert ratio_to_input(p1d, low, high) == pytest.approx(1, abs=0.03)


def test_masks_take_no_power_away(deltas):
    def masked(forest):
        keep = (forest.wave % 37 > 2.5) & (forest.wave % 211 > 15)
        return replace(forest, delta=np.where(keep, forest.delta, 50), ivar=forest.ivar * keep)

    forests = deltas[:1500]
    whole = lya.p1d_fft(forests)
    corrected, plain = (lya.p1d_fft(map(masked, forests), window_correction=on) for on in (True, False))
    for band in ((0.001, 0.008), (0.008, 0.02)):
        assert ratio_to_input(corrected, *band) == pytest.approx(ratio_to_input(whole, *band), 0.015)
    assert ratio_to_input(plain, 0.001, 0.008) < 0.85


def test_a_wrong_resolution_shows(deltas):
    assert ratio_to_input(lya.p1d_fft(deltas[:300], resolution=60), 0.015, 0.02) > 1.2


def test_a_logarithmic_grid_with_a_gaussian_resolution():
    rng, step, sigma = np.random.default_rng(0), 69.0, 55.0
    fine = 3.4 * LYA * np.exp((np.arange(640 * 8 + 1) - 2560) * step / 8 / C_KMS)
    wave = fine[4::8][20:-20]
    blur = np.exp(-0.5 * (2 * np.pi * np.fft.rfftfreq(640 * 8, step / 8) * sigma) ** 2)
    forests = []
    for id in range(1500):
        flux = np.fft.irfft(np.fft.rfft(lognormal.skewer(fine, rng)) * blur).reshape(-1, 8).mean(axis=1)[20:-20]
        delta = flux / lognormal.mean_flux(wave / LYA - 1) - 1 + rng.normal(0, 0.1, 600)
        forests.append(
            lya.Forest(id, 3.0, wave, delta, *np.full((2, 600), 100.0), None, GaussianResolution(0 * wave + sigma))
        )
    p1d = lya.p1d_fft(forests)
    for band in ((0.001, 0.005), (0.005, 0.012), (0.012, 0.02)):
        assert ratio_to_input(p1d, *band) == pytest.approx(1, abs=0.03)


def test_white_noise_is_subtracted_and_errors_describe_what_is_left():
    rng, wave, forests = np.random.default_rng(0), np.arange(3800.0, 4280, 0.8), []
    for id in range(500):
        ivar = rng.uniform(2, 9) * rng.uniform(0.5, 1.5, 600)
        forests.append(
            lya.Forest(
                id,
                2.6,
                wave,
                rng.normal(0, ivar**-0.5),
                ivar,
                ivar,
                None,
                ResolutionMatrix(np.ones((600, 1))),
            )
        )
    p1d = lya.p1d_fft(forests)
    power = np.asarray(p1d.table["power"])
    assert abs(np.mean(power / p1d.table["noise"])) < 0.01
    assert 0.65 < power @ np.linalg.solve(p1d.covariance, power) / len(power) < 1.4


def test_with_equal_weights_the_covariance_is_that_of_a_mean():
    power = np.random.default_rng(0).random((20, 4))
    sums = BandSums(4)
    for rows in (power[:7], power[7:]):
        sums.add(np.full(rows.shape, 3.0), rows, rows, rows, rows)
    np.testing.assert_allclose(sums.covariance(), np.cov(power.T) / 20)


def test_missing_rows_count_as_masked_pixels(deltas):
    forest = deltas[0]
    keep = np.arange(len(forest.wave)) % 50 != 20
    columns = {name: getattr(forest, name)[keep] for name in ("wave", "delta", "ivar", "weight", "resolution")}
    omitted, masked = (
        split_forest(f, f.resolution, 3, 75)
        for f in (replace(forest, **columns), replace(forest, ivar=forest.ivar * keep))
    )
    for one, other in zip(omitted, masked, strict=True):
        assert one.masked == other.masked > 0
        np.testing.assert_allclose(one.window_corrected_power(), other.window_corrected_power())


def test_deltas_without_a_resolution_are_refused_with_the_remedy(deltas):
    with pytest.raises(lya.LyaError, match="resolution="):
        lya.p1d_fft([replace(forest, resolution=None) for forest in deltas[:5]])


def test_a_result_survives_saving(deltas, tmp_path):
    p1d = lya.p1d_fft(deltas[:100])
    p1d.save(tmp_path / "p1d.fits")
    loaded = lya.PowerSpectrum.load(tmp_path / "p1d.fits")
    assert all(loaded.table == p1d.table)
    assert (loaded.blinding, repr(loaded)) == (None, repr(p1d))
    np.testing.assert_array_equal(loaded.covariance, p1d.covariance)


def test_piccas_raw_power_is_reproduced(data):
    folder = data / "survey/deltas/boss_pk1d"
    forests = {forest.id: forest for forest in lya.read_deltas(folder / "delta_Pk1D.fits.gz")}
    with fits.open(folder / "expected_Pk1D.fits.gz") as hdus:
        unmasked = [hdu for hdu in hdus[1:] if hdu.header["NBMASKPIX"] == 0]
        for hdu in unmasked:
            forest = forests[hdu.header["LOS_ID"]]
            segment = split_forest(forest, forest.resolution, 3, 75)[hdu.header["CHUNK_ID"]]
            np.testing.assert_allclose(segment.k, hdu.data["K"], 1e-3)
            np.testing.assert_allclose(segment.raw_power(), hdu.data["PK_RAW"], 1e-3)
    assert len(unmasked) == 44


def test_noise_is_subtracted_where_the_exposure_difference_is_zero(data):
    p1d = lya.p1d_fft(lya.read_deltas(data / "survey/deltas/desi_edr/delta-1_pk1d.fits.gz"))
    assert np.all(p1d.table["noise"] > 1)


def test_weights_are_not_mistaken_for_noise(data):
    with pytest.raises(lya.LyaError, match="no IVAR"):
        lya.p1d_fft(lya.read_deltas(data / "survey/deltas/desi_edr/delta-1_image.fits.gz"), resolution=50)


def test_piccas_averaged_power_is_reproduced(data):
    folder = data / "survey/deltas/boss_pk1d"
    bins = {"z_edges": np.linspace(2.1, 2.9, 5), "k_edges": np.linspace(0.015, 0.035, 5)}
    ours = lya.p1d_fft(lya.read_deltas(folder / "delta_Pk1D.fits.gz"), **bins, **PICCA).table
    theirs = fits.getdata(folder / "expected_meanPk1D.fits.gz", 1)
    np.testing.assert_allclose(ours["k"], theirs["meank"], 1e-3)
    np.testing.assert_allclose(ours["power"], theirs["meanPk"], 1e-3)


def test_an_exposure_difference_finds_noise_that_the_pipeline_understates(deltas):
    rng = np.random.default_rng(0)
    noisy = [
        replace(
            forest,
            delta=forest.delta + noise,
            difference=np.hypot(1, forest.ivar**-0.5 / 0.3) * other,
            ivar=0 * forest.ivar + 25,
        )
        for forest in deltas[:600]
        for noise, other in [rng.normal(0, 0.3, (2, len(forest.wave)))]
    ]
    assert ratio_to_input(lya.p1d_fft(noisy, noise="pipeline"), 0.005, 0.015) > 1.15
    assert ratio_to_input(lya.p1d_fft(noisy, noise="difference"), 0.005, 0.015) == pytest.approx(1, abs=0.06)
    zero = [replace(forest, difference=0 * forest.delta) for forest in noisy[:50]]
    assert all(lya.p1d_fft(zero, noise="difference").table == lya.p1d_fft(zero, noise="pipeline").table)


def test_angstrom_units_are_velocity_units_converted(deltas):
    forests, stretch = deltas[:400], C_KMS / (3.6 * LYA)
    options = {"z_edges": [2.55, 2.65], "growth": 0}
    velocity = lya.p1d_fft(forests, k_edges=[0.002, 0.01, 0.02], **options).table
    wavelength = lya.p1d_fft(forests, k_edges=stretch * np.array([0.002, 0.01, 0.02]), units="Å", **options).table
    np.testing.assert_allclose(wavelength["power"] * stretch, velocity["power"], 0.02)


def test_the_bare_transmission_has_the_input_power():
    bare = lya.p1d_fft(lya.transmission_deltas(lya.mock_survey(500, seed=5, z_range=(2.5, 3), forest_only=True)))
    assert ratio_to_input(bare, 0.001, 0.036) == pytest.approx(1, abs=0.03)


def test_a_few_very_noisy_pixels_do_not_drown_a_segment(deltas):
    rng, forests = np.random.default_rng(0), []
    for forest in deltas[:200]:
        spikes = np.arange(len(forest.wave)) % 60 == 7
        forests.append(
            replace(
                forest,
                delta=forest.delta + spikes * rng.normal(0, 5, len(spikes)),
                ivar=np.where(spikes, 0.04, forest.ivar),
            )
        )
    assert ratio_to_input(lya.p1d_fft(forests), 0.01, 0.02) == pytest.approx(
        ratio_to_input(lya.p1d_fft(deltas[:200]), 0.01, 0.02), 0.02
    )
