"""Several sittings in notebook 01, with real spectra that are uploaded a piece at a time."""

import zipfile

import numpy as np
import pytest
from astropy.table import Table
from editor_page import EditorPage
from playwright.sync_api import expect
from support import write_table

import lyatoolkit as lya


@pytest.fixture
def cut_out(data, tmp_path):
    def write(root, name, low=0, high=9999):
        table = Table.read(data / f"uv/cos_danforth2016/spectra/{root}_spec.fits", 1)
        part = table["WAVE", "FLUX", "ERR"][(table["WAVE"] > low) & (table["WAVE"] < high)]
        return write_table(tmp_path / f"{root}_{low}.fits", dict(part.columns), TARGNAME=name)

    return write


def upload(lab, *paths):
    lab.page.locator("input[type=file][multiple]").last.set_input_files(paths)
    expect(lab.page.locator(".widget-select-multiple option").first).to_contain_text(paths[-1].name)


def catalogue(path, rows):
    path.write_text(f"name,z,E(B-V)\n{rows}")
    return path


def library(lab):
    """As the notebook's own cell makes and saves it."""
    cell = lab.page.locator(".jp-CodeCell", has_text="build_library")
    cell.locator(".jp-InputPrompt").click()
    lab.command("notebook:run-cell")
    return lya.ContinuumLibrary.load(lab.folder / "results/cos_library.fits")


def verdict(lab, name):
    return lab.page.get_by_role("row").filter(has_text=name).get_by_role("cell").last


def test_gratings_catalogues_and_cuts_over_two_sittings(lab, cut_out, tmp_path):
    editor, page = EditorPage(lab), lab.page
    named = catalogue(tmp_path / "named.csv", "MRK876,0.129,0.02")
    lab.open("01_cos_continua.ipynb", catalog=str(named), files=str(cut_out("mrk876", "MRK876", high=1470)))
    lab.run_all()
    editor.wait()

    # One grating of two objects that no catalogue lists. One gets a typed redshift, and the other a catalogue.
    upload(lab, cut_out("pg1116", "PG1116", high=1470), cut_out("mrk106", "MRK106", high=1470))
    editor.choose("MRK106")
    editor.type_in("z", "0.5\n")
    expect(verdict(lab, "MRK106")).to_contain_text("z ≥ 0.2")
    expect(editor.part("advice")).to_contain_text("outside the cuts")
    editor.type_in("z", "0.123\n")
    expect(verdict(lab, "MRK106")).to_have_text("passed")
    knot = editor.knots()[40]
    editor.drag(knot, (knot[0], 1.3 * knot[1]))
    by_hand = editor.knots()
    editor.press("y")

    # The second gratings: the untouched fit is made again, and the edited one is extended.
    upload(lab, cut_out("pg1116", "PG1116", low=1430), cut_out("mrk106", "MRK106", low=1430))
    upload(lab, catalogue(tmp_path / "first.csv", "PG1116,0.1763,0.02"))
    editor.choose("MRK106")
    expect(editor.part("advice")).to_contain_text("New data cover 1470–")
    assert editor.knots()[: len(by_hand)] == by_hand
    editor.press("y")
    upload(lab, catalogue(tmp_path / "second.csv", "Mrk 106,0.12,0.03"))
    expect(editor.names()).to_have_text(["MRK876", "PG1116", "Mrk 106"])
    made = library(lab)
    assert list(made.objects["state"]) == ["automatic", "automatic", "accepted"]
    for row in (1, 2):
        red = (made.wave > 1330) & (made.ivar[row] > 0)
        assert np.percentile(np.abs(made.flux[row] / made.continuum[row] - 1)[red], 80) < 0.05

    # An object that a raised cut lets in is still there after a restart.
    upload(lab, cut_out("s50716", "S5 0716"), catalogue(tmp_path / "third.csv", "S5 0716,0.2315,0.03"))
    expect(verdict(lab, "S5 0716")).to_have_text("z ≥ 0.2")
    page.locator(".widget-slider", has_text="Redshift below").locator(".widget-readout").fill("0.3")
    page.keyboard.press("Enter")
    editor.choose("S5 0716")
    editor.press("y")
    lab.restart_kernel()
    lab.run_all()
    assert library(lab).ids == ["MRK876", "PG1116", "Mrk 106", "S5 0716"]

    page.locator(".widget-select-multiple select").select_option(label="s50716_0.fits: a spectrum")
    page.get_by_role("button", name="Remove").click()
    expect(editor.part("notices")).to_contain_text("not in the library: S5 0716")
    assert "S5 0716 (not among the spectra)" in repr(library(lab))


def test_exports_follow_the_verdicts_and_an_empty_queue_offers_nothing(lab, cut_out, tmp_path):
    editor, page = EditorPage(lab), lab.page
    short_of_blue = cut_out("mrk106", "MRK106", low=1235)  # it starts at rest 1100 Å
    named = catalogue(tmp_path / "named.csv", "MRK106,0.123,0\nMRK876,0.129,0")
    lab.open("01_cos_continua.ipynb", catalog=str(named), files=[str(cut_out("mrk876", "MRK876")), str(short_of_blue)])
    lab.run_all()
    editor.wait()
    slider = page.locator(".widget-slider", has_text="Redshift below").locator(".widget-readout")
    slider.fill("0.05")
    page.keyboard.press("Enter")
    expect(editor.part("empty")).to_contain_text("There are no spectra to fit")
    expect(editor.part("name")).to_be_hidden()
    expect(editor.part("accept")).to_be_disabled()

    page.get_by_label("Fit those that fail too").check()
    editor.choose("MRK106")
    wave, flux = editor.knots()[0]
    editor.hover(wave, flux)
    editor.press("Shift+ArrowUp", "y")
    lab.restart_kernel()
    lab.run_all()
    # Wherever a spectrum has data, the library holds the very curve that was fitted.
    made = library(lab)
    wave = made.wave[made.covered[1]] * 1.123
    fit = lya.FitQueue([], lab.folder / "results/cos_fits").store.load("MRK106")[0]
    shares = made.continuum[1, made.covered[1]] / fit.continuum(wave)
    assert fit.continuum.knots[0, 1] > 1.1 * flux
    assert np.ptp(shares) < 1e-6 * shares.mean()

    for count in (2, 1):
        editor.choose("MRK106")
        with page.expect_download() as download:
            editor.click("Export all")
        with zipfile.ZipFile(download.value.path()) as archive:
            assert sum(name.startswith("spectra/MRK") for name in archive.namelist()) == count
        lab.evaluate("len(queue.export('out'))")
        assert len(list((lab.folder / "out").iterdir())) == count
        editor.press("x")
