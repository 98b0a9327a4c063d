import json
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile

import nbformat
import pytest
from support import NOTEBOOKS

from lyatoolkit import launch
from lyatoolkit.cli import main

ROOT = NOTEBOOKS.parent


def test_a_report_holds_outputs_and_views_and_keeps_text_as_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sources = [
        "name = None\ncount = 1",
        "import ipywidgets, lyawidgets\nlyawidgets.setup()\nprint(repr(name), count + 1)",
    ]
    sources += ["from tqdm.auto import tqdm\nfor _ in tqdm([1]): pass"]
    sources += ["ipywidgets.VBox([ipywidgets.HTML('a ' + 'view')])", "raise ValueError('the ' + 'end')"]
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    cells[0].metadata.tags = ["parameters"]
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=metadata), "mine.ipynb")
    with pytest.raises(SystemExit, match="no parameter cuont; it has name, count"):
        main(["run", "mine.ipynb", "-p", "cuont", "2"])
    with pytest.raises(SystemExit, match="count must be a number"):
        main(["run", "mine.ipynb", "-p", "count", "many"])
    with pytest.raises(SystemExit, match="failed: the end"):
        main(["run", "mine.ipynb", "-p", "name", '<b>"0012"', "-p", "count", "41"])
    page = (tmp_path / "mine.html").read_text()
    assert "'&lt;b&gt;\"0012\"' 42" in page
    assert "<div>a view</div>" in page
    assert page.count("interactive in JupyterLab") == 1
    assert not re.search(r'<(script|link)[^>]*(src|href)="http', page)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine.html", "mine.ipynb"]


def test_jupyterlab_stays_on_loopback_and_takes_the_users_options_over_ours(tmp_path, monkeypatch):
    monkeypatch.setattr("jupyterlab.labapp.LabApp.launch_instance", lambda: None)
    monkeypatch.setattr(sys, "argv", [])
    monkeypatch.chdir(tmp_path)
    main(["lab", "work", "--LabApp.default_url=/lab", "--no-browser"])
    assert sys.argv == ["jupyter-lab", "--ip=127.0.0.1", "--LabApp.default_url=/lab", "--no-browser"]


def test_training_refuses_a_folder_as_its_output_before_it_starts(tmp_path, capsys):
    with pytest.raises(SystemExit, match="output must name a file"):
        main(["train", str(tmp_path), "--model", "Paper", "--spectra", "400", "--epochs", "1"])
    assert "epoch" not in capsys.readouterr().out


def test_shipped_notebooks_are_found_by_number_or_name():
    assert launch.find_notebook("08") == launch.find_notebook("p1d_optimal") == NOTEBOOKS / "08_p1d_optimal.ipynb"


def test_the_wheel_has_every_module_weight_and_notebook(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__", ".*", "results")
    for name in ("lyatoolkit", "widgets", "notebooks"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=ignored)
    places = {"lyatoolkit": "lyatoolkit/**/*.*", "lyawidgets": "widgets/lyawidgets/**/*.*"}
    wanted = {f"lyatoolkit/notebooks/{path.name}" for path in launch.shipped_notebooks()}
    wanted |= {
        path.relative_to(tmp_path).as_posix().removeprefix("widgets/")
        for place in places.values()
        for path in tmp_path.glob(place)
    }
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, capture_output=True)
    assert not wanted - set(zipfile.ZipFile(next((tmp_path / "dist").glob("*.whl"))).namelist())


def test_conda_and_binder_get_every_dependency():
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    listed = re.findall(r"- (\S+)", (ROOT / "binder/environment.yml").read_text().replace("-base>", ">"))
    assert {line.partition(";")[0] for line in required} - set(listed) == {"tensorflow>=2.18"}
    assert (ROOT / "binder/environment.yml").samefile(ROOT / "environment.yml")
    opened = json.loads((ROOT / "binder/workspace.json").read_text())["data"]["layout-restorer:data"]["main"]["current"]
    assert (ROOT / opened.removeprefix("notebook:")).samefile(launch.shipped_notebooks()[0])


def test_importing_loads_nothing_heavy():
    loaded = subprocess.check_output(
        [sys.executable, "-c", "import sys, lyatoolkit; print(*sys.modules)"], text=True
    ).split()
    assert not {
        "keras",
        "numba",
        "bokeh",
        "holoviews",
        "sklearn",
        "scipy.special",
        "distributed",
        "requests",
        "pandas",
    } & set(loaded)
