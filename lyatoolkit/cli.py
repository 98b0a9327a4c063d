"""The `lyatoolkit` command."""

import argparse
import sys
from collections.abc import Sequence

from .continuum.training import TrainingSet, train_lycan
from .errors import LyaError
from .mocks.survey import mock_survey

TRAINING_SEED = 770_001  # far from the seeds that people type, so their mocks are new to the model


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="lyatoolkit")
    commands = parser.add_subparsers(required=True)
    train = commands.add_parser("train", help="train LyCAN; the defaults reproduce the shipped model")
    train.add_argument("output", help="the model file to write (FITS)")
    train.add_argument("--spectra", type=int, default=40_000)
    train.add_argument("--epochs", type=int, default=50)
    train.add_argument("--seed", type=int, default=TRAINING_SEED)
    train.set_defaults(run=_train)
    options = parser.parse_args(arguments)
    try:
        options.run(options)
    except LyaError as error:
        sys.exit(f"lyatoolkit: {error}")


def _train(options: argparse.Namespace) -> None:
    data = TrainingSet.from_mocks(mock_survey(options.spectra, options.seed), seed=options.seed)
    model = train_lycan(data, epochs=options.epochs, seed=options.seed, verbose=True)
    model.save(options.output)
    print(model)
