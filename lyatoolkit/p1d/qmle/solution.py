"""From the optimal estimator's sums to a power spectrum, for one run or for several together."""

from collections.abc import Sequence

import numpy as np
from astropy.table import Table

from lyatoolkit.core.constants import Array, Settings
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.merging import require_same
from lyatoolkit.p1d.bootstrap import Bootstrap
from lyatoolkit.p1d.noise import add_noise_error
from lyatoolkit.p1d.result import PowerSpectrum
from lyatoolkit.p1d.runs import joint_run

from .sums import Sums

LEAST_INFORMATION = 1e-10  # any less is rounding: an error of 100,000 times the power
MOST_ERROR_GROWTH = 5  # of a reliable bin's error, over what it would be if the others were known
FEWEST_QUASARS = 3
LOWEST_SOUND_K = 1e-3  # s/km, where continua were fitted
SAME_TO_MERGE = ("k_edges", "z_nodes", "shown_bands", "marginalise", "noise", "smooth_noise", "longest_chunk")


def solve(sums: Sums, grid: Table, settings: Settings, forests: Table) -> PowerSpectrum:
    """The estimate and its covariance.

    `grid` has each parameter's fiducial power, its noise power, and the share of forests that resolve its scale.
    `forests` has the ids that went in. Both stay in the result with the sums, so that it can be merged with others.
    """
    k_edges, z_nodes = np.array(settings["k_edges"]), np.array(settings["z_nodes"])
    fiducial = np.asarray(grid["fiducial"])
    seen = np.flatnonzero((sums.fisher.diagonal() * fiducial**2 > LEAST_INFORMATION) & (sums.information > 0))
    node, band = np.divmod(seen, len(k_edges) - 1)
    first_shown, end_shown = settings["shown_bands"]
    shown = (band >= first_shown) & (band < end_shown)
    if not shown.any():
        raise LyaError("No bin has data: k_edges are in s/km, and must start below the Nyquist frequency.")

    centred, square = sums.centred(), np.ix_(seen, seen)
    bootstrap = Bootstrap(sums.fisher[square], centred.score_score[square], node, band)
    gaussian = bootstrap.gaussian
    covariance = gaussian if settings["covariance"] == "gaussian" else bootstrap.covariance(settings["smoothing"])

    table = Table()
    table["z"] = z_nodes[node]
    table["k"] = (k_edges[band] + k_edges[band + 1]) / 2
    table["power"] = fiducial[seen] + gaussian @ sums.score[seen]
    table["error"] = np.sqrt(covariance.diagonal())
    table["k_low"] = k_edges[band]
    table["k_high"] = k_edges[band + 1]
    table["fiducial"] = fiducial[seen]
    table["error_gaussian"] = np.sqrt(gaussian.diagonal())
    table["noise"] = np.asarray(grid["noise"])[seen]
    table["quasars"] = sums.quasars()[seen]
    for name in table.colnames[1:]:
        table[name].format = ".4g"
    table["reliable"] = _reliable(table, bootstrap, np.asarray(grid["resolved"])[seen], settings)

    parameters = Table({"node": node, "band": band, "z": table["z"].value, "k": table["k"].value, "shown": shown})
    parameters["information"] = sums.information[seen]
    parts = {
        "fisher": bootstrap.fisher,
        "scatter": bootstrap.scatter,
        "score": sums.score[seen],
        "score_information": centred.score_information[square],
        "information_information": sums.information_information[square],
        "parameters": parameters,
        "grid": grid,
        "forests": forests,
    }
    notes = add_noise_error(table, settings)
    settings = settings | {"chunks": sums.chunks, "notes": _notes(table[shown], settings) + notes}
    return PowerSpectrum(table[shown], covariance[np.ix_(shown, shown)], settings, sums.dropped, parts)


def merge_optimal(runs: Sequence[PowerSpectrum]) -> PowerSpectrum:
    """The estimate from the forests of all the runs, about the first one's fiducial and with its kind of covariance."""
    settings, forests = joint_run(runs)
    require_same([run.settings for run in runs], SAME_TO_MERGE)
    grid = runs[0].parts["grid"].copy()
    total = Sums.empty(len(grid))
    for run in runs:
        total.merge(_sums_about(run, np.asarray(grid["fiducial"])))

    sizes = [run.settings["forests"] for run in runs]
    for name in ("resolved", "noise"):
        grid[name] = np.average([run.parts["grid"][name] for run in runs], axis=0, weights=sizes)
    settings["refitted"] = any(run.settings["refitted"] for run in runs)
    return solve(total, grid, settings, forests)


def _sums_about(run: PowerSpectrum, fiducial: Array) -> Sums:
    """A run's sums on all the bins, with the score that gives its own estimate from this `fiducial`."""
    parts, parameters = run.parts, run.parts["parameters"]
    bands = len(run.settings["k_edges"]) - 1
    seen = np.asarray(parameters["node"] * bands + parameters["band"])
    square = np.ix_(seen, seen)

    centred = Sums.empty(len(fiducial))
    centred.fisher[square] = parts["fisher"]
    centred.information[seen] = parameters["information"]
    centred.score_score[square] = parts["scatter"]
    centred.score_information[square] = parts["score_information"]
    centred.information_information[square] = parts["information_information"]
    centred.chunks = run.settings["chunks"]
    centred.dropped = list(run.dropped)

    score = centred.fisher @ (np.asarray(parts["grid"]["fiducial"]) - fiducial)
    score[seen] += parts["score"]
    return centred.shifted(score)


def _reliable(table: Table, bootstrap: Bootstrap, resolved: Array, settings: Settings) -> Array:
    """Whether each bin is measured well enough for its value and its error to be believed."""
    variance_growth = bootstrap.gaussian.diagonal() * bootstrap.fisher.diagonal()
    reliable = (variance_growth < MOST_ERROR_GROWTH**2) & (resolved >= 0.5)
    if not settings["side_band"]:  # which is mostly noise, so that the Gaussian error holds for any number of quasars
        reliable &= table["quasars"] >= FEWEST_QUASARS
    if settings["marginalise"] is not None:
        reliable &= table["k_low"] >= 0.999 * LOWEST_SOUND_K
    return reliable


def _notes(shown: Table, settings: Settings) -> list[str]:
    first_shown, end_shown = settings["shown_bands"]
    empty = len(settings["z_nodes"]) * (end_shown - first_shown) - len(shown)
    doubtful = np.sum(~shown["reliable"])
    notes = []
    if settings["refitted"]:
        notes.append("the fiducial power was far from the data, and was refitted")
    if empty:
        notes.append(f"{empty} bins without data are left out")
    if doubtful:
        notes.append(f"{doubtful} ill-constrained bins have reliable = False")
    return notes
