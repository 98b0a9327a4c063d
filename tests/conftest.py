import os
from pathlib import Path

import pytest
from hypothesis import settings
from support import unavailable
from threadpoolctl import threadpool_limits

import lyatoolkit as lya

# Two test processes share the cores, so neither gains from threads in its matrix products.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    threadpool_limits(1)

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """Real spectra and peers' results, which are not part of the repository."""
    folder = Path(os.environ.get("LYATOOLKIT_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        unavailable("no reference data: set LYATOOLKIT_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def boss(data):
    folder = data / "survey" / "sdss_spectra"
    return list(lya.read_spectra(folder, folder / "index.csv"))


@pytest.fixture(scope="session")
def mocks():
    return list(lya.mock_survey(400, seed=11))


@pytest.fixture(scope="session")
def lycan():
    return lya.LyCAN.pretrained()


@pytest.fixture(scope="session")
def cos_scoring_set(data):
    """Real COS quasars that span rest 1075–1440 Å and are not BL Lacs. Nothing was tuned on them."""
    folder = data / "uv" / "cos_danforth2016"
    spectra = lya.read_spectra(folder / "spectra", folder / "catalog.csv")
    return [s for s in spectra if s.rest_wave[0] <= 1075 and s.rest_wave[-1] >= 1440 and not s.meta["bl_lac"]]


@pytest.fixture(scope="session")
def library():
    return lya.shipped_library()


@pytest.fixture(scope="session")
def survey(mocks):
    return lya.RedSides.of(mocks)


@pytest.fixture(scope="session")
def mix(library):
    return lya.paper_mix(library, 1200, seed=9)
