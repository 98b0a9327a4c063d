"""The forest's effective optical depth, τ_eff = −ln⟨F⟩ (Turner et al. 2024, §5)."""

from __future__ import annotations  # so that help() shows ArrayLike by its name

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
from astropy.table import Table
from numpy.typing import ArrayLike

from lyatoolkit.continuum.supplied import SuppliedContinua
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array, Curve, FilePath, Settings
from lyatoolkit.core.covariance import correlation_of
from lyatoolkit.core.display import Summarised, blinding_note, simulated_label
from lyatoolkit.core.errors import Dropped
from lyatoolkit.core.parallel import Client
from lyatoolkit.core.provenance import provenance
from lyatoolkit.core.sample import Spectra
from lyatoolkit.core.storage import Stored
from lyatoolkit.deltas.masks import Masks

from .corrections import CORRECTIONS
from .edges import HIGHEST_Z, LOWEST_Z
from .estimators import ESTIMATORS, bootstrap_covariance
from .power_law import Dip, PowerLaw, fit_power_law
from .table import tabulate, usable_bins
from .transmission import TransmissionMatrix, Transmissions, as_cuts, as_z_edges, read_matrix

Z_EDGES = np.linspace(LOWEST_Z, HIGHEST_Z, 23)  # bins of 0.1


@dataclass(frozen=True, eq=False, repr=False)
class OpticalDepth(Summarised):
    """A measured τ_eff(z), as `measure_tau_eff` gives it.

    Parameters
    ----------
    table : Table
        A row for each redshift bin: its centre `z`; `tau_raw` as measured, `tau_unbiased` less the continua's bias,
        and `tau` with every correction; the errors `err_stat`, `err_continuum`, `err_bias`, `err_metals`,
        `err_zero_point`, which all bins share, and `err_total`; the pixels' mean redshift `z_mean`; and the number of
        `quasars`.
    covariance : ndarray
        The statistical covariance of `tau`, in the order of the rows.
    settings : dict
        The options, labels and inputs that made it.
    dropped : sequence of Dropped
        The spectra that were left out, and why.
    parts : mapping, optional
        The quasars' ids and their mean transmission in each bin, from which `merge` works.
    """

    table: Table
    covariance: Array
    settings: Settings
    dropped: Sequence[Dropped]
    parts: Mapping[str, Table] = field(default_factory=dict)

    @property
    def corrections(self) -> list[str]:
        """The names of the corrections that separate `tau` from `tau_raw`."""
        return self.settings["corrections"]

    @property
    def blinding(self) -> str | None:
        """The label that the survey gave its blinded data, or None."""
        return self.settings["blinding"]

    @property
    def correlation(self) -> Array:
        """The statistical correlation between the bins."""
        return correlation_of(self.covariance)

    @property
    def zero_point(self) -> Array:
        """For each bin, the error that all share because the continua of real quasars may all be too high or low."""
        if "err_zero_point" not in self.table.colnames:  # as in version 0.1.0
            return np.zeros(len(self.table))
        return np.array(self.table["err_zero_point"])

    def total_covariance(self, correlated_metals: bool = False) -> Array:
        """Add the systematic errors to the covariance. All bins share the zero point's.

        Parameters
        ----------
        correlated_metals : bool, default False
            Whether all bins share the error of the metals' correction. The paper takes it as independent between
            bins, though one correction sets them all.

        Returns
        -------
        ndarray
            The covariance, with the squares of `err_total` on its diagonal.
        """
        covariance = self.covariance + np.outer(self.zero_point, self.zero_point)
        if arguments.flag(correlated_metals, "correlated_metals"):
            covariance = covariance + np.outer(self.table["err_metals"], self.table["err_metals"])
        return covariance + np.diag(np.array(self.table["err_total"]) ** 2 - covariance.diagonal())

    def fit(self, correlated_metals: bool = False) -> PowerLaw:
        """Fit τ₀ (1 + z) ** γ through the corrected values.

        Parameters
        ----------
        correlated_metals : bool, default False
            Whether all bins share the error of the metals' correction.

        Returns
        -------
        PowerLaw
            The parameters, their errors and χ².
        """
        return self._fitted(self.total_covariance(correlated_metals), dip=None)

    def dip(self, z: float = 3.2, width: float = 0.1) -> PowerLaw:
        """Fit the power law together with the depth of a Gaussian dip.

        All bins share the metals' error here. It is smooth in redshift, so it cannot hide a dip.

        Parameters
        ----------
        z : float, default 3.2
            The redshift of the dip's centre.
        width : float, default 0.1
            Its σ in redshift.

        Returns
        -------
        PowerLaw
            The fit, with its `depth`.
        """
        dip = Dip(arguments.positive(z, "z"), arguments.positive(width, "width"))
        return self._fitted(self.total_covariance(correlated_metals=True), dip)

    def plot(self, mean_flux: Curve | None = None) -> Any:
        """Plot τ_eff against redshift, beside published values.

        Parameters
        ----------
        mean_flux : callable, optional
            A mock's true mean transmission as a function of redshift, to draw its τ_eff too.

        Returns
        -------
        holoviews.Overlay
            The plot, which shows itself in a notebook.
        """
        from lyatoolkit.plots.optical_depth import plot_optical_depth

        return plot_optical_depth(self, mean_flux)

    def save(self, path: FilePath) -> None:
        """Write one FITS file, with the settings and all that merging needs.

        Parameters
        ----------
        path : str or Path
            The file to write.
        """
        parts = {"tau": self.table, "covariance": self.covariance, **self.parts}
        Stored("tau", parts, self.settings, self.dropped).write(path)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Open what `save` wrote.

        Parameters
        ----------
        path : str or Path
            The file.

        Returns
        -------
        OpticalDepth
            The result as it was saved.
        """
        stored = Stored.read(path, "tau")
        parts = dict(stored.parts)
        table, covariance = parts.pop("tau"), parts.pop("covariance")
        return cls(table, covariance, stored.settings, stored.dropped, parts)

    def summary(self) -> list[str]:
        return [
            f"τ_eff from {self.settings['quasars']:,} quasars{simulated_label(self.settings['simulated'])}",
            f"corrected for: {', '.join(self.corrections) or 'nothing'}",
            *self._zero_point_note(),
            *blinding_note(self.blinding),
            *self.settings["notes"],
        ]

    def _zero_point_note(self) -> list[str]:
        largest = self.zero_point.max()
        return [f"err_total includes a zero point of ±{largest:.3f}, which moves all bins alike"] if largest else []

    def _fitted(self, covariance: Array, dip: Dip | None) -> PowerLaw:
        fit = fit_power_law(self.table["z"], self.table["tau"], covariance, dip)
        return replace(fit, settings=provenance(self.settings))


@dataclass(kw_only=True)
class _Options:
    """The cuts, bins and estimator of a measurement, which are checked as this is made."""

    z_edges: ArrayLike | None
    rest_range: tuple[float, float]
    min_snr: float
    keep_bal: bool
    keep_unusual: bool
    estimator: str
    corrections: Collection[str]
    resamplings: int
    seed: int

    def __post_init__(self) -> None:
        edges = Z_EDGES if self.z_edges is None else as_z_edges(self.z_edges)
        self.cuts = as_cuts(edges, self.rest_range, self.min_snr, self.keep_bal, self.keep_unusual)
        self.estimator = arguments.choice(self.estimator, "estimator", ESTIMATORS)
        names = arguments.one_or_many(self.corrections, "corrections", str, f"any of {CORRECTIONS}")
        self.corrections = [arguments.choice(name, "each of the corrections", CORRECTIONS) for name in names]
        self.resamplings = arguments.whole_number(self.resamplings, "resamplings", low=10, high=1_000_000)
        self.seed = arguments.seed(self.seed)

    def measure(self, matrix: TransmissionMatrix) -> OpticalDepth:
        return from_matrix(matrix, self.estimator, self.corrections, self.resamplings, self.seed)


def measure_tau_eff(
    spectra: Spectra,
    continua: SuppliedContinua,
    *,
    masks: Masks | str | None = None,
    z_edges: ArrayLike | None = None,
    rest_range: tuple[float, float] = (1070.0, 1160.0),
    min_snr: float = 5.0,
    keep_bal: bool = False,
    keep_unusual: bool = False,
    estimator: Literal["mean flux", "turner2024"] = "mean flux",
    corrections: Collection[str] = CORRECTIONS,
    resamplings: int = 10_000,
    seed: int = 0,
    client: Client = None,
) -> OpticalDepth:
    """Measure τ_eff = −ln⟨F⟩ in bins of absorber redshift, with errors from resampling the quasars.

    To try several cuts or bins on one reading of the spectra, use `Transmissions` and `tau_eff_from`.

    Parameters
    ----------
    spectra : Sample or list of Spectrum
        Quasars with redshifts.
    continua : mapping, "stored" or "true"
        Each id's continuum, as `LyCAN.predict` gives them; "stored" for each file's own; or "true" for a mock's.
    masks : Masks, "DESI" or "SDSS", optional
        What to leave out. By default, the sky and Galactic lines of each spectrum's instrument.
    z_edges : array_like, optional
        The edges of the bins; by default 0.1 apart from 2.0 to 4.2.
    rest_range : (float, float) or Quantity, default (1070.0, 1160.0)
        The rest wavelengths to use, within 1040–1200 Å.
    min_snr : float, default 5.0
        The least median S/N of a pixel in the r band, or redward of Lyα in a spectrum that lacks that band.
    keep_bal : bool, default False
        Whether to keep quasars with broad absorption lines that the masks do not cover.
    keep_unusual : bool, default False
        Whether to keep quasars whose red side the continua's model flagged, such as uncatalogued BALs.
    estimator : {"mean flux", "turner2024"}, default "mean flux"
        The first takes the logarithm of the mean over all quasars. The second clips, and takes it for each quasar
        first, which shifts the result from −ln⟨F⟩.
    corrections : str or collection of str, optional
        Any of "continuum bias", "metals" and "thick absorbers"; by default all. The first is made only if the
        continua's model has been calibrated, and the others only for real spectra. None is made outside the
        redshifts for which it is known.
    resamplings : int, default 10000
        The number of resampled surveys behind the covariance.
    seed : int, default 0
        The seed of the resampling.
    client : distributed.Client, optional
        A dask client. By default the local cores are used.

    Returns
    -------
    OpticalDepth
        A row for each bin that has three quasars or more. The spectra that failed a cut are in `dropped`.

    Examples
    --------
    >>> spectra = lya.mock_survey(40, z_range=(2.6, 2.8), r_magnitude=20)
    >>> tau = lya.measure_tau_eff(spectra, "true", z_edges=[2.2, 2.4, 2.6])
    >>> tau.table["z"].tolist()
    [2.3, 2.5]
    >>> tau.settings["quasars"] + len(tau.dropped)
    40
    """
    options = _Options(
        z_edges=z_edges,
        rest_range=rest_range,
        min_snr=min_snr,
        keep_bal=keep_bal,
        keep_unusual=keep_unusual,
        estimator=estimator,
        corrections=corrections,
        resamplings=resamplings,
        seed=seed,
    )
    return options.measure(read_matrix(spectra, continua, masks, options.cuts, client))


def tau_eff_from(
    transmissions: Transmissions,
    *,
    z_edges: ArrayLike | None = None,
    rest_range: tuple[float, float] = (1070.0, 1160.0),
    min_snr: float = 5.0,
    keep_bal: bool = False,
    keep_unusual: bool = False,
    estimator: Literal["mean flux", "turner2024"] = "mean flux",
    corrections: Collection[str] = CORRECTIONS,
    resamplings: int = 10_000,
    seed: int = 0,
) -> OpticalDepth:
    """Measure τ_eff as `measure_tau_eff` does, from spectra that have been read already.

    Parameters
    ----------
    transmissions : Transmissions
        The spectra, divided by their continua and masked.
    z_edges : array_like, optional
        The edges of the bins; by default 0.1 apart from 2.0 to 4.2.
    rest_range : (float, float) or Quantity, default (1070.0, 1160.0)
        The rest wavelengths to use, within 1040–1200 Å.
    min_snr : float, default 5.0
        The least median S/N of a pixel in the r band, or redward of Lyα in a spectrum that lacks that band.
    keep_bal : bool, default False
        Whether to keep quasars with broad absorption lines that the masks do not cover.
    keep_unusual : bool, default False
        Whether to keep quasars whose red side the continua's model flagged, such as uncatalogued BALs.
    estimator : {"mean flux", "turner2024"}, default "mean flux"
        The first takes the logarithm of the mean over all quasars. The second clips, and takes it for each quasar
        first, which shifts the result from −ln⟨F⟩.
    corrections : str or collection of str, optional
        Any of "continuum bias", "metals" and "thick absorbers"; by default all. The first is made only if the
        continua's model has been calibrated, and the others only for real spectra. None is made outside the
        redshifts for which it is known.
    resamplings : int, default 10000
        The number of resampled surveys behind the covariance.
    seed : int, default 0
        The seed of the resampling.

    Returns
    -------
    OpticalDepth
        A row for each bin that has three quasars or more. The spectra that failed a cut are in `dropped`.
    """
    arguments.instance(transmissions, "transmissions", Transmissions, "made by Transmissions(spectra, continua)")
    options = _Options(
        z_edges=z_edges,
        rest_range=rest_range,
        min_snr=min_snr,
        keep_bal=keep_bal,
        keep_unusual=keep_unusual,
        estimator=estimator,
        corrections=corrections,
        resamplings=resamplings,
        seed=seed,
    )
    return options.measure(transmissions._matrix(options.cuts))


def from_matrix(
    matrix: TransmissionMatrix, estimator: str, wanted: Collection[str], resamplings: int, seed: int
) -> OpticalDepth:
    """The result for a matrix of one run or of several, with those of the `wanted` corrections that apply."""
    estimate = ESTIMATORS[estimator](matrix)
    each_quasar_once = np.ones((1, len(matrix)))
    tau = estimate(each_quasar_once)[0]
    use, notes = usable_bins(matrix, tau, estimator)
    covariance = bootstrap_covariance(estimate, matrix, resamplings, seed)[np.ix_(use, use)]
    table, corrected = tabulate(matrix, use, tau=tau[use], error=np.sqrt(covariance.diagonal()), wanted=wanted)
    settings = matrix.settings | {
        "estimator": estimator,
        "resamplings": resamplings,
        "seed": seed,
        "quasars": len(matrix),
        "notes": notes + corrected.notes,
        "corrections": corrected.applied,
        "corrections_asked_for": list(wanted),
    }
    return OpticalDepth(table, covariance, settings, matrix.dropped, matrix.parts)
