from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table

import lyatoolkit as lya
from lyatoolkit.core.constants import C_KMS, LYA
from lyatoolkit.p1d.fft.averaging import BandSums
from lyatoolkit.p1d.fft.shrinking import steadied
from lyatoolkit.p1d.result import model_at_rows
from lyatoolkit.validation.judging import Criteria, judge
from lyatoolkit.validation.truth import input_power

CRITERIA = Criteria(
    z_range=(2.2, 4.6),
    k_range=(0.001, 1.0),
    covariance="own",
    covariance_scale=1.0,
    power_scale=1.0,
    systematic_share=0.0,
    threshold=0.05,
)


def judged(results, corrections=(), **changes):
    return judge(results, replace(CRITERIA, **changes), corrections)


def ideal_results(seed, estimator="Optimal", segments=30):
    """Twenty means of `segments` Gaussian draws about the truth, with their true or their measured covariance."""
    rng, k = np.random.default_rng(seed), np.linspace(0.002, 0.02, 10)
    table = Table(
        {"z": [2.4] * 10, "k": k, "k_low": k - 0.001, "k_high": k + 0.001, "effective_segments": [segments] * 10}
    )
    truth, results = model_at_rows(input_power, table), []
    for _ in range(20):
        draws = truth * (1 + 0.1 * rng.standard_normal((segments, 10)))
        covariance = np.diag((0.1 * truth) ** 2) / segments
        if estimator == "FFT":
            sums = BandSums(10)
            sums.add(np.ones_like(draws) / (0.1 * truth) ** 2, draws, k, 2.4, 0)
            covariance = steadied(sums, np.ones(10, bool), truth)
        result = lya.PowerSpectrum(table, covariance, {"estimator": estimator, "notes": [], "forests": 1}, [])
        results.append(result.changed(None, power=draws.mean(axis=0)))
    return results


def test_it_fails_a_covariance_too_small_and_a_power_too_large_by_what_it_says_it_detects():
    surveys = [ideal_results(seed) for seed in range(20)]
    covariance, power = judged(surveys[0]).detectable
    changes = ({}, {"covariance_scale": 1 - covariance}, {"power_scale": 1 + power})
    right, small, large = (np.mean([judged(results, **change).passed for results in surveys]) for change in changes)
    assert right >= 0.85
    assert max(small, large) <= 0.4
    assert "too large" in repr(judged(surveys[0], covariance_scale=2))


@pytest.mark.parametrize("covariance", ["own", "pooled"])
def test_a_measured_covariance_is_inverted_without_bias(covariance):
    chi2 = [judged(ideal_results(seed, "FFT"), covariance=covariance).chi2 for seed in range(8)]
    assert np.mean(chi2) == pytest.approx(10, rel=0.12)  # with the plain scatter, it would be 16


def test_a_correction_is_fitted_without_the_realisation_that_it_corrects():
    reference = ideal_results(0)
    measured = [
        result.changed(None, power=result.table["power"] * (3 if i == 0 else 1)) for i, result in enumerate(reference)
    ]
    corrected = judged(measured, [lya.fit_correction("continuum", measured, reference)])
    assert corrected.chi2[0] == pytest.approx(judged(measured).chi2[0])
    assert corrected.chi2[1] > 3 * judged(measured).chi2[1]


@pytest.mark.parametrize(("estimator", "per_angstrom"), [("optimal", 0.75 * np.pi / 0.8), ("FFT", 2.0)])
def test_bands_near_the_nyquist_frequency_are_not_judged(estimator, per_angstrom):
    limit = per_angstrom * LYA * 3.4 / C_KMS
    k = limit * np.linspace(0.91, 1.09, 10)
    result = ideal_results(0, estimator)[0].changed(None, k=k, k_low=k - 1e-4, k_high=k + 1e-4)
    np.testing.assert_allclose(judged([result]).ratios["k"], k[:5])
