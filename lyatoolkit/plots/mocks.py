"""Plots of mocks beside the survey that they imitate (Figure 1 of Karaçaylı et al.), and of what masks remove."""

from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array
from lyatoolkit.core.display import simulated_label
from lyatoolkit.core.sample import Spectra, as_sample
from lyatoolkit.core.spectrum import R_BAND, Spectrum
from lyatoolkit.deltas.masks import Masks, as_masks
from lyatoolkit.mocks.checks import r_flux_error, snr_per_angstrom
from lyatoolkit.mocks.survey import MockSurvey

from .flux import flux_limits, smoothed
from .layers import panel_grid
from .style import BLUE, GREY, OBSERVED, ORANGE, holoviews, styled

MOST_USED = 500  # spectra
Z_STEP = 0.2
LOWEST_Z = 2.1  # of the mocks, and so of the real quasars to compare them with
SNR_EDGES = np.arange(3600.0, 7001, 50)  # observed Å
MASKING_RANGE = (1040, 1260)  # rest Å
MASKING_MIN_SNR = 4


class _MaskedForest(NamedTuple):
    """A forest's smoothed flux before and after masking, and how many good pixels the masks took."""

    title: str
    wave: Array
    before: Array
    after: Array
    pixels_lost: int


def plot_mock_checks(survey: MockSurvey, real: Spectra | None) -> Any:
    """The first few hundred mocks: their r-band fluxes against those asked for, and their S/N beside `real` ones'."""
    data = None if real is None else as_sample(real, "real")
    mocks = list(survey[:MOST_USED])
    layers = _snr_layers(mocks, "mock (simulated)", ORANGE)
    if data is not None:
        with_forests = (spectrum for spectrum in data if spectrum.z is not None and spectrum.z > LOWEST_Z)
        layers += _snr_layers(list(islice(with_forests, MOST_USED)), f"data{simulated_label(data.simulated)}", BLUE)
    noise = styled(holoviews().Overlay(layers), "Median S/N, and the middle 36%", width=480, height=280)
    return _flux_error_panel(mocks) + noise


def plot_masking(spectra: Spectra, masks: Masks, count: int = 2) -> Any:
    """Plot the forests that lose most pixels to the masks, among the first 500 spectra.

    Parameters
    ----------
    spectra : Sample or list of Spectrum
        Quasars with redshifts. Only those with an r-band S/N above 4 are shown.
    masks : Masks, "DESI" or "SDSS"
        What to leave out.
    count : int, default 2
        How many forests to show.

    Returns
    -------
    holoviews.Layout or None
        A panel for each forest, as observed and as masked; None if no spectrum has the S/N.
    """
    sample = as_sample(spectra)
    masks = as_masks(masks)
    count = arguments.whole_number(count, "count", 1)
    forests = []
    for spectrum in islice(sample, MOST_USED):
        if spectrum.z is not None and spectrum.snr(*R_BAND) > MASKING_MIN_SNR:
            forests.append(_masked_forest(spectrum, masks))
    if not forests:
        return None
    forests.sort(key=lambda forest: forest.pixels_lost, reverse=True)

    hv = holoviews()
    panels: list[Any] = []
    for forest in forests[:count]:
        before = hv.Curve((forest.wave, forest.before), [OBSERVED], ["flux"], label="as observed")
        after = hv.Curve((forest.wave, forest.after), label="masked and corrected")
        both = before.opts(color=ORANGE, line_width=1) * after.opts(color=BLUE, line_width=1)
        panel = styled(
            both, forest.title, width=900, height=230, ylim=flux_limits(np.fmax(forest.before, forest.after))
        )
        panels.append(panel.opts(show_legend=not panels))
    return panel_grid(panels, columns=1)


def _flux_error_panel(mocks: list[Spectrum]) -> Any:
    """The mean and the scatter of the error in the r-band flux, in bins of redshift."""
    hv = holoviews()
    errors = np.array([r_flux_error(mock) for mock in mocks])
    bins = np.floor(np.array([mock.z for mock in mocks]) / Z_STEP)
    points = []
    for number in np.unique(bins):
        inside = errors[bins == number]
        points.append((Z_STEP * (number + 0.5), inside.mean(), inside.std()))
    plot = hv.Scatter(points, ["quasar redshift"], ["r-band flux error (%)", "scatter"]).opts(color=ORANGE, size=6)
    plot *= hv.ErrorBars(points).opts(color=ORANGE, lower_head=None, upper_head=None) * hv.HLine(0).opts(
        color=GREY, line_width=1
    )
    return styled(plot, "Made against asked for (simulated)", width=480, height=280, padding=0.1)


def _snr_layers(spectra: list[Spectrum], label: str, colour: str) -> list[Any]:
    """The median S/N against wavelength, over a band of the middle 36% of the spectra."""
    hv = holoviews()
    centres = (SNR_EDGES[1:] + SNR_EDGES[:-1]) / 2
    # Both reshapes keep the rows and columns apart where there are no spectra.
    snr = np.reshape([snr_per_angstrom(spectrum, SNR_EDGES) for spectrum in spectra], (-1, len(centres)))
    seen = np.isfinite(snr).any(axis=0)
    low, median, high = np.nanpercentile(snr[:, seen], [32, 50, 68], axis=0).reshape(3, -1)
    band = hv.Area((centres[seen], low, high), [OBSERVED], ["S/N per Å", "top"])
    line = hv.Curve((centres[seen], median), label=label)
    return [band.opts(color=colour, alpha=0.25, line_width=0), line.opts(color=colour)]


def _masked_forest(spectrum: Spectrum, masks: Masks) -> _MaskedForest:
    low, high = MASKING_RANGE
    pixels = spectrum.span(low * (1 + spectrum.redshift), high * (1 + spectrum.redshift))
    flux, ivar = masks.apply(spectrum, pixels)
    return _MaskedForest(
        title=f"{spectrum.id}, z = {spectrum.z:.2f}{simulated_label(spectrum.simulated)}",
        wave=spectrum.wave[pixels],
        before=smoothed(spectrum.flux[pixels], spectrum.good[pixels], width=5),
        after=smoothed(flux, ivar > 0, width=5),
        pixels_lost=int(np.sum(spectrum.good[pixels] & (ivar == 0))),
    )
