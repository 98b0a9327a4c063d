"""Red sides as varied as real ones, on which the best model learns what it cannot know."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lyatoolkit.continuum.red_sides import RedSides
from lyatoolkit.continuum.restframe import FAR_EDGES, FAR_WAVE, RED_WAVE, STEP, WIDE_WAVE
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array
from lyatoolkit.core.provenance import provenance
from lyatoolkit.core.streams import stream
from lyatoolkit.cos.library import ContinuumLibrary
from lyatoolkit.mocks.families import Family
from lyatoolkit.mocks.quasars import draw_quasar, draw_redshift_and_magnitude
from lyatoolkit.mocks.real_continua import RealContinua, sdss_continua
from lyatoolkit.mocks.recipe import Z_RANGE
from lyatoolkit.mocks.survey import mock_survey

from .blemishes import Blemishes, observed, with_gaps
from .synthetic import SyntheticModel
from .training_set import TrainingSet

MOST_SPECTRA = 10_000_000
SHARES = {"mock": 0.2, "survey-like": 0.47, "HST-like": 0.25, "synthetic": 0.08}
FEWEST_OF_A_KIND = 2
BLEMISHES = {
    "mock": Blemishes(absorbers=0.5, misplaced=0.3, broad_troughs=0.08, lost=0.02),
    "survey-like": Blemishes(absorbers=4, misplaced=1, own_gas=0.4, dusty=0.12, broad_troughs=0.1, lost=0.04),
    "HST-like": Blemishes(absorbers=7, misplaced=1, own_gas=0.15),
}
SOUND = BLEMISHES["survey-like"]._replace(dusty=0, broad_troughs=0, lost=0)

MOST_NOISE_PATTERNS = 2000
DEEPER_SHARE = 0.6  # of the survey's spectra, which are observed for longer
DEEPER_LOG_FACTORS = (0, 2)  # log₁₀ of the factor on their inverse variance
EVEN_SHARE = 0.25  # of them, whose noise is the same in every Å
NOISE_TILT = 1.5  # the scatter of an extra slope of ln ivar against ln wavelength, since instruments differ
HST_LOG_FACTORS = (-1.5, 0.5)
HST_FAR_SHARE = 0.15  # of the nearby spectra, which reach past 1600 Å as STIS's and FOS's do
DRAWN_PER_REFERENCE = 4  # so a reference is the least noisy quarter of what is drawn

# The width of each bin of the red side and the far one, in those of the first.
BIN_WIDTHS = np.concatenate([np.ones(len(RED_WAVE)), np.diff(FAR_EDGES) / STEP]).astype(np.float32)
LOG_RED = np.log(np.concatenate([RED_WAVE, FAR_WAVE]) / 1280).astype(np.float32)


@dataclass(frozen=True, eq=False)
class VariedSpectra:
    """A source of simulated training spectra of every kind, as many as are asked for. Make one with `build`.

    Parameters
    ----------
    mocks : TrainingSet
        Mock survey quasars, whose redshifts and noise are drawn again and again.
    mock_continua : ndarray
        A pool of the mocks' continua over rest 1040–2000 Å.
    synthetic : SyntheticModel
        The classes of the library's continua, and its spectra's noise.
    real : RealContinua
        The library's continua and the published ones.
    distant : Family
        A wide family made from all of those, which gives the "survey-like" kind.
    nearby : Family
        The family that best predicts the library's own forests, which gives the "HST-like" kind.
    """

    mocks: TrainingSet
    mock_continua: Array
    synthetic: SyntheticModel
    real: RealContinua
    distant: Family
    nearby: Family

    @classmethod
    def build(cls, library: ContinuumLibrary, mocks: int, seed: int, without_sdss: Collection[int] = ()) -> Self:
        """Fit the families of continua to a library and to the published ones, and make the pool of mocks.

        Parameters
        ----------
        library : ContinuumLibrary
            The continua of nearby quasars, such as `shipped_library()`.
        mocks : int
            The number of mocks in the pool. The shipped model has one for every two spectra of a `draw`.
        seed : int
            The seed of those mocks.
        without_sdss : collection of int, optional
            The positions, from 0 to 25, of continua of Pâris et al. (2011) to leave out so that they can be scored.
            Their principal components are then left out too.

        Returns
        -------
        VariedSpectra
            Ready to `draw` from.
        """
        arguments.instance(library, "library", ContinuumLibrary)
        mocks = arguments.whole_number(mocks, "mocks", 1, MOST_SPECTRA)
        survey = mock_survey(min(mocks, MOST_NOISE_PATTERNS), seed, sky_lines=True)
        positions = np.atleast_1d(arguments.numbers(without_sdss, "without_sdss"))
        last = len(sdss_continua()) - 1
        left_out = [arguments.whole_number(position, "each of without_sdss", 0, last) for position in positions]
        real = RealContinua.gather(library, left_out)
        return cls(
            mocks=TrainingSet.from_mocks(survey),
            mock_continua=_mock_continua(mocks, stream(seed, "mock continua")),
            synthetic=SyntheticModel.fit(library),
            real=real,
            distant=Family.distant(real),
            nearby=Family.nearby(real),
        )

    def draw(self, n: int, seed: int) -> TrainingSet:
        """Draw training spectra: 47% survey-like, 25% HST-like, 20% mocks and 8% synthetic.

        Any may have a gap or a short red end. Those with broad absorption or a far wrong redshift are of the kind
        "troubled".

        Parameters
        ----------
        n : int
            The number of spectra. Each kind's share is rounded, and is at least two.
        seed : int
            The seed of every random draw.

        Returns
        -------
        TrainingSet
            Their red sides and their true continua.
        """
        n = arguments.whole_number(n, "n", 1, MOST_SPECTRA)
        seed = arguments.seed(seed)
        rng = stream(seed, "varied")
        sizes = {kind: max(round(n * share), FEWEST_OF_A_KIND) for kind, share in SHARES.items()}
        survey_noise = RedSides(
            flux=self.mocks.flux, ivar=self.mocks.ivar, z=self.mocks.z, settings=self.mocks.settings
        )
        rows = self.synthetic.spectra(sizes["synthetic"], survey_noise, seed)
        rows += self._in_survey(rng.choice(self.mock_continua, sizes["mock"]), rng, "mock", BLEMISHES["mock"])
        survey_like = self.distant.draw(sizes["survey-like"], rng)
        rows += self._in_survey(survey_like, rng, "survey-like", BLEMISHES["survey-like"])
        rows += self._hst_like(sizes["HST-like"], rng)
        inputs = [*rows.settings["inputs"], f"varied with {len(self.real.sdss)} SDSS continua and published components"]
        return replace(with_gaps(rows, rng), settings=rows.settings | {"inputs": inputs})

    def reference(self, n: int, seed: int = 0) -> RedSides:
        """Draw survey quasars of high S/N for `OutlierSearch`. They vary more than mocks do, as real ones do.

        Parameters
        ----------
        n : int
            The number of quasars.
        seed : int, default 0
            The seed of every random draw.

        Returns
        -------
        RedSides
            Their red sides, labelled as simulated.
        """
        n = arguments.whole_number(n, "n", 1, MOST_SPECTRA)
        seed = arguments.seed(seed)
        rng = stream(seed, "reference")
        drawn = self._in_survey(self.distant.draw(DRAWN_PER_REFERENCE * n, rng), rng)
        noisiest_first = np.argsort(np.median(drawn.ivar, axis=1))
        best = drawn[noisiest_first[-n:]]
        description = f"{n:,} varied survey quasars, with seed {seed}"
        settings = provenance(self.mocks.settings, self.synthetic.settings, {"inputs": [description]})
        return RedSides(flux=best.flux, ivar=best.ivar, z=best.z, settings=settings)

    def _in_survey(
        self, continua: Array, rng: np.random.Generator, kind: str = "survey-like", blemishes: Blemishes = SOUND
    ) -> TrainingSet:
        """With the noise of mocks, many of them observed for longer, since bright quasars matter most and are rare."""
        size = len(continua)
        like = rng.integers(len(self.mocks), size=size)
        ivar = np.hstack([self.mocks.ivar[like], self.mocks.far[like, 1]])
        is_even = rng.random(size) < EVEN_SHARE
        ivar[is_even] = ivar[is_even, : len(RED_WAVE)].mean(axis=1, keepdims=True) * BIN_WIDTHS
        log_depth = np.where(rng.random((size, 1)) < DEEPER_SHARE, rng.uniform(*DEEPER_LOG_FACTORS, (size, 1)), 0)
        tilt = rng.normal(0, NOISE_TILT, (size, 1)).astype(np.float32)
        ivar *= (10**log_depth).astype(np.float32) * np.exp(tilt * LOG_RED)
        return observed(continua, ivar, self.mocks.z[like], kind, blemishes, rng)

    def _hst_like(self, size: int, rng: np.random.Generator) -> TrainingSet:
        """Continua of the nearby family, each with the redshift and the pattern of noise of one of the library's."""
        like = rng.integers(len(self.synthetic.z), size=size)
        near = self.synthetic.ivar[like] * 10 ** rng.uniform(*HST_LOG_FACTORS, (size, 1))
        has_far = rng.random((size, 1)) < HST_FAR_SHARE
        far = has_far * near.mean(axis=1, keepdims=True) * BIN_WIDTHS[len(RED_WAVE) :]
        ivar = np.hstack([near, far], dtype=np.float32)
        continua = self.nearby.draw(size, rng)
        return observed(continua, ivar, self.synthetic.z[like], "HST-like", BLEMISHES["HST-like"], rng)


def _mock_continua(size: int, rng: np.random.Generator) -> Array:
    """The continua of mock quasars on `WIDE_WAVE`."""
    continua = np.empty((size, len(WIDE_WAVE)), np.float32)
    for row in range(size):
        quasar = draw_quasar(*draw_redshift_and_magnitude(rng, Z_RANGE), rng)
        continua[row] = quasar(WIDE_WAVE * (1 + quasar.z))
    return continua
