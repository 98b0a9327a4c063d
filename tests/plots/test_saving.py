import re

import numpy as np
import pytest
from astropy import units as u
from matplotlib.colors import to_hex
from matplotlib.image import imread
from support import assert_wrong_arguments_are_named

import lyatoolkit as lya
from lyatoolkit.ccd.psf import Psf
from lyatoolkit.plots.ccd import plot_widths
from lyatoolkit.plots.saving import draw
from lyatoolkit.plots.style import BLUE, holoviews


def test_a_power_spectrum_keeps_its_points_labels_and_log_axis(p1d):
    figure = draw(list(p1d.plot()), columns=3, inches=7)
    (axes,) = figure.axes
    rows = p1d.table[p1d.reliable]
    points = axes.collections[0]
    np.testing.assert_allclose(points.get_offsets(), np.column_stack([rows["k"], rows["k"] * rows["power"] / np.pi]))
    assert (axes.get_xscale(), axes.get_xlabel(), axes.get_ylabel()) == ("log", "k (s/km)", "k P / π")
    assert (axes.get_title(), to_hex(points.get_facecolor()[0])) == ("z = 2.3 (simulated)", BLUE)
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["measured"]


def test_a_later_panel_leaves_the_first_ones_labels():
    first, _ = draw(list(plot_widths(Psf.design(), Psf.design())), columns=2, inches=7).axes
    assert (first.get_xlabel(), first.get_ylabel()) == ("observed wavelength (Å)", "rms width (Å)")


def test_a_band_keeps_its_colour(mocks, lycan):
    (axes,) = draw([lycan.predict(mocks[:5]).plot()], columns=1, inches=3.4).axes
    assert [to_hex(band.get_facecolor()[0]) for band in axes.collections] == [BLUE, BLUE]


def test_each_format_has_the_width_that_was_asked_for(tau, tmp_path):
    plot = tau.plot()
    for name, width in (("a.pdf", None), ("a.SVG", "page"), ("a.png", 7.62 * u.cm)):
        lya.save_figure(plot, tmp_path / name, width)
    pdf = (tmp_path / "a.pdf").read_bytes()
    assert float(re.search(rb"MediaBox \[ 0 0 ([\d.]+)", pdf)[1]) == pytest.approx(3.4 * 72)
    assert not re.search(rb"/Subtype /(Image|Type3)", pdf)
    assert 'width="504pt"' in (tmp_path / "a.SVG").read_text()
    assert "τ_eff" not in (tmp_path / "a.SVG").read_text()  # it has a subscript
    assert imread(tmp_path / "a.png").shape[1] == pytest.approx(900, abs=1)
    assert holoviews().render(plot).title.text.startswith("τ_eff")  # it still shows on screen


def test_a_name_stays_text_and_wrong_arguments_are_named(tmp_path):
    plot = lya.Spectrum([1, 2], [1, 1], [1, 1], id="{a} $x^$").plot()
    lya.save_figure(plot, tmp_path / "a.svg")
    assert "{a} $x^$" in (tmp_path / "a.svg").read_text()
    assert_wrong_arguments_are_named(lya.save_figure, plot=plot, path=tmp_path / "a.pdf")
    with pytest.raises(lya.LyaError, match="must end in"):
        lya.save_figure(plot, tmp_path / "a.jpg")


def test_a_spectrum_has_its_redshift_and_the_unit_of_its_flux():
    flux = np.array([2e-15, 4e-15]) * u.erg / u.s / u.cm**2 / u.nm
    (axes,) = draw([lya.Spectrum([1, 2], flux, [1, 1], z=2.5, id="Q").plot()], columns=1, inches=3.4).axes
    assert (axes.get_title(), axes.get_ylabel()) == ("Q, z = 2.500", "flux (10⁻¹⁶ erg s⁻¹ cm⁻² Å⁻¹)")
    np.testing.assert_allclose(axes.lines[0].get_ydata(), [2, 4])
