"""η, the true variance of the noise over the stated one, against observed wavelength."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from astropy.table import Table

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array
from lyatoolkit.core.display import Summarised, simulated_label

from .forest import Forest

RECORD = "noise_calibration"  # its name in the settings of deltas and of a P1D


@dataclass(frozen=True, eq=False, repr=False)
class NoiseCalibration(Summarised):
    """How far a sample's stated variance is from its true one, as `calibrate_noise` gives it.

    Call it with observed wavelengths for η. Either estimator of P1D takes it as its `noise`.

    Parameters
    ----------
    wave : ndarray
        Observed wavelengths in Å. Beyond them, η is held constant.
    eta : ndarray
        The true variance over the stated one at each. It is exactly 1 unless the sample shows otherwise.
    error : ndarray
        The uncertainty of η.
    simulated : bool, default False
        Whether it was measured on mocks.
    """

    wave: Array
    eta: Array
    error: Array
    simulated: bool = False

    dropped = ()

    @property
    def table(self) -> Table:
        """The columns `wave`, `eta` and `error`."""
        return Table({"wave": self.wave, "eta": self.eta, "error": self.error})

    def __call__(self, wave: Array) -> Array:
        """Interpolate η.

        Parameters
        ----------
        wave : array_like or Quantity
            Observed wavelengths in Å.

        Returns
        -------
        ndarray
            η at each.
        """
        return np.interp(arguments.numbers(wave, "wave", "Å"), self.wave, self.eta)

    def applied_to(self, forest: Forest) -> Forest:
        """Give a forest its true noise.

        Parameters
        ----------
        forest : Forest
            With the stated `ivar`.

        Returns
        -------
        Forest
            With `ivar` divided by η.
        """
        arguments.instance(forest, "forest", Forest)
        return replace(forest, ivar=forest.ivar / self(forest.wave))

    def plot(self) -> Any:
        """Plot η with its uncertainty.

        Returns
        -------
        holoviews.Overlay
            The plot, which shows itself in a notebook.
        """
        from lyatoolkit.plots.deltas import plot_noise

        return plot_noise(self)

    def summary(self) -> list[str]:
        return [f"Noise calibration{simulated_label(self.simulated)}", self._finding()]

    def _finding(self) -> str:
        error = f"± {np.median(self.error):.2g}"
        if np.all(self.eta == 1):
            return f"the stated noise stands: η = 1 {error}"
        reach = f"{self.eta.min():.3f} to {self.eta.max():.3f}"
        return f"the stated variance is multiplied by η = {reach}, by wavelength, each {error}"

    def _as_record(self) -> dict[str, list[float]]:
        return {"wave": self.wave.tolist(), "eta": self.eta.tolist(), "error": self.error.tolist()}

    @classmethod
    def _recorded_in(cls, settings: Mapping[str, Any]) -> Self | None:
        record = settings.get(RECORD)
        if record is None:
            return None
        return cls(**{name: np.array(values) for name, values in record.items()}, simulated=settings["simulated"])
