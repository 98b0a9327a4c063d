"""The optimal estimator's progress on disk, from which a killed run goes on.

A checkpoint knows each forest by a fingerprint of its data. So it resumes with the same forests in any order, in any
batches, and from memory or from a file; and it refuses any others.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from time import monotonic

import numpy as np
from astropy.table import Table

from lyatoolkit.core.constants import VERSION, Array
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.parallel import Client
from lyatoolkit.core.provenance import code_fingerprint, fingerprint
from lyatoolkit.core.storage import Stored
from lyatoolkit.deltas.deltas import Deltas
from lyatoolkit.p1d.runs import forest_fingerprints

from .batch import Estimator
from .pilot import Pilot
from .sums import MATRICES, VECTORS, Sums

SAVE_SECONDS = 60.0
KIND = "QMLE checkpoint"


@dataclass
class Progress:
    """How far a run has come. `done` says for each of its forests whether `sums` has it."""

    pilot: Pilot
    sums: Sums
    done: Array


class Checkpoint:
    """The file of one run: of these options, these forests and this code."""

    def __init__(self, path: Path, estimator: Estimator, refit_fiducial: bool, deltas: Deltas, client: Client) -> None:
        self._path = path
        self._estimator = estimator
        self._forests = forest_fingerprints(deltas, client)
        self._run = {
            "code": code_fingerprint(),
            "options": fingerprint(_rounded(estimator), refit_fiducial),
            "forests": fingerprint(sorted(self._forests)),
        }
        self._last_saved = monotonic()

    def load(self) -> Progress | None:
        """What the file holds, or None if there is no file yet."""
        if not self._path.exists():
            return None
        stored = Stored.read(self._path, KIND)
        self._require_same_run(stored.settings)
        parts = stored.parts
        pilot = Pilot(
            fiducial=replace(self._estimator.fiducial, log_power=parts["log_fiducial"]),
            refitted=stored.settings["refitted"],
            census=parts["census"],
            resolved=parts["resolved"],
            noise=parts["noise"],
        )
        arrays = {name: parts[name] for name in (*VECTORS, *MATRICES)}
        sums = Sums(**arrays, chunks=stored.settings["chunks"], dropped=list(stored.dropped))
        return Progress(pilot, sums, done=self._among(parts["done"]["forest"].tolist()))

    def save_if_due(self, progress: Progress) -> None:
        """Save, unless that was done within the last minute."""
        if monotonic() - self._last_saved > SAVE_SECONDS:
            self.save(progress)

    def save(self, progress: Progress) -> None:
        """Replace the file, all at once."""
        pilot, sums = progress.pilot, progress.sums
        parts = sums.arrays() | {
            "log_fiducial": pilot.fiducial.log_power,
            "census": pilot.census,
            "resolved": pilot.resolved,
            "noise": pilot.noise,
            "done": Table({"forest": np.array(self._forests, np.int64)[progress.done]}),
        }
        settings = self._run | {"refitted": pilot.refitted, "chunks": sums.chunks}
        Stored(KIND, parts, settings, sums.dropped).write(self._path)
        self._last_saved = monotonic()

    def _require_same_run(self, saved: dict[str, object]) -> None:
        if saved.get("code") != self._run["code"]:
            reason = (
                f"was begun by other code (lyatoolkit {saved['version']}; this is {VERSION}), whose sums may differ"
            )
        elif saved["options"] != self._run["options"]:
            reason = "belongs to a run with other options (bins, fiducial, resolution, marginalisation or probes)"
        elif saved["forests"] != self._run["forests"]:
            reason = "belongs to a run with other deltas (other forests, or other values, masks or resolutions)"
        else:
            return
        raise LyaError(f"The checkpoint {self._path} {reason}. It is left as it is: name another file.")

    def _among(self, finished: Sequence[int]) -> Array:
        """Which forests are among the `finished`. A list may hold the very same forest twice, so they are counted."""
        left = Counter(finished)
        done = np.zeros(len(self._forests), bool)
        for position, forest in enumerate(self._forests):
            if left[forest]:
                left[forest] -= 1
                done[position] = True
        return done


def _rounded(estimator: Estimator) -> Estimator:
    """Without the last digits of the fiducial, in which two machines may differ."""
    fiducial = replace(estimator.fiducial, log_power=estimator.fiducial.log_power.round(6))
    return replace(estimator, fiducial=fiducial)
