"""How each spectrum of a mock survey is made."""

from collections.abc import Mapping, Sequence
from dataclasses import MISSING, dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lyatoolkit.core.constants import LYA, Array, Curve
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.provenance import tag
from lyatoolkit.core.spectrum import Spectrum, Truth
from lyatoolkit.core.streams import stream
from lyatoolkit.mocks import contaminants, detector

from .detector import NoiseCurve
from .lognormal import FORESTS, PAPER, LognormalForest
from .matching import Targets
from .metal_systems import system_transmission
from .mirror import Mirror, Models
from .quasars import Quasar, draw_quasar, draw_redshift_and_magnitude, r_band_flux, with_real_continuum
from .spectrograph import Desi
from .tailored import TailoredForest
from .transmission_files import Sightline, TransmissionFiles

Z_RANGE = (2.1, 4.6)  # that of DESI's counts
IDS_PER_SEED = 10**9  # so that surveys with different seeds share no id
PASS_EXPOSURE = 1000.0  # s
MOST_PASSES = 4
FOREST_END = 1225.0  # rest Å, where a spectrum ends when only its forest is wanted
MIRRORED_MAGNITUDE = 21.0  # which sets the lines of a quasar whose model's magnitude is not known
NO_HCDS = np.empty((0, 2))
NO_TROUGHS = np.empty((0, 3))

AnyForest = LognormalForest | TailoredForest | TransmissionFiles


class Plan(NamedTuple):
    """What is settled about a quasar before its spectrum is made, and so what a catalogue can say of it."""

    position: int
    id: int
    z: float
    r_magnitude: float
    exposure: float
    instrument: Desi | Mirror
    sightline: Sightline | None  # from a transmission file
    hcds: Array = NO_HCDS
    troughs: Array = NO_TROUGHS
    listed_troughs: Array = NO_TROUGHS


@dataclass(frozen=True, eq=False, kw_only=True)
class Recipe:
    """The arguments of `mock_survey`. Call it with positions in the survey for those spectra.

    Each effect in each quasar has a random stream of its own, so none depends on the others or on the batch.
    """

    n: int
    seed: int
    like: Targets | Models | None = None
    z_range: tuple[float, float] = Z_RANGE
    r_magnitude: float | None = None
    exposure: float | None = None
    forest: AnyForest = PAPER
    continua: str = "lines"
    hcds: bool | str = False
    bals: bool = False
    bal_completeness: float = 1.0
    sky_lines: bool = False
    metals: bool = False
    metal_systems: bool = False
    eta: float | NoiseCurve = 1.0
    resolution_error: float = 0.0
    cosmic_rays: bool = False
    exposures: bool = False
    forest_only: bool = False
    given_hcds: Mapping[int, Array] | None = None  # by id, in place of those that would be drawn

    def __call__(self, positions: Sequence[int]) -> list[Spectrum]:
        return [self._spectrum(plan) for plan in self.plans(positions)]

    @cached_property
    def ids(self) -> Sequence[int]:
        """Each quasar's id: that of its catalogue or its transmission file, if it has one."""
        if isinstance(self.forest, TransmissionFiles):
            return self.forest.ids[: self.n]
        if isinstance(self.like, Targets) and self.like.ids is not None:
            return self.like.ids[: self.n]
        first = self.seed * IDS_PER_SEED
        return range(first, first + self.n)

    @cached_property
    def inputs(self) -> list[str]:
        """What results list as their input: the call that makes this survey again."""
        written = [str(self.n), f"seed={self.seed}"]
        for option in fields(self):
            value = getattr(self, option.name)
            if option.default is not MISSING and value != option.default:
                written.append(f"{option.name}={_as_written(value)}")
        return [f"mock_survey({', '.join(written)})"]

    def plans(self, positions: Sequence[int]) -> list[Plan]:
        """Draw what is settled about some quasars, which is far quicker than making their spectra."""
        nothing = [None] * len(positions)
        models = self.like.at(positions) if isinstance(self.like, Models) else nothing
        sightlines = self.forest.sightlines(positions) if isinstance(self.forest, TransmissionFiles) else nothing
        return [self._with_absorbers(self._plan(*one)) for one in zip(positions, models, sightlines, strict=True)]

    def _plan(self, position: int, model: Spectrum | None, sightline: Sightline | None) -> Plan:
        z, r_magnitude = self._redshift_and_magnitude(position, model)
        end = FOREST_END * (1 + z) if self.forest_only else np.inf
        if model is None:
            exposure = self._exposure(position)
            instrument: Desi | Mirror = Desi(end, exposure, self.sky_lines, self.resolution_error)
        else:
            exposure, instrument = np.nan, Mirror(model, end, self.resolution_error)
        return Plan(position, self.ids[position], z, r_magnitude, exposure, instrument, sightline)

    def _redshift_and_magnitude(self, position: int, model: Spectrum | None) -> tuple[float, float]:
        rng = stream(self.seed, position, "population")
        if model is not None:
            z, r_magnitude = model.redshift, MIRRORED_MAGNITUDE
        elif isinstance(self.like, Targets):
            z, r_magnitude = float(self.like.z[position]), float(self.like.r_magnitude[position])
        elif isinstance(self.forest, TransmissionFiles):
            z = float(self.forest.z[position])
            nearest = float(np.clip(z, *Z_RANGE))
            _, r_magnitude = draw_redshift_and_magnitude(rng, (nearest, nearest))
        else:
            z, r_magnitude = draw_redshift_and_magnitude(rng, self.z_range)
        return z, r_magnitude if self.r_magnitude is None else self.r_magnitude

    def _exposure(self, position: int) -> float:
        if self.exposure is not None:
            return self.exposure
        if isinstance(self.like, Targets) and not np.isnan(self.like.exposure[position]):
            return float(self.like.exposure[position])
        passes = stream(self.seed, position, "exposure").integers(1, MOST_PASSES + 1)
        return PASS_EXPOSURE * int(passes)

    def _with_absorbers(self, plan: Plan) -> Plan:
        troughs = contaminants.draw_troughs(self._stream(plan, "bals")) if self.bals else NO_TROUGHS
        is_listed = len(troughs) > 0 and self._stream(plan, "bal catalogue").random() < self.bal_completeness
        return plan._replace(
            hcds=self._hcds(plan), troughs=troughs, listed_troughs=troughs if is_listed else NO_TROUGHS
        )

    def _hcds(self, plan: Plan) -> Array:
        if self.given_hcds is not None:
            return self.given_hcds.get(plan.id, NO_HCDS)
        if self.hcds != "matched":
            return contaminants.draw_hcds(plan.z, self._stream(plan, "hcds")) if self.hcds else NO_HCDS
        if isinstance(self.forest, TransmissionFiles):
            if plan.sightline is None or plan.sightline.hcds is None:
                raise LyaError('hcds="matched" takes the DLA table of a transmission file, and these files have none.')
            return plan.sightline.hcds
        edges = _forest_edges(plan)
        if len(edges) < 2:
            return NO_HCDS
        return contaminants.matched_hcds(*self.forest._peaks(edges, self._stream(plan, "forest")))

    def _spectrum(self, plan: Plan) -> Spectrum:
        instrument, quasar = plan.instrument, self._quasar(plan)
        wave, fine_wave = instrument.wave, instrument.fine_wave
        continuum, transmission = quasar(fine_wave), self._forest_transmission(plan)
        light = continuum * transmission
        if len(plan.hcds) or len(plan.troughs):
            light *= contaminants.absorber_transmission(fine_wave, plan.z, plan.hcds, plan.troughs)
        if self.metals:
            light *= contaminants.metal_transmission(fine_wave, transmission)
        if self.metal_systems:
            light *= system_transmission(fine_wave, plan.z, self._stream(plan, "metal systems"))

        flux, ivar, halves = self._with_noise(plan, *instrument.record(light))
        truth = Truth(
            continuum=instrument.observe(continuum),
            model=quasar,
            mean_flux=self.forest.mean_flux,
            fine_wave=fine_wave,
            transmission=transmission,
            hcds=plan.hcds,
            troughs=plan.troughs,
        )
        facts = {"r_magnitude": plan.r_magnitude, "bal": len(plan.listed_troughs) > 0, "inputs": self.inputs}
        meta = instrument.facts | facts
        return Spectrum(wave, flux, ivar, plan.z, plan.id, instrument.resolution, truth=truth, meta=meta, halves=halves)

    def _with_noise(self, plan: Plan, flux: Array, ivar: Array) -> tuple[Array, Array, Array | None]:
        """The flux as it is read out, its stated inverse variance, and any `halves`."""
        sigma, added = detector.true_sigma(plan.instrument.wave, ivar, self.eta), np.zeros(len(flux))
        if self.cosmic_rays:
            added, masked = detector.cosmic_rays(sigma, self._stream(plan, "cosmic rays"))
            ivar = np.where(masked, 0, ivar)
        flux = flux + sigma * self._stream(plan, "noise").standard_normal(len(flux)) + added
        if not self.exposures:
            return flux, ivar, None
        return flux, ivar, detector.two_exposures(flux, ivar, sigma, added, self._stream(plan, "exposures"))

    def _quasar(self, plan: Plan) -> Quasar:
        quasar = draw_quasar(plan.z, plan.r_magnitude, self._stream(plan, "continuum"))
        if self.continua == "real":
            quasar = with_real_continuum(quasar, self._stream(plan, "real continuum"))
        if isinstance(plan.instrument, Mirror):
            return replace(quasar, flux=quasar.flux * plan.instrument.brightness(quasar, self.forest.mean_flux))
        if self.like is None:
            return quasar
        # A catalogue's flux has lost what the forest took, so the continuum is raised by as much.
        dimmed = r_band_flux(lambda wave: quasar(wave) * mean_transmission(self.forest.mean_flux, wave, plan.z))
        return replace(quasar, flux=quasar.flux * r_band_flux(quasar) / dimmed)

    def _forest_transmission(self, plan: Plan) -> Array:
        """The diffuse forest on the fine pixels. Redward of the quasar's Lyα it passes everything."""
        edges, transmission = _forest_edges(plan), np.ones(len(plan.instrument.fine_wave))
        if len(edges) > 1 and plan.sightline is not None:
            transmission[: len(edges) - 1] = plan.sightline.between(edges)
        elif len(edges) > 1 and not isinstance(self.forest, TransmissionFiles):
            transmission[: len(edges) - 1] = self.forest.skewer(edges, self._stream(plan, "forest"))
        return transmission

    def _stream(self, plan: Plan, effect: str) -> np.random.Generator:
        return stream(self.seed, plan.position, effect)


def mean_transmission(mean_flux: Curve, wave: Array, z_quasar: float) -> Array:
    """The forest's `mean_flux` at the observed wavelengths blueward of a quasar's Lyα, and 1 at the others."""
    return np.where(wave < LYA * (1 + z_quasar), mean_flux(wave / LYA - 1), 1)


def _forest_edges(plan: Plan) -> Array:
    """Those of the fine pixels that lie blueward of the quasar's Lyα."""
    end = np.searchsorted(plan.instrument.fine_wave, LYA * (1 + plan.z))
    return plan.instrument.fine_edges[: end + 1]


def _as_written(value: object) -> str:
    """The value of an option, as it stands in a call of `mock_survey`."""
    if isinstance(value, Targets):
        return value.name
    if isinstance(value, Mapping):
        return tag(value)
    for name, forest in FORESTS.items():
        if value == forest:
            return f'"{name}"'
    return f'"{value}"' if isinstance(value, str) else repr(value)
