"""What the detector adds to a mock's light: noise that may be misstated, cosmic rays, and separate exposures."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array
from lyatoolkit.core.provenance import tag
from lyatoolkit.core.resample import ratio

HIGHEST_ETA = 1e6
ETA_WAVE = np.arange(3000.0, 11_001, 10)  # Å, at which a function is tabulated

# These are illustrative, not measured.
HIT_RATE = 0.002  # of the pixels, at which a hit begins
LONGEST_HIT = 3  # pixels
MISSED_SHARE = 0.03  # of the hits, which the pipeline does not mask
MISSED_HEIGHTS = (3.0, 10.0)  # σ; it finds the brighter ones


@dataclass(frozen=True, eq=False, repr=False)
class NoiseCurve:
    """η, the noise's true variance over the stated one, against observed wavelength."""

    wave: Array
    eta: Array

    @classmethod
    def of(cls, given: Any) -> Self:
        """From the argument `eta`: a function of wavelength, or a dictionary of values at a few."""
        if callable(given):
            wave, values = ETA_WAVE, arguments.numbers(given(ETA_WAVE), "what eta gives")
        else:
            wave = arguments.increasing(sorted(given), "the wavelengths of eta", "Å", fewest=1)
            values = arguments.numbers([given[key] for key in sorted(given)], "the values of eta")
        if values.shape not in ((), wave.shape) or not np.all((values >= 0) & (values <= HIGHEST_ETA)):
            raise arguments.wrong(given, "eta", f"from 0 to {HIGHEST_ETA:g} at every wavelength from 3000 to 11,000 Å")
        return cls(wave, np.broadcast_to(values, wave.shape))

    def __call__(self, wave: Array) -> Array:
        return np.interp(wave, self.wave, self.eta)

    def __repr__(self) -> str:
        return f"a curve from {self.eta.min():.3g} to {self.eta.max():.3g} {tag(self)}"


def cosmic_rays(sigma: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """The flux that hits add to pixels with that noise, and whether the pipeline masks each pixel."""
    # A row for each pixel, so that a shorter spectrum has the same hits.
    chance, length, luck, height = rng.random((len(sigma), 4)).T
    added, masked = np.zeros(len(sigma)), np.zeros(len(sigma), bool)
    for start in np.flatnonzero(chance < HIT_RATE):
        if luck[start] < MISSED_SHARE:
            added[start] = sigma[start] * np.interp(height[start], [0, 1], MISSED_HEIGHTS)
        else:
            masked[start : start + 1 + int(LONGEST_HIT * length[start])] = True
    return added, masked


def two_exposures(flux: Array, ivar: Array, sigma: Array, added: Array, rng: np.random.Generator) -> Array:
    """`halves` whose mean is this noisy `flux`. Their noise is independent, and only the first has the cosmic rays."""
    difference = sigma * rng.standard_normal(len(flux)) + added
    return np.array([[flux + difference, ivar / 2], [flux - difference, ivar / 2]])


def true_sigma(wave: Array, ivar: Array, eta: float | NoiseCurve) -> Array:
    """The noise that pixels really have, and 0 where they are masked."""
    return np.sqrt(ratio(eta(wave) if isinstance(eta, NoiseCurve) else eta, ivar))
