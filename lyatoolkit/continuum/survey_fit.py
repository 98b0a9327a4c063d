"""The continuum fit over a whole survey (Karaçaylı et al., eq. 3.2–3.4).

A forest's expected flux is `shape × mean continuum × mean flux × (a + b Λ)`. A fit finds the mean continuum
and each (a, b). With continua supplied as `shape`, only the mean flux can be left to find.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from ..constants import Array
from ..display import progress
from .stacks import VAR_LSS_PRIOR, Grid, MeanStack, VarianceStack

REST_STEP = 0.4  # Å
MEAN_FLUX_STEP = 4.0
VARIANCE_STEP = 120.0
FINEST_CONTINUUM = 2.0  # Å between spline knots, reached by large samples
FINEST_MEAN_FLUX = 100.0
MAX_ITERATIONS = 10
SPIKE = 50.0  # δ² over its variance beyond which a pixel is a cosmic ray, not the forest

Unknown = Literal["continuum", "mean flux", "nothing"]


@dataclass(frozen=True, eq=False)
class ForestPixels:
    """A batch of forests end to end; forest i is `starts[i]:starts[i + 1]`."""

    starts: Array
    wave: Array
    rest: Array
    flux: Array
    ivar: Array
    shape: Array


@dataclass(frozen=True, eq=False)
class SurveyFit:
    """The survey-wide curves, each on the centres of its grid."""

    unknown: Unknown
    rest_range: tuple[float, float]
    wave_range: tuple[float, float]
    mean_continuum: Array
    mean_flux: Array
    eta: Array
    var_lss: Array
    iterations: int = 0
    converged: bool = False

    @classmethod
    def start(cls, unknown: Unknown, rest_range: tuple[float, float], wave_range: tuple[float, float]) -> Self:
        rest, wave, variance = (np.ones(grid.size) for grid in _grids(rest_range, wave_range))
        return cls(unknown, rest_range, wave_range, rest, wave, variance, VAR_LSS_PRIOR[0] * variance)

    @property
    def grids(self) -> tuple[Grid, Grid, Grid]:
        """For the mean continuum, the mean flux, and the variances."""
        return _grids(self.rest_range, self.wave_range)

    def apply(self, pixels: ForestPixels) -> tuple[Array, Array, Array, Array]:
        """Each pixel's expected flux, δ, pipeline inverse variance of δ, and weight."""
        rest_grid, wave_grid, variance_grid = self.grids
        eta, var_lss = (np.interp(pixels.wave, variance_grid.centres, curve) for curve in (self.eta, self.var_lss))
        if self.unknown == "continuum":
            from .amplitudes import fit_lines

            template = pixels.shape * np.interp(pixels.rest, rest_grid.centres, self.mean_continuum)
            x = np.log(pixels.rest / self.rest_range[0]) / np.log(self.rest_range[1] / self.rest_range[0])
            expected = fit_lines(pixels.starts, x, pixels.flux, template, pixels.ivar / eta, var_lss)
        else:
            expected = pixels.shape * np.interp(pixels.wave, wave_grid.centres, self.mean_flux)

        # A forest whose continuum is not positive throughout has no δ at all.
        positive = np.repeat(np.logical_and.reduceat(expected > 0, pixels.starts[:-1]), np.diff(pixels.starts))
        good = positive & (pixels.ivar > 0)
        delta = np.divide(pixels.flux, expected, out=np.ones(len(good)), where=good) - 1
        ivar = np.where(good, pixels.ivar * expected**2, 0)
        return expected, delta, ivar, ivar / (eta + ivar * var_lss)


def fit_survey(batches: Iterable[ForestPixels], count: int, fit: SurveyFit) -> SurveyFit:
    """Alternate between each of `count` forests and the survey's curves until the curves stand still."""

    def rounds(fit: SurveyFit) -> Iterator[SurveyFit]:
        while not fit.converged and fit.iterations < MAX_ITERATIONS:
            yield (fit := improve(batches, count, fit))

    *_, last = progress(rounds(fit), "Fitting continua")
    return last


def improve(batches: Iterable[ForestPixels], count: int, fit: SurveyFit) -> SurveyFit:
    rest_grid, wave_grid, variance_grid = fit.grids
    in_rest_frame = fit.unknown == "continuum"
    means, variances = MeanStack(rest_grid if in_rest_frame else wave_grid), VarianceStack(variance_grid)
    for pixels in batches:
        _, delta, ivar, weight = fit.apply(pixels)
        squares = delta**2
        use = (ivar > 0) & (squares * ivar < SPIKE * (1 + ivar))
        means.add((pixels.rest if in_rest_frame else pixels.wave)[use], delta[use], weight[use])
        variances.add(pixels.wave[use], squares[use], 1 / ivar[use])
    if not means.weight.any():
        return replace(fit, converged=True)

    # A curve that a few forests could bend to their own absorption would take power out of them.
    freedom = round(1.5 * np.sqrt(count))
    mean_continuum, mean_flux = fit.mean_continuum, fit.mean_flux
    if in_rest_frame:
        mean_continuum = _level(means.corrected(mean_continuum, freedom, FINEST_CONTINUUM), rest_grid)
    elif fit.unknown == "mean flux":
        mean_flux = np.maximum(means.corrected(mean_flux, freedom // 2, FINEST_MEAN_FLUX), 1e-3)
    eta, var_lss = variances.fit()
    converged = (
        np.allclose(mean_continuum, fit.mean_continuum, 1e-3, 0)
        and np.allclose(mean_flux, fit.mean_flux, 1e-3, 0)
        and np.allclose([eta, var_lss], [fit.eta, fit.var_lss], 0.01, 1e-3)
    )
    return SurveyFit(
        fit.unknown,
        fit.rest_range,
        fit.wave_range,
        mean_continuum,
        mean_flux,
        eta,
        var_lss,
        fit.iterations + 1,
        converged,
    )


def _grids(rest_range: tuple[float, float], wave_range: tuple[float, float]) -> tuple[Grid, Grid, Grid]:
    return Grid(rest_range, REST_STEP), Grid(wave_range, MEAN_FLUX_STEP), Grid(wave_range, VARIANCE_STEP)


def _level(curve: Array, grid: Grid) -> Array:
    """Mean 1 and no slope: those two belong to each quasar's a and b."""
    x = np.log(grid.centres) - np.log(grid.centres).mean()
    return np.maximum((curve - x * (x @ curve) / (x @ x)) / curve.mean(), 1e-2)
