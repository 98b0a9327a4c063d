"""The first guess: the continuum that shows between the lines, and LyCAN's where the forest hides it."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

import numpy as np

from lyatoolkit.continuum.predicted import PredictedContinuum
from lyatoolkit.continuum.restframe import REST_WAVE, red_side
from lyatoolkit.core.constants import C_KMS
from lyatoolkit.core.errors import NothingLeft, Unusable
from lyatoolkit.core.foreign import as_spectrum
from lyatoolkit.core.spectrum import Spectrum, wavelength_ranges
from lyatoolkit.cos.first_guess import knots_along, visible_continuum
from lyatoolkit.cos.knots import KnotContinuum
from lyatoolkit.lycan.model import LyCAN
from lyatoolkit.physics.lines import AIRGLOW

DISTANT = 1.5  # the redshift from which the forest takes more light than LyCAN is wrong by
HANDOVER = (1205.0, 1225.0)  # rest Å, across which the prediction gives way to the flux
BLUE_JOIN = 20.0  # rest Å at the prediction's blue end, which set the level of whatever lies beyond
FOREST_SPACING = 12.0  # rest Å between the first knots there
CURVE_STEP = 50.0  # km/s


def auto_continuum(spectrum: Spectrum, masks: Iterable[tuple[float, float]] = ()) -> KnotContinuum:
    """Guess a quasar's continuum, as the editor does.

    The curve runs between the absorption lines, and bridges gaps, airglow and the Milky Way's Lyα trough. It follows
    absorption that is wider than 1,500 km/s unless that is deep. From a redshift of 1.5 the forest hides the
    continuum, so blueward of Lyα the curve is LyCAN's prediction, unless LyCAN refuses the spectrum or finds it
    unusual.

    Parameters
    ----------
    spectrum : Spectrum
        The spectrum. If it has a redshift, the curve may bend more sharply at the quasar's emission lines.
    masks : list of (float, float) or Quantity, optional
        Ranges of observed wavelength to ignore, in Å.

    Returns
    -------
    KnotContinuum
        Call it with observed wavelengths for the continuum, in the spectrum's flux units.

    Examples
    --------
    >>> spectrum = lya.mock_cos_sample(1)[0]
    >>> continuum = lya.auto_continuum(spectrum)
    >>> error = continuum(spectrum.wave) / spectrum.truth.continuum - 1
    >>> bool(np.abs(error).mean() < 0.03)
    True
    """
    spectrum = as_spectrum(spectrum)
    ignored = [*AIRGLOW.values(), *wavelength_ranges(masks, "masks")]
    return _guess(replace(spectrum, ivar=spectrum.ivar_without(ignored)))


def first_guess(spectrum: Spectrum) -> KnotContinuum:
    """The guess for a spectrum that is masked already. With too few pixels it is a level line, for a person to drag."""
    try:
        return _guess(spectrum)
    except Unusable:
        level = np.median(spectrum.flux)
        return KnotContinuum(np.array([(spectrum.wave[0], level), (spectrum.wave[-1], level)]))


def prediction(spectrum: Spectrum) -> PredictedContinuum:
    """The shipped LyCAN's continuum. A spectrum that does not suit it is refused, with the reason."""
    red_side(spectrum)  # which refuses most at once, where loading the network would take seconds
    return _shipped_model().predict(spectrum)[spectrum.id]


def _guess(spectrum: Spectrum) -> KnotContinuum:
    visible = visible_continuum(spectrum)
    if spectrum.z is None or spectrum.z < DISTANT or visible.knots[0, 0] > HANDOVER[0] * (1 + spectrum.z):
        return visible
    try:
        predicted = prediction(spectrum)
    except (Unusable, NothingLeft):  # LyCAN has too little of the red side
        return visible
    return visible if predicted.unusual else _with_predicted_forest(visible, predicted)


def _with_predicted_forest(visible: KnotContinuum, predicted: PredictedContinuum) -> KnotContinuum:
    """The prediction in the forest and the visible curve redward of it. Further to the blue, that curve raised."""
    first, last = visible.knots[[0, -1], 0]
    wave = np.geomspace(first, last, round(C_KMS * np.log(last / first) / CURVE_STEP))
    rest, seen = wave / (1 + predicted.z), visible(wave)

    forest = predicted(wave)
    beyond = rest < REST_WAVE[0]
    if beyond.any():
        join = ~beyond & (rest < REST_WAVE[0] + BLUE_JOIN)
        forest[beyond] = seen[beyond] * forest[join].sum() / seen[join].sum()
    share_seen = np.interp(rest, HANDOVER, [0, 1])
    curve = share_seen * seen + (1 - share_seen) * np.nan_to_num(forest)

    stretch, own_knots = 1 + predicted.z, visible.knots[:, 0]
    elsewhere = (own_knots < REST_WAVE[0] * stretch) | (own_knots > HANDOVER[1] * stretch)
    in_forest = np.arange(REST_WAVE[0], HANDOVER[1], FOREST_SPACING) * stretch
    return knots_along(wave, curve, start=np.concatenate([own_knots[elsewhere], in_forest]))


@cache
def _shipped_model() -> LyCAN:
    return LyCAN.pretrained()
