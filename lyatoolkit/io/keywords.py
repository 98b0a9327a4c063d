"""What a user may tell a reader, where a file does not say it or says it wrongly."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from astropy import units as u

from lyatoolkit.core import arguments
from lyatoolkit.core.units import parsed

ROLES = ("wave", "flux", "error", "ivar", "variance", "continuum", "good", "bad")
LOGARITHM = "log"  # the unit of log₁₀ of a wavelength in Å


@dataclass(frozen=True)
class Keywords:
    """The keywords of `read_spectrum` that concern a file's layout. Whatever is given wins over the file."""

    columns: dict[str, str | int] = field(default_factory=dict)
    extension: str | int | None = None
    wave_unit: str | None = None
    flux_unit: str | None = None
    air: bool | None = None
    exposures: bool = False

    @classmethod
    def checked(cls, *, columns: Any, extension: Any, wave_unit: Any, flux_unit: Any, air: Any, exposures: Any) -> Self:
        """The same from a user's arguments."""
        expected = 'a dictionary such as {"wave": "LAMBDA", "flux": 1}'
        given = {} if columns is None else arguments.instance(columns, "columns", Mapping, expected)  # type: ignore[type-abstract]
        return cls(
            columns={
                arguments.choice(role, "each key of columns", ROLES): _name_or_number(place, "each value of columns")
                for role, place in given.items()
            },
            extension=None if extension is None else _name_or_number(extension, "extension"),
            wave_unit=None if wave_unit is None else _wave_unit(wave_unit),
            flux_unit=None if flux_unit is None else _flux_unit(flux_unit),
            air=None if air is None else arguments.flag(air, "air"),
            exposures=arguments.flag(exposures, "exposures"),
        )

    def given(self) -> dict[str, Any]:
        """Those on the layout that the user gave, by name."""
        return {name: value for name, value in vars(self).items() if value not in (None, {}) and name != "exposures"}


def _name_or_number(value: Any, name: str) -> str | int:
    if isinstance(value, str):
        return value
    if not isinstance(value, int | np.integer):
        raise arguments.wrong(value, name, "a name, or a position counted from 0")
    return arguments.whole_number(value, name)


def _wave_unit(value: Any) -> str:
    if isinstance(value, str) and value.lower() == LOGARITHM:
        return LOGARITHM
    unit = _unit(value)
    if unit is None or not unit.is_equivalent(u.AA, u.spectral()):
        raise arguments.wrong(value, "wave_unit", 'a unit of wavelength such as "nm", or "log" for log₁₀ of Å')
    return str(unit)


def _flux_unit(value: Any) -> str:
    unit = _unit(value)
    kinds = ("erg / (Angstrom s cm2)", "", "count", "adu", "electron")
    if unit is None or not unit.is_equivalent(kinds, u.spectral_density(1 * u.AA)):
        raise arguments.wrong(value, "flux_unit", 'a unit of flux such as "mJy" or "erg/s/cm2/Å", or "" for none')
    return str(unit)


def _unit(value: Any) -> u.UnitBase | None:
    return parsed(str(value)) if isinstance(value, str | u.UnitBase) else None
