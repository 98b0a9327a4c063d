"""Checking that a step is given the spectra that a P1D was measured from."""

from lyatoolkit.core.constants import Id
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.sample import Sample, Spectra, as_sample
from lyatoolkit.core.spectrum import Spectrum
from lyatoolkit.core.storage import from_json
from lyatoolkit.p1d.result import PowerSpectrum


def spectra_behind(p1d: PowerSpectrum, spectra: Spectra) -> tuple[Sample[Spectrum], Sample[Spectrum]]:
    """All the spectra, and those of them that gave the forests of `p1d`."""
    sample = as_sample(spectra)
    if p1d.settings.get("side_band") or "forests" not in p1d.parts or "wave_range" not in p1d.settings["deltas"]:
        raise LyaError("p1d must be the power of Lyα forests that extract_deltas() made from these spectra.")
    own = with_ids(sample, set(from_json(p1d.parts["forests"]["id"])))
    if len(own) < len(p1d.parts["forests"]):
        lacking = len(p1d.parts["forests"]) - len(own)
        raise LyaError(
            f"spectra must be those that p1d was measured from, but {lacking:,} of those are not among them."
        )
    return sample, own


def with_ids(sample: Sample[Spectrum], ids: set[Id]) -> Sample[Spectrum]:
    return sample[[id in ids for id in sample.ids]]
