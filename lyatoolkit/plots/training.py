"""Plots of the training set, of the classes that it is drawn from, and of training."""

from typing import Any

import numpy as np

from lyatoolkit.continuum.red_sides import RedSides
from lyatoolkit.continuum.restframe import RED_WAVE, REST_WAVE
from lyatoolkit.core import arguments
from lyatoolkit.core.display import simulated_label
from lyatoolkit.core.errors import LyaError
from lyatoolkit.lycan.search import ArchitectureSearch
from lyatoolkit.lycan.synthetic import SyntheticModel
from lyatoolkit.lycan.training import TrainingRun
from lyatoolkit.lycan.training_set import TrainingSet

from .layers import panel_grid, spread_bands
from .style import BLUE, GREY, RELATIVE, RELATIVE_FLUX, REST, holoviews, nth_colour, styled

MOST_SHOWN = 3000  # spectra in a panel
LOSSES = {"training": "loss", "validation": "validation_loss"}


def plot_classes(model: SyntheticModel) -> Any:
    """The mean continuum of each class, with its number of members in the legend."""
    hv = holoviews()
    curves = []
    for place, number in enumerate(np.unique(model.classes)):
        members = model.continua[model.classes == number]
        name = "BL Lacs" if number == model.mixture.classes else f"class {number + 1}"
        curve = hv.Curve((REST_WAVE, members.mean(axis=0)), [REST], [RELATIVE], label=f"{name} ({len(members)})")
        curves.append(curve.opts(color=nth_colour(place)))
    return styled(hv.Overlay(curves), f"The mean continuum of each class{simulated_label(model.simulated)}")


def plot_diversity(data: TrainingSet, real: RedSides | None) -> Any:
    """The spread of the red sides of each kind of spectrum, of all together, and of a `real` survey."""
    if real is not None:
        arguments.instance(real, "real", RedSides, "red sides, from RedSides.of(spectra)")
    sets: dict[str, TrainingSet | RedSides] = {f"{kind} (simulated)": data.only(kind) for kind in data.kinds}
    sets["all together (simulated)"] = data
    if real is not None:
        sets[f"the survey{simulated_label(real.simulated)}"] = real

    spreads = {}
    for title, rows in sets.items():
        stride = len(rows) // MOST_SHOWN + 1
        flux = np.where(rows.ivar[::stride] > 0, rows.flux[::stride], np.nan)
        spreads[title] = spread_bands(RED_WAVE, flux, RELATIVE_FLUX, colour=GREY if rows is real else BLUE)
    # One scale for all, which holds every median. The brightest few lines at Lyα's peak would flatten all else.
    limits = (-0.5, max(6, *(1.1 * bands.Curve.Median.range(1)[1] for bands in spreads.values())))
    panels: list[Any] = []
    for title, bands in spreads.items():
        panels.append(styled(bands, title, width=320, height=240, ylim=limits, show_legend=not panels, xticks=4))
    return holoviews().Layout(panels).cols(3)


def history_lines(run: TrainingRun) -> tuple[dict[str, list[float]], dict[str, list[float]]]:
    """By name, a run's losses and its validation errors in per cent, with a value for each epoch."""
    losses = {name: [entry[key] for entry in run.history] for name, key in LOSSES.items()}
    kinds = run.history[0]["affe"] if run.history else []
    return losses, {kind: [100 * entry["affe"][kind] for entry in run.history] for kind in kinds}


def plot_history(run: TrainingRun) -> Any:
    """A panel of the losses against the epoch, and one of the validation error of each kind of spectrum."""
    if not run.history:
        raise LyaError("This run has not finished an epoch yet.")
    hv = holoviews()
    epochs = np.arange(1, len(run.history) + 1)
    panels = []
    for label, lines in zip(("loss", "validation AFFE (%)"), history_lines(run), strict=True):
        curves = [
            hv.Curve((epochs, values), ["epoch"], [label], label=name).opts(color=nth_colour(number))
            for number, (name, values) in enumerate(lines.items())
        ]
        title = f"{run.architecture} (simulated)"
        panels.append(styled(hv.Overlay(curves), title, width=420, height=260, logy=label == "loss"))
    return panel_grid(panels, columns=2)


def plot_search(search: ArchitectureSearch) -> Any:
    """Each candidate's scores, in a colour for its number of convolutions."""
    table = search.table
    if not len(table):
        raise LyaError("No candidate has finished an epoch yet.")
    layers = []
    for rows in table.group_by("convolutions").groups:
        count = int(rows["convolutions"][0])
        label = "1 convolution" if count == 1 else f"{count} convolutions"
        points = holoviews().Scatter((rows["m_score"], rows["p_score"]), ["m-score"], ["p-score"], label=label)
        layers.append(points.opts(color=nth_colour(count - 1), size=8))
    return styled(holoviews().Overlay(layers), "Validation scores (simulated)", width=480, padding=0.1)
