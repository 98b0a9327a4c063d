"""What a validation set shows of a network's errors, and of the red sides that it can be trusted on."""

from dataclasses import asdict, dataclass, replace
from typing import Self

import numpy as np

from lyatoolkit.continuum.restframe import RED_WAVE, REST_WAVE, on_red_grid, red_snr
from lyatoolkit.core.constants import ONE_SIGMA, Array
from lyatoolkit.core.resample import ratio

from .training_set import TROUBLED, TrainingSet

SNR_BINS = 8
MODES = 24
LARGEST_PULL = 3  # so that a few failures do not shape the modes
MISFIT_FROM = 1225  # rest Å, clear of the absorption at the peak of Lyα
MISFIT_BIN = 12  # pixels; wider than metal lines, narrower than broad absorption
MISFIT_FLOOR = 0.03  # how closely a real quasar can be expected to follow any smooth model
FALSE_ALARMS = 0.002
CAPPED_MARGIN = 1.5  # keeps false alarms near that rate when errors are capped

C_IV = 1549.0  # Å
AROUND_C_IV = np.abs(REST_WAVE - C_IV) < 50
FARTHEST_C_IV = 14  # Å, or 2,700 km/s; a line that peaks farther away means a wrong redshift
FAINTEST_C_IV = 1.2  # its peak over the ends of that range; a fainter one tells nothing

WHOLLY_LOST = 3  # times the limit, from which a prediction is the typical continuum alone
LOST_ERROR = 2  # the error is then this many times the spread of all continua
WILDEST = 4  # spreads from the typical continuum
LEAST_SPREAD = 0.1
LEVEL_RANGE = (RED_WAVE > 1265) & (RED_WAVE < 1380)
LEVEL_LIMITS = (0.5, 3)  # of the flux around 1280 Å, which a trough may have lowered


@dataclass(frozen=True, eq=False)
class Calibration:
    """How large a network's errors are, how they go together, and how badly a red side may fit.

    Without the last three fields a model never falls back on the typical continuum. Those of version 0.1.0 lack them,
    and so does the paper's network, which stays as the paper has it.
    """

    snr: Array
    scatter: Array  # the 68% fractional error of each pixel, at each of those S/N
    modes: Array  # modes.T @ modes is the correlation between the pixels' errors
    misfit_limit: float
    lost_limit: float | None = None  # the same for the median bin, which a few troughs do not move
    typical: Array | None = None  # the median continuum
    spread: Array | None = None  # the scatter of ln continuum about it

    @classmethod
    def measure(cls, validation: TrainingSet, continua: Array, errors: Array | None) -> Self:
        """From the `continua` that a network predicts for that set, and its own fractional `errors` if it has any."""
        snr = red_snr(validation.ivar)
        residuals = continua / validation.continuum - 1
        bins = np.array_split(np.argsort(snr), min(SNR_BINS, len(snr)))
        levels = np.array([np.median(snr[rows]) for rows in bins])
        scatter = np.array([np.quantile(np.abs(residuals[rows]), ONE_SIGMA, axis=0) for rows in bins], np.float32)
        usual = scatter[_nearest_level(levels, validation.ivar)]
        bars = usual if errors is None else errors

        is_sound = (validation.kind != TROUBLED) | np.all(validation.kind == TROUBLED)
        mean_misfit, _ = misfits(validation.flux, validation.ivar, continua, bars)
        misfit_limit = float(np.quantile(mean_misfit[is_sound], 1 - FALSE_ALARMS))
        plain = cls(snr=levels, scatter=scatter, modes=_modes(residuals / bars), misfit_limit=misfit_limit)
        if errors is None:
            return plain
        _, median_misfit = misfits(validation.flux, validation.ivar, continua, np.minimum(errors, usual))
        return replace(
            plain,
            lost_limit=float(CAPPED_MARGIN * np.quantile(median_misfit, 1 - FALSE_ALARMS)),
            typical=np.median(validation.continuum, axis=0).astype(np.float32),
            spread=np.maximum(np.log(validation.continuum).std(axis=0), LEAST_SPREAD).astype(np.float32),
        )

    @classmethod
    def from_parts(cls, parts: dict[str, Array]) -> Self:
        """The calibration among the parts of a model's file."""
        return cls(
            snr=parts["snr"],
            scatter=parts["scatter"],
            modes=parts["modes"],
            misfit_limit=float(parts["misfit_limit"][0]),
            lost_limit=float(parts["lost_limit"][0]) if "lost_limit" in parts else None,
            typical=parts.get("typical"),
            spread=parts.get("spread"),
        )

    def parts(self) -> dict[str, Array]:
        """Its arrays, for a file."""
        return {name: np.atleast_1d(values) for name, values in asdict(self).items() if values is not None}

    def usual_errors(self, ivar: Array) -> Array:
        """For each red side, the fractional errors of the validation spectra that are nearest to it in S/N."""
        return self.scatter[_nearest_level(self.snr, ivar)]

    def reviewed(self, flux: Array, ivar: Array, continua: Array, errors: Array) -> tuple[Array, Array, Array]:
        """The continua and errors to report for a network's own, and whether each red side is unusual.

        Where a prediction does not fit its own red side, it gives way to the typical continuum and a wide error.
        """
        # A network that is lost widens its errors, which must not excuse the misfit.
        mean_misfit, median_misfit = misfits(flux, ivar, continua, np.minimum(errors, self.usual_errors(ivar)))
        unusual = mean_misfit > CAPPED_MARGIN * self.misfit_limit
        if self.typical is None or self.spread is None or self.lost_limit is None:
            return continua, errors, unusual

        typical = self.typical * _level(flux, ivar, on_red_grid(self.typical))
        widest = np.exp(WILDEST * self.spread)
        bounded = np.clip(continua, typical / widest, typical * widest)
        lost = np.clip((median_misfit / self.lost_limit - 1) / (WHOLLY_LOST - 1), 0, 1).astype(np.float32)[:, None]
        errors = np.hypot(np.minimum(errors, LOST_ERROR * self.spread) * (1 - lost), LOST_ERROR * self.spread * lost)
        unusual |= (median_misfit > self.lost_limit) | _is_misplaced(bounded)
        return bounded + lost * (typical - bounded), errors, unusual


def misfits(flux: Array, ivar: Array, continua: Array, errors: Array) -> tuple[Array, Array]:
    """The mean and the median χ² of each red side's bins against its own prediction."""
    weight = np.where(RED_WAVE > MISFIT_FROM, ivar, 0)

    def bin_sums(values: Array) -> Array:
        return (values * weight).reshape(len(flux), -1, MISFIT_BIN).sum(axis=2)

    model = on_red_grid(continua)
    bin_ivar = bin_sums(np.ones(len(RED_WAVE), np.float32))
    residual = ratio(bin_sums(flux - model), bin_ivar)
    model_error = ratio(bin_sums(model * np.hypot(on_red_grid(errors), MISFIT_FLOOR)), bin_ivar)
    # residual² / (1 / bin_ivar + model_error²), in a form that gives 0 for an empty bin.
    chi2 = residual**2 * bin_ivar / (1 + bin_ivar * model_error**2)
    return chi2.sum(axis=1) / np.maximum(np.count_nonzero(bin_ivar, axis=1), 1), _median(chi2, bin_ivar > 0)


def _median(values: Array, good: Array) -> Array:
    """Each row's median among its good values, or 0 if it has none."""
    ordered = np.sort(np.where(good, values, np.inf), axis=1)
    return np.where(good.any(axis=1), ordered[np.arange(len(values)), good.sum(axis=1) // 2], 0)


def _level(flux: Array, ivar: Array, typical: Array) -> Array:
    """A column of the factors that bring the typical red side to each one's."""
    level = _median(flux[:, LEVEL_RANGE] / typical[LEVEL_RANGE], ivar[:, LEVEL_RANGE] > 0)
    return np.clip(level, *LEVEL_LIMITS).astype(np.float32)[:, None]


def _is_misplaced(continua: Array) -> Array:
    """Whether the network has found C IV far from where the redshift puts it."""
    line = continua[:, AROUND_C_IV]
    is_clear = line.max(axis=1) > FAINTEST_C_IV * np.minimum(line[:, 0], line[:, -1])
    return is_clear & (np.abs(REST_WAVE[AROUND_C_IV][line.argmax(axis=1)] - C_IV) > FARTHEST_C_IV)


def _modes(pulls: Array) -> Array:
    """The leading principal components of the residuals over their errors, scaled to a variance of 1 in each pixel."""
    pulls = np.clip(pulls, -LARGEST_PULL, LARGEST_PULL)
    variances, vectors = np.linalg.eigh(pulls.T @ pulls)
    modes = (vectors[:, -MODES:] * np.sqrt(np.maximum(variances[-MODES:], 0))).T
    return (modes / np.linalg.norm(modes, axis=0)).astype(np.float32)


def _nearest_level(levels: Array, ivar: Array) -> Array:
    """For each red side, the index of the S/N level that is nearest to its own."""
    return np.abs(np.log(red_snr(ivar)[:, None] / levels)).argmin(axis=1)
