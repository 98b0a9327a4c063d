"""How one realisation is made and measured."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from lyatoolkit.deltas.deltas import Deltas
from lyatoolkit.deltas.extract import extract_deltas
from lyatoolkit.deltas.masks import Masks
from lyatoolkit.lycan.model import LyCAN
from lyatoolkit.mocks import lognormal
from lyatoolkit.mocks.survey import MockSurvey, mock_survey
from lyatoolkit.mocks.transmission import transmission_deltas
from lyatoolkit.p1d.estimators import FFT, OPTIMAL
from lyatoolkit.p1d.fft.estimator import p1d_fft
from lyatoolkit.p1d.qmle.estimator import p1d_qmle
from lyatoolkit.p1d.result import PowerSpectrum

from .cases import BARE, LOWEST_Z, WHOLE, Case, Size, comparisons
from .closure import measure_whole
from .truth import input_power

Z_STEP = 0.2


class Measurement(NamedTuple):
    """A case through one estimator. Each realisation gives one power spectrum for it."""

    case: Case
    estimator: str


def measurements_for(case: Case, estimator: str) -> list[Measurement]:
    """What must be measured to judge a case: the case itself, and those that its corrections compare."""
    cases = [case]
    for pair in comparisons(case, estimator).values():
        cases += pair
    return [Measurement(one, estimator) for one in dict.fromkeys(cases)]


def measure(size: Size, number: int, wanted: Sequence[Measurement]) -> Iterator[tuple[Measurement, PowerSpectrum]]:
    """Measure one realisation. Each mock is made once for all its cases, and each case's deltas for all estimators."""
    estimators = [measurement.estimator for measurement in wanted if measurement.case == WHOLE]
    for estimator, result in measure_whole(size, number, estimators):
        yield Measurement(WHOLE, estimator), result

    all_cases = dict.fromkeys(measurement.case for measurement in wanted if measurement.case != WHOLE)
    for contaminated in (False, True):
        cases = [case for case in all_cases if case.contaminated == contaminated]
        if not cases:
            continue
        uses_lycan = any(case.continuum == "LyCAN" for case in cases)
        spectra = _mocks(size, number, contaminated=contaminated, forest_only=not uses_lycan)
        if uses_lycan or len(cases) > 1:  # they are read more than once
            spectra = spectra.spooled()
        for case in cases:
            deltas = _deltas(case, spectra, _masks(case, size, number))
            for measurement in wanted:
                if measurement.case == case:
                    yield measurement, _power(deltas, measurement.estimator, size)


def _mocks(size: Size, number: int, *, contaminated: bool, forest_only: bool = True) -> MockSurvey:
    return mock_survey(
        size.quasars,
        seed=size.seed + number,
        z_range=size.z_range,
        hcds=contaminated,
        bals=contaminated,
        sky_lines=contaminated,
        forest_only=forest_only,
    )


def _masks(case: Case, size: Size, number: int) -> Masks:
    """A case's masks. They come from the contaminated mocks' catalogues, even where the spectra are clean."""
    contaminated = _mocks(size, number, contaminated=True)
    return Masks(
        lines="DESI" if "lines" in case.masks else None,
        dlas=contaminated.hcd_catalog() if "dla" in case.masks else None,
        bals=contaminated.catalog() if "bal" in case.masks else None,
        correct_wings=case.contaminated,
    )


def _deltas(case: Case, spectra: MockSurvey, masks: Masks) -> Deltas:
    if case == BARE:
        return transmission_deltas(spectra)
    # A cut on the red side would differ between whole spectra and forests alone, and so would the samples.
    extract = partial(extract_deltas, spectra, masks=masks, keep_bal=True, min_red_snr=-np.inf)
    if case.continuum == "fitted":
        return extract(mean_flux=lognormal.mean_flux)
    if case.continuum == "LyCAN":
        return extract(continua=_lycan().predict(spectra))
    return extract(continua="true")


def _power(deltas: Deltas, estimator: str, size: Size) -> PowerSpectrum:
    # One more redshift than is judged at each end takes up the edge effects.
    nodes = np.arange(LOWEST_Z, size.judged[1] + 1.5 * Z_STEP, Z_STEP)
    common: dict[str, Any] = {"k_edges": size.k_edges, "noise": "pipeline"}  # these mocks state their noise rightly
    if estimator == OPTIMAL:
        return p1d_qmle(deltas, z_nodes=nodes, fiducial=input_power, refit_fiducial=False, **common)
    return p1d_fft(deltas, z_edges=nodes + Z_STEP / 2, window_correction=estimator == FFT, **common)


@cache
def _lycan() -> LyCAN:
    return LyCAN.pretrained()
