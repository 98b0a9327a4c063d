from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table

import lyatoolkit as lya
from lyatoolkit.core.constants import C_KMS, LYA
from lyatoolkit.core.resolution import ResolutionMatrix
from lyatoolkit.p1d.fiducial import fiducial_power
from lyatoolkit.p1d.qmle import quadratic
from lyatoolkit.p1d.result import common_rows, model_at_rows
from lyatoolkit.validation.truth import input_power

SMALL = {"k_edges": np.linspace(0.002, 0.026, 7), "z_nodes": [2.45, 2.55], "probes": 1}
WAVE = np.arange(4160.0, 4350, 0.8)


def gaussian_forests(count, amplitudes=1.0, snr=5.0):
    """Forests with the fiducial power at z = 2.5, each times its amplitude, seen by a perfect spectrograph."""
    rng, pixel = np.random.default_rng(0), C_KMS * 0.8 / WAVE.mean()
    spectrum = np.sqrt(fiducial_power(2 * np.pi * np.fft.rfftfreq(1024, pixel), 2.5) / pixel)
    signal = np.fft.irfft(np.fft.rfft(rng.standard_normal((count, 1024))) * spectrum)[:, : len(WAVE)]
    delta = signal * np.sqrt(amplitudes * np.ones(count))[:, None] + rng.standard_normal(signal.shape) / snr
    ivar, resolution = np.full(len(WAVE), snr**2), ResolutionMatrix(np.ones((len(WAVE), 1)))
    return [lya.Forest(id, 2.7, WAVE, row, ivar, ivar, None, resolution) for id, row in enumerate(delta)]


def steady(k, z, scale=1.0):
    return scale * fiducial_power(k, 2.5)


def amplitude_variance(result, covariance):
    weights = np.linalg.solve(result.with_covariance("gaussian").covariance, model_at_rows(steady, result.table))
    return weights @ covariance @ weights


@pytest.fixture(scope="module")
def result():
    return lya.p1d_qmle(gaussian_forests(300), fiducial=steady, **SMALL)


@pytest.fixture(scope="module")
def bright():
    mocks = lya.mock_survey(1200, seed=21, z_range=(2.7, 3.0), r_magnitude=17.5, forest_only=True)
    return list(lya.extract_deltas(mocks, "true"))


def test_lyspeqs_power_and_errors_are_reproduced(data):
    folder = data / "qmle_reference"
    fiducial = partial(
        fiducial_power, parameters=(0.0662141965, -2.68534876, -0.223276251, 3.59124427, -0.176804541, 359.826056)
    )
    ours = lya.p1d_qmle(
        lya.read_deltas(folder / "delta-*"), fiducial=fiducial, smooth_noise=False, covariance="gaussian"
    )
    theirs = Table.read(folder / "lyspeq_power.csv")
    z, k = theirs["z"], theirs["k"]
    theirs = theirs[(z > 2.19) & (z < 3.41) & (k > 0.001) & (k < 0.5 * np.pi * LYA * (1 + z) / (0.8 * C_KMS))]
    rows = ours.table[[np.argmin(abs(ours.table["z"] - z) + abs(ours.table["k"] - k)) for z, k in theirs["z", "k"]]]
    assert len(rows) == 403
    assert np.sqrt(np.mean(((rows["power"] - theirs["power"]) / theirs["error"]) ** 2)) < 0.1
    assert np.sqrt(np.mean((rows["error"] / theirs["error"] - 1) ** 2)) < 0.03
    assert not ours.table["reliable"][ours.table["k"] < 0.001].any()
    assert "bins without data are left out" in repr(ours)


def test_a_mocks_input_is_recovered_with_masks_and_from_a_wrong_fiducial(bright):
    def masked(forest):
        keep = (forest.wave % 37 > 2.5) & (forest.wave % 211 > 15)
        return replace(forest, delta=np.where(keep, forest.delta, np.nan), ivar=forest.ivar * keep)

    options = {"bins": "coarse", "z_nodes": [2.2, 2.4, 2.6, 2.8], "marginalise": None}
    wrong = lya.p1d_qmle(map(masked, bright), fiducial=lambda k, z: 1.3 * input_power(k, z), **options)
    assert "refitted" in repr(wrong)
    table = wrong.table[wrong.reliable & (wrong.table["k"] > 0.001)]
    truth = model_at_rows(input_power, table)
    for rows in (table["k"] < 0.01, (table["k"] > 0.01) & (table["k"] < 0.025), table["k"] > 0.025):
        ratio = np.average((table["power"] / truth)[rows], weights=(truth / table["error"])[rows] ** 2)
        assert ratio == pytest.approx(1, abs=0.02)  # the sample's own error is 0.6%


def test_single_precision_leaves_no_bias_where_noise_dwarfs_the_power(monkeypatch):
    forests = gaussian_forests(300, snr=0.3)
    options = {"fiducial": steady, "refit_fiducial": False, **SMALL, "k_edges": np.linspace(0.002, 0.042, 6)}
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    single = lya.p1d_qmle(forests, **options).table
    monkeypatch.setattr(quadratic, "SINGLE_PRECISION_SNR", 0.01)
    offsets = np.abs(lya.p1d_qmle(forests, **options).table["power"] - single["power"]) / single["fiducial"]
    assert 0 < offsets.max() < 1e-3


@pytest.mark.parametrize("count", [4, 300])
def test_the_covariance_is_never_below_the_gaussian_one(count):
    result = lya.p1d_qmle(gaussian_forests(count), fiducial=steady, **SMALL | {"probes": 8})
    gaussian = result.with_covariance("gaussian")
    excess = (result.covariance - gaussian.covariance) / np.outer(gaussian.table["error"], gaussian.table["error"])
    assert np.linalg.eigvalsh(excess).min() > -1e-9
    assert np.linalg.eigvalsh(excess).max() > 0


def test_excess_scatter_widens_the_covariance_and_a_wrong_fiducial_does_not(result):
    plain = amplitude_variance(result, result.covariance)
    scattered = lya.p1d_qmle(gaussian_forests(300, np.tile([0.5, 1.5], 150)), fiducial=steady, **SMALL)
    assert amplitude_variance(result, scattered.covariance) > 4 * plain
    for refit in (True, False):
        low = lya.p1d_qmle(gaussian_forests(300), fiducial=partial(steady, scale=0.7), refit_fiducial=refit, **SMALL)
        assert amplitude_variance(result, low.covariance) == pytest.approx(plain, rel=0.25)


@pytest.mark.parametrize("name", ["desi_edr/delta-1_pk1d", "boss_pk1d/delta_Pk1D"])
def test_both_estimators_agree_on_real_deltas(data, name):
    deltas, k_edges = lya.read_deltas(data / f"survey/deltas/{name}.fits.gz"), [0.001, 0.003, 0.006, 0.01, 0.015]
    optimal = lya.p1d_qmle(deltas, k_edges=k_edges, z_nodes=[2.2, 2.6, 3.0])
    fft = lya.p1d_fft(deltas, k_edges=k_edges, z_edges=[2.0, 2.4, 2.8, 3.2])
    one, other = (result.table[rows] for result, rows in zip((optimal, fft), common_rows(optimal, fft), strict=True))
    pulls = (one["power"] - other["power"]) / np.hypot(one["error"], other["error"])
    assert len(pulls) >= 8
    assert np.sqrt(np.mean(pulls**2)) < 1
    assert np.median(one["power"] / one["error"]) > 2


def test_continua_are_marginalised_unless_they_are_true(result):
    deltas = lya.extract_deltas(lya.mock_survey(12, z_range=(2.6, 2.9), forest_only=True), "true")
    assert lya.p1d_qmle(deltas, **SMALL).settings["marginalise"] is None
    assert result.settings["marginalise"] == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k_edges": np.linspace(0, 0.03, 900)}, "4,000"),
        ({"k_edges": [0.5, 1.0, 2.0]}, "s/km"),
        ({"z_nodes": [3, 2]}, "increasing"),
        ({"z_nodes": [5.0, 5.2]}, "outside the redshift bins"),
        ({"fiducial": lambda k, z: 0 * k}, "positive"),
        ({"covariance": "jackknife"}, "bootstrap"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(lya.LyaError, match=message):
        lya.p1d_qmle(gaussian_forests(3), **options)


def test_forests_without_a_resolution_are_dropped_with_the_remedy():
    first, *others = gaussian_forests(4)
    result = lya.p1d_qmle([replace(first, resolution=None), *others], **SMALL)
    assert (result.settings["forests"], result.dropped[0].id) == (3, 0)
    assert "resolution=" in result.dropped[0].reason


def test_a_result_survives_saving_with_its_bootstrap(result, tmp_path):
    result.save(tmp_path / "p1d.fits")
    loaded = lya.PowerSpectrum.load(tmp_path / "p1d.fits")
    assert all(loaded.table == result.table)
    np.testing.assert_allclose(
        loaded.with_covariance("bootstrap", 0.5).covariance, result.with_covariance("bootstrap", 0.5).covariance
    )


def test_the_smooth_power_is_nearer_the_truth_than_the_estimate():
    result = lya.p1d_qmle(gaussian_forests(100), fiducial=partial(steady, scale=0.95), z_nodes=[2.5], probes=2)
    result = result.select(result.reliable)
    truth = model_at_rows(steady, result.table)
    assert np.std(result.smooth() / truth) < 0.3 * np.std(result.table["power"] / truth)


def test_a_planted_bias_is_fitted_and_removed(result, tmp_path):
    k, z = result.table["k"], result.table["z"]
    bias = 0.02 + 0.01 * k / 0.009 * (z > 2.5)
    biased = result.changed(None, power=result.table["power"] + bias * result.smooth())
    lya.fit_correction("continuum", biased, result).save(tmp_path / "b.fits")
    correction = lya.Correction.load(tmp_path / "b.fits")
    np.testing.assert_allclose(correction(k, z), bias, 1e-6)
    corrected = correction.apply(biased)
    np.testing.assert_allclose(corrected.table["power"], result.table["power"], 1e-3)
    np.testing.assert_allclose(corrected.systematics["continuum"], -0.3 * bias * result.smooth(), 0.02)
    with pytest.raises(lya.LyaError, match="already"):
        correction.apply(corrected)


def test_a_redshift_that_the_mocks_barely_measure_takes_its_neighbours_correction(result):
    late = np.asarray(result.table["z"] > 2.5)
    vague = result.changed(None, result.covariance * np.outer(1 + 99 * late, 1 + 99 * late))
    biased = vague.changed(None, power=vague.table["power"] + np.where(late, -0.8, 0.02) * vague.smooth())
    assert lya.fit_correction("continuum", biased, vague)(np.array([0.01]), 2.55) == pytest.approx(0.02)


def test_scales_that_the_spectrograph_erases_are_not_reliable():
    table = lya.p1d_qmle(gaussian_forests(20), resolution=120, refit_fiducial=False, **SMALL).table
    assert list(table["reliable"]) == list(table["k"] < 0.018)


def test_a_side_band_takes_the_metals_out(result):
    metals = [replace(forest, z=2.2) for forest in gaussian_forests(600, 0.1)[300:]]  # redward of these quasars' Lyα
    both = [
        replace(one, delta=one.delta + other.delta, ivar=one.ivar / 2)
        for one, other in zip(gaussian_forests(300), metals, strict=True)
    ]
    contaminated = lya.p1d_qmle(both, fiducial=steady, **SMALL)
    cleaned = contaminated.minus_side_band(lya.p1d_qmle(metals, fiducial=partial(steady, scale=0.1), **SMALL))
    assert np.mean(contaminated.table["power"] / result.table["power"]) > 1.06
    assert np.mean(cleaned.table["power"] / result.table["power"]) == pytest.approx(1, abs=0.03)
    assert all(cleaned.table["error"] > contaminated.table["error"])


def test_the_export_has_what_cup1d_reads(result, tmp_path):
    budgeted = result.changed(None, e_resolution=0.01 * result.table["power"])
    with pytest.raises(lya.LyaError, match='"qmle"'):
        budgeted.export(tmp_path / "power.fits")
    budgeted.export(tmp_path / "qmle.fits")
    with fits.open(tmp_path / "qmle.fits") as hdus:
        power, budget = hdus["P1D_BLIND"], hdus["SYSTEMATICS"].data
        assert {"Z", "K", "K1", "K2", "PLYA", "PSMOOTH"} <= set(power.data.names)
        assert list(np.lexsort([power.data["K"], power.data["Z"]])) == list(range(12))
        assert power.header["BLINDING"] is None
        np.testing.assert_array_equal(hdus["COVARIANCE_STAT"].data, result.covariance)
        np.testing.assert_allclose(budget["E_RESOLUTION"], 0.01 * power.data["PLYA"])
        assert (budget["E_DLA_COMPLETENESS"] > 0).all()
