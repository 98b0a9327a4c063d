"""From spectra to a P1D that can be published."""

from __future__ import annotations  # so that help() shows ArrayLike by its name

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from astropy.table import Table
from numpy.typing import ArrayLike

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import LYA, FilePath
from lyatoolkit.core.errors import LyaError, NothingLeft
from lyatoolkit.core.parallel import Client
from lyatoolkit.core.sample import Sample, Spectra, as_sample
from lyatoolkit.core.spectrum import Spectrum
from lyatoolkit.core.storage import as_json, replacing
from lyatoolkit.deltas.deltas import Deltas
from lyatoolkit.deltas.extract import extract_deltas
from lyatoolkit.deltas.masks import Masks, as_masks
from lyatoolkit.deltas.noise import NoiseCalibration
from lyatoolkit.dlas.finder import COLUMNS, find_dlas, ids_of
from lyatoolkit.p1d.estimators import FFT, OPTIMAL, estimator_name
from lyatoolkit.p1d.noise import CALIBRATED, as_noise_kind, calibrate_noise
from lyatoolkit.p1d.result import PowerSpectrum, common_rows
from lyatoolkit.p1d.runs import forest_fingerprints
from lyatoolkit.p1d.smoothing import FEWEST_BINS

from .bins import estimate, suitable_bins, worth
from .metals import subtract_metals
from .mirrors import correct_with_mocks
from .null_result import NullTests
from .null_tests import run_null_tests
from .own_spectra import with_ids
from .power_result import P1dMeasurement
from .resuming import file_for, kept
from .splits import STANDARD, Property, Split, as_splits

LEAST_WORTH = 6  # quasars or segments, for a bin's error to be believed
EDGE_Z = 2.0  # the paper leaves this redshift out, since a survey's bluest pixels are its worst


def measure_p1d(
    spectra: Spectra,
    *,
    masks: Masks | str | None = None,
    estimator: Literal["optimal", "FFT"] = "optimal",
    k_edges: ArrayLike | None = None,
    z_nodes: ArrayLike | None = None,
    rest_range: tuple[float, float] = (1050.0, 1180.0),
    wave_range: tuple[float, float] = (3600.0, 7000.0),
    noise: Literal["calibrated", "pipeline", "cross"] | NoiseCalibration = "calibrated",
    resolution: float | None = None,
    resolution_error: float | None = None,
    null_tests: bool | Mapping[str, Property] = True,
    seed: int = 0,
    client: Client = None,
    checkpoint: FilePath | None = None,
) -> P1dMeasurement:
    """Measure the forest's 1D power spectrum from spectra, with every correction and the systematic budget.

    It calibrates the noise, finds and masks damped absorbers, fits continua, estimates the power, subtracts the metals,
    corrects the rest by mocks that mirror the sample, and runs null tests. Each step is a function of its own.

    Parameters
    ----------
    spectra : Sample or list of Spectrum
        Quasars with redshifts.
    masks : Masks, "DESI" or "SDSS", optional
        What to leave out. Unless it has a catalogue of DLAs, `find_dlas` makes one.
    estimator : {"optimal", "FFT"}, default "optimal"
        The estimator. The FFT takes about half as long, and leaves out forests with an S/N below 1.
    k_edges : array_like or Quantity, optional
        The edges of the bands in s/km. By default `suitable_bins` chooses them.
    z_nodes : array_like, optional
        The redshifts to measure at, likewise.
    rest_range : (float, float) or Quantity, default (1050.0, 1180.0)
        The rest wavelengths of the forest, in Å.
    wave_range : (float, float) or Quantity, default (3600.0, 7000.0)
        The observed wavelengths to use, in Å.
    noise : {"calibrated", "pipeline", "cross"} or NoiseCalibration, default "calibrated"
        The noise to subtract, as for the estimators.
    resolution : float or Quantity, optional
        The σ of a Gaussian line-spread function in km/s, for spectra that state none.
    resolution_error : float, optional
        The share by which the resolution may be wrong. By default, the paper's 1.5% for DESI.
    null_tests : bool or dict, default True
        Whether to run the standard `null_tests`, with the FFT estimator; or functions of a forest by name, to split by
        as well.
    seed : int, default 0
        The seed of the mocks.
    client : distributed.Client, optional
        A dask client. By default the local cores are used.
    checkpoint : str or Path, optional
        A folder for the outcome of each slow step. The same call goes on from it after an interruption.

    Returns
    -------
    P1dMeasurement
        A `PowerSpectrum` of the bins that are well measured, which also has its `stages` and `null_tests`.

    Examples
    --------
    >>> p1d = lya.measure_p1d(lya.mock_survey(100, z_range=(2.6, 3.0)), estimator="FFT")
    >>> list(p1d.changes)
    ['noise', 'DLAs', 'metals', 'mocks']
    >>> p1d.compare("eBOSS").dof
    14
    """
    if isinstance(spectra, Deltas):
        raise LyaError("measure_p1d needs the spectra themselves. For deltas, use p1d_qmle or p1d_fft, and null_tests.")
    spectra, masks, name = as_sample(spectra), as_masks(masks), estimator_name(estimator)
    splits, seed = _splits(null_tests), arguments.seed(seed)
    is_calibrated = as_noise_kind(noise, ("pipeline", "cross")) == CALIBRATED
    if resolution_error is not None:
        arguments.positive(resolution_error, "resolution_error", 1)
    folder = None if checkpoint is None else arguments.path(checkpoint, "checkpoint")

    extract = partial(extract_deltas, spectra, rest_range=rest_range, wave_range=wave_range, client=client)

    # Absorbers are easier to mask in bright spectra, which would tilt the noise's calibration. So that comes first.
    unmasked = extract(masks=masks.with_dlas(None))
    if unmasked.side_band:
        raise arguments.wrong(rest_range, "rest_range", "within the forest, below 1216 Å")
    if is_calibrated and not isinstance(noise, NoiseCalibration):
        noise = calibrate_noise(unmasked)
    common: dict[str, Any] = {"noise": noise, "resolution": resolution, "client": client}
    bins = suitable_bins(unmasked, name, k_edges=k_edges, z_nodes=z_nodes)
    first_estimate = _estimate(unmasked, name, bins | common, folder)

    found = None
    if masks.dlas is None:
        found = _found_dlas(spectra, unmasked, masks, client, folder)
        masks = masks.with_dlas(found)
    deltas = extract(masks=masks)
    p1d = _with_first_changes(_estimate(deltas, name, bins | common, folder), first_estimate)
    p1d = _well_measured(p1d, keep_edge=z_nodes is not None)

    p1d = subtract_metals(p1d, spectra, masks=masks, client=client)
    try:
        p1d = correct_with_mocks(p1d, spectra, masks=masks, seed=seed, client=client, checkpoint=folder)
    except NothingLeft as reason:
        p1d = p1d.changed(f"not corrected by mocks, since none could be measured: {reason}")
    tests = run_null_tests(deltas, splits, FFT, **common) if splits else None
    return _as_measurement(p1d.with_budget(resolution_error), deltas, found, tests)


def _splits(null_tests: Any) -> dict[str, Split]:
    if isinstance(null_tests, Mapping):
        return STANDARD | as_splits(null_tests)
    return STANDARD if arguments.flag(null_tests, "null_tests") else {}


def _estimate(deltas: Deltas, estimator: str, options: dict[str, Any], folder: Path | None) -> PowerSpectrum:
    """The estimate, which for the optimal estimator resumes from the folder. The FFT is quick enough to repeat."""
    if estimator != OPTIMAL or folder is None:
        return estimate(deltas, estimator, **options)
    inputs = {name: value for name, value in options.items() if name != "client"} | {
        "resolution": str(options["resolution"])
    }
    path = file_for(folder, "estimate.fits", forest_fingerprints(deltas, options["client"]), inputs)
    return estimate(deltas, estimator, checkpoint=path, **options)


def _found_dlas(spectra: Sample[Spectrum], deltas: Deltas, masks: Masks, client: Client, folder: Path | None) -> Table:
    """The absorbers of the spectra that gave these deltas."""

    def save(table: Table, path: Path) -> None:
        with replacing(path) as temporary:
            table.write(temporary, format="ascii.ecsv")

    inputs = None if folder is None else (forest_fingerprints(deltas, client), spectra.settings["inputs"], repr(masks))
    search = partial(find_dlas, with_ids(spectra, set(deltas.ids)), masks=masks, client=client)
    return kept(file_for(folder, "dlas.ecsv", inputs), search, save, load=partial(Table.read, format="ascii.ecsv"))


def _with_first_changes(p1d: PowerSpectrum, unmasked: PowerSpectrum) -> PowerSpectrum:
    """With what the noise's calibration and the DLAs' masks changed, in the bins that both estimates have."""
    rows, rows_unmasked = common_rows(p1d, unmasked)
    p1d, before = p1d.select(rows), unmasked.table[rows_unmasked]
    calibration = NoiseCalibration._recorded_in(p1d.settings)
    eta = 1 if calibration is None else calibration(LYA * (1 + before["z"].value))
    change_dlas = p1d.table["power"].value - before["power"].value
    return p1d.changed(None, None, change_noise=(1 / eta - 1) * before["noise"].value, change_dlas=change_dlas)


def _well_measured(p1d: PowerSpectrum, keep_edge: bool) -> PowerSpectrum:
    """The reliable bins. Those that rest on a few quasars, or on a survey's edge, go too if enough others are left."""
    good = p1d.reliable & (worth(p1d) >= LEAST_WORTH) & (keep_edge | (p1d.table["z"].value != EDGE_Z))
    rows = good if good.sum() >= FEWEST_BINS else p1d.reliable
    if rows.sum() < FEWEST_BINS:
        remedy = 'more spectra, or estimator="FFT"' if p1d.estimator == OPTIMAL else "more spectra"
        raise LyaError(f"The corrections need {FEWEST_BINS} reliable bins, and there are {rows.sum()}: use {remedy}.")
    chosen = p1d.select(rows)
    notes = [note for note in chosen.settings["notes"] if " bins " not in note]  # they counted the estimator's own
    notes.append(f"of {len(rows)} bins with data, {rows.sum()} were well measured and kept")
    return replace(chosen, settings=chosen.settings | {"notes": notes})


def _as_measurement(p1d: PowerSpectrum, deltas: Deltas, found: Table | None, tests: NullTests | None) -> P1dMeasurement:
    parts, settings = dict(p1d.parts), dict(p1d.settings)
    if found is not None:
        parts["dlas"] = Table({"id": as_json(ids_of(found))} | {name: found[name].value for name in COLUMNS})
        settings["notes"] = [
            *settings["notes"],
            f"thick absorbers that were found automatically and masked: {len(found):,}",
        ]
    if tests is not None:
        null_parts, settings["null_tests"] = tests._stored()
        parts |= null_parts
    return P1dMeasurement(p1d.table, p1d.covariance, settings, [*deltas.dropped, *p1d.dropped], parts)
