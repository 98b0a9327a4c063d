"""Scoring continuum predictors on spectra whose continua are known (Turner et al. 2024, §4.3)."""

from __future__ import annotations  # so that help() shows ArrayLike by its name

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Literal, Protocol, Self

import numpy as np
from astropy.table import Table, vstack
from numpy.typing import ArrayLike

from lyatoolkit.continuum.restframe import FOREST, fractional_error, red_snr
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array, FilePath, Settings
from lyatoolkit.core.display import Summarised, blinding_note, progress, simulated_label
from lyatoolkit.core.errors import Dropped
from lyatoolkit.core.provenance import provenance
from lyatoolkit.core.storage import Stored, as_json, from_json
from lyatoolkit.cos.library import ContinuumLibrary
from lyatoolkit.io.names import loose_key

from .checks import one_of
from .model import LyCAN
from .prediction import Batch
from .training_set import REAL, TrainingSet, as_training_set

BINS = {"z": (0, 0.15, 1, 2.1, 2.3, 2.5, 2.8, 3.2, 4.6), "snr": (0, 2, 4, 8, 16, np.inf)}
BINNED_COLUMNS = {"low": float, "high": float, "spectra": int, "mean_error": float, "affe": float, "coverage": float}
TEXT_COLUMNS = ("model", "kind")
AT_ONCE = 2048  # spectra


class Predictor(Protocol):
    """Whatever predicts continua as `LyCAN.predict_rest` does, with errors or with None."""

    def predict_rest(self, flux: Array, ivar: Array, z: Array) -> tuple[Array, Array | None]: ...


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Summarised):
    """How well some models predict the continuum over rest 1040–1200 Å, as `evaluate` gives it.

    Parameters
    ----------
    spectra : Table
        A row for each `model` and spectrum: the spectrum's `kind`, `z` and `snr`; the mean fractional error `ffe` and
        the mean of its absolute value, `affe`; and the share of the forest that the 68% interval has `covered`.
    dropped : sequence of Dropped, optional
        What was left out.
    settings : dict, optional
        The labels and inputs of the test set, and the models.
    """

    spectra: Table
    dropped: Sequence[Dropped] = ()
    settings: Settings = field(default_factory=provenance)

    @property
    def models(self) -> list[str]:
        """The names of the models."""
        return list(dict.fromkeys(self.spectra["model"].tolist()))

    @property
    def kinds(self) -> list[str]:
        """The kinds of spectrum in the test set."""
        return list(dict.fromkeys(self.spectra["kind"].tolist()))

    @property
    def table(self) -> Table:
        """The median AFFE of each model on each kind of spectrum, as in the paper's Table 2."""
        models = self.models
        table = Table({"model": models})
        for kind in self.kinds:
            errors = [self._rows(model, kind)["affe"] for model in models]
            medians = [np.median(own) if len(own) else np.nan for own in errors]
            table[kind] = medians if all(map(len, errors)) else np.ma.masked_invalid(medians)
            table[kind].format = ".2%"
        return table

    def rows(self, model: str, kind: str) -> Table:
        """Take one model's scores on one kind of spectrum.

        Parameters
        ----------
        model : str
            One of `models`.
        kind : str
            One of `kinds`.

        Returns
        -------
        Table
            Those rows of `spectra`.
        """
        return self._rows(one_of(model, "model", self.models), one_of(kind, "kind", self.kinds))

    def binned(self, model: str, kind: str, by: Literal["z", "snr"], edges: ArrayLike | None = None) -> Table:
        """Show how a model's errors change with redshift or S/N.

        Parameters
        ----------
        model : str
            One of `models`.
        kind : str
            One of `kinds`.
        by : {"z", "snr"}
            The quasar's redshift, or the S/N of a 0.8 Å rest-frame pixel of its red side.
        edges : array_like, optional
            The edges of the bins; by default eight bins up to z = 4.6, or five that part at S/N of 2, 4, 8 and 16.

        Returns
        -------
        Table
            A row for each bin that has spectra: its `low` and `high` edge, the number of `spectra`, the `mean_error`,
            the median `affe`, and the `coverage` of the 68% interval.
        """
        rows = self.rows(model, kind)
        by = arguments.choice(by, "by", BINS)
        table = Table(names=list(BINNED_COLUMNS), dtype=list(BINNED_COLUMNS.values()))
        for low, high in pairwise(_as_edges(BINS[by] if edges is None else edges)):
            inside = rows[(rows[by] >= low) & (rows[by] < high)]
            if len(inside):
                scores = {
                    "mean_error": inside["ffe"].mean(),
                    "affe": np.median(inside["affe"]),
                    "coverage": inside["covered"].mean(),
                }
                table.add_row({"low": low, "high": high, "spectra": len(inside)} | scores)
        for name in ("mean_error", "affe", "coverage"):
            table[name].format = ".2%"
        return table

    def plot(self) -> Any:
        """Plot the distribution of each model's AFFE, a panel for each kind of spectrum.

        Returns
        -------
        holoviews.Layout
            The plot, which shows itself in a notebook.
        """
        from lyatoolkit.plots.evaluation import plot_errors

        return plot_errors(self)

    def save(self, path: FilePath) -> None:
        """Write one FITS file, with the settings.

        Parameters
        ----------
        path : str or Path
            The file to write.
        """
        spectra = self.spectra.copy()
        for name in TEXT_COLUMNS:
            spectra[name] = as_json(spectra[name].tolist())
        Stored("evaluation", {"spectra": spectra}, self.settings, self.dropped).write(path)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Open what `save` wrote.

        Parameters
        ----------
        path : str or Path
            The file.

        Returns
        -------
        Evaluation
            The result as it was saved.
        """
        stored = Stored.read(path, "evaluation")
        spectra = stored.parts["spectra"]
        for name in TEXT_COLUMNS:
            spectra[name] = from_json(spectra[name])
        labels = {"simulated": bool(np.any(spectra["kind"] != REAL))}  # which the first release did not save
        return cls(spectra, stored.dropped, provenance(labels) | stored.settings)

    def summary(self) -> list[str]:
        title = f"Median forest AFFE on {len(self.spectra) // len(self.models):,} spectra"
        notes = self.settings.get("notes", [])
        return [title + simulated_label(self.settings["simulated"]), *notes, *blinding_note(self.settings["blinding"])]

    def _rows(self, model: str, kind: str) -> Table:
        return self.spectra[(self.spectra["model"] == model) & (self.spectra["kind"] == kind)]


def evaluate(models: Mapping[str, Predictor], test: TrainingSet | ContinuumLibrary) -> Evaluation:
    """Score continuum predictors on spectra whose continua are known.

    Parameters
    ----------
    models : mapping
        By name: any `LyCAN`, the predictors of `fit_baselines`, or whatever else has their `predict_rest`.
    test : TrainingSet or ContinuumLibrary
        Spectra that none of them was trained on, such as `data.part("test")`. Or a library's own spectra: those that a
        model descends from, by their names, are then scored apart from those that are new to it.

    Returns
    -------
    Evaluation
        Each model's error on each spectrum. Its `table` has the medians.
    """
    predictors = models.values() if isinstance(models, Mapping) else []
    if not predictors or not all(hasattr(predictor, "predict_rest") for predictor in predictors):
        raise arguments.wrong(models, "models", 'predictors by name, such as {"LyCAN": LyCAN.pretrained()}')
    if isinstance(test, ContinuumLibrary):
        return _on_library(models, test)
    test = as_training_set(test, "test")

    tables = []
    for name, model in progress(list(models.items()), "Models"):
        for start in range(0, len(test), AT_ONCE):
            tables.append(_scored(name, model, test[start : start + AT_ONCE]))
    described = [f"{name}: {getattr(model, 'description', type(model).__name__)}" for name, model in models.items()]
    return Evaluation(vstack(tables), settings=provenance(test.settings, model="; ".join(described)))


def _on_library(models: Mapping[str, Predictor], library: ContinuumLibrary) -> Evaluation:
    scores = evaluate(models, TrainingSet.from_library(library))
    (kind,) = scores.kinds
    kinds, counts = [], []
    for name, model in models.items():
        ancestors = set(map(loose_key, getattr(model, "ancestors", ())))
        is_ancestor = [loose_key(id) in ancestors for id in library.ids]
        kinds += [f"{kind}, its ancestors" if known else f"{kind}, unseen" for known in is_ancestor]
        counts.append(f"{is_ancestor.count(False)} by {name}")
    scores.spectra["kind"] = kinds
    return replace(scores, settings=scores.settings | {"notes": [f"unseen: {', '.join(counts)}"]})


def _predict_set(model: Predictor, spectra: TrainingSet) -> tuple[Array, Array | None]:
    """Continua and errors. Only a LyCAN takes the far red side, and knows what to make of a mock."""
    if isinstance(model, LyCAN):
        return model._predict(Batch.of_set(spectra))[:2]
    return model.predict_rest(spectra.flux, spectra.ivar, spectra.z)


def _scored(name: str, model: Predictor, spectra: TrainingSet) -> Table:
    """One model's rows for some spectra. Pixels whose true continuum is unknown do not count."""
    continua, errors = _predict_set(model, spectra)
    offset = fractional_error(continua, spectra.continuum)
    if errors is None:
        covered = np.full(len(spectra), np.nan)
    else:
        bar = (errors * continua / spectra.continuum)[:, FOREST]  # as a share of the truth, like the offset
        is_unknown = np.isnan(offset + bar)
        covered = np.nanmean(np.where(is_unknown, np.nan, np.abs(offset) < bar), axis=1)
    return Table(
        {
            "model": np.full(len(spectra), name),
            "kind": spectra.kind,
            "z": spectra.z,
            "snr": red_snr(spectra.ivar),
            "affe": np.nanmean(np.abs(offset), axis=1),
            "ffe": np.nanmean(offset, axis=1),
            "covered": covered,
        }
    )


def _as_edges(edges: Any) -> list[float]:
    """The argument `edges`, whose last may be infinite."""
    values = arguments.numbers(edges, "edges")
    if values.ndim != 1 or len(values) < 2 or not np.all(values[1:] > values[:-1]):
        raise arguments.wrong(edges, "edges", "two or more increasing numbers")
    return values.tolist()
