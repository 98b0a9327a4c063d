"""Our own quick reading of FITS gives what astropy's does."""

import io

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st

from lyatoolkit.core.fits_header import Header
from lyatoolkit.core.fits_structure import extensions_in

TEXT = st.text(st.characters(min_codepoint=32, max_codepoint=126), max_size=150)
VALUES = st.booleans() | st.integers(-(2**63), 2**63) | st.floats(allow_nan=False, allow_infinity=False) | TEXT


@given(VALUES, st.sampled_from(["Z", "BLINDING", "HIERARCH BLINDING"]), st.sampled_from(["", "a / 'comment'"]))
@pytest.mark.filterwarnings("ignore::astropy.io.fits.verify.VerifyWarning")
def test_a_card_has_the_value_that_astropy_reads(value, keyword, comment):
    name = keyword.split()[-1]
    text = fits.Header([("OTHER", f"{name:8}= 5 /"), (keyword, value, comment)]).tostring().encode()
    ours, expected = Header(text)[name], fits.Header.fromstring(text)[name]
    assert ours == expected
    assert type(ours) is type(expected)
    assert "ABSENT" not in Header(text)


def written(hdu):
    file = io.BytesIO()
    fits.HDUList([fits.PrimaryHDU(), hdu]).writeto(file)
    return list(extensions_in(file))[1], fits.open(io.BytesIO(file.getvalue()))[1]


def scaled(values):
    hdu = fits.ImageHDU(values)
    hdu.scale("int16", bscale=0.5, bzero=3)
    return hdu


@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU, scaled])
@pytest.mark.parametrize("dtype", ["f4", "f8", "i2", "u4"])
def test_rows_of_any_image(kind, dtype):
    ours, theirs = written(kind(np.arange(120).reshape(5, 3, 8).astype("f4" if kind is scaled else dtype)))
    assert ours.is_image
    assert ours.shape == (5, 3, 8)
    np.testing.assert_array_equal(ours.image(), theirs.data)
    np.testing.assert_array_equal(ours.rows([3, 0]), theirs.data[[3, 0]])
    np.testing.assert_array_equal(ours.rows([4, 1], within=2), theirs.data[[4, 1], 2])
    with pytest.raises(IndexError, match="only 5 rows"):
        ours.rows([5])


def test_columns_of_every_numeric_type():
    table = Table({"text": ["a", "bcd"], "id": np.array([2**63 + 1, 2], "u8"), "flag": [True, False]})
    table["wide"] = np.arange(6, dtype="f4").reshape(2, 3)
    table["wide"].unit = "m"
    ours, _ = written(fits.table_to_hdu(table))
    assert {name: values.tolist() for name, values in ours.columns().items()} == {
        name.upper(): table[name].tolist() for name in ("id", "flag", "wide")
    }
    assert list(ours.columns({"FLAG", "ABSENT"})) == ["FLAG"]
    assert ours.units() == {"TEXT": "", "ID": "", "FLAG": "", "WIDE": "m"}
