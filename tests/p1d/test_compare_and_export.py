from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table

import lyatoolkit as lya
from lyatoolkit import published
from lyatoolkit.p1d.export import COUNTED
from lyatoolkit.p1d.fiducial import FOREST_FIT
from lyatoolkit.p1d.fitting import model_power

SETTINGS = {"estimator": "optimal", "forests": 1, "simulated": True, "blinding": None, "notes": []}


def made_up(power, edges, redshifts=(2.4, 2.8, 3.2), error=0.01, **settings):
    """A result whose bins hold the mean of `power(k, z)`."""
    rows = [
        (z, (low + high) / 2, low, high, np.mean(power(np.linspace(low, high, 401)[1::2], z)))
        for z in redshifts
        for low, high in pairwise(edges)
    ]
    table = Table(rows=rows, names=("z", "k", "k_low", "k_high", "power"))
    table["error"] = error * table["power"]
    return lya.PowerSpectrum(table, np.diag(table["error"] ** 2), SETTINGS | settings, [])


def interpolated(name, factor=1.0):
    table = published.table(name)

    def power(k, z):
        rows = table[np.isclose(table["z"], z)]
        return factor * np.exp(np.interp(np.log(k), np.log(rows["k"]), np.log(rows["power"])))

    return power


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("DESI DR1", "p1d_desi_dr1"),
        ("EDR", "p1d_karacayli2024"),
        ("eboss", "p1d_chabanier2019"),
        ("high resolution", "p1d_karacayli2022"),
    ],
)
def test_a_published_power_agrees_with_itself_in_other_bins(name, table):
    edges = [0.008, 0.0105, 0.013, 0.016, 0.019]
    same = made_up(interpolated(table), edges).compare(name)
    assert (same.dof, same.amplitude) == (12, pytest.approx(1, abs=0.005))
    assert same.chi2 < 1
    higher = made_up(interpolated(table, 1.3), edges).compare(name)
    assert higher.amplitude == pytest.approx(1.3, abs=0.007)
    assert higher.p_value < 1e-6
    assert higher.amplitude_error > 0.01 / 12**0.5


def test_bins_that_a_publication_does_not_reach_are_left_out_and_counted(tmp_path):
    result = made_up(interpolated("p1d_desi_dr1"), [0.002, 0.01, 0.018, 0.026])
    comparison = result.compare("eBOSS")
    assert comparison.dof == 6
    assert "3 of our bins lie outside" in repr(comparison)
    comparison.save(tmp_path / "comparison.fits")
    assert lya.Comparison.load(tmp_path / "comparison.fits").chi2 == comparison.chi2
    assert len(comparison.plot()) == 3
    with pytest.raises(lya.LyaError, match="No reliable bin"):
        made_up(lambda k, z: 1 + 0 * k, [0.002, 0.01], redshifts=[0.3]).compare()
    with pytest.raises(lya.LyaError, match="eBOSS"):
        result.compare("BOSS DR9")


def test_the_fit_finds_silicon_and_absorbers_with_honest_errors(tmp_path):
    true = FOREST_FIT._replace(amplitude=0.07, slope=-2.6)._asdict() | {"silicon": 0.008, "hcd": 0.05}
    exact = made_up(lambda k, z: model_power(k, z, true), np.arange(0.001, 0.0251, 0.0005))
    rng = np.random.default_rng(0)
    noisy = [exact.changed(None, power=rng.normal(exact.table["power"], exact.table["error"])) for _ in range(25)]
    all_fits = [one.fit(hcd=True) for one in noisy]
    pulls = np.array([[(fit.values[name] - true[name]) / fit.errors[name] for name in true] for fit in all_fits])
    assert np.abs(pulls.mean(axis=0)).max() < 0.7
    assert 0.75 < pulls.std() < 1.25
    fit = all_fits[0]
    assert fit.errors["silicon"] < 0.001
    assert noisy[0].fit(silicon=False).chi2 > fit.chi2 + 100
    fit.save(tmp_path / "fit.fits")
    assert (
        lya.SmoothFit.load(tmp_path / "fit.fits")(0.01, 3)
        == fit(0.01, 3)
        == pytest.approx(model_power(0.01, 3, true), 0.02)
    )
    assert len(fit.plot()) == 3


@pytest.mark.parametrize(("estimator", "name"), [("optimal", "qmle.fits"), ("FFT", "fft.fits")])
def test_an_export_has_every_term_under_a_name_that_cup1d_counts(tmp_path, estimator, name):
    result = made_up(interpolated("p1d_desi_dr1"), np.arange(0.001, 0.02, 0.002), estimator=estimator)
    result = result.changed(None, e_masking=0.03 * result.table["power"])
    result.select(np.arange(len(result.table))[::-1]).export(tmp_path / name)
    with fits.open(tmp_path / name) as hdus:
        budget = hdus["SYSTEMATICS"]
        assert set(budget.data.names) == {"Z", "K", *(f"E_{column}" for column in COUNTED[estimator])}
        errors = np.array([budget.data[f"E_{column}"] for column in COUNTED[estimator]])
        assert np.all(errors > 0)
        total = hdus["COVARIANCE_STAT"].data.diagonal() + np.sum(errors**2, axis=0)
        np.testing.assert_allclose(total, hdus["COVARIANCE"].data.diagonal())
        assert np.all(budget.data["E_CONTINUUM"] >= 0.03 * result.table["power"])
        assert "dla_completeness" in budget.header["ASSUMED"]
        assert "masking" not in budget.header["ASSUMED"]


def test_the_resolution_term_is_the_papers_unless_one_is_stated():
    result = made_up(lambda k, z: 10 + 0 * k, np.arange(0.001, 0.03, 0.002), pixels=["69 km/s"])
    expected = 2 * (result.table["k"] * 69) ** 2 * result.smooth()
    assumed = result.with_budget()
    np.testing.assert_allclose(assumed.systematics["resolution"], 0.015 * expected)
    stated = assumed.with_budget(resolution_error=0.002)
    np.testing.assert_allclose(stated.systematics["resolution"], 0.002 * expected)
    assert set(assumed.settings["assumed"]) - set(stated.settings["assumed"]) == {"resolution"}


def test_an_fft_export_that_would_crash_cup1d_is_refused_and_a_folder_does_not_stop_the_other(tmp_path):
    between = made_up(lambda k, z: 10 + 0 * k, np.arange(0.001, 0.02, 0.002), redshifts=[2.3, 2.6], estimator="FFT")
    with pytest.raises(lya.LyaError, match=r"not at 2\.3"):
        between.export(tmp_path / "fft.fits")
    with pytest.warns(UserWarning, match="leaves out the folder"):
        replace(between, settings=SETTINGS).export(tmp_path / "my_fft_work" / "qmle.fits")
    assert (tmp_path / "my_fft_work" / "qmle.fits").exists()


def test_what_is_exported_can_be_looked_at_and_names_the_bins_that_it_leaves_out(tmp_path):
    edges = np.arange(0.001, 0.02, 0.002)
    result = made_up(lambda k, z: 10 + 0 * k, edges, redshifts=[2.0, 2.4], estimator="FFT")
    covariance = result.covariance.copy()
    covariance[-1, -1] = 1e4
    result = result.changed(None, covariance)
    result.export(tmp_path / "fft.fits")
    exported = result.as_exported()
    assert list(fits.getdata(tmp_path / "fft.fits", "P1D_BLIND")["K"]) == list(exported.table["k"])
    assert "all of z = 2; z = 2.4 at k = 0.018" in repr(exported)
