"""The training dashboard's list of the runs that are on disk."""

from collections.abc import Mapping
from pathlib import Path

from ipywidgets import HTML

from lyatoolkit import SavedRun, TrainingSet, saved_runs
from lyatoolkit.lycan.network import Architecture
from lyatoolkit.lycan.saved_runs import common_set

from .markup import html_table

CAPTION = "The median AFFE of every run on the same simulated spectra, which none has learnt from:"


class RunList(HTML):
    """A table of a folder's runs, each scored on one common set. `sets` and `networks` are by their names."""

    def __init__(
        self,
        folder: Path,
        sets: Mapping[str, TrainingSet],
        data_keys: Mapping[str, str],
        networks: Mapping[str, Architecture],
    ) -> None:
        super().__init__()
        self.runs: list[SavedRun] = []
        self._folder, self._networks = folder, networks
        self._data_names = {key: name for name, key in data_keys.items()}
        self._common = common_set(sets.values())
        self._errors: dict[SavedRun, dict[str, float]] = {}

    def network_name(self, architecture: Architecture) -> str:
        """What the dashboard calls a network."""
        return next((name for name, known in self._networks.items() if known == architecture), str(architecture))

    def data_name(self, run: SavedRun) -> str | None:
        """The name of a run's data, or None if the dashboard cannot take it up."""
        return self._data_names.get(run.data) if run.seed == 0 else None

    def name(self, run: SavedRun) -> str:
        """Its network and its data."""
        return f"{self.network_name(run.architecture)} on {self.data_name(run) or f'{run.spectra:,} other spectra'}"

    def refresh(self) -> None:
        """Read the folder, and score what is new."""
        self.runs = saved_runs(self._folder)
        for run in self.runs:
            if run not in self._errors:
                self._errors[run] = run.errors_on(self._common)

    def show(self, chosen: Path | None) -> None:
        """Draw the table, with a mark at the run that has the `chosen` checkpoint."""
        rows = []
        for run in self.runs:
            mark = "▸ " if run.path == chosen else ""
            early = ", stopped early" if run.finished and run.done < run.epochs else ""
            errors = [f"{error:.1%}" for error in self._errors[run].values()]
            rows.append([mark + self.name(run), f"{run.done} of {run.epochs}{early}", *errors])
        faded = [self.data_name(run) is None for run in self.runs]
        self.value = CAPTION + html_table(["Run", "Epochs", *self._common.kinds], rows, faded) if rows else ""
