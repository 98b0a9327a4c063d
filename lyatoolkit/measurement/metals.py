"""Taking the metals' power out of a P1D, through a smooth model of the side band (Karaçaylı et al., eq. 3.8).

Subtracting bin by bin would add the side band's whole noise, and lose the redshifts that it does not reach.
"""

from dataclasses import replace

import numpy as np

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array
from lyatoolkit.core.errors import LyaError, NothingLeft
from lyatoolkit.core.parallel import Client
from lyatoolkit.core.sample import Spectra
from lyatoolkit.deltas.extract import extract_deltas
from lyatoolkit.deltas.masks import Masks, as_masks
from lyatoolkit.deltas.noise import NoiseCalibration
from lyatoolkit.deltas.noise_fit import SIDE_BAND
from lyatoolkit.p1d.averaging import Bands
from lyatoolkit.p1d.fft.estimator import p1d_fft
from lyatoolkit.p1d.fiducial import PIVOT
from lyatoolkit.p1d.result import PowerSpectrum

from .own_spectra import spectra_behind

C_IV, MG_II, SI_IV = 499.0, 769.0, 1933.0  # km/s between the two lines of each doublet
PRIOR_WIDTH = 0.5  # of each term, as a share of DESI's side-band power
Z_STEP = 0.6
MODEL_ERROR = 0.1  # of what is subtracted: the model's form, and the product of the metals with the forest
UNSEEN_ERROR = 0.3  # of DESI's side-band power, where that has to stand in


def subtract_metals(
    p1d: PowerSpectrum, spectra: Spectra, *, masks: Masks | str | None = None, client: Client = None
) -> PowerSpectrum:
    """Measure the power at rest 1268–1380 Å, where only metals absorb, and subtract a smooth fit to it.

    The fit starts from DESI's side-band power, which stands in where real spectra have no side band.

    Parameters
    ----------
    p1d : PowerSpectrum
        The forest's power, from either estimator, in km/s.
    spectra : Sample or list of Spectrum
        The spectra that it came from. Quasars of lower redshift among them help at the blue end.
    masks : Masks, "DESI" or "SDSS", optional
        The masks that its deltas were made with.
    client : distributed.Client, optional
        A dask client. By default the local cores are used.

    Returns
    -------
    PowerSpectrum
        With what was subtracted as `side_band`, the fit's uncertainty in the covariance, and a term in the budget.
    """
    arguments.instance(p1d, "p1d", PowerSpectrum)
    if "side_band" in p1d.table.colnames:
        raise LyaError("A side band has already been subtracted.")
    sample, _ = spectra_behind(p1d, spectra)
    pivot_z = float(np.median(p1d.table["z"]))
    terms = _terms(p1d, pivot_z)
    options = {"wave_range": p1d.settings["deltas"]["wave_range"], "masks": as_masks(masks).with_dlas(None)}
    try:
        deltas = extract_deltas(sample, rest_range=SIDE_BAND, client=client, **options)
        side_band = p1d_fft(
            deltas,
            z_edges=np.arange(max(min(p1d.table["z"]) - 0.2, 0), max(p1d.table["z"]) + 2 * Z_STEP, Z_STEP),
            noise=NoiseCalibration._recorded_in(p1d.settings) or p1d.settings["noise"],
            resolution=p1d.settings["resolution"],
            client=client,
        )
    except NothingLeft:
        return _without_side_band(p1d, desi=terms[:, 0])

    amounts, covariance = _fit(side_band, _terms(side_band, pivot_z))
    note = f"metals subtracted, as fitted to the side bands of {side_band.settings['forests']:,} quasars"
    metals = terms @ amounts
    return _subtracted(p1d, note, metals, MODEL_ERROR * np.abs(metals), terms @ covariance @ terms.T)


def _terms(result: PowerSpectrum, pivot_z: float) -> Array:
    """Bin × term of the model. The first is DESI's side-band power, which the others bend or make oscillate."""
    bands = Bands.of(result.table, result.settings | {"side_band": True})
    log_k = np.log(bands.k / PIVOT) / 2
    growth = 4 * np.log((1 + bands.z) / (1 + pivot_z)) * np.ones_like(log_k)
    doublets = [
        np.cos(bands.k * C_IV),
        log_k * np.cos(bands.k * C_IV),
        np.cos(bands.k * MG_II),
        np.cos(bands.k * SI_IV),
    ]
    shapes = np.array([np.ones_like(log_k), log_k, log_k**2, log_k**3, growth, growth * log_k, *doublets])
    return bands.mean(bands.fiducial * shapes).T


def _fit(side_band: PowerSpectrum, terms: Array) -> tuple[Array, Array]:
    """The amount of each term, and their covariance.

    The weights ignore the correlations: one strong absorber lifts every band, and would then drag the fit low.
    """
    weighted = terms.T / np.asarray(side_band.table["error"]) ** 2
    posterior = np.linalg.inv(weighted @ terms + np.eye(terms.shape[1]) / PRIOR_WIDTH**2)
    response = posterior @ weighted
    amounts = response @ (np.asarray(side_band.table["power"]) - terms[:, 0])
    amounts[0] += 1
    return amounts, response @ side_band.total_covariance() @ response.T + posterior @ posterior / PRIOR_WIDTH**2


def _without_side_band(p1d: PowerSpectrum, desi: Array) -> PowerSpectrum:
    if p1d.settings["simulated"]:
        return p1d.changed("these mocks have no side band, so no metals are subtracted")
    note = "these spectra have too little side band, so DESI's side-band power is subtracted"
    result = _subtracted(p1d, note, desi, UNSEEN_ERROR * desi, np.zeros_like(p1d.covariance))
    return replace(result, settings=result.settings | {"assumed": [*result.settings.get("assumed", []), "side_band"]})


def _subtracted(p1d: PowerSpectrum, note: str, metals: Array, error: Array, covariance: Array) -> PowerSpectrum:
    power = np.asarray(p1d.table["power"]) - metals
    return p1d.changed(note, p1d.covariance + covariance, power=power, side_band=metals, e_side_band=error)
