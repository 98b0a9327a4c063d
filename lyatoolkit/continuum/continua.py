"""Predicted continua: one quasar's, and a sample's."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from astropy.table import Table

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array, FilePath, Id
from lyatoolkit.core.display import Summarised, blinding_note, simulated_label
from lyatoolkit.core.errors import Dropped, LyaError
from lyatoolkit.core.merging import require_same, require_same_model, require_separate
from lyatoolkit.core.provenance import provenance
from lyatoolkit.core.spectrum import angstroms
from lyatoolkit.core.storage import Stored, as_json, from_json
from lyatoolkit.core.streams import stream

from .restframe import REST_WAVE, STEP

# The grid stops one step short of 1040 and 1600 Å. Its end values hold out to those, rounding allowed for.
OVERHANG = STEP * 1.001  # Å


@dataclass(frozen=True, eq=False)
class PredictedContinuum:
    """One quasar's continuum over rest 1040–1600 Å, as `continua[id]` gives it. Call it with observed wavelengths.

    Parameters
    ----------
    z : float
        The quasar's redshift.
    values : ndarray
        The continuum in the spectrum's flux units, from rest 1040.8 to 1599.2 Å in steps of 0.8 Å.
    errors : ndarray
        The 1σ error of each value, as a fraction of it.
    modes : ndarray
        The patterns in which the errors of different wavelengths go together, a row each.
    unusual : bool
        Whether the red side is unlike anything in training, so that the error bar cannot be trusted.
    """

    z: float
    values: Array
    errors: Array
    modes: Array
    unusual: bool

    def __call__(self, wave: Array) -> Array:
        """Give the continuum.

        Parameters
        ----------
        wave : array_like or Quantity
            Observed wavelengths in Å.

        Returns
        -------
        ndarray
            The continuum in the spectrum's flux units; NaN outside rest 1040–1600 Å.
        """
        return self._at(wave, self.values)

    def sigma(self, wave: Array) -> Array:
        """Give the continuum's error.

        Parameters
        ----------
        wave : array_like or Quantity
            Observed wavelengths in Å.

        Returns
        -------
        ndarray
            Half the 68% interval, in the spectrum's flux units; NaN outside rest 1040–1600 Å.
        """
        return self._at(wave, np.abs(self.values) * self.errors)

    def draw(self, wave: Array, n: int = 1, seed: int = 0) -> Array:
        """Draw whole continua that the red side allows, with errors that go together across wavelength.

        Parameters
        ----------
        wave : array_like or Quantity
            Observed wavelengths in Å.
        n : int, default 1
            How many to draw.
        seed : int, default 0
            The seed. Different quasars get independent draws from the same one.

        Returns
        -------
        ndarray
            A row for each continuum, in the spectrum's flux units.
        """
        wave = angstroms(wave)
        n = arguments.whole_number(n, "n", low=1)
        own_key = zlib.crc32(self.values.tobytes())
        amplitudes = stream(seed, "continuum draws", own_key).standard_normal((n, len(self.modes)))
        pulls = amplitudes @ self.modes
        return np.array([self._at(wave, self.values * np.exp(self.errors * pull)) for pull in pulls])

    def mean_error(self, wave: Array) -> float:
        """Give the error of the continuum's mean over some wavelengths, whose errors go together.

        Parameters
        ----------
        wave : array_like or Quantity
            Observed wavelengths in Å, within rest 1040–1600 Å.

        Returns
        -------
        float
            The 1σ error as a share of that mean.
        """
        rest = angstroms(wave) / (1 + self.z)
        pixels = np.clip(np.searchsorted(REST_WAVE, rest), 0, len(REST_WAVE) - 1)
        shares = self.values[pixels] / self.values[pixels].sum()
        return float(np.linalg.norm(self.modes[:, pixels] @ (shares * self.errors[pixels])))

    def _at(self, wave: Array, values: Array) -> Array:
        """Values on the rest-frame grid, interpolated to observed wavelengths."""
        rest = angstroms(wave) / (1 + self.z)
        past_the_ends = np.abs(rest - np.clip(rest, REST_WAVE[0], REST_WAVE[-1]))
        return np.where(past_the_ends <= OVERHANG, np.interp(rest, REST_WAVE, values), np.nan)


class NoContinuum(LyaError, KeyError):
    """There is no continuum for an id. It is a KeyError too, which `in` and `get` rely on."""

    __str__ = LyaError.__str__  # KeyError's would put the message in quotes


class Continua(Summarised, Mapping[Id, PredictedContinuum]):
    """A sample's continua, as `LyCAN.predict` gives them. It works like a dictionary: `continua[id](wave)`.

    Parameters
    ----------
    members : dict
        Each id's `PredictedContinuum`.
    settings : mapping
        The labels and inputs of the spectra, the `model` that predicted the continua, and its `tau_bias`.
    dropped : sequence of Dropped, optional
        The spectra that got no continuum, and why.
    """

    def __init__(
        self, members: dict[Id, PredictedContinuum], settings: Mapping[str, Any], dropped: Sequence[Dropped] = ()
    ) -> None:
        self._members = members
        self.settings = provenance() | dict(settings)
        self.dropped = list(dropped)
        self.reasons = dict(self.dropped)

    def __getitem__(self, id: Id) -> PredictedContinuum:
        if id not in self._members:
            raise NoContinuum(f"No continuum for {id!r}: {self.reasons.get(id, 'not among the spectra')}")
        return self._members[id]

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
        members = list(self._members.values())
        quasars = {
            "id": as_json(self._members),
            "z": [member.z for member in members],
            "unusual": [member.unusual for member in members],
        }
        parts = {
            "quasars": Table(quasars),
            "rest_wave": REST_WAVE,
            "continuum": np.array([member.values for member in members]),
            "fractional_error": np.array([member.errors for member in members]),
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
        stored = Stored.read(path, "continua")
        parts, quasars = stored.parts, stored.parts["quasars"]
        redshifts, unusual = quasars["z"].tolist(), quasars["unusual"].tolist()
        members = {}
        for row, id in enumerate(from_json(quasars["id"])):
            members[id] = PredictedContinuum(
                z=redshifts[row],
                values=parts["continuum"][row],
                errors=parts["fractional_error"][row],
                modes=parts["modes"],
                unusual=unusual[row],
            )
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

    members: dict[Id, PredictedContinuum] = {}
    dropped: list[Dropped] = []
    for run in runs:
        members.update(run)
        dropped += run.dropped
    return Continua(members, provenance(*all_settings) | {"tau_bias": all_settings[0].get("tau_bias")}, dropped)


def _shared_modes(continua: Continua) -> Array:
    """The patterns of the errors, which belong to the model and so are the same for every quasar."""
    return next(iter(continua.values())).modes
