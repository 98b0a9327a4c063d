"""The notebooks that ship with the package: opening them, and running one without a browser."""

import ast
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lyatoolkit.core.constants import FilePath
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.storage import replacing

REPORTING = "LYATOOLKIT_REPORT"  # set in the kernel's environment, so that views show themselves as plain HTML


def shipped_notebooks() -> list[Path]:
    """The project's notebooks, in order. They are inside an installed package, and beside it in a checkout."""
    package = Path(__file__).parent
    return sorted(package.glob("notebooks/*.ipynb")) or sorted(package.parent.glob("notebooks/*.ipynb"))


def open_lab(folder: FilePath, options: Sequence[str] = ()) -> None:
    """Run JupyterLab on loopback, in this process, at the quickstart. `options` are its own, and override those."""
    from jupyterlab.labapp import LabApp

    os.chdir(Path(folder).expanduser())
    defaults = {"--ip": "127.0.0.1", "--LabApp.default_url": f"/lab/tree/{shipped_notebooks()[0].name}"}
    for option in options:
        name = option.partition("=")[0].replace("--ServerApp.", "--")
        defaults.pop(name, None)  # JupyterLab refuses an option that comes twice
    sys.argv = ["jupyter-lab", *(f"{name}={value}" for name, value in defaults.items()), *options]
    LabApp.launch_instance()


def find_notebook(name: str) -> Path:
    """A file, or else a shipped notebook by its name or number."""
    if Path(name).expanduser().is_file():
        return Path(name).expanduser()
    for path in shipped_notebooks():
        number, _, subject = path.stem.partition("_")
        if name in (path.name, path.stem, number, subject):
            return path
    raise LyaError(f"{name} is no file, and none of {', '.join(path.stem for path in shipped_notebooks())}.")


def run_notebook(path: Path, parameters: Mapping[str, str], report: Path) -> None:
    """Run a notebook in the current folder. If a cell fails, the report shows everything up to that cell."""
    if report.suffix.lower() not in (".html", ".htm"):
        raise LyaError(f"{report}: the report's name must end in .html.")
    defaults = _defaults(_read(path))
    unknown = parameters.keys() - defaults.keys()
    if unknown:
        raise LyaError(f"{path.name} has no parameter {min(unknown)}; it has {', '.join(defaults) or 'none'}.")
    values = {name: _value(name, text, defaults[name]) for name, text in parameters.items()}

    with replacing(report) as temporary:
        notebook, failure = _execute(path, values, scratch=temporary.with_suffix(".ipynb"))
        temporary.write_text(_as_html(notebook, title=path.stem), encoding="utf-8")
    if failure is not None:
        raise LyaError(f"{path.name} failed: {failure}\nThe report up to there is {report}")


def _read(path: Path) -> Any:
    import nbformat

    try:
        return nbformat.read(path, as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise LyaError(f"{path} is not a notebook.") from error


def _defaults(notebook: Any) -> dict[str, Any]:
    """Each name that the notebook's cell of parameters assigns, with its value if that is a constant, else None."""
    sources = [cell.source for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ())]
    defaults = {}
    for statement in ast.parse("\n".join(sources)).body:
        if isinstance(statement, ast.Assign):
            name = ast.unparse(statement.targets[0])
            defaults[name] = statement.value.value if isinstance(statement.value, ast.Constant) else None
    return defaults


def _value(name: str, text: str, default: Any) -> Any:
    """What was typed for a parameter. Text stays text, so that a folder may be called 2024.

    The exceptions are a parameter whose default is a number, None, and a list.
    """
    is_number = isinstance(default, int | float)
    if is_number or text == "None" or text.startswith(("[", "(")):
        try:
            return ast.literal_eval(text)
        except (ValueError, SyntaxError) as error:
            if is_number:
                raise LyaError(f"{name} must be a number, True or False, not {text!r}.") from error
    return text


def _execute(path: Path, values: dict[str, Any], scratch: Path) -> tuple[Any, str | None]:
    """The notebook with its outputs, and the message of the cell that failed, if one did."""
    import papermill

    failure = None
    os.environ[REPORTING] = "1"
    try:
        try:
            papermill.execute_notebook(path, scratch, values, kernel_name="python3", request_save_on_cell_execute=False)
        except papermill.PapermillExecutionError as error:
            failure = error.evalue or error.ename
        return _read(scratch), failure
    finally:
        del os.environ[REPORTING]
        scratch.unlink(missing_ok=True)


def _as_html(notebook: Any, title: str) -> str:
    from nbconvert import HTMLExporter

    notebook.metadata.pop("widgets", None)  # they need a kernel, or scripts from the network
    exporter = HTMLExporter(extra_template_basedirs=[str(Path(__file__).parent / "data")], template_name="report")
    page, _ = exporter.from_notebook_node(notebook, {"metadata": {"name": title}})
    return page
