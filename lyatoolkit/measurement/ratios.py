"""One quasar's flux over its continuum, with the forest's mean absorption taken out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from lyatoolkit import published
from lyatoolkit.continuum.restframe import TAU_RANGE
from lyatoolkit.continuum.supplied import SuppliedContinua, continuum_of, is_unusual
from lyatoolkit.core.constants import LYA, Array, Curve, Id
from lyatoolkit.core.cuts import shortest_trusted
from lyatoolkit.core.errors import Dropped, Unusable
from lyatoolkit.core.resample import ratio
from lyatoolkit.core.sample import sort_out
from lyatoolkit.core.spectrum import Spectrum
from lyatoolkit.deltas.masks import Masks

REST_EDGES = np.arange(1040.0, 1601, 5)  # Å
OTHER_BANDS = {"shape_1055": (1040, 1070), "shape_1172": (1160, 1185), "shape_1192": (1185, 1200)}
FEWEST_BINS = 10  # of the forest's 18
LEVEL_RANGE = (1270, 1470)  # rest Å, where the S/N is taken
MEAN_OFFSET = np.sqrt(2 / np.pi)  # of a Gaussian from its middle, in σ


class Ratios(NamedTuple):
    """What one quasar says of its continuum."""

    id: Id
    z: float
    snr: float
    unusual: bool
    level: float  # over the forest
    forest_error: float  # of ln level, from the forest's own fluctuations and the noise
    model_error: float  # the same from the continuum's stated error; NaN if it states none
    shapes: list[float]  # the level in each of OTHER_BANDS
    binned: Array  # between REST_EDGES; NaN where nothing was measured
    masks: list[str]


@dataclass(frozen=True)
class RatioMeasurer:
    """The options of `check_continua` that concern one spectrum at a time. Call it with a batch."""

    masks: Masks
    mean_flux: Curve | None
    min_snr: float

    def __call__(self, spectra: Sequence[Spectrum], continua: SuppliedContinua) -> tuple[list[Ratios], list[Dropped]]:
        return sort_out(partial(self._measure, continua), spectra)

    def _measure(self, continua: SuppliedContinua, spectrum: Spectrum) -> Ratios:
        stretch = 1 + spectrum.redshift
        self.masks.require_usable(spectrum, keep_bal=False)
        snr = spectrum.snr(LEVEL_RANGE[0] * stretch, LEVEL_RANGE[1] * stretch)
        if snr < self.min_snr:
            raise Unusable(f"S/N below {self.min_snr:g}")

        pixels = spectrum.span(max(REST_EDGES[0] * stretch, shortest_trusted(spectrum)), REST_EDGES[-1] * stretch)
        wave, (flux, ivar) = spectrum.wave[pixels], self.masks.apply(spectrum, pixels)
        continuum = continuum_of(spectrum, continua, pixels)
        good = (ivar > 0) & (continuum > 0)
        unabsorbed = flux / np.where(wave < LYA * stretch, self._mean_flux_of(spectrum)(wave / LYA - 1), 1)

        # Pixels count alike, since weights that followed the errors would favour the absorbed ones.
        fluxes, _ = np.histogram(wave[good] / stretch, REST_EDGES, weights=unabsorbed[good])
        expected, _ = np.histogram(wave[good] / stretch, REST_EDGES, weights=continuum[good])
        forest = _within(TAU_RANGE) & (expected > 0)
        if forest.sum() < FEWEST_BINS:
            raise Unusable(f"too little of rest {TAU_RANGE[0]}–{TAU_RANGE[1]} Å")
        level = fluxes[forest].sum() / expected[forest].sum()
        if level <= 0:
            raise Unusable("no flux in the forest")

        if spectrum.truth is None:
            forest_error = _error_of_mean(fluxes[forest] / expected[forest]) / level
        else:  # a mock's power falls towards large scales, and its truth tells by how much
            true, _ = np.histogram(wave[good] / stretch, REST_EDGES, weights=spectrum.truth.continuum[pixels][good])
            forest_error = abs(np.log(fluxes[forest].sum() / true[forest].sum())) / MEAN_OFFSET
        model = None if isinstance(continua, str) else continua[spectrum.id]
        in_forest = good & (wave >= TAU_RANGE[0] * stretch) & (wave < TAU_RANGE[1] * stretch)
        shapes = [
            ratio(fluxes[bins].sum(), expected[bins].sum()) or np.nan for bins in map(_within, OTHER_BANDS.values())
        ]
        return Ratios(
            id=spectrum.id,
            z=spectrum.redshift,
            snr=snr,
            unusual=is_unusual(continua, spectrum.id),
            level=level,
            forest_error=forest_error,
            model_error=model.mean_error(wave[in_forest])
            if model is not None and hasattr(model, "mean_error")
            else np.nan,
            shapes=[float(shape) for shape in shapes],
            binned=np.where(expected > 0, ratio(fluxes, expected), np.nan),
            masks=self.masks.used_on(spectrum),
        )

    def _mean_flux_of(self, spectrum: Spectrum) -> Curve:
        own = spectrum.truth.mean_flux if spectrum.truth else None
        return self.mean_flux or own or published_mean_flux


def published_mean_flux(z: Array) -> Array:
    """That of Turner et al. (2024), with its metals. Past the ends of their table, τ goes on as (1 + z)³."""
    known_z, tau = _published_tau()
    return np.exp(-np.interp(z, known_z, tau / (1 + known_z) ** 3) * (1 + z) ** 3)


@cache
def _published_tau() -> tuple[Array, Array]:
    table = published.table("tau_turner2024")
    return np.array(table["z"]), np.array(table["tau_bias_corrected"])


def _within(band: tuple[float, float]) -> Array:
    """Whether each bin lies in a band."""
    return (REST_EDGES[:-1] >= band[0]) & (REST_EDGES[1:] <= band[1])


def _error_of_mean(values: Array) -> float:
    """From the steps between neighbouring bins, which a smooth continuum hardly adds to.

    This takes the power to be as high across the whole forest as it is from bin to bin, which nearly holds for the
    real one.
    """
    variance_of_one = np.mean(np.diff(values) ** 2) / 2
    return float(np.sqrt(variance_of_one / len(values)))
