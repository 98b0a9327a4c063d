import numpy as np
import pytest

import lyatoolkit as lya
from lyatoolkit.ccd import camera
from lyatoolkit.ccd.extraction import PATCH, extract, model_image
from lyatoolkit.ccd.pipeline import KEPT, reduce_frame
from lyatoolkit.ccd.simulation import STANDARDS


@pytest.fixture(scope="module")
def simulation():
    return lya.CcdSimulation(60, seed=3, r_magnitude=17.5)


@pytest.fixture(scope="module")
def extracted(simulation):
    return simulation.spectra("true")


def test_without_noise_the_extraction_is_the_resolution_matrix_times_the_input(simulation):
    psf, electrons = simulation.true_psf, simulation.exposure(0).electrons
    sharp = 4 * np.array([camera.on_pixels(row) for row in electrons])
    # Light between the bins also has structure beyond their Nyquist frequency: very much so in the 5579 Å sky line.
    on_bins, between = model_image(sharp, psf), camera.illuminate(psf, electrons)
    for image, bins, tolerance in ((on_bins, KEPT, 1e-5), (between, slice(40, 2300), 1e-3)):
        extraction = extract(image, np.maximum(image, 0) + 10, psf)
        assert np.std((extraction.flux - extraction.reconvolved(sharp))[:, bins]) < tolerance * sharp.mean()


def test_extracted_errors_are_right_independent_and_blind_to_the_patches():
    simulation = lya.CcdSimulation(20, seed=4, r_magnitude=20)
    exposure = simulation.exposure(0)
    reduction = reduce_frame(camera.preprocess(exposure.raw), simulation.true_psf, exposure.sky_fibres, STANDARDS)
    sharp, extraction = 4 * np.array([camera.on_pixels(row) for row in exposure.electrons]), reduction.extraction
    pulls = ((extraction.flux - extraction.reconvolved(sharp)) * np.sqrt(extraction.ivar))[:, PATCH : 50 * PATCH]
    assert np.mean(pulls**2) == pytest.approx(1, abs=0.05)
    for one, other in ((pulls[:, 1:], pulls[:, :-1]), (pulls[:, 2:], pulls[:, :-2]), (pulls[1:], pulls[:-1])):
        assert abs(np.mean(one * other)) < 0.02
    folded = pulls.reshape(-1, PATCH)
    across = pulls[:, PATCH::PATCH] * pulls[:, PATCH - 1 : -1 : PATCH]
    limit = 4 / np.sqrt(len(folded))
    assert max(np.abs(folded.mean(axis=0)).max(), np.abs(folded.std(axis=0) - 1).max(), abs(across.mean())) < limit


def test_the_arcs_give_the_width_to_a_percent(simulation):
    errors = simulation.measured_psf.width(camera.WAVE[KEPT]) / simulation.true_psf.width(camera.WAVE[KEPT]) - 1
    assert 0 < np.abs(errors).max() < 0.01


def test_spectra_come_back_calibrated_and_free_of_sky(extracted):
    pulls = []
    for spectrum in extracted[:20]:
        truth = spectrum.truth
        light = camera.on_pixels(truth.model(truth.fine_wave) * truth.transmission)[KEPT]
        pulls.append(((spectrum.flux - spectrum.resolution @ light) * np.sqrt(spectrum.ivar))[20:2300])
    assert abs(np.mean(pulls)) < 0.1
    assert np.std(pulls) == pytest.approx(1, abs=0.05)


def test_both_estimators_find_no_error_with_the_true_psf_and_that_of_a_wide_one(simulation, extracted, tmp_path):
    wide = simulation.true_psf.widened(1.02)
    blurred = simulation.spectra(wide)
    for estimator in ("optimal", "FFT"):
        assert abs(lya.measure_resolution_bias(extracted, estimator).mean[0]) < 0.005
        bias = lya.measure_resolution_bias(blurred, estimator)
        implied = bias.implied(simulation.true_psf, wide).mean[0]
        assert implied > 0.01
        assert bias.mean[0] == pytest.approx(implied, rel=0.25)

    bias.save(tmp_path / "bias.fits")
    result = lya.p1d_fft(lya.extract_deltas(blurred, "true"))
    budgeted = lya.ResolutionBias.load(tmp_path / "bias.fits").budget(result)
    assert all(budgeted.table["power"] == result.table["power"])
    added = budgeted.total_covariance() - result.covariance
    assert added[10, 11] == pytest.approx(np.sqrt(added[10, 10] * added[11, 11]))
    assert added[10, 11] > 0


def test_a_saturating_exposure_is_refused():
    with pytest.raises(lya.LyaError, match="saturate"):
        lya.CcdSimulation(r_magnitude=14)
