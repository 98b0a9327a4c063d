from dataclasses import replace

import numpy as np
from flat_spectra import WAVE, flat

import lyatoolkit as lya


def test_the_cuts_say_who_failed_and_why():
    holed = replace(flat("holed"), ivar=100.0 * ((WAVE < 1250) | (WAVE > 1310)))
    spectra = [
        flat("good", 0.15),
        flat("far", 0.25),
        flat("near", 0.1),
        replace(flat("noisy"), ivar=WAVE * 0 + 1),
        holed,
    ]
    selection = lya.select_cos([*spectra, flat("unknown", None)])
    assert (selection.passed.ids, selection.to_fit.ids) == (["good"], ["good", "unknown"])
    for (_, reason), start in zip(
        selection.dropped, ["z ≥", "does not span", "S/N", "over 30%", "no red"], strict=True
    ):
        assert reason.startswith(start)
    assert selection.with_cuts(lya.CosCuts(min_snr=1)).passed.ids == ["good", "noisy"]


def test_eight_real_spectra_pass_the_papers_cuts(data):
    assert len(lya.select_cos(lya.read_spectra(data / "uv/cos_danforth2016/spectra"), lya.CosCuts.paper()).passed) == 8


def test_those_that_pass_are_a_part_of_the_sample_with_its_labels():
    spectra = lya.mock_cos_sample(4)
    spectra.blinding = "desi_y3"
    selection = lya.select_cos(spectra, lya.CosCuts(max_z=np.median([spectrum.z for spectrum in spectra]), min_snr=0))
    for part in (selection.passed, selection.to_fit):
        assert 0 < len(part) < 4
        assert (part.blinding, part.simulated, part.notes) == ("desi_y3", True, spectra.notes)
        assert [spectra.ids[position] for position in part.origins] == [spectrum.id for spectrum in part]
    assert "blinding: desi_y3" in repr(selection)
    assert selection.with_cuts(lya.CosCuts.paper()).settings["rest_range"] == [1070, 1600]


def test_no_spectra_give_an_empty_selection():
    selection = lya.select_cos([])
    assert (len(selection.table), len(selection.to_fit), selection.summary()) == (0, 0, ["0 of 0 objects pass"])
