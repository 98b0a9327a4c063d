"""From spectra to deltas (Karaçaylı et al., eq. 3.1)."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import compress

import numpy as np

from lyatoolkit.continuum.supplied import SuppliedContinua, as_continua, continua_for, continua_settings
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import LYA, Array, Curve, Id, Settings
from lyatoolkit.core.errors import Dropped, LyaError, nothing_left
from lyatoolkit.core.parallel import Client
from lyatoolkit.core.provenance import provenance
from lyatoolkit.core.sample import Spectra, as_sample
from lyatoolkit.core.spool import Spool

from .cutting import Cutouts, Cutter, Quasar
from .deltas import Deltas
from .dividing import Divided
from .masks import Masks, as_masks
from .mean_flux import GIVEN_MEAN_FLUX, as_mean_flux
from .noise import RECORD
from .noise_fit import fit_noise, stretches_of
from .survey_fit import ForestPixels, SurveyFit, Unknown, fit_survey

LONGEST_WAVE = 1e5  # Å
FEWEST_PIXELS = 3  # a continuum has two parameters
RECORDED = ("min_forest_snr", "min_red_snr", "min_pixels", "keep_bal")


def extract_deltas(
    spectra: Spectra,
    continua: SuppliedContinua | None = None,
    *,
    masks: Masks | str | None = None,
    mean_flux: Curve | float | None = None,
    constant_weights: bool = False,
    rest_range: tuple[float, float] = Cutter.rest_range,
    wave_range: tuple[float, float] = Cutter.wave_range,
    min_forest_snr: float = Cutter.min_forest_snr,
    min_red_snr: float = Cutter.min_red_snr,
    min_pixels: int = Cutter.min_pixels,
    keep_bal: bool = False,
    client: Client = None,
) -> Deltas:
    """Find each forest's fluctuations, δ = flux / (continuum × mean flux) − 1.

    Unless continua are given, they are fitted over the whole sample: one mean shape, with an amplitude and a slope
    for each quasar.

    Parameters
    ----------
    spectra : Sample or list of Spectrum
        Quasars with redshifts.
    continua : mapping, "stored" or "true", optional
        Each id's continuum, as `LyCAN.predict` gives them; "stored" for each file's own; or "true" for a mock's.
    masks : Masks, "DESI" or "SDSS", optional
        What to leave out. By default, the sky and Galactic lines of each spectrum's instrument.
    mean_flux : callable or float, optional
        The mean transmission as a function of redshift. By default a fitted continuum takes it up, true continua
        bring the mock's own, and for any others it is measured from these spectra.
    constant_weights : bool, default False
        Whether to fit by plain least squares, as picca does for its P1D.
    rest_range : (float, float) or Quantity, default (1050.0, 1180.0)
        The rest wavelengths to use, in Å. A range beyond 1216 Å, such as (1268, 1380), is a side band.
    wave_range : (float, float) or Quantity, default (3600.0, 7000.0)
        The observed wavelengths to use, in Å.
    min_forest_snr : float, default 0.3
        The least mean S/N of a pixel in the forest.
    min_red_snr : float, default 1.0
        The least mean S/N of a pixel redward of Lyα.
    min_pixels : int, default 50
        The fewest good pixels in a forest.
    keep_bal : bool, default False
        Whether to keep quasars with broad absorption lines whose troughs neither `masks` nor their catalogue gives.
    client : distributed.Client, optional
        A dask client. By default the local cores are used.

    Returns
    -------
    Deltas
        A `Forest` for each spectrum that passed the cuts. The others are in `dropped`.

    Examples
    --------
    >>> spectra = lya.mock_survey(40)
    >>> deltas = lya.extract_deltas(spectra)
    >>> len(deltas) + len(deltas.dropped)
    40
    >>> deltas.settings["continuum"]
    'fitted'
    """
    if isinstance(spectra, Deltas):
        raise LyaError("spectra must be spectra, but these are deltas already. To mask them, use deltas.masked(masks).")
    sample = as_sample(spectra)
    continua = None if continua is None else as_continua(continua)
    constant_weights = arguments.flag(constant_weights, "constant_weights")
    cutter = Cutter(
        mean_flux=None if mean_flux is None else as_mean_flux(mean_flux),
        rest_range=_wavelength_range(rest_range, "rest_range"),
        wave_range=_wavelength_range(wave_range, "wave_range"),
        min_forest_snr=arguments.number(min_forest_snr, "min_forest_snr"),
        min_red_snr=arguments.number(min_red_snr, "min_red_snr"),
        min_pixels=max(arguments.whole_number(min_pixels, "min_pixels"), FEWEST_PIXELS),
        keep_bal=arguments.flag(keep_bal, "keep_bal"),
        masks=as_masks(masks),
    )

    lean = sample._resolved_up_to(cutter.rest_range[1])
    batches = lean.map(cutter, "Cutting out forests", client, beside=partial(continua_for, continua))
    return deltas_from(batches, cutter, sample.settings, continua, constant_weights)


def deltas_from(
    batches: Iterable[Cutouts],
    cutter: Cutter,
    labels: Settings,
    continua: SuppliedContinua | None = None,
    constant_weights: bool = False,
) -> Deltas:
    """The deltas of all that the `cutter` has cut out of spectra with these `labels`."""
    # The fit passes over the pixels many times, so they wait in scratch space.
    pixels: Spool[ForestPixels] = Spool()
    quasars: Spool[list[Quasar]] = Spool()
    dropped: list[Dropped] = []
    are_true: list[bool] = []
    masks_used: list[str] = []
    side_bands: list[Array] = []
    ids: list[list[Id]] = []
    for batch in batches:
        dropped += batch.dropped
        side_bands.append(batch.side_bands)
        if batch.pixels is not None:
            pixels.append(batch.pixels)
            quasars.append(batch.quasars)
            ids.append([quasar.id for quasar in batch.quasars])
        for quasar in batch.quasars:
            are_true.append(quasar.has_true_continuum)
            masks_used += quasar.masks
    if not are_true:
        raise nothing_left("forest passed the cuts", dropped)

    kind, unknown = _what_to_fit(continua is not None, are_true, cutter.mean_flux is not None)
    start = SurveyFit.start(unknown, cutter.rest_range, cutter.wave_range, constant_weights)
    fit = fit_survey(pixels, len(are_true), start)

    model = {"model": "continua fitted over the sample"} if continua is None else continua_settings(continua)
    settings = provenance(labels, model, masks=cutter.masks.report(masks_used))
    settings |= {"continuum": kind, "with_dlas": masks_used.count("DLAs")} | _options(cutter, fit)
    divided, stretches = Divided(pixels, quasars, fit, settings), []
    for batch_pixels, batch_ids in zip(pixels, ids, strict=True):
        _, (delta, ivar, _) = fit.apply(batch_pixels)
        stretches.append(stretches_of(batch_pixels.starts, batch_pixels.wave, delta, ivar))
        is_positive = np.maximum.reduceat(ivar, batch_pixels.starts[:-1]) > 0
        dropped += [Dropped(id, "the fitted continuum is not positive") for id in compress(batch_ids, ~is_positive)]
        divided.take_in(batch_ids, is_positive)
    if not divided.ids:
        raise nothing_left("forest has a positive continuum", dropped)
    # The whole sample's calibration, which every part of it then shares.
    in_forests, in_side_bands = ([], stretches) if settings["side_band"] else (stretches, side_bands)
    settings[RECORD] = fit_noise(in_forests, in_side_bands, settings["simulated"])._as_record()
    return Deltas(divided.ids, divided, settings, fit=fit, breaks=divided.breaks, dropped=dropped)


def _wavelength_range(given: object, name: str) -> tuple[float, float]:
    low, high = arguments.interval(given, name, 1, LONGEST_WAVE, "Å")
    if high - low <= 1:
        raise arguments.wrong(given, name, "more than 1 Å wide")
    return low, high


def _what_to_fit(has_continua: bool, are_true: Sequence[bool], has_mean_flux: bool) -> tuple[str, Unknown]:
    """The kind of the continua, and what is left for the survey's fit to find."""
    if not has_continua:
        return "fitted", "continuum"
    if all(are_true):
        return "true", "nothing"
    if has_mean_flux:
        return "supplied", "nothing"
    if any(are_true):
        raise LyaError("Only some of the continua are a mock's true ones: give mean_flux=, or one kind of continua.")
    return "supplied", "mean flux"


def _options(cutter: Cutter, fit: SurveyFit) -> Settings:
    """The options and the outcome of a run, as its result records them."""
    outcome = "converged" if fit.converged else "was still moving"
    notes = [f"the fit {outcome} after {fit.iterations} iterations"]
    if cutter.mean_flux is not None:
        notes.append(GIVEN_MEAN_FLUX)
    return {name: getattr(cutter, name) for name in RECORDED} | {
        "rest_range": list(cutter.rest_range),
        "wave_range": list(cutter.wave_range),
        "side_band": cutter.rest_range[0] > LYA,
        "constant_weights": fit.constant_weights,
        "notes": notes,
    }
