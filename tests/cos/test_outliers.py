from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table

import lyatoolkit as lya
from lyatoolkit import earlier
from lyatoolkit.continuum.restframe import REST_WAVE


def library_of(continua):
    ones = np.ones(continua.shape)
    flags = {name: np.zeros(len(continua), bool) for name in ("automatic", "bl_lac", "dereddened", "simulated")}
    return lya.ContinuumLibrary(list(range(len(continua))), Table(flags), continua, continua, 1e3 * ones, ones > 0)


@pytest.fixture(scope="module")
def planted():
    """150 objects from the reference's own population, of which the first three are spoilt."""
    rows = lya.TrainingSet.from_mocks(lya.mock_survey(900, seed=7, z_range=(2.3, 2.4), exposure=1e8))
    continua = rows.continuum[:150].astype(float)
    for row, centre in enumerate((1350, 1450, 1500)):
        continua[row] *= 1 + np.exp(-0.5 * ((REST_WAVE - centre) / 15) ** 2)
    return library_of(continua), lya.RedSides(rows.flux[150:], rows.ivar[150:], rows.z[150:])


def test_planted_outliers_are_found_and_inliers_go_at_the_stated_rate(planted):
    search = lya.OutlierSearch(*planted)
    assert {0, 1, 2} <= set(search.decisions.outliers)
    assert len(search.decisions.outliers) <= 3 + 6
    search.set(threshold=0.2)
    assert (len(search.decisions.outliers) - 3) / 147 == pytest.approx(0.2, abs=0.09)


def test_the_papers_cut_is_on_the_density(planted):
    search = lya.OutlierSearch(*planted, criterion="density")
    assert search.decisions.threshold == 1e-10
    assert list(search.decisions.outliers) == list(np.flatnonzero(search.comparison.log_density < np.log(1e-10)))


def test_too_few_objects_give_a_clear_message_and_change_nothing(planted):
    library, reference = planted
    search = lya.OutlierSearch(library.without(range(8, 150)), reference.across_redshift(20))
    with pytest.raises(lya.LyaError, match="9 components need at least as many spectra, and there are 8"):
        search.set(components=9)
    with pytest.raises(lya.LyaError, match=r"5 classes of 6 coefficients need at least 35 objects.*there are 20"):
        search.set(classes=5)
    assert (search.decisions.components, search.decisions.classes) == (6, None)


def test_decisions_are_saved_at_once_merge_between_searches_and_reach_the_next_notebook(planted, tmp_path):
    library, reference = planted[0].without(range(20, 150)), planted[1].across_redshift(200)
    one, other = (lya.OutlierSearch(library, reference, tmp_path / "outliers.json") for _ in range(2))
    one.override(0, keep=True)
    other.override(5, keep=False)
    assert lya.OutlierSearch(library, reference, one.path).decisions.overrides == {0: True, 5: False}
    kept = earlier.without_outliers(library, tmp_path).ids
    assert (0 in kept, 1 in kept, 5 in kept) == (True, False, False)
    one.path.write_text("{")
    assert "moved to" in lya.OutlierSearch(library, reference, one.path).notices[0]
    assert next(tmp_path.glob("*.damaged-*")).read_text() == "{"


def test_a_library_that_never_reaches_the_red_end_says_so(planted):
    library = replace(planted[0], continuum=np.where(REST_WAVE < 1400, planted[0].continuum, np.nan))
    with pytest.raises(lya.LyaError, match="No continuum reaches past rest 1399"):
        lya.OutlierSearch(library, planted[1])


def test_an_option_that_is_not_given_stays_and_none_hands_the_classes_back(planted, tmp_path):
    library, reference = planted[0].without(range(20, 150)), planted[1].across_redshift(100)
    lya.OutlierSearch(library, reference, tmp_path / "outliers.json", components=np.int64(3), classes=2, threshold=0.1)
    search = lya.OutlierSearch(library, reference, tmp_path / "outliers.json")
    assert (search.decisions.components, search.decisions.classes, search.decisions.threshold) == (3, 2, 0.1)
    search.set(classes=None, criterion="Density")
    assert replace(search.decisions, outliers=(), judged=None, library=None, reference=None) == lya.Decisions(
        3, None, "density", 1e-10
    )


def test_it_inherits_from_both_samples(planted):
    library = replace(planted[0].without(range(20, 150)), settings={"inputs": ["nearby"]})
    reference = replace(planted[1].across_redshift(50), settings={"inputs": ["survey"], "blinding": "desi_y3"})
    search = lya.OutlierSearch(library, reference, components=3)
    assert (search.settings["inputs"], search.settings["components"]) == (["nearby", "survey"], 3)
    assert "blinding: desi_y3" in repr(search)
