"""The `lyatoolkit` command."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from lyatoolkit.core.errors import LyaError
from lyatoolkit.cos.library import ContinuumLibrary, shipped_library
from lyatoolkit.notebook_copies import update_copies

from . import launch, recipes

RECIPES = {"best": recipes.best_run, "paper": recipes.paper_run}
MOST_FOR_CALIBRATION = 12_000  # spectra


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, by default the one that was typed. A refusal ends it with one line and no traceback."""
    options = _parser().parse_args(arguments)
    try:
        options.run(options)
    except LyaError as error:
        sys.exit(f"lyatoolkit: {error}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="lyatoolkit")
    commands = parser.add_subparsers(required=True, dest="command")

    lab = commands.add_parser("lab", help="copy the notebooks into a folder, never over your own, and open JupyterLab")
    lab.add_argument("folder", help="where to keep the notebooks and their results")
    lab.add_argument("jupyter", nargs=argparse.REMAINDER, help="options for JupyterLab, such as --no-browser")
    lab.set_defaults(run=_lab)

    run = commands.add_parser("run", help="run a notebook without a browser, and write an HTML report")
    run.add_argument("notebook", help="a file, or a shipped notebook's name or number, such as 08")
    run.add_argument(
        "-p",
        "--parameter",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="set a parameter of the notebook's first cell; may be repeated",
    )
    run.add_argument("-o", "--report", type=Path, help="by default the notebook's name with .html, in this folder")
    run.set_defaults(run=_run)

    train = commands.add_parser("train", help="train LyCAN; the defaults make the shipped models")
    train.add_argument("output", type=Path, help="the model file to write (FITS)")
    train.add_argument("--model", type=str.lower, choices=RECIPES, default="best", help="which recipe to follow")
    train.add_argument("--library", help="a rest-frame library from notebook 01, in place of the shipped one")
    train.add_argument("--checkpoints", help="a folder from which an interrupted run goes on")
    train.add_argument("--spectra", type=int, help="how many spectra to train on; by default the recipe's number")
    train.add_argument("--epochs", type=int, help="the most epochs to train for; by default the recipe's number")
    train.add_argument("--seed", type=int, help="the seed of the spectra and of the network; by default the recipe's")
    train.set_defaults(run=_train)
    return parser


def _lab(options: argparse.Namespace) -> None:
    for notice in update_copies(launch.shipped_notebooks(), Path(options.folder).expanduser()):
        print(notice, flush=True)
    launch.open_lab(options.folder, options.jupyter)


def _run(options: argparse.Namespace) -> None:
    path = launch.find_notebook(options.notebook)
    report = options.report or Path(f"{path.stem}.html")
    launch.run_notebook(path, dict(options.parameter), report)
    print(f"Wrote {report}")


def _train(options: argparse.Namespace) -> None:
    if options.output.is_dir():
        raise LyaError(f"output must name a file, not the folder {options.output}.")
    library = ContinuumLibrary.load(options.library) if options.library else shipped_library()
    overrides = {"spectra": options.spectra, "epochs": options.epochs, "seed": options.seed}
    given = {name: value for name, value in overrides.items() if value is not None}
    run = RECIPES[options.model](library, options.checkpoints, **given)
    for entry in run.steps():
        errors = ", ".join(f"{kind} {affe:.2%}" for kind, affe in entry["affe"].items())
        print(f"epoch {len(run.history)}: {errors}; {run.seconds_left:.0f} s left", flush=True)

    model = run.model()
    model.save(options.output)  # so that nothing is lost if the calibration fails
    spectra = min(len(run.data), MOST_FOR_CALIBRATION)
    recipes.calibrated(model, library, spectra=spectra, seed=run.seed).save(options.output)
