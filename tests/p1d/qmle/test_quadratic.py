from dataclasses import replace

import numpy as np
import pytest
from dense_qmle import Dense

from lyatoolkit.core.constants import LYA
from lyatoolkit.core.resolution import GaussianResolution, ResolutionMatrix
from lyatoolkit.p1d.fiducial import Fiducial, fiducial_power
from lyatoolkit.p1d.qmle import quadratic
from lyatoolkit.p1d.qmle.bins import Bins
from lyatoolkit.p1d.qmle.chunks import Chunk
from lyatoolkit.p1d.qmle.quadratic import Coverage, Quadratic

BINS = Bins.of("coarse", z_nodes=[2.7, 2.9])
FIDUCIAL = Fiducial.of(fiducial_power, (2.5, 3.1))


def masked_chunk(kind, snr, size=230):
    """A chunk with a gap, scattered masks and spikes of noise. `kind` is that of its resolution."""
    rng = np.random.default_rng(1)
    place = np.flatnonzero((rng.random(size) > 0.04) & (np.abs(np.arange(size) - 90) > 9))
    place -= place[0]
    variance = rng.uniform(0.7, 1.4, len(place)) * np.where(rng.random(len(place)) < 0.03, 30, 1) / snr**2
    pixels = {"place": place, "delta": np.zeros(len(place)), "variance": variance}
    width = np.linspace(0.8, 0.9, len(place))
    if kind == "gaussian":
        return Chunk(
            start=3.7 * LYA, step=2.3e-4, logarithmic=True, resolution=GaussianResolution(62 * width), **pixels
        )

    offsets = np.arange(-5, 6)
    skewed = np.exp(-0.5 * (offsets / width[:, None]) ** 2 + 0.02 * offsets**3 + 0.1 * offsets)
    if kind == "extracted":
        skewed += rng.normal(0, 0.003, skewed.shape)
    resolution = ResolutionMatrix(skewed, sampled=kind == "sampled")
    return Chunk(start=3.72 * LYA, step=0.8, logarithmic=False, resolution=resolution, **pixels)


def both(chunk, order=2):
    coverage = Coverage(chunk, BINS)
    fast = Quadratic(coverage, FIDUCIAL, smooth_noise=True, order=order)
    return fast, Dense(chunk, BINS, coverage.bands, fiducial_power, smooth_noise=True, order=order)


def score_of(fast, delta):
    """The score of other data, without factoring the covariance again."""
    fast.coverage = replace(fast.coverage, chunk=replace(fast.coverage.chunk, delta=delta))
    return fast.score().ravel()


def exact_fisher(fast):
    """With a probe for each pixel, the mean over probes is the trace itself."""
    size = len(fast.coverage.chunk.place)
    return fast.fisher(np.eye(size) * np.sqrt(size)).reshape(2 * fast.coverage.bands, -1)


def survey_shift(kind, snr, order=2):
    """The shift, over the power, in endless chunks like this whose power is 5% above the fiducial."""
    fast, dense = both(masked_chunk(kind, snr), order)
    truth = dense.covariance + 0.05 * dense.signal
    # The score is quadratic, so its mean is a sum over the columns of any root of the covariance.
    empty = score_of(fast, np.zeros(len(dense.wave)))
    gain = 30  # lifts each column's share above the rounding
    mean = empty + sum(score_of(fast, gain * column) - empty for column in np.linalg.cholesky(truth).T) / gain**2
    k = np.tile(BINS.k[: fast.coverage.bands], 2)
    shift = np.linalg.solve(exact_fisher(fast), mean) - np.linalg.solve(dense.fisher(), dense.score(truth))
    shift /= fiducial_power(k, np.repeat(BINS.z_nodes, fast.coverage.bands))
    return shift[(k > 0.001) & (k < 0.75 * np.pi / fast.coverage.chunk.pixel(dense.wave[0]))]


@pytest.mark.parametrize(
    ("kind", "snr", "order"),
    [
        ("sampled", 0.3, 2),
        ("sampled", 12, -1),
        ("sampled", 100, 2),
        ("extracted", 0.3, -1),
        ("extracted", 100, 2),
        ("gaussian", 3, 2),
    ],
)
def test_a_whole_surveys_power_would_be_the_dense_estimators(kind, snr, order, monkeypatch):
    if snr < 1:  # one chunk's rounding does not average away as a survey's does; test_qmle checks that it does
        monkeypatch.setattr(quadratic, "SINGLE_PRECISION_SNR", 0.01)
    assert np.abs(survey_shift(kind, snr, order)).max() < 1e-3


def test_one_chunks_score_and_fisher_matrix_are_the_dense_ones():
    fast, dense = both(masked_chunk("extracted", 3))
    delta = np.linalg.cholesky(dense.covariance) @ np.random.default_rng(0).standard_normal(len(dense.wave))
    fisher = dense.fisher()
    sigma = np.sqrt(fisher.diagonal())
    np.testing.assert_allclose(score_of(fast, delta) / sigma, dense.score(np.outer(delta, delta)) / sigma, atol=0.02)
    np.testing.assert_allclose(exact_fisher(fast) / np.outer(sigma, sigma), fisher / np.outer(sigma, sigma), atol=0.01)


def test_marginalised_modes_change_nothing():
    chunk = masked_chunk("sampled", 3)
    fast = Quadratic(Coverage(chunk, BINS), FIDUCIAL, smooth_noise=True, order=2)
    delta = np.random.default_rng(0).normal(0, 0.4, len(chunk.place))
    x = np.log(chunk.wave(chunk.place) / 4600)
    plain = score_of(fast, delta)
    np.testing.assert_allclose(score_of(fast, delta + 0.3 - 9 * x + 400 * x**2), plain, atol=1e-3 * np.abs(plain).max())


@pytest.mark.parametrize("sigma", [60, 100, 170])
@pytest.mark.parametrize("snr", [1, 15, 100, 1e6])
def test_the_noise_term_is_cut_short_only_where_that_changes_nothing(sigma, snr, monkeypatch):
    monkeypatch.setattr(quadratic, "SINGLE_PRECISION_SNR", 0.01)
    chunk = masked_chunk("gaussian", snr)
    coverage = Coverage(replace(chunk, resolution=GaussianResolution(np.full(len(chunk.place), sigma))), BINS)
    default = Quadratic(coverage, FIDUCIAL, smooth_noise=True, order=2)
    monkeypatch.setattr(quadratic, "SHARP_TAP", 1)
    whole = Quadratic(coverage, FIDUCIAL, smooth_noise=True, order=2)
    errors = np.sqrt(exact_fisher(whole).diagonal())
    np.testing.assert_allclose((default.score() - whole.score()).ravel() / errors, 0, atol=2e-3)
