"""Fits on their way to and from other programs: FITS files and linetools."""

import json
from dataclasses import replace
from importlib.resources import files
from typing import Any

import numpy as np
from astropy import units as u
from astropy.io import fits
from astropy.table import Table

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array, Id
from lyatoolkit.core.foreign import OURS, as_spectrum, from_linetools, linetools_angstroms, luggage
from lyatoolkit.core.spectrum import Spectrum
from lyatoolkit.core.storage import result_header
from lyatoolkit.cos.knots import KnotContinuum
from lyatoolkit.io.spectra import read_spectrum

from .editor import FitEditor

# The values of an exported mask, which is 0 for a good pixel.
BAD_DATA = 1
PAINTED = 2
AIRGLOW = 3


def fits_file(editor: FitEditor) -> fits.HDUList:
    """An object's pixels with their continuum, its knots, and a header that says where they came from."""
    original = editor.original
    mask = np.zeros(len(original.wave), np.int16)
    mask[original.ivar_without(editor.fit.airglow) == 0] = AIRGLOW
    mask[original.ivar_without(editor.fit.masks) == 0] = PAINTED
    mask[~original.good] = BAD_DATA
    pixels = {
        "WAVE": original.wave * u.AA,
        "FLUX": original.flux,
        "ERROR": _error(original),
        "MASK": mask,
        "CONTINUUM": editor.continuum(original.wave),
        "CONTINUUM_ERROR": editor.sigma(original.wave),
    }
    return fits.HDUList(
        [
            fits.PrimaryHDU(header=_header(editor)),
            fits.BinTableHDU(Table(pixels), name="SPECTRUM"),
            fits.BinTableHDU(Table(editor.knots, names=("WAVE", "FLUX")), name="KNOTS"),
        ]
    )


def to_xspectrum1d(spectrum: Spectrum, continuum: KnotContinuum | None = None) -> Any:
    """Hand a spectrum to linetools.

    Parameters
    ----------
    spectrum : Spectrum
        The spectrum. Its masked pixels get an error of 0.
    continuum : KnotContinuum, optional
        Its continuum, whose knots go where linetools' own fitter keeps them. By default, any that came with its file.

    Returns
    -------
    linetools.spectra.xspectrum1d.XSpectrum1D
        The spectrum, with its redshift, id and labels in `meta`.
    """
    spectrum = as_spectrum(spectrum)
    if continuum is not None:
        arguments.instance(continuum, "continuum", KnotContinuum)
    from linetools.spectra.xspectrum1d import XSpectrum1D

    values = spectrum.stored_continuum if continuum is None else continuum(spectrum.wave)
    converted = XSpectrum1D.from_tuple((spectrum.wave * u.AA, spectrum.flux, _error(spectrum), values), masking="none")
    converted.meta["redshift"] = spectrum.z
    converted.meta[OURS] = luggage(spectrum)
    if continuum is not None:
        converted.meta["contpoints"] = continuum.knots.tolist()
    return converted


def from_xspectrum1d(
    source: Any, z: float | None = None, id: Id | None = None
) -> tuple[Spectrum, KnotContinuum | None]:
    """Take a spectrum from linetools.

    Parameters
    ----------
    source : linetools.spectra.xspectrum1d.XSpectrum1D
        The spectrum. If it holds several, the selected one is taken.
    z : float, optional
        The quasar's redshift. By default, any that `to_xspectrum1d` left in it.
    id : int or str, optional
        The name by which results will know it. By default, the one that it had here or in its header, or "spectrum".

    Returns
    -------
    spectrum : Spectrum
        On vacuum wavelengths in Å, and never divided by its continuum.
    continuum : KnotContinuum or None
        The curve through its knots, if it has any.
    """
    from linetools.spectra.xspectrum1d import XSpectrum1D

    arguments.instance(source, "source", XSpectrum1D, "an XSpectrum1D of linetools")
    spectrum = from_linetools(source, source.select)
    spectrum = replace(spectrum, z=spectrum.z if z is None else z, id=spectrum.id if id is None else id)
    knots = source.meta.get("contpoints")
    if knots is None or len(knots) == 0:
        return spectrum, None
    knot_wave, knot_flux = np.array(knots, float).T
    return spectrum, KnotContinuum(np.column_stack([linetools_angstroms(knot_wave, source), knot_flux]))


def linetools_example() -> Spectrum:
    """Open a real spectrum that linetools ships: Q0002−422 at high resolution (Crighton et al. 2015).

    Returns
    -------
    Spectrum
        The quasar, at z = 2.76.
    """
    spectrum = read_spectrum(str(files("linetools") / "spectra/tests/files/q0002m422.txt.gz"), z=2.76)
    return replace(spectrum, id="Q0002-422")


def _header(editor: FitEditor) -> fits.Header:
    """The fit's facts and provenance as settings, and the main ones as keywords that any program shows."""
    spectrum, fit = editor.original, editor.fit
    # In every result's settings "masks" is lines of text, so the ranges themselves need another name.
    header = result_header("fit", fit.facts() | {"masked_ranges": fit.masks} | editor.settings)
    blinding = spectrum.labels["blinding"]
    keywords = {
        "REDSHIFT": editor.z,
        "EBV": spectrum.ebv,
        "INSTRUME": spectrum.meta.get("instrument"),
        "TARGNAME": _as_ascii(spectrum.id),
        "STATE": fit.state,
        "SIMULATE": spectrum.simulated,
        "BLINDING": None if blinding is None else _as_ascii(blinding),
    }
    header.update({key: value for key, value in keywords.items() if value is not None})
    return header


def _as_ascii(value: object) -> str:
    """Text that a FITS header can hold, with other letters escaped as JSON escapes them."""
    quoted = json.dumps(str(value))
    return quoted[1:-1]


def _error(spectrum: Spectrum) -> Array:
    """The 1σ error, with 0 for a masked pixel as other programs expect."""
    return np.where(spectrum.good, spectrum.sigma, 0)
