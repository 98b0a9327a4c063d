"""Which quasars enter τ_eff, and in which bins."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lyatoolkit.core.constants import LYA, Array, Id, Settings
from lyatoolkit.core.cuts import UNUSUAL
from lyatoolkit.core.errors import Dropped, Unusable
from lyatoolkit.core.sample import sort_out
from lyatoolkit.deltas.cutting import observed_range

from .cells import bin_forest
from .sightlines import Sightline


class Binned(NamedTuple):
    """One quasar, with its `Cells` as one array."""

    id: Id
    simulated: bool
    cells: Array


@dataclass(frozen=True, eq=False)
class Cuts:
    """The options of `measure_tau_eff` that concern one quasar at a time."""

    edges: Array
    rest_range: tuple[float, float]
    min_snr: float
    keep_bal: bool
    keep_unusual: bool

    def apply(self, sightlines: Iterable[Sightline]) -> tuple[list[Binned], list[Dropped]]:
        """The quasars that pass, and the others."""
        return sort_out(self._binned, sightlines)

    def settings(self) -> Settings:
        """As a result records them."""
        limits = {"z_edges": self.edges.tolist(), "rest_range": list(self.rest_range), "min_snr": self.min_snr}
        return limits | {"keep_bal": self.keep_bal, "keep_unusual": self.keep_unusual}

    def _binned(self, sightline: Sightline) -> Binned:
        if sightline.unmasked_bal and not self.keep_bal:
            raise Unusable("broad absorption lines")
        if sightline.snr < self.min_snr:
            raise Unusable(f"S/N below {self.min_snr:g}")
        if sightline.unusual and not self.keep_unusual:
            raise Unusable(UNUSUAL)
        wave_range = LYA * (1 + self.edges[0]), LYA * (1 + self.edges[-1])
        pixels = sightline.between(*observed_range(self.rest_range, sightline.z, wave_range))
        if not np.isfinite(pixels.noise).any():
            raise Unusable("no forest pixels in the redshift bins")
        return Binned(sightline.id, sightline.simulated, np.array(bin_forest(pixels, self.edges)))
