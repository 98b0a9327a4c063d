"""A collection that has a length and can be iterated again and again, but holds one batch at a time."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property, partial
from itertools import pairwise
from operator import methodcaller
from typing import Any, Generic, Protocol, Self, TypeVar, overload

import numpy as np

from . import arguments
from .constants import Array, Id
from .display import Summarised, blinding_note, progress, simulated_label
from .drops import Drops
from .errors import Dropped, LyaError, NoSuchPosition, Unusable
from .foreign import as_spectra
from .loader import Load, Loader
from .parallel import Client, spread
from .provenance import provenance, tag
from .spectrum import Spectrum
from .spool import Spool, unspool

BATCH_SIZE = 64
OBSERVATION = re.compile(r"(?:spec-)?(\d+)[-–_, ]+(\d+)[-–_, ]+(\d+)(?:\.fits)?")


class _Identified(Protocol):
    @property
    def id(self) -> Id: ...


T = TypeVar("T", bound=_Identified)
U = TypeVar("U")


class Sample(Summarised, Generic[T]):
    """Spectra or forests that are read or made a batch at a time, so that a survey need not fit in memory.

    `sample[3]` is one member. A slice, a boolean mask or a list of positions gives a smaller sample with the same
    labels, and so does `where`. Readers and mocks make samples; a plain list serves wherever one is asked for.

    Parameters
    ----------
    ids : sequence of int or str
        The id of each member.
    load : callable
        Takes positions, and returns a list of those members.
    settings : mapping, optional
        The labels (`simulated`, `blinding`) and the `inputs`, which results inherit.
    breaks : sequence of int, optional
        The positions at which batches start; by default every 64th.
    dropped : sequence of Dropped, optional
        What was left out in making the sample.
    notes : sequence of str, optional
        Lines for the summary.
    portable : bool, default False
        Whether `load` can go to another process, which then reads or makes its own batches.

    Attributes
    ----------
    origins : sequence of int
        For a part of a sample, the position of each member in the whole.

    Examples
    --------
    >>> spectra = lya.mock_survey(20)
    >>> len(spectra[::2])
    10
    >>> spectra.where(lambda spectrum: spectrum.z > 2.4).simulated
    True
    """

    noun = "spectra"

    def __init__(
        self,
        ids: Sequence[Id],
        load: Load[T],
        settings: Mapping[str, Any] | None = None,
        *,
        breaks: Sequence[int] | None = None,
        dropped: Sequence[Dropped] = (),
        notes: Sequence[str] = (),
        portable: bool = False,
    ) -> None:
        self.ids = ids
        self.settings = provenance() | dict(settings or {})
        self.dropped = dropped if isinstance(dropped, Drops) else list(dropped)
        self.notes = list(notes)
        self.origins: Sequence[int] = range(len(ids))
        self._observations: Mapping[str, Id] = {}  # SDSS's plate-MJD-fibre, by which people look for a spectrum
        self._load = Loader.of(load, portable)
        self.breaks = range(0, len(ids), BATCH_SIZE) if breaks is None else breaks

    @property
    def portable(self) -> bool:
        """Whether other processes can read or make its batches themselves."""
        return self._load.read is not list

    @property
    def simulated(self) -> bool:
        """Whether any member is simulated."""
        return self.settings["simulated"]

    @property
    def blinding(self) -> str | None:
        """The label that the survey gave its blinded data, or None. Setting it labels every member too."""
        return self.settings["blinding"]

    @blinding.setter
    def blinding(self, label: str | None) -> None:
        label = None if label is None else arguments.text(label, "blinding")
        self.settings = self.settings | {"blinding": label}
        self._load = self.loader(methodcaller("_with_blinding", label))

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[T]:
        for positions in self._batches():
            yield from self._load(positions)

    @overload
    def __getitem__(self, selection: int) -> T: ...
    @overload
    def __getitem__(self, selection: slice | Sequence[int] | Array) -> Self: ...
    def __getitem__(self, selection: Any) -> T | Self:
        if isinstance(selection, int | np.integer):
            if not -len(self) <= selection < len(self):
                raise NoSuchPosition(f"{len(self):,} {self.noun} have no position {selection}. For an id, use find().")
            return self._load([int(selection) % len(self)])[0]
        return self._part(selected_positions(selection, len(self)))

    def where(self, condition: Callable[[T], bool]) -> Self:
        """Take the members that meet a condition. Each is read once to test it.

        Parameters
        ----------
        condition : callable
            Takes one member, and returns whether to keep it.

        Returns
        -------
        Sample
            Those members, in the same order and with the same labels.
        """
        arguments.function(condition, "condition", f"one of the {self.noun}")
        keep = []
        for batch in self.batches("Selecting"):
            keep += [arguments.flag(condition(member), "the value of condition") for member in batch]
        return self[np.array(keep, bool)]

    def find(self, id: Id) -> T:
        """Look a member up by its id. Square brackets count positions instead.

        Parameters
        ----------
        id : int or str
            One of `ids`.

        Returns
        -------
        Spectrum or Forest
            That member.
        """
        return self[self._position_of(id)]

    def _position_of(self, id: Id) -> int:
        id = arguments.object_id(id)
        if id not in self._positions and (typed := OBSERVATION.fullmatch(str(id).strip())):
            id = self._observations.get(plate_key(*map(int, typed.groups())), id)
        if id not in self._positions and isinstance(id, str) and id.isdecimal() and int(id) in self._positions:
            id = int(id)  # as it was typed, or copied from a view
        if id not in self._positions:
            raise LyaError(f"The id {id!r} is not among these {self.noun}.")
        return self._positions[id]

    def batches(self, label: str) -> Iterator[list[T]]:
        """Go through the sample a batch at a time, in this process.

        Parameters
        ----------
        label : str
            The name of the progress bar.

        Returns
        -------
        iterator of list
            The members of each batch.
        """
        return map(self._load, progress(self._batches(), label))

    def map(
        self,
        step: Callable[..., U],
        label: str,
        client: Client = None,
        *,
        beside: Callable[[Sequence[Id]], Any] | None = None,
    ) -> Iterator[U]:
        """Run a step on every batch, in parallel.

        Parameters
        ----------
        step : callable
            Takes a list of members.
        label : str
            The name of the progress bar.
        client : distributed.Client, optional
            A dask client. By default the local cores are used.
        beside : callable, optional
            Takes a batch's ids, and returns what `step` gets as a second argument, such as that batch's continua.

        Returns
        -------
        iterator
            What `step` returned for each batch, in order.
        """

        def task(positions: range) -> tuple[Any, list[Any]]:
            extras = [] if beside is None else [beside(pick(self.ids, positions))]
            return self._load.look_up(positions), extras

        batches = self._batches()
        return spread(partial(_run_task, step, self._load.read), map(task, batches), len(batches), label, client)

    def rebatched(self, breaks: Sequence[int]) -> Self:
        """Cut the same sample into other batches.

        Parameters
        ----------
        breaks : sequence of int
            The positions at which batches start, from 0.

        Returns
        -------
        Sample
            The same members.
        """
        same = copy(self)
        same.breaks = breaks
        return same

    def mapped(self, change: Callable[[T], T]) -> Self:
        """Change each member as it is loaded.

        Parameters
        ----------
        change : callable
            Takes a member, and returns the one to use in its place, with the same id.

        Returns
        -------
        Sample
            The changed members, with the same labels.
        """
        changed = copy(self)
        changed._load = self.loader(arguments.function(change, "change", f"one of the {self.noun}"))
        return changed

    def loader(self, change: Callable[[T], U]) -> Loader[U]:
        """Give the `load` of another kind of sample that is made from this one, member by member.

        Parameters
        ----------
        change : callable
            Takes a member of this sample, and returns one of the other.

        Returns
        -------
        callable
            Takes positions, and returns the changed members.
        """
        return self._load.changed(change)

    def spooled(self, client: Client = None) -> Self:
        """Make the sample once and keep it in scratch space, for a step that passes over it again and again.

        Parameters
        ----------
        client : distributed.Client, optional
            A dask client. By default the local cores are used.

        Returns
        -------
        Sample
            The same members.
        """
        spool: Spool[list[T]] = Spool(self.map(list, "Making the sample", client))
        kept = copy(self)
        kept._load = Loader(partial(unspool, spool, self.breaks))
        return kept

    def summary(self) -> list[str]:
        title = f"{len(self):,} {self.noun}{simulated_label(self.simulated)}"
        return [title, *self.notes, *blinding_note(self.blinding)]

    def _resolved_up_to(self, rest_wave: float) -> Self:
        """The same sample for a step that needs no resolution beyond that wavelength. It is most of a DESI file."""
        lean = copy(self)
        lean._load = self._load.resolved_up_to(rest_wave)
        return lean

    def _batches(self) -> list[range]:
        return [range(start, stop) for start, stop in pairwise([*self.breaks, len(self)])]

    def _part(self, positions: Sequence[int]) -> Self:
        part = copy(self)
        vars(part).pop("_positions", None)
        part.ids = pick(self.ids, positions)
        part.origins = pick(self.origins, positions)
        part._load = self._load.part(positions)
        part.breaks = range(0, len(positions), BATCH_SIZE)
        description = f"{len(part):,} of those {len(self):,} {self.noun} {tag(np.asarray(positions))}"
        part.settings = self.settings | {"inputs": [*self.settings["inputs"], description]}
        return part

    @cached_property
    def _positions(self) -> dict[Id, int]:
        return {id: position for position, id in enumerate(self.ids)}


Spectra = Sample[Spectrum] | Iterable[Spectrum] | Spectrum


def as_sample(spectra: Spectra, name: str = "spectra") -> Sample[Spectrum]:
    """Let a list of spectra, or a single one, serve wherever a sample does. `name` is the argument's, for errors."""
    expected = "spectra from read_spectra() or mock_survey(), or a list of Spectrum"
    if isinstance(spectra, Sample):
        if spectra.noun != Sample.noun:
            raise arguments.wrong(spectra, name, expected)
        return spectra

    members = as_spectra(spectra, name, expected)
    ids = [member.id for member in members]
    repeated = first_repeat(ids)
    if repeated is not None:
        raise LyaError(f"Two spectra have the id {repeated!r}. Give each its own, or coadd() them.")
    listed = {"inputs": [f"a list of {len(ids):,} spectra {tag(ids)}"]}
    settings = provenance(*(member.labels for member in members), listed)
    sample = Sample(ids, partial(pick, members), settings)
    sample._observations = {one.meta["plate_mjd_fibre"]: one.id for one in members if "plate_mjd_fibre" in one.meta}
    return sample


def plate_key(plate: int, mjd: int, fibre: int) -> str:
    """SDSS's name for one observation, such as 4000-55000-0001."""
    return f"{plate}-{mjd}-{fibre:04}"


def selected_positions(selection: Any, size: int, name: str = "the selection") -> Sequence[int]:
    """The positions that a slice, a boolean mask or a list of positions picks out of `size` members."""
    if isinstance(selection, slice):
        try:
            return range(size)[selection]
        except (TypeError, ValueError) as error:
            raise LyaError(
                f"A slice as {name} counts positions, so it takes whole numbers, not {selection}."
            ) from error

    chosen = np.asarray(np.ma.filled(selection, False) if np.ma.isMaskedArray(selection) else selection)
    if chosen.ndim != 1 or (chosen.size and chosen.dtype.kind not in "biu"):
        raise arguments.wrong(selection, name, "a slice, a mask or a list of positions (not of ids)")
    if chosen.dtype == bool:
        if len(chosen) != size:
            raise LyaError(f"A mask as {name} needs {size:,} entries, not {len(chosen):,}.")
        return np.flatnonzero(chosen).tolist()
    if np.any((chosen < -size) | (chosen >= size)):
        raise arguments.wrong(selection, name, f"positions from 0 to {size - 1:,} (not ids)")
    positions = [int(position) % size for position in chosen]
    repeated = first_repeat(positions)
    if repeated is not None:
        raise LyaError(f"Position {repeated} is in {name} twice, and nothing may count twice.")
    return positions


def first_repeat(values: Iterable[U]) -> U | None:
    """The first value that has come before, or None if all differ."""
    seen = set()
    for value in values:
        if value in seen:
            return value
        seen.add(value)
    return None


def pick(members: Sequence[U], positions: Sequence[int]) -> list[U]:
    """The members at those positions."""
    return [members[position] for position in positions]


def sort_out(step: Callable[[T], U], members: Iterable[T]) -> tuple[list[U], list[Dropped]]:
    """The results of `step` on the members that it can use, and the others as dropped: kept + dropped = given."""
    kept, dropped = [], []
    for member in members:
        try:
            kept.append(step(member))
        except Unusable as refusal:
            dropped.append(Dropped(member.id, str(refusal)))
    return kept, dropped


def _run_task(step: Callable[..., U], read: Callable[[Any], list[Any]], task: tuple[Any, list[Any]]) -> U:
    """In a worker: `step` on the members of its share."""
    share, extras = task
    return step(read(share), *extras)
