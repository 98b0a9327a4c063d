"""One quasar's spectrum, and what a mock knows about itself."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from . import arguments
from .constants import Array, Curve, Id, Settings
from .errors import LyaError, Unusable
from .resolution import Resolution, as_resolution
from .units import to_f_lambda

MAX_PIXELS = 5_000_000
R_BAND = (5600.0, 7100.0)  # observed Å
REDSHIFT_LIMITS = (-0.1, 20.0)
MOST_REDDENING = 9.0  # magnitudes; a larger E(B−V), or a negative one, is a catalogue's filler


@dataclass(frozen=True, eq=False)
class Truth:
    """What went into a simulated spectrum.

    Parameters
    ----------
    continuum : ndarray
        The unabsorbed flux, on the spectrum's grid and in its units.
    model : callable
        The continuum at any observed wavelength in Å, also off the detector.
    mean_flux : callable, optional
        The forest's mean transmission, as a function of redshift.
    fine_wave : ndarray, optional
        The grid in Å on which the light was absorbed, which is finer than the spectrum's.
    transmission : ndarray, optional
        The diffuse forest's transmission on `fine_wave`, before the spectrograph.
    hcds : ndarray, optional
        A row for each thick absorber: its redshift, and log₁₀ of its column density in cm⁻².
    troughs : ndarray, optional
        A row for each broad absorption trough: two outflow velocities in km/s, and a depth.
    """

    continuum: Array
    model: Curve
    mean_flux: Curve | None = None
    fine_wave: Array | None = None
    transmission: Array | None = None
    hcds: Array | None = None
    troughs: Array | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Spectrum:
    """One object's flux against observed wavelength.

    Pixels with a non-finite flux, or a negative or non-finite `ivar`, are masked and counted in `notes`.

    Parameters
    ----------
    wave : array_like or Quantity
        Observed vacuum wavelengths in Å, increasing.
    flux : array_like or Quantity
        The flux density per unit wavelength, in any unit. A Quantity per frequency becomes erg/s/cm²/Å.
    ivar : array_like or Quantity
        The inverse variance of the flux. 0 masks a pixel.
    z : float, optional
        The quasar's redshift.
    id : int or str, default "spectrum"
        The name by which results and catalogues know it.
    resolution : float, array_like or Quantity, optional
        The σ of a Gaussian line-spread function in km/s, for all pixels or for each; or a resolution matrix as DESI
        stores it, diagonal × pixel. The power spectrum needs one.
    ebv : float, optional
        The Milky Way's reddening E(B−V) in magnitudes, on the scale of the SFD map, as DESI and SDSS give it.
    truth : Truth, optional
        What went into it, if it is a mock.
    stored_continuum : array_like, optional
        A continuum that came with the file, on `wave` and in the units of `flux`.
    meta : mapping, optional
        What else is known: `ra` and `dec` in degrees, `bal`, `zwarn`, `is_qso`, `instrument`, `file`,
        `flux_unit`, the `troughs` of broad absorption as pairs of velocities in km/s, and the `labels`.
    notes : tuple of str, optional
        What was done to it on the way in.
    halves : array_like, optional
        Two coadds of separate exposures, each as a row of flux and a row of `ivar`, for the cross-exposure power.

    Examples
    --------
    >>> wave = np.linspace(4000, 5000, 11)
    >>> lya.Spectrum(wave, flux=np.ones(11), ivar=np.full(11, 4.0), z=2.5, id="my quasar")
    Spectrum('my quasar', z = 2.5000, 4000.0–5000.0 Å, 11 pixels (0 masked))
    """

    wave: Array
    flux: Array
    ivar: Array
    z: float | None = None
    id: Id = "spectrum"
    resolution: Resolution | None = None
    ebv: float | None = None
    truth: Truth | None = None
    stored_continuum: Array | None = None
    meta: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    halves: Array | None = None

    def __post_init__(self) -> None:
        flux_unit = getattr(self.flux, "unit", None)
        wave = angstroms(self.wave)
        flux = arguments.numbers(self.flux, "flux", flux_unit or "")
        ivar_unit = flux_unit**-2 if flux_unit else getattr(self.ivar, "unit", None)
        ivar = arguments.numbers(self.ivar, "ivar", ivar_unit or "")
        _check_grid(wave, flux, ivar)
        arguments.instance(self.meta, "meta", Mapping, "a dictionary")  # type: ignore[type-abstract]
        notes = tuple(arguments.one_or_many(self.notes, "notes", str, "text"))

        clean: dict[str, Any] = {}
        factor, unit_name = (1.0, None) if flux_unit is None else to_f_lambda(str(flux_unit), wave)
        if unit_name is not None:
            clean["meta"] = {**self.meta, "flux_unit": unit_name}
        if np.ndim(factor):
            flux, ivar = flux * factor, ivar / factor**2
            notes += (f"converted from {flux_unit} to a flux per wavelength",)

        invalid = ~(np.isfinite(flux) & np.isfinite(ivar) & (ivar >= 0))
        if invalid.any():
            flux = np.where(np.isfinite(flux), flux, 0.0)
            ivar = np.where(invalid, 0.0, ivar)
            notes += (f"masked {invalid.sum()} pixels with an invalid flux or error",)

        clean |= {"wave": wave, "flux": flux, "ivar": ivar, "notes": notes}
        clean["id"] = arguments.object_id(self.id)
        clean["z"] = as_redshift(self.z)
        clean["resolution"] = as_resolution(self.resolution, len(wave))
        if self.ebv is not None:
            ebv = _number_or_none(self.ebv, "ebv", "mag")
            clean["ebv"] = ebv if ebv is not None and 0 <= ebv < MOST_REDDENING else None
        if self.truth is not None:
            arguments.instance(self.truth, "truth", Truth)
        if self.stored_continuum is not None:
            continuum = arguments.numbers(self.stored_continuum, "stored_continuum", flux_unit or "")
            if continuum.shape != wave.shape:
                raise LyaError(f"stored_continuum has the shape {continuum.shape}, and the wavelengths {wave.shape}")
            clean["stored_continuum"] = continuum * factor
        if self.halves is not None:
            clean["halves"] = as_halves(self.halves, wave)
        for name, value in clean.items():
            object.__setattr__(self, name, value)  # the only way to set a field of a frozen dataclass

    @property
    def good(self) -> Array:
        """Whether each pixel is unmasked."""
        return self.ivar > 0

    @property
    def sigma(self) -> Array:
        """The 1σ error of the flux, infinite where masked."""
        with np.errstate(divide="ignore"):
            return self.ivar**-0.5

    @property
    def redshift(self) -> float:
        """`z`, for steps that cannot do without it: a spectrum that has none is refused."""
        if self.z is None:
            raise Unusable("no redshift: give a catalogue, or z=")
        return self.z

    @property
    def rest_wave(self) -> Array:
        """The wavelengths in the quasar's frame, in Å."""
        return self.wave / (1 + self.redshift)

    @property
    def simulated(self) -> bool:
        """Whether it is a mock, made here or by another code."""
        return self.truth is not None or bool(self.meta.get("simulated"))

    @property
    def labels(self) -> Settings:
        """What every result that uses this spectrum inherits from it: `simulated`, `blinding` and `inputs`."""
        return {
            "simulated": self.simulated,
            "blinding": self.meta.get("blinding"),
            "inputs": self.meta.get("inputs", []),
        }

    def span(self, low: float, high: float) -> slice:
        """Find the pixels between two wavelengths.

        Parameters
        ----------
        low, high : float or Quantity
            Observed wavelengths in Å.

        Returns
        -------
        slice
            Those pixels.
        """
        limits = [arguments.number(low, "low", unit="Å"), arguments.number(high, "high", unit="Å")]
        start, stop = np.searchsorted(self.wave, limits)
        return slice(start, stop)

    def between(self, low: float, high: float) -> Self:
        """Cut out a range of wavelengths. A mock keeps its label, but not its `truth`.

        Parameters
        ----------
        low, high : float or Quantity
            Observed wavelengths in Å.

        Returns
        -------
        Spectrum
            Those pixels, with their resolution and any halves.
        """
        pixels = self.span(low, high)
        return replace(
            self,
            wave=self.wave[pixels],
            flux=self.flux[pixels],
            ivar=self.ivar[pixels],
            resolution=None if self.resolution is None else self.resolution[pixels],
            halves=None if self.halves is None else self.halves[..., pixels],
            stored_continuum=None if self.stored_continuum is None else self.stored_continuum[pixels],
            truth=None,
            meta={**self.meta, "simulated": self.simulated},
        )

    def ivar_without(self, ranges: Iterable[tuple[float, float]]) -> Array:
        """Mask ranges of wavelength in a copy of the inverse variance.

        Parameters
        ----------
        ranges : iterable of (float, float)
            Pairs of observed wavelengths in Å.

        Returns
        -------
        ndarray
            `ivar`, with 0 inside the ranges.
        """
        ivar = self.ivar.copy()
        for low, high in wavelength_ranges(ranges, "ranges"):
            ivar[self.span(low, high)] = 0
        return ivar

    def snr(self, low: float, high: float) -> float:
        """Measure the signal-to-noise ratio between two wavelengths.

        Parameters
        ----------
        low, high : float or Quantity
            Observed wavelengths in Å.

        Returns
        -------
        float
            The median S/N of a pixel, or NaN if nothing was measured there.
        """
        pixels = self.span(low, high)
        flux, ivar = self.flux[pixels], self.ivar[pixels]
        ratios = (flux * np.sqrt(ivar))[ivar > 0]
        return float(np.median(ratios)) if ratios.size else np.nan

    def with_note(self, note: str) -> Self:
        """Add a line to the notes.

        Parameters
        ----------
        note : str
            What was done to the spectrum.

        Returns
        -------
        Spectrum
            A copy with that note.
        """
        return replace(self, notes=(*self.notes, arguments.text(note, "note")))

    def plot(self) -> Any:
        """Plot the flux and its error.

        Returns
        -------
        holoviews.Overlay
            The plot, which shows itself in a notebook.
        """
        from lyatoolkit.plots.spectrum import plot_spectrum

        return plot_spectrum(self)

    def _with_blinding(self, label: str | None) -> Self:
        return replace(self, meta={**self.meta, "blinding": label})

    def __repr__(self) -> str:
        facts = [
            repr(self.id),
            "no redshift" if self.z is None else f"z = {self.z:.4f}",
            f"{self.wave[0]:.1f}–{self.wave[-1]:.1f} Å",
            f"{len(self.wave)} pixels ({np.sum(~self.good)} masked)",
        ]
        if self.simulated:
            facts.append("simulated")
        return f"Spectrum({', '.join([*facts, *self.notes])})"


def as_redshift(value: Any) -> float | None:
    """A quasar's redshift, or None for None and NaN."""
    z = _number_or_none(value, "z")
    if z is not None and not REDSHIFT_LIMITS[0] < z < REDSHIFT_LIMITS[1]:
        raise Unusable(f"the redshift z = {z:g} is not possible")
    return z


def as_halves(value: Any, wave: Array) -> Array:
    """The argument `halves`, as half × (values, inverse variance) × pixel. What is not finite is masked."""
    halves = arguments.numbers(value, "halves")
    if halves.shape != (2, 2, len(wave)):
        raise LyaError(f"halves must have the shape {(2, 2, len(wave))}, not {halves.shape}")
    good = np.isfinite(halves).all(axis=1, keepdims=True) & (halves[:, 1:] > 0)
    return halves if good.all() else np.where(good, halves, 0)


def angstroms(wave: Any, name: str = "wave") -> Array:
    """Wavelengths as plain numbers in Å."""
    return arguments.numbers(wave, name, "Å")


def wavelength_ranges(ranges: Any, name: str) -> list[tuple[float, float]]:
    """Pairs of wavelengths as plain numbers in Å."""
    if isinstance(ranges, str) or not np.iterable(ranges):
        raise arguments.wrong(ranges, name, "a list of pairs (low, high) in Å")
    return [arguments.interval(pair, name, unit="Å", strict=False) for pair in ranges]


def _number_or_none(value: Any, name: str, unit: str = "") -> float | None:
    is_blank = value is None or value is np.ma.masked or (isinstance(value, float | np.floating) and np.isnan(value))
    return None if is_blank else arguments.number(value, name, unit=unit)


def _check_grid(wave: Array, flux: Array, ivar: Array) -> None:
    if wave.ndim != 1 or not wave.shape == flux.shape == ivar.shape:
        raise LyaError(f"wave, flux and ivar differ in shape: {wave.shape}, {flux.shape}, {ivar.shape}")
    if not 2 <= len(wave) <= MAX_PIXELS:
        raise LyaError(f"a spectrum needs 2 to {MAX_PIXELS:,} pixels, not {len(wave):,}")
    if not (wave[0] > 0 and np.isfinite(wave[-1]) and np.all(wave[1:] > wave[:-1])):
        raise LyaError("wavelengths must be positive, finite and strictly increasing")
