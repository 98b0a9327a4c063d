import pytest
from flat_spectra import flat

import lyatoolkit as lya


@pytest.fixture
def reopen(tmp_path):
    return lambda *spectra: lya.FitQueue(spectra or [flat("A"), flat("B")], tmp_path / "fits")
