"""Finding the object that a fit belongs to, after a catalogue has given it another name."""

from collections.abc import Iterable, Sequence

from lyatoolkit.core.constants import Id
from lyatoolkit.core.spectrum import Spectrum
from lyatoolkit.io.names import loose_key

from .fit import Fit
from .footprint import Footprint


def new_ids(orphans: Sequence[Fit], unfitted: Iterable[Spectrum]) -> dict[Id, Id]:
    """For each fit whose id is gone, the one object without a fit that has its file, or its name spelt another way."""
    owners: dict[Id, list[Id]] = {fit.id: [] for fit in orphans}
    for spectrum in unfitted:
        footprint = Footprint.of(spectrum)
        names = {loose_key(name) for name in (spectrum.id, *spectrum.meta.get("names", ()))}
        for fit in orphans:
            if loose_key(fit.id) in names or (fit.data is not None and fit.data.has_file_of(footprint)):
                owners[fit.id].append(spectrum.id)
    return {old_id: ids[0] for old_id, ids in owners.items() if len(ids) == 1}
