"""Masking forests whose deltas have been extracted already, by us or by another code."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from lyatoolkit.core.constants import Array
from lyatoolkit.core.errors import Unusable
from lyatoolkit.core.resample import ratio
from lyatoolkit.core.spectrum import Spectrum
from lyatoolkit.physics.absorbers import hcd_transmission

from .forest import Forest
from .masks import MAX_ABSORPTION, Masks
from .stacks import Grid, MeanStack
from .survey_fit import FINEST_MEAN_FLUX, FREEDOM, LOWEST_MEAN_FLUX

ABSORBERS = {"DLAs", "BALs"}
FEWEST_PIXELS = 3
MASKED_ALREADY = 0.2  # the share of a damped absorber's core that is left, below which it was dealt with before


def masked_forest(forest: Forest, masks: Masks, refit: bool, had_dlas: bool) -> tuple[Forest, list[str]]:
    """The forest without what is masked, and the names of the masks that had anything for it.

    With `refit`, its continuum was fitted to the absorbers that are now gone, so its level and slope are fitted again.
    `had_dlas` says that damped absorbers were masked when it was extracted.
    """
    if np.count_nonzero(forest.ivar) < FEWEST_PIXELS:
        raise Unusable("hardly a pixel is left")
    position = {"ra": forest.ra, "dec": forest.dec} if forest.ra or forest.dec else {}
    spectrum = Spectrum(forest.wave, 1 + forest.delta, forest.ivar, forest.z, forest.id, meta=position)
    good = masks.apply(spectrum)[1] > 0
    if good.sum() < FEWEST_PIXELS:
        raise Unusable("hardly a pixel is left")

    used = masks.used_on(spectrum)
    factor = _wings(spectrum, masks, had_dlas) if masks.correct_wings else np.ones(len(good))
    if refit and ABSORBERS & set(used) and np.any(good != spectrum.good):
        factor = factor * _line_through(forest.wave, spectrum.flux / factor, good * forest.weight * factor**2)
    return _divided(forest, factor, good), used


def mean_flux_change(batches: Iterable[list[Forest]], count: int, grid: Grid) -> Array:
    """The factor on a mean flux that was measured with the absorbers in, at each centre of its `grid`."""
    stack = MeanStack(grid)
    for forests in batches:
        for forest in forests:
            stack.add(forest.wave, np.array([forest.delta, forest.ivar, forest.weight]))
    freedom = round(FREEDOM * np.sqrt(count)) // 2
    return np.maximum(stack.corrected(np.ones(grid.size), freedom, FINEST_MEAN_FLUX), LOWEST_MEAN_FLUX)


def with_mean_flux_change(forest: Forest, change: Array, grid: Grid) -> Forest:
    """The forest for a mean flux that is higher by the factors `change`."""
    return _divided(forest, grid.interpolate(change, forest.wave), forest.ivar > 0)


def _wings(spectrum: Spectrum, masks: Masks, had_dlas: bool) -> Array:
    """The transmission of the damped absorbers. One whose core is gone has had its wings divided out before."""
    passed = np.ones(len(spectrum.wave))
    # picca leaves masked rows out, so a core's width is taken from a grid without gaps.
    whole_grid = np.arange(spectrum.wave[0], spectrum.wave[-1], np.diff(spectrum.wave).min())
    for z, log_column in masks._dlas_of(spectrum):
        own = hcd_transmission(spectrum.wave, z, log_column)
        core = np.sum(hcd_transmission(whole_grid, z, log_column) < 1 - MAX_ABSORPTION)
        left = np.sum(spectrum.good & (own < 1 - MAX_ABSORPTION))
        is_new = left >= MASKED_ALREADY * core if core else not had_dlas  # a core outside the forest tells nothing
        if is_new:
            passed *= own
    return np.maximum(passed, 1 - MAX_ABSORPTION)


def _line_through(wave: Array, values: Array, weight: Array) -> Array:
    """The best straight line in ln λ."""
    x = np.log(wave / wave.mean())
    line = np.polyval(np.polyfit(x, values, 1, w=np.sqrt(weight)), x)
    if line[weight > 0].min() <= 0:
        raise Unusable("the fitted continuum is not positive")
    return np.where(line > 0, line, 1)


def _divided(forest: Forest, factor: Array, good: Array) -> Forest:
    """The forest for an expected flux that is `factor` times as high, on the `good` pixels alone."""
    ivar = good * forest.ivar * factor**2
    own_variance = np.maximum(ratio(1, forest.weight) - ratio(1, forest.ivar), 0)
    halves = forest.halves
    if halves is not None:
        halves = good * np.stack([(1 + halves[:, 0]) / factor - 1, halves[:, 1] * factor**2], axis=1)
    has_plain_weights = np.all(forest.weight[good] == 1)
    return replace(
        forest,
        delta=good * ((1 + forest.delta) / factor - 1),
        ivar=ivar,
        weight=good * forest.weight if has_plain_weights or np.all(factor == 1) else ivar / (1 + ivar * own_variance),
        continuum=None if forest.continuum is None else forest.continuum * factor,
        difference=None if forest.difference is None else good * forest.difference / factor,
        halves=halves,
    )
