"""How complete and how pure a catalogue of DLAs is, against the truth of mocks."""

from typing import NamedTuple

import numpy as np

from lyatoolkit.core.constants import C_KMS, LYA

DAMPED = 20.3
SAME = 1000  # km/s
SCORED = (1040, 1205)  # rest Å
SHORTEST = 3620  # observed Å


class Scores(NamedTuple):
    """A DLA is matched loosely by any absorber in its place, and strictly only by one above log N = 20.3."""

    true_dlas: int
    complete: float
    pure: float
    strictly_complete: float
    strictly_pure: float
    column_offset: float
    column_scatter: float


def red_snr(mock):
    return mock.snr(1420 * (1 + mock.z), 1480 * (1 + mock.z))


def matches(absorbers, others, z_quasar):
    """For each DLA in the scored range, its log N and that of the other absorber in its place, or NaN."""
    for z, log_column in absorbers:
        wave = LYA * (1 + z)
        if log_column > DAMPED and SCORED[0] < wave / (1 + z_quasar) < SCORED[1] and wave > SHORTEST:
            nearby = others[C_KMS * np.abs(others[:, 0] - z) / (1 + z) < SAME, 1]
            yield log_column, nearby.max() if len(nearby) else np.nan


def score(mocks, catalog):
    of_true, of_found = [], []
    for mock in mocks:
        rows = catalog[catalog["TARGETID"] == mock.id]
        found = np.column_stack([rows["Z_DLA"], rows["NHI"]])
        of_true += matches(mock.truth.hcds, found, mock.z)
        of_found += matches(found, mock.truth.hcds, mock.z)
    (true, as_found), (_, as_true) = np.transpose(of_true), np.transpose(of_found)
    shares = [np.mean(values > limit) for limit in (0, DAMPED) for values in (as_found, as_true)]
    return Scores(len(true), *shares, np.nanmedian(as_found - true), np.nanstd(as_found - true))
