"""A mock survey: quasars, seen through a lognormal forest, by a DESI-like spectrograph."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from os import PathLike
from typing import Any, Literal

import numpy as np
from astropy import units as u
from astropy.table import Table

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Curve, FilePath
from lyatoolkit.core.errors import LyaError, tally
from lyatoolkit.core.parallel import Client, check_client
from lyatoolkit.core.provenance import code_fingerprint, fingerprint, provenance
from lyatoolkit.core.sample import BATCH_SIZE, Sample, Spectra, as_sample
from lyatoolkit.core.spectrum import Spectrum
from lyatoolkit.io.files import Paths

from . import desi_files
from .contaminants import MOST_TROUGHS
from .detector import HIGHEST_ETA, NoiseCurve
from .lognormal import FORESTS, PAPER, LognormalForest
from .matching import SECONDS_PER_TSNR2, nanomaggies, read_targets
from .mirror import Models
from .recipe import IDS_PER_SEED, Z_RANGE, Plan, Recipe
from .tailored import TailoredForest
from .transmission_files import TransmissionFiles

MOST_QUASARS = IDS_PER_SEED - 1
HIGHEST_SEED = 2**33 - 1  # so that every id fits in 64 bits
MAGNITUDE_RANGE = (0, 40)
MOST_MISSTATED = 0.3  # of the resolution
NO_TROUGH = -1.0  # the velocity that DESI's catalogues put in an unused place


class MockSurvey(Sample[Spectrum]):
    """Simulated spectra, as `mock_survey` gives them, with the catalogues that a perfect survey would have made.

    A slice, a mask, a list of positions or `where` gives a `MockSurvey` of that part, with that part's catalogues.

    Parameters
    ----------
    recipe : Recipe
        The arguments of `mock_survey`, from which any of the spectra can be made.
    """

    def __init__(self, recipe: Recipe) -> None:
        notes = []
        portable = True
        if isinstance(recipe.like, Models):
            notes.append(f"mirrors the {len(recipe.like):,} spectra of a sample that have a forest")
            notes += [f"not mirrored: {line}" for line in tally(recipe.like.dropped)]
            portable = recipe.like.spectra.portable
        elif recipe.like is not None:
            notes.append(f"like the {len(recipe.like):,} quasars of a catalogue that have a forest and an r-band flux")
        settings = provenance({"simulated": True, "inputs": recipe.inputs})
        super().__init__(recipe.ids, recipe, settings, notes=notes, portable=portable)
        self.recipe = recipe

    def catalog(self) -> Table:
        """List the quasars in DESI's column names. `Masks(bals=)` and `mock_survey(like=)` take the table.

        Returns
        -------
        Table
            `TARGETID`, `Z`, `FLUX_R` in nanomaggies, `TSNR2_LRG` (the exposure over 12.15 s), and for the broad
            absorption troughs their summed equivalent width `AI_CIV` and their limits `VMIN_CIV_450` and
            `VMAX_CIV_450`, all in km/s. A limit is −1 where there is no trough, or where `bal_completeness` misses
            it. A mirror of real spectra has no `FLUX_R` or `TSNR2_LRG`.
        """
        troughs = np.full((len(self), MOST_TROUGHS, 3), NO_TROUGH)
        z, r_magnitude, exposure = np.empty((3, len(self)))
        for row, plan in enumerate(self._plans()):
            troughs[row, : len(plan.listed_troughs)] = plan.listed_troughs
            z[row], r_magnitude[row], exposure[row] = plan.z, plan.r_magnitude, plan.exposure
        slowest, fastest, depth = np.moveaxis(troughs, -1, 0)

        catalog = Table()
        catalog["TARGETID"] = np.array(self.ids, np.int64)
        catalog["Z"] = z
        if not isinstance(self.recipe.like, Models):
            catalog["FLUX_R"] = nanomaggies(r_magnitude)
            catalog["TSNR2_LRG"] = exposure / SECONDS_PER_TSNR2
        # Half a sine wave has a mean of 2 / π. An unused place has no width, so it adds nothing.
        catalog["AI_CIV"] = np.sum((fastest - slowest) * np.abs(depth), axis=1) * 2 / np.pi
        catalog["VMIN_CIV_450"] = slowest
        catalog["VMAX_CIV_450"] = fastest
        return catalog

    def hcd_catalog(self) -> Table:
        """List the high-column-density systems. `Masks(dlas=)` takes the table.

        Returns
        -------
        Table
            The quasar's `TARGETID`, the absorber's redshift `Z_DLA`, and `NHI`, log₁₀ of its column density in cm⁻².
        """
        rows = []
        for plan in self._plans():
            rows += [(plan.id, z, log_column) for z, log_column in plan.hcds]
        return Table(rows=rows or None, names=("TARGETID", "Z_DLA", "NHI"), dtype=("i8", "f8", "f8"))

    def write(self, folder: FilePath, client: Client = None) -> None:
        """Write the spectra as DESI's coadds, for `read_spectra`, picca and qsonic.

        The coadds go under `healpix`, the quasars' catalogue into `zcat.fits`, and the absorbers' into `dlas.fits`.
        With `exposures=True`, a `spectra-` file lies beside each coadd.

        Parameters
        ----------
        folder : str or Path
            A folder that is empty or does not exist yet. If the writing was killed, the same call goes on with it.
        client : distributed.Client, optional
            A dask client. By default the local cores are used.
        """
        folder = arguments.path(folder, "folder").absolute()
        check_client(client)
        if isinstance(self.recipe.like, Models):
            raise LyaError(
                "A mirror of real spectra cannot be written: only mocks of our own DESI-like spectrograph can."
            )
        desi_files.require_writable(self)
        first = self[0]  # which tells apart surveys that `mapped` has changed
        key = fingerprint(self.recipe.inputs, np.asarray(self.origins), first.flux, first.ivar, code_fingerprint())
        with desi_files.unfinished(folder, key):
            desi_files.write_survey(
                self, self.catalog(), self.hcd_catalog(), folder, sky_lines=self.recipe.sky_lines, client=client
            )

    def plot(self, real: Spectra | None = None) -> Any:
        """Plot the r-band fluxes against those that were asked for, and the S/N against wavelength.

        Parameters
        ----------
        real : Sample or list of Spectrum, optional
            Observed spectra, whose S/N is drawn beside the mock's.

        Returns
        -------
        holoviews.Layout
            The plot, which shows itself in a notebook.
        """
        from lyatoolkit.plots.mocks import plot_mock_checks

        if not len(self):
            raise LyaError("This part of the survey has no spectra to plot.")
        return plot_mock_checks(self, None if real is None else as_sample(real, "real"))

    def _plans(self) -> Iterator[Plan]:
        for start in range(0, len(self), BATCH_SIZE):
            yield from self.recipe.plans(self.origins[start : start + BATCH_SIZE])


def mock_survey(
    n: int | None = None,
    seed: int = 0,
    *,
    like: FilePath | Table | Spectra | None = None,
    z_range: tuple[float, float] = Z_RANGE,
    r_magnitude: float | None = None,
    exposure: float | None = None,
    forest: Literal["paper", "DESI"] | LognormalForest | TailoredForest = "paper",
    transmissions: Paths | None = None,
    continua: Literal["lines", "real"] = "lines",
    hcds: bool | Literal["matched"] = False,
    bals: bool = False,
    bal_completeness: float = 1.0,
    sky_lines: bool = False,
    metals: bool = False,
    metal_systems: bool = False,
    eta: float | Curve | Mapping[float, float] = 1.0,
    resolution_error: float = 0.0,
    cosmic_rays: bool = False,
    exposures: bool = False,
    forest_only: bool = False,
) -> MockSurvey:
    """Simulate quasar spectra, DESI's or like your own, each of which keeps its `truth`.

    Switching an effect on leaves every other random draw alone, so two surveys with one seed differ only by it.

    Parameters
    ----------
    n : int, optional
        The number of quasars. With `like` or `transmissions` it may be left out. It is then the most to take, except
        that spectra are mirrored over again until there are so many.
    seed : int, default 0
        The seed of every random draw.
    like : path, Table, Sample or list of Spectrum, optional
        A catalogue whose quasars at redshifts from 2 to 6 to imitate: their `Z`, their `FLUX_R` in nanomaggies or
        `R_MAG`, and where it has them their `TARGETID`, and `TSNR2_LRG` or `EXPTIME` in s. Or spectra from any
        instrument, whose redshifts, brightness, pixels, noise, masks and resolution to mirror. By default quasars are
        drawn from DESI's counts.
    z_range : (float, float), default (2.1, 4.6)
        The redshifts between which quasars are drawn. Those of `like` bring their own.
    r_magnitude : float or Quantity, optional
        One AB magnitude in the r band for all the quasars.
    exposure : float or Quantity, optional
        One exposure time in s for all. By default it is that of `like`, or else one to four passes of 1,000 s.
    forest : {"paper", "DESI"}, LognormalForest or TailoredForest, default "paper"
        The lognormal forest of Karaçaylı et al. (2020), one that is fitted to DESI's mean flux and P1D, or your own.
    transmissions : path or list of paths, optional
        Transmission files in CoLoRe's layout, whose quasars and forests to take in place of `forest`.
    continua : {"lines", "real"}, default "lines"
        A power law with emission lines, or draws from the family of real continua that LyCAN learnt from.
    hcds : bool or "matched", default False
        Whether to add high-column-density absorbers, with log₁₀ N from 19.5 to 22.5. True places them at random, and
        "matched" at the forest's densest peaks, or where a transmission file lists them.
    bals : bool, default False
        Whether to give 16% of the quasars broad absorption troughs.
    bal_completeness : float, default 1.0
        The share of those quasars that `catalog()` lists, and that are flagged.
    sky_lines : bool, default False
        Whether to add the noise of the sky's emission lines.
    metals : bool, default False
        Whether the forest's clouds also absorb in silicon's lines.
    metal_systems : bool, default False
        Whether to add doublets of C IV, Si IV and Mg II, which give the side bands about the power that DESI measures.
    eta : float, callable or dict, default 1.0
        The noise's true variance over the one that `ivar` claims: one number, a function of the wavelength in Å, or
        values at a few wavelengths, such as {3600: 1.3, 4200: 1.0}.
    resolution_error : float, default 0.0
        The share, from −0.3 to 0.3, by which the line-spread function is wider than `resolution` claims.
    cosmic_rays : bool, default False
        Whether 0.4% of the pixels are masked for cosmic rays, and a few faint hits are left in.
    exposures : bool, default False
        Whether each spectrum also has two exposures as its `halves`, for the cross-exposure power.
    forest_only : bool, default False
        Whether to end each spectrum at rest 1225 Å, which is quicker where only the forest is wanted.

    Returns
    -------
    MockSurvey
        Spectra in 1e-17 erg/s/cm²/Å on 0.8 Å pixels from 3600 to 9824 Å, unless they mirror others. They are made as
        they are needed.

    Examples
    --------
    >>> spectra = lya.mock_survey(100, seed=1, hcds=True)
    >>> spectra[0].truth.continuum.shape
    (7781,)
    >>> len(spectra[:10].catalog())
    10
    >>> spectra.settings["inputs"]
    ['mock_survey(100, seed=1, hcds=True)']
    """
    if n is None and like is None and transmissions is None:
        raise arguments.wrong(n, "n", "the number of quasars")
    if not isinstance(forest, LognormalForest | TailoredForest):
        forest = FORESTS[arguments.choice(forest, "forest", FORESTS)]
    recipe = Recipe(
        n=MOST_QUASARS if n is None else arguments.whole_number(n, "n", 1, MOST_QUASARS),
        seed=arguments.whole_number(seed, "seed", 0, HIGHEST_SEED),
        z_range=as_z_range(z_range),
        r_magnitude=None if r_magnitude is None else _as_magnitude(r_magnitude),
        exposure=None if exposure is None else arguments.positive(exposure, "exposure", unit="s"),
        forest=forest,
        continua=arguments.choice(continua, "continua", ("lines", "real")),
        hcds=arguments.choice(hcds, "hcds", ("matched",)) if isinstance(hcds, str) else arguments.flag(hcds, "hcds"),
        bals=arguments.flag(bals, "bals"),
        bal_completeness=arguments.number(bal_completeness, "bal_completeness", 0, 1),
        sky_lines=arguments.flag(sky_lines, "sky_lines"),
        metals=arguments.flag(metals, "metals"),
        metal_systems=arguments.flag(metal_systems, "metal_systems"),
        eta=_as_eta(eta),
        resolution_error=arguments.number(resolution_error, "resolution_error", -MOST_MISSTATED, MOST_MISSTATED),
        cosmic_rays=arguments.flag(cosmic_rays, "cosmic_rays"),
        exposures=arguments.flag(exposures, "exposures"),
        forest_only=arguments.flag(forest_only, "forest_only"),
    )
    if transmissions is not None:
        if like is not None or forest != PAPER:
            raise LyaError("transmissions bring their own quasars and forests: leave out like and forest.")
        files = TransmissionFiles.of(transmissions)
        recipe = replace(recipe, n=min(recipe.n, len(files.ids)), forest=files)
    elif isinstance(like, str | PathLike | Table):
        targets = read_targets(like)
        recipe = replace(recipe, n=min(recipe.n, len(targets)), like=targets)
    elif like is not None:
        given = {
            "r_magnitude": r_magnitude is not None,
            "exposure": exposure is not None,
            "sky_lines": recipe.sky_lines,
            "z_range": recipe.z_range != Z_RANGE,
        }
        if any(given.values()):
            names = ", ".join(name for name, is_given in given.items() if is_given)
            raise LyaError(f"The spectra of like set the redshifts, brightness and noise: leave out {names}.")
        models = Models.of(as_sample(like, "like"))
        recipe = replace(recipe, n=len(models) if n is None else recipe.n, like=models)
    return MockSurvey(recipe)


def _as_eta(eta: Any) -> float | NoiseCurve:
    if callable(eta) or isinstance(eta, Mapping):
        return NoiseCurve.of(eta)
    return arguments.number(eta, "eta", 0, HIGHEST_ETA)


def as_z_range(value: Any) -> tuple[float, float]:
    """The argument `z_range`: two redshifts between which DESI's counts are known. They may be equal."""
    return arguments.interval(value, "z_range", low=Z_RANGE[0], high=Z_RANGE[1], strict=False)


def _as_magnitude(value: Any) -> float:
    unit = "mag(AB)" if isinstance(value, u.Magnitude) else "mag"
    return arguments.number(value, "r_magnitude", low=MAGNITUDE_RANGE[0], high=MAGNITUDE_RANGE[1], unit=unit)
