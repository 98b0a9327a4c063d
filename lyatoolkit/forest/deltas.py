"""Transmission fluctuations δ = flux / expected flux − 1: one forest's, and a sample's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ..constants import Array, FilePath, Id
from ..continuum.survey_fit import SurveyFit
from ..resolution import Resolution
from ..sample import Sample


@dataclass(frozen=True, eq=False)
class Forest:
    """`ivar` is δ's inverse variance from noise alone; `weight` includes the forest's own variance.

    `continuum` is the expected flux: the quasar's continuum times the mean transmission. `noise_known`
    is false where a file held only weights, which then stand in for `ivar`.
    """

    id: Id
    z: float
    wave: Array
    delta: Array
    ivar: Array
    weight: Array
    continuum: Array | None = None
    resolution: Resolution | None = None
    ra: float = 0.0  # degrees
    dec: float = 0.0
    noise_known: bool = True


class Deltas(Sample[Forest]):
    """`settings["continuum"]` is "fitted", "true", "supplied", or "unknown" for another code's files."""

    noun = "forests"

    def __init__(
        self,
        ids: Sequence[Id],
        load: Callable[[Sequence[int]], list[Forest]],
        settings: dict[str, Any],
        *,
        blinding: str | None = None,
        fit: SurveyFit | None = None,
        **sample: Any,
    ) -> None:
        super().__init__(ids, load, simulated=settings.get("simulated", False), **sample)
        self.settings = settings
        self.blinding = blinding
        self.fit = fit

    def plot(self) -> Any:
        from ..plots import plot_deltas

        return plot_deltas(self)

    def save(self, path: FilePath) -> None:
        """One file in picca's table layout, which `read_deltas` opens."""
        from .delta_files import write_deltas

        write_deltas(self, path)

    def _summary(self) -> list[str]:
        blinding = [f"blinding: {self.blinding}"] if self.blinding else []
        return [*super()._summary(), f"continua: {self.settings['continuum']}", *blinding]
