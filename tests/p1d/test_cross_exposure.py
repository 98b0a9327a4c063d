from dataclasses import replace

import numpy as np
import pytest
from instruments import mean_offset

import lyatoolkit as lya
from lyatoolkit.mocks.lognormal import flux_power

K_EDGES = np.linspace(0.002, 0.026, 9)
ESTIMATORS = {
    "FFT": lambda deltas, **options: lya.p1d_fft(deltas, z_edges=[2.3, 2.5, 2.7, 2.9], k_edges=K_EDGES, **options),
    "optimal": lambda deltas, **options: lya.p1d_qmle(deltas, z_nodes=[2.3, 2.6, 2.9], k_edges=K_EDGES, **options),
}
OPTIONS = {"z_range": (2.7, 3.1), "r_magnitude": 20.7, "exposure": 1500, "forest_only": True, "exposures": True}


@pytest.fixture(scope="module")
def misstated():
    return lya.extract_deltas(lya.mock_survey(900, seed=95, eta=1.2, cosmic_rays=True, **OPTIONS), "true")


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_cross_power_is_unbiased_where_the_stated_noise_is_wrong(name, misstated):
    (auto, _), (cross, error) = (
        mean_offset(ESTIMATORS[name](misstated, noise=noise), flux_power) for noise in ("pipeline", "cross")
    )
    assert auto > 0.04
    assert abs(cross) < max(0.01, 2.5 * error)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_whatever_only_one_exposure_has_leaves_no_power(name, misstated):
    """The cross power is linear in each half, so opposite additions to one cancel exactly."""
    powers = []
    for sign in (-1, 0, 1):
        forests = []
        for forest in misstated[:40]:
            halves = forest.halves.copy()
            halves[0, 0] += sign * 0.3 * np.sin(0.5 * forest.wave)
            forests.append(replace(forest, halves=halves))
        options = {"refit_fiducial": False} if name == "optimal" else {}
        powers.append(np.array(ESTIMATORS[name](forests, noise="cross", **options).table["power"]))
    assert not np.allclose(powers[0], powers[1], 0.01)
    np.testing.assert_allclose((powers[0] + powers[2]) / 2, powers[1], atol=2e-3)


def test_halves_survive_saving_and_masking(misstated, tmp_path):
    misstated[:5].save(tmp_path / "deltas.fits")
    np.testing.assert_array_equal(lya.read_deltas(tmp_path / "deltas.fits")[2].halves, misstated[2].halves)
    masked = misstated[:5].masked("DESI")[2]
    np.testing.assert_array_equal(masked.halves[:, 1] > 0, [masked.ivar > 0] * 2)


def test_deltas_without_exposures_are_refused_with_the_remedy(mocks):
    deltas = lya.extract_deltas(mocks[:20])
    for estimator in (lya.p1d_fft, lya.p1d_qmle):
        with pytest.raises(lya.LyaError, match="exposures=True"):
            estimator(deltas, noise="cross")


def test_desi_spectra_files_are_read_in_place_of_their_coadds(tmp_path):
    mocks = lya.mock_survey(4, exposures=True)
    mocks.write(tmp_path)
    plain, split = (lya.read_spectra(tmp_path / "healpix", tmp_path / "zcat.fits", exposures=e) for e in (False, True))
    assert (plain[1].halves, len(split), split.dropped) == (None, 4, [])
    np.testing.assert_allclose(split[1].halves, mocks[1].halves, rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(split[1].flux, plain[1].flux, atol=1e-5)
    with pytest.raises(lya.LyaError, match="no two exposures"):
        lya.read_spectra(next(tmp_path.rglob("coadd-*")), exposures=True)


def test_exposures_on_other_pixels_keep_their_power_and_are_shared_out_evenly():
    def light(wave):
        return 1 + 0.3 * np.sin(wave * np.pi / 2)  # half the Nyquist frequency

    wave = np.arange(4000.0, 4400)
    exposures = []
    for number, ivar in enumerate([4.0, 1.0, 2.0, 1.0]):
        own = np.arange(3980 + 0.27 * number, 4420, 1.02)
        exposures.append(lya.Spectrum(own, light(own), np.full(len(own), ivar)))
    halves = lya.with_exposures(lya.Spectrum(wave, light(wave), np.full(400, 8.0)), exposures).halves
    np.testing.assert_allclose(halves[:, 0], [light(wave)] * 2, atol=0.002)
    np.testing.assert_allclose(halves[:, 1], 4.0)


def test_real_boss_exposures_give_about_the_power_of_their_coadds(data):
    folder = data / "survey/sdss_spectra"
    spectra = lya.read_spectra(folder, folder / "index.csv", exposures=True)
    assert sorted({spectrum.meta["plate_mjd_fibre"][:4] for spectrum in spectra}) == ["5400", "5401"]
    deltas = lya.extract_deltas(spectra)
    assert len(deltas) == 8
    k_edges = [0.002, 0.005, 0.01]
    for measure in (
        lambda **o: lya.p1d_fft(deltas, z_edges=[2.0, 2.8], **o),
        lambda **o: lya.p1d_qmle(deltas, z_nodes=[2.3], **o),
    ):
        auto, cross = (measure(k_edges=k_edges, noise=noise) for noise in ("pipeline", "cross"))
        assert "cross-exposure" in repr(cross)
        np.testing.assert_allclose(cross.table["power"], auto.table["power"], 0.3)
