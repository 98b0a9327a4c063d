"""A measured P1D, whichever estimator made it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from astropy.table import Table

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array, FilePath, Settings
from lyatoolkit.core.display import Summarised, blinding_note, simulated_label
from lyatoolkit.core.errors import Dropped, LyaError, NothingLeft
from lyatoolkit.core.grids import velocity_per_angstrom
from lyatoolkit.core.provenance import provenance
from lyatoolkit.core.sample import selected_positions
from lyatoolkit.core.storage import Stored

from . import budget, export
from .bootstrap import COVARIANCES, SMOOTHING, Bootstrap, as_smoothing
from .comparison import Comparison, compare
from .estimators import FFT, OPTIMAL, estimator_name
from .fiducial import Power, fiducial_power
from .fitting import SmoothFit, fit_form
from .smoothing import running_level, smooth_power

SYSTEMATIC = "e_"  # starts the name of each column of the systematic budget
SQUARED = {"km/s": "km2/s2", "Å": "Angstrom2"}
TITLES = {OPTIMAL: "Optimal", FFT: "FFT"}


@dataclass(frozen=True, eq=False, repr=False)
class PowerSpectrum(Summarised):
    """A measured 1D power spectrum, as `p1d_qmle` and `p1d_fft` give it.

    Parameters
    ----------
    table : Table
        A row for each bin, with k running fastest: `z`, `k` in s/km, and `power` and its statistical `error` in km/s.
        Each column whose name starts with `e_` is a systematic error.
    covariance : ndarray
        The statistical covariance of `power` in (km/s)², in the order of the rows.
    settings : dict
        The options, labels and inputs that made it.
    dropped : sequence of Dropped
        The forests that the estimator left out, and why.
    parts : mapping, optional
        The estimator's sums, from which `merge` and `with_covariance` work.
    """

    table: Table
    covariance: Array
    settings: Settings
    dropped: Sequence[Dropped]
    parts: Mapping[str, Any] = field(default_factory=dict)

    @property
    def estimator(self) -> str:
        """Which estimator made it: "optimal" or "FFT"."""
        return estimator_name(self.settings["estimator"])

    @property
    def blinding(self) -> str | None:
        """The label that the survey gave its blinded data, or None."""
        return self.settings["blinding"]

    @property
    def units(self) -> str:
        """The unit of the power, and the inverse of that of k: "km/s" or "Å"."""
        return self.settings.get("units", "km/s")

    @property
    def reliable(self) -> Array:
        """Whether each row is measured well enough to use. The FFT estimator gives no others."""
        if "reliable" in self.table.colnames:
            return np.asarray(self.table["reliable"])
        return np.ones(len(self.table), bool)

    @property
    def systematics(self) -> dict[str, Array]:
        """Each systematic error by name, in km/s."""
        names = [name for name in self.table.colnames if name.startswith(SYSTEMATIC)]
        return {name.removeprefix(SYSTEMATIC): np.asarray(self.table[name]) for name in names}

    @cached_property
    def bootstrap(self) -> Bootstrap:
        """The optimal estimator's matrices, from which each of its covariances is made."""
        if "fisher" not in self.parts:
            raise LyaError("Only a run of the optimal estimator has a bootstrap covariance.")
        parameters = self.parts["parameters"]
        node, band = np.asarray(parameters["node"]), np.asarray(parameters["band"])
        return Bootstrap(self.parts["fisher"], self.parts["scatter"], node, band)

    def total_covariance(self) -> Array:
        """Add the systematic errors to the covariance, each fully correlated within a redshift, as cup1d does.

        Returns
        -------
        ndarray
            The covariance in (km/s)².
        """
        z = np.asarray(self.table["z"])
        systematic = sum(np.outer(error, error) for error in self.systematics.values())
        return self.covariance + np.where(z[:, None] == z, systematic, 0)

    def smooth(self) -> Array:
        """Fit a smooth surface in k and z through the reliable rows.

        Returns
        -------
        ndarray
            The smooth power in each row, in `units`.
        """
        z, k, power, error = (np.asarray(self.table[name]) for name in ("z", "k", "power", "error"))
        if "fiducial" in self.table.colnames:
            base = np.asarray(self.table["fiducial"])
        elif self.settings.get("periodic"):
            base = running_level(power)  # a box's power falls by many decades where the fiducial does not
        else:
            stretch = velocity_per_angstrom(z) if self.units == "Å" else 1
            base = fiducial_power(k / stretch, z) / stretch
        return smooth_power(z, k, power, error, base, use=self.reliable & (error > 0))

    def select(self, rows: Array | slice) -> Self:
        """Keep some of the rows.

        Parameters
        ----------
        rows : slice or array_like
            A boolean mask, or positions in any order.

        Returns
        -------
        PowerSpectrum
            Those rows, with their covariance.
        """
        chosen = np.array(selected_positions(rows, len(self.table), "rows"), int)
        covariance = self.covariance[np.ix_(chosen, chosen)]
        return replace(self, table=self.table[chosen], covariance=covariance, settings=self._altered())

    def changed(self, note: str | None, covariance: Array | None = None, **columns: Array) -> Self:
        """Make a copy with other values, which says what was done to it.

        Parameters
        ----------
        note : str or None
            A line for the summary.
        covariance : ndarray, optional
            A new statistical covariance in (km/s)², from which `error` follows.
        **columns : ndarray
            Columns to add or to replace.

        Returns
        -------
        PowerSpectrum
            The copy.
        """
        settings = self._altered()
        if note is not None:
            settings["notes"] = [*settings["notes"], arguments.text(note, "note")]
        if covariance is None:
            covariance = self.covariance
        covariance = arguments.numbers(covariance, "covariance", SQUARED[self.units])
        if covariance.shape != self.covariance.shape:
            raise LyaError(f"covariance must have the shape {self.covariance.shape}, not {covariance.shape}.")
        table = self.table.copy()
        for name, values in (columns | {"error": np.sqrt(covariance.diagonal())}).items():
            table[name] = arguments.numbers(values, name, self.units)
            table[name].format = ".4g"
        if "assumed" in settings:  # a term that is given anew is no longer assumed
            settings["assumed"] = [name for name in settings["assumed"] if SYSTEMATIC + name not in columns]
        return replace(self, table=table, covariance=covariance, settings=settings)

    def with_covariance(self, kind: Literal["bootstrap", "gaussian"], smoothing: float = SMOOTHING) -> Self:
        """Give an optimal estimate another of its covariances.

        Parameters
        ----------
        kind : {"bootstrap", "gaussian"}
            The regularised scatter between quasars, or the inverse of the Fisher matrix.
        smoothing : float, default 2.0
            The σ, in bins, by which the bootstrap is smoothed.

        Returns
        -------
        PowerSpectrum
            The same power, with that covariance and its errors.
        """
        kind, smoothing = arguments.choice(kind, "kind", COVARIANCES), as_smoothing(smoothing)
        covariance = self._own_covariance(kind, smoothing)
        if "side_band" in self.table.colnames or "change_mocks" in self.table.colnames:  # which have added their own
            covariance += self.covariance - self._own_covariance(
                self.settings["covariance"], self.settings["smoothing"]
            )
        result = self.changed(None, covariance)
        return replace(result, settings=self.settings | {"covariance": kind, "smoothing": smoothing})

    def minus_side_band(self, side_band: "PowerSpectrum") -> "PowerSpectrum":
        """Subtract the power of the metals, which is measured redward of Lyα.

        Parameters
        ----------
        side_band : PowerSpectrum
            From the same estimator and bins, on deltas such as `extract_deltas(spectra, rest_range=(1268, 1380))`.

        Returns
        -------
        PowerSpectrum
            The difference, in the bins that both have, with the sum of the covariances.
        """
        arguments.instance(side_band, "side_band", PowerSpectrum)
        if "side_band" in self.table.colnames:
            raise LyaError("A side band has already been subtracted.")
        if not side_band.settings.get("side_band"):
            raise LyaError("side_band is the power of a Lyα forest: measure it with rest_range=(1268, 1380).")
        if self.settings.get("side_band"):
            raise LyaError("This is itself the power of a side band: subtract from that of the Lyα forest.")
        if side_band.estimator != self.estimator:
            raise LyaError(f"side_band must come from the same estimator, the {self.estimator} one.")

        forest, metals = aligned(self, side_band)
        note = "side band subtracted"
        if lost := len(self.table) - len(forest.table):
            note += f"; {lost} bins that it lacks are left out"
        metal_power = np.asarray(metals.table["power"])
        power = np.asarray(forest.table["power"]) - metal_power
        result = forest.changed(note, forest.covariance + metals.covariance, power=power, side_band=metal_power)
        if "reliable" in result.table.colnames:
            result.table["reliable"] &= metals.reliable
        return replace(result, settings=result.settings | provenance(self.settings, side_band.settings))

    def with_budget(self, resolution_error: float | None = None) -> Self:
        """Complete the systematic budget. Each term that was not measured gets its published size, as "assumed".

        Parameters
        ----------
        resolution_error : float, optional
            The share by which the resolution may be wrong, if you know it. By default, the paper's 1.5% for DESI.

        Returns
        -------
        PowerSpectrum
            The same power, with every term.
        """
        if self.units != "km/s":
            raise LyaError('The budget is in velocity units only: measure with units="km/s".')
        smooth, errors, assumed = self.smooth(), {}, []
        if resolution_error is not None:
            share = arguments.positive(resolution_error, "resolution_error", 1)
            errors["resolution"] = budget.resolution_error(share, self.table, smooth, self.settings)
        for name in budget.TERMS[self.estimator]:
            if name not in errors and not np.any(self.systematics.get(name, 0)):
                errors[name] = budget.assumed_error(name, self.table, smooth, self.settings)
                assumed.append(name)
        result = self.changed(None, None, **{SYSTEMATIC + name: error for name, error in errors.items()})
        return replace(result, settings=result.settings | {"assumed": [*result.settings.get("assumed", []), *assumed]})

    def compare(self, published: str = "DESI DR1") -> Comparison:
        """Test the reliable bins against a published P1D, which is averaged over them.

        Parameters
        ----------
        published : {"DESI DR1", "DESI EDR", "eBOSS", "high resolution"}, default "DESI DR1"
            The measurement of Karaçaylı et al. (2025), of the same (2024), of Chabanier et al. (2019), or of
            Karaçaylı et al. (2022).

        Returns
        -------
        Comparison
            With `chi2`, `dof`, `amplitude` and `amplitude_error`, from the total covariances of both.
        """
        return compare(*self._forest_bins(), self.settings, published, self._still_in())

    def fit(self, silicon: bool = True, hcd: bool = False) -> SmoothFit:
        """Fit DESI's smooth form to the reliable bins, with their total covariance.

        Parameters
        ----------
        silicon : bool, default True
            Whether to fit the oscillations that Si III makes.
        hcd : bool, default False
            Whether to fit the large-scale power of thick absorbers that were not masked.

        Returns
        -------
        SmoothFit
            The parameters with their errors, and χ².
        """
        silicon, hcd = arguments.flag(silicon, "silicon"), arguments.flag(hcd, "hcd")
        return fit_form(*self._forest_bins(), self.settings, silicon, hcd)

    def plot(self, truth: Power | None = None, others: Mapping[str, "PowerSpectrum"] | None = None) -> Any:
        """Plot k P / π, a panel for each redshift, beside published values.

        Parameters
        ----------
        truth : callable, optional
            A mock's input power in km/s, as a function of k in s/km and one redshift.
        others : mapping, optional
            Further results to draw, by name.

        Returns
        -------
        holoviews.Layout
            The plot, which shows itself in a notebook.
        """
        from lyatoolkit.plots.power import plot_power

        return plot_power(self, truth, {} if others is None else others)

    def save(self, path: FilePath) -> None:
        """Write one FITS file, with the sums and the settings.

        Parameters
        ----------
        path : str or Path
            The file to write.
        """
        parts = {"p1d": self.table, "covariance": self.covariance, **self.parts}
        Stored("P1D", parts, self.settings, self.dropped).write(path)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Open what `save` wrote.

        Parameters
        ----------
        path : str or Path
            The file.

        Returns
        -------
        PowerSpectrum
            The result as it was saved.
        """
        stored = Stored.read(path, "P1D")
        parts = dict(stored.parts)
        table, covariance = parts.pop("p1d"), parts.pop("covariance")
        settings = stored.settings | {"estimator": estimator_name(stored.settings["estimator"])}
        return cls(table, covariance, settings, stored.dropped, parts)

    def as_exported(self) -> Self:
        """Take just what `export` writes, to look at.

        Returns
        -------
        PowerSpectrum
            The rows that cup1d can use, with the whole budget and a column `smooth`. A note names the other bins.
        """
        whole = self.with_budget()
        rows = export.rows_for_cup1d(whole.table, whole.reliable, whole.total_covariance(), self.estimator)
        return whole.changed(export.left_out(whole.table, rows), smooth=self.smooth()).select(rows)

    def export(self, path: FilePath) -> None:
        """Write the reliable rows in the layout of DESI's P1D files, which cup1d reads.

        The budget is first completed, as `with_budget` does. `as_exported` shows the rows, and names the others.

        Parameters
        ----------
        path : str or Path
            The file to write. cup1d tells the estimator from it, so it must contain "qmle" or "fft".
        """
        path = arguments.path(path)
        export.check_path(path, self.estimator)
        kept = self.as_exported()
        export.write_for_cup1d(
            path,
            kept.table,
            systematics=kept.systematics,
            statistical=kept.covariance,
            total=kept.total_covariance(),
            settings=kept.settings,
        )

    def summary(self) -> list[str]:
        what = "side-band power" if self.settings.get("side_band") else "P1D"
        if self.settings.get("noise") == "cross":
            what = f"cross-exposure {what}"
        title = f"{TITLES[self.estimator]} {what} from {self.settings['forests']:,} forests"
        title += simulated_label(self.settings["simulated"])
        lines = [title, *blinding_note(self.blinding), *self.settings["notes"], *self._still_in()]
        if self.settings.get("assumed"):
            lines.append(f"errors assumed at their published sizes: {', '.join(self.settings['assumed'])}")
        return lines

    def _shown_table(self) -> Table:
        """A whole budget is too wide to show, so its terms give way to the total error."""
        if len(self.systematics) < 2:
            return self.table
        shown = self.table[[name for name in ("z", "k", "power", "error", "reliable") if name in self.table.colnames]]
        shown.add_column(np.sqrt(self.total_covariance().diagonal()), index=4, name="total error")
        shown["total error"].format = ".4g"
        return shown

    def _still_in(self) -> list[str]:
        """A line that says what a real forest's power holds and a published one does not, or no line."""
        if self.settings["simulated"] or self.settings.get("side_band"):
            return []
        left = [] if "side_band" in self.table.colnames else ["metals"]
        if not any(line.startswith("DLAs masked") for line in self.settings.get("masks", [])):
            left.append("any DLAs that were not masked beforehand")
        return [f"this power still holds {' and '.join(left)}, which measure_p1d takes out"] if left else []

    def _forest_bins(self) -> tuple[Table, Array]:
        """The reliable rows of a forest's power, and their total covariance."""
        if self.settings.get("side_band"):
            raise LyaError("This is the power of a side band, and not of the Lyα forest.")
        return self.table[self.reliable], self.total_covariance()[np.ix_(self.reliable, self.reliable)]

    def _own_covariance(self, kind: str, smoothing: float) -> Array:
        """One of the optimal estimator's covariances, for the rows of the table."""
        matrix = self.bootstrap.gaussian if kind == "gaussian" else self.bootstrap.covariance(smoothing)
        # The matrix has all the estimator's parameters, of which the table may have any, in any order.
        place = {key: number for number, key in enumerate(_keys(self.parts["parameters"], "z", "k"))}
        rows = [place[key] for key in _keys(self.table, "z", "k")]
        return matrix[np.ix_(rows, rows)]

    def _altered(self) -> Settings:
        """The settings of a copy whose rows no longer follow from its sums alone."""
        return self.settings | {"altered": True}


def common_rows(*results: PowerSpectrum) -> list[Array]:
    """For each result, its rows for the bins that all of them have, in the order of z and k."""
    if len({result.units for result in results}) > 1:
        raise LyaError("These results are in different units.")
    places = [{key: row for row, key in enumerate(_keys(result.table, "z", "k_low", "k_high"))} for result in results]
    shared = sorted(set(places[0]).intersection(*places))
    if not shared:
        raise NothingLeft("These results have no bin in common: measure them with the same estimator and bins.")
    return [np.array([place[key] for key in shared]) for place in places]


def aligned(*results: PowerSpectrum) -> list[PowerSpectrum]:
    """Each result, cut to the bins that all of them have."""
    return [result.select(rows) for result, rows in zip(results, common_rows(*results), strict=True)]


def stack(results: Sequence[PowerSpectrum]) -> PowerSpectrum:
    """Take the plain mean of independent results, such as a mock's realisations.

    To join the parts of one survey, which deserve unequal weights, use `merge`.

    Parameters
    ----------
    results : sequence of PowerSpectrum
        In the same units.

    Returns
    -------
    PowerSpectrum
        The mean in the bins that all have, with the covariance of a mean and the labels of all.
    """
    results = arguments.one_or_many(results, "results", PowerSpectrum)
    if not results:
        raise arguments.wrong(results, "results", "at least one PowerSpectrum")
    results = aligned(*results)
    mean = results[0].changed(
        f"the mean of {len(results)}",
        covariance=np.mean([result.covariance for result in results], axis=0) / len(results),
        k=np.mean([result.table["k"] for result in results], axis=0),
        power=np.mean([result.table["power"] for result in results], axis=0),
    )
    settings = mean.settings | provenance(*(result.settings for result in results))
    settings["forests"] = sum(result.settings["forests"] for result in results)
    return replace(mean, settings=settings, dropped=[], parts={})


def model_at_rows(power: Power, table: Table) -> Array:
    """A model `power(k, z)` at each row of a table."""
    k, z = np.asarray(table["k"]), np.asarray(table["z"])
    values = np.empty(len(table))
    for redshift in np.unique(z):
        rows = z == redshift
        values[rows] = arguments.numbers(power(k[rows], float(redshift)), "the model's power", "km/s")
    return values


def _keys(table: Table, *names: str) -> list[tuple[float, ...]]:
    """What tells each row's bin from the others: those columns, less their rounding errors."""
    return [tuple(row) for row in np.column_stack([table[name].value for name in names]).round(8).tolist()]
