"""Which COS quasars are fit to train on (Turner et al. 2024, §2.1)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from astropy.table import Row, Table

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array, Settings
from lyatoolkit.core.display import Summarised, blinding_note, simulated_label
from lyatoolkit.core.errors import Dropped
from lyatoolkit.core.provenance import provenance
from lyatoolkit.core.resample import rebin
from lyatoolkit.core.sample import Sample, Spectra, as_sample
from lyatoolkit.core.spectrum import Spectrum

RESOLVING_POWER = 18_000  # G130M and G160M
FOREST_EDGES = np.linspace(1070, 1200, 1301)  # rest Å, 0.1 Å apart
NO_REDSHIFT = "no redshift"
FORMATS = {"z": ".4f", "rest_min": ".0f", "rest_max": ".0f", "snr": ".1f", "missing": ".2f", "ebv": ".3f"}
HISTOGRAM_BINS = 24
HISTOGRAM_MARGIN = 1.02


@dataclass(frozen=True)
class CosCuts:
    """The cuts that `select_cos` makes.

    The defaults are those of Turner et al. (2024), but for the range: few spectra span their 1070–1600 Å, and a
    missing end gets no weight later on.

    Parameters
    ----------
    max_z : float, default 0.2
        The redshift must be below this, so that the forest is thin.
    rest_range : (float, float) or Quantity, default (1075.0, 1300.0)
        The rest wavelengths in Å that a spectrum must span.
    min_snr : float, default 5.0
        The least median S/N of a resolution element, at R = 18,000.
    max_missing : float, default 0.3
        The largest share of rest 1070–1200 Å that may lack data, from 0 to 1.
    """

    max_z: float = 0.2
    rest_range: tuple[float, float] = (1075.0, 1300.0)
    min_snr: float = 5.0
    max_missing: float = 0.3

    def __post_init__(self) -> None:
        clean = {
            "max_z": arguments.number(self.max_z, "max_z", low=0),
            "rest_range": arguments.interval(self.rest_range, "rest_range", low=0, unit="Å", strict=False),
            "min_snr": arguments.number(self.min_snr, "min_snr"),
            "max_missing": arguments.number(self.max_missing, "max_missing", low=0, high=1),
        }
        for name, value in clean.items():
            object.__setattr__(self, name, value)

    @classmethod
    def paper(cls) -> Self:
        """Give the cuts of Turner et al. (2024).

        Returns
        -------
        CosCuts
            The defaults, with a range of 1070–1600 Å.
        """
        return cls(rest_range=(1070.0, 1600.0))


@dataclass(frozen=True, eq=False, repr=False)
class CosSelection(Summarised):
    """Which spectra pass the cuts and why the others do not, as `select_cos` gives it.

    Parameters
    ----------
    given : Sample
        All the spectra.
    measures : Table
        A row for each: `id`, `z`, the ends `rest_min` and `rest_max` in Å, the `snr` of a resolution element, the
        share of the forest that is `missing`, and `ebv` in magnitudes. What is not known is NaN.
    cuts : CosCuts
        What they are judged by.
    """

    given: Sample[Spectrum]
    measures: Table
    cuts: CosCuts

    @property
    def settings(self) -> Settings:
        """The labels and inputs of the spectra, and the cuts."""
        return provenance(self.given.settings) | vars(self.cuts) | {"rest_range": list(self.cuts.rest_range)}

    @cached_property
    def verdicts(self) -> list[str]:
        """Why each object failed; empty for those that passed."""
        return ["; ".join(_failures(row, self.cuts)) for row in self.measures]

    @property
    def table(self) -> Table:
        """The measures, with a column `verdict`."""
        table = self.measures.copy()
        table["verdict"] = [verdict or "passed" for verdict in self.verdicts]
        return table

    @property
    def dropped(self) -> Sequence[Dropped]:  # type: ignore[override]
        """The objects that failed, and why."""
        return [Dropped(id, verdict) for id, verdict in zip(self.given.ids, self.verdicts, strict=True) if verdict]

    @property
    def passed(self) -> Sample[Spectrum]:
        """The spectra that passed, as a part of `given` with all its labels."""
        return self.given[self._passes()]

    @property
    def to_fit(self) -> Sample[Spectrum]:
        """Those that passed, and those that lack only a redshift, which can be typed in the editor."""
        return self.given[np.array([verdict in ("", NO_REDSHIFT) for verdict in self.verdicts], bool)]

    def with_cuts(self, cuts: CosCuts) -> Self:
        """Judge the same spectra by other cuts, without reading them again.

        Parameters
        ----------
        cuts : CosCuts
            The other cuts.

        Returns
        -------
        CosSelection
            The new verdicts.
        """
        return replace(self, cuts=arguments.instance(cuts, "cuts", CosCuts))

    def redshift_histogram(self) -> tuple[Array, Array, Array]:
        """Count the objects in bins of redshift. The last bin also takes all that lie beyond it.

        Returns
        -------
        edges : ndarray
            The edges of the bins.
        given, passed : ndarray
            How many of all the objects, and of those that passed, are in each.
        """
        z = np.asarray(self.measures["z"])
        # The axis stops at a few times the cut, or one distant quasar would squeeze the rest into a bin.
        highest = np.clip(np.nanmax(z, initial=0), 0.1, 4 * self.cuts.max_z + 0.1)
        edges = np.linspace(0, highest * HISTOGRAM_MARGIN, HISTOGRAM_BINS + 1)
        return edges, _counts(z, edges), _counts(z[self._passes()], edges)

    def plot(self) -> Any:
        """Plot the redshifts of all the objects, and of those that passed.

        Returns
        -------
        holoviews.Overlay
            The plot, which shows itself in a notebook.
        """
        from lyatoolkit.plots.cos import plot_selection

        return plot_selection(self)

    def summary(self) -> list[str]:
        title = f"{self._passes().sum()} of {len(self.given)} objects pass{simulated_label(self.given.simulated)}"
        return [title, *blinding_note(self.given.blinding)]

    def _passes(self) -> Array:
        return np.array([not verdict for verdict in self.verdicts], bool)


class Measures(NamedTuple):
    """One row of a selection's `measures`."""

    id: str
    z: float
    rest_min: float
    rest_max: float
    snr: float
    missing: float
    ebv: float


def select_cos(spectra: Spectra, cuts: CosCuts | None = None) -> CosSelection:
    """Choose the HST/COS quasars whose continua can be fitted and learnt from.

    Parameters
    ----------
    spectra : Sample or list of Spectrum
        The candidates. Each is read once.
    cuts : CosCuts, optional
        The limits on redshift, range, S/N and gaps; by default `CosCuts()`.

    Returns
    -------
    CosSelection
        Its `passed` are the spectra to fit, and its `table` says why the others failed.
    """
    sample = as_sample(spectra)
    cuts = CosCuts() if cuts is None else arguments.instance(cuts, "cuts", CosCuts)
    return CosSelection(sample, as_table(measure_all(sample)), cuts)


def measure_all(sample: Sample[Spectrum]) -> list[Measures]:
    """What the cuts ask of each spectrum."""
    return [measure(spectrum) for batch in sample.batches("Measuring") for spectrum in batch]


def as_table(rows: Sequence[Measures]) -> Table:
    """The `measures` of a selection."""
    measures = Table({"id": np.array([row.id for row in rows], str)})
    for name, shown_as in FORMATS.items():
        measures[name] = np.array([getattr(row, name) for row in rows], float)
        measures[name].format = shown_as
    return measures


def measure(spectrum: Spectrum) -> Measures:
    """What the cuts ask of one spectrum."""
    z = np.nan if spectrum.z is None else spectrum.z
    measured = spectrum.wave[spectrum.good] if spectrum.good.any() else spectrum.wave
    pixels_per_element = np.median(spectrum.wave / np.gradient(spectrum.wave)) / RESOLVING_POWER
    return Measures(
        id=str(spectrum.id),
        z=z,
        rest_min=measured[0] / (1 + z),
        rest_max=measured[-1] / (1 + z),
        snr=spectrum.snr(0, np.inf) * np.sqrt(pixels_per_element),
        missing=_forest_missing(spectrum),
        ebv=np.nan if spectrum.ebv is None else spectrum.ebv,
    )


def _forest_missing(spectrum: Spectrum) -> float:
    """The share of rest 1070–1200 Å that has no data; NaN without a redshift."""
    if spectrum.z is None:
        return np.nan
    _, ivar = rebin(spectrum.rest_wave, spectrum.flux, spectrum.ivar, FOREST_EDGES)
    return float(np.mean(ivar == 0))


def _failures(row: Row, cuts: CosCuts) -> list[str]:
    """The cuts that a row of measures fails. Those that need a redshift are not held against one that has none."""
    low, high = cuts.rest_range
    failures = []
    if np.isnan(row["z"]):
        failures.append(NO_REDSHIFT)
    if row["z"] >= cuts.max_z:
        failures.append(f"z ≥ {cuts.max_z:g}")
    if row["rest_min"] > low or row["rest_max"] < high:
        failures.append(f"does not span {low:g}–{high:g} Å")
    if np.isnan(row["snr"]) or row["snr"] < cuts.min_snr:
        failures.append(f"S/N below {cuts.min_snr:g}")
    if row["missing"] > cuts.max_missing:
        failures.append(f"over {cuts.max_missing:.0%} of the forest missing")
    return failures


def _counts(z: Array, edges: Array) -> Array:
    known = z[np.isfinite(z)]
    counts, _ = np.histogram(np.minimum(known, edges[-1]), edges)
    return counts
