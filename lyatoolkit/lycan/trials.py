"""Trying a trained model on spectra that are new to it, for honest error bars and for its bias in τ_eff."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from typing import Self

import numpy as np
from astropy.table import Table

from lyatoolkit.continuum.restframe import REST_WAVE, TAU_BAND, TAU_RANGE, WIDE_WAVE, red_snr
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import LYA, Array, Settings
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.sample import Spectra, as_sample
from lyatoolkit.core.streams import stream
from lyatoolkit.cos.library import shipped_library
from lyatoolkit.mocks.families import SCORED, SCORED_FOREST, Family
from lyatoolkit.mocks.real_continua import Source
from lyatoolkit.mocks.survey import mock_survey
from lyatoolkit.tau.optical_depth import Z_EDGES

from .error_factors import measure_factors
from .model import LyCAN
from .prediction import Batch
from .synthetic import FAINTEST
from .training_set import TrainingSet
from .varied import VariedSpectra

SEED = 880_001  # far from the seeds that people type and from the recipes' own
QUICK_SIZE = 2000  # spectra of each kind
FEWEST_MOCKS = 50  # in a redshift bin
LEAST_SNR = 5  # as for τ_eff


@dataclass(frozen=True, eq=False)
class Trials:
    """Simulated spectra that stand for each population, and real continua from which to take a zero point."""

    populations: dict[str, TrainingSet]
    bright_mocks: TrainingSet
    real: TrainingSet  # the SDSS continua, with noise
    rivals: list[float]  # the mean error on those of a predictor that knows only one source of continua

    @classmethod
    def of(cls, source: VariedSpectra, size: int, seed: int) -> Self:
        """With about `size` spectra of each population."""
        rng = stream(seed, "trials")
        mocks = TrainingSet.from_mocks(mock_survey(size // 2, seed))
        # Bright mocks at every redshift, of which a survey has too few to measure a bias.
        bright = {"Z": rng.uniform(2.1, 4.6, size), "R_MAG": rng.triangular(18.5, 21.3, 21.3, size)}
        bright_mocks = _passing_cuts(mock_survey(seed=seed + 1, like=Table(bright)))
        real = source._in_survey(np.exp(rng.choice(source.real.sdss, size)), rng)
        # Those few quasars are bright and well calibrated, so the family's wider variety has as much say.
        distant = real + source._in_survey(source.distant.draw(size, rng), rng)
        populations = {"mock": mocks + bright_mocks, "distant": distant, "nearby": source._hst_like(size, rng)}
        return cls(populations, bright_mocks, real[red_snr(real.ivar) > LEAST_SNR], _rivals(source))

    def calibrate(self, model: LyCAN) -> LyCAN:
        """The model with new factors on its errors, and with its bias and zero point in τ_eff."""
        plain = {name: value for name, value in model.card.items() if name not in ("error_scale", "error_factors")}
        model = replace(model, card=plain)
        factors = {}
        for name, spectra in self.populations.items():
            continua, errors, _ = model._predict(Batch.of_set(spectra))
            factors[name] = measure_factors((1 - spectra.continuum / continua) / errors, red_snr(spectra.ivar))
        return self.with_bias(replace(model, card=plain | {"error_factors": factors}), self.bright_mocks)

    def with_bias(self, model: LyCAN, mocks: TrainingSet) -> LyCAN:
        """The model with the bias that these mocks show, and with the zero point that is left once it is taken off."""
        bias = _bias_by_redshift(model, mocks)
        transmission, _ = _unabsorbed_transmission(model, self.real)
        own = -np.log(transmission.mean()) - np.median(bias["bias"])
        zero_point = {"mean_error": float(own), "spread": float(np.std([own, *self.rivals], ddof=1))}
        return replace(model, card=model.card | {"tau_bias": bias | {"zero_point": zero_point}})


def calibrate(model: LyCAN) -> LyCAN:
    """Measure a model's error bars, and its bias and zero point in τ_eff, on spectra that are new to it.

    `TrainingRun.model` does this by itself. Call it for a model that lyatoolkit 0.1.0 saved.

    Parameters
    ----------
    model : LyCAN
        A trained model that has not been adapted.

    Returns
    -------
    LyCAN
        The same network, with `error_factors` and `tau_bias` on its card.
    """
    return _usual_trials().calibrate(_unadapted(model))


def calibrate_tau_bias(model: LyCAN, mocks: Spectra) -> LyCAN:
    """Measure the shift of τ_eff that a model's continua cause on your own mocks (Turner et al. 2024, eq. 7).

    Parameters
    ----------
    model : LyCAN
        A trained model.
    mocks : Sample or list of Spectrum
        Mocks that it was not trained on. A redshift bin counts if 50 of them have an S/N above 5 there.

    Returns
    -------
    LyCAN
        The same network with the shift on its card. Its continua carry it, and `measure_tau_eff` subtracts it.
    """
    arguments.instance(model, "model", LyCAN)
    bright = _passing_cuts(as_sample(mocks, "mocks"))
    return _usual_trials().with_bias(model, bright)


@cache
def _usual_trials() -> Trials:
    """They take a few seconds to make, so all the models of a session share them."""
    return Trials.of(VariedSpectra.build(shipped_library(), QUICK_SIZE // 4, SEED), QUICK_SIZE, SEED)


def _unadapted(model: LyCAN) -> LyCAN:
    if arguments.instance(model, "model", LyCAN).adaptation is not None:
        raise LyaError("This model was adapted to a survey, which set its errors: calibrate it before you adapt it.")
    return model


def _passing_cuts(mocks: Spectra) -> TrainingSet:
    return TrainingSet.from_mocks(mocks, min_snr=LEAST_SNR)


def _unabsorbed_transmission(model: LyCAN, spectra: TrainingSet) -> tuple[Array, Array]:
    """That of forests with no absorption or noise, which leaves only the continuum's error; and its redshift."""
    continua, _, unusual = model._predict(Batch.of_set(spectra))
    used = ~unusual | (unusual.mean() > 0.5)  # the flags of a model that is hardly trained mean nothing
    transmission = spectra.continuum[used] / np.maximum(continua[used], FAINTEST)
    return transmission[:, TAU_BAND], REST_WAVE[TAU_BAND] * (1 + spectra.z[used, None]) / LYA - 1


def _bias_by_redshift(model: LyCAN, mocks: TrainingSet) -> Settings:
    transmission, z = _unabsorbed_transmission(model, mocks)
    bias: Settings = {"z": [], "bias": [], "error": []}
    for low, high in pairwise(Z_EDGES):
        inside = (z >= low) & (z < high)
        pixels, totals = inside.sum(axis=1), np.sum(transmission * inside, axis=1)
        if np.count_nonzero(pixels) >= FEWEST_MOCKS:
            mean = totals.sum() / pixels.sum()
            bias["z"].append(round(float(low + high) / 2, 6))
            bias["bias"].append(float(-np.log(mean)))
            bias["error"].append(float(np.linalg.norm(totals - mean * pixels) / totals.sum()))
    if not bias["z"]:
        raise LyaError(f"No redshift bin has {FEWEST_MOCKS} mocks that pass the cuts: give more.")
    return bias


def _rivals(source: VariedSpectra) -> list[float]:
    """Each source of continua predicts the SDSS forests alone. The mean of its error in ln continuum, for each."""
    real = source.real
    sources = [real.hst_components, real.eboss_components, Source.of(real.cos), Source.of(np.log(source.mock_continua))]
    rest = WIDE_WAVE[SCORED][SCORED_FOREST]
    band = (rest >= TAU_RANGE[0]) & (rest < TAU_RANGE[1])
    return [float(Family(real.sdss, ((1, one),)).forest_errors(real.sdss)[:, band].mean()) for one in sources]
