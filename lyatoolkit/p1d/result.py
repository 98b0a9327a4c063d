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
from lyatoolkit.core.errors import Dropped, LyaError
from lyatoolkit.core.grids import velocity_per_angstrom
from lyatoolkit.core.provenance import provenance
from lyatoolkit.core.sample import selected_positions
from lyatoolkit.core.storage import Stored

from . import export
from .bootstrap import COVARIANCES, SMOOTHING, Bootstrap, as_smoothing
from .estimators import FFT, OPTIMAL, estimator_name
from .fiducial import Power, fiducial_power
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
        matrix = self.bootstrap.gaussian if kind == "gaussian" else self.bootstrap.covariance(smoothing)
        if "side_band" in self.table.colnames:
            raise LyaError("Choose the covariance before a side band is subtracted, since that adds its own.")
        # The matrix has all the estimator's parameters, of which the table may have any, in any order.
        place = {key: number for number, key in enumerate(_keys(self.parts["parameters"], "z", "k"))}
        rows = [place[key] for key in _keys(self.table, "z", "k")]
        result = self.changed(None, matrix[np.ix_(rows, rows)])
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

    def export(self, path: FilePath) -> None:
        """Write the reliable rows in the layout of DESI's P1D files, which cup1d reads.

        Parameters
        ----------
        path : str or Path
            The file to write. cup1d tells the estimator from it, so it must contain "qmle" or "fft".
        """
        path = arguments.path(path)
        export.check_path(path, self.estimator)
        if self.units != "km/s":
            raise LyaError('cup1d takes velocity units only: measure with units="km/s".')
        rows = export.rows_for_cup1d(self.table, self.reliable, self.total_covariance())
        kept = self.changed(None, smooth=self.smooth()).select(rows)
        export.write_for_cup1d(
            path,
            kept.table,
            systematics=kept.systematics,
            statistical=kept.covariance,
            total=kept.total_covariance(),
            settings=self.settings,
        )

    def summary(self) -> list[str]:
        what = "side-band power" if self.settings.get("side_band") else "P1D"
        if self.settings.get("noise") == "cross":
            what = f"cross-exposure {what}"
        title = f"{TITLES[self.estimator]} {what} from {self.settings['forests']:,} forests"
        title += simulated_label(self.settings["simulated"])
        return [title, *blinding_note(self.blinding), *self.settings["notes"]]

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
        raise LyaError("These results have no bin in common: measure them with the same estimator and bins.")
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
