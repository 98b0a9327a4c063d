"""One quasar's transmission fluctuations, δ = flux / expected flux − 1."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import LYA, Array, Id
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.resolution import Resolution, as_resolution
from lyatoolkit.core.spectrum import angstroms, as_halves


@dataclass(frozen=True, eq=False)
class Forest:
    """The fluctuations δ along one line of sight.

    Parameters
    ----------
    id : int or str
        The quasar's id.
    z : float
        The quasar's redshift.
    wave : array_like or Quantity
        Observed vacuum wavelengths in Å.
    delta : array_like
        The flux over the expected flux, less 1.
    ivar : array_like
        The inverse variance of δ from noise alone. 0 masks a pixel.
    weight : array_like
        The same with the forest's own variance included.
    continuum : array_like, optional
        The expected flux: the quasar's continuum times the mean transmission, in the spectrum's units.
    resolution : float, array_like or Quantity, optional
        As for a `Spectrum`: a Gaussian σ in km/s, or a matrix.
    ra, dec : float or Quantity, default 0.0
        The position in degrees.
    noise_known : bool, default True
        False where a file held only weights, which then stand in for `ivar`.
    difference : array_like, optional
        Noise alone in the units of δ, from the difference between exposures.
    stated_snr : float, optional
        The mean S/N of a pixel, as its file states it.
    arm : str, default ""
        Tells apart the forests of one quasar, where a file keeps its arms or exposures separate.
    settings : mapping, optional
        How it was extracted, with its labels: the `settings` of the `Deltas` that it belongs to.
    halves : array_like, optional
        For two coadds of separate exposures, a row of δ and a row of `ivar` each.
    spectrograph : int, optional
        Which of its survey's spectrographs recorded it: SDSS's 1 or 2, or DESI's petal.
    """

    id: Id
    z: float
    wave: Array
    delta: Array
    ivar: Array
    weight: Array
    continuum: Array | None = None
    resolution: Resolution | None = None
    ra: float = 0.0
    dec: float = 0.0
    noise_known: bool = True
    difference: Array | None = None
    stated_snr: float | None = None
    arm: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)
    halves: Array | None = None
    spectrograph: int | None = None

    def __post_init__(self) -> None:
        wave = angstroms(self.wave)
        if wave.ndim != 1:
            raise arguments.wrong(wave, "wave", "one row of wavelengths in Å")
        clean: dict[str, Any] = {
            "id": arguments.object_id(self.id),
            "z": arguments.number(self.z, "z"),
            "wave": wave,
            "resolution": as_resolution(self.resolution, len(wave)),
            "ra": arguments.number(self.ra, "ra", unit="deg"),
            "dec": arguments.number(self.dec, "dec", unit="deg"),
            "noise_known": arguments.flag(self.noise_known, "noise_known"),
            "arm": arguments.text(self.arm, "arm"),
        }
        for name in ("delta", "ivar", "weight"):
            clean[name] = _on_pixels(getattr(self, name), name, wave)
        if self.continuum is not None:
            clean["continuum"] = arguments.numbers(
                self.continuum, "continuum", getattr(self.continuum, "unit", None) or ""
            )
        if self.difference is not None:
            clean["difference"] = _on_pixels(self.difference, "difference", wave)
        if self.halves is not None:
            clean["halves"] = as_halves(self.halves, wave)
        if self.spectrograph is not None:
            clean["spectrograph"] = arguments.whole_number(self.spectrograph, "spectrograph")
        if self.stated_snr is not None:
            clean["stated_snr"] = arguments.number(self.stated_snr, "stated_snr")
        arguments.instance(self.settings, "settings", Mapping, "a dictionary")  # type: ignore[type-abstract]
        for name, value in clean.items():
            object.__setattr__(self, name, value)  # the only way to set a field of a frozen dataclass

    @property
    def snr(self) -> float:
        """The mean S/N of a pixel, as its file states it or else as measured."""
        if self.stated_snr:
            return self.stated_snr
        good = self.ivar > 0
        return float((1 + self.delta[good]) @ np.sqrt(self.ivar[good]) / max(good.sum(), 1))

    @property
    def blinding(self) -> str | None:
        """The label that the survey gave its blinded data, or None."""
        return self.settings.get("blinding")

    @property
    def simulated(self) -> bool:
        """Whether it comes from a mock."""
        return bool(self.settings.get("simulated"))

    @property
    def side_band(self) -> bool:
        """Whether it lies redward of the quasar's Lyα, where only metals absorb."""
        if "side_band" in self.settings:
            return self.settings["side_band"]
        return bool(self.z > 0 and np.all(self.wave[:1] > LYA * (1 + self.z)))

    def _with_blinding(self, label: str | None) -> Self:
        return replace(self, settings={**self.settings, "blinding": label})


def _on_pixels(values: Any, name: str, wave: Array) -> Array:
    array = arguments.numbers(values, name)
    if array.shape != wave.shape:
        raise LyaError(f"{name} has the shape {array.shape}, and wave {wave.shape}.")
    return array
