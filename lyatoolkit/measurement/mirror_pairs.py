"""One set of mocks that mirror a sample, measured twice: as the data were, and with nothing in the way."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lyatoolkit.core.constants import Array, Settings
from lyatoolkit.core.spectrum import Spectrum
from lyatoolkit.deltas.deltas import Deltas, as_deltas
from lyatoolkit.deltas.extract import extract_deltas
from lyatoolkit.deltas.forest import Forest
from lyatoolkit.deltas.masks import Masks
from lyatoolkit.dlas.finder import find_dlas
from lyatoolkit.mocks.contaminants import absorber_transmission
from lyatoolkit.mocks.recipe import NO_TROUGHS
from lyatoolkit.mocks.survey import mock_survey
from lyatoolkit.p1d.averaging import Bands
from lyatoolkit.p1d.estimators import FFT
from lyatoolkit.p1d.fft.estimator import p1d_fft
from lyatoolkit.p1d.fiducial import PIVOT_Z
from lyatoolkit.p1d.result import PowerSpectrum, aligned

from .bins import SMALL, bins_of, estimate

FORESTS_IN_A_PART = 128
FADING_K = (0.0015, 0.012)  # s/km, over which damping wings, and the masking of dense regions, cease to matter
WIDEST_BIAS = 0.3  # a prior on each shape, which only holds those that a few forests leave free
EVERY_REDSHIFT = (1.5, 6.0)
ABSORBER_K_EDGES = 1e-3 * np.array([1, 1.5, 2, 3, 5, 8, 13, 20])
# The options of the data's run that the mocks' must share.
EXTRACTION = ("rest_range", "wave_range", "min_forest_snr", "min_pixels", "constant_weights")
FFT_OPTIONS = ("parts", "min_pixels", "max_masked", "min_snr", "window_correction")
OPTIMAL_OPTIONS = ("marginalise", "smooth_noise", "longest_chunk")


@dataclass(frozen=True)
class MirrorPairs:
    """`settings` are those of the data's P1D. `least_column` is the log₁₀ N down to which absorbers are masked.

    Where that is None, the mocks have no absorbers.
    """

    settings: Settings
    least_column: float | None

    def measure(self, models: Iterable[Spectrum], seeds: Sequence[int]) -> dict[str, Array]:
        """Mirror the `models` once for each seed.

        "bias" has the amounts of `bias_shapes` in each part of the forests. With absorbers there is "masking", the
        fractional change from masking where they lie, and "unmasked", the share of the power that the rest add in
        a row under their k.
        """
        models = list(models)
        analysed: list[Forest] = []
        clean: list[Forest] = []
        masked: list[Forest] = []
        unmasked: list[Forest] = []
        for seed in seeds:
            mocks = self._mocks(models, seed, absorbers=self.least_column is not None)
            twins = mocks if self.least_column is None else self._mocks(models, seed, absorbers=False)
            found = None if self.least_column is None else find_dlas(mocks, min_log_nhi=self.least_column)
            masks = Masks(lines=None, dlas=found, dla_cuts=None)  # the models' own masks are in their ivar
            analysed += self._deltas(mocks, masks)
            own = self._deltas(twins, Masks(lines=None), continua="true", min_forest_snr=-np.inf)
            clean += own
            if found is not None:
                masked += own.masked(Masks(lines=None, dlas=found, correct_wings=False, dla_cuts=None))
                by_id = {mock.id: mock for mock in mocks}
                unmasked += [_left_in(forest, by_id[forest.id], masks) for forest in own]

        outcome = {"bias": self._biases(analysed, clean)}
        return outcome if self.least_column is None else outcome | _absorber_effects(clean, masked, unmasked)

    def _mocks(self, models: list[Spectrum], seed: int, absorbers: bool) -> list[Spectrum]:
        hcds: Any = "matched" if absorbers else False
        return list(mock_survey(like=models, seed=seed, forest="DESI", hcds=hcds, forest_only=True))

    def _deltas(self, mocks: list[Spectrum], masks: Masks, **others: Any) -> Deltas:
        options = {name: self.settings["deltas"][name] for name in EXTRACTION} | others
        return extract_deltas(mocks, masks=masks, min_red_snr=-np.inf, **options)

    def _biases(self, analysed: list[Forest], clean: list[Forest]) -> Array:
        """Part × shape. The scatter between the parts shows how well the mean is known."""
        count = max(round(len(clean) / FORESTS_IN_A_PART), 1)
        biases = []
        for part in range(count):
            forests = analysed[part::count]
            measured = self._power(forests, is_twin=False)
            # The twins make no cut on S/N of their own, or the noise of those near it would not cancel.
            used = {forest.id for forest in forests} - {item.id for item in measured.dropped}
            true = self._power([forest for forest in clean if forest.id in used], is_twin=True)
            biases.append(_fit_bias(*aligned(measured, true)))
        return np.array(biases)

    def _power(self, forests: list[Forest], is_twin: bool) -> PowerSpectrum:
        deltas, estimator = as_deltas(forests), self.settings["estimator"]
        options = {name: self.settings[name] for name in (FFT_OPTIONS if estimator == FFT else OPTIMAL_OPTIONS)}
        if estimator != FFT:  # only the difference between the two counts, which needs no exact Fisher matrix
            options |= {"probes": 2, "refit_fiducial": False, "covariance": "gaussian"}
        elif is_twin:
            options["min_snr"] = -np.inf
        return estimate(deltas, estimator, noise="pipeline", **bins_of(SMALL, deltas, estimator), **options)


def bias_shapes(k: Array, z: Array) -> Array:
    """The smooth changes to the power that an analysis may make, as bin × shape."""
    fading = [np.exp(-(k - 0.001) / scale) for scale in FADING_K]
    growth = np.log((1 + z) / (1 + PIVOT_Z))
    return np.column_stack([np.ones(len(k)), *fading, growth])


def _fit_bias(analysed: PowerSpectrum, clean: PowerSpectrum) -> Array:
    """The amounts of `bias_shapes` in the analysed power over the clean one, less 1."""
    levels = [Bands.of(one.table, one.settings).level for one in (analysed, clean)]
    measured, true = (
        np.asarray(one.table["power"]) / level for one, level in zip((analysed, clean), levels, strict=True)
    )
    inverse_error = clean.reliable * levels[1] / np.asarray(clean.table["error"])
    design = bias_shapes(np.asarray(clean.table["k"]), np.asarray(clean.table["z"])) * inverse_error[:, None]
    normal = design.T @ design + np.eye(design.shape[1]) / WIDEST_BIAS**2
    return np.linalg.solve(normal, design.T @ (inverse_error * (measured - true)))


def _left_in(forest: Forest, mock: Spectrum, masks: Masks) -> Forest:
    """The forest with nothing in it but the absorption that the masks and their wings leave."""
    assert mock.truth is not None and mock.truth.hcds is not None
    pixels = mock.span(forest.wave[0], np.nextafter(forest.wave[-1], np.inf))
    passed = absorber_transmission(mock.wave, mock.redshift, mock.truth.hcds, NO_TROUGHS)
    left, ivar = masks.apply(replace(mock, flux=passed), pixels)
    good = (ivar > 0) & (forest.ivar > 0)
    delta = good * (left - left[good].mean()) if good.any() else np.zeros(len(good))
    return replace(forest, delta=delta, ivar=good * forest.ivar)


def _absorber_effects(clean: list[Forest], masked: list[Forest], unmasked: list[Forest]) -> dict[str, Array]:
    whole, cut, absorbers = (
        p1d_fft(forests, k_edges=ABSORBER_K_EDGES, z_edges=EVERY_REDSHIFT, noise="pipeline", min_snr=0).table
        for forests in (clean, masked, unmasked)
    )
    masking = np.average(cut["power"] / whole["power"] - 1, weights=(whole["power"] / whole["error"]) ** 2)
    own_power = absorbers["power"] + absorbers["noise"]  # they have no noise to subtract
    return {"masking": np.array([masking]), "unmasked": np.array([whole["k"], own_power / whole["power"]])}
