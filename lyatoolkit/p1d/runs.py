"""What either estimator records of the deltas that went into a run, and how those records merge."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from astropy.table import Table, vstack

from lyatoolkit.core.constants import Settings
from lyatoolkit.core.errors import Dropped, LyaError
from lyatoolkit.core.merging import require_same, require_separate
from lyatoolkit.core.parallel import Client
from lyatoolkit.core.provenance import fingerprint, provenance
from lyatoolkit.core.resolution import GaussianResolution, ResolutionMatrix
from lyatoolkit.core.storage import as_json, from_json
from lyatoolkit.deltas.deltas import Deltas
from lyatoolkit.deltas.forest import Forest
from lyatoolkit.deltas.labels import joint_settings, require_alike
from lyatoolkit.deltas.noise import RECORD

from .pixels import pixel_sizes
from .result import PowerSpectrum


def describe_run(estimator: str, deltas: Deltas, dropped: Sequence[Dropped]) -> tuple[Settings, Table]:
    """The settings that every P1D has, and a table of the ids that it was given."""
    settings = provenance(deltas.settings) | {
        "estimator": estimator,
        "forests": len(deltas) - len(dropped),
        "side_band": deltas.side_band,
        "pixels": pixel_sizes(deltas),
        "deltas": deltas.settings,
    }
    return settings, Table({"id": as_json(deltas.ids)})


def joint_run(runs: Sequence[PowerSpectrum]) -> tuple[Settings, Table]:
    """The same for several runs together. Any that are not plain estimates of separate forests are refused."""
    for run in runs:
        if run.settings.get("altered"):
            raise LyaError("Merge results as the estimator gave them, before selecting, correcting or subtracting.")
        if run.settings.get("periodic"):
            raise LyaError("The powers of periodic boxes do not merge: pass all their skewers to p1d_skewers at once.")
        if "forests" not in run.parts:
            raise LyaError(
                f"A P1D of lyatoolkit {run.settings['version']} has too few sums to merge: measure it again."
            )
    all_settings = [run.settings for run in runs]
    require_same(all_settings, ("estimator", "resolution", "oversample"))
    require_alike([one["deltas"] for one in all_settings])
    require_separate(from_json(run.parts["forests"]["id"]) for run in runs)

    settings = all_settings[0] | provenance(*all_settings)
    if RECORD in settings:  # each run has subtracted its own noise; the largest says how well that is known
        settings[RECORD] = max(all_settings, key=lambda one: one["forests"]).get(RECORD)
    settings["forests"] = sum(one["forests"] for one in all_settings)
    settings["pixels"] = sorted({size for one in all_settings for size in one["pixels"]})
    settings["deltas"] = joint_settings([one["deltas"] for one in all_settings])
    return settings, vstack([run.parts["forests"] for run in runs])


def forest_fingerprints(deltas: Deltas, client: Client) -> list[int]:
    """An integer for each forest, by which unfinished work knows it again."""
    return list(chain.from_iterable(deltas.map(_fingerprints, "Checking the forests", client)))


def _fingerprints(forests: Sequence[Forest]) -> list[int]:
    return [_forest_fingerprint(forest) for forest in forests]


def _forest_fingerprint(forest: Forest) -> int:
    """An integer that depends on all that the estimator uses of a forest, as far as saving keeps it."""
    resolution: object = None
    if isinstance(forest.resolution, ResolutionMatrix):
        resolution = (forest.resolution.rows.astype(np.float32), forest.resolution.sampled)
    elif isinstance(forest.resolution, GaussianResolution):
        resolution = forest.resolution.sigma.astype(float)
    good = forest.ivar > 0
    wave = forest.wave.round(3)  # files keep the logarithm of a logarithmic grid
    pixels = (wave, good, forest.delta[good], forest.ivar[good], forest.halves)
    digest = fingerprint(forest.id, pixels, forest.noise_known, resolution)
    return int(digest[:15], 16)  # 60 bits, which fit a FITS integer
