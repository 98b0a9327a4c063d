"""A few numbers by which a fit knows the data that it was made on."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from lyatoolkit.core.constants import C_KMS
from lyatoolkit.core.spectrum import Spectrum

from .ranges import Ranges, as_ranges

NARROWEST_GAP = 1000.0  # km/s; a curve bridges a narrower one well enough
SAME_LEVEL = 1e-5  # A checksum would not do: the last bits of joined files can depend on the machine.


@dataclass(frozen=True)
class Footprint:
    """What a spectrum was like."""

    spans: Ranges  # observed Å in which it had data
    pixels: int  # good ones
    level: float  # their mean flux
    z: float | None  # the catalogue's or the file's
    file: str  # without its folder
    simulated: bool

    def __post_init__(self) -> None:
        object.__setattr__(self, "spans", as_ranges(self.spans))
        object.__setattr__(self, "level", float(self.level))

    @classmethod
    def of(cls, spectrum: Spectrum) -> Self:
        """A spectrum's footprint."""
        wave, flux = spectrum.wave[spectrum.good], spectrum.flux[spectrum.good]
        gaps = np.flatnonzero(C_KMS * np.diff(wave) / wave[1:] > NARROWEST_GAP)
        stretches = np.split(wave, gaps + 1)
        return cls(
            spans=tuple((stretch[0], stretch[-1]) for stretch in stretches if len(stretch) > 1),
            pixels=len(wave),
            level=flux.sum() / max(len(flux), 1),
            z=spectrum.z,
            file=Path(str(spectrum.meta.get("file", ""))).name,
            simulated=spectrum.simulated,
        )

    def has_pixels_of(self, other: Self) -> bool:
        """Whether the two spectra hold the same measurements."""
        return self.pixels == other.pixels and math.isclose(self.level, other.level, rel_tol=SAME_LEVEL)

    def has_file_of(self, other: Self) -> bool:
        """Whether the two were read from the same file, whatever the object was called."""
        return self.file == other.file != "" and self.has_pixels_of(other)
