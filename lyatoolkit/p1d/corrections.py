"""Corrections fitted to pairs of mock results, with and without an effect (Karaçaylı et al., §4.1 and §5)."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from astropy.table import Table
from numpy.polynomial import polynomial

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array, FilePath, Settings
from lyatoolkit.core.display import Summarised, simulated_label
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.provenance import provenance
from lyatoolkit.core.storage import FIRST_RELEASE, Stored

from .estimators import FFT, estimator_name
from .fiducial import PIVOT
from .result import SYSTEMATIC, PowerSpectrum, aligned, stack

SYSTEMATIC_SHARE = 0.3
MIN_SIGNAL_TO_NOISE = 3.0  # of a bin; a redshift that the mocks barely reach would get a wild correction
# The first release did not record what a correction holds for, but all its mocks were DESI-like.
FIRST_RELEASE_SCOPE = {"pixels": ["0.8 Å"], "simulated": True}


@dataclass(frozen=True, eq=False, repr=False)
class Correction(Summarised):
    """The change that an effect makes to the power of mocks, as `fit_correction` gives it.

    It is a polynomial in k / 0.009 s/km at each redshift. For the optimal estimator it is b = measured / reference − 1,
    and for the FFT it is reference / measured − 1. Call it with k in s/km and z for its value.

    Parameters
    ----------
    name : str
        The effect, which also names its term in the systematic budget.
    estimator : {"optimal", "FFT"}
        The estimator that it is for.
    ranges : Table
        Each `z`, with the `k_low` and `k_high` in s/km outside which its polynomial is held constant.
    coefficients : ndarray
        Realisation × redshift × power of k, the constant first.
    settings : dict, optional
        The mocks that it came from, and the data that it holds for: their `pixels`, `continuum` and `side_band`.
    """

    name: str
    estimator: str
    ranges: Table
    coefficients: Array
    settings: Settings = field(default_factory=dict)

    dropped = ()

    @property
    def table(self) -> Table:
        """The ranges, and the mean of each coefficient over the realisations, with its error."""
        table, realisations = self.ranges.copy(), len(self.coefficients)
        for power in range(self.coefficients.shape[-1]):
            values = self.coefficients[:, :, power]
            table[f"c{power}"] = values.mean(axis=0)
            if realisations > 1:
                table[f"c{power}_error"] = values.std(axis=0, ddof=1) / np.sqrt(realisations)
        for column in table.itercols():
            column.format = ".3g"
        return table

    def __call__(self, k: Array, z: Array | float) -> Array:
        """Evaluate the polynomial of the nearest redshift.

        Parameters
        ----------
        k : array_like or Quantity
            Wavenumbers in s/km.
        z : array_like or float
            Redshifts.

        Returns
        -------
        ndarray
            The fractional change.
        """
        k, z = np.broadcast_arrays(arguments.numbers(k, "k", "s/km"), arguments.numbers(z, "z"))
        fitted_z, k_low, k_high = (np.asarray(self.ranges[name]) for name in ("z", "k_low", "k_high"))
        nearest = np.abs(z[..., None] - fitted_z).argmin(axis=-1)
        x = np.clip(k, k_low[nearest], k_high[nearest]) / PIVOT
        coefficients = np.moveaxis(self.coefficients.mean(axis=0)[nearest], -1, 0)
        return polynomial.polyval(x, coefficients, tensor=False)

    def without(self, realisation: int) -> Self:
        """Leave one realisation out of the fit, so that it can judge the correction.

        Parameters
        ----------
        realisation : int
            Its position among the mocks, from 0.

        Returns
        -------
        Correction
            As fitted to the others.
        """
        if len(self.coefficients) < 2:
            raise LyaError("This correction has only one realisation, so none can be left out.")
        realisation = arguments.whole_number(realisation, "realisation", 0, len(self.coefficients) - 1)
        return replace(self, coefficients=np.delete(self.coefficients, realisation, axis=0))

    def mismatch(self, result: PowerSpectrum) -> str | None:
        """Say why the correction does not hold for a result's data.

        Parameters
        ----------
        result : PowerSpectrum
            The power to correct.

        Returns
        -------
        str or None
            The reason, or None if it holds.
        """
        data = arguments.instance(result, "result", PowerSpectrum).settings
        ours, theirs = self.settings.get("pixels"), data.get("pixels")
        if ours and theirs and ours != theirs:
            return f"its mocks had pixels of {' and '.join(ours)}, and these data have {' and '.join(theirs)}"
        if self.settings.get("side_band", False) != data.get("side_band", False):
            return "one of the two is of a side band, and the other of the Lyα forest"
        ours, theirs = self.settings.get("continuum", "unknown"), _continuum_of(result)
        if "unknown" not in (ours, theirs) and ours != theirs:
            return f"its mocks had {ours} continua, and these data have {theirs} ones"
        return None

    def apply(self, result: PowerSpectrum, share: float = SYSTEMATIC_SHARE, *, force: bool = False) -> PowerSpectrum:
        """Take the effect out of a result. Data that are unlike the mocks are refused; see `mismatch`.

        Parameters
        ----------
        result : PowerSpectrum
            From the same estimator, in km/s.
        share : float, default 0.3
            The share of the change that enters the systematic budget.
        force : bool, default False
            Whether to apply it even to data that are unlike the mocks. The result then says so.

        Returns
        -------
        PowerSpectrum
            The corrected power.
        """
        note = self._note_for(result, arguments.flag(force, "force"))
        share = arguments.number(share, "share", 0, 100)
        power = np.asarray(result.table["power"])
        size = self(result.table["k"], result.table["z"])
        if self.estimator == FFT:
            change = size * power
            covariance = result.covariance * np.outer(1 + size, 1 + size)
        else:
            change = -size / (1 + size) * result.smooth()
            covariance = result.covariance
        return result.changed(note, covariance, power=power + change, **{SYSTEMATIC + self.name: share * change})

    def plot(self) -> Any:
        """Plot the polynomial of each redshift.

        Returns
        -------
        holoviews.Layout
            The plot, which shows itself in a notebook.
        """
        from lyatoolkit.plots.power import plot_corrections

        return plot_corrections([self])

    def save(self, path: FilePath) -> None:
        """Write one FITS file.

        Parameters
        ----------
        path : str or Path
            The file to write.
        """
        parts = {"ranges": self.ranges, "coefficients": self.coefficients}
        Stored("correction", parts, self.settings | {"name": self.name, "estimator": self.estimator}).write(path)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Open what `save` wrote.

        Parameters
        ----------
        path : str or Path
            The file.

        Returns
        -------
        Correction
            The correction as it was saved.
        """
        stored = Stored.read(path, "correction")
        settings = dict(stored.settings)
        name, estimator = settings.pop("name"), estimator_name(settings.pop("estimator"))
        if settings["version"] == FIRST_RELEASE:
            settings |= FIRST_RELEASE_SCOPE
        return cls(name, estimator, stored.parts["ranges"], stored.parts["coefficients"], settings)

    def summary(self) -> list[str]:
        form = "reference / measured − 1" if self.estimator == FFT else "measured / reference − 1"
        title = f"The {self.name} correction of the {self.estimator} P1D, from {len(self.coefficients)} mocks"
        lines = [title + simulated_label(self.settings.get("simulated", True)), f"{form} = Σ cₙ (k / {PIVOT} s/km)ⁿ"]
        if self.settings.get("pixels"):
            lines.append(f"for pixels of {' and '.join(self.settings['pixels'])}")
        return lines

    def _note_for(self, result: PowerSpectrum, force: bool) -> str:
        """The line that a corrected result shows. One that may not be corrected is refused."""
        mismatch = self.mismatch(result)
        if result.estimator != self.estimator or result.units != "km/s":
            raise LyaError(f"This correction is for a result of the {self.estimator} estimator, in km/s.")
        if self.name in result.systematics and self.name not in result.settings.get("assumed", []):
            raise LyaError(f"The {self.name} correction has already been applied.")
        if mismatch and not force:
            raise LyaError(
                f"The {self.name} correction does not hold for this result: {mismatch}. "
                "Fit it to mocks that are like the data, or pass force=True."
            )
        if self.settings.get("pixels") and not result.settings.get("pixels"):
            warnings.warn("This P1D does not record its instrument: check that the mocks were like it.", stacklevel=3)
        note = f"corrected for {self.name}"
        if self.settings.get("inputs"):
            note += f", from {self.settings['inputs'][0]}"
        return f"{note}, although {mismatch}" if mismatch else note


def fit_correction(
    name: str, measured: PowerSpectrum | Sequence[PowerSpectrum], reference: PowerSpectrum | Sequence[PowerSpectrum]
) -> Correction:
    """Fit the change that an effect makes to the power: a line in k for the optimal estimator, a parabola for the FFT.

    Parameters
    ----------
    name : str
        The effect, such as "continuum".
    measured : PowerSpectrum or a sequence of them
        The power of each mock with the effect, in km/s.
    reference : PowerSpectrum or a sequence of them
        The power of the same mocks without it, from the same estimator and bins.

    Returns
    -------
    Correction
        For each redshift that the mocks measure well.
    """
    name = arguments.text(name, "name")
    measured = arguments.one_or_many(measured, "measured", PowerSpectrum)
    reference = arguments.one_or_many(reference, "reference", PowerSpectrum)
    if not measured or len(measured) != len(reference):
        raise LyaError("A correction needs a reference for each measured result, and at least one of each.")
    estimator = measured[0].estimator
    if any(result.estimator != estimator or result.units != "km/s" for result in (*measured, *reference)):
        raise LyaError("measured and reference must all come from one estimator, in km/s.")

    scope = _scope(measured, reference)
    results = aligned(*(result.select(result.reliable) for result in (*measured, *reference)))
    measured, reference = results[: len(measured)], results[len(measured) :]
    if estimator == FFT:
        ranges, coefficients = _fit_ratio(top=reference, bottom=measured, degree=2)
    else:
        ranges, coefficients = _fit_ratio(top=measured, bottom=reference, degree=1)
    return Correction(name, estimator, ranges, coefficients, scope)


def _scope(measured: Sequence[PowerSpectrum], reference: Sequence[PowerSpectrum]) -> Settings:
    """Where a correction comes from, and the data that it holds for."""
    first = measured[0]
    scope = provenance(*(result.settings for result in (*measured, *reference)))
    scope |= {"pixels": first.settings.get("pixels"), "side_band": first.settings.get("side_band", False)}
    if _continuum_of(first) != _continuum_of(reference[0]):  # the effect is that of this kind of continuum
        scope["continuum"] = _continuum_of(first)
    return scope


def _continuum_of(result: PowerSpectrum) -> str:
    return result.settings.get("deltas", {}).get("continuum", "unknown")


def _fit_ratio(top: Sequence[PowerSpectrum], bottom: Sequence[PowerSpectrum], degree: int) -> tuple[Table, Array]:
    """The ranges and coefficients of polynomials through top / bottom − 1, for each pair and redshift."""
    mean = stack(bottom)
    z, k, smooth = np.asarray(mean.table["z"]), np.asarray(mean.table["k"]), mean.smooth()
    slope = np.concatenate([_slope(k[z == node], smooth[z == node]) for node in np.unique(z)])
    excess = np.empty((len(z), len(top)))
    for pair, (one, other) in enumerate(zip(top, bottom, strict=True)):
        # Where the two sides weight a bin's modes differently, their powers belong to slightly different k.
        from_offset_in_k = slope * np.asarray(one.table["k"] - other.table["k"])
        excess[:, pair] = (np.asarray(one.table["power"] - other.table["power"]) - from_offset_in_k) / smooth
    signal_to_noise = smooth / np.hypot(stack(top).table["error"], mean.table["error"])

    ranges, coefficients = [], []
    for node in np.unique(z):
        rows = (z == node) & (signal_to_noise > MIN_SIGNAL_TO_NOISE)
        if rows.sum() > degree + 1:
            ranges.append((node, k[rows][0], k[rows][-1]))
            coefficients.append(polynomial.polyfit(k[rows] / PIVOT, excess[rows], degree, w=signal_to_noise[rows]))
    if not ranges:
        raise LyaError(f"No redshift has more than {degree + 1} well-measured bins to fit: use more mocks.")
    return Table(rows=ranges, names=("z", "k_low", "k_high")), np.moveaxis(np.array(coefficients), -1, 0)


def _slope(k: Array, power: Array) -> Array:
    return np.gradient(power, k) if len(k) > 1 else np.zeros(1)
