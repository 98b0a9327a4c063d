"""What either estimator records of the deltas that went into a run, and how those records merge."""

from collections.abc import Sequence

from astropy.table import Table, vstack

from lyatoolkit.core.constants import Settings
from lyatoolkit.core.errors import Dropped, LyaError
from lyatoolkit.core.merging import require_same, require_separate
from lyatoolkit.core.provenance import provenance
from lyatoolkit.core.storage import as_json, from_json
from lyatoolkit.deltas.deltas import Deltas
from lyatoolkit.deltas.labels import joint_settings, require_alike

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
    settings["forests"] = sum(one["forests"] for one in all_settings)
    settings["pixels"] = sorted({size for one in all_settings for size in one["pixels"]})
    settings["deltas"] = joint_settings([one["deltas"] for one in all_settings])
    return settings, vstack([run.parts["forests"] for run in runs])
