"""Physical constants, the package's version, and the types that every module shares."""

from collections.abc import Callable
from os import PathLike
from typing import Any

from numpy.typing import NDArray

VERSION = "0.2.0.dev0"

C_KMS = 299792.458  # the speed of light, in km/s
LYA = 1215.67  # the wavelength of Lyman-α, in vacuum Å
ONE_SIGMA = 0.6827  # the share of a Gaussian that lies within its σ

SURVEY_INSTRUMENTS = ("DESI", "SDSS")  # as a spectrum's "instrument" names them

Array = NDArray[Any]
Id = int | str
FilePath = str | PathLike[str]
Curve = Callable[[Array], Array]
Settings = dict[str, Any]  # plain values only, since results save them as JSON
