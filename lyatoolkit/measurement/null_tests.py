"""Measuring the power of two halves of a sample, which should agree."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, Literal

import numpy as np
import scipy
from astropy.table import Table, vstack

from lyatoolkit.core.constants import Array, Settings
from lyatoolkit.core.errors import LyaError, NothingLeft, Unusable
from lyatoolkit.core.parallel import Client
from lyatoolkit.core.provenance import provenance
from lyatoolkit.deltas.deltas import Deltas, as_deltas
from lyatoolkit.deltas.forest import Forest
from lyatoolkit.deltas.noise import NoiseCalibration
from lyatoolkit.p1d.estimators import FFT, estimator_name
from lyatoolkit.p1d.fitting import fit_form
from lyatoolkit.p1d.noise import CALIBRATED, calibrate_noise
from lyatoolkit.p1d.result import PowerSpectrum, aligned

from .bins import LARGE, MEDIUM, SMALL, bins_of, estimate, worth
from .null_result import NullTest, NullTests
from .splits import Property, Split, as_splits, halves_of, information

# A bin must be worth so many quasars or segments in each half, and this share of the best bin, for χ² to hold.
LEAST_WORTH, LEAST_SHARE = 4, 0.05


def null_tests(
    deltas: Deltas | Iterable[Forest],
    by: str | Sequence[str] | Property | Mapping[str, Property] | None = None,
    *,
    estimator: Literal["FFT", "optimal"] = "FFT",
    noise: Literal["calibrated", "pipeline", "cross"] | NoiseCalibration = "calibrated",
    resolution: float | None = None,
    client: Client = None,
) -> NullTests:
    """Split the forests in two by something that should not matter, and test whether the halves have the same power.

    Parameters
    ----------
    deltas : Deltas or list of Forest
        The forests.
    by : str, list of str, callable or dict, optional
        Any of "S/N", "quasar redshift", "sky region" and "spectrograph", which is the default; or a function of a
        `Forest`; or several functions by name. One that gives True or False makes the halves. One that gives a number
        is cut where both halves are worth as much. Forests for which it gives None are left out.
    estimator : {"FFT", "optimal"}, default "FFT"
        The estimator. Each split costs as much as one estimate of the whole sample.
    noise : {"calibrated", "pipeline", "cross"} or NoiseCalibration, default "calibrated"
        As for the estimators. Both halves take the whole sample's calibration.
    resolution : float or Quantity, optional
        The σ of a Gaussian line-spread function in km/s, in place of the forests' own resolution.
    client : distributed.Client, optional
        A dask client. By default the local cores are used.

    Returns
    -------
    NullTests
        Each split's difference with its χ², amplitude and verdict, and the reason for any that could not be made.

    Examples
    --------
    >>> deltas = lya.extract_deltas(lya.mock_survey(300, forest_only=True))
    >>> tests = lya.null_tests(deltas, {"odd ids": lambda forest: forest.id % 2 == 1})
    >>> tests["odd ids"].passed
    True
    """
    tests = run_null_tests(as_deltas(deltas), as_splits(by), estimator_name(estimator), noise, resolution, client)
    if by is not None and not tests.tests:
        raise LyaError(f"No split could be tested: {'; '.join(tests.settings['untested'].values())}")
    return tests


def run_null_tests(
    deltas: Deltas, splits: Mapping[str, Split], name: str, noise: Any, resolution: float | None, client: Client
) -> NullTests:
    """The tests of those splits that can be made, with the estimator of that `name`."""
    if isinstance(noise, str) and noise.lower() == CALIBRATED:
        noise = calibrate_noise(deltas, client)
    options: dict[str, Any] = bins_of(MEDIUM if len(deltas) >= LARGE.forests else SMALL, deltas, name)
    options |= {"noise": noise, "resolution": resolution, "client": client} | ({"min_snr": 0} if name == FFT else {})
    rows = chain.from_iterable(deltas.map(partial(_properties, list(splits.values())), "Splitting", client))
    weights, *columns = zip(*rows, strict=True)

    tests, untested = {}, {}
    for (label, split), values in zip(splits.items(), columns, strict=True):
        try:
            first, second, names = halves_of(values, np.array(weights), split.quantity)
            powers = [estimate(deltas[half], name, **options) for half in (first, second)]
            facts: Settings = {
                "name": label,
                "halves": names,
                "forests": [power.settings["forests"] for power in powers],
            }
            facts |= {"suspects": split.suspects, "simulated": deltas.simulated}
            tests[label] = NullTest(*_difference(*powers), facts)
        except (Unusable, NothingLeft) as reason:
            untested[label] = str(reason)
    return NullTests(tests, provenance(deltas.settings) | {"estimator": name, "untested": untested})


def _properties(splits: Sequence[Split], forests: Sequence[Forest]) -> list[list[Any]]:
    return [[information(forest), *(split.of(forest) for split in splits)] for forest in forests]


def _difference(first: PowerSpectrum, second: PowerSpectrum) -> tuple[Table, Array]:
    """The halves fill a bin differently in k and z, so each is first divided by what one smooth fit gives for it."""
    first, second = aligned(first, second)
    least = np.minimum(worth(first), worth(second))
    use = first.reliable & second.reliable & (least >= max(LEAST_WORTH, LEAST_SHARE * least.max()))
    if use.sum() < 2:
        raise Unusable("the halves have too few forests at the same redshifts")
    first, second = first.select(use), second.select(use)
    both = scipy.linalg.block_diag(first.covariance, second.covariance)
    model = fit_form(vstack([first.table, second.table]), both, first.settings, silicon=False, hcd=False)
    expected = np.split(model.bins["model"].value, 2)

    table = Table({"z": first.table["z"], "k": (first.table["k"] + second.table["k"]) / 2})
    covariance = np.zeros((len(table), len(table)))
    for name, half, level in zip(("first", "second"), (first, second), expected, strict=True):
        table[name] = half.table["power"] / level
        covariance += half.covariance / np.outer(level, level)
    table["difference"], table["error"] = table["first"] - table["second"], np.sqrt(covariance.diagonal())
    for name in table.colnames[1:]:
        table[name].format = ".3g"
    return table, covariance
