"""The search of one spectrum. It fits the continuum and slides Voigt profiles along the forest in turn."""

from functools import cache
from typing import NamedTuple

import numpy as np

from lyatoolkit.core.constants import C_KMS, LYA, Array
from lyatoolkit.core.errors import Unusable
from lyatoolkit.core.resample import ratio, rebin
from lyatoolkit.core.spectrum import Spectrum
from lyatoolkit.deltas.masks import Masks
from lyatoolkit.physics.absorbers import LOG_COLUMN_RANGE, incidence, log_column_density

from . import model
from .model import BIN, EDGES, LEVELS, LOG_COLUMNS, PASSED, PLACES, REST, SCANNED, SEARCHED

FEWEST_BINS = 15  # of the forest
LEAST_SIGNIFICANCE = 5  # σ, of all the flux together
MOST_ABSORBERS = 5
REFINEMENTS = 3
HOPELESS = -2.0  # ln odds, below which a candidate is not refined
COLUMN_FREEDOM = 0.5  # in log₁₀ N
BLACK = 0.05  # of the light; where another absorber passes less, a bin says nothing
LOWEST_CONTINUUM = 0.15  # of the mean one

CONTINUUM_SCATTER = 0.08  # what the fitted continuum may miss in a bin
ZERO_SCATTER = 0.025  # of the continuum: the error of the sky's subtraction, which matters in a black core
INDEPENDENT_SHARE = 0.85  # of the bins, since neighbours in the forest go together
COLUMN_FLOOR = 0.08  # of the error in log₁₀ N, which the continuum leaves
NEIGHBOURHOOD = 12  # half bins to each side of the best place, which count as the same absorber


class Absorber(NamedTuple):
    """One absorber. `log_odds` is that it is there, and `gain` how much it raises the ln likelihood."""

    place: float  # rest Å
    log_column: float
    log_column_error: float
    log_odds: float
    gain: float


class Likelihoods(NamedTuple):
    """For one continuum: the ln probability of it and the data with no new absorber, and what one would add."""

    without: float
    gains: Array  # for each of PASSED in each bin


class Search:
    """One spectrum in the model's bins, in units of its own mean continuum."""

    def __init__(self, spectrum: Spectrum, masks: Masks) -> None:
        self.z = spectrum.redshift
        flux, ivar = _binned(spectrum, masks)
        self.mean_flux, self.forest_variance, self.chances = model.forest_statistics(self.z)
        expected = model.continuum_basis()[0] * self.mean_flux
        weight = np.minimum(ivar, np.median(ivar[ivar > 0]))
        if weight @ flux < LEAST_SIGNIFICANCE * np.sqrt(np.sum(ratio(weight**2, ivar))):
            raise Unusable("no significant flux")
        level = (weight @ flux) / (weight @ expected)
        self.flux, self.ivar = flux / level, ivar * level**2

        z = PLACES * (1 + self.z) / LYA - 1
        seen = np.flatnonzero(ivar)[[0, -1]]
        allowed = (max(SEARCHED[0], EDGES[seen[0]]) <= PLACES) & (min(SEARCHED[1], EDGES[seen[1]]) >= PLACES)
        chance_of_place = incidence(np.maximum(z, 1)) * (1 + z) * BIN / 2 / C_KMS
        self.log_prior = np.where(allowed, np.log(chance_of_place), -np.inf) + _log_chance_of_column()[:, None]

    def absorbers(self, least_log_odds: float) -> list[Absorber]:
        """The likeliest absorber, then the likeliest besides it, and so on while the odds are that good."""
        found: list[Absorber] = []
        for _ in range(MOST_ABSORBERS):
            candidate = self._refined(found, guess=None)
            if candidate.log_odds < least_log_odds:
                break
            found.append(candidate)
        if len(found) > 1:  # the first were fitted before the others were known
            for number, absorber in enumerate(found):
                found[number] = self._refined(found[:number] + found[number + 1 :], guess=absorber)
        return sorted(absorber for absorber in found if absorber.log_odds >= least_log_odds)

    def _refined(self, others: list[Absorber], guess: Absorber | None) -> Absorber:
        """The likeliest absorber besides the `others`, fitted in turn with the continuum."""
        passed = _transmission(others)
        plain = self._likelihoods(passed, self._continuum(passed, _transmission([])))
        best = guess or self._best(plain.gains, cost=0.0)
        for _ in range(REFINEMENTS):
            if best.log_odds < HOPELESS:
                break
            raised = self._likelihoods(passed, self._continuum(passed, _transmission([best])))
            # A continuum that was raised for the absorber makes the forest without it look worse than it is.
            best = self._best(raised.gains, cost=max(plain.without - raised.without, 0))
        return best

    def _likelihoods(self, passed: Array, amounts: Array) -> Likelihoods:
        """For those `amounts` of the continuum's modes, behind other absorbers that have `passed` so much light."""
        from ._kernels import log_likelihoods

        mean, modes = model.continuum_basis()
        continuum = np.maximum(mean + amounts @ modes, LOWEST_CONTINUUM * mean)[SCANNED]
        ivar = self.ivar[SCANNED] * (passed[SCANNED] > BLACK)
        behind = continuum * np.maximum(passed[SCANNED], BLACK)
        variance = ratio(1 + ivar * (ZERO_SCATTER * continuum) ** 2, ivar * behind**2)
        table = log_likelihoods(self.flux[SCANNED] / behind, variance, self.chances, LEVELS, PASSED, CONTINUUM_SCATTER)
        of_data = INDEPENDENT_SHARE * np.sum(table[-1] - np.log(behind), where=ivar > 0)
        return Likelihoods(without=float(of_data - amounts @ amounts / 2), gains=table - table[-1])

    def _best(self, gains: Array, cost: float) -> Absorber:
        """The likeliest absorber, with the mean place and column density of those near it."""
        from ._kernels import slide

        by_half = slide(gains, model.profile_rows()).reshape(len(LOG_COLUMNS), 2, -1)
        gain = INDEPENDENT_SHARE * by_half.swapaxes(1, 2).reshape(len(LOG_COLUMNS), -1) - cost
        log_odds = gain + self.log_prior
        best = np.unravel_index(log_odds.argmax(), log_odds.shape)
        nearby = slice(max(best[1] - NEIGHBOURHOOD, 0), best[1] + NEIGHBOURHOOD + 1)
        odds = np.exp(log_odds[:, nearby] - log_odds[best])
        by_column = odds.sum(axis=1) / odds.sum()
        log_column = by_column @ LOG_COLUMNS
        return Absorber(
            place=float(odds.sum(axis=0) @ PLACES[nearby] / odds.sum()),
            log_column=float(log_column),
            log_column_error=float(np.sqrt(by_column @ (LOG_COLUMNS - log_column) ** 2 + COLUMN_FLOOR**2)),
            log_odds=float(log_odds[best] + np.log(odds.sum())),
            gain=float(gain[best]),
        )

    def _continuum(self, by_others: Array, by_guess: Array) -> Array:
        """The likeliest amounts of its modes, if the other absorbers and the guess pass those shares of the light."""
        from scipy.special import xlogy

        mean, modes = model.continuum_basis()
        passed = by_others * by_guess
        expected = mean * passed * self.mean_flux
        # The guess's column density is left free too, or the continuum would sag into its wings and keep it low.
        deeper = COLUMN_FREEDOM * np.log(10) * mean * by_others * self.mean_flux * xlogy(by_guess, by_guess)
        changes = np.vstack([modes * (passed * self.mean_flux), deeper])

        scatter = (mean * passed) ** 2 * (self.forest_variance / INDEPENDENT_SHARE + CONTINUUM_SCATTER**2)
        weighted = changes * (self.ivar / (1 + self.ivar * (scatter + (ZERO_SCATTER * mean) ** 2)))
        precision = weighted @ changes.T + np.eye(len(changes))
        return np.linalg.solve(precision, weighted @ (self.flux - expected))[:-1]


def _binned(spectrum: Spectrum, masks: Masks) -> tuple[Array, Array]:
    edges = EDGES * (1 + spectrum.redshift)
    pixels = spectrum.span(0.999 * edges[0], 1.001 * edges[-1])
    flux, ivar = masks.apply(spectrum, pixels)
    if len(flux) > 1:
        flux, ivar = rebin(spectrum.wave[pixels], flux, ivar, edges)
        if np.count_nonzero(ivar[SEARCHED[1] > REST]) >= FEWEST_BINS:
            return flux, ivar
    raise Unusable("too little forest")


def _transmission(absorbers: list[Absorber]) -> Array:
    passed = np.ones(len(REST))
    for absorber in absorbers:
        passed *= model.transmission(absorber.place, absorber.log_column)
    return passed


@cache
def _log_chance_of_column() -> Array:
    """For each of `LOG_COLUMNS`, as a share of the absorbers that `incidence` counts."""
    per_log_column = 10 ** (LOG_COLUMNS + log_column_density(LOG_COLUMNS))
    return np.log(per_log_column / per_log_column[LOG_COLUMN_RANGE[0] <= LOG_COLUMNS].sum())
