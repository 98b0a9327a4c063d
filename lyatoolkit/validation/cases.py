"""What can be validated: the cases, the estimators, and the sizes of a realisation."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import Any, Literal

import numpy as np

from lyatoolkit.core import arguments
from lyatoolkit.core.errors import LyaError
from lyatoolkit.mocks.recipe import Z_RANGE
from lyatoolkit.mocks.survey import HIGHEST_SEED, MOST_QUASARS, as_z_range
from lyatoolkit.p1d.estimators import FFT, OPTIMAL, estimator_name

from .ks import MOST_REALISATIONS

Continuum = Literal["true", "fitted", "LyCAN", "bare", "whole"]

PLAIN_FFT = "FFT without the window"
ESTIMATORS = (OPTIMAL, FFT, PLAIN_FFT)
CONTINUA: tuple[Continuum, ...] = ("true", "fitted", "LyCAN")
MASKS = ("lines", "dla", "bal")
LOWEST_Z = 2.0  # the first redshift that the estimators measure at


@dataclass(frozen=True)
class Case:
    """One way of making mocks and extracting their deltas, for a `Validation`.

    Parameters
    ----------
    continuum : {"true", "fitted", "LyCAN", "bare", "whole"}, default "true"
        The mocks' own continua, those fitted over the sample, or LyCAN's. "bare" is the transmission itself, with no
        quasar, noise or spectrograph, and so with no masks or contaminants. "whole" is `measure_p1d` with its
        defaults, on mocks that have every trouble; it makes its own masks and bins.
    masks : str or sequence of str, default ()
        Any of "lines", "dla" and "bal". They fall where the contaminants are, or where they would be.
    contaminated : bool, default False
        Whether the mocks have high-column-density absorbers, broad absorption troughs and sky lines.
    """

    continuum: Continuum = "true"
    masks: tuple[str, ...] = ()
    contaminated: bool = False

    def __post_init__(self) -> None:
        given_masks = arguments.one_or_many(self.masks, "masks", str, f"any of {MASKS}")
        masks = {arguments.choice(mask, "each of masks", MASKS) for mask in given_masks}
        clean = {
            "continuum": arguments.choice(self.continuum, "continuum", (*CONTINUA, "bare", "whole")),
            "masks": tuple(sorted(masks, key=MASKS.index)),
            "contaminated": arguments.flag(self.contaminated, "contaminated"),
        }
        for name, value in clean.items():
            object.__setattr__(self, name, value)  # the only way to set a field of a frozen dataclass
        if self.continuum not in CONTINUA and (self.masks or self.contaminated):
            raise LyaError(f'The "{self.continuum}" case takes no masks, and cannot be contaminated.')

    @property
    def key(self) -> str:
        """The name of the folder that holds its realisations, such as "fitted-contaminated-dla"."""
        contaminated = ["contaminated"] if self.contaminated else []
        return "-".join([self.continuum, *contaminated, *self.masks])


@dataclass(frozen=True)
class Size:
    """How large each realisation of a `Validation` is, and the bins that it is measured in.

    Parameters
    ----------
    quasars : int
        The number of quasars in a realisation.
    z_range : (float, float)
        The range of their redshifts, within 2.1 to 4.6.
    k_edges : sequence of float or Quantity
        The edges of the bands, in s/km.
    judged : (float, float)
        The lowest and the highest redshift that has enough forests for the test. The bins are at 2.0, 2.2, 2.4, …
    seed : int, default 9000
        Realisation i is the `mock_survey` with the seed `seed` + i.
    """

    quasars: int
    z_range: tuple[float, float]
    k_edges: tuple[float, ...]
    judged: tuple[float, float]
    seed: int = 9000

    def __post_init__(self) -> None:
        clean = {
            "quasars": arguments.whole_number(self.quasars, "quasars", 1, MOST_QUASARS),
            "z_range": as_z_range(self.z_range),
            "k_edges": tuple(arguments.increasing(self.k_edges, "k_edges", "s/km").tolist()),
            "judged": arguments.interval(self.judged, "judged", low=LOWEST_Z, high=Z_RANGE[1], strict=False),
            "seed": arguments.whole_number(self.seed, "seed", 0, HIGHEST_SEED - MOST_REALISATIONS),
        }
        for name, value in clean.items():
            object.__setattr__(self, name, value)


BARE = Case("bare")
WHOLE = Case("whole")
CLEAN = Case("true")
CASES = {
    "clean": CLEAN,
    "fitted continua": Case("fitted"),
    "LyCAN's continua": Case("LyCAN"),
    "sky mask": Case(masks=("lines",)),
    "DLA mask": Case(masks=("dla",)),
    "BAL mask": Case(masks=("bal",)),
    "all masks": Case(masks=MASKS),
    "contaminated": Case("true", masks=MASKS, contaminated=True),
    "contaminated, fitted continua": Case("fitted", masks=MASKS, contaminated=True),
    "whole analysis": WHOLE,
}
SIZES = {
    "quick": Size(
        quasars=400, z_range=(2.5, 3.2), k_edges=(0.001, 0.003, 0.006, 0.01, 0.015, 0.021), judged=(2.2, 2.6)
    ),
    "full": Size(
        quasars=5000,
        z_range=Z_RANGE,
        k_edges=tuple(1e-3 * k for k in (1, 2, 3.5, 5, 7, 9, 11, 14, 17, 20, 23, 26, 30, 34, 38)),
        judged=(2.2, 3.0),
    ),
}


def every_case() -> Iterator[Case]:
    """Each possible case, the simplest first."""
    yield from (BARE, WHOLE)
    for count in range(len(MASKS) + 1):
        for continuum, masks, contaminated in product(CONTINUA, combinations(MASKS, count), (False, True)):
            yield Case(continuum, masks, contaminated)


def case_name(case: Case) -> str:
    """A case's name in CASES, or else the call that makes it."""
    names = {named: name for name, named in CASES.items()}
    return names.get(case, repr(case))


def comparisons(case: Case, estimator: str) -> dict[str, tuple[Case, Case]]:
    """For each correction that a case takes, the case with that effect and the one without it."""
    pairs: dict[str, tuple[Case, Case]] = {}
    if case in (BARE, WHOLE):
        return pairs
    if estimator == OPTIMAL:
        if case.continuum != "true":
            pairs["continuum"] = (case, replace(case, continuum="true"))
        return pairs

    pairs["resolution"] = (CLEAN, BARE)
    if case.continuum != "true":
        pairs["continuum"] = (Case(case.continuum), CLEAN)
    if estimator == PLAIN_FFT:
        for mask in case.masks:
            pairs[mask] = (Case(masks=(mask,)), CLEAN)
    return pairs


def as_case(value: Any, name: str = "case") -> Case:
    """The argument `case`: a `Case`, or its name in CASES, whatever the case of its letters."""
    if isinstance(value, Case):
        return value
    with suppress(LyaError):
        return CASES[arguments.choice(value, name, CASES)]
    raise arguments.wrong(value, name, f"a Case or the name of one (the cases are {', '.join(map(repr, CASES))})")


def as_cases(value: Any) -> list[Case]:
    """The argument `cases`: one case or its name, or any collection of them."""
    if isinstance(value, str) or not np.iterable(value):
        return [as_case(value, "cases")]
    return [as_case(member, "each of cases") for member in value]


def as_estimator(value: Any, name: str = "estimator") -> str:
    """The argument `estimator`: one of ESTIMATORS, under any name that it goes by."""
    with suppress(LyaError):
        return estimator_name(value, name)
    return arguments.choice(value, name, ESTIMATORS)


def as_size(value: Any) -> Size:
    """The argument `size`: a `Size`, or its name in SIZES."""
    return value if isinstance(value, Size) else SIZES[arguments.choice(value, "size", SIZES)]
