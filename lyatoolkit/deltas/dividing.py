"""Forests that are divided by their expected flux whenever they are loaded.

That is quick, and it saves keeping δ, its weights and the continuum in scratch space beside the flux.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from lyatoolkit.core.constants import Array, Id, Settings
from lyatoolkit.core.resample import ratio
from lyatoolkit.core.spool import Spool, batch_by_batch

from .cutting import Quasar
from .forest import Forest
from .survey_fit import ForestPixels, SurveyFit


@dataclass(eq=False)
class Divided:
    """The batches that a survey's `fit` was made from. Call it with positions among its `ids` for those forests."""

    pixels: Spool[ForestPixels]
    quasars: Spool[list[Quasar]]
    fit: SurveyFit
    settings: Settings
    ids: list[Id] = field(default_factory=list)
    _starts: list[int] = field(default_factory=list)  # of each batch among the ids
    _kept: list[Array] = field(default_factory=list)  # the rows of each batch that give a forest

    def take_in(self, ids: Sequence[Id], is_kept: Array) -> None:
        """Say which quasars of the next batch give a forest."""
        self._starts.append(len(self.ids))
        self._kept.append(np.flatnonzero(is_kept))
        self.ids += compress(ids, is_kept)

    @property
    def breaks(self) -> list[int]:
        """Where the batches that have any forest start."""
        return [start for start, kept in zip(self._starts, self._kept, strict=True) if len(kept)]

    def __call__(self, positions: Sequence[int]) -> list[Forest]:
        return batch_by_batch(self._forests, self._starts, positions)

    def _forests(self, batch: int, places: list[int]) -> list[Forest]:
        rows = self._kept[batch][places].tolist()
        pixels, quasars = self.pixels[batch].only(rows), self.quasars[batch]
        expected_flux, (delta, ivar, weight) = self.fit.apply(pixels)
        forests = []
        for number, row in enumerate(rows):
            quasar, own = quasars[row], slice(pixels.starts[number], pixels.starts[number + 1])
            forest = Forest(
                id=quasar.id,
                z=quasar.z,
                wave=pixels.wave[own],
                delta=delta[own],
                ivar=ivar[own],
                weight=weight[own],
                continuum=expected_flux[own],
                resolution=quasar.resolution,
                ra=quasar.ra,
                dec=quasar.dec,
                spectrograph=quasar.spectrograph,
                settings=self.settings,
                halves=_as_fluctuations(quasar.halves, expected_flux[own], ivar[own] > 0),
            )
            forests.append(forest)
        return forests


def _as_fluctuations(halves: Array | None, expected_flux: Array, good: Array) -> Array | None:
    if halves is None:
        return None
    flux, ivar = halves[:, 0], halves[:, 1]
    return good * np.stack([ratio(flux, expected_flux) - 1, ivar * expected_flux**2], axis=1)
