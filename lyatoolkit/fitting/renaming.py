"""Finding the object that a fit belongs to, after a catalogue has given it another name."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from lyatoolkit.core.constants import Id
from lyatoolkit.core.sample import Sample
from lyatoolkit.core.spectrum import Spectrum
from lyatoolkit.io.names import loose_key

from .fit import Fit
from .footprint import Footprint


def new_ids(orphans: Sequence[Fit], spectra: Iterable[Spectrum]) -> dict[Id, Id]:
    """For each fit whose id is gone, the one of the spectra that has its file, or its name spelt another way."""
    if not orphans:
        return {}
    owners: dict[Id, list[Id]] = {fit.id: [] for fit in orphans}
    for spectrum in spectra:
        footprint = Footprint.of(spectrum)
        names = {loose_key(name) for name in (spectrum.id, *spectrum.meta.get("names", ()))}
        for fit in orphans:
            if loose_key(fit.id) in names or (fit.data is not None and fit.data.has_file_of(footprint)):
                owners[fit.id].append(spectrum.id)
    heirs = {ids[0]: old_id for old_id, ids in owners.items() if len(ids) == 1}  # an object takes only one fit
    return {old_id: new_id for new_id, old_id in heirs.items()}


def under_present_ids(fits: Sequence[Fit], spectra: Sample[Spectrum]) -> list[Fit]:
    """Fits from elsewhere, each under the id that its object has among these spectra."""
    listed, present = {fit.id for fit in fits}, set(spectra.ids)
    lost = [fit for fit in fits if fit.id not in present]
    renamed = new_ids(lost, spectra[[id not in listed for id in spectra.ids]])
    return [replace(fit, id=renamed.get(fit.id, fit.id)) for fit in fits]
