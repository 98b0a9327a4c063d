"""A measured P1D beside a published one."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from astropy.table import Table

from lyatoolkit import published
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array, FilePath, Settings
from lyatoolkit.core.display import Summarised, blinding_note, simulated_label
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.provenance import provenance
from lyatoolkit.core.storage import Stored

from .averaging import Bands
from .fiducial import fiducial_power
from .least_squares import amplitude_of, chance_of, chi2_of

MEASUREMENTS = {
    "DESI DR1": "p1d_desi_dr1",
    "DESI EDR": "p1d_karacayli2024",
    "eBOSS": "p1d_chabanier2019",
    "high resolution": "p1d_karacayli2022",
}
OTHER_NAMES = {"dr1": "DESI DR1", "desi": "DESI DR1", "edr": "DESI EDR", "high-resolution": "high resolution"}
Z_REACH = 0.101  # of a published bin, to each side of its redshift


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Summarised):
    """How a P1D agrees with a published one, as `PowerSpectrum.compare` gives it.

    Parameters
    ----------
    table : Table
        A row for each of our bins that the publication covers: `z`, `k` in s/km, our `power`, theirs averaged over that
        bin as `published`, and the `error` of the difference, in km/s.
    covariance : ndarray
        The covariance of the difference in (km/s)², with the systematic errors of both.
    settings : dict
        The `published` measurement's name, and the labels and inputs of ours.
    """

    table: Table
    covariance: Array
    settings: Settings

    dropped = ()

    @property
    def chi2(self) -> float:
        """χ² of the difference, with nothing fitted."""
        return chi2_of(np.asarray(self.table["power"] - self.table["published"]), self.covariance)

    @property
    def dof(self) -> int:
        """The degrees of freedom, which is the number of bins."""
        return len(self.table)

    @property
    def p_value(self) -> float:
        """The chance of so high a χ², if both measure the same power."""
        return chance_of(self.chi2, self.dof)

    @property
    def amplitude(self) -> float:
        """The factor on the published power that fits ours best."""
        return amplitude_of(self.table["power"].value, self.table["published"].value, self.covariance).value

    @property
    def amplitude_error(self) -> float:
        """The error of that factor."""
        return amplitude_of(self.table["power"].value, self.table["published"].value, self.covariance).error

    def plot(self) -> Any:
        """Plot our power over the published one.

        Returns
        -------
        holoviews.Layout
            A panel for each redshift.
        """
        from lyatoolkit.plots.measurement import plot_over

        return plot_over(self.table, "published", self.settings["published"], self.settings["simulated"])

    def save(self, path: FilePath) -> None:
        """Write one FITS file.

        Parameters
        ----------
        path : str or Path
            The file to write.
        """
        Stored("P1D comparison", {"table": self.table, "covariance": self.covariance}, self.settings).write(path)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Open what `save` wrote.

        Parameters
        ----------
        path : str or Path
            The file.

        Returns
        -------
        Comparison
            The comparison as it was saved.
        """
        stored = Stored.read(path, "P1D comparison")
        return cls(**stored.parts, settings=stored.settings)

    def summary(self) -> list[str]:
        return [
            f"P1D{simulated_label(self.settings['simulated'])} against {self.settings['published']}",
            f"χ² = {self.chi2:.1f} for {self.dof} bins (p = {self.p_value:.2g})",
            f"amplitude {self.amplitude:.3f} ± {self.amplitude_error:.3f} of the published power",
            *blinding_note(self.settings["blinding"]),
            *self.settings["notes"],
        ]


def compare(table: Table, covariance: Array, settings: Settings, name: str, caveats: list[str]) -> Comparison:
    """The reliable rows of a result, with their total covariance, beside the measurement of that `name`."""
    name = arguments.text(name, "published")
    name = arguments.choice(OTHER_NAMES.get(name.lower(), name), "published", MEASUREMENTS)
    theirs = published.table(MEASUREMENTS[name])
    their_covariance = published.covariance(MEASUREMENTS[name])

    averaging = _averaging(Bands.of(table, settings), theirs)
    covered = np.isfinite(averaging).all(axis=1)
    if not covered.any():
        reach = f"z = {min(theirs['z']):g}–{max(theirs['z']):g}, k = {min(theirs['k']):g}–{max(theirs['k']):g} s/km"
        raise LyaError(f"No reliable bin lies within the range of {name}: {reach}.")
    averaging = averaging[covered]
    covariance = covariance[np.ix_(covered, covered)] + averaging @ their_covariance @ averaging.T

    rows = table["z", "k", "power"][covered]
    rows["published"] = averaging @ theirs["power"]
    rows["error"] = np.sqrt(covariance.diagonal())
    rows["published"].format = rows["error"].format = ".4g"
    notes = list(caveats)
    if not covered.all():
        notes.append(f"{np.sum(~covered)} of our bins lie outside its range")
    if not np.triu(their_covariance, 1).any():
        notes.append("its errors are taken as uncorrelated, since its covariance is not shipped")
    return Comparison(rows, covariance, provenance(settings) | {"published": name, "notes": notes})


def _averaging(bands: Bands, theirs: Table) -> Array:
    """The matrix that takes the published powers to our bins. The row of a bin that they do not cover is NaN.

    What is interpolated, in k and in redshift, is their ratio to the fiducial power.
    """
    z, k = np.asarray(theirs["z"]), np.asarray(theirs["k"])
    redshifts = np.unique(z)
    matrix = np.zeros((len(bands.k), len(theirs)))
    for redshift, shares in zip(redshifts, _shares(bands.z[:, 0], redshifts).T, strict=True):
        columns, rows = np.flatnonzero(z == redshift), np.flatnonzero(shares > 1e-6)
        known = k[columns]
        over_band = np.einsum("rp,rpc->rc", bands.weights[rows], _shares(bands.k[rows], known))
        inside = (bands.k[rows, 0] >= 2 * known[0] - known[1]) & (bands.k[rows, -1] <= 2 * known[-1] - known[-2])
        matrix[np.ix_(rows, columns)] = np.where(inside, shares[rows], np.nan)[:, None] * over_band
    matrix[np.abs(bands.z - redshifts).min(axis=1) > Z_REACH] = np.nan
    return bands.level[:, None] * matrix / fiducial_power(k, z)


def _shares(wanted: Array, known: Array) -> Array:
    """The share of each known point, along a new last axis, in a linear interpolation at the wanted ones."""
    return np.stack([np.interp(wanted, known, own) for own in np.eye(len(known))], axis=-1)
