"""Deciding which COS quasars resemble a survey's (Turner et al. 2024, §3.1)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from astropy.table import Table

from lyatoolkit.continuum.red_sides import RedSides
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath, Id, Settings
from lyatoolkit.core.display import Summarised, blinding_note, simulated_label
from lyatoolkit.core.errors import Dropped, LyaError
from lyatoolkit.core.former import keep_former
from lyatoolkit.core.provenance import provenance, tag

from .comparison import Comparison, compare
from .decisions import DEFAULT_THRESHOLDS, Criterion, Decisions
from .library import ContinuumLibrary
from .nmf import chi2_curve

OUTLIER = "unlike the survey's quasars"


class OutlierSearch(Summarised):
    """The search for a library's objects that are unlike a survey's quasars. `kept` is the library without them.

    Both samples' red sides are fitted with the library's NMF components, and the survey's coefficients with a mixture
    of Gaussians, under which an outlier is unlikely. An option that is not given is the one saved at `path`, or else
    its default. `lyawidgets.OutlierInspector` is the view.

    Parameters
    ----------
    library : ContinuumLibrary
        The objects to judge.
    reference : RedSides
        The survey's quasars.
    path : str or Path, optional
        A JSON file of `Decisions`. The search opens with those, and saves each change there at once. Verdicts
        on another library or reference are first copied to the folder `former` beside it. Those that were made against
        real quasars are never replaced by ones against mocks.
    components : int, optional
        The number of NMF components; by default 6.
    classes : int or None, default "unchanged"
        The number of Gaussians, from 1 to 8. None, as in a new search, takes the number with the lowest BIC.
    criterion : {"share", "density"}, optional
        What is held against the threshold: by default the share of the reference that is less likely than an object;
        or, as in the paper, the mixture's probability density at it.
    threshold : float, optional
        An object below this is an outlier. By default 0.01 for a share, and 1e-10 for a density.

    Attributes
    ----------
    decisions : Decisions
        The present options, overrides and outliers.
    notices : list of str
        A line for each time that the file was found damaged and set aside, or its verdicts were replaced.
    """

    def __init__(
        self,
        library: ContinuumLibrary,
        reference: RedSides,
        path: FilePath | None = None,
        *,
        components: int | None = None,
        classes: int | Literal["unchanged"] | None = "unchanged",
        criterion: Criterion | None = None,
        threshold: float | None = None,
    ) -> None:
        self.library = arguments.instance(library, "library", ContinuumLibrary)
        self.reference = arguments.instance(reference, "reference", RedSides, "red sides from RedSides.of(spectra)")
        self.path = None if path is None else arguments.path(path)
        self.notices: list[str] = []
        self.decisions = Decisions()
        self._comparisons: dict[tuple[int, int | None], Comparison] = {}
        self._basis: dict[str, Any] = {
            "judged": library.ids,
            "library": library_tag(library),
            "reference": reference_name(reference),
        }
        self.set(components=components, classes=classes, criterion=criterion, threshold=threshold)

    @property
    def comparison(self) -> Comparison:
        """Both samples' coefficients, the mixture, and how likely each object is."""
        return self._compare(self.decisions)

    @cached_property
    def chi2(self) -> dict[int, float]:
        """The reduced χ² of the library's NMF, by number of components from 2 to 20."""
        return chi2_curve(self.library)

    @property
    def kept(self) -> ContinuumLibrary:
        """The library without the outliers."""
        return self.library.without(self.decisions.outliers, OUTLIER)

    @property
    def dropped(self) -> Sequence[Dropped]:  # type: ignore[override]
        """What the library had dropped already, and the outliers."""
        return self.kept.dropped

    @property
    def settings(self) -> Settings:
        """The labels and inputs of the library and the reference, and the present options."""
        decisions = self.decisions
        model = f"an NMF of {decisions.components} components, and {self.comparison.mixture.classes} Gaussian classes"
        options = {name: getattr(decisions, name) for name in ("components", "classes", "criterion", "threshold")}
        return provenance(self.library.settings, self.reference.settings, model=model) | options

    @property
    def table(self) -> Table:
        """A row for each object: `id`, `share`, `log10_density`, and whether it is `kept` and decided `by_hand`."""
        ids = self.library.ids
        columns = {
            "id": [str(id) for id in ids],
            "share": self.comparison.share.round(4),
            "log10_density": (self.comparison.log_density / np.log(10)).round(1),
            "kept": [id not in self.decisions.outliers for id in ids],
            "by_hand": [id in self.decisions.overrides for id in ids],
        }
        return Table(columns)

    def set(
        self,
        *,
        components: int | None = None,
        classes: int | Literal["unchanged"] | None = "unchanged",
        criterion: Criterion | None = None,
        threshold: float | None = None,
    ) -> None:
        """Change some options, and judge every object again. Those that are not given stay as they are.

        Parameters
        ----------
        components : int, optional
            The number of NMF components.
        classes : int or None, default "unchanged"
            The number of Gaussians, from 1 to 8. None takes the number with the lowest BIC.
        criterion : {"share", "density"}, optional
            What is held against the threshold. Given alone, it brings its own default threshold.
        threshold : float, optional
            An object below this is an outlier.
        """
        changes: dict[str, Any] = {}
        if components is not None:
            changes["components"] = components
        if not (isinstance(classes, str) and classes == "unchanged"):
            changes["classes"] = classes
        if criterion is not None:
            changes["criterion"] = arguments.choice(criterion, "criterion", DEFAULT_THRESHOLDS)
            changes["threshold"] = DEFAULT_THRESHOLDS[changes["criterion"]]
        if threshold is not None:
            changes["threshold"] = threshold
        self._adopt(replace(self._latest(), **changes))

    def override(self, id: Id, keep: bool | None) -> None:
        """Keep or drop an object, whatever the cut says.

        Parameters
        ----------
        id : int or str
            One of the library's ids.
        keep : bool or None
            True keeps it and False drops it. None hands it back to the cut.
        """
        id = arguments.object_id(id)
        if id not in self.library.ids:
            raise LyaError(f"The id {id!r} is not in the library.")
        latest = self._latest()
        overrides = dict(latest.overrides)
        if keep is None:
            overrides.pop(id, None)
        else:
            overrides[id] = arguments.flag(keep, "keep")
        self._adopt(replace(latest, overrides=overrides))

    def plot(self) -> Any:
        """Plot each pair of coefficients: the reference as a density, and the library's objects on top.

        Returns
        -------
        holoviews.Layout
            The corner plot, which shows itself in a notebook.
        """
        from lyatoolkit.plots.cos import plot_corner

        return plot_corner(self)

    def summary(self) -> list[str]:
        size, classes = len(self.reference), self.comparison.mixture.classes
        lines = [
            f"{len(self.kept)} of {len(self.library)} objects kept{simulated_label(self.library.simulated)}",
            f"against {size:,} survey quasars{simulated_label(self.reference.simulated)}, in "
            f"{classes} {'class' if classes == 1 else 'classes'} of {self.decisions.components} coefficients",
        ]
        if self.decisions.criterion == "share":
            # A newcomer from the survey is as likely to take any of the size + 1 ranks among the reference.
            failing_ranks = np.ceil(self.decisions.threshold * size)
            lines.append(f"this cut would drop {failing_ranks / (size + 1):.1%} of true survey quasars")
        return lines + blinding_note(self.settings["blinding"]) + self.notices

    def _latest(self) -> Decisions:
        """The decisions in the file, which another notebook may have changed; or else this search's own."""
        if self.path is None:
            return self.decisions
        return Decisions.recover(self.path, self.notices) or self.decisions

    def _adopt(self, decisions: Decisions) -> None:
        """Find the outliers under these decisions, and save both. If either step fails, nothing changes."""
        comparison = self._compare(decisions)
        values = comparison.share if decisions.criterion == "share" else np.exp(comparison.log_density)
        outliers = []
        for id, value in zip(self.library.ids, values, strict=True):
            keep = decisions.overrides.get(id, value >= decisions.threshold)
            if not keep:
                outliers.append(id)
        judged = replace(decisions, outliers=tuple(outliers), **self._basis)
        if self.path is not None:
            if self.path.exists() and (decisions.library, decisions.reference) != (judged.library, judged.reference):
                self._keep_other_verdicts(self.path, decisions.reference)
            judged.save(self.path)
        self.decisions = judged

    def _keep_other_verdicts(self, path: Path, reference: str | None) -> None:
        if self.reference.simulated and reference is not None and simulated_label(True) not in reference:
            raise LyaError(
                f"{path} holds verdicts against {reference}, which mocks must not replace: name those spectra."
            )
        self.notices.append(f"the verdicts on the former library or survey are kept as {keep_former(path)}")

    def _compare(self, decisions: Decisions) -> Comparison:
        """The comparison for these numbers of components and classes, which is made only once."""
        key = (decisions.components, decisions.classes)
        if key not in self._comparisons:
            self._comparisons[key] = compare(self.library, self.reference, decisions.components, decisions.classes)
        return self._comparisons[key]


def library_tag(library: ContinuumLibrary) -> str:
    """What changes if an object or its continuum does, and with it any verdict."""
    return tag(library.ids, library.continuum)


def reference_name(reference: RedSides) -> str:
    """What verdicts call the quasars that they were made against."""
    return f"{reference.summary()[0]} {tag(reference.flux, reference.ivar)}"
