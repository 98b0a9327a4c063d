"""The forest's effective optical depth, τ_eff = −ln⟨F⟩ (Turner et al. 2024, §5)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from astropy.table import Table
from numpy.typing import ArrayLike

from ..constants import Array, Curve, FilePath
from ..continuum.supplied import SuppliedContinua
from ..display import Summarised, simulated_label
from ..errors import Dropped, LyaError
from ..sample import Spectra
from ..storage import Stored
from .tau_corrections import metal_error, metal_tau, thick_absorber_tau
from .tau_estimators import ESTIMATORS, bootstrap_covariance
from .transmission import TransmissionMatrix, measure_transmission

MIN_QUASARS = 3  # in a bin; fewer give no meaningful error


@dataclass(frozen=True, eq=False, repr=False)
class OpticalDepth(Summarised):
    """`table` has a row for each redshift bin; `covariance` is statistical, in the same order."""

    table: Table
    covariance: Array
    settings: dict[str, Any]
    dropped: Sequence[Dropped]

    @property
    def corrections(self) -> list[str]:
        """What separates `tau` from `tau_raw`."""
        return self.settings["corrections"]

    def plot(self, mean_flux: Curve | None = None) -> Any:
        """With published values, and the τ_eff of a mock's true `mean_flux(z)` if given."""
        from ..plots.results import plot_optical_depth

        return plot_optical_depth(self, mean_flux)

    def save(self, path: FilePath) -> None:
        Stored("tau", {"tau": self.table, "covariance": self.covariance}, self.settings, self.dropped).write(path)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        stored = Stored.read(path, "tau")
        return cls(stored.parts["tau"], stored.parts["covariance"], stored.settings, stored.dropped)

    def summary(self) -> list[str]:
        return [
            f"τ_eff from {self.settings['quasars']:,} quasars{simulated_label(self.settings['simulated'])}",
            f"corrected for: {', '.join(self.corrections) or 'nothing'}",
            *self.settings["notes"],
        ]


def measure_tau_eff(
    spectra: Spectra,
    continua: SuppliedContinua,
    *,
    z_edges: ArrayLike | None = None,
    rest_range: tuple[float, float] = (1070.0, 1160.0),
    min_snr: float = 5.0,
    keep_bal: bool = False,
    estimator: Literal["mean flux", "turner2024"] = "mean flux",
    resamplings: int = 10_000,
    seed: int = 0,
) -> OpticalDepth:
    """τ_eff in bins of absorber redshift (0.1 wide from 2.0 to 4.2), with errors from resampling quasars.

    `min_snr` cuts on the median S/N of an r-band pixel. "mean flux" takes the logarithm of the mean over all
    quasars; "turner2024" clips, and takes it for each quasar first, which shifts the result from −ln⟨F⟩.
    """
    edges = np.linspace(2.0, 4.2, 23) if z_edges is None else np.asarray(z_edges, float)
    if edges.ndim != 1 or not 2 <= len(edges) <= 501 or not np.all(np.diff(edges) > 0):
        raise LyaError("z_edges must be 2 to 501 increasing redshifts.")
    if estimator not in ESTIMATORS:
        raise LyaError(f"estimator must be one of {', '.join(ESTIMATORS)}, not {estimator!r}.")
    matrix = measure_transmission(spectra, continua, edges, rest_range, min_snr, keep_bal)
    return _from_matrix(matrix, estimator, resamplings, seed)


def _from_matrix(matrix: TransmissionMatrix, estimator: str, resamplings: int, seed: int) -> OpticalDepth:
    estimate = ESTIMATORS[estimator](matrix)
    tau = estimate(np.ones((1, len(matrix)), np.float32))[0]
    z = (matrix.edges[1:] + matrix.edges[:-1]).round(9) / 2
    quasars = np.count_nonzero(matrix.weight, axis=0)
    thin, dark = (quasars > 0) & (quasars < MIN_QUASARS), (quasars >= MIN_QUASARS) & ~np.isfinite(tau)
    notes = [
        f"no value at z = {', '.join(f'{centre:g}' for centre in z[bins])}: {why}"
        for bins, why in (
            (thin, f"fewer than {MIN_QUASARS} quasars"),
            (dark, "the mean flux is not positive"),
        )
        if bins.any()
    ]
    use = (quasars >= MIN_QUASARS) & ~dark
    if not use.any():
        raise LyaError(
            f"No τ_eff from {len(matrix)} quasars; {'; '.join(notes)}. Try wider z_edges or a lower min_snr."
        )

    covariance = bootstrap_covariance(estimate, len(matrix), quasars, resamplings, seed)[np.ix_(use, use)]
    z, tau, err_stat = z[use], tau[use], np.sqrt(covariance.diagonal())
    real = not matrix.has_truth
    table = Table(
        {
            "z": z,
            "tau_raw": tau,
            "tau": tau - real * (metal_tau(z) + thick_absorber_tau(z)),
            "err_stat": err_stat,
            "err_total": np.hypot(err_stat, real * metal_error(z)),
            "z_mean": matrix.weighted_z[use] / matrix.weight.sum(axis=0)[use],
            "quasars": quasars[use],
        }
    )
    for name in table.colnames[1:-1]:
        table[name].format = ".4f"
    settings = matrix.settings | {"estimator": estimator, "resamplings": resamplings, "seed": seed}
    settings |= {"quasars": len(matrix), "notes": notes, "corrections": ["metals", "thick absorbers"] * real}
    return OpticalDepth(table, covariance, settings, matrix.dropped)
