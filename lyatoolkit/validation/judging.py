"""χ² of each realisation against the truth (Karaçaylı et al., eq. 3.12)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from astropy.table import Table

from lyatoolkit.core.constants import LYA, Array, Settings
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.grids import NYQUIST_SHARE, below_nyquist, pixel_velocity
from lyatoolkit.core.provenance import provenance
from lyatoolkit.measurement.power_result import P1dMeasurement
from lyatoolkit.mocks.spectrograph import PIXEL
from lyatoolkit.p1d.corrections import Correction
from lyatoolkit.p1d.estimators import FFT, OPTIMAL
from lyatoolkit.p1d.least_squares import chi2_of
from lyatoolkit.p1d.result import PowerSpectrum, aligned, model_at_rows

from .truth import bare_over_input, input_power, mean_of_others
from .verdict import Verdict

COVARIANCES = ("own", "gaussian", "pooled")
FFT_HIGHEST_K = 2.0  # 1/Å
NYQUIST_SHARES = {OPTIMAL: NYQUIST_SHARE, FFT: FFT_HIGHEST_K * PIXEL / np.pi}  # up to which the paper judges
Z_TOLERANCE = 1e-6


@dataclass(frozen=True, kw_only=True)
class Criteria:
    """The options of `Validation.judge` that say which bins count, with which errors, and what passes."""

    z_range: tuple[float, float]
    k_range: tuple[float, float]
    covariance: str
    covariance_scale: float
    power_scale: float
    systematic_share: float
    threshold: float


def judge(
    results: Sequence[PowerSpectrum],
    criteria: Criteria,
    corrections: Sequence[Correction] = (),
    bare: Sequence[PowerSpectrum] | None = None,
) -> Verdict:
    """The verdict on one result for each realisation, each of which takes the `corrections` as fitted to the others.

    The truth is the mocks' analytic power, times a smooth fit to the `bare` transmission's where that is given.
    """
    prepared = [_prepared(result, number, corrections, criteria) for number, result in enumerate(results)]
    results = aligned(*prepared)

    # These arrays have a row, or a matrix, for each realisation.
    truths = np.array([model_at_rows(input_power, result.table) for result in results])
    if bare is not None:
        truths *= bare_over_input(bare, results)
    offsets = criteria.power_scale * np.array([result.table["power"] for result in results]) - truths
    statistical, systematic = _covariances(results, criteria)
    covariances = statistical + systematic
    weighted_offsets = np.linalg.solve(covariances, offsets[..., None])[..., 0]

    truth, covariance = truths.mean(axis=0), covariances.mean(axis=0)
    stacked = statistical.mean(axis=0) / len(results) + systematic.mean(axis=0)  # a bias does not average away
    ratios = Table()
    ratios["z"] = results[0].table["z"]
    ratios["k"] = np.mean([result.table["k"] for result in results], axis=0)
    ratios["ratio"] = offsets.mean(axis=0) / truth
    ratios["error"] = np.sqrt(stacked.diagonal()) / truth
    return Verdict(
        chi2=np.sum(offsets * weighted_offsets, axis=1),
        ratios=ratios,
        covariance=covariance,
        signal_to_noise=float(np.sqrt(truth @ np.linalg.solve(covariance, truth))),
        threshold=criteria.threshold,
        corrections=[correction.name for correction in corrections] + _steps_taken(results[0]),
        settings=_settings(results, criteria),
        stack_chi2=chi2_of(offsets.mean(axis=0), stacked),
        budget_share=float(np.mean(systematic.mean(axis=0).diagonal() / covariance.diagonal())),
    )


def _prepared(
    result: PowerSpectrum, number: int, corrections: Sequence[Correction], criteria: Criteria
) -> PowerSpectrum:
    """One realisation's result, corrected and cut to the bins that count."""
    if criteria.covariance == "gaussian":
        result = result.with_covariance("gaussian")
    for correction in corrections:
        result = correction.without(number).apply(result, share=criteria.systematic_share)

    z = np.asarray(result.table["z"])
    k = np.asarray(result.table["k_low"] + result.table["k_high"]) / 2
    lowest_z, highest_z = criteria.z_range
    lowest_k, highest_k = criteria.k_range
    judged = result.reliable & (z > lowest_z - Z_TOLERANCE) & (z < highest_z + Z_TOLERANCE)
    judged &= (k >= lowest_k) & (k <= highest_k)
    judged &= below_nyquist(k, pixel_velocity(PIXEL, LYA * (1 + z)), NYQUIST_SHARES[result.estimator])
    if not judged.any():
        raise LyaError("No reliable bin lies within that k_range and z_range.")
    return result.select(judged)


def _covariances(results: Sequence[PowerSpectrum], criteria: Criteria) -> tuple[Array, Array]:
    """The statistical and the systematic covariance that each realisation is judged by."""
    statistical = np.array([result.covariance for result in results])
    systematic = np.array([result.total_covariance() for result in results]) - statistical
    if criteria.covariance == "pooled" and len(results) > 1:
        statistical = mean_of_others(statistical)
    return criteria.covariance_scale * statistical, systematic


def _steps_taken(result: PowerSpectrum) -> list[str]:
    if not isinstance(result, P1dMeasurement):
        return []
    return [step for step, change in result.changes.items() if change.any()]


def _settings(results: Sequence[PowerSpectrum], criteria: Criteria) -> Settings:
    return provenance(*(result.settings for result in results)) | {
        "z_range": list(criteria.z_range),
        "k_range": list(criteria.k_range),
        "covariance": criteria.covariance,
        "covariance_scale": criteria.covariance_scale,
        "power_scale": criteria.power_scale,
        "systematic_share": criteria.systematic_share,
    }
