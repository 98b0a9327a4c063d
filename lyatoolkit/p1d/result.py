"""A measured P1D, whichever estimator made it, and the fiducial model that weights the data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from astropy.table import Table

from ..constants import Array, FilePath
from ..display import Summarised, blinding_note, simulated_label
from ..errors import Dropped
from ..storage import Stored

GROWTH = 3.67469  # P ∝ (1 + z) to this power, at k = 0.009 s/km


def fiducial_power(k: Array, z: Array | float) -> Array:
    """The form of Palanque-Delabrouille et al. (2013) with a Lorentzian, as fitted to DESI DR1. In km/s."""
    log_q, log_x = np.log(np.maximum(k, 1e-5) / 0.009), np.log((1 + z) / 4)
    slope = 2 - 2.52054 - 0.127968 * log_q + 0.285951 * log_x
    return 0.0763089 * np.pi / 0.009 * np.exp(slope * log_q + GROWTH * log_x) / (1 + 733.473 * k**2)


@dataclass(frozen=True, eq=False, repr=False)
class PowerSpectrum(Summarised):
    """`table` has a row for each (z, k) bin, k fastest, in s/km and km/s; `covariance` is in that order."""

    table: Table
    covariance: Array
    settings: dict[str, Any]
    dropped: Sequence[Dropped]

    @property
    def blinding(self) -> str | None:
        return self.settings["blinding"]

    def plot(
        self, truth: Callable[[Array, float], Array] | None = None, others: Mapping[str, "PowerSpectrum"] | None = None
    ) -> Any:
        """A panel for each redshift, with published values, a mock's `truth(k, z)`, and `others` by name."""
        from ..plots.results import plot_power

        return plot_power(self, truth, others or {})

    def save(self, path: FilePath) -> None:
        Stored("P1D", {"p1d": self.table, "covariance": self.covariance}, self.settings, self.dropped).write(path)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        stored = Stored.read(path, "P1D")
        return cls(stored.parts["p1d"], stored.parts["covariance"], stored.settings, stored.dropped)

    def summary(self) -> list[str]:
        settings = self.settings
        return [
            f"{settings['estimator']} P1D from {settings['forests']:,} forests{simulated_label(settings['simulated'])}",
            *blinding_note(self.blinding),
            *settings["notes"],
        ]
