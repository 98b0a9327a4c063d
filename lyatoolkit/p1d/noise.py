"""Which noise an estimator subtracts, and how uncertain that leaves the power."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from astropy.table import Table

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import LYA, Settings
from lyatoolkit.core.parallel import Client
from lyatoolkit.deltas.deltas import Deltas, as_deltas
from lyatoolkit.deltas.forest import Forest
from lyatoolkit.deltas.noise import RECORD, NoiseCalibration
from lyatoolkit.deltas.noise_fit import fit_noise, forest_stretches

CALIBRATED = "calibrated"
CONTRADICTED = 3  # σ
ENOUGH_FORESTS = 5000  # to measure η as well as its method allows
FORESTS_IN_A_ROW = 500  # so that files which are not needed are not read


def calibrate_noise(deltas: Deltas | Iterable[Forest], client: Client = None) -> NoiseCalibration:
    """Find η, the true variance of the noise over the stated one, which both estimators of P1D apply by default.

    `extract_deltas` measures it on the whole sample's forests and side bands, and any part of those deltas keeps that
    result. It is measured on just the given forests if they come from another code, or if they contradict that result,
    as they do once their noise has been changed.

    Parameters
    ----------
    deltas : Deltas or list of Forest
        The forests.
    client : distributed.Client, optional
        A dask client. By default the local cores are used.

    Returns
    -------
    NoiseCalibration
        η against observed wavelength, with its uncertainty.

    Examples
    --------
    >>> deltas = lya.extract_deltas(lya.mock_survey(200, eta=1.3, forest_only=True))
    >>> print(lya.calibrate_noise(deltas)(4000).round(1))
    1.3
    """
    deltas = as_deltas(deltas)
    recorded, own = NoiseCalibration._recorded_in(deltas.settings), _measured(deltas, client)
    if recorded is None:
        return own
    error = np.hypot(own.error, np.interp(own.wave, recorded.wave, recorded.error))
    return recorded if np.all(np.abs(own.eta - recorded(own.wave)) < CONTRADICTED * error) else own


def _measured(deltas: Deltas, client: Client) -> NoiseCalibration:
    if len(deltas) >= 2 * ENOUGH_FORESTS:
        deltas = deltas[np.arange(len(deltas)) // FORESTS_IN_A_ROW % (len(deltas) // ENOUGH_FORESTS) == 0]
    stretches = list(deltas.map(forest_stretches, "Calibrating the noise", client))
    if deltas.side_band:
        return fit_noise([], stretches, deltas.simulated)
    return fit_noise(stretches, [], deltas.simulated)


def as_noise_kind(noise: Any, others: Sequence[str]) -> str:
    """The name of an estimator's argument `noise`, which may be a calibration, "calibrated" or one of the `others`."""
    if isinstance(noise, NoiseCalibration):
        return CALIBRATED
    return arguments.choice(noise, "noise (unless it is a NoiseCalibration)", (CALIBRATED, *others))


def with_true_noise(deltas: Deltas, noise: Any, kind: str, client: Client) -> tuple[Deltas, Settings]:
    """The deltas as an estimator is to see them, and what its result records of their calibration."""
    if kind != CALIBRATED:
        return deltas, {}
    calibration = noise if isinstance(noise, NoiseCalibration) else calibrate_noise(deltas, client)
    if np.any(calibration.eta != 1):
        deltas = deltas.mapped(calibration.applied_to)
    return deltas, {RECORD: calibration._as_record()}


def add_noise_error(table: Table, settings: Settings) -> list[str]:
    """Give a result's table the systematic error of any calibration, from its `noise`. Returns summary lines."""
    calibration = NoiseCalibration._recorded_in(settings)
    if calibration is None:
        return []
    share = np.interp(LYA * (1 + table["z"]), calibration.wave, calibration.error / calibration.eta)
    table["e_noise"] = share * table["noise"]
    table["e_noise"].format = ".4g"
    return [calibration._finding()]
