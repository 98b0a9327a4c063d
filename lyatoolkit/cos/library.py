"""Fitted continua on one rest-frame grid, ready to learn from (Turner et al. 2024, §2.1 and §3.1)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from astropy.table import Table

from lyatoolkit import published
from lyatoolkit.continuum.restframe import REST_WAVE
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import LYA, Array, FilePath, Id, Settings
from lyatoolkit.core.display import Summarised, blinding_note, simulated_label
from lyatoolkit.core.errors import Dropped, LyaError, Unusable, nothing_left
from lyatoolkit.core.provenance import provenance, tag
from lyatoolkit.core.resample import pixel_edges, rebin
from lyatoolkit.core.sample import Sample
from lyatoolkit.core.spectrum import MAX_PIXELS, Spectrum
from lyatoolkit.core.storage import Stored, as_json, from_json
from lyatoolkit.physics.dust import dust_transmission, reddening_of
from lyatoolkit.physics.lines import AIRGLOW
from lyatoolkit.published import DATA

from .editor import FitEditor
from .fit import Fit, describe_knots, describe_masks
from .queue import FitQueue

BLEND = 10.0  # Å
TROUGH_REACH = 15.0  # Å around the Milky Way's Lyα, within which the flux says little of the quasar
NORMALISATION_WAVE = np.linspace(1279, 1281, 9)  # rest Å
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
        unwanted = arguments.object_ids(ids, "ids")
        reason = arguments.text(reason, "reason")
        known = {*self.ids, *(item.id for item in self.dropped)}
        for id in unwanted:
            if id not in known:
                raise LyaError(f"{id!r} is not in the library: check it against the library's ids.")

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
        dusty = np.sum(~self.objects["dereddened"])
        if dusty:
            lines.append(f"{dusty} not dereddened, for want of an E(B−V)")
        return lines + blinding_note(self.settings["blinding"])


class _Entry(NamedTuple):
    """One object's row in each part of a library, with the fit and the spectrum's labels that it came from."""

    fit: Fit
    labels: Settings
    facts: dict[str, Any]
    continuum: Array
    flux: Array
    ivar: Array
    covered: Array


def shipped_library() -> ContinuumLibrary:
    """Open the library that the shipped models descend from.

    Returns
    -------
    ContinuumLibrary
        Automatic, dereddened continua of 42 HST/COS spectra from Danforth et al. (2016), with those spectra's noise.
    """
    return ContinuumLibrary.load(DATA / "cos_library.fits.gz")


def build_library(
    editors: FitQueue | Iterable[FitEditor], mean_continuum: tuple[Array, Array] | None = None
) -> ContinuumLibrary:
    """Put fitted continua on one rest-frame grid, dereddened and divided by their mean over 1279–1281 Å.

    Rejected objects and BALs are left out. One that nobody has edited enters with its automatic continuum.

    Parameters
    ----------
    editors : FitQueue or list of FitEditor
        The fits. E(B−V) is each spectrum's `ebv`, or else that of the SFD map at its position.
    mean_continuum : (array_like or Quantity, array_like), optional
        Rest wavelengths in Å from 1040, and a continuum there in any unit, as `Deltas.mean_continuum` gives them.
        A spectrum that stops short in the blue is blended into it. By default, one fitted to BOSS forests.

    Returns
    -------
    ContinuumLibrary
        A row for each object that entered. The others are in `dropped`.
    """
    mean = _mean_on_grid(mean_continuum)
    entries: list[_Entry] = []
    dropped = []
    for editor in _as_editors(editors):
        try:
            entries.append(_entry(editor, mean))
        except Unusable as refusal:
            dropped.append(Dropped(editor.fit.id, str(refusal)))
    if not entries:
        raise nothing_left("object can enter the library", dropped)

    fits = [entry.fit for entry in entries]
    sources = [editors.spectra.settings] if isinstance(editors, FitQueue) else [entry.labels for entry in entries]
    own_inputs = [f"the fits of {len(fits):,} objects {tag(fits)}"]
    if mean_continuum is not None:
        own_inputs.append(f"a given mean continuum {tag(mean)}")
    model = describe_knots(fit.automatic_knots for fit in fits)
    return ContinuumLibrary(
        ids=[fit.id for fit in fits],
        objects=Table([entry.facts for entry in entries]),
        continuum=np.array([entry.continuum for entry in entries]),
        flux=np.array([entry.flux for entry in entries]),
        ivar=np.array([entry.ivar for entry in entries]),
        covered=np.array([entry.covered for entry in entries]),
        dropped=dropped,
        settings=provenance(*sources, {"inputs": own_inputs}, model=model, masks=describe_masks(fits)),
    )


def extend_bluewards(continuum: Array, first: int, mean: Array) -> Array:
    """Scale the `mean` continuum to the 10 Å from a continuum's `first` measured point, and blend across them."""
    own_share = np.clip((REST_WAVE - REST_WAVE[first]) / BLEND, 0, 1)
    overlap = (np.arange(len(mean)) >= first) & (own_share < 1)
    if first == 0 or np.isnan(mean[overlap]).any():
        return continuum
    scaled = mean * continuum[overlap].sum() / mean[overlap].sum()
    blended = own_share * np.nan_to_num(continuum) + (1 - own_share) * scaled
    return np.where(own_share < 1, blended, continuum)


def _as_editors(editors: Any) -> Iterable[FitEditor]:
    """The argument `editors`. A queue stays one, since it reads each spectrum only when it is reached."""
    if isinstance(editors, FitQueue):
        return editors
    expected = "a FitQueue, or a list of its editors"
    if isinstance(editors, Sample):
        raise arguments.wrong(editors, "editors", expected)
    return arguments.one_or_many(editors, "editors", FitEditor, expected)


def _mean_on_grid(mean_continuum: Any) -> Array:
    """The argument `mean_continuum` on `REST_WAVE`, with NaN redward of its end."""
    if mean_continuum is None:
        shipped = published.table("mean_continuum")
        return np.interp(REST_WAVE, shipped["wave"], shipped["continuum"], right=np.nan)

    expected = "a pair of arrays of one length: rest wavelengths in Å, and the continuum there"
    try:
        wave, values = mean_continuum
    except (TypeError, ValueError):
        raise arguments.wrong(mean_continuum, "mean_continuum", expected) from None
    wave = arguments.increasing(wave, "the wavelengths of mean_continuum", "Å", most=MAX_PIXELS)
    values = arguments.numbers(values, "the values of mean_continuum", getattr(values, "unit", None) or "")
    if values.shape != wave.shape:
        raise arguments.wrong(mean_continuum, "mean_continuum", expected)
    return np.interp(REST_WAVE, wave, values, right=np.nan)


def _entry(editor: FitEditor, mean: Array) -> _Entry:
    """An object's fit and spectrum on `REST_WAVE`, dereddened and normalised."""
    fit, spectrum = editor.fit, editor.spectrum
    if fit.state == "rejected":
        raise Unusable("rejected")
    if fit.bal:
        raise Unusable("broad absorption lines")
    stretch = 1 + spectrum.redshift
    ebv = reddening_of(spectrum)

    def dereddened_continuum(rest: Array) -> Array:
        return fit.continuum(rest * stretch) / dust_transmission(rest * stretch, ebv)

    # A painted mask does not shorten the spectrum, since the continuum was drawn across it.
    measured = editor.original.wave[editor.original.good] / stretch
    if not measured.size or measured[0] > NORMALISATION_WAVE[0] or measured[-1] < NORMALISATION_WAVE[-1]:
        raise Unusable("does not reach rest 1280 Å")
    covered = (measured[0] <= REST_WAVE) & (measured[-1] >= REST_WAVE)
    continuum = dereddened_continuum(REST_WAVE)
    if np.any(continuum[covered] <= 0):
        raise Unusable("its continuum is not positive")
    scale = dereddened_continuum(NORMALISATION_WAVE).mean()
    continuum = np.where(covered, continuum / scale, np.nan)

    flux, ivar = _rest_frame_flux(spectrum, scale * dust_transmission(spectrum.wave, ebv))
    facts = {
        "z": spectrum.z,
        "state": fit.state,
        "automatic": fit.automatic_knots,
        "bl_lac": fit.bl_lac,
        "dereddened": ebv is not None,
        "simulated": spectrum.simulated,
    }
    return _Entry(
        fit=fit,
        labels=spectrum.labels,
        facts=facts,
        continuum=extend_bluewards(continuum, first=int(covered.argmax()), mean=mean),
        flux=flux,
        ivar=np.where(covered, ivar, 0),
        covered=covered,
    )


def _rest_frame_flux(spectrum: Spectrum, units: Array) -> tuple[Array, Array]:
    """flux / `units` and its inverse variance on `REST_WAVE`, with airglow and the Milky Way's Lyα masked."""
    ivar = spectrum.ivar_without([*AIRGLOW.values(), (LYA - TROUGH_REACH, LYA + TROUGH_REACH)])
    return rebin(spectrum.rest_wave, spectrum.flux / units, ivar * units**2, pixel_edges(REST_WAVE))
