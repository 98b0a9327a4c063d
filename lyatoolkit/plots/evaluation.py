"""Plots of how well continua are predicted: Figures 8 to 12 of Turner et al. (2024)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from astropy.table import Table

from lyatoolkit.continuum.red_sides import RedSides
from lyatoolkit.continuum.restframe import RED_WAVE, REST_WAVE, red_snr
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array
from lyatoolkit.core.display import simulated_label
from lyatoolkit.core.errors import LyaError
from lyatoolkit.lycan.evaluation import Evaluation, Predictor
from lyatoolkit.lycan.model import LyCAN
from lyatoolkit.lycan.training_set import REAL, TrainingSet

from .flux import smoothed
from .inputs import by_name
from .layers import BAND_PERCENTILES, level_bands, log_scale, panel_grid, spread_bands
from .style import GREY, INK, RELATIVE_FLUX, REST, holoviews, nth_colour, styled

LABELS = {
    "snr": "S/N of the red side",
    "z": "quasar redshift",
    "ffe": "fractional error",
    "affe": "absolute fractional error",
}
AFFE_RANGE = (0.002, 0.6)
AFFE_TICKS = [(tick, f"{tick:.0%}") for tick in (0.01, 0.03, 0.1, 0.3)]
MOCKS_PER_BIN = 80


def plot_predictions(models: Mapping[str, Predictor], rows: TrainingSet | RedSides) -> Any:
    """Plot red sides with every model's continuum, and with the truth where it is known.

    Parameters
    ----------
    models : mapping
        LyCAN models or baselines, by name.
    rows : TrainingSet or RedSides
        A few spectra, such as `survey.across_redshift(4)`.

    Returns
    -------
    holoviews.Layout
        A panel for each spectrum.
    """
    models = by_name(models, "models", object, "models")
    if not isinstance(rows, TrainingSet | RedSides):
        raise arguments.wrong(rows, "rows", "a TrainingSet or RedSides")
    predictions = {name: _predicted(model, "each of the models", rows) for name, model in models.items()}

    hv = holoviews()
    panels: list[Any] = []
    for row, z in enumerate(rows.z):
        flux = smoothed(rows.flux[row], rows.ivar[row] > 0, width=3)
        noisy = hv.Curve((RED_WAVE, np.where(flux > 0, flux, np.nan)), [REST], [RELATIVE_FLUX])
        layers = [noisy.opts(color=GREY, alpha=0.6, line_width=1)]
        for number, (name, continua) in enumerate(predictions.items()):
            predicted = hv.Curve((REST_WAVE, continua[row]), label=name)
            layers.append(predicted.opts(color=nth_colour(number), line_width=1.5))
        if isinstance(rows, TrainingSet):
            truth = hv.Curve((REST_WAVE, rows.continuum[row]), label="truth")
            layers.append(truth.opts(color=INK, line_dash="dashed", line_width=1))
            kind = _kind_label(rows.kind[row])
        else:
            kind = f"survey quasar{simulated_label(rows.simulated)}"
        scale = log_scale(np.array([layer.dimension_values(1) for layer in layers[1:]]))
        panel = styled(hv.Overlay(layers), f"{kind}, z = {z:.2f}", width=480, height=250, **scale)
        panels.append(panel.opts(show_legend=not panels))
    return panel_grid(panels, columns=2)


def plot_errors(evaluation: Evaluation) -> Any:
    """For each kind of spectrum, the histogram of each model's AFFE, with its median dashed."""
    hv = holoviews()
    low, high = AFFE_RANGE
    panels: list[Any] = []
    for kind in evaluation.kinds:
        edges = np.geomspace(low, high, 12 if kind.startswith(REAL) else 40)  # real spectra are few
        layers = []
        for number, model in enumerate(evaluation.models):
            errors = np.asarray(evaluation.rows(model, kind)["affe"])
            if not len(errors):
                continue
            counts, _ = np.histogram(errors.clip(edges[0], edges[-1]), edges)
            shares = np.append(counts, counts[-1]) / len(errors)  # the last step needs a right-hand end
            steps = hv.Curve((edges, shares), ["forest AFFE"], ["share of spectra"], label=model)
            layers.append(steps.opts(color=nth_colour(number), interpolation="steps-post", line_width=1.5))
            layers.append(hv.VLine(np.median(errors)).opts(color=nth_colour(number), line_dash="dashed", line_width=1))
        panel = styled(hv.Overlay(layers), _kind_label(kind), width=480, height=250, logx=True, xticks=AFFE_TICKS)
        panels.append(panel.opts(show_legend=not panels))
    return panel_grid(panels, columns=2)


def plot_dispersion(model: Predictor, survey: RedSides) -> Any:
    """Plot the median and the spread of the predicted continua, in thirds of a survey by S/N and by redshift.

    Parameters
    ----------
    model : LyCAN or a baseline
        What predicts the continua.
    survey : RedSides
        The quasars, from `RedSides.of(spectra)`.

    Returns
    -------
    holoviews.Layout
        A row of panels by S/N, and a row by redshift.
    """
    arguments.instance(survey, "survey", RedSides, "red sides, from RedSides.of(spectra)")
    continua = _predicted(model, "model", survey)
    scale = log_scale(np.percentile(continua, BAND_PERCENTILES, axis=0))
    panels: list[Any] = []
    for name, values in (("S/N", red_snr(survey.ivar)), ("z", survey.z)):
        for third in np.array_split(np.argsort(values), min(3, len(values))):
            bands = spread_bands(REST_WAVE, continua[third], ("relative", "relative continuum"))
            title = f"{name} {values[third].min():.1f}–{values[third].max():.1f}{simulated_label(survey.simulated)}"
            panels.append(styled(bands, title, width=320, height=220, show_legend=not panels, xticks=4, **scale))
    return holoviews().Layout(panels).cols(3)


def plot_bias(evaluation: Evaluation, model: str) -> Any:
    """Plot the median and the 68% and 95% ranges of a model's errors on mocks, against S/N and redshift.

    Parameters
    ----------
    evaluation : Evaluation
        From `evaluate`, on a test set that has mocks.
    model : str
        One of `evaluation.models`.

    Returns
    -------
    holoviews.Layout
        A row of panels for the fractional error in the forest, and a row for its absolute value.
    """
    arguments.instance(evaluation, "evaluation", Evaluation, "an Evaluation")
    if arguments.text(model, "model") not in evaluation.models:
        model = arguments.choice(model, "model", evaluation.models)
    if "mock" not in evaluation.kinds or len(evaluation.rows(model, "mock")) < 2:
        raise LyaError("The evaluation has too few mocks: evaluate on a test set that has some.")
    mocks = evaluation.rows(model, "mock")
    title = f"{model}, on mocks (simulated)"
    panels = []
    for error in ("ffe", "affe"):
        panels.append(_bias_panel(mocks, error, by="snr", title=title))
        panels.append(_bias_panel(mocks, error, by="z", title=title))
    return panel_grid(panels, columns=2)


def _bias_panel(mocks: Table, error: str, by: str, title: str) -> Any:
    """The column `error` against the column `by`, in bins that hold equal numbers of mocks."""
    bins = np.array_split(np.argsort(mocks[by]), np.clip(len(mocks) // MOCKS_PER_BIN, 2, 15))
    x = np.array([np.median(mocks[by][members]) for members in bins])
    levels = np.transpose([np.percentile(mocks[error][members], BAND_PERCENTILES) for members in bins])
    plot = level_bands(x, levels, across=(by, LABELS[by]), up=(error, LABELS[error]))
    plot *= holoviews().HLine(0).opts(color=GREY, line_width=1)
    return styled(
        plot,
        title,
        width=480,
        height=240,
        logx=by == "snr",
        xlim=(x[0], x[-1]),
        show_legend=(error, by) == ("ffe", "snr"),
    )


def _predicted(model: Predictor, name: str, rows: TrainingSet | RedSides) -> Array:
    """A model's continuum for each row. `name` is the argument's, for the error."""
    if not hasattr(model, "predict_rest"):
        raise arguments.wrong(model, name, "a LyCAN or a baseline")
    far = [rows.far] if isinstance(model, LyCAN) else []
    continua, _ = model.predict_rest(rows.flux, rows.ivar, rows.z, *far)
    return continua


def _kind_label(kind: str) -> str:
    return f"{kind}{simulated_label(not kind.startswith(REAL) and 'simulated' not in kind)}"
