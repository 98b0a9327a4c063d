"""The continuum fit over a whole survey (Karaçaylı et al., eq. 3.2–3.4).

A forest's expected flux is `shape × mean continuum × mean flux × (a + b Λ)`, where Λ runs with ln λ across the rest
range. A fit finds the mean continuum and each (a, b). With continua supplied as `shape`, only the mean flux can be left
to find. Either way it finds η and σ²_LSS in var(δ) = η × the pipeline's variance + σ²_LSS, which weights the pixels.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from lyatoolkit.core.constants import Array
from lyatoolkit.core.display import progress

from .stacks import PRIOR, Grid, MeanStack, VarianceStack

REST_STEP, MEAN_FLUX_STEP, VARIANCE_STEP = 0.4, 4.0, 120.0  # Å
FINEST_CONTINUUM, FINEST_MEAN_FLUX = 2.0, 100.0  # Å between spline knots, reached by large samples
# A spline has at most so many terms times √forests. If a few could bend it to their absorption, it would take power.
FREEDOM = 1.5
LOWEST_CONTINUUM, LOWEST_MEAN_FLUX = 1e-2, 1e-3  # since the flux is divided by them

MAX_ITERATIONS = 10
SETTLED_CURVE = 1e-3  # the share by which a mean curve may still move
# A variance may still move by a share of its error, or by a share of itself and a little more.
SETTLED_ERRORS, SETTLED_SHARE, SETTLED_FLOOR = 0.3, 0.01, 1e-3

Unknown = Literal["continuum", "mean flux", "nothing"]


@dataclass(frozen=True, eq=False)
class ForestPixels:
    """The pixels of a batch of forests, end to end. Forest i is `starts[i]:starts[i + 1]` of each other array."""

    starts: Array
    z: Array  # of each forest's quasar
    wave: Array  # observed Å
    flux: Array
    ivar: Array
    shape: Array  # the part of the expected flux that is known beforehand

    @cached_property
    def rest(self) -> Array:
        """The wavelengths in Å in each quasar's frame."""
        return self.wave / np.repeat(1 + self.z, np.diff(self.starts))

    def only(self, forests: Sequence[int]) -> "ForestPixels":
        """Those of some of the forests."""
        if list(forests) == list(range(len(self.z))):
            return self
        own = np.concatenate([np.arange(*self.starts[forest : forest + 2]) for forest in forests])
        starts = np.append(0, np.cumsum(np.diff(self.starts)[forests]))
        return ForestPixels(starts, self.z[forests], self.wave[own], self.flux[own], self.ivar[own], self.shape[own])


class Grids(NamedTuple):
    """The grid of the mean continuum in rest Å, and those of the mean flux and of the variances in observed Å."""

    continuum: Grid
    mean_flux: Grid
    variance: Grid

    @classmethod
    def over(cls, rest_range: tuple[float, float], wave_range: tuple[float, float]) -> Self:
        return cls(Grid(rest_range, REST_STEP), Grid(wave_range, MEAN_FLUX_STEP), Grid(wave_range, VARIANCE_STEP))


@dataclass(frozen=True, eq=False)
class SurveyFit:
    """The survey-wide curves, each on the centres of one of the `grids`.

    `unknown` says which mean curve is fitted; the other stays 1. `variances` and their errors have a row for η and a
    row for σ²_LSS. With `constant_weights`, all good pixels count alike.
    """

    unknown: Unknown
    rest_range: tuple[float, float]
    wave_range: tuple[float, float]
    mean_continuum: Array
    mean_flux: Array
    variances: Array
    variance_errors: Array
    constant_weights: bool = False
    iterations: int = 0
    converged: bool = False

    @classmethod
    def start(
        cls, unknown: Unknown, rest_range: tuple[float, float], wave_range: tuple[float, float], constant_weights: bool
    ) -> Self:
        """The first guess: flat curves, and the prior's variances."""
        grids = Grids.over(rest_range, wave_range)
        return cls(
            unknown=unknown,
            rest_range=rest_range,
            wave_range=wave_range,
            mean_continuum=np.ones(grids.continuum.size),
            mean_flux=np.ones(grids.mean_flux.size),
            variances=np.outer(PRIOR, np.ones(grids.variance.size)),
            variance_errors=np.full((2, grids.variance.size), np.nan),
            constant_weights=constant_weights,
        )

    @property
    def eta(self) -> Array:
        """η, the true variance of the noise over the pipeline's."""
        return self.variances[0]

    @property
    def var_lss(self) -> Array:
        """σ²_LSS, the forest's own variance of δ in a pixel."""
        return self.variances[1]

    @cached_property
    def grids(self) -> Grids:
        return Grids.over(self.rest_range, self.wave_range)

    def apply(self, pixels: ForestPixels) -> tuple[Array, Array]:
        """Each pixel's expected flux, and rows of δ, its pipeline inverse variance, and its weight."""
        from ._kernels import WEIGHT, fluctuations

        eta = self.grids.variance.interpolate(self.eta, pixels.wave)
        var_lss = self.grids.variance.interpolate(self.var_lss, pixels.wave)
        if self.unknown == "continuum":
            expected = self._fitted_continua(pixels, eta, var_lss)
        else:
            expected = pixels.shape * self.grids.mean_flux.interpolate(self.mean_flux, pixels.wave)
        rows = fluctuations(pixels.starts, pixels.flux, pixels.ivar, expected, eta, var_lss)
        if self.constant_weights:
            rows[WEIGHT] = np.sign(rows[WEIGHT])  # 1, or 0 where masked
        return expected, rows

    def _fitted_continua(self, pixels: ForestPixels, eta: Array, var_lss: Array) -> Array:
        """The expected flux, with each forest's own a and b."""
        from ._kernels import fit_lines

        template = pixels.shape * self.grids.continuum.interpolate(self.mean_continuum, pixels.rest)
        if self.constant_weights:
            ivar = np.sign(pixels.ivar)
            var_lss = np.zeros_like(var_lss)
        else:
            ivar = pixels.ivar / eta
        low, high = self.rest_range
        x = np.log(pixels.rest / low) / np.log(high / low)  # Λ
        return fit_lines(pixels.starts, x, pixels.flux, template, ivar, var_lss)


def fit_survey(batches: Iterable[ForestPixels], count: int, fit: SurveyFit) -> SurveyFit:
    """Improve a first `fit` to `batches`, which hold `count` forests, until its curves stand still."""
    *_, last = progress(_iterations(batches, count, fit), "Fitting continua")
    return last


def _iterations(batches: Iterable[ForestPixels], count: int, fit: SurveyFit) -> Iterator[SurveyFit]:
    """Each better fit. A progress bar that was broken off instead would stay on the screen, in red."""
    for _ in range(MAX_ITERATIONS):
        fit = improve(batches, count, fit)
        yield fit
        if fit.converged:
            return


def improve(batches: Iterable[ForestPixels], count: int, fit: SurveyFit) -> SurveyFit:
    """One iteration: find every forest's δ with the present curves, stack them, and correct the curves."""
    grids = fit.grids
    in_rest_frame = fit.unknown == "continuum"
    mean_stack = MeanStack(grids.continuum if in_rest_frame else grids.mean_flux)
    variance_stack = VarianceStack(grids.variance)
    for pixels in batches:
        _, rows = fit.apply(pixels)
        mean_stack.add(pixels.rest if in_rest_frame else pixels.wave, rows)
        variance_stack.add(pixels.starts, pixels.wave, rows)
    if not mean_stack.weight.any():
        return replace(fit, converged=True)

    variances, errors = variance_stack.fit()
    new = replace(fit, variances=variances, variance_errors=errors, iterations=fit.iterations + 1)
    freedom = round(FREEDOM * np.sqrt(count))
    if fit.unknown == "continuum":
        curve = mean_stack.corrected(fit.mean_continuum, freedom, FINEST_CONTINUUM)
        new = replace(new, mean_continuum=np.maximum(_levelled(curve, grids.continuum), LOWEST_CONTINUUM))
    elif fit.unknown == "mean flux":
        curve = mean_stack.corrected(fit.mean_flux, freedom // 2, FINEST_MEAN_FLUX)
        new = replace(new, mean_flux=np.maximum(curve, LOWEST_MEAN_FLUX))
    return replace(new, converged=_has_settled(new, fit))


def _levelled(curve: Array, grid: Grid) -> Array:
    """The curve with a mean of 1 and no slope in ln λ, since those two belong to each quasar's a and b."""
    x = np.log(grid.centres) - np.log(grid.centres).mean()
    tilt = x * (x @ curve) / (x @ x)
    return (curve - tilt) / curve.mean()


def _has_settled(new: SurveyFit, old: SurveyFit) -> bool:
    # A variance with an error of NaN only follows its neighbours, and its limit of NaN is never exceeded.
    limits = np.maximum(SETTLED_SHARE * new.variances + SETTLED_FLOOR, SETTLED_ERRORS * new.variance_errors)
    return (
        np.allclose(new.mean_continuum, old.mean_continuum, rtol=SETTLED_CURVE, atol=0)
        and np.allclose(new.mean_flux, old.mean_flux, rtol=SETTLED_CURVE, atol=0)
        and not np.any(np.abs(new.variances - old.variances) > limits)
    )
