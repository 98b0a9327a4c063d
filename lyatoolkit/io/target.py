"""What every reader gives for an object: first what its file says of it, and then its pixels."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from lyatoolkit.core.constants import Array, Id
from lyatoolkit.core.file_access import FileStamp
from lyatoolkit.core.provenance import joint_blinding
from lyatoolkit.core.spectrum import Spectrum

from .products import Product
from .sketch import Sketch

Rows = tuple[tuple[int, int], ...]  # for each catalogue that lists an object: which one it is, and the row there


@dataclass(frozen=True)
class Target:
    """One object of a spectrum file, before any pixel is read."""

    id: Id
    keys: dict[str, Id] = field(default_factory=dict)  # what a catalogue may know it by
    facts: dict[str, Any] = field(default_factory=dict)  # z, ebv, and what goes into the spectrum's meta
    rows: tuple[int, ...] = (0,)  # where its exposures are, in a file of many
    named_after_file: bool = False
    other_name: str = field(default="", repr=False)  # such as its OBJECT card
    file_names: tuple[str, ...] = field(default=(), repr=False)  # its file's name, and the object's name within that
    product: Product | None = field(default=None, repr=False)

    @property
    def names(self) -> tuple[str, ...]:
        """Every name that a catalogue may know it by, the surest first. A survey's targets have keys instead."""
        own = "" if self.keys or self.named_after_file else str(self.id)
        names = (own, self.other_name, *self.file_names, "" if self.keys else str(self.id))
        return tuple(dict.fromkeys(filter(None, names)))

    def renamed(self, id: Id) -> Self:
        """A copy under another id, which still answers to a name that its header gave it."""
        former = "" if self.keys or self.named_after_file else str(self.id)
        return replace(self, id=id, named_after_file=False, other_name=former or self.other_name)

    def with_facts(self, facts: dict[str, Any]) -> Self:
        """A copy in which these facts replace its own, except that a blinding label is only ever added to."""
        joined = dict(self.facts)
        if "z" in facts:
            joined.pop("zwarn", None)  # a warning goes with the redshift that it was about
        joined |= facts
        if "blinding" in facts:
            joined["blinding"] = joint_blinding([self.facts.get("blinding"), facts["blinding"]])
        return replace(self, facts=joined)


@dataclass(frozen=True, eq=False, slots=True)
class Source:
    """Where one spectrum is, and enough about its pixels to choose between repeats and to notice a change."""

    file: FileStamp
    target: Target
    rows: Rows
    checksum: int  # of the numbers in the file
    snr: float  # of the whole spectrum
    sketch: Sketch | None  # for the kinds of file that may be joined
    shared: tuple[tuple[float, float], ...] = ()  # ranges in Å whose photons a better file of the object holds too


class Pixels(NamedTuple):
    """A target's spectrum, as yet without its id or facts, and a checksum of the numbers that it was made from.

    The spectrum itself would not do for the checksum: its last bits can depend on the machine, and on which other
    targets were read with it.
    """

    spectrum: Spectrum
    checksum: int


def checksum_of(arrays: Iterable[Array], start: int = 0) -> int:
    """A checksum of the arrays' values, whatever their byte order. It goes on from the checksum `start`."""
    checksum = start
    for values in arrays:
        little_endian = np.ascontiguousarray(values, values.dtype.newbyteorder("<"))
        checksum = zlib.crc32(little_endian.data, checksum)
    return checksum
