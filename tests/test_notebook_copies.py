import nbformat
import pytest
from support import NOTEBOOKS
from test_released_notebooks import git

from lyatoolkit.notebook_copies import update_copies


@pytest.fixture
def ship(tmp_path):
    def version(source):
        nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)]), tmp_path / "a.ipynb")
        return update_copies([tmp_path / "a.ipynb"], tmp_path / "mine")

    return version


def contents(folder):
    return {path.name: nbformat.read(path, 4).cells[0].source for path in folder.glob("*.ipynb")}


def change(path, **fields):
    notebook = nbformat.read(path, 4)
    notebook.cells[0].update(fields)
    notebook.cells.append(nbformat.v4.new_code_cell(""))
    nbformat.write(notebook, path)


def test_a_copy_that_was_only_run_is_replaced_and_its_outputs_are_kept(ship, tmp_path):
    assert ship("first") == ship("first") == []
    change(tmp_path / "mine/a.ipynb", outputs=[nbformat.v4.new_output("stream", text="a result")])
    assert "up to date" in ship("second")[0]
    assert contents(tmp_path / "mine") == {"a.ipynb": "second"}
    assert "a result" in next((tmp_path / "mine/set-aside").iterdir()).read_text()


def test_an_edited_copy_stays_and_each_new_version_goes_beside_it(ship, tmp_path):
    folder = tmp_path / "mine"
    ship("first")
    change(folder / "a.ipynb", source="my edit")
    assert ship("first") == []
    assert "as a_new_1.ipynb" in ship("second")[0]
    ship("third")
    assert contents(folder) == {"a.ipynb": "my edit", "a_new_1.ipynb": "third"}
    change(folder / "a_new_1.ipynb", source="another edit")
    ship("fourth")
    assert contents(folder) == {"a.ipynb": "my edit", "a_new_1.ipynb": "another edit", "a_new_2.ipynb": "fourth"}


def test_a_file_that_is_no_notebook_is_left_alone(ship, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/a.ipynb").write_text("[1]")
    ship("first")
    assert (tmp_path / "mine/a.ipynb").read_text() == "[1]"


@pytest.mark.released
def test_the_copies_of_the_last_release_are_known_as_unedited(tmp_path):
    shipped = sorted(NOTEBOOKS.glob("*.ipynb"))
    for path in shipped:
        (tmp_path / path.name).write_bytes(git("show", f"1b6a1cb:notebooks/{path.name}"))
    update_copies(shipped, tmp_path)
    assert len(list(tmp_path.iterdir())) == len(shipped)
    for path in shipped:
        sources = [[cell.source for cell in nbformat.read(file, 4).cells] for file in (path, tmp_path / path.name)]
        assert sources[0] == sources[1]
