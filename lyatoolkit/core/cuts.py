"""Which quasars may be used for statistics at all."""

from .constants import SURVEY_INSTRUMENTS
from .errors import Unusable
from .spectrum import Spectrum

SHORTEST_FROM_THE_GROUND = 3620.0  # Å
UNUSUAL = "its red side is unusual, so its continuum cannot be trusted"


def require_clean_quasar(spectrum: Spectrum, keep_bal: bool = False) -> None:
    """Refuse what the file or the catalogue flags: not a quasar, a doubtful redshift, broad absorption."""
    if spectrum.meta.get("is_qso") is False:
        raise Unusable("not a quasar")
    if spectrum.meta.get("zwarn"):
        raise Unusable("redshift warning")
    if spectrum.meta.get("bal") and not keep_bal:
        raise Unusable("broad absorption lines")


def shortest_trusted(spectrum: Spectrum) -> float:
    """The wavelength in Å below which a spectrum is too poorly calibrated to judge a continuum by."""
    return SHORTEST_FROM_THE_GROUND if spectrum.meta.get("instrument") in SURVEY_INSTRUMENTS else 0.0
