"""A mock survey: quasars, seen through a lognormal forest, by a DESI-like spectrograph."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..constants import LYA
from ..errors import LyaError
from ..sample import Sample, stream
from ..spectrum import Spectrum, Truth
from . import lognormal, spectrograph
from .quasars import draw_quasar, draw_redshift_and_magnitude
from .spectrograph import FINE_EDGES, FINE_WAVE, WAVE

Z_RANGE = (2.1, 4.6)
PASS_EXPOSURE = 1000.0  # s; a forest quasar gets one to four passes
IDS_PER_SEED = 10**9


@dataclass(frozen=True)
class _Recipe:
    seed: int
    z_range: tuple[float, float]
    r_magnitude: float | None
    exposure: float | None

    def __call__(self, positions: Sequence[int]) -> list[Spectrum]:
        return [self.spectrum(position) for position in positions]

    def spectrum(self, position: int) -> Spectrum:
        def rng(effect: str) -> np.random.Generator:
            return stream(self.seed, position, effect)

        z, r_magnitude = draw_redshift_and_magnitude(rng("population"), self.z_range)
        quasar = draw_quasar(z, self.r_magnitude or r_magnitude, rng("continuum"))
        exposure = self.exposure or PASS_EXPOSURE * int(rng("exposure").integers(1, 5))

        absorbed = np.searchsorted(FINE_WAVE, LYA * (1 + z))
        transmission = np.ones(len(FINE_WAVE))
        transmission[:absorbed] = lognormal.skewer(FINE_EDGES[: absorbed + 1], rng("forest"))
        continuum = quasar(FINE_WAVE)
        flux = spectrograph.observe(continuum * transmission)
        variance = spectrograph.noise_variance(flux, exposure)
        return Spectrum(
            wave=WAVE,
            flux=flux + np.sqrt(variance) * rng("noise").standard_normal(len(WAVE)),
            ivar=1 / variance,
            z=z,
            id=self.seed * IDS_PER_SEED + position,
            resolution=spectrograph.resolution_matrix(),
            truth=Truth(spectrograph.observe(continuum), quasar, lognormal.mean_flux, FINE_WAVE, transmission),
            meta={"instrument": "DESI", "r_magnitude": quasar.r_magnitude, "exposure": exposure},
        )


def mock_survey(
    n: int,
    seed: int = 0,
    *,
    z_range: tuple[float, float] = Z_RANGE,
    r_magnitude: float | None = None,
    exposure: float | None = None,
) -> Sample[Spectrum]:
    """`n` simulated DESI-like spectra, made as they are needed. Each keeps its `.truth`.

    `r_magnitude` and `exposure` (seconds) replace the survey's distributions with one value.
    """
    if not 0 < n < IDS_PER_SEED or not 0 <= seed < 2**33:
        raise LyaError(f"A mock survey needs 0 < n < {IDS_PER_SEED:,} and 0 <= seed < 2**33.")
    if not Z_RANGE[0] <= z_range[0] <= z_range[1] <= Z_RANGE[1]:
        raise LyaError(f"z_range must lie within {Z_RANGE}, not {z_range}.")
    if exposure is not None and not 0 < exposure < np.inf:
        raise LyaError(f"The exposure must be a positive number of seconds, not {exposure}.")
    n, seed = int(n), int(seed)
    ids = range(seed * IDS_PER_SEED, seed * IDS_PER_SEED + n)
    return Sample(ids, _Recipe(seed, z_range, r_magnitude, exposure), notes=[f"seed {seed}"], simulated=True)
