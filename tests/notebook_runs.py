"""The project's notebooks with other parameters, and running one in a kernel of its own."""

import os
import re

import nbformat
from nbclient import NotebookClient

from lyatoolkit.launch import find_notebook

ONE_CORE = {"LOKY_MAX_CPU_COUNT": "1"}  # as on Binder; the other test process has the other
# What each `full=` stands for in the tests, so that size="full" takes seconds.
SMALL_COUNTS = {
    "00": {"20_000": "100"},
    "02": {"10_000": "200"},
    "03": {"40_000": "700"},
    "04": {"80_000": "600", "50": "20", "320": "2", "(1, 3, 9, 50)": "(1, 2)"},
    "05": {"80_000": "400"},
    "06": {"50_000": "200"},
    "07": {"50_000": "200"},
    "08": {"50_000": "100"},
    "09": {"50_000": "100", "20": "2", "5000": "150"},
    "10": {"20": "5", "5000": "100"},
    "11": {"1000": "20"},
}


def prepared(name, **parameters):
    path = find_notebook(name)
    notebook = nbformat.read(path, 4)
    notebook.cells[0].source += "".join(f"\n{key} = {value!r}" for key, value in parameters.items())
    for cell in notebook.cells:
        small = SMALL_COUNTS.get(path.name[:2], {})
        cell.source = re.sub(r"full=([\d_]+|\([\d, ]+\))", lambda full: f"full={small[full[1]]}", cell.source)  # noqa: B023
    return notebook


def simulated_sections(notebook):
    """The numbers of the sections in which any output, plots included, is labelled as simulated."""
    section, found = 0, set()
    for cell in notebook.cells:
        if cell.cell_type == "markdown" and (heading := re.search(r"^## (\d+)", cell.source, re.MULTILINE)):
            section = int(heading[1])
        lists_the_folder = cell.source == "analysis"  # and so the training set, which is always simulated
        if "(simulated)" in str(cell.get("outputs")) and not lists_the_folder:
            found.add(section)
    return found


def run(name, folder, after=None, until=None, expected_warning=None, environment=ONE_CORE, mocks_in=None, **parameters):
    """Returns all that it printed and showed as text. `after` has code to run after the cell that holds each key.

    `mocks_in` has the sections whose text is about mocks. Just those must show simulated data.
    """
    notebook = prepared(name, **parameters)

    def place_of(text):
        return next(n for n, cell in enumerate(notebook.cells) if cell.cell_type == "code" and text in cell.source)

    if until is not None:
        del notebook.cells[place_of(until) + 1 :]
    for text, code in (after or {}).items():
        notebook.cells.insert(place_of(text) + 1, nbformat.v4.new_code_cell(code))
    NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute(env=os.environ | environment)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    noise = [output.text for output in outputs if output.get("name") == "stderr"]
    assert [text for text in noise if not (expected_warning and expected_warning in text)] == []
    if mocks_in is not None:
        assert simulated_sections(notebook) == mocks_in, simulated_sections(notebook)
    return "\n".join(output.get("text") or output.get("data", {}).get("text/plain", "") for output in outputs)
