"""A sample's predicted continua."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
from astropy.table import Table

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array, FilePath, Id
from lyatoolkit.core.display import Summarised, blinding_note, simulated_label
from lyatoolkit.core.errors import Dropped, LyaError
from lyatoolkit.core.fits_extension import by_name
from lyatoolkit.core.fits_structure import extensions_in
from lyatoolkit.core.fitsfile import open_bytes
from lyatoolkit.core.merging import require_same, require_same_model, require_separate
from lyatoolkit.core.provenance import provenance
from lyatoolkit.core.sample import BATCH_SIZE
from lyatoolkit.core.storage import Stored, Streamed, as_json, from_json

from .predicted import Columns, ContinuumStore, PredictedContinuum
from .restframe import REST_WAVE

LARGE_PARTS = ("continuum", "fractional_error")


class NoContinuum(LyaError, KeyError):
    """There is no continuum for an id. It is a KeyError too, which `in` and `get` rely on."""

    __str__ = LyaError.__str__  # KeyError's would put the message in quotes


class Continua(Summarised, Mapping[Id, PredictedContinuum]):
    """A sample's continua, as `LyCAN.predict` gives them. It works like a dictionary: `continua[id](wave)`.

    Parameters
    ----------
    members : mapping
        Each id's `PredictedContinuum`.
    settings : mapping
        The labels and inputs of the spectra, the `model` that predicted the continua, and its `tau_bias`.
    dropped : sequence of Dropped, optional
        The spectra that got no continuum, and why.
    """

    def __init__(
        self, members: Mapping[Id, PredictedContinuum], settings: Mapping[str, Any], dropped: Sequence[Dropped] = ()
    ) -> None:
        self._members = members
        self.settings = provenance() | dict(settings)
        self.dropped = list(dropped)
        self.reasons = dict(self.dropped)

    def __getitem__(self, id: Id) -> PredictedContinuum:
        if id not in self._members:
            raise NoContinuum(f"No continuum for {id!r}: {self.reasons.get(id, 'not among the spectra')}")
        return self._members[id]

    def __contains__(self, id: object) -> bool:
        return id in self._members

    def __iter__(self) -> Iterator[Id]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    @property
    def unusual(self) -> list[Id]:
        """The ids whose red side is unlike the training set's: broad absorption, a wrong redshift, no quasar."""
        return [id for id, member in self._members.items() if member.unusual]

    def plot(self) -> Any:
        """Plot the spread of the continua in the rest frame, each divided by its value at 1280 Å.

        Returns
        -------
        holoviews.Overlay
            The plot, which shows itself in a notebook.
        """
        from lyatoolkit.plots.continuum import plot_continua

        return plot_continua(self)

    def save(self, path: FilePath) -> None:
        """Write one FITS file, with the settings and what was dropped.

        Parameters
        ----------
        path : str or Path
            The file to write.
        """
        path = arguments.path(path)
        members, shape = self._members.values(), (len(self), len(REST_WAVE))
        quasars = {
            "id": as_json(self._members),
            "z": [member.z for member in members],
            "unusual": [member.unusual for member in members],
        }
        parts = {
            "quasars": Table(quasars),
            "rest_wave": REST_WAVE,
            "continuum": Streamed(shape, (member.values for member in members)),
            "fractional_error": Streamed(shape, (member.errors for member in members)),
            "modes": _shared_modes(self),
        }
        Stored("continua", parts, self.settings, self.dropped).write(path)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Open what `save` wrote.

        Parameters
        ----------
        path : str or Path
            The file.

        Returns
        -------
        Continua
            The continua, with their settings.
        """
        stored = Stored.read(path, "continua", without=LARGE_PARTS)
        quasars = stored.parts["quasars"]
        ids, z, unusual = from_json(quasars["id"]), quasars["z"].tolist(), quasars["unusual"].tolist()
        members = ContinuumStore(stored.parts["modes"])
        with open_bytes(arguments.path(path)) as file:
            images = by_name(extensions_in(file))
            for start in range(0, len(ids), BATCH_SIZE):
                rows = slice(start, start + BATCH_SIZE)
                values, errors = (images[name.upper()].rows(range(len(ids))[rows]) for name in LARGE_PARTS)
                members.add(Columns(ids[rows], z[rows], values, errors, unusual[rows]))
        return cls(members, stored.settings, stored.dropped)

    def summary(self) -> list[str]:
        lines = [f"{len(self):,} continua{simulated_label(self.settings['simulated'])}"]
        unusual = self.unusual
        if unusual:
            lines.append(f"{len(unusual):,} are unlike the training set (e.g. {unusual[0]})")
        return lines + self.settings.get("notes", []) + blinding_note(self.settings["blinding"])


def merge_continua(runs: Sequence[Continua]) -> Continua:
    """The continua that one model predicted in several runs, one run after another."""
    all_settings = [run.settings for run in runs]
    require_same_model(all_settings)
    require_same(all_settings, ("tau_bias", "simulated"))
    # Files of version 0.1.0 name only the network's shape, which two models can share.
    if not all(np.array_equal(_shared_modes(run), _shared_modes(runs[0])) for run in runs):
        raise LyaError("These continua cannot be merged, since their errors come from different models.")
    require_separate(runs)

    members = ContinuumStore(_shared_modes(runs[0]))
    dropped: list[Dropped] = []
    for run in runs:
        ids = list(run)
        for start in range(0, len(ids), BATCH_SIZE):
            members.add(Columns.of({id: run[id] for id in ids[start : start + BATCH_SIZE]}))
        dropped += run.dropped
    return Continua(members, provenance(*all_settings) | {"tau_bias": all_settings[0].get("tau_bias")}, dropped)


def _shared_modes(continua: Continua) -> Array:
    """The patterns of the errors, which belong to the model and so are the same for every quasar."""
    return next(iter(continua.values())).modes
