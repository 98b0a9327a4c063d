"""A user's copies of the shipped notebooks: making them, and bringing them up to date without losing an edit."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from lyatoolkit.core.provenance import fingerprint
from lyatoolkit.core.records import ASIDE, unique_stamp
from lyatoolkit.core.storage import replacing
from lyatoolkit.published import DATA

STAMP = "lyatoolkit_cells"  # in a copy's metadata: the digest of the cells that it was made with

Notebook = dict[str, Any]


def update_copies(shipped: Iterable[Path], folder: Path) -> list[str]:
    """Give `folder` a present copy of each notebook. Returns a line for each one that was replaced or put beside."""
    notices = []
    for source in shipped:
        notices += _update(json.loads(source.read_bytes()), folder / source.name)
    return notices


def cells_digest(notebook: Notebook) -> str:
    """A digest of what is typed in the cells. Running a notebook does not change it, and nor does an empty cell."""
    cells = [(cell["cell_type"], "".join(cell["source"]).strip()) for cell in notebook["cells"]]
    return fingerprint([(kind, text) for kind, text in cells if text])


def _update(new: Notebook, first_choice: Path) -> list[str]:
    """Use the first name that is free or holds an unedited copy, unless a copy on the way is of this version."""
    digest = cells_digest(new)
    path, number = first_choice, 0
    while os.path.lexists(path):
        old = _read(path)
        if old is not None:
            now, at_first = cells_digest(old), old["metadata"].get(STAMP)
            if digest in (now, at_first):
                return []
            if now == at_first or now in _unstamped_digests():
                return [_replace(old, new, path)]
        number += 1
        path = first_choice.with_stem(f"{first_choice.stem}_new_{number}")
    _write(new, path)
    return [f"Kept your {first_choice.name}, and put the new version beside it as {path.name}."] if number else []


def _read(path: Path) -> Notebook | None:
    """None for anything but a notebook. Whatever it is then, it is the user's."""
    try:
        notebook = json.loads(path.read_bytes())
        cells_digest(notebook)
        return {"metadata": {}} | notebook
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _replace(old: Notebook, new: Notebook, path: Path) -> str:
    """An unedited copy may still hold the plots of a run, and is then kept."""
    notice = f"Brought {path.name} up to date."
    if any(cell.get("outputs") for cell in old["cells"]):
        aside = path.parent / ASIDE / f"{path.stem}.{unique_stamp()}{path.suffix}"
        with replacing(aside) as temporary:
            temporary.write_bytes(path.read_bytes())
        notice += f" The earlier one, with its outputs, is in {ASIDE}/."
    _write(new, path)
    return notice


def _write(notebook: Notebook, path: Path) -> None:
    stamped = notebook | {"metadata": notebook["metadata"] | {STAMP: cells_digest(notebook)}}
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(stamped, indent=1))


def _unstamped_digests() -> list[str]:
    """Those of the notebooks of version 0.1.0, whose copies had no stamp."""
    return list(json.loads((DATA / "notebooks_0.1.0.json").read_bytes()).values())
