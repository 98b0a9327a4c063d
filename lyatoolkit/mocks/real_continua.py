"""The real continua that LyCAN learns from, each source as a Gaussian in ln continuum over rest 1040–2000 Å.

A covariance is kept as modes: rows that, times unit normal numbers and summed, have that covariance.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from lyatoolkit import published
from lyatoolkit.continuum.restframe import REST_WAVE, WIDE_WAVE
from lyatoolkit.core.constants import Array
from lyatoolkit.cos.library import ContinuumLibrary
from lyatoolkit.cos.nmf import filled_continua, library_nmf

LOG_WAVE = np.log(WIDE_WAVE / 1280)
AROUND_1280 = np.abs(WIDE_WAVE - 1280) < 5
NMF_COMPONENTS = 6  # of the fit that fills in a COS continuum's missing red end
LOWEST_CONTINUUM = 0.3  # of the 1280 Å level, so that the logarithm has no deep dips
OFF_LINES = (WIDE_WAVE < 1190) | ((WIDE_WAVE > 1250) & (WIDE_WAVE < 1500))
USUAL_SLOPE = -1.5  # of ln flux against ln wavelength

# A source that ends early is carried on by what longer ones show. These say how loosely.
GUIDE_FROM = 1225  # Å
GUIDE_TILT = 1.0
GUIDE_NOISE = 0.1
JOIN_LENGTH = 30  # Å, over which a step at the join dies away


class Source(NamedTuple):
    """The mean of ln continuum on `WIDE_WAVE`, and the modes of its scatter."""

    mean: Array
    modes: Array

    @classmethod
    def of(cls, logs: Array) -> Self:
        """From the ln continuum of some quasars, a row each. Odd ones count less, as under a Student's t."""
        off_lines = logs[:, OFF_LINES[: logs.shape[1]]]
        oddness = np.mean((off_lines - np.median(off_lines, axis=0)) ** 2, axis=1)
        weights = 1 / (1 + oddness / np.median(oddness))
        mean = np.average(logs, axis=0, weights=weights)
        return cls(mean, (logs - mean) * np.sqrt(weights / (weights.sum() - weights.mean()))[:, None])


@dataclass(frozen=True, eq=False)
class RealContinua:
    """Everything that is known of real continua. `cos` and `sdss` have a row of ln continuum for each quasar."""

    cos: Array
    cos_covered: Array  # which part of each was measured
    sdss: Array  # fitted by Pâris et al. (2011)
    sdss_components: Source | None  # theirs too; None once any of those quasars is left out
    hst_components: Source  # Suzuki et al. (2005)
    eboss_components: Source  # Ho, Bird and Garnett (2021)

    @classmethod
    def gather(cls, library: ContinuumLibrary, without_sdss: Collection[int] = ()) -> Self:
        """From a COS library and the published tables, less the SDSS continua at those positions."""
        sdss = np.delete(sdss_continua(), list(without_sdss), axis=0)
        components = None if len(without_sdss) else _published("sdss_components")
        guide = components or Source.of(sdss)

        quasars = library.without([id for id, row in zip(library.ids, library.objects, strict=True) if row["bl_lac"]])
        continua = filled_continua(quasars, library_nmf(quasars, NMF_COMPONENTS))
        hst = _completed(_published("hst_components"), guide)
        # The NMF's red ends follow the forest too, which would tie the two sides together. So they are made again.
        logs = np.log(np.maximum(continua, LOWEST_CONTINUUM))
        nearby = blend([(0.5, hst), (0.5, _completed(Source.of(logs), guide))])
        ends = [np.flatnonzero(covered)[-1] + 1 for covered in quasars.covered]
        offsets = [_carried_on(row[:end] - nearby.mean[:end], nearby) for row, end in zip(logs, ends, strict=True)]
        cos = nearby.mean + np.array(offsets)
        # Only HST's quasars show the strong C IV that goes with the strong Lyα of faint eBOSS quasars.
        eboss = _completed(_published("eboss_components"), blend([(0.5, guide), (0.25, hst), (0.25, Source.of(cos))]))
        covered = np.pad(quasars.covered, [(0, 0), (0, len(WIDE_WAVE) - len(REST_WAVE))])
        return cls(cos, covered, sdss, components, hst, eboss)


def sdss_continua() -> Array:
    """ln continuum of each of the 26 quasars of Pâris et al. (2011), with a power law over their last 30 Å."""
    table = published.table("sdss_continua")
    logs = np.log([np.interp(WIDE_WAVE, table["wave"], table[name]) for name in table.colnames[1:]])
    return logs + USUAL_SLOPE * np.log(np.maximum(WIDE_WAVE / table["wave"][-1], 1))


def blend(parts: Iterable[tuple[float, Source]]) -> Source:
    """One Gaussian for several, whose shares add up to 1. The differences of their means add to its scatter."""
    parts = list(parts)
    mean = np.sum([share * source.mean for share, source in parts], axis=0)
    modes = [np.sqrt(share) * source.modes for share, source in parts]
    modes += [np.sqrt(share) * (source.mean - mean) for share, source in parts]
    return Source(mean, np.vstack(modes))


def _published(name: str) -> Source:
    """A table of a mean flux and its components, on as much of `WIDE_WAVE` as it reaches."""
    table = published.table(name)
    wave = WIDE_WAVE[table["wave"][-1] >= WIDE_WAVE]
    mean, *components = (np.interp(wave, table["wave"], table[column]) for column in table.colnames[1:])
    relative = np.array(components) / mean
    modes = np.sign(relative) * np.log1p(np.abs(relative))  # a component can exceed the mean at the peak of Lyα
    return Source(_relative(np.log(mean)), _relative(modes))


def _completed(source: Source, guide: Source) -> Source:
    known = len(source.mean)
    return Source(guide.mean + _carried_on(source.mean - guide.mean[:known], guide), _carried_on(source.modes, guide))


def _carried_on(offsets: Array, guide: Source) -> Array:
    """Offsets in ln continuum that end early, with the rest that the `guide` makes most likely."""
    known = offsets.shape[-1]
    seen = np.flatnonzero(WIDE_WAVE[:known] > GUIDE_FROM)
    modes = np.vstack([guide.modes, GUIDE_TILT * LOG_WAVE, np.ones(len(WIDE_WAVE))])
    precision = modes[:, seen] @ modes[:, seen].T + GUIDE_NOISE**2 * np.eye(len(modes))
    fitted = offsets[..., seen] @ np.linalg.solve(precision, modes[:, seen]).T @ modes

    step = offsets[..., -1:] - fitted[..., known - 1 : known]
    rest = fitted[..., known:] + step * np.exp((WIDE_WAVE[known - 1] - WIDE_WAVE[known:]) / JOIN_LENGTH)
    return np.concatenate([offsets, rest], axis=-1)


def _relative(logs: Array) -> Array:
    """With 0 at 1280 Å."""
    return logs - logs[..., AROUND_1280[: logs.shape[-1]]].mean(axis=-1, keepdims=True)
