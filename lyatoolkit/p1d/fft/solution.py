"""From the FFT estimator's sums to a power spectrum, for one run or for several together."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import partial

import numpy as np
from astropy.table import Table, vstack

from lyatoolkit.core.constants import Array, Settings
from lyatoolkit.core.errors import Dropped, LyaError, NothingLeft
from lyatoolkit.core.grids import velocity_per_angstrom
from lyatoolkit.core.merging import require_same
from lyatoolkit.p1d.fiducial import desi_fit, fiducial_power
from lyatoolkit.p1d.noise import add_noise_error
from lyatoolkit.p1d.result import PowerSpectrum
from lyatoolkit.p1d.runs import joint_run

from .averaging import BandSums
from .modes import FftOptions
from .shrinking import steadied

MIN_SEGMENTS = 3  # in a bin; fewer give no meaningful error
MIN_EFFECTIVE_SEGMENTS = 2
# A result keeps these of each redshift bin's BandSums, under the same names in its file.
KEPT_SUMS = ("segments", "weight", "power", "k", "z", "noise", "pair_weight", "pair_first", "pair_second")


def assemble(
    sums: Mapping[int, BandSums], settings: Settings, dropped: Sequence[Dropped], forests: Table
) -> PowerSpectrum:
    """The result, from the sums of each redshift bin. They stay in it with the ids of the `forests`, for merging."""
    from scipy.linalg import block_diag

    z_bins = sorted(sums)
    z_edges, k_edges = np.array(settings["z_edges"]), np.array(settings["k_edges"])
    tables, covariances, thin = [], [], 0
    for z_bin in z_bins:
        band = sums[z_bin]
        use = (band.segments >= MIN_SEGMENTS) & (band.effective_segments() >= MIN_EFFECTIVE_SEGMENTS)
        thin += np.count_nonzero(band.segments) - use.sum()
        z = z_edges[z_bin : z_bin + 2].mean().round(9)
        tables.append(_rows(band, z, k_edges)[use])
        covariances.append(steadied(band, use, _fiducial(tables[-1], settings)))

    table = vstack(tables)
    if not len(table):
        raise NothingLeft(
            f"No bin has {MIN_SEGMENTS} segments that pass the cuts: use more forests, wider z_edges and k_edges, "
            "or more parts, which leaves more segments clear of a wide mask."
        )
    covariance = block_diag(*covariances)
    table.add_column(np.sqrt(covariance.diagonal()), index=3, name="error")
    for name in table.colnames:
        if name not in ("z", "segments"):
            table[name].format = ".4g"
    notes = [f"{thin} bins with fewer than {MIN_SEGMENTS} segments, or ruled by one, are left out"] if thin else []
    notes += add_noise_error(table, settings)
    parts = {f"sum_{name}": np.array([getattr(sums[z_bin], name) for z_bin in z_bins]) for name in KEPT_SUMS}
    parts |= {"z_bins": np.array(z_bins), "forests": forests}
    return PowerSpectrum(table, covariance, settings | {"notes": notes}, dropped, parts)


def merge_fft(runs: Sequence[PowerSpectrum]) -> PowerSpectrum:
    """The estimate from the segments of all the runs."""
    settings, forests = joint_run(runs)
    require_same([run.settings for run in runs], (option.name for option in fields(FftOptions)))
    if settings["weights"] == "snr":
        raise LyaError(
            'weights="snr" are fitted to each run, so such runs do not merge: measure all the deltas at once.'
        )

    total: dict[int, BandSums] = defaultdict(partial(BandSums, len(settings["k_edges"]) - 1))
    for run in runs:
        for row, z_bin in enumerate(run.parts["z_bins"].tolist()):
            for name in KEPT_SUMS:
                running_sum = getattr(total[z_bin], name)
                running_sum += run.parts[f"sum_{name}"][row]
    return assemble(total, settings, [item for run in runs for item in run.dropped], forests)


def _fiducial(rows: Table, settings: Settings) -> Array | None:
    """The power that set the weights of these rows, or None if they were weighted otherwise."""
    if settings["weights"] != "variance":
        return None
    z = rows["z"].value
    stretch = 1 if settings["units"] == "km/s" else velocity_per_angstrom(z)
    shape = desi_fit(settings["side_band"])
    return fiducial_power(rows["k"].value / stretch, z, shape) / stretch


def _rows(band: BandSums, z: float, k_edges: Array) -> Table:
    """A row for each band of one redshift bin."""
    return Table(
        {
            "z": np.full(len(k_edges) - 1, z),
            "k": band.mean(band.k),
            "power": band.mean(band.power),
            "k_low": k_edges[:-1],
            "k_high": k_edges[1:],
            "z_mean": band.mean(band.z),
            "noise": band.mean(band.noise),
            "effective_segments": band.effective_segments(),
            "segments": band.segments.astype(int),
        }
    )
