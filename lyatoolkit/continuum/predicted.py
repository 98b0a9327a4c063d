"""One quasar's predicted continuum, and a store that keeps a survey's in scratch space."""

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array, Id
from lyatoolkit.core.spectrum import angstroms
from lyatoolkit.core.spool import Spool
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


class Columns(NamedTuple):
    """The continua of a batch of quasars, a row each."""

    ids: list[Id]
    z: list[float]
    values: Array
    errors: Array
    unusual: list[bool]

    @classmethod
    def of(cls, members: Mapping[Id, PredictedContinuum]) -> "Columns":
        """From continua by id."""
        each = members.values()
        return cls(
            ids=list(members),
            z=[one.z for one in each],
            values=np.array([one.values for one in each]),
            errors=np.array([one.errors for one in each]),
            unusual=[one.unusual for one in each],
        )

    def member(self, row: int, modes: Array) -> PredictedContinuum:
        """One of them. The `modes` belong to their model."""
        return PredictedContinuum(self.z[row], self.values[row], self.errors[row], modes, self.unusual[row])


class ContinuumStore(Mapping[Id, PredictedContinuum]):
    """Continua by id, of which only the last batch that was asked for is in memory."""

    def __init__(self, modes: Array) -> None:
        self.modes = modes
        self._batches: Spool[Columns] = Spool()
        self._batch_of: dict[Id, int] = {}
        self._latest: tuple[int, Columns] | None = None

    def add(self, batch: Columns) -> None:
        """Take in the continua of some more quasars."""
        self._batch_of |= dict.fromkeys(batch.ids, len(self._batches))
        self._batches.append(batch)

    def __getitem__(self, id: Id) -> PredictedContinuum:
        number, latest = self._batch_of[id], self._latest
        if latest is None or latest[0] != number:
            self._latest = latest = number, self._batches[number]
        return latest[1].member(latest[1].ids.index(id), self.modes)

    def __contains__(self, id: object) -> bool:
        return id in self._batch_of

    def __iter__(self) -> Iterator[Id]:
        return iter(self._batch_of)

    def __len__(self) -> int:
        return len(self._batch_of)
