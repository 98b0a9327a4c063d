"""Running realisations, and asking what they show."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any, Literal

import numpy as np

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import FilePath
from lyatoolkit.core.display import Summarised
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.parallel import Client, spread
from lyatoolkit.core.provenance import provenance
from lyatoolkit.measurement.power_result import P1dMeasurement
from lyatoolkit.p1d.corrections import Correction, fit_correction
from lyatoolkit.p1d.estimators import FFT, OPTIMAL
from lyatoolkit.p1d.result import PowerSpectrum

from .cache import Cache, Task
from .cases import (
    BARE,
    ESTIMATORS,
    PLAIN_FFT,
    WHOLE,
    Case,
    Size,
    as_case,
    as_cases,
    as_estimator,
    as_size,
    case_name,
    comparisons,
    every_case,
)
from .judging import COVARIANCES, Criteria, judge
from .ks import MOST_REALISATIONS, as_threshold
from .realisation import Measurement, measurements_for
from .verdict import Verdict

FEWEST_TO_FIT = 5  # realisations; a fit to fewer adds more noise to χ² than it takes bias out
LARGEST_SHARE = 100  # of a correction, as a systematic error


class Validation(Summarised):
    """Many mock surveys through the estimators of P1D, to test their power and their errors against the truth.

    Each realisation is saved as it finishes, and `run` does only what is missing. Those that another version of
    lyatoolkit made stay in the folder, but are not reused.

    A case is a `Case`, or one of the names "clean", "fitted continua", "LyCAN's continua", "sky mask", "DLA mask",
    "BAL mask", "all masks", "contaminated", "contaminated, fitted continua" and "whole analysis". An estimator is
    "optimal", "FFT" or "FFT without the window".

    Parameters
    ----------
    folder : str or Path
        Where the realisations are kept.
    size : {"quick", "full"} or Size, default "quick"
        Surveys of 400 quasars, of 5,000, or of your own design.
    realisations : int, default 20
        The number of surveys, up to 1,000.
    quasars : int, optional
        The number of quasars in each, in place of that of `size`.
    """

    dropped = ()

    def __init__(
        self, folder: FilePath, size: str | Size = "quick", realisations: int = 20, quasars: int | None = None
    ) -> None:
        folder = arguments.path(folder, "folder").absolute()
        if folder.is_file():
            raise LyaError(f"folder must name a folder, not the file {folder}.")
        self.size = as_size(size) if quasars is None else replace(as_size(size), quasars=quasars)
        self.realisations = arguments.whole_number(realisations, "realisations", 1, MOST_REALISATIONS)
        self.settings = provenance({"simulated": True, "inputs": [f"mock surveys of {self.size}"]})
        self._cache = Cache.within(folder, self.size)
        self._loaded: dict[Path, PowerSpectrum] = {}
        self._fitted: dict[tuple[Any, ...], Correction] = {}

    def run(
        self,
        cases: str | Case | Iterable[str | Case],
        estimators: str | Sequence[str] = (OPTIMAL, FFT),
        stop: Event | None = None,
        client: Client = None,
    ) -> None:
        """Measure and save what is missing of these cases, and of those that their corrections compare.

        Parameters
        ----------
        cases : str, Case or a list of them
            What to measure.
        estimators : str or a list of them, default ("optimal", "FFT")
            What to measure it with.
        stop : threading.Event, optional
            Once it is set, no further realisation is begun.
        client : distributed.Client, optional
            A dask client. By default the local cores are used.
        """
        for _ in self.steps(cases, estimators, stop=stop, client=client):
            pass

    def steps(
        self,
        cases: str | Case | Iterable[str | Case],
        estimators: str | Sequence[str] = (OPTIMAL, FFT),
        stop: Event | None = None,
        client: Client = None,
    ) -> Iterator[int]:
        """Do what `run` does a realisation at a time, for a caller that watches.

        Parameters
        ----------
        cases : str, Case or a list of them
            What to measure.
        estimators : str or a list of them, default ("optimal", "FFT")
            What to measure it with.
        stop : threading.Event, optional
            Once it is set, no further realisation is begun.
        client : distributed.Client, optional
            A dask client. By default the local cores are used.

        Returns
        -------
        iterator of int
            The number of each realisation, from 0, when it has been saved.
        """
        chosen_cases = as_cases(cases)
        names = arguments.one_or_many(estimators, "estimators", str, "an estimator's name, or a list of them")
        chosen_estimators = [as_estimator(name, "each of estimators") for name in names]
        if stop is not None:
            arguments.instance(stop, "stop", Event, "a threading.Event")

        if chosen_cases == [WHOLE] and chosen_estimators == [PLAIN_FFT]:
            raise LyaError('The whole analysis always undoes the window: choose "optimal" or "FFT".')

        wanted = []
        for case in chosen_cases:
            for estimator in chosen_estimators:
                if (case, estimator) != (WHOLE, PLAIN_FFT):
                    wanted += measurements_for(case, estimator)
        tasks = []
        for number in range(self.realisations):
            missing = self._cache.missing(dict.fromkeys(wanted), number)
            if missing:
                tasks.append(Task(number, missing))
        return spread(self._cache.fill, tasks, len(tasks), "Realisations", client, slow=True, stop=stop)

    def finished(self, case: str | Case, estimator: str) -> list[int]:
        """Say which realisations of a case are saved, with all that its corrections need.

        Parameters
        ----------
        case : str or Case
            What was measured.
        estimator : str
            What it was measured with.

        Returns
        -------
        list of int
            Their numbers, from 0.
        """
        wanted = measurements_for(as_case(case), as_estimator(estimator))
        return [number for number in range(self.realisations) if not self._cache.missing(wanted, number)]

    def results(self, case: str | Case, estimator: str, numbers: Sequence[int] | None = None) -> list[PowerSpectrum]:
        """Load the power spectra of a case, as the estimator gave them.

        Parameters
        ----------
        case : str or Case
            What was measured.
        estimator : str
            What it was measured with.
        numbers : int or sequence of int, optional
            The realisations to take; by default all that have finished.

        Returns
        -------
        list of PowerSpectrum
            One for each realisation, with no correction.
        """
        measurement = Measurement(as_case(case), as_estimator(estimator))
        numbers = self.finished(case, estimator) if numbers is None else _as_numbers(numbers)
        return [self._load(measurement, number) for number in numbers]

    def corrections(self, case: str | Case, estimator: str, numbers: Sequence[int] | None = None) -> list[Correction]:
        """Fit the corrections that a case takes.

        The optimal estimator takes one for the continuum. The FFT takes one for the resolution as well, and without
        the window one for each mask too.

        Parameters
        ----------
        case : str or Case
            What was measured.
        estimator : str
            What it was measured with.
        numbers : int or sequence of int, optional
            The realisations to fit them to; by default all that have finished.

        Returns
        -------
        list of Correction
            In the order in which they are applied.
        """
        case, estimator = as_case(case), as_estimator(estimator)
        numbers = self.finished(case, estimator) if numbers is None else _as_numbers(numbers)
        return [self._fit(name, pair, estimator, numbers) for name, pair in comparisons(case, estimator).items()]

    def judge(
        self,
        case: str | Case,
        estimator: str,
        corrected: bool = True,
        *,
        z_range: tuple[float, float] | None = None,
        k_range: tuple[float, float] = (0.001, 1.0),
        covariance: Literal["own", "gaussian", "pooled"] = "own",
        covariance_scale: float = 1.0,
        power_scale: float = 1.0,
        systematic_share: float = 0.0,
        without: Literal["noise", "DLAs", "metals", "mocks"] | None = None,
        threshold: float = 0.05,
    ) -> Verdict:
        """Test whether the realisations so far scatter about the true power as their errors say.

        Each gives a χ², and the Kolmogorov–Smirnov test compares those with the χ² distribution.

        Parameters
        ----------
        case : str or Case
            What was measured.
        estimator : str
            What it was measured with.
        corrected : bool, default True
            Whether each realisation takes the `corrections` as fitted to the others, once five have finished.
            For the whole analysis, whether it keeps the correction from its own mocks.
        z_range : (float, float), optional
            The lowest and the highest redshift to judge; by default the size's `judged`.
        k_range : (float, float) or Quantity, default (0.001, 1.0)
            The range of the bands' centres, in s/km. Bands that are too near the Nyquist frequency are never judged.
        covariance : {"own", "gaussian", "pooled"}, default "own"
            Each result's own, the optimal estimator's Gaussian one, or the mean of the other realisations'.
        covariance_scale : float, default 1.0
            A factor on the statistical covariance, to see the test fail.
        power_scale : float, default 1.0
            A factor on the measured power, for the same purpose.
        systematic_share : float, default 0.0
            The share of each correction that counts as a systematic error. The paper's 0.3 makes a pass easier.
        without : {"noise", "DLAs", "metals", "mocks"}, optional
            For the whole analysis, a step whose change to take back, to see whether it is needed.
        threshold : float, default 0.05
            The one-sided p at or below which the test fails.

        Returns
        -------
        Verdict
            The χ² of each realisation, and what the test makes of them.
        """
        case, estimator = as_case(case), as_estimator(estimator)
        corrected = arguments.flag(corrected, "corrected")
        criteria = Criteria(
            z_range=self.size.judged if z_range is None else arguments.interval(z_range, "z_range", strict=False),
            k_range=arguments.interval(k_range, "k_range", low=0, unit="s/km", strict=False),
            covariance=arguments.choice(covariance, "covariance", COVARIANCES),
            covariance_scale=arguments.positive(covariance_scale, "covariance_scale"),
            power_scale=arguments.positive(power_scale, "power_scale"),
            systematic_share=arguments.number(systematic_share, "systematic_share", 0, LARGEST_SHARE),
            threshold=as_threshold(threshold),
        )
        if criteria.covariance == "gaussian" and estimator != OPTIMAL:
            raise LyaError('covariance can be "gaussian" only for the optimal estimator: use "own" or "pooled".')
        if without is not None and case != WHOLE:
            raise LyaError('without is only for the case "whole analysis".')
        numbers = self.finished(case, estimator)
        if not numbers:
            raise self._not_run("No realisation of this case has finished")

        can_fit = len(numbers) >= FEWEST_TO_FIT
        corrections = self.corrections(case, estimator, numbers) if corrected and can_fit else []
        bare = self.results(BARE, estimator, numbers) if can_fit and estimator != OPTIMAL and case != WHOLE else None
        results: list[Any] = self.results(case, estimator, numbers)
        if case == WHOLE and not corrected:
            results = [result.without("mocks") for result in results]
        if without is not None:
            results = [result.without(without) for result in results]
        verdict = judge(results, criteria, corrections, bare)
        judged = {"case": case_name(case), "estimator": estimator, "realisations": numbers, "without": without}
        return replace(verdict, settings=verdict.settings | judged)

    def summary(self) -> list[str]:
        title = f"Validation on {self.realisations} × {self.size.quasars:,} quasars (simulated)"
        progress = []
        for case in every_case():
            if (self._cache.folder / case.key).exists():
                counts = {estimator: len(self.finished(case, estimator)) for estimator in ESTIMATORS}
                done = [f"{count} by {estimator}" for estimator, count in counts.items() if count]
                if done:
                    progress.append(f"finished of {case_name(case)}: {', '.join(done)}")
        return [title, *(progress or ["nothing has finished"]), f"kept in {self._cache.folder}", *self._not_reused()]

    def _load(self, measurement: Measurement, number: int) -> PowerSpectrum:
        path = self._cache.path(measurement, number)
        if path not in self._loaded:
            if not path.exists():
                raise self._not_run(f"Realisation {number}, which numbers asks for, has not finished")
            self._loaded[path] = (P1dMeasurement if measurement.case == WHOLE else PowerSpectrum).load(path)
        return self._loaded[path]

    def _fit(self, name: str, pair: tuple[Case, Case], estimator: str, numbers: Sequence[int]) -> Correction:
        if not numbers:
            raise self._not_run("No realisation of this case has finished")
        key = (name, pair, estimator, tuple(numbers))
        if key not in self._fitted:
            with_effect, without = (self.results(case, estimator, numbers) for case in pair)
            self._fitted[key] = fit_correction(name, measured=with_effect, reference=without)
        return self._fitted[key]

    def _not_reused(self) -> list[str]:
        """A line that names the folders of other versions, or no line."""
        names = ", ".join(folder.name for folder in self._cache.of_other_versions())
        return [f"realisations made by another version of lyatoolkit are not reused ({names})"] if names else []

    def _not_run(self, problem: str) -> LyaError:
        return LyaError("; ".join([f"{problem}: run it first", *self._not_reused()]) + ".")


def _as_numbers(value: Any) -> list[int]:
    given = np.atleast_1d(arguments.numbers(value, "numbers"))
    numbers = [arguments.whole_number(number, "each of numbers") for number in given]
    if len(set(numbers)) < len(numbers):
        raise arguments.wrong(value, "numbers", "realisations that differ, since none may count twice")
    return numbers
