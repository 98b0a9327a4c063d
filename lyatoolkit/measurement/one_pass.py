"""One reading of the spectra that serves the continua, τ_eff and the deltas."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lyatoolkit.continuum.continua import Continua
from lyatoolkit.continuum.predicted import Columns
from lyatoolkit.continuum.supplied import require_continuum
from lyatoolkit.core.errors import Dropped
from lyatoolkit.core.journal import Journal
from lyatoolkit.core.parallel import Client
from lyatoolkit.core.resolution import GaussianResolution, ResolutionMatrix
from lyatoolkit.core.sample import Sample, sort_out
from lyatoolkit.core.spectrum import Spectrum
from lyatoolkit.deltas.cutting import Cutouts, Cutter, Quasar
from lyatoolkit.deltas.deltas import Deltas
from lyatoolkit.deltas.extract import deltas_from
from lyatoolkit.deltas.masks import Masks
from lyatoolkit.deltas.survey_fit import ForestPixels
from lyatoolkit.lycan.model import LyCAN
from lyatoolkit.lycan.prediction import Seen
from lyatoolkit.tau.optical_depth import OpticalDepth, tau_eff_from
from lyatoolkit.tau.sightlines import Sightline, over_continuum, undivided
from lyatoolkit.tau.transmission import Transmissions


class Extracts(NamedTuple):
    """All that is needed of one batch of spectra. Each step has what it kept and what it dropped."""

    predicted: tuple[Columns | None, list[Dropped]]
    undivided: tuple[list[Sightline], list[Dropped]]
    cutouts: Cutouts


KINDS = (Extracts, Columns, Dropped, Sightline, Cutouts, Quasar, ForestPixels, ResolutionMatrix, GaussianResolution)


class OnePass:
    """The pass over a sample. It is made at once, but for the batches that the file at `path` has already."""

    def __init__(self, sample: Sample[Spectrum], model: LyCAN, masks: Masks, path: Path, client: Client) -> None:
        self._sample, self._model, self._cutter = sample, model, Cutter(masks=masks)
        self._journal: Journal[Extracts] = Journal(path, KINDS)

        waiting = sample.breaks[len(self._journal) :]
        if waiting:
            rest = sample[waiting[0] :].rebatched([start - waiting[0] for start in waiting])
            extract = partial(_extract, model._seer, self._cutter)
            lean = rest._resolved_up_to(self._cutter.rest_range[1])
            for (seen, unseen), forests, cutouts in lean.map(extract, "Reading", client):
                self._journal.append(Extracts((model._continua_of(seen), unseen), forests, cutouts))

    def continua(self) -> Continua:
        """As `LyCAN.predict` gives them."""
        return self._model._gathered((batch.predicted for batch in self._journal), self._sample)

    def tau(self, continua: Continua) -> OpticalDepth:
        """As `measure_tau_eff` gives it."""
        batches = self._sightlines(continua)
        return tau_eff_from(Transmissions._of(batches, self._sample, continua, self._cutter.masks))

    def deltas(self) -> Deltas:
        """As `extract_deltas` gives them."""
        return deltas_from((batch.cutouts for batch in self._journal), self._cutter, self._sample.settings)

    def _sightlines(self, continua: Continua) -> Iterator[tuple[list[Sightline], list[Dropped]]]:
        def divided(sightline: Sightline) -> Sightline:
            require_continuum(continua, sightline.id)
            return over_continuum(sightline, continua[sightline.id](sightline.wave), continua)

        for batch in self._journal:
            sightlines, unread = batch.undivided
            kept, without_continuum = sort_out(divided, sightlines)
            yield kept, unread + without_continuum


def _extract(
    see: Callable[[Sequence[Spectrum]], tuple[list[Seen], list[Dropped]]], cutter: Cutter, spectra: Sequence[Spectrum]
) -> tuple[tuple[list[Seen], list[Dropped]], tuple[list[Sightline], list[Dropped]], Cutouts]:
    """In a worker, which has no network."""
    return see(spectra), sort_out(partial(undivided, masks=cutter.masks), spectra), cutter(spectra)
