"""Continua that come from outside a step: predicted, fitted by hand, stored in a file, or a mock's own."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array, Id, Settings
from lyatoolkit.core.errors import Unusable
from lyatoolkit.core.spectrum import Spectrum

# By id: a function of observed wavelength, or an array on the spectrum's grid.
SuppliedContinua = Mapping[Id, Any] | Literal["true", "stored"]

NAMED = {"true": "the mock's true continua", "stored": "the continua that came with the spectra"}
TRUE_WITHIN = 1e-3  # a continuum this close to a mock's own is taken to be it


class _BatchContinua(dict[Id, Any]):
    """Some of a sample's continua. `reasons` says why the others of the batch have none."""

    reasons: dict[Id, str]


def as_continua(continua: Any) -> SuppliedContinua:
    """The argument `continua`: a mapping from ids, "true" or "stored"."""
    if isinstance(continua, str) and continua.lower() in NAMED:
        return arguments.choice(continua, "continua", NAMED)
    if not isinstance(continua, Mapping):
        expected = 'a mapping from each id to its continuum, as LyCAN.predict() gives, "true" or "stored"'
        raise arguments.wrong(continua, "continua", expected)
    return continua


def continua_settings(continua: SuppliedContinua) -> Settings:
    """What a result inherits from its continua: their model and, if they were predicted, their inputs and labels."""
    if isinstance(continua, str):
        return {"model": NAMED[continua]}
    return getattr(continua, "settings", {"model": f"{len(continua):,} continua given by id"})


def continua_for(continua: SuppliedContinua | None, ids: Sequence[Id]) -> SuppliedContinua | None:
    """Only the continua of one batch, which is all that its worker needs to be sent."""
    if not isinstance(continua, Mapping):
        return continua
    some = _BatchContinua({id: continua[id] for id in ids if id in continua})
    reasons = getattr(continua, "reasons", {})
    some.reasons = {id: reasons[id] for id in ids if id in reasons}
    return some


def continuum_of(spectrum: Spectrum, continua: SuppliedContinua, pixels: slice) -> Array:
    """The continuum on some of a spectrum's pixels, NaN where it is unknown."""
    if isinstance(continua, str):
        if continua == "stored":
            if spectrum.stored_continuum is None:
                raise Unusable("no continuum came with it")
            stored = spectrum.stored_continuum[pixels]
            return np.where(stored > 0, stored, np.nan)  # files have 0 where they have none
        if spectrum.truth is None:
            raise Unusable("not a mock, so it has no true continuum")
        return spectrum.truth.continuum[pixels]
    require_continuum(continua, spectrum.id)
    continuum, wave = continua[spectrum.id], spectrum.wave[pixels]
    if callable(continuum):
        values = _flux(continuum(wave))
        if values.shape not in ((), wave.shape):
            raise Unusable("its continuum does not give one value for each wavelength")
        return np.broadcast_to(values, wave.shape)
    if np.shape(continuum) != spectrum.wave.shape:
        raise Unusable("its continuum is not on its wavelength grid")
    return _flux(continuum)[pixels]


def require_continuum(continua: Mapping[Id, Any], id: Id) -> None:
    """Refuse a quasar that has no continuum, with the reason if that is known."""
    if id not in continua:
        reason = getattr(continua, "reasons", {}).get(id)
        raise Unusable(f"no continuum ({reason})" if reason else "no continuum")


def is_unusual(continua: SuppliedContinua, id: Id) -> bool:
    """Whether the model that predicted a continuum flagged its quasar."""
    return not isinstance(continua, str) and bool(getattr(continua[id], "unusual", False))


def is_true_continuum(spectrum: Spectrum, continuum: Array, pixels: slice) -> bool:
    """Whether a continuum on those pixels is the one that a mock was made with."""
    if spectrum.truth is None:
        return False
    return np.allclose(continuum, spectrum.truth.continuum[pixels], rtol=TRUE_WITHIN, atol=0)


def _flux(values: Any) -> Array:
    """A spectrum keeps no flux unit, so a Quantity is taken in its own, as the spectrum's flux was."""
    return arguments.numbers(values, "each of the continua", getattr(values, "unit", None) or "")
