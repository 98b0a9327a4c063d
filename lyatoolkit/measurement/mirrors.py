"""Correcting a P1D by what the same analysis does to contaminated mocks that mirror its sample (§4.2, §5.3, §7.1)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array, FilePath
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.parallel import Client, spread
from lyatoolkit.core.resolution import GaussianResolution
from lyatoolkit.core.sample import Sample, Spectra
from lyatoolkit.core.spectrum import Spectrum
from lyatoolkit.core.storage import Stored
from lyatoolkit.core.streams import stream
from lyatoolkit.deltas.masks import Masks, as_masks
from lyatoolkit.deltas.noise import NoiseCalibration
from lyatoolkit.dlas.model import LOG_COLUMNS
from lyatoolkit.mocks.mirror import LEVEL_RANGE
from lyatoolkit.mocks.survey import HIGHEST_SEED
from lyatoolkit.p1d.corrections import SYSTEMATIC_SHARE
from lyatoolkit.p1d.result import PowerSpectrum

from .mirror_pairs import FORESTS_IN_A_PART, MirrorPairs, bias_shapes
from .own_spectra import spectra_behind
from .resuming import file_for, kept

MOST_MODELS = 512  # in one set of mocks
MOST_REPEATS = 8  # of a tiny sample, in one set
FEWEST_PARTS = 6
MOST_SETS = 24
# The mocks' own noise may be this share of the error of the data's amplitude, which is never under the floor.
NOISE_SHARE, AMPLITUDE_FLOOR = 0.5, 0.004
FEWEST_WITH_DLAS = 0.01  # the share of the forests, under which a sample is taken to have no absorbers
# The mocks put absorbers at the forest's densest peaks, and the paper puts them at random. The truth lies between.
PEAK_SHARE = 0.5


class MockSet(NamedTuple):
    """Spectra to mirror once for each of the seeds, and any file that keeps the outcome."""

    models: Sample[Spectrum] | list[Spectrum]
    seeds: list[int]
    path: Path | None


def correct_with_mocks(
    p1d: PowerSpectrum,
    spectra: Spectra,
    *,
    masks: Masks | str | None = None,
    seed: int = 0,
    client: Client = None,
    checkpoint: FilePath | None = None,
) -> PowerSpectrum:
    """Take out of a P1D what fitted continua, masks, and absorbers that were not masked have done to it.

    Mocks with the sample's own redshifts, noise, resolution and masks go through the same steps, the search for DLAs
    included. They are compared with the same forests and noise, with true continua and no absorbers. Mocks are added
    until their own noise hardly matters beside the data's.

    Parameters
    ----------
    p1d : PowerSpectrum
        The forest's power in km/s, from deltas whose continua `extract_deltas` fitted.
    spectra : Sample or list of Spectrum
        The spectra that it came from.
    masks : Masks, "DESI" or "SDSS", optional
        The masks that its deltas were made with.
    seed : int, default 0
        The seed of the mocks.
    client : distributed.Client, optional
        A dask client. By default the local cores are used.
    checkpoint : str or Path, optional
        A folder in which each set of mocks leaves its outcome, for the same call to go on from.

    Returns
    -------
    PowerSpectrum
        With what was added as `change_mocks`, the mocks' noise in the covariance, and their terms in the budget.
    """
    arguments.instance(p1d, "p1d", PowerSpectrum)
    _, own = spectra_behind(p1d, spectra)
    masks, seed = as_masks(masks), arguments.seed(seed)
    folder = None if checkpoint is None else arguments.path(checkpoint, "checkpoint")
    if p1d.settings["deltas"]["continuum"] != "fitted" or p1d.units != "km/s":
        raise LyaError("p1d must be in km/s, and come from continua that extract_deltas() fitted.")
    if "change_mocks" in p1d.table.colnames:
        raise LyaError("This P1D has already been corrected with mocks.")
    smooth = np.abs(p1d.smooth())

    pairs = MirrorPairs(p1d.settings, _least_column(p1d, masks))
    noise = NoiseCalibration._recorded_in(p1d.settings)
    models = own.mapped(partial(_as_model, masks.with_dlas(None), noise, p1d.settings["resolution"]))
    size = min(len(models), MOST_MODELS)
    repeats = int(np.clip(round(FORESTS_IN_A_PART / size), 1, MOST_REPEATS))

    def mock_set(number: int) -> MockSet:
        rng = stream(seed, "mirrors", number)
        chosen = models[np.sort(rng.choice(len(models), size, replace=False))]
        seeds = rng.integers(HIGHEST_SEED // 2, HIGHEST_SEED, repeats).tolist()  # far from any that users choose
        path = file_for(folder, "mirrors.fits", p1d.table["power"].value.round(6), repr(masks), seed, number)
        return MockSet(chosen if chosen.portable else list(chosen), seeds, path)

    def outcomes(numbers: range) -> list[Mapping[str, Array]]:
        sets = map(mock_set, numbers)
        return list(spread(partial(_measure, pairs), sets, len(numbers), "Mirroring the sample", client, slow=True))

    first = math.ceil(FEWEST_PARTS / max(size // FORESTS_IN_A_PART, 1))
    done = outcomes(range(first))
    needed = math.ceil(first * _shortfall(p1d, smooth, done))
    done += outcomes(range(first, min(needed, MOST_SETS)))
    return _corrected(p1d, smooth, done, mocks=len(done) * repeats * size)


def _least_column(p1d: PowerSpectrum, masks: Masks) -> float | None:
    """The weakest absorber that the data's catalogue has, or None if hardly any forest had one masked."""
    if masks.dlas is None or p1d.settings["deltas"].get("with_dlas", 0) < FEWEST_WITH_DLAS * len(p1d.parts["forests"]):
        return None
    return float(np.clip(np.floor(10 * masks.dlas.values[:, 1].min()) / 10, LOG_COLUMNS[0], 20.3))


def _as_model(masks: Masks, noise: NoiseCalibration | None, resolution: float | None, spectrum: Spectrum) -> Spectrum:
    """As much of a spectrum as a mirror needs, with its masks and its true noise in `ivar`."""
    model = spectrum.between(0, LEVEL_RANGE[1] * (1 + spectrum.redshift))
    _, ivar = masks.apply(model)
    if noise is not None:
        ivar /= noise(model.wave)
    if resolution is not None:
        model = replace(model, resolution=GaussianResolution(np.full(len(ivar), resolution)))
    return replace(model, ivar=ivar, halves=None)


def _measure(pairs: MirrorPairs, mocks: MockSet) -> Mapping[str, Array]:
    return kept(
        mocks.path,
        make=partial(pairs.measure, mocks.models, mocks.seeds),
        save=lambda parts, path: Stored("mirrors", parts).write(path),
        load=lambda path: Stored.read(path, "mirrors").parts,
    )


def _biases(p1d: PowerSpectrum, outcomes: Sequence[Mapping[str, Array]]) -> Array:
    """Part × bin: the fractional bias that each part of the mocks finds."""
    shapes = bias_shapes(np.asarray(p1d.table["k"]), np.asarray(p1d.table["z"]))
    return np.concatenate([outcome["bias"] for outcome in outcomes]) @ shapes.T


def _shortfall(p1d: PowerSpectrum, smooth: Array, outcomes: Sequence[Mapping[str, Array]]) -> float:
    """How many times as many mocks the precision of the data's amplitude asks for."""
    weights = np.linalg.solve(p1d.covariance, smooth) * smooth
    amplitudes = _biases(p1d, outcomes) @ weights / weights.sum()
    allowed = NOISE_SHARE**2 * (1 / weights.sum() + AMPLITUDE_FLOOR**2)
    return amplitudes.var(ddof=1) / len(amplitudes) / allowed


def _corrected(p1d: PowerSpectrum, smooth: Array, outcomes: Sequence[Mapping[str, Array]], mocks: int) -> PowerSpectrum:
    biases = _biases(p1d, outcomes)
    bias = continuum = biases.mean(axis=0)
    shares = {}
    if "masking" in outcomes[0]:
        masking = np.mean([outcome["masking"] for outcome in outcomes])
        unmasked = np.mean([np.interp(p1d.table["k"], *outcome["unmasked"]) for outcome in outcomes], axis=0)
        continuum = bias - masking - unmasked
        bias = bias - (1 - PEAK_SHARE) * masking
        shares = {"e_masks": PEAK_SHARE * masking, "e_dla_completeness": SYSTEMATIC_SHARE * unmasked}
    shares["e_continuum"] = SYSTEMATIC_SHARE * continuum

    change = -bias / (1 + bias) * smooth
    covariance = p1d.covariance + np.cov(biases * smooth, rowvar=False) / len(biases)
    errors = {name: np.abs(share) * smooth for name, share in shares.items()}
    absorbers = "with" if "masking" in outcomes[0] else "without"
    note = f"corrected by {mocks:,} mocks that mirror the sample, {absorbers} thick absorbers"
    return p1d.changed(note, covariance, power=p1d.table["power"].value + change, change_mocks=change, **errors)
