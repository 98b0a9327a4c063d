"""How good continua are on a survey whose true continua nobody knows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
from astropy.table import Table, vstack

from lyatoolkit.continuum.supplied import SuppliedContinua, as_continua, continua_for, continua_settings
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array, Curve, FilePath, Settings
from lyatoolkit.core.display import Summarised, blinding_note, simulated_label
from lyatoolkit.core.errors import Dropped, nothing_left
from lyatoolkit.core.parallel import Client
from lyatoolkit.core.provenance import provenance
from lyatoolkit.core.sample import Spectra, as_sample
from lyatoolkit.core.storage import Stored, as_json, from_json
from lyatoolkit.deltas.masks import Masks, as_masks
from lyatoolkit.deltas.mean_flux import as_mean_flux

from .ratios import MEAN_OFFSET, OTHER_BANDS, REST_EDGES, RatioMeasurer, Ratios

ALL = "all"
GROUP_EDGES = {"z": (0, 2.5, 3.0, np.inf), "snr": (-np.inf, 4, 8, np.inf)}
GROUP_LABELS = {"z": "z", "snr": "S/N"}
FEWEST_IN_A_GROUP = 5  # quasars


@dataclass(frozen=True, eq=False, repr=False)
class ContinuumCheck(Summarised):
    """Flux over continuum on a sample, with the forest's mean absorption taken out, as `check_continua` gives it.

    Parameters
    ----------
    table : Table
        A row for all the quasars, and for each `group` in redshift and in S/N. `level` is the median ratio over rest
        1070–1160 Å, and `scatter` the mean of |ln ratio − its median|. `forest` is the scatter that the forest and the
        noise explain, and `expected` adds the continua's stated errors. Each `shape_…` is the median ratio around that
        rest wavelength, over that in the forest.
    stack : Table
        For each `group` and `rest` wavelength in Å, the mean `ratio` and its `error`.
    quasars : Table
        Each quasar's `id`, `z`, `snr`, `level` and its errors, and whether its continuum's model found it `unusual`.
    settings : dict
        The options, labels and inputs.
    dropped : sequence of Dropped
        The spectra that were left out, and why.
    """

    table: Table
    stack: Table
    quasars: Table
    settings: Settings
    dropped: Sequence[Dropped]

    def plot(self) -> Any:
        """Plot the stacks by redshift and by S/N, which are flat at 1 for good continua.

        Returns
        -------
        holoviews.Layout
            The plot, which shows itself in a notebook.
        """
        from lyatoolkit.plots.check import plot_check

        return plot_check(self)

    def save(self, path: FilePath) -> None:
        """Write one FITS file, with the settings and what was dropped.

        Parameters
        ----------
        path : str or Path
            The file to write.
        """
        quasars = self.quasars.copy()
        quasars["id"] = as_json(self.quasars["id"].tolist())
        parts = {"groups": self.table, "stack": self.stack, "quasars": quasars}
        Stored("continuum check", parts, self.settings, self.dropped).write(path)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Open what `save` wrote.

        Parameters
        ----------
        path : str or Path
            The file.

        Returns
        -------
        ContinuumCheck
            The result as it was saved.
        """
        stored = Stored.read(path, "continuum check")
        table, stack, quasars = (stored.parts[name] for name in ("groups", "stack", "quasars"))
        quasars["id"] = np.array(from_json(quasars["id"]), object)
        for part in (table, stack):
            part.convert_bytestring_to_unicode()
        return cls(_formatted(table), stack, quasars, stored.settings, stored.dropped)

    def summary(self) -> list[str]:
        whole = self.table[0]
        explained = f"the forest and the noise explain {whole['forest']:.1%}"
        if np.isfinite(whole["expected"]):
            explained += f", and with the continua's own errors {whole['expected']:.1%}"
        return [
            f"Continua checked on {whole['quasars']:,} quasars{simulated_label(self.settings['simulated'])}",
            f"the forests' levels scatter by {whole['scatter']:.1%}; {explained}",
            *self._without_unusual(),
            f"their median is {whole['level']:.2f}, for {self.settings['mean_flux']}: these continua give a τ_eff "
            f"that is {abs(np.log(whole['level'])):.2f} {'lower' if whole['level'] > 1 else 'higher'}",
            *blinding_note(self.settings["blinding"]),
        ]

    def _without_unusual(self) -> list[str]:
        usual = self.quasars[~self.quasars["unusual"]]
        if len(usual) in (0, len(self.quasars)):
            return []
        scatter = _statistics(usual)["scatter"]
        return [f"without the {len(self.quasars) - len(usual):,} that their model flags, they scatter by {scatter:.1%}"]


def check_continua(
    spectra: Spectra,
    continua: SuppliedContinua,
    *,
    masks: Masks | str | None = None,
    mean_flux: Curve | float | None = None,
    min_snr: float = 2.0,
    client: Client = None,
) -> ContinuumCheck:
    """See how good continua are on spectra whose true ones are unknown.

    Once the mean absorption is divided out, the flux in the forest equals the continuum on average. So a stack of
    their ratio shows errors that all quasars share, and the scatter of each quasar's ratio shows the others. Only the
    overall level depends on the mean flux that is assumed.

    Parameters
    ----------
    spectra : Sample or list of Spectrum
        Quasars with redshifts. Those that their catalogue flags are left out.
    continua : mapping, "stored" or "true"
        Each id's continuum, as `LyCAN.predict` gives them; "stored" for each file's own; or "true" for a mock's.
    masks : Masks, "DESI" or "SDSS", optional
        What to leave out. By default, the sky and Galactic lines of each spectrum's instrument.
    mean_flux : callable or float, optional
        The forest's mean transmission as a function of redshift. By default a mock's own, or else that of Turner et
        al. (2024).
    min_snr : float, default 2.0
        The least median S/N of a pixel over rest 1270–1470 Å.
    client : distributed.Client, optional
        A dask client. By default the local cores are used.

    Returns
    -------
    ContinuumCheck
        The stacks and the scatter, for all the quasars and by redshift and S/N.

    Examples
    --------
    >>> check = lya.check_continua(lya.mock_survey(60, z_range=(2.6, 3.0), r_magnitude=19), "true")
    >>> bool(abs(check.table["level"][0] - 1) < 0.02)
    True
    """
    sample, continua = as_sample(spectra), as_continua(continua)
    measure = RatioMeasurer(
        masks=as_masks(masks),
        mean_flux=None if mean_flux is None else as_mean_flux(mean_flux),
        min_snr=arguments.number(min_snr, "min_snr"),
    )
    sums = {group: np.zeros((3, len(REST_EDGES) - 1)) for group in _groups(np.empty(0), np.empty(0))}
    tables, dropped, masks_used = [], [], []
    lean = sample._resolved_up_to(0)
    for kept, left_out in lean.map(measure, "Checking continua", client, beside=partial(continua_for, continua)):
        dropped += left_out
        if kept:
            tables.append(_quasar_table(kept))
            masks_used += [name for one in kept for name in one.masks]
            binned = np.array([one.binned for one in kept])
            for group, members in _groups(tables[-1]["z"], tables[-1]["snr"]).items():
                sums[group] += np.nansum([np.isfinite(binned), binned, binned**2], axis=1, where=members[:, None])
    if not tables:
        raise nothing_left("quasar can check its continuum", dropped)

    quasars = vstack(tables)
    groups = _groups(quasars["z"], quasars["snr"])
    shown = [group for group, members in groups.items() if group == ALL or members.sum() >= FEWEST_IN_A_GROUP]
    table = Table([{"group": group} | _statistics(quasars[groups[group]]) for group in shown])
    stack = vstack([_stack(group, *sums[group]) for group in shown])

    usual = "the mocks' own mean flux" if sample[0].truth else "the mean flux of Turner et al. (2024)"
    settings = provenance(sample.settings, continua_settings(continua), masks=measure.masks.report(masks_used))
    settings |= {
        "min_snr": measure.min_snr,
        "mean_flux": usual if mean_flux is None else "the mean flux that was given",
    }
    return ContinuumCheck(_formatted(table), stack, quasars, settings, dropped)


def _quasar_table(kept: Sequence[Ratios]) -> Table:
    table = Table({"id": np.array([one.id for one in kept], object)})
    for name in ("z", "snr", "unusual", "level", "forest_error", "model_error"):
        table[name] = [getattr(one, name) for one in kept]
    for number, name in enumerate(OTHER_BANDS):
        table[name] = [one.shapes[number] / one.level for one in kept]
    return table


def _groups(z: Array, snr: Array) -> dict[str, Array]:
    """Whether each quasar is in each group, by the group's name."""
    groups = {ALL: np.ones(len(z), bool)}
    for kind, values in {"z": np.asarray(z), "snr": np.asarray(snr)}.items():
        label = GROUP_LABELS[kind]
        for low, high in pairwise(GROUP_EDGES[kind]):
            groups[f"{label} {_range_name(low, high)}"] = (values >= low) & (values < high)
    return groups


def _range_name(low: float, high: float) -> str:
    if np.isinf(high):
        return f"above {low:g}"
    return f"below {high:g}" if low <= 0 else f"{low:g} to {high:g}"


def _statistics(quasars: Table) -> dict[str, float]:
    log_level = np.log(quasars["level"])
    statistics = {
        "quasars": len(quasars),
        "level": np.exp(np.median(log_level)),
        "scatter": np.mean(np.abs(log_level - np.median(log_level))),
        "forest": MEAN_OFFSET * np.mean(quasars["forest_error"]),
        "expected": MEAN_OFFSET * np.hypot(np.mean(quasars["forest_error"]), np.mean(quasars["model_error"])),
    }
    for name in OTHER_BANDS:
        known = quasars[name][np.isfinite(quasars[name])]
        statistics[name] = np.median(known) if len(known) else np.nan
    return statistics


def _stack(group: str, count: Array, total: Array, squares: Array) -> Table:
    """The mean and its error at each rest wavelength that enough of the group's quasars reach."""
    seen = count >= np.clip(count.max(), 2, FEWEST_IN_A_GROUP)
    mean = total[seen] / count[seen]
    variance = np.maximum(squares[seen] / count[seen] - mean**2, 0)
    rest = (REST_EDGES[:-1] + REST_EDGES[1:])[seen] / 2
    return Table(
        {
            "group": np.full(seen.sum(), group),
            "rest": rest,
            "ratio": mean,
            "error": np.sqrt(variance / (count[seen] - 1)),
        }
    )


def _formatted(table: Table) -> Table:
    for name in table.colnames[2:]:
        table[name].format = ".3f"
    return table
