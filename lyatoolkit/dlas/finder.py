"""A catalogue of the damped absorbers in a sample's forests."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from astropy.table import Table

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import LYA, Id
from lyatoolkit.core.display import simulated_label
from lyatoolkit.core.errors import Dropped, nothing_left, tally
from lyatoolkit.core.parallel import Client
from lyatoolkit.core.provenance import provenance, provenance_lines
from lyatoolkit.core.sample import Spectra, as_sample, sort_out
from lyatoolkit.core.spectrum import Spectrum
from lyatoolkit.deltas.masks import Masks, as_masks

from .model import LOG_COLUMNS
from .search import Search

COLUMNS = {"Z_DLA": ".4f", "NHI": ".2f", "NHI_ERR": ".2f", "SIGNIFICANCE": ".1f", "PROBABILITY": ".3f", "Z_QSO": ".4f"}


def find_dlas(
    spectra: Spectra,
    *,
    masks: Masks | str | None = None,
    min_log_nhi: float = 20.0,
    min_probability: float = 0.5,
    client: Client = None,
) -> Table:
    """Find damped Lyman-α absorbers over rest 1035–1210 Å, by fitting Voigt profiles with the continuum.

    Parameters
    ----------
    spectra : Sample or list of Spectrum
        Quasars with redshifts. Those that are flagged are not searched, unless the flag is for broad absorption
        whose troughs are masked.
    masks : Masks, "DESI" or "SDSS", optional
        What to leave out. By default, the sky and Galactic lines of each spectrum's instrument.
    min_log_nhi : float, default 20.0
        log₁₀ of the least H I column density in cm⁻² to list, from 19.3 on. A DLA proper has over 20.3.
    min_probability : float, default 0.5
        The least probability, from 0.2 on, that a thick absorber lies there, and not just the forest and the noise.
    client : distributed.Client, optional
        A dask client. By default the local cores are used.

    Returns
    -------
    Table
        For `Masks(dlas=)`, a row for each absorber: its quasar's id as `TARGETID` (and as `NAME` if any id is text),
        its redshift `Z_DLA`, log₁₀ of its column density `NHI` with `NHI_ERR`, its `SIGNIFICANCE` in σ, its
        `PROBABILITY`, and `Z_QSO`. `meta["comments"]` says how many spectra were searched, and why not the others.

    Examples
    --------
    >>> spectra = lya.mock_survey(30, z_range=(2.8, 3.2), r_magnitude=20, hcds=True)
    >>> dlas = lya.find_dlas(spectra)
    >>> dlas.colnames[:3]
    ['TARGETID', 'Z_DLA', 'NHI']
    >>> deltas = lya.extract_deltas(spectra, masks=lya.Masks(dlas=dlas))
    """
    sample, masks = as_sample(spectra), as_masks(masks)
    least_column = arguments.number(min_log_nhi, "min_log_nhi", LOG_COLUMNS[0], LOG_COLUMNS[-1])
    probability = arguments.number(min_probability, "min_probability", 0.2, 0.999999)
    search = partial(_rows_of, masks=masks, least_log_odds=np.log(probability / (1 - probability)))

    rows: list[tuple[Any, ...]] = []
    dropped: list[Dropped] = []
    for found, left_out in sample.map(partial(sort_out, search), "Finding DLAs", client):
        rows += [row for quasar in found for row in quasar if row[2] >= least_column]
        dropped += left_out
    if len(dropped) == len(sample):
        raise nothing_left("spectrum could be searched for DLAs", dropped)

    table = Table(id_columns([row[0] for row in rows]))
    for number, (name, format) in enumerate(COLUMNS.items(), start=1):
        table[name] = np.array([row[number] for row in rows], float)
        table[name].format = format
    title = f"Automatic finds in {len(sample) - len(dropped):,} spectra{simulated_label(sample.simulated)}"
    lines = [
        title,
        *(f"not searched: {line}" for line in tally(dropped)),
        *provenance_lines(provenance(sample.settings)),
    ]
    table.meta["comments"] = [_in_ascii(line) for line in lines]
    return table


def _rows_of(spectrum: Spectrum, masks: Masks, least_log_odds: float) -> list[tuple[Any, ...]]:
    """The id and the values of `COLUMNS` for each absorber of one spectrum."""
    from scipy.special import expit

    masks.require_usable(spectrum, keep_bal=masks.bals is None and "troughs" in spectrum.meta)
    rows = []
    for one in Search(spectrum, masks).absorbers(least_log_odds):
        z = one.place * (1 + spectrum.redshift) / LYA - 1
        significance = np.sqrt(2 * max(one.gain, 0))
        rows.append(
            (spectrum.id, z, one.log_column, one.log_column_error, significance, expit(one.log_odds), spectrum.z)
        )
    return rows


def id_columns(ids: Sequence[Id]) -> dict[str, Any]:
    """A catalogue's TARGETID is a number, so it is blank for an id that is text, which goes under NAME."""
    is_text = [isinstance(id, str) for id in ids]
    numbers = np.array([0 if isinstance(id, str) else id for id in ids], np.int64)
    if not any(is_text):
        return {"TARGETID": numbers}
    return {"TARGETID": np.ma.array(numbers, mask=is_text), "NAME": np.array([str(id) for id in ids])}


def ids_of(table: Table) -> list[Id]:
    """The ids that `id_columns` was given."""
    numbers = table["TARGETID"].tolist()
    return [str(table["NAME"][row]) if number is None else number for row, number in enumerate(numbers)]


def _in_ascii(line: str) -> str:
    """As a FITS header needs it."""
    return line.replace("×", "x").encode("ascii", "backslashreplace").decode()
