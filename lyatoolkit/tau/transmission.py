"""A sample's transmission, read once, and its matrix of quasars and redshift bins for any choice of cuts."""

from __future__ import annotations  # so that help() shows ArrayLike by its name

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any, Self

import numpy as np
from astropy.table import Table
from numpy.typing import ArrayLike

from lyatoolkit.continuum.supplied import SuppliedContinua, as_continua, continua_for, continua_settings
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array, Settings
from lyatoolkit.core.display import Summarised, blinding_note, simulated_label
from lyatoolkit.core.errors import Dropped, nothing_left
from lyatoolkit.core.parallel import Client
from lyatoolkit.core.provenance import provenance
from lyatoolkit.core.resample import ratio
from lyatoolkit.core.sample import Sample, Spectra, as_sample
from lyatoolkit.core.spectrum import Spectrum
from lyatoolkit.core.spool import Spool
from lyatoolkit.core.storage import as_json
from lyatoolkit.deltas.masks import Masks, as_masks

from .cells import all_cells, occupied_cells
from .cuts import Binned, Cuts
from .sightlines import WIDEST, Sightline, read_sightlines

Batches = Iterable[tuple[list[Sightline], list[Dropped]]]
MOST_EDGES = 501


@dataclass(frozen=True, eq=False)
class TransmissionMatrix:
    """Arrays of quasar × redshift bin, with a `weight` of 0 where a quasar has no good pixel in a bin.

    `parts` holds the same in little space: a table of the "quasars" and one of their occupied "cells".
    """

    edges: Array
    weight: Array
    mean: Array
    clipped_mean: Array
    mean_z: Array
    continuum_error: Array
    masked_absorption: Array  # for each bin, the mean share of the light that masked DLAs had taken
    settings: Settings
    dropped: Sequence[Dropped]
    parts: Mapping[str, Table] = field(default_factory=dict)

    @classmethod
    def from_parts(cls, parts: Mapping[str, Table], settings: Settings, dropped: Sequence[Dropped]) -> Self:
        """The matrix of those quasars and cells, in the bins that the settings name."""
        edges = np.array(settings["z_edges"])
        cells = all_cells(parts["cells"], quasars=len(parts["quasars"]), bins=len(edges) - 1)
        return cls(
            edges=edges,
            weight=cells.weight,
            mean=cells.mean,
            clipped_mean=cells.clipped_mean,
            mean_z=cells.mean_z,
            continuum_error=cells.continuum_error,
            masked_absorption=ratio(cells.absorbed.sum(axis=0), cells.pixels.sum(axis=0)),
            settings=settings,
            dropped=dropped,
            parts=parts,
        )

    @property
    def z(self) -> Array:
        """The centre of each bin."""
        return (self.edges[1:] + self.edges[:-1]).round(9) / 2

    @property
    def is_real(self) -> Array:
        """Whether each quasar is real, and so has metals and thick absorbers to correct for."""
        if "quasars" not in self.parts:
            return np.full(len(self), not self.settings["simulated"])
        return ~np.asarray(self.parts["quasars"]["simulated"], bool)

    @property
    def quasars_in_bin(self) -> Array:
        """How many quasars have weight in each bin."""
        return np.count_nonzero(self.weight, axis=0)

    def __len__(self) -> int:
        return len(self.weight)


class Transmissions(Summarised):
    """Flux over continuum across every forest, read once, so that `tau_eff_from` can try cuts and bins quickly.

    Parameters
    ----------
    spectra : Sample or list of Spectrum
        Quasars with redshifts.
    continua : mapping, "stored" or "true"
        Each id's continuum, as `LyCAN.predict` gives them; "stored" for each file's own; or "true" for a mock's.
    masks : Masks, "DESI" or "SDSS", optional
        What to leave out. By default, the sky and Galactic lines of each spectrum's instrument.
    client : distributed.Client, optional
        A dask client. By default the local cores are used.

    Attributes
    ----------
    settings : dict
        The labels, inputs, continuum model and masks.
    dropped : list of Dropped
        The spectra that no choice of cuts can use, and why.
    """

    def __init__(
        self, spectra: Spectra, continua: SuppliedContinua, masks: Masks | str | None = None, client: Client = None
    ) -> None:
        sample, continua, masks = as_sample(spectra), as_continua(continua), as_masks(masks)
        self._keep(_each_batch(partial(read_sightlines, masks), sample, continua, client), sample, continua, masks)

    @classmethod
    def _of(cls, batches: Batches, sample: Sample[Spectrum], continua: SuppliedContinua, masks: Masks) -> Self:
        """From sightlines that were read along with something else."""
        transmissions = cls.__new__(cls)
        transmissions._keep(batches, sample, continua, masks)
        return transmissions

    def _keep(self, batches: Batches, sample: Sample[Spectrum], continua: SuppliedContinua, masks: Masks) -> None:
        self._batches: Spool[list[Sightline]] = Spool()
        self._forests = 0
        self.dropped: list[Dropped] = []
        masks_used: list[str] = []
        for sightlines, dropped in batches:
            self._batches.append(sightlines)
            self._forests += len(sightlines)
            self.dropped += dropped
            masks_used += _masks_on(sightlines)
        self.settings = _settings(sample, continua, masks.report(masks_used))

    def matrix(
        self,
        edges: ArrayLike,
        rest_range: tuple[float, float],
        min_snr: float,
        keep_bal: bool,
        keep_unusual: bool = False,
    ) -> TransmissionMatrix:
        """Average the transmission of each quasar that passes the cuts, in bins of absorber redshift.

        Parameters
        ----------
        edges : array_like
            The edges of the bins.
        rest_range : (float, float) or Quantity
            The rest wavelengths to use, within 1040–1200 Å.
        min_snr : float
            The least median S/N of a pixel in the r band.
        keep_bal : bool
            Whether to keep quasars with broad absorption lines that the masks do not cover.
        keep_unusual : bool, default False
            Whether to keep quasars whose red side the continua's model flagged, such as uncatalogued BALs.

        Returns
        -------
        TransmissionMatrix
            With `weight`, `mean` and `clipped_mean` as arrays of quasar × bin.
        """
        return self._matrix(as_cuts(as_z_edges(edges, "edges"), rest_range, min_snr, keep_bal, keep_unusual))

    def _matrix(self, cuts: Cuts) -> TransmissionMatrix:
        kept, cut = cuts.apply(chain.from_iterable(self._batches))
        return _matrix_of(kept, self.settings | cuts.settings(), self.dropped + cut)

    def summary(self) -> list[str]:
        title = f"Transmission along {self._forests:,} forests{simulated_label(self.settings['simulated'])}"
        return [title, *blinding_note(self.settings["blinding"])]


def read_matrix(
    spectra: Spectra, continua: SuppliedContinua, masks: Masks | str | None, cuts: Cuts, client: Client
) -> TransmissionMatrix:
    """The matrix for one choice of cuts. Each worker bins its own forests, and no pixel is kept."""
    sample, continua, masks = as_sample(spectra), as_continua(continua), as_masks(masks)

    def read_and_bin(batch: list[Spectrum], own_continua: SuppliedContinua) -> tuple[Any, ...]:
        sightlines, unread = read_sightlines(masks, batch, own_continua)
        return *cuts.apply(sightlines), unread, _masks_on(sightlines)

    by_batch = list(_each_batch(read_and_bin, sample, continua, client))
    kept, cut, unread, masks_used = ([item for batch in by_batch for item in batch[part]] for part in range(4))
    return _matrix_of(kept, _settings(sample, continua, masks.report(masks_used)) | cuts.settings(), unread + cut)


def as_cuts(edges: Array, rest_range: Any, min_snr: Any, keep_bal: Any, keep_unusual: Any) -> Cuts:
    """The arguments that choose the quasars and pixels, for `edges` that `as_z_edges` has passed."""
    return Cuts(
        edges=edges,
        rest_range=as_rest_range(rest_range),
        min_snr=arguments.number(min_snr, "min_snr"),
        keep_bal=arguments.flag(keep_bal, "keep_bal"),
        keep_unusual=arguments.flag(keep_unusual, "keep_unusual"),
    )


def as_z_edges(edges: Any, name: str = "z_edges") -> Array:
    """The argument that gives the edges of the redshift bins."""
    return arguments.increasing(edges, name, most=MOST_EDGES)


def as_rest_range(rest_range: Any) -> tuple[float, float]:
    """The argument `rest_range`, in Å."""
    in_angstroms = arguments.numbers(rest_range, "rest_range", "Å").round(9)  # or 104 nm would fall just short
    return arguments.interval(in_angstroms, "rest_range", low=WIDEST[0], high=WIDEST[1], unit="Å")


def _each_batch(step: Callable[..., Any], sample: Sample[Spectrum], continua: SuppliedContinua, client: Client) -> Any:
    return sample._resolved_up_to(0).map(step, "Transmission", client, beside=partial(continua_for, continua))


def _masks_on(sightlines: Sequence[Sightline]) -> list[str]:
    return [name for sightline in sightlines for name in sightline.masks]


def _matrix_of(kept: Sequence[Binned], settings: Settings, dropped: list[Dropped]) -> TransmissionMatrix:
    if not kept:
        raise nothing_left("quasar passed the cuts for τ_eff", dropped)
    ids, simulated, forests = zip(*kept, strict=True)
    parts = {"quasars": Table({"id": as_json(ids), "simulated": simulated}), "cells": occupied_cells(forests)}
    return TransmissionMatrix.from_parts(parts, settings, dropped)


def _settings(sample: Sample[Spectrum], continua: SuppliedContinua, masks: list[str]) -> Settings:
    inherited = _inherited_from(continua)
    # Real spectra are real even if their continua were predicted together with some mocks'.
    own = {"continuum_bias": inherited.get("tau_bias"), "simulated": sample.simulated}
    return provenance(sample.settings, inherited, masks=masks) | own


def _inherited_from(continua: SuppliedContinua) -> Settings:
    """The continua's settings. A plain mapping's size is an input, since the parts of a survey share one model."""
    settings = continua_settings(continua)
    if isinstance(continua, str) or hasattr(continua, "settings"):
        return settings
    return {"inputs": [settings["model"]], "model": "continua given by id"}
