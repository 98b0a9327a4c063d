"""Each quasar's mean transmission in each redshift bin (Turner et al. 2024, eq. 6)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..constants import LYA, Array
from ..continuum.supplied import SuppliedContinua, continuum_of
from ..cuts import require_clean_quasar
from ..errors import Dropped, Unusable, nothing_left
from ..resample import ratio
from ..sample import Spectra, as_sample, keep_usable
from ..spectrum import R_BAND, Spectrum

CLIP_SIGMA = 3.0
CLIP_ROUNDS = 5
# What absorption adds to a pixel's variance in a bin's mean, given that neighbouring pixels go together.
FOREST_VARIANCE = 0.5


@dataclass(frozen=True, eq=False)
class TransmissionMatrix:
    """Quasar × redshift bin. `weight` is 0 where a quasar has no pixel in a bin."""

    edges: Array
    weight: Array
    mean: Array
    clipped_mean: Array
    weighted_z: Array  # summed over quasars
    has_truth: bool
    settings: dict[str, Any]
    dropped: Sequence[Dropped]

    def __len__(self) -> int:
        return len(self.weight)


def measure_transmission(
    spectra: Spectra,
    continua: SuppliedContinua,
    edges: Array,
    rest_range: tuple[float, float],
    min_snr: float,
    keep_bal: bool,
) -> TransmissionMatrix:
    def row(spectrum: Spectrum) -> tuple[Array, bool]:
        stretch = 1 + spectrum.redshift
        require_clean_quasar(spectrum, keep_bal)
        pixels = spectrum.span(*np.clip(np.multiply(rest_range, stretch), *(LYA * (1 + edges[[0, -1]]))))
        if not spectrum.good[pixels].any():
            raise Unusable("no forest pixels in the redshift bins")
        snr = spectrum.snr(*R_BAND)
        if (spectrum.snr(LYA * stretch, np.inf) if np.isnan(snr) else snr) < min_snr:
            raise Unusable(f"S/N below {min_snr:g}")
        continuum = continuum_of(spectrum, continua, pixels)
        good = spectrum.good[pixels] & np.isfinite(continuum)
        if not good.any() or np.any(continuum[good] <= 0):
            raise Unusable("its continuum is not positive throughout the forest")
        wave, flux, ivar = (values[pixels][good] for values in (spectrum.wave, spectrum.flux, spectrum.ivar))
        continuum = continuum[good]
        return _bin(wave / LYA - 1, flux / continuum, 1 / (ivar * continuum**2), edges), spectrum.truth is not None

    sample = as_sample(spectra)
    dropped: list[Dropped] = []
    rows = [kept for batch in sample.batches("Mean transmission") for kept in keep_usable(row, batch, dropped)]
    if not rows:
        raise nothing_left("quasar passed the cuts for τ_eff", dropped)
    cells, has_truth = zip(*rows, strict=True)
    weight, mean, clipped_mean, weighted_z = np.swapaxes(cells, 0, 1)
    settings = {
        "z_edges": edges.tolist(),
        "rest_range": list(rest_range),
        "min_snr": min_snr,
        "keep_bal": keep_bal,
    }
    settings["simulated"] = sample.simulated
    return TransmissionMatrix(
        edges, weight, mean, clipped_mean, weighted_z.sum(axis=0), all(has_truth), settings, dropped
    )


def _bin(z: Array, transmission: Array, noise: Array, edges: Array) -> Array:
    size = len(edges) - 1
    index = np.clip(np.searchsorted(edges, z, "right") - 1, 0, size - 1)

    def total(values: Array) -> Array:
        return np.bincount(index, values, size)

    # Errors rise with the flux, so weights that followed them would favour absorbed pixels.
    # Only pixels far noisier than usual count less, and cosmic rays not at all.
    weight = 1 / (np.maximum(noise, 2 * np.median(noise)) + FOREST_VARIANCE)
    weight[np.abs(transmission - 0.5) > 2 + 5 * np.sqrt(noise)] = 0

    keep = np.ones(len(z))
    for _ in range(CLIP_ROUNDS):
        offset = transmission - ratio(total(keep * transmission), total(keep))[index]
        keep *= offset**2 <= CLIP_SIGMA**2 * ratio(total(keep * offset**2), total(keep))[index]
    mean, clipped = (ratio(total(share * transmission), total(share)) for share in (weight, keep))
    return np.array([total(weight), mean, clipped, total(weight * z)])
