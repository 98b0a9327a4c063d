import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lyatoolkit.p1d.qmle._kernels import NEAR, banded_product, minus_noise_term, transposed_band
from lyatoolkit.p1d.qmle.blurring import Blurring


@given(st.lists(st.integers(1, 30), min_size=1, max_size=40), st.sampled_from([5, 15]))
def test_banded_products_equal_dense_ones(gaps, width):
    rng = np.random.default_rng(0)
    first = np.cumsum(gaps) - gaps[0]
    taps = rng.random((len(first), width))
    dense = np.zeros((len(first), first[-1] + width))
    for row, start, values in zip(dense, first, taps, strict=True):
        row[start : start + width] = values

    right = rng.random((dense.shape[1], 3))
    np.testing.assert_allclose(banded_product(taps, first, right), dense @ right)
    left = rng.random((len(first), 3))
    transposed_taps, transposed_first = transposed_band(taps, first, dense.shape[1])
    np.testing.assert_allclose(banded_product(transposed_taps, transposed_first, left), dense.T @ left)


def filled_only_to(matrix, reach):
    return np.where(np.tri(len(matrix), k=reach, dtype=bool), matrix, np.nan)


def random_symmetric(size, rng):
    matrix = rng.normal(size=(size, size))
    return matrix + matrix.T


@given(st.lists(st.sampled_from([1, 1, 1, 2, 7, 30]), min_size=1, max_size=80), st.sampled_from([5, 15]))
def test_products_on_both_sides_equal_dense_ones_and_read_one_triangle(gaps, width):
    rng = np.random.default_rng(0)
    place = np.cumsum(gaps) - gaps[0]
    blurring = Blurring(rng.random((len(place), width)), place)
    dense = blurring.onto_pixels(np.eye(blurring.grid_size))

    for product, banded in ((blurring.between_pixels, dense), (blurring.between_points, dense.T)):
        middle = random_symmetric(banded.shape[1], rng)
        found = product(filled_only_to(middle, width))
        np.testing.assert_allclose(np.tril(found), np.tril(banded @ middle @ banded.T), atol=1e-10)


@given(st.integers(1, 90))
def test_the_noise_term_lacks_only_the_product_of_the_far_parts(size):
    rng = np.random.default_rng(size)
    inverse, noise = random_symmetric(size, rng), rng.normal(size=size)
    far = np.triu(inverse, NEAR + 1) + np.tril(inverse, -NEAR - 1)
    expected = -inverse - (inverse * noise) @ inverse + (far * noise) @ far
    found = minus_noise_term(filled_only_to(inverse, NEAR), noise)
    np.testing.assert_allclose(np.tril(found), np.tril(expected), atol=1e-10)
