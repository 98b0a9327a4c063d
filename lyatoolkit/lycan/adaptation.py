"""A correction to a network's continua, learnt from the forests of the survey that it is used on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy.table import Table

from lyatoolkit.continuum.restframe import REST_WAVE, TAU_RANGE
from lyatoolkit.core.constants import Array, Settings
from lyatoolkit.core.display import Summarised, blinding_note, progress, simulated_label
from lyatoolkit.core.errors import Dropped
from lyatoolkit.core.storage import Stored

from .forest_fit import ForestFit, fit_forests
from .lessons import BIN_WAVE, BINS, FOLDS, Lessons, traits
from .prediction import Batch, Prediction
from .rescaling import measure_rescaling, rescaled

COMPONENTS = 24  # of the traits
FARTHEST = 4  # σ; a component counts for no more than this
FEWEST_TO_TEACH = 10  # quasars
Z_STEP = 0.1
Z_MARGIN = 0.3  # how far past the survey's quasars the correction holds
FEWEST_FOR_TAU = 3  # quasars near a redshift

IN_TAU_BAND = (TAU_RANGE[0] < BIN_WAVE) & (TAU_RANGE[1] > BIN_WAVE)
TRUSTED_SNR = 10  # above it, a quasar has its full say in the overall level
FADED_AT = 1222  # rest Å, where the red side itself shows the continuum
# How much of each bin's correction goes to each pixel.
SPREADING = np.array([np.interp(REST_WAVE, [*BIN_WAVE, FADED_AT], [*row, 0]) for row in np.eye(BINS)], np.float32)

PARTS = ("table", "centre", "directions", "limits", "weights")


@dataclass(frozen=True, eq=False, repr=False)
class Adaptation(Summarised):
    """What `LyCAN.adapted` learnt from a survey. An adapted model has it as `adaptation`.

    Parameters
    ----------
    table : Table
        The survey's own τ_eff: `tau_relative` at each `z`, less its value in the best measured row, with the `error`
        of that difference and the number of `quasars`. It owes nothing to mocks, and metals are left in it.
    centre : ndarray
        The mean of the red sides' traits.
    directions : ndarray
        Their principal components, a column each.
    limits : ndarray
        The most that each component counts for.
    weights : ndarray
        For each fold and then for all quasars, the change of ln continuum with each component in each forest bin.
    settings : dict
        The labels, inputs and masks; the number of `quasars` and their `z_range`; and the `error_factors`.
    dropped : sequence of Dropped
        The spectra that taught nothing, and why.
    """

    table: Table
    centre: Array
    directions: Array
    limits: Array
    weights: Array
    settings: Settings
    dropped: Sequence[Dropped]

    def plot(self) -> Any:
        """Plot the mean change of the continuum, and the relative τ_eff.

        Returns
        -------
        holoviews.Layout
            The plot, which shows itself in a notebook.
        """
        from lyatoolkit.plots.adaptation import plot_adaptation

        return plot_adaptation(self)

    @property
    def mean_change(self) -> Array:
        """The factor on the average quasar's continuum, at each of 699 wavelengths over rest 1040–1600 Å."""
        return np.exp(self.weights[-1, 0] @ SPREADING)

    def summary(self) -> list[str]:
        count, factors = self.settings["quasars"], self.settings["error_factors"]["factor"]
        lines = [f"Adapted to {count:,} forest{'s' * (count != 1)}{simulated_label(self.settings['simulated'])}"]
        if not self.weights.any():
            lines.append("they show no clear error of the base model, so its continua stay as they are")
        else:
            lines.append(f"the average quasar's continuum changes by up to {np.abs(self.mean_change - 1).max():.1%}")
        span = " to ".join(dict.fromkeys(f"{factor:.2f}" for factor in (min(factors), max(factors))))
        lines.append(f"the forests ask for a factor of {span} on the error bars")
        if len(self.table):
            lines.append("tau_relative is a smooth curve, so its rows and their errors go together")
        return lines + blinding_note(self.settings["blinding"])


def learn(lessons: Lessons, modes: Array, settings: Settings, dropped: Sequence[Dropped]) -> Adaptation:
    """Fit the forests once without each fold, and once in all. `modes` says how the base model's errors go together."""
    centre = lessons.traits.mean(axis=0, dtype=float)
    centred = lessons.traits - centre.astype(np.float32)
    variances, vectors = np.linalg.eigh((centred.T @ centred).astype(float) / len(centred))
    directions, limits = vectors[:, -COMPONENTS:], FARTHEST * np.sqrt(np.maximum(variances[-COMPONENTS:], 0))
    lessons = lessons._replace(traits=_components(lessons.traits, centre, directions, limits))

    absorber_z = lessons.absorber_z
    z = Z_STEP * np.arange(np.floor(absorber_z.min() / Z_STEP), np.ceil(absorber_z.max() / Z_STEP) + 1)
    fits = [_fit(lessons.rows(lessons.fold != fold), z) for fold in progress(range(FOLDS + 1), "Adapting")]
    settings = settings | {
        "quasars": len(lessons.z),
        "z_range": [float(lessons.z.min() - Z_MARGIN), float(lessons.z.max() + Z_MARGIN)],
        "error_factors": measure_rescaling(lessons, fits, modes),
    }
    weights = np.array([fit.weights for fit in fits], np.float32)
    return Adaptation(_relative_tau(fits[-1], lessons), centre, directions, limits, weights, settings, dropped)


def corrected(adaptation: Adaptation, batch: Batch, base: Prediction, folds: Array) -> Prediction:
    """A base model's prediction, corrected by the fit without each quasar's fold. Fold −1 takes that of all."""
    holds = _holds_at(adaptation, batch.z)[:, None]
    components = _components(traits(batch, base.continua), adaptation.centre, adaptation.directions, adaptation.limits)
    correction = np.einsum("qt,qtb->qb", components, adaptation.weights[folds])
    errors = rescaled(base.errors, correction, adaptation.settings["error_factors"])
    # Mocks cannot vouch for smaller errors of real quasars, nor real quasars for those of mocks.
    is_foreign = (batch.mock != adaptation.settings["simulated"])[:, None]
    errors = np.where(is_foreign, np.hypot(base.errors, correction @ SPREADING), errors)
    continua = base.continua * np.exp(holds * correction @ SPREADING)
    return Prediction(continua, np.where(holds, errors, base.errors), base.unusual)


def notes_on_use(adaptation: Adaptation, z: Array, simulated: bool) -> list[str]:
    """What to say of continua that were predicted for quasars unlike those that taught the model."""
    outside = np.count_nonzero(~_holds_at(adaptation, z))
    notes = [f"{outside:,} lie outside the redshifts that taught the model, and are not adapted"] if outside else []
    if outside < len(z) and simulated != adaptation.settings["simulated"]:
        taught, used = ("real", "simulated") if simulated else ("simulated", "real")
        notes.append(f"the model was adapted to {taught} spectra and these are {used}: adapt it to these instead")
    return notes


def stored_parts(adaptation: Adaptation) -> dict[str, Any]:
    """Its table and arrays, for a model's file."""
    return {f"adapted_{name}": getattr(adaptation, name) for name in PARTS}


def from_stored(stored: Stored) -> Adaptation | None:
    """The adaptation in a model's file, if it has one."""
    if "adaptation" not in stored.settings:
        return None
    parts = {name: stored.parts[f"adapted_{name}"] for name in PARTS}
    _formatted(parts["table"])
    return Adaptation(**parts, settings=stored.settings["adaptation"], dropped=stored.dropped)


def _holds_at(adaptation: Adaptation, z: Array) -> Array:
    low, high = adaptation.settings["z_range"]
    return (z >= low) & (z <= high)


def _components(traits: Array, centre: Array, directions: Array, limits: Array) -> Array:
    """A column of ones, and the traits' principal components."""
    components = np.clip((traits - centre) @ directions, -limits, limits)
    return np.hstack([np.ones((len(traits), 1)), components], dtype=np.float32)


def _fit(lessons: Lessons, z: Array) -> ForestFit:
    """The forests cannot tell a higher continuum from more absorption, so the overall level stays the base model's."""
    if len(lessons.z) < FEWEST_TO_TEACH:
        return ForestFit(np.zeros((lessons.traits.shape[1], BINS)), z, np.zeros(len(z)), np.zeros((len(z), len(z))))
    fit = fit_forests(lessons, z)
    trust = np.minimum(lessons.snr, TRUSTED_SNR) ** 4
    level = np.average(lessons.traits @ fit.weights[:, IN_TAU_BAND].mean(axis=1), weights=trust)
    fit.weights[0] -= level
    return fit._replace(tau=fit.tau - level)


def _relative_tau(fit: ForestFit, lessons: Lessons) -> Table:
    absorber_z = np.where(np.isfinite(lessons.noise), lessons.absorber_z, np.inf)
    quasars = np.array([np.any(np.abs(absorber_z - z) < Z_STEP / 2, axis=1).sum() for z in fit.z])
    pivot, covariance = quasars.argmax(), fit.tau_covariance
    variance = covariance.diagonal() + covariance[pivot, pivot] - 2 * covariance[pivot]
    columns = {"tau_relative": fit.tau - fit.tau[pivot], "error": np.sqrt(np.maximum(variance, 0)), "quasars": quasars}
    table = Table({"z": fit.z.round(6)} | columns)
    return _formatted(table[(quasars >= FEWEST_FOR_TAU) & (fit.z >= 0) & covariance.any()])


def _formatted(table: Table) -> Table:
    table["tau_relative"].format = table["error"].format = ".4f"
    return table
