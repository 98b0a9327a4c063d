"""The red sides of many spectra, a row each."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Self

import numpy as np

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array, FilePath, Settings
from lyatoolkit.core.cuts import require_clean_quasar
from lyatoolkit.core.display import Summarised, blinding_note, simulated_label
from lyatoolkit.core.errors import Dropped, Unusable, nothing_left
from lyatoolkit.core.provenance import provenance
from lyatoolkit.core.sample import Spectra, as_sample, sort_out
from lyatoolkit.core.spectrum import R_BAND, Spectrum
from lyatoolkit.core.storage import Stored

from .restframe import RedSide, red_side

MIN_COVERAGE = 0.8  # the share of the red side that must be measured


@dataclass(frozen=True, eq=False, repr=False)
class RedSides(Summarised):
    """Survey quasars redward of Lyα, as `RedSides.of` gives them.

    They are the outlier search's reference, and a source of realistic noise for synthetic spectra.

    Parameters
    ----------
    flux : ndarray
        A row for each quasar, in 480 bins of 0.8 Å over rest 1216–1600 Å: dereddened, and 1 around 1280 Å.
    ivar : ndarray
        The inverse variance of `flux`, with 0 where nothing was measured.
    z : ndarray
        Each quasar's redshift.
    simulated : bool, default False
        Whether any of them is simulated.
    dropped : sequence of Dropped, optional
        The spectra that were left out, and why.
    settings : dict, optional
        The labels and inputs of the spectra.
    far : ndarray, optional
        For each quasar two rows, the same flux and its inverse variance, in 100 bins over rest 1600–2000 Å.
    """

    flux: Array
    ivar: Array
    z: Array
    simulated: bool = False
    dropped: Sequence[Dropped] = ()
    settings: Settings = field(default_factory=dict)
    far: Array | None = None

    def __post_init__(self) -> None:
        simulated = bool(self.simulated or self.settings.get("simulated"))
        object.__setattr__(self, "simulated", simulated)
        object.__setattr__(self, "settings", provenance() | self.settings | {"simulated": simulated})

    @classmethod
    def of(cls, spectra: Spectra, min_snr: float = 0.0) -> Self:
        """Take the red sides of the quasars that are not flagged and cover 80% of rest 1216–1600 Å.

        Parameters
        ----------
        spectra : Sample or list of Spectrum
            Quasars with redshifts.
        min_snr : float, default 0.0
            The least median S/N of a pixel in the r band, observed 5600–7100 Å.

        Returns
        -------
        RedSides
            A row for each quasar that passed. The others are in `dropped`.
        """
        sample = as_sample(spectra)
        min_snr = arguments.number(min_snr, "min_snr")
        members = chain.from_iterable(sample._resolved_up_to(0).batches("Red sides"))
        sides, dropped = sort_out(partial(_usable_red_side, min_snr=min_snr), members)
        if not sides:
            raise nothing_left("spectrum has a usable red side", dropped)
        return cls(
            flux=np.array([side.flux for side in sides]),
            ivar=np.array([side.ivar for side in sides]),
            z=np.array([side.z for side in sides]),
            far=np.array([side.far for side in sides]),
            dropped=dropped,
            settings=provenance(sample.settings) | {"min_snr": min_snr},
        )

    def __len__(self) -> int:
        return len(self.flux)

    def across_redshift(self, count: int) -> Self:
        """Pick examples from the half with the higher S/N, from the lowest redshift to the highest.

        Parameters
        ----------
        count : int
            How many to pick. If that half has fewer, some come twice.

        Returns
        -------
        RedSides
            Those rows, with the same labels.
        """
        count = arguments.whole_number(count, "count", low=1)
        by_snr = np.argsort(np.median(self.ivar, axis=1))
        better_half = by_snr[len(self) // 2 :]
        by_redshift = better_half[np.argsort(self.z[better_half])]
        rows = by_redshift[np.linspace(0, len(by_redshift) - 1, count).astype(int)]

        inputs = [*self.settings["inputs"], f"{count:,} of those {len(self):,} red sides, across redshift"]
        settings = self.settings | {"inputs": inputs}
        far = None if self.far is None else self.far[rows]
        return replace(self, flux=self.flux[rows], ivar=self.ivar[rows], z=self.z[rows], far=far, settings=settings)

    def save(self, path: FilePath) -> None:
        """Write one FITS file, with the settings.

        Parameters
        ----------
        path : str or Path
            The file to write.
        """
        parts = {"flux": self.flux, "ivar": self.ivar, "z": self.z} | ({} if self.far is None else {"far": self.far})
        Stored("red sides", parts, self.settings, self.dropped).write(path)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Open what `save` wrote.

        Parameters
        ----------
        path : str or Path
            The file.

        Returns
        -------
        RedSides
            The red sides as they were saved.
        """
        stored = Stored.read(path, "red sides")
        return cls(**stored.parts, dropped=stored.dropped, settings=stored.settings)

    def summary(self) -> list[str]:
        title = f"{len(self):,} red sides{simulated_label(self.simulated)}"
        return [title, *blinding_note(self.settings["blinding"])]


def _usable_red_side(spectrum: Spectrum, min_snr: float) -> RedSide:
    """A spectrum's red side if it passes the cuts, in single precision so that a survey's fit in memory."""
    require_clean_quasar(spectrum)
    side = red_side(spectrum)
    if spectrum.snr(*R_BAND) < min_snr:
        raise Unusable(f"S/N below {min_snr:g}")
    if np.mean(side.ivar > 0) < MIN_COVERAGE:
        raise Unusable(f"under {MIN_COVERAGE:.0%} of rest 1216–1600 Å is measured")
    return replace(side, flux=side.flux.astype(np.float32), ivar=side.ivar.astype(np.float32))
