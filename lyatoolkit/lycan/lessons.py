"""What each quasar of a survey can teach: traits of its red side, and its forest over the predicted continuum."""

import zlib
from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from lyatoolkit.continuum.restframe import FAR_WAVE, RED_WAVE, REST_WAVE, STEP, on_red_grid, red_snr
from lyatoolkit.core.constants import LYA, Array, Id
from lyatoolkit.core.cuts import UNUSUAL, shortest_trusted
from lyatoolkit.core.errors import Dropped, Unusable, nothing_left
from lyatoolkit.core.parallel import Client
from lyatoolkit.core.resample import ratio, rebin
from lyatoolkit.core.sample import Sample, sort_out
from lyatoolkit.core.spectrum import Spectrum
from lyatoolkit.deltas.masks import Masks

from .prediction import Batch, Prediction, Seen, see

FOLDS = 10
PIXELS_PER_BIN = 10
BINS = 21  # of 8 Å, over rest 1040–1208 Å
TAUGHT = slice(BINS * PIXELS_PER_BIN)  # of REST_WAVE
TAUGHT_EDGES = np.append(REST_WAVE[TAUGHT], REST_WAVE[TAUGHT.stop]) - STEP / 2
BIN_WAVE = REST_WAVE[TAUGHT].reshape(BINS, -1).mean(axis=1)
FEWEST_BINS = 5
FEWEST_PIXELS = 4  # in a bin
PIXEL_SCATTER = 0.3  # of the forest. Beside it a pixel's noise hardly sets its weight, which must not follow its flux

# The traits: the predicted continuum itself, and what it misses of the red side and of the far one.
CONTINUUM_STEP = 20  # pixels
RED_BIN = 12
FAR_BIN = 10
USUAL_RESIDUAL = 0.05
LARGEST_RESIDUAL = 0.15  # so that a trough counts for little
FAR_ANCHOR = np.abs(RED_WAVE - 1460) < 20
FAR_SHAPE = (FAR_WAVE / 1460) ** -1.2


class Studied(NamedTuple):
    """A quasar's red side, and its forest on `REST_WAVE` in the same units."""

    seen: Seen
    flux: Array
    ivar: Array
    masks: list[str]


class Lessons(NamedTuple):
    """A row for each quasar. The last three have a column for each bin of the forest."""

    fold: Array
    z: Array
    snr: Array
    traits: Array
    transmission: Array  # flux over the predicted continuum
    noise: Array  # its variance; infinite where nothing was measured
    error: Array  # the prediction's own, as a fraction

    @classmethod
    def of(cls, quasars: Sequence[Studied], batch: Batch, predicted: Prediction) -> Self:
        """From those quasars, whose red sides are the `batch`."""
        continua = predicted.continua[:, TAUGHT]
        transmission = np.array([quasar.flux for quasar in quasars]) / continua
        ivar = np.array([quasar.ivar for quasar in quasars]) * continua**2
        weight = ivar / (1 + ivar * PIXEL_SCATTER**2)
        total = _bin_sums(weight, PIXELS_PER_BIN)
        noise = ratio(_bin_sums(ratio(weight**2, ivar), PIXELS_PER_BIN), total**2)
        is_measured = _bin_sums(ivar > 0, PIXELS_PER_BIN) >= FEWEST_PIXELS
        return cls(
            fold=np.array([fold_of(quasar.seen.id) for quasar in quasars]),
            z=batch.z,
            snr=red_snr(batch.ivar),
            traits=traits(batch, predicted.continua),
            transmission=ratio(_bin_sums(weight * transmission, PIXELS_PER_BIN), total).astype(np.float32),
            noise=np.where(is_measured, noise, np.inf).astype(np.float32),
            error=_bin_sums(predicted.errors[:, TAUGHT], PIXELS_PER_BIN) / PIXELS_PER_BIN,
        )

    @property
    def absorber_z(self) -> Array:
        """The redshift of the gas in each bin."""
        return BIN_WAVE * (1 + self.z[:, None]) / LYA - 1

    def rows(self, chosen: Array | slice) -> "Lessons":
        """Some of the quasars."""
        return Lessons(*(column[chosen] for column in self))


def gather_lessons(
    sample: Sample[Spectrum], predict: Callable[[Batch], Prediction], reach: float, masks: Masks, client: Client
) -> tuple[Lessons, list[Dropped], list[str]]:
    """Read a sample once, and keep 0.6 kB of each quasar. Returns those that were left out and the masks used, too."""
    batches, dropped, masks_used = [], [], []
    step = partial(sort_out, partial(_study, reach=reach, masks=masks))
    for quasars, left_out in sample._resolved_up_to(0).map(step, "Reading forests", client):
        dropped += left_out
        if quasars:
            batch = Batch.of([quasar.seen for quasar in quasars])
            predicted = predict(batch)
            batches.append(Lessons.of(quasars, batch, predicted).rows(~predicted.unusual))
            dropped += [Dropped(quasar.seen.id, UNUSUAL) for quasar in compress(quasars, predicted.unusual)]
            masks_used += [name for quasar in quasars for name in quasar.masks]
    if not any(len(batch.z) for batch in batches):
        raise nothing_left("quasar has a forest to learn from", dropped)
    return Lessons(*map(np.concatenate, zip(*batches, strict=True))), dropped, masks_used


def _study(spectrum: Spectrum, reach: float, masks: Masks) -> Studied:
    """Read one quasar, unless it is flagged or has too little forest."""
    masks.require_usable(spectrum, keep_bal=False)
    seen = see(spectrum, reach)
    edges = TAUGHT_EDGES * (1 + spectrum.redshift)
    pixels = spectrum.span(max(edges[0] * 0.999, shortest_trusted(spectrum)), edges[-1] * 1.001)
    flux, ivar = masks.apply(spectrum, pixels)
    if np.count_nonzero(ivar) > 1:
        flux, ivar = rebin(spectrum.wave[pixels], flux, ivar, edges)
    if np.count_nonzero(ivar) < FEWEST_BINS * PIXELS_PER_BIN:
        raise Unusable("too little forest")
    units = seen.side.units()[TAUGHT]
    return Studied(seen, flux / units, ivar * units**2, masks.used_on(spectrum))


def fold_of(id: Id) -> int:
    """The group of quasars whose forests are left out of the fit that predicts this one."""
    return zlib.crc32(str(id).encode()) % FOLDS


def traits(batch: Batch, continua: Array) -> Array:
    """A row for each red side, of numbers in units of ln flux. Neither the redshift nor the noise is among them."""
    red = on_red_grid(continua)
    far = red[:, FAR_ANCHOR].mean(axis=1, keepdims=True) * FAR_SHAPE
    return np.hstack(
        [
            np.log(np.maximum(continua[:, ::CONTINUUM_STEP], USUAL_RESIDUAL)),
            _residuals(batch.flux, batch.ivar, red, RED_BIN),
            _residuals(batch.far[:, 0], batch.far[:, 1], far, FAR_BIN),
        ],
        dtype=np.float32,
    )


def _residuals(flux: Array, ivar: Array, model: Array, width: int) -> Array:
    """flux / model − 1 in bins, drawn towards 0 as far as it is noisy."""
    excess = _bin_sums(np.where(ivar > 0, flux - model, 0) * model * ivar, width)
    residuals = excess / (_bin_sums(ivar * model**2, width) + 1 / USUAL_RESIDUAL**2)
    return LARGEST_RESIDUAL * np.arcsinh(residuals / LARGEST_RESIDUAL)


def _bin_sums(rows: Array, width: int) -> Array:
    return rows.reshape(len(rows), -1, width).sum(axis=2)
