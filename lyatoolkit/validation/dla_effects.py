"""What finding and masking damped absorbers does to P1D (Karaçaylı et al., §7.1), measured on mocks."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from astropy.table import Table, vstack

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import C_KMS, Array, FilePath, Settings
from lyatoolkit.core.display import Summarised, progress
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.parallel import Client
from lyatoolkit.core.provenance import provenance
from lyatoolkit.core.storage import Stored
from lyatoolkit.deltas.extract import extract_deltas
from lyatoolkit.deltas.masks import Masks
from lyatoolkit.dlas.finder import find_dlas
from lyatoolkit.mocks.survey import MockSurvey
from lyatoolkit.p1d.estimators import FFT, estimator_name
from lyatoolkit.p1d.fft.estimator import p1d_fft
from lyatoolkit.p1d.qmle.estimator import p1d_qmle

SAME = 1000  # km/s, within which a find is a true absorber
K_EDGES = np.array([1, 1.5, 2.2, 3.3, 5, 8, 13, 20]) / 1000  # s/km
Z_RANGE = (2.1, 3.3)
Z_NODES = (2.4, 3.0)  # for the optimal estimator, which so takes the same range
PARTS = 8  # of the survey, whose scatter gives the errors
FEWEST_MOCKS = 200


@dataclass(frozen=True, eq=False, repr=False)
class DlaEffects(Summarised):
    """How each side of an imperfect catalogue of damped absorbers changes P1D, as `dla_effects` gives it.

    Parameters
    ----------
    changes : Table
        For each `effect` and `k` in s/km, the `ratio` P / P without any absorber − 1, and its `error`.
    settings : dict
        The estimator, the inputs, and the numbers of absorbers that were `found`, `missed` and `false`.
    """

    changes: Table
    settings: Settings

    dropped = ()

    @property
    def table(self) -> Table:
        """The same ratios with a row for each k, and a column for each effect."""
        table = Table({"k": np.unique(self.changes["k"])})
        for effect in dict.fromkeys(self.changes["effect"].tolist()):
            table[effect] = self.changes["ratio"][self.changes["effect"] == effect]
            table[effect].format = "+.1%"
        table["k"].format = ".4f"
        return table

    def plot(self) -> Any:
        """Plot the power with no catalogue and with the finder's, and the three effects that make up the latter.

        Returns
        -------
        holoviews.Layout
            The plot, which shows itself in a notebook.
        """
        from lyatoolkit.plots.dlas import plot_dla_effects

        return plot_dla_effects(self)

    def save(self, path: FilePath) -> None:
        """Write one FITS file, with the settings.

        Parameters
        ----------
        path : str or Path
            The file to write.
        """
        Stored("DLA effects", {"changes": self.changes}, self.settings).write(path)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Open what `save` wrote.

        Parameters
        ----------
        path : str or Path
            The file.

        Returns
        -------
        DlaEffects
            The result as it was saved.
        """
        stored = Stored.read(path, "DLA effects")
        stored.parts["changes"].convert_bytestring_to_unicode()
        return cls(stored.parts["changes"], stored.settings)

    def summary(self) -> list[str]:
        found, missed, false = (self.settings[name] for name in ("found", "missed", "false"))
        return [
            f"Thick absorbers in the {self.settings['estimator']} P1D at z = {Z_RANGE[0]}–{Z_RANGE[1]} (simulated)",
            f"found: {found:,}; false finds: {false:,}; weak, missed or outside the search: {missed:,}",
        ]


def dla_effects(
    mocks: MockSurvey, dlas: Table | None = None, estimator: Literal["FFT", "optimal"] = "FFT", client: Client = None
) -> DlaEffects:
    """Measure on mocks what a real catalogue of damped absorbers leaves in the power.

    The same forests and noise are made again with only some of their absorbers, and with true continua, so that each
    effect stands alone: masking those that were found, with their fitted profiles; leaving the weak and the missed
    ones in; and masking false finds, which favour dark stretches of forest.

    Parameters
    ----------
    mocks : MockSurvey
        At least 200, from `mock_survey` with `hcds="matched"` or `hcds=True`.
    dlas : Table, optional
        A catalogue of their absorbers, with `TARGETID`, `Z_DLA` and `NHI`. By default `find_dlas` makes it.
    estimator : {"FFT", "optimal"}, default "FFT"
        Which estimator to try.
    client : distributed.Client, optional
        A dask client. By default the local cores are used.

    Returns
    -------
    DlaEffects
        The change of the power in seven bands of k, with no catalogue, with this one, and from each effect.
    """
    arguments.instance(mocks, "mocks", MockSurvey, "what mock_survey() gives")
    name = estimator_name(estimator)
    if not mocks.recipe.hcds or len(mocks) < FEWEST_MOCKS:
        raise LyaError(f'mocks must be {FEWEST_MOCKS} or more, from mock_survey(..., hcds="matched").')
    listed = Masks(bals=mocks.catalog() if mocks.recipe.bals else None)
    finds = find_dlas(mocks, masks=listed, client=client) if dlas is None else _as_finds(dlas)
    truth = mocks.hcd_catalog()
    is_found, is_true = _matched(truth, finds), _matched(finds, truth)

    # For each effect, the absorbers that are in the spectra and those that are masked.
    cases = {
        "no catalogue": (truth, finds[:0]),
        "with the catalogue": (truth, finds),
        "masking the found": (truth[is_found], finds[is_true]),
        "weak and missed": (truth[~is_found], finds[:0]),
        "false finds": (truth[:0], finds[~is_true]),
    }
    clean = _powers(mocks, truth[:0], listed, name, client)
    tables = []
    for effect, (present, masked) in progress(list(cases.items()), "Effects"):
        masks = listed.with_dlas(masked if len(masked) else None)
        ratios = (_powers(mocks, present, masks, name, client) - clean) / clean.mean(axis=0)
        columns = {"ratio": ratios.mean(axis=0), "error": ratios.std(axis=0, ddof=1) / np.sqrt(PARTS)}
        tables.append(Table({"effect": [effect] * ratios.shape[1], "k": (K_EDGES[1:] + K_EDGES[:-1]) / 2} | columns))
    counts = {"found": int(is_found.sum()), "missed": int(np.sum(~is_found)), "false": int(np.sum(~is_true))}
    return DlaEffects(vstack(tables), provenance(mocks.settings) | {"estimator": name} | counts)


def _as_finds(dlas: Any) -> Table:
    arguments.instance(dlas, "dlas", Table, "a table from find_dlas()")
    if not {"TARGETID", "Z_DLA", "NHI"} <= set(dlas.colnames):
        raise LyaError(f"dlas needs TARGETID, Z_DLA and NHI; its columns are {', '.join(dlas.colnames)}.")
    return dlas


def _by_quasar(absorbers: Table) -> Mapping[int, Array]:
    rows = defaultdict(list)
    for id, z, log_column in absorbers.iterrows("TARGETID", "Z_DLA", "NHI"):
        rows[int(id)].append((z, log_column))
    return {id: np.array(own) for id, own in rows.items()}


def _matched(absorbers: Table, others: Table) -> Array:
    """Whether each absorber has one of the others in its place."""
    by_quasar = _by_quasar(others)
    is_matched = np.zeros(len(absorbers), bool)
    for row, (id, z) in enumerate(absorbers.iterrows("TARGETID", "Z_DLA")):
        if id in by_quasar:
            is_matched[row] = C_KMS * np.abs(by_quasar[id][:, 0] - z).min() / (1 + z) < SAME
    return is_matched


def _powers(mocks: MockSurvey, present: Table, masks: Masks, estimator: str, client: Client) -> Array:
    """The power of each part of the survey, as part × band, with those absorbers in it and those masks."""
    recipe = replace(mocks.recipe, given_hcds=_by_quasar(present), forest_only=True)
    deltas = extract_deltas(MockSurvey(recipe)[list(mocks.origins)], "true", masks=masks, client=client)
    place = {id: position for position, id in enumerate(mocks.ids)}
    part_of = np.array([place[id] for id in deltas.ids]) * PARTS // len(mocks)
    powers = []
    for part in range(PARTS):
        if estimator == FFT:
            p1d = p1d_fft(deltas[part_of == part], k_edges=K_EDGES, z_edges=Z_RANGE, client=client)
            powers.append(p1d.table["power"])
        else:
            p1d = p1d_qmle(
                deltas[part_of == part], k_edges=K_EDGES, z_nodes=Z_NODES, refit_fiducial=False, client=client
            )
            rows = np.reshape(p1d.table["power"] / p1d.table["fiducial"], (len(Z_NODES), -1))
            powers.append(rows.mean(axis=0))
    return np.array(powers)
