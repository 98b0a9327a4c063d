"""The whole analysis, on mocks that have every trouble of a real survey and do not say so."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from lyatoolkit.core.scratch import temporary_folder
from lyatoolkit.core.spectrum import Spectrum
from lyatoolkit.measurement.power import measure_p1d
from lyatoolkit.measurement.power_result import P1dMeasurement
from lyatoolkit.mocks.survey import mock_survey

from .cases import Size

# Their forest and their continua are not those of the mocks by which measure_p1d corrects.
TROUBLES: dict[str, Any] = {
    "continua": "real",
    "hcds": "matched",
    "bals": True,
    "bal_completeness": 0.9,
    "metal_systems": True,
    "sky_lines": True,
    "cosmic_rays": True,
    "eta": {3600: 1.2, 4200: 1.08, 5500: 1.03},
    "resolution_error": 0.01,
}
LAST_NEEDED = 1500  # rest Å


def measure_whole(size: Size, number: int, estimators: Sequence[Any]) -> Iterator[tuple[str, P1dMeasurement]]:
    """One realisation through `measure_p1d`, with each of the estimators."""
    if not estimators:
        return
    mocks = mock_survey(size.quasars, seed=size.seed + number, z_range=size.z_range, **TROUBLES)
    spectra = mocks.mapped(_without_truth).spooled()
    with temporary_folder(Path(tempfile.gettempdir())) as shared:  # so that the DLAs are searched for once
        for estimator in estimators:
            yield estimator, measure_p1d(spectra, estimator=estimator, checkpoint=shared)


def _without_truth(spectrum: Spectrum) -> Spectrum:
    return spectrum.between(0, LAST_NEEDED * (1 + spectrum.redshift))
