"""A sample of forests, and the ways to get one from files or from a list."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import LYA, Array, Curve, FilePath, Id
from lyatoolkit.core.errors import Dropped, LyaError, nothing_left
from lyatoolkit.core.loader import Load
from lyatoolkit.core.merging import joint_dropped, require_separate
from lyatoolkit.core.parallel import Client
from lyatoolkit.core.provenance import provenance, tag
from lyatoolkit.core.sample import Sample, first_repeat, pick, sort_out
from lyatoolkit.core.spool import Spool, batch_by_batch, unspool
from lyatoolkit.io.files import Paths

from .forest import Forest
from .labels import UNLABELLED, joint_settings, require_alike
from .masks import Masks, as_masks
from .mean_flux import GIVEN_MEAN_FLUX, as_mean_flux
from .reading import DeltaIndex
from .remasking import ABSORBERS, masked_forest, mean_flux_change, with_mean_flux_change
from .stacks import Grid
from .survey_fit import MEAN_FLUX_STEP, SurveyFit
from .writing import export_deltas, write_deltas

MEAN_CONTINUUM_POINTS = 161
WHOLE_RANGE = 0.97  # the share of the rest range that a forest must span to enter the mean continuum


class Deltas(Sample[Forest]):
    """A sample of forests, as `extract_deltas` and `read_deltas` give it.

    `deltas[3]` is one `Forest`. A slice, a mask, a list of positions or `where` gives `Deltas` with the same labels,
    and a plain list of the forests keeps them too.

    Parameters
    ----------
    ids : sequence of int or str
        The id of each forest.
    load : callable
        Takes positions, and returns a list of those forests.
    settings : mapping
        How they were made. Its "continuum" is "fitted", "true", "supplied", "mixed", or "unknown" for another
        code's files.
    fit : SurveyFit, optional
        The survey's mean continuum or mean flux, η and σ²_LSS, if they were fitted here.
    breaks : sequence of int, optional
        The positions at which batches start; by default every 64th.
    dropped : sequence of Dropped, optional
        The spectra that gave no forest, and why.
    portable : bool, default False
        Whether `load` can go to another process.
    """

    noun = "forests"

    def __init__(
        self,
        ids: Sequence[Id],
        load: Load[Forest],
        settings: Mapping[str, Any],
        *,
        fit: SurveyFit | None = None,
        breaks: Sequence[int] | None = None,
        dropped: Sequence[Dropped] = (),
        portable: bool = False,
    ) -> None:
        notes = settings.get("notes", [])
        super().__init__(
            ids, load, UNLABELLED | dict(settings), breaks=breaks, dropped=dropped, notes=notes, portable=portable
        )
        self.fit = fit

    @property
    def side_band(self) -> bool:
        """Whether they lie redward of Lyα, where only metals absorb."""
        return self.settings["side_band"]

    def masked(self, masks: Masks | str, client: Client = None) -> "Deltas":
        """Mask deltas that are extracted already, such as another code's.

        A damped absorber's wings are divided out, unless its core was masked before. Where a continuum was fitted
        to absorption that is now masked, its level and slope are fitted again. So is a mean flux that was measured.

        Parameters
        ----------
        masks : Masks, "DESI" or "SDSS"
            What to leave out. Deltas do not name their instrument, so `Masks(lines=...)` must, for lines to be masked.
        client : distributed.Client, optional
            A dask client. By default the local cores are used.

        Returns
        -------
        Deltas
            The masked forests, with the same labels. Any with hardly a pixel left are in `dropped`.
        """
        if masks is None:
            raise arguments.wrong(masks, "masks", '"DESI", "SDSS" or a Masks, such as Masks(dlas="dlas.fits")')
        masks = as_masks(masks)
        refit = self.settings["continuum"] not in ("true", "supplied")
        had_dlas = any(line.startswith("DLAs masked") for line in self.settings["masks"])
        step = partial(masked_forest, masks=masks, refit=refit, had_dlas=had_dlas)
        forests: Spool[list[Forest]] = Spool()
        ids: list[Id] = []
        breaks, dropped, used = [], list(self.dropped), []
        for kept, left_out in self.map(partial(sort_out, step), "Masking", client):
            dropped += left_out
            if kept:
                forests.append([forest for forest, _ in kept])
                breaks.append(len(ids))
                ids += [forest.id for forest, _ in kept]
                used += [name for _, names in kept for name in names]
        if not ids:
            raise nothing_left("forest has any pixels after masking", dropped)
        fit = self.fit
        if ABSORBERS & set(used) and self._has_measured_mean_flux():
            forests, fit = self._with_mean_flux_again(forests, len(ids))
        settings = self.settings | provenance(self.settings, masks=masks.report(used))
        settings["with_dlas"] = max(settings.get("with_dlas", 0), used.count("DLAs"))
        load = partial(_load_with_settings, partial(unspool, forests, breaks), settings)
        return Deltas(ids, load, settings, fit=fit, breaks=breaks, dropped=dropped)

    def _has_measured_mean_flux(self) -> bool:
        is_supplied = self.settings["continuum"] == "supplied" and "wave_range" in self.settings
        return is_supplied and GIVEN_MEAN_FLUX not in self.settings.get("notes", [])

    def _with_mean_flux_again(
        self, masked: Spool[list[Forest]], count: int
    ) -> tuple[Spool[list[Forest]], SurveyFit | None]:
        grid = Grid(self.settings["wave_range"], MEAN_FLUX_STEP)
        change = mean_flux_change(masked, count, grid)
        forests: Spool[list[Forest]] = Spool()
        for batch in masked:
            forests.append([with_mean_flux_change(forest, change, grid) for forest in batch])
        return forests, None if self.fit is None else replace(self.fit, mean_flux=self.fit.mean_flux * change)

    def mean_continuum(self, mean_flux: Curve | float) -> tuple[Array, Array]:
        """Find the median shape of the continua that span the whole rest range.

        Parameters
        ----------
        mean_flux : callable or float
            The forest's mean transmission as a function of redshift, which is divided out.

        Returns
        -------
        rest : ndarray
            Rest wavelengths in Å.
        shape : ndarray
            The continuum there, with a geometric mean near 1.
        """
        mean_flux = as_mean_flux(mean_flux)
        if "rest_range" not in self.settings:
            raise LyaError("These deltas do not say which rest wavelengths they span: use those of extract_deltas().")
        low, high = self.settings["rest_range"]
        rest = np.linspace(low, high, MEAN_CONTINUUM_POINTS)
        shapes = []
        for forest in self:
            observed = rest * (1 + forest.z)
            if forest.continuum is not None and np.ptp(forest.wave) > WHOLE_RANGE * np.ptp(observed):
                log_continuum = np.log(forest.continuum / mean_flux(forest.wave / LYA - 1))
                shape = np.interp(observed, forest.wave, log_continuum)
                shapes.append(shape - shape.mean())
        if not shapes:
            raise LyaError("No forest spans the whole rest range.")
        return rest, np.exp(np.median(shapes, axis=0))

    def plot(self) -> Any:
        """Plot the mean δ against wavelength, which should be flat, and the curves that the fit found.

        Returns
        -------
        holoviews.Layout
            The plot, which shows itself in a notebook.
        """
        from lyatoolkit.plots.deltas import plot_deltas

        return plot_deltas(self)

    def save(self, path: FilePath) -> None:
        """Write one FITS file in picca's table layout, with the settings and what was dropped.

        Parameters
        ----------
        path : str or Path
            The file to write. It is compressed if its name ends in .gz.
        """
        write_deltas(self, path)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Open what `save` wrote. `read_deltas` does the same for many files.

        Parameters
        ----------
        path : str or Path
            The file.

        Returns
        -------
        Deltas
            The forests, which are read from the file when they are needed.
        """
        return cls._indexed(DeltaIndex.of(arguments.path(path)))

    def export(self, folder: FilePath, code: Literal["picca", "lyspeq"]) -> None:
        """Write a new folder of files for another code. The two codes mark masked pixels differently.

        Parameters
        ----------
        folder : str or Path
            A folder that is empty or does not exist yet.
        code : {"picca", "lyspeq"}
            Who will read them: picca_Pk1D and picca_cf, or lyspeq.
        """
        export_deltas(self, arguments.path(folder, "folder"), arguments.choice(code, "code", ("picca", "lyspeq")))

    def summary(self) -> list[str]:
        lines = [*super().summary(), f"continua: {self.settings['continuum']}"]
        if self.side_band:
            lines.append("a side band, redward of Lyα")
        return lines

    @classmethod
    def _indexed(cls, index: DeltaIndex) -> Self:
        return cls(index.ids, index.loader(), index.settings, breaks=index.breaks, dropped=index.dropped)


def read_deltas(paths: Paths) -> Deltas:
    """Open delta files: ours, picca's or qsonic's, in the table or the image layout.

    Each file is checked now, and read again when its forests are needed. One that has changed by then is refused.

    Parameters
    ----------
    paths : str, Path or a list of them
        Files, folders or patterns such as "Delta/delta-*.fits.gz".

    Returns
    -------
    Deltas
        The forests, with the files' blinding label. Files that cannot be read are listed in `dropped`.

    Examples
    --------
    >>> lya.extract_deltas(lya.mock_survey(20, z_range=(2.6, 3.0))).save("deltas.fits")
    >>> lya.read_deltas("deltas.fits").simulated
    True
    """
    return Deltas._indexed(DeltaIndex.of(paths))


def as_deltas(forests: Deltas | Iterable[Forest]) -> Deltas:
    """Let a list of forests serve wherever `Deltas` do, with the labels that its members carry."""
    if isinstance(forests, Deltas):
        return forests
    expected = "deltas from extract_deltas() or read_deltas(), or a list of Forest"
    if isinstance(forests, Sample):
        raise arguments.wrong(forests, "deltas", expected)
    members = arguments.one_or_many(forests, "deltas", Forest, expected)

    # Forests that were made together share one dictionary of settings.
    distinct = {(id(forest.settings), forest.side_band): forest for forest in members}.values()
    all_settings = [{**forest.settings, "side_band": forest.side_band} for forest in distinct]
    ids = [forest.id for forest in members]
    settings = joint_settings(all_settings, f"a list of {len(ids):,} forests {tag(ids)}")
    repeated = first_repeat((forest.id, forest.arm) for forest in members)
    if repeated is not None:
        raise LyaError(f"The forest {repeated[0]!r} is in deltas twice, and nothing may count twice.")
    return Deltas(ids, partial(pick, members), settings)


def merge_deltas(runs: Sequence[Deltas]) -> Deltas:
    """The forests of several runs, one run after another. Each keeps the continuum that its own run fitted."""
    require_alike([run.settings for run in runs])
    require_separate(run.ids for run in runs)
    ids: list[Id] = []
    breaks: list[int] = []
    starts = []
    for run in runs:
        starts.append(len(ids))
        breaks += [len(ids) + start for start in run.breaks]
        ids += run.ids
    loaders = [run.loader(_unchanged) for run in runs]
    return Deltas(
        ids,
        partial(_load_from_runs, loaders, starts),
        joint_settings([run.settings for run in runs]),
        breaks=breaks,
        dropped=joint_dropped(run.dropped for run in runs),
        portable=all(run.portable for run in runs),
    )


def _load_with_settings(load: Load[Forest], settings: Mapping[str, Any], positions: Sequence[int]) -> list[Forest]:
    return [replace(forest, settings=settings) for forest in load(positions)]


def _unchanged(forest: Forest) -> Forest:
    return forest


def _load_from_runs(loaders: Sequence[Load[Forest]], starts: Sequence[int], positions: Sequence[int]) -> list[Forest]:
    return batch_by_batch(lambda run, rows: loaders[run](rows), starts, positions)
