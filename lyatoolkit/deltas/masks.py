"""What to leave out of a forest: sky and Galactic lines, damped absorbers and broad absorption troughs."""

import warnings
from collections import Counter
from collections.abc import Iterable
from copy import copy
from functools import cache
from typing import Literal, Self

import numpy as np
from astropy.table import Table

from lyatoolkit import published
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import LYA, Array, FilePath
from lyatoolkit.core.cuts import require_clean_quasar
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.foreign import as_spectrum
from lyatoolkit.core.provenance import source_name, tag
from lyatoolkit.core.spectrum import Spectrum, angstroms
from lyatoolkit.io.absorbers import AbsorberCatalog, read_bals
from lyatoolkit.io.dlas import RECOMMENDED, DlaCuts, read_dlas, without_repeats
from lyatoolkit.io.line_lists import NOT_A_LIST, read_lines
from lyatoolkit.physics.absorbers import hcd_transmission, trough_ranges
from lyatoolkit.physics.lines import AIRGLOW, GALACTIC

MAX_ABSORPTION = 0.2  # a damped absorber is masked beyond this, and divided out short of it
INSTRUMENTS = ("DESI", "SDSS")
NO_RANGES = np.empty((0, 2))
GALACTIC_TROUGH = 25  # Å to each side of the Milky Way's own damped Lyα
GALACTIC_LINE = 0.5  # Å to each side of its metal lines


class Masks:
    """The parts of each forest to leave out, for the `masks=` of `extract_deltas` and `measure_tau_eff`.

    Parameters
    ----------
    lines : {"auto", "DESI", "SDSS"}, path or None, default "auto"
        Sky and Galactic lines: a shipped list, a file in picca's layout, or none. "auto" takes the list of each
        spectrum's instrument, and none for a mock that has no sky lines. In the far ultraviolet it masks the airglow
        and the Milky Way's lines.
    dlas : path or Table, optional
        Damped absorbers: ids, `Z_DLA` and `NHI`. Each is masked where it absorbs over 20% of the light.
    bals : path or Table, optional
        Broad absorption troughs: ids, and their outflow velocities in km/s. By default, any troughs that the quasars'
        own catalogue lists are masked.
    correct_wings : bool, default True
        Whether to divide out the rest of each damped absorber. Switch it off to mask a mock where it has none.
    dla_cuts : DlaCuts or None, optional
        Which candidates of `dlas` to mask: by default those that its release recommends, and with None every one.

    Examples
    --------
    >>> mocks = lya.mock_survey(30, hcds=True)
    >>> masks = lya.Masks(lines="DESI", dlas=mocks.hcd_catalog())
    >>> flux, ivar = masks.apply(mocks[0])
    >>> bool((ivar == 0).any())
    True
    """

    def __init__(
        self,
        lines: Literal["auto", "DESI", "SDSS"] | FilePath | None = "auto",
        dlas: FilePath | Table | None = None,
        bals: FilePath | Table | None = None,
        correct_wings: bool = True,
        dla_cuts: DlaCuts | None = RECOMMENDED,
    ) -> None:
        self.correct_wings = arguments.flag(correct_wings, "correct_wings")
        self.lines: str | None = None
        self.dlas: AbsorberCatalog | None = None
        self.bals: AbsorberCatalog | None = None
        self._own_lines: dict[str, Array] | None = None
        self._sources: dict[str, str] = {}  # what to call each mask in a result's provenance

        if isinstance(lines, str) and lines.upper() in ("AUTO", *INSTRUMENTS):
            self.lines = arguments.choice(lines, "lines", ("auto", *INSTRUMENTS))
            self._sources["lines"] = "each instrument's list" if self.lines == "auto" else f"{self.lines}'s list"
        elif isinstance(lines, Table):
            raise LyaError(f"The table given as lines {NOT_A_LIST}.")
        elif lines is not None:
            self.lines = str(arguments.path(lines, "lines"))
            self._own_lines = read_lines(self.lines)
            self._sources["lines"] = f"{source_name(lines)} {tag(self._own_lines)}"
        if dla_cuts is not None:
            arguments.instance(dla_cuts, "dla_cuts", DlaCuts, "a DlaCuts, or None")
        self._take_dlas(dlas, dla_cuts)
        if bals is not None:
            self.bals = read_bals(arguments.table_or_path(bals, "bals"))
            self._sources["BALs"] = f"{source_name(bals)} {tag(self.bals)}"

    def with_dlas(self, dlas: FilePath | Table | None) -> Self:
        """Make a copy with other damped absorbers.

        Parameters
        ----------
        dlas : path, Table or None
            A catalogue whose every row to mask, such as that of `find_dlas`; or None for no absorbers.

        Returns
        -------
        Masks
            The same lines and troughs, with those absorbers.
        """
        changed = copy(self)
        changed.dlas = None
        changed._sources = {name: source for name, source in self._sources.items() if name != "DLAs"}
        changed._take_dlas(dlas, None)
        return changed

    def apply(self, spectrum: Spectrum, pixels: slice = slice(None)) -> tuple[Array, Array]:
        """Mask a spectrum, and free it of damping wings.

        Parameters
        ----------
        spectrum : Spectrum
            A quasar with a redshift.
        pixels : slice, optional
            The pixels to work on; by default all.

        Returns
        -------
        flux, ivar : ndarray
            Those pixels' flux, and their inverse variance with 0 where masked.
        """
        spectrum = as_spectrum(spectrum)
        arguments.instance(pixels, "pixels", slice)
        wave, flux, ivar = spectrum.wave[pixels], spectrum.flux[pixels], spectrum.ivar[pixels].copy()
        if len(self._dlas_of(spectrum)):
            passed = self.dla_transmission(spectrum, wave)
            keep = passed > 1 - MAX_ABSORPTION
            ivar[~keep] = 0
            if self.correct_wings:
                flux = flux / np.where(keep, passed, 1)
                ivar *= passed**2

        bounds = np.searchsorted(wave, self._masked_ranges(spectrum))
        for start, stop in bounds[bounds[:, 0] < bounds[:, 1]].tolist():
            ivar[start:stop] = 0
        return flux, ivar

    def dla_transmission(self, spectrum: Spectrum, wave: Array) -> Array:
        """Give the share of the light that passes a quasar's catalogued damped absorbers.

        Parameters
        ----------
        spectrum : Spectrum
            The quasar.
        wave : array_like or Quantity
            Observed wavelengths in Å.

        Returns
        -------
        ndarray
            The transmission at each wavelength; 1 if it has no absorber.
        """
        spectrum = as_spectrum(spectrum)
        wave = angstroms(wave)
        passed = np.ones(wave.shape)
        for z, log_column in self._dlas_of(spectrum):
            passed *= hcd_transmission(wave, z, log_column)
        return passed

    def require_usable(self, spectrum: Spectrum, keep_bal: bool) -> None:
        """Refuse a quasar that is flagged. One with broad absorption may stay if its troughs are masked.

        Parameters
        ----------
        spectrum : Spectrum
            The quasar.
        keep_bal : bool
            Whether to let broad absorption pass even if it is not masked.
        """
        spectrum = as_spectrum(spectrum)
        troughs_are_masked = self.bals is not None and len(self.bals.of(spectrum)) > 0
        require_clean_quasar(spectrum, keep_bal=keep_bal or troughs_are_masked)

    def used_on(self, spectrum: Spectrum) -> list[str]:
        """Say which masks have anything for a spectrum.

        Parameters
        ----------
        spectrum : Spectrum
            The quasar.

        Returns
        -------
        list of str
            Any of "lines", "DLAs" and "BALs", and "troughs" for those from the quasar's own catalogue.
        """
        used = ["lines"] if self._lines_for(spectrum) else []
        if self.bals is None and "troughs" in spectrum.meta:
            used.append("troughs")
        return used + [name for name, catalog in self._catalogs().items() if len(catalog.of(spectrum))]

    def report(self, uses: Iterable[str]) -> list[str]:
        """Say how many spectra each mask matched, and warn of a catalogue that matched none.

        Parameters
        ----------
        uses : iterable of str
            What `used_on` gave for every spectrum, end to end.

        Returns
        -------
        list of str
            A line for each mask, for a result's provenance.
        """
        counts = Counter(uses)
        lines = []
        if counts["lines"]:
            lines.append(f"sky and Galactic lines masked in {counts['lines']:,} spectra ({self._sources['lines']})")
        if counts["troughs"]:
            lines.append(f"BAL troughs masked in {counts['troughs']:,} spectra, from the quasars' own catalogue")
        for name, catalog in self._catalogs().items():
            source = f"a catalogue of {len(catalog.values):,} ({self._sources[name]})"
            lines.append(f"{name} masked in {counts[name]:,} spectra, from {source}")
            if len(catalog.values) and not counts[name]:
                warnings.warn(f"No spectrum matches the catalogue of {name}: check its ids.", stacklevel=3)
        if counts["DLAs"] and not self.correct_wings:
            lines.append("the DLAs' wings are left as they are")
        return lines

    def __repr__(self) -> str:
        return f"Masks({'; '.join(f'{name}: {source}' for name, source in self._sources.items())})"

    def _take_dlas(self, dlas: FilePath | Table | None, dla_cuts: DlaCuts | None) -> None:
        if dlas is not None:
            self.dlas = read_dlas(arguments.table_or_path(dlas, "dlas"), dla_cuts)
            cuts = f"; {self.dlas.cuts}" if self.dlas.cuts else ""
            self._sources["DLAs"] = f"{source_name(dlas)} {tag(self.dlas)}{cuts}"

    def _catalogs(self) -> dict[str, AbsorberCatalog]:
        catalogs = {"DLAs": self.dlas, "BALs": self.bals}
        return {name: catalog for name, catalog in catalogs.items() if catalog is not None}

    def _dlas_of(self, spectrum: Spectrum) -> Array:
        """Rows of redshift and log₁₀ column density."""
        return np.empty((0, 2)) if self.dlas is None else without_repeats(self.dlas.of(spectrum))

    def _masked_ranges(self, spectrum: Spectrum) -> Array:
        """Rows of two observed wavelengths: lines in each frame, and troughs."""
        lines, stretch = self._lines_for(spectrum), 1 + spectrum.redshift
        ranges = [lines.get("OBS", NO_RANGES), lines.get("RF", NO_RANGES) * stretch]
        for z, _ in self._dlas_of(spectrum):
            ranges.append(lines.get("RF_DLA", NO_RANGES) * (1 + z))
        troughs = np.array(spectrum.meta.get("troughs", NO_RANGES)) if self.bals is None else self.bals.of(spectrum)
        if len(troughs):
            ranges.append(trough_ranges(troughs).reshape(-1, 2) * stretch)
        return np.concatenate(ranges)

    def _lines_for(self, spectrum: Spectrum) -> dict[str, Array]:
        """Ranges by the frame that they are in: "OBS", "RF" or "RF_DLA"."""
        if self._own_lines is not None:
            return self._own_lines
        instrument = self.lines
        if instrument == "auto" and spectrum.wave[0] < GALACTIC[-1][1]:
            return _ultraviolet_lines()
        if instrument == "auto":
            has_sky_lines = spectrum.meta.get("sky_lines", not spectrum.simulated)
            instrument = spectrum.meta.get("instrument") if has_sky_lines else None
        return _shipped_lines(instrument) if instrument in INSTRUMENTS else {}


def as_masks(masks: Masks | str | None) -> Masks:
    """The argument `masks`: a `Masks`, the name of a shipped list of lines, or None for the default."""
    if masks is None:
        return Masks()
    if isinstance(masks, str) and masks.upper() in ("AUTO", *INSTRUMENTS):
        return Masks(lines=masks)
    return arguments.instance(masks, "masks", Masks, '"DESI", "SDSS" or a Masks, such as Masks(dlas="dlas.fits")')


@cache
def _shipped_lines(instrument: str) -> dict[str, Array]:
    table = published.table(f"lines_{instrument.lower()}")
    return {"OBS": np.column_stack([table["low"], table["high"]])}


@cache
def _ultraviolet_lines() -> dict[str, Array]:
    """The airglow and the Milky Way's absorption, which any spectrum from space has."""
    lines = [(wave - GALACTIC_LINE, wave + GALACTIC_LINE) for _, wave in GALACTIC]
    return {"OBS": np.array([*AIRGLOW.values(), *lines, (LYA - GALACTIC_TROUGH, LYA + GALACTIC_TROUGH)])}
