"""Fitted continua on one rest-frame grid, ready to learn from (Turner et al. 2024, §2.1 and §3.1)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any, Self

import numpy as np
from astropy.table import Table

from lyatoolkit.continuum.restframe import REST_WAVE
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array, FilePath, Id, Settings
from lyatoolkit.core.display import Summarised, blinding_note, simulated_label
from lyatoolkit.core.errors import Dropped, LyaError
from lyatoolkit.core.provenance import provenance
from lyatoolkit.core.storage import Stored, as_json, from_json
from lyatoolkit.io.names import loose_key
from lyatoolkit.published import DATA

ARRAYS = ("continuum", "flux", "ivar", "covered")


@dataclass(frozen=True, eq=False, repr=False)
class ContinuumLibrary(Summarised):
    """Fitted continua in the rest frame, dereddened and 1 at 1280 Å, as `build_library` gives them.

    Each array has a row for each object, and a column for each of `wave`.

    Parameters
    ----------
    ids : list of int or str
        Each object's id.
    objects : Table
        A row for each: its `z` and the `state` of its fit, and whether it is `automatic` in its knots, a `bl_lac`,
        `dereddened` and `simulated`.
    continuum : ndarray
        The continua. Blueward of a spectrum's end it is the mean continuum, and redward it is NaN.
    flux : ndarray
        The spectra, in the units of `continuum`.
    ivar : ndarray
        The inverse variance of `flux`, with 0 wherever nothing was measured.
    covered : ndarray
        True between each spectrum's ends.
    dropped : sequence of Dropped, optional
        The objects that were left out, and why.
    settings : dict, optional
        The labels and inputs of the spectra, and whether knots were edited and masks painted.

    Attributes
    ----------
    wave : ndarray
        Rest wavelengths from 1040.8 to 1599.2 Å, in steps of 0.8 Å.
    """

    ids: list[Id]
    objects: Table
    continuum: Array
    flux: Array
    ivar: Array
    covered: Array
    dropped: Sequence[Dropped] = ()
    settings: Settings = field(default_factory=dict)

    wave = REST_WAVE

    def __post_init__(self) -> None:
        # The objects themselves say this much, also in a file that was saved without settings.
        defaults = provenance(model=describe_knots(self.objects["automatic"]))
        object.__setattr__(self, "settings", defaults | self.settings | {"simulated": self.simulated})

    @property
    def simulated(self) -> bool:
        """Whether any object is simulated."""
        return bool(self.objects["simulated"].any())

    def __len__(self) -> int:
        return len(self.ids)

    def without(self, ids: Id | Iterable[Id], reason: str = "left out") -> Self:
        """Leave some objects out.

        Parameters
        ----------
        ids : int, str or a list of them
            Their ids. One that has been dropped already is passed over.
        reason : str, default "left out"
            What `dropped` is to say of them.

        Returns
        -------
        ContinuumLibrary
            The others, with the same settings.
        """
        known = [*self.ids, *(item.id for item in self.dropped)]
        unwanted = [_as_known(id, known) for id in arguments.object_ids(ids, "ids")]
        reason = arguments.text(reason, "reason")
        keep = np.array([id not in unwanted for id in self.ids], bool)
        newly_dropped = [Dropped(id, reason) for id in self.ids if id in unwanted]
        return replace(
            self,
            ids=[id for id in self.ids if id not in unwanted],
            objects=self.objects[keep],
            continuum=self.continuum[keep],
            flux=self.flux[keep],
            ivar=self.ivar[keep],
            covered=self.covered[keep],
            dropped=[*self.dropped, *newly_dropped],
        )

    def plot(self) -> Any:
        """Plot every continuum, with the parts beyond its spectrum in another colour.

        Returns
        -------
        holoviews.Overlay
            The plot, which shows itself in a notebook.
        """
        from lyatoolkit.plots.cos import plot_library

        return plot_library(self)

    def save(self, path: FilePath) -> None:
        """Write one FITS file, with the settings and what was dropped.

        Parameters
        ----------
        path : str or Path
            The file to write. It is compressed if its name ends in .gz.
        """
        objects = self.objects.copy()
        objects["id"] = as_json(self.ids)
        arrays = {name: getattr(self, name).astype(float) for name in ARRAYS}
        Stored("library", {"objects": objects, "wave": self.wave, **arrays}, self.settings, self.dropped).write(path)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Open what `save` wrote.

        Parameters
        ----------
        path : str or Path
            The file.

        Returns
        -------
        ContinuumLibrary
            The library, with its settings.
        """
        stored = Stored.read(path, "library")
        objects = stored.parts["objects"]
        ids = from_json(objects["id"])
        objects.remove_column("id")
        return cls(
            ids=ids,
            objects=objects,
            continuum=stored.parts["continuum"],
            flux=stored.parts["flux"],
            ivar=stored.parts["ivar"],
            covered=stored.parts["covered"] > 0,
            dropped=stored.dropped,
            settings=stored.settings,
        )

    def summary(self) -> list[str]:
        automatic = self.objects["automatic"].sum()
        lines = [
            f"{len(self)} rest-frame continua{simulated_label(self.simulated)}",
            f"{automatic} automatic, {len(self) - automatic} edited; {self.objects['bl_lac'].sum()} BL Lacs",
        ]
        unseen = np.sum(self.objects["state"] == "automatic")
        if unseen:
            lines.append(f"{unseen} that nobody has looked at: neither edited nor accepted")
        dusty = np.sum(~self.objects["dereddened"])
        if dusty:
            lines.append(f"{dusty} not dereddened, for want of an E(B−V)")
        return lines + self.settings.get("notes", []) + blinding_note(self.settings["blinding"])


def _as_known(id: Id, known: Sequence[Id]) -> Id:
    """The one of the known ids that is meant, however its name is spelt."""
    if id in known:
        return id
    alike = {other for other in known if loose_key(other) == loose_key(id)}
    if len(alike) == 1:
        return alike.pop()
    close = get_close_matches(str(id).upper(), list(map(str, known)))
    advice = f"did you mean {' or '.join(close)}?" if close else "check it against the library's ids."
    raise LyaError(f"{id!r} is not in the library: {advice}")


def shipped_library() -> ContinuumLibrary:
    """Open the library that the shipped models descend from.

    Returns
    -------
    ContinuumLibrary
        Automatic, dereddened continua of 42 HST/COS spectra from Danforth et al. (2016), with those spectra's noise.
    """
    return ContinuumLibrary.load(DATA / "cos_library.fits.gz")


def describe_knots(are_automatic: Iterable[bool]) -> str | None:
    """The model in the provenance of some fits: whether their knots are automatic, edited or both."""
    kinds = {"automatic" if is_automatic else "edited" for is_automatic in are_automatic}
    return f"continua through {' and '.join(sorted(kinds))} knots" if kinds else None
