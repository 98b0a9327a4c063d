import numpy as np
import pytest
from astropy import units as u
from flat_spectra import flat
from support import assert_wrong_arguments_are_named

import lyatoolkit as lya
from lyatoolkit.fitting.editor import FitEditor

KNOTS = [[wave, 3.0] for wave in range(1240, 1500, 20)]
EDITS = {
    "local_median": {"wave": 1300},
    "sigma": {"wave": 1300},
    "add_knot": {"wave": 1310},
    "move_knot": {"near": 1300, "wave": 1310},
    "with_knot_moved": {"near": 1300, "wave": 1310},
    "shift_knots": {"near": 1300, "wave": 3},
    "with_knots_shifted": {"near": 1300, "wave": 3},
    "snap_knot": {"near": 1300},
    "delete_knot": {"near": 1300},
    "delete_knots": {"low": 1305, "high": 1415},
    "double_knots": {"low": 1305, "high": 1415},
    "halve_knots": {"low": 1305, "high": 1415},
    "refit": {"low": 1305, "high": 1415},
    "mask": {"low": 1305, "high": 1415},
    "unmask": {"low": 1310, "high": 1450},
}


@pytest.mark.parametrize("name", [*EDITS, "set_knots", "set_redshift", "set_state", "set_flags", "set_note"])
def test_a_wrong_edit_is_named_and_changes_nothing(reopen, name):
    editor = reopen().current
    before = editor.fit
    assert_wrong_arguments_are_named(getattr(editor, name), **EDITS.get(name, {}))
    assert editor.fit is before


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_in_nanometres_is_the_same_edit(reopen, name):
    in_nanometres = {key: value / 10 * u.nm for key, value in EDITS[name].items()}
    outcomes = []
    for editor, arguments in zip(reopen(), (EDITS[name], in_nanometres), strict=True):
        editor.set_knots(KNOTS)
        editor.mask(1440, 1460)
        answer = getattr(editor, name)(**arguments)
        outcomes.append([editor.knots, editor.fit.masks, 0 if answer is None else getattr(answer, "knots", answer)])
    for plain, converted in zip(*outcomes, strict=True):
        np.testing.assert_allclose(converted, plain, 1e-12)


@pytest.mark.parametrize(
    ("name", "arguments", "blamed"),
    [
        ("add_knot", (1300, np.inf), "flux"),
        ("add_knot", (np.nan, 1), "wave"),
        ("delete_knot", (-5,), "near"),
        ("mask", (1300, 1300), "low and high"),
        ("mask", (1300, np.inf), "high"),
        ("set_flags", ("False",), "bal"),
        ("set_knots", (KNOTS * u.nm,), "knots"),
    ],
)
def test_edits_that_are_nearly_right_are_named_too(reopen, name, arguments, blamed):
    with pytest.raises(lya.LyaError, match=f"{blamed} (must|are)"):
        getattr(reopen().current, name)(*arguments)


def test_the_queue_names_wrong_arguments(reopen, tmp_path):
    queue = reopen()
    assert_wrong_arguments_are_named(lya.FitQueue, spectra=[flat()], folder=tmp_path)
    assert_wrong_arguments_are_named(FitEditor, spectrum=flat(), store=queue.store)
    assert_wrong_arguments_are_named(queue.editor, id="A")
    for call in (queue.use, queue.go_to, queue.export):
        assert_wrong_arguments_are_named(call)
    assert_wrong_arguments_are_named(queue.restore, content=queue.download())
    assert_wrong_arguments_are_named(lya.export_all, queue=queue, path=tmp_path / "all.zip")
    assert queue.go_to(1.0).fit.id == queue.editor(np.str_("B")).fit.id == "B"


def test_the_sample_names_wrong_arguments(tmp_path):
    assert_wrong_arguments_are_named(lya.CosSample, files=None, catalog=None, uploads=tmp_path)
    sample = lya.CosSample(None, None, tmp_path)
    for call in (sample.set_cuts, sample.set_fit_all, sample.set_redshifts, sample.remove_upload):
        assert_wrong_arguments_are_named(call)
    assert_wrong_arguments_are_named(sample.add_upload, name="a.txt", content=b"")


def test_continua_name_wrong_arguments():
    continuum = lya.KnotContinuum(KNOTS)
    for call in (lya.KnotContinuum, continuum.__call__, continuum.save, continuum.load, continuum.parse):
        assert_wrong_arguments_are_named(call)
    assert_wrong_arguments_are_named(lya.auto_continuum, spectrum=flat())
    assert_wrong_arguments_are_named(lya.to_xspectrum1d, spectrum=flat())
    assert_wrong_arguments_are_named(lya.from_xspectrum1d, source=lya.to_xspectrum1d(flat()))


def test_continua_take_wavelengths_in_any_unit():
    continuum = lya.KnotContinuum([(120 * u.nm, 1.0), (0.14 * u.um, 3.0)])
    np.testing.assert_allclose(continuum.knots, [[1200, 1], [1400, 3]])
    assert continuum(130 * u.nm) == pytest.approx(2)

    spectrum = flat()
    spectrum.flux[spectrum.span(1330, 1390)] *= 2
    plain = lya.auto_continuum(spectrum, [(1329.95, 1390.05)])
    assert plain(1360) == pytest.approx(2, abs=0.1)
    for masks in ([[132.995, 139.005]] * u.nm, [(132.995 * u.nm, 139.005 * u.nm)]):
        np.testing.assert_array_equal(lya.auto_continuum(spectrum, masks).knots, plain.knots)


def test_the_selection_names_wrong_arguments_and_takes_quantities():
    assert_wrong_arguments_are_named(lya.CosCuts)
    assert_wrong_arguments_are_named(lya.select_cos, spectra=[flat()])
    assert_wrong_arguments_are_named(lya.select_cos([flat()]).with_cuts)
    cuts = lya.CosCuts(rest_range=[107, 160] * u.nm, max_missing=30 * u.percent)
    assert (*cuts.rest_range, cuts.max_missing) == pytest.approx((1070, 1600, 0.3))
    with pytest.raises(lya.LyaError, match="max_missing must be a number from 0 to 1"):
        lya.CosCuts(max_missing=30)


def test_the_library_names_wrong_arguments(reopen, library):
    assert_wrong_arguments_are_named(lya.build_library, editors=reopen())
    assert_wrong_arguments_are_named(library.without, ids=[])
    assert_wrong_arguments_are_named(library.save)
    assert_wrong_arguments_are_named(library.load)
    with pytest.raises(lya.LyaError, match="editors must be a FitQueue"):
        lya.build_library(lya.mock_cos_sample(2))
    for mean_continuum in (([1040, 1100], [1, 1, 1]), ([1100, 1040], [1, 1]), ([1040, 1100] * u.kg, [1, 1])):
        with pytest.raises(lya.LyaError, match="mean_continuum must be"):
            lya.build_library(reopen(), mean_continuum)


def test_a_mean_continuum_may_be_in_any_units(reopen):
    editor, wave, values = reopen().current, np.array([1040.0, 1200.0]), np.array([5.0, 1.0])
    plain = lya.build_library([editor], (wave, values))
    converted = lya.build_library(editor, (wave / 10 * u.nm, values * u.Jy))
    assert plain.continuum[0, 0] > 1.1
    np.testing.assert_allclose(converted.continuum, plain.continuum)


def test_the_nmf_names_wrong_arguments_and_takes_quantities():
    rng = np.random.default_rng(0)
    data, weights = rng.random((6, 9)), rng.random((6, 9))
    nmf = lya.fit_nmf(data, weights, 2)
    assert_wrong_arguments_are_named(lya.fit_nmf, data=data, weights=weights, size=2)
    assert_wrong_arguments_are_named(nmf.reduced_chi2, data=data, weights=weights)
    with pytest.raises(lya.LyaError, match="weights must be finite, none negative"):
        lya.fit_nmf(data, -weights, 2)
    with pytest.raises(lya.LyaError, match="data must be finite"):
        lya.fit_nmf(np.where(data > 0.9, np.nan, data), weights, 2)

    with_units = data * u.Jy, (weights / u.Jy**2).to(u.mJy**-2)
    np.testing.assert_allclose(lya.fit_nmf(*with_units, 2.0, rounds=1e3).model, nmf.model, 1e-6)
    assert nmf.reduced_chi2(*with_units) == pytest.approx(nmf.reduced_chi2(data, weights))


def test_the_outlier_search_names_wrong_arguments(library, survey, tmp_path):
    search = lya.OutlierSearch(library, survey.across_redshift(20), components=2)
    assert_wrong_arguments_are_named(lya.OutlierSearch, library=library, reference=survey)
    assert_wrong_arguments_are_named(search.set)
    assert_wrong_arguments_are_named(search.override, id=library.ids[0], keep=True)
    assert_wrong_arguments_are_named(lya.Decisions)
    assert_wrong_arguments_are_named(search.decisions.save)
    assert_wrong_arguments_are_named(lya.Decisions.load)
    assert_wrong_arguments_are_named(lya.Decisions.recover, skip=["notices"], notices=[])
    with pytest.raises(lya.LyaError, match="notices must be a list"):
        lya.Decisions.recover(tmp_path / "outliers.json", "nonsense")
