"""How a sample gets its members: in two stages, so that a worker is sent only its own share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, Self, TypeVar

T = TypeVar("T")
U = TypeVar("U")
Load = Callable[[Sequence[int]], list[T]]


@dataclass(frozen=True)
class Loader(Generic[T]):
    """Call it with positions for those members.

    `look_up` runs in this process, and gives what is needed for just those members, such as their places in files.
    `read` makes the members from that, and may run in a worker. Where it is `list`, there is nothing left to do.
    `read_less` is as `read`, but first takes the rest wavelength in Å beyond which no resolution is needed.
    """

    look_up: Callable[[Sequence[int]], Any]
    read: Callable[[Any], list[T]] = list
    read_less: Callable[[float, Any], list[T]] | None = None

    @classmethod
    def of(cls, load: Load[T], portable: bool) -> "Loader[T]":
        """From a function of positions, which goes to the workers whole if it is `portable`."""
        if isinstance(load, Loader):
            return load
        return cls(list, load) if portable else cls(load)

    def __call__(self, positions: Sequence[int]) -> list[T]:
        return self.read(self.look_up(positions))

    def part(self, chosen: Sequence[int]) -> Self:
        """The loader of only the members at the `chosen` positions."""
        return replace(self, look_up=partial(_look_up_part, self.look_up, chosen))

    def changed(self, change: Callable[[T], U]) -> "Loader[U]":
        """The loader of each member's `change`, which may need anything of it."""
        if self.read is list:
            return Loader(partial(_each_changed, change, self.look_up))
        return Loader(self.look_up, partial(_each_changed, change, self.read))

    def resolved_up_to(self, rest_wave: float) -> Self:
        """A loader that may leave out the resolution beyond that wavelength."""
        return self if self.read_less is None else replace(self, read=partial(self.read_less, rest_wave))


def _look_up_part(look_up: Callable[[Sequence[int]], Any], chosen: Sequence[int], positions: Sequence[int]) -> Any:
    return look_up([chosen[position] for position in positions])


def _each_changed(change: Callable[[T], U], get: Callable[[Any], list[T]], wanted: Any) -> list[U]:
    return [change(member) for member in get(wanted)]
