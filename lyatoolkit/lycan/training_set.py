"""Simulated red sides with their true continua, to train and test on (Turner et al. 2024, §4.1)."""

import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from astropy.table import Table

from lyatoolkit.continuum.red_sides import RedSides
from lyatoolkit.continuum.restframe import NORMALISATION, RED_EDGES, REST_WAVE, STEP, on_red_grid, red_side
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import C_KMS, Array, FilePath, Id, Settings
from lyatoolkit.core.display import Summarised, blinding_note, simulated_label
from lyatoolkit.core.errors import Dropped, LyaError, Unusable, nothing_left
from lyatoolkit.core.provenance import provenance
from lyatoolkit.core.sample import Spectra, as_sample, sort_out
from lyatoolkit.core.spectrum import R_BAND, Spectrum
from lyatoolkit.core.storage import Stored
from lyatoolkit.core.streams import stream
from lyatoolkit.cos.library import ContinuumLibrary

from .checks import as_far, as_red_sides, one_of, shaped

SPLIT = {"training": 0.65, "test": 0.25, "validation": 0.10}
REAL = "real COS"  # the one kind that is not simulated
TROUBLED = "troubled"  # the kind that a model should flag
BY_ROW = ("flux", "ivar", "continuum", "z", "kind", "far")
LOWEST_LEVEL = 0.2  # of the flux around 1280 Å, which noise could otherwise bring near zero
LARGEST_REDSHIFT_ERROR = 30_000  # km/s


@dataclass(frozen=True, eq=False, repr=False)
class TrainingSet(Summarised):
    """Red sides whose continua are known, a row for each spectrum, to train and test on.

    A slice, a mask or a list of positions takes some of the rows, and `+` joins two sets.

    Parameters
    ----------
    flux : array_like
        A row of 480 pixels over rest 1216–1600 Å for each spectrum, relative to its level at 1280 Å.
    ivar : array_like
        The inverse variance of `flux`, with 0 where it is masked.
    continuum : array_like
        The true continuum relative to the same level: a row of 699 values over rest 1040–1600 Å.
    z : array_like
        The redshift of each quasar.
    kind : array_like of str
        How each spectrum was made, such as "mock" or "COS-like". All kinds but "real COS" count as simulated.
    ancestors : sequence of int or str, optional
        The ids of the real quasars that any of the spectra descend from.
    dropped : sequence of Dropped, optional
        What was left out in making the set.
    settings : dict, optional
        The labels and inputs that made it.
    far : array_like, optional
        For each spectrum two rows, its flux and their inverse variance, in 100 bins over rest 1600–2000 Å. By default
        those are all masked.
    """

    flux: Array
    ivar: Array
    continuum: Array
    z: Array
    kind: Array
    ancestors: tuple[Id, ...] = ()
    dropped: Sequence[Dropped] = ()
    settings: Settings = field(default_factory=dict)
    far: Array = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        flux, ivar, z = as_red_sides(self.flux, self.ivar, self.z)
        kind = _as_kinds(self.kind, len(flux))
        if not isinstance(self.settings, Mapping):
            raise arguments.wrong(self.settings, "settings", "a dict")
        checked = {
            "flux": flux,
            "ivar": ivar,
            "continuum": shaped(self.continuum, "continuum", (len(flux), len(REST_WAVE))),
            "z": z,
            "kind": kind,
            "far": as_far(self.far, len(flux)),
            "ancestors": tuple(arguments.object_ids(self.ancestors, "ancestors")),
            "dropped": arguments.one_or_many(self.dropped, "dropped", Dropped),
            "settings": provenance() | dict(self.settings) | {"simulated": bool(np.any(kind != REAL))},
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    @classmethod
    def from_mocks(cls, spectra: Spectra, redshift_error: float = 0.0, seed: int = 0, min_snr: float = 0.0) -> Self:
        """Put mock spectra and their true continua on the network's grids.

        Parameters
        ----------
        spectra : Sample or list of Spectrum
            Mocks, as `mock_survey` gives them.
        redshift_error : float or Quantity, default 0.0
            The σ, in km/s, of a random error in the redshift at which each mock is shown.
        seed : int, default 0
            The seed of those errors.
        min_snr : float, default 0.0
            The least median S/N of a pixel in the r band.

        Returns
        -------
        TrainingSet
            Of the kind "mock". The mocks that have no usable red side are in `dropped`.
        """
        sample = as_sample(spectra)
        redshift_error = arguments.number(redshift_error, "redshift_error", 0, LARGEST_REDSHIFT_ERROR, "km/s")
        seed = arguments.seed(seed)
        example = partial(
            _example, redshift_error=redshift_error, seed=seed, min_snr=arguments.number(min_snr, "min_snr")
        )
        examples, dropped = [], []
        for kept, left_out in sample.map(partial(sort_out, example), "Mocks"):
            examples += kept
            dropped += left_out
        if not examples:
            raise nothing_left("mock has a usable red side", dropped)

        changes = [f"redshift errors of {redshift_error:g} km/s, seed {seed}"] if redshift_error else []
        return cls(
            flux=np.array([example.flux for example in examples]),
            ivar=np.array([example.ivar for example in examples]),
            continuum=np.array([example.continuum for example in examples]),
            z=np.array([example.z for example in examples]),
            kind=np.full(len(examples), "mock"),
            far=np.array([example.far for example in examples]),
            dropped=dropped,
            settings=provenance(sample.settings, {"inputs": changes}),
        )

    @classmethod
    def from_library(cls, library: ContinuumLibrary) -> Self:
        """Take a library's own spectra, to test on.

        Parameters
        ----------
        library : ContinuumLibrary
            Spectra with fitted continua, which stand as the truth.

        Returns
        -------
        TrainingSet
            Of the kind "real COS" or "simulated COS". The continuum is NaN where it was not measured.
        """
        arguments.instance(library, "library", ContinuumLibrary)
        # A pixel of the red grid lies between two points of the library's, and needs both.
        first_red = np.searchsorted(REST_WAVE, RED_EDGES[0] - STEP / 2)
        measured = library.ivar > 0
        usable = (measured & np.roll(measured, -1, axis=1))[:, first_red:]
        rows = cls(
            flux=on_red_grid(library.flux) * usable,
            ivar=on_red_grid(library.ivar) * usable,
            continuum=np.where(library.covered, library.continuum, np.nan),
            z=np.array(library.objects["z"]),
            kind=np.full(len(library), "simulated COS" if library.simulated else REAL),
            ancestors=tuple(library.ids),
            settings=provenance(library.settings),
        )
        return rows.renormalised()

    def __len__(self) -> int:
        return len(self.flux)

    def __getitem__(self, rows: Array | slice | Sequence[int] | int) -> Self:
        if isinstance(rows, int | np.integer):
            rows = [range(len(self))[rows]]
        try:
            chosen = {name: getattr(self, name)[rows] for name in BY_ROW}
        except (IndexError, TypeError) as error:
            raise arguments.wrong(rows, "rows", f"a slice, a mask or positions among {len(self):,} spectra") from error
        return replace(self, **chosen)

    def __add__(self, other: Self) -> Self:
        arguments.instance(other, "What is added to a TrainingSet", TrainingSet)
        joined: dict[str, Any] = {name: np.concatenate([getattr(self, name), getattr(other, name)]) for name in BY_ROW}
        return replace(
            self,
            **joined,
            ancestors=tuple(dict.fromkeys(self.ancestors + other.ancestors)),
            dropped=[*self.dropped, *other.dropped],
            settings=provenance(self.settings, other.settings),
        )

    @cached_property
    def checksum(self) -> int:
        """A CRC-32 of the flux alone."""
        return zlib.crc32(np.ascontiguousarray(self.flux).data)

    @property
    def kinds(self) -> list[str]:
        """Each kind of spectrum that it holds, in the order of their first rows."""
        return list(dict.fromkeys(self.kind.tolist()))

    def only(self, *kinds: str) -> Self:
        """Take the spectra of some kinds.

        Parameters
        ----------
        *kinds : str
            Any of `kinds`.

        Returns
        -------
        TrainingSet
            Those rows.
        """
        chosen = [one_of(kind, "each of the kinds", self.kinds) for kind in kinds]
        return self[np.isin(self.kind, chosen)]

    def part(self, name: Literal["training", "test", "validation"], seed: int = 0) -> Self:
        """Take a random 65%, 25% or 10% of each kind. A kind is split the same way whichever others are present.

        Parameters
        ----------
        name : {"training", "test", "validation"}
            Which of the three parts. They do not overlap.
        seed : int, default 0
            The seed of the split.

        Returns
        -------
        TrainingSet
            Those rows.
        """
        wanted = list(SPLIT).index(arguments.choice(name, "name", SPLIT))
        seed = arguments.seed(seed)
        ends = np.cumsum(list(SPLIT.values()))
        part_of = np.empty(len(self), int)
        for kind in self.kinds:
            shuffled = stream(seed, "split", kind).permutation(np.flatnonzero(self.kind == kind))
            quantiles = (np.arange(len(shuffled)) + 0.5) / len(shuffled)
            part_of[shuffled] = np.searchsorted(ends, quantiles)
        return self[part_of == wanted]

    def renormalised(self) -> Self:
        """Divide each row by its noisy flux around 1280 Å, as an observed spectrum is.

        Returns
        -------
        TrainingSet
            The same spectra, with the flux, its errors and the continuum all scaled.
        """
        good = self.ivar[:, NORMALISATION] > 0
        level = np.sum(self.flux[:, NORMALISATION] * good, axis=1) / np.maximum(good.sum(axis=1), 1)
        scale = np.maximum(level, LOWEST_LEVEL).astype(np.float32)[:, None]
        far = self.far * np.stack([1 / scale, scale**2], axis=1)
        return replace(
            self, flux=self.flux / scale, ivar=self.ivar * scale**2, continuum=self.continuum / scale, far=far
        )

    def plot(self, real: RedSides | None = None) -> Any:
        """Plot the spread of the flux, a panel for each kind.

        Parameters
        ----------
        real : RedSides, optional
            A survey's quasars, to show beside them.

        Returns
        -------
        holoviews.Layout
            The plot, which shows itself in a notebook.
        """
        from lyatoolkit.plots.training import plot_diversity

        if real is not None:
            arguments.instance(real, "real", RedSides, "made by RedSides.of(spectra)")
        return plot_diversity(self, real)

    def save(self, path: FilePath) -> None:
        """Write one FITS file, with the settings and the ancestors.

        Parameters
        ----------
        path : str or Path
            The file to write.
        """
        spectra = Table({"z": self.z, "kind": self.kind})
        parts = {"flux": self.flux, "ivar": self.ivar, "continuum": self.continuum, "far": self.far, "spectra": spectra}
        Stored("training set", parts, self.settings | {"ancestors": self.ancestors}, self.dropped).write(path)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Open what `save` wrote.

        Parameters
        ----------
        path : str or Path
            The file.

        Returns
        -------
        TrainingSet
            The set as it was saved.
        """
        stored = Stored.read(path, "training set")
        settings = dict(stored.settings)
        ancestors = tuple(settings.pop("ancestors"))
        return cls(
            flux=stored.parts["flux"],
            ivar=stored.parts["ivar"],
            continuum=stored.parts["continuum"],
            z=np.array(stored.parts["spectra"]["z"]),
            kind=np.array(stored.parts["spectra"]["kind"], str),
            far=stored.parts.get("far"),  # type: ignore[arg-type]
            ancestors=ancestors,
            dropped=stored.dropped,
            settings=settings,
        )

    def summary(self) -> list[str]:
        return [
            f"{len(self):,} training spectra{simulated_label(self.settings['simulated'])}",
            ", ".join(f"{count:,} {kind}" for kind, count in Counter(self.kind.tolist()).items()),
            f"descended from {len(self.ancestors)} quasars",
            *blinding_note(self.settings["blinding"]),
        ]


def as_training_set(data: Any, name: str, fewest: int = 1) -> TrainingSet:
    """An argument that must be a `TrainingSet`, with at least that many spectra."""
    arguments.instance(data, name, TrainingSet)
    if len(data) < fewest:
        raise LyaError(f"{name} must have {fewest} or more spectra, not {len(data)}.")
    return data


class _Example(NamedTuple):
    """One row of a training set."""

    flux: Array
    ivar: Array
    far: Array
    continuum: Array
    z: float


def _example(spectrum: Spectrum, redshift_error: float, seed: int, min_snr: float) -> _Example:
    if spectrum.truth is None:
        raise LyaError(f"{spectrum.id} has no true continuum: the spectra must come from mock_survey().")
    if min_snr > 0 and spectrum.snr(*R_BAND) < min_snr:
        raise Unusable(f"S/N below {min_snr:g}")
    shift = stream(seed, spectrum.id, "redshift error").normal(0, redshift_error / C_KMS)
    side = red_side(replace(spectrum, z=spectrum.redshift + (1 + spectrum.redshift) * shift))
    return _Example(
        flux=side.flux.astype(np.float32),
        ivar=side.ivar.astype(np.float32),
        far=side.far,
        continuum=side.relative(spectrum.truth.model).astype(np.float32),
        z=side.z,
    )


def _as_kinds(kind: Any, spectra: int) -> Array:
    if np.shape(kind) != (spectra,):
        raise arguments.wrong(kind, "kind", f"{spectra:,} names, one for each spectrum")
    return np.asarray(kind, str)
