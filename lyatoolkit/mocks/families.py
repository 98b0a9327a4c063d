"""Gaussian families of ln continuum, for nearby and for distant quasars.

A few dozen real continua, used as they are, would be recognised one by one. So they give only a mean and a
covariance, and smooth random wiggles stand for what so few cannot show.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from lyatoolkit.continuum.restframe import WIDE_WAVE
from lyatoolkit.core.constants import ONE_SIGMA, Array

from .real_continua import LOG_WAVE, RealContinua, Source, blend


class Wiggles(NamedTuple):
    """Random bumps of one correlation `length` in Å, and the rms that they give ln continuum in each region."""

    length: float
    in_forest: float
    on_lines: float
    elsewhere: float


class Score(NamedTuple):
    """How well forests are predicted: the mean error in ln continuum, and the share of pixels within 1σ."""

    error: float
    coverage: float


WIGGLES = (
    Wiggles(length=80.0, in_forest=0.04, on_lines=0.015, elsewhere=0.015),
    Wiggles(length=15.0, in_forest=0.015, on_lines=0.06, elsewhere=0.02),
    Wiggles(length=4.0, in_forest=0.004, on_lines=0.05, elsewhere=0.008),
)
STRONG_LINES = {1222: 1.0, 1400: 0.5, 1549: 1.0, 1900: 0.6}  # Å, and weights: Lyα with N V, Si IV, C IV and C III]
STRONG_LINE_SIGMA = 18  # Å
CURVATURE = 0.02  # scatter of a calibration error that no power law takes up, at 1040 Å
FOREST_SHARE = np.interp(WIDE_WAVE, [1160, 1216], [1, 0])  # how far each pixel counts as forest

# The share of each source in the distant family. The SDSS continua have the rest.
HST_SHARE = 0.12
COS_SHARE = 0.08
EBOSS_SHARE = 0.25
SDSS_COMPONENTS_SHARE = 0.35

# The values that are tried for each parameter of the nearby family. The last are tried for the distant one too.
PUBLISHED_SHARES = (0.0, 0.1, 0.22)  # of each of the three published sources
TILTS = (0.0, 0.1, 0.3)
LINKS = (0.2, 0.4, 0.6, 0.8, 1.0)
FOREST_WIGGLES = (0.1, 0.25, 0.5, 0.75, 1.0, 1.5)
# They are scored on every fifth pixel, each with a little noise.
SCORED = slice(None, None, 5)
PIXEL_NOISE = 0.005
SCORED_FOREST = WIDE_WAVE[SCORED] <= 1200
SCORED_RED = WIDE_WAVE[SCORED] > 1218


@dataclass(frozen=True, eq=False)
class Family:
    """The continua of some real quasars, blended with other sources and widened."""

    logs: Array  # ln continuum of each of its own quasars
    others: tuple[tuple[float, Source], ...]  # with the share of each
    tilt: float = 0.65  # the scatter of an extra power-law index, from dust and calibration
    link: float = 1.0  # how much of the sources' tie between forest and red side to believe, since some is chance
    forest_wiggles: float = 1.0  # a factor on the wiggles in the forest

    @classmethod
    def nearby(cls, real: RealContinua) -> "Family":
        """The family under which each of the COS forests is best predicted from the other quasars."""
        published = (real.hst_components, real.eboss_components, real.sdss_components or Source.of(real.sdss))

        def family(share: float, tilt: float, link: float) -> "Family":
            return cls(real.cos, tuple((share, source) for source in published), tilt=tilt, link=link)

        choices = np.array(list(product(PUBLISHED_SHARES, TILTS, LINKS)))
        errors = np.array([family(*choice).leave_one_out(real.cos_covered).error for choice in choices])
        # So few quasars pick the very best by chance, so all that do nearly as well have a say.
        likelihood = (errors.min() / errors) ** len(real.cos)
        return family(*np.average(choices, axis=0, weights=likelihood))._with_honest_wiggles(real.cos_covered)

    @classmethod
    def distant(cls, real: RealContinua) -> Self:
        """A family as wide as all the sources together."""
        others = (
            (HST_SHARE, real.hst_components),
            (COS_SHARE, Source.of(real.cos)),
            (EBOSS_SHARE, real.eboss_components),
        )
        family = cls(real.sdss, others)._with_honest_wiggles(np.ones(real.sdss.shape, bool))
        if real.sdss_components is None:
            return family
        # The components hold those same quasars, so they are added only after the trial.
        return replace(family, others=(*others, (SDSS_COMPONENTS_SHARE, real.sdss_components)))

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """`size` random continua on `WIDE_WAVE`, in single precision."""
        mean, variety = self._gaussian
        tilts, *scales = self._wiggles
        logs = mean.astype(np.float32) + _draw(variety, size, rng) + _draw(tilts, size, rng)
        for modes in scales:
            # Each has a strength of its own, or a smooth red side would promise a predictable forest.
            strength = rng.lognormal(-0.25, sigma=0.5, size=(size, 1)).astype(np.float32)  # its mean square is 1
            logs += strength * _draw(modes, size, rng)
        return np.exp(logs)

    def leave_one_out(self, covered: Array) -> Score:
        """Predict each of its own forests from the red side and the other quasars. `covered` marks what is known."""
        wiggles = self._wiggle_covariance()
        scores = []
        for row, seen in enumerate(covered[:, SCORED]):
            if (seen & SCORED_FOREST).any():
                others = replace(self, logs=np.delete(self.logs, row, axis=0))
                errors, variance = others._forest_errors(self.logs[row], seen, wiggles)
                scores.append((np.abs(errors).mean(), np.mean(errors**2 < variance)))
        return Score(*np.mean(scores, axis=0).tolist())

    def forest_errors(self, logs: Array) -> Array:
        """For rows of ln continuum, this family's likeliest forest given the red side, less the true one."""
        return self._forest_errors(logs, np.ones(len(SCORED_RED), bool), self._wiggle_covariance())[0]

    def _with_honest_wiggles(self, covered: Array) -> Self:
        """The forest's own wiggles change no prediction, only its error bar. So they are chosen to make that right."""
        candidates = [replace(self, forest_wiggles=factor) for factor in FOREST_WIGGLES]
        return min(candidates, key=lambda family: abs(family.leave_one_out(covered).coverage - ONE_SIGMA))

    @cached_property
    def _gaussian(self) -> Source:
        own_share = 1 - sum(share for share, _ in self.others)
        mean, modes = blend([(own_share, Source.of(self.logs)), *self.others])
        if self.link == 1:
            return Source(mean, modes)
        # Each mode is split in two, which keeps the variance: one part spans both sides, and one the forest alone.
        tied = 1 - FOREST_SHARE * (1 - self.link)
        return Source(mean, np.vstack([tied * modes, np.sqrt(1 - tied**2) * modes]))

    @cached_property
    def _wiggles(self) -> list[Array]:
        """The modes of what no sample this small shows: a block for tilt and curvature, and one for each scale."""
        near_lines = np.zeros(len(WIDE_WAVE))
        for centre, weight in STRONG_LINES.items():
            near_lines += weight * np.exp(-0.5 * ((WIDE_WAVE - centre) / STRONG_LINE_SIGMA) ** 2)
        blocks = [np.array([self.tilt * LOG_WAVE, CURVATURE * (LOG_WAVE / LOG_WAVE[0]) ** 2])]
        for wiggles in WIGGLES:
            red_rms = np.maximum(wiggles.on_lines * near_lines, wiggles.elsewhere)
            forest_rms = self.forest_wiggles * wiggles.in_forest
            blocks.append(_bumps(wiggles.length) * (red_rms + FOREST_SHARE * (forest_rms - red_rms)))
        return blocks

    def _wiggle_covariance(self) -> Array:
        wiggles = np.vstack(self._wiggles)[:, SCORED]
        return wiggles.T @ wiggles + PIXEL_NOISE**2 * np.eye(wiggles.shape[1]) + 1  # the 1 leaves the level free

    def _forest_errors(self, logs: Array, seen: Array, wiggles: Array) -> tuple[Array, Array]:
        """The errors of the Gaussian prediction at the `seen` pixels of the forest, and the variance that it claims."""
        red, forest = seen & SCORED_RED, seen & SCORED_FOREST
        mean, variety = self._gaussian
        covariance = variety[:, SCORED].T @ variety[:, SCORED] + wiggles
        offsets = (logs - mean)[..., SCORED]
        gain = np.linalg.solve(covariance[np.ix_(red, red)], covariance[np.ix_(red, forest)])
        variance = covariance.diagonal()[forest] - np.sum(gain * covariance[np.ix_(red, forest)], axis=0)
        return offsets[..., red] @ gain - offsets[..., forest], variance


def _draw(modes: Array, size: int, rng: np.random.Generator) -> Array:
    return rng.standard_normal((size, len(modes)), np.float32) @ modes.astype(np.float32)


@cache
def _bumps(length: float) -> Array:
    """Modes of unit variance: Gaussian bumps, `length` Å wide and as far apart, all along the grid."""
    centres = np.arange(1000, 2050, length)[:, None]
    bumps = np.exp(-(((WIDE_WAVE - centres) / length) ** 2))
    return np.where(bumps > 1e-9, bumps / np.linalg.norm(bumps, axis=0), 0)  # tinier ones only slow the products
