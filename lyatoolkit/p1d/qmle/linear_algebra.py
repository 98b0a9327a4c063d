"""Dense matrix operations by their plain names, straight from BLAS and LAPACK.

NumPy's own would copy each matrix, and do twice the work on one that is triangular or symmetric. These work in the
precision of their first argument. Of a triangular or symmetric matrix they read and write the upper triangle only.
"""

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from lyatoolkit.core.constants import Array
from lyatoolkit.core.errors import Unusable

SMALL_TRIANGLE = 64  # rows, up to which a matrix is factored whole
BLOCK = 8  # rows that BLAS takes at once


def root_of_inverse(covariance: Array) -> Array:
    """The upper triangle K with C⁻¹ = K Kᵀ, from the lower triangle of C, which is overwritten."""
    root = covariance.T  # in LAPACK's order of memory, which saves a copy
    _overwrite_with_root(root)
    return root


def triangle_squared(triangle: Array) -> Array:
    """triangle @ triangle.T"""
    product, _ = get_lapack_funcs("lauum", dtype=triangle.dtype)(triangle)
    return product


def triangle_times(triangle: Array, matrix: Array, *, transposed: bool = False) -> Array:
    """triangle @ matrix, or triangle.T @ matrix if `transposed`, for a matrix of a few columns."""
    multiply = get_blas_funcs("trmv", dtype=triangle.dtype)  # trmm would first copy the whole triangle
    return np.transpose([multiply(triangle, column, trans=transposed) for column in matrix.T])


def times_triangle(matrix: Array, triangle: Array) -> Array:
    """matrix @ triangle. It may overwrite `matrix`."""
    multiply = get_blas_funcs("trmm", dtype=matrix.dtype)
    return multiply(alpha=1, a=triangle, b=matrix, side=1, overwrite_b=True)


def symmetric_times(symmetric: Array, matrix: Array) -> Array:
    """symmetric @ matrix, for a matrix of a few columns."""
    multiply = get_blas_funcs("symv", dtype=symmetric.dtype)
    return np.array([multiply(1, symmetric, column) for column in matrix.T], float).reshape(matrix.T.shape).T


def plus_both_ways(symmetric: Array, one: Array, other: Array) -> Array:
    """symmetric + one @ other.T + other @ one.T. It may overwrite `symmetric`."""
    update = get_blas_funcs("syr2k", dtype=symmetric.dtype)
    return update(alpha=1, a=one, b=other, beta=1, c=symmetric, overwrite_c=True)


def minus_square(symmetric: Array, columns: Array) -> Array:
    """symmetric − columns @ columns.T. It may overwrite `symmetric`."""
    update = get_blas_funcs("syrk", dtype=symmetric.dtype)
    return update(alpha=-1, a=columns, beta=1, c=symmetric, overwrite_c=True)


def square_minus(columns: Array, symmetric: Array) -> Array:
    """columns @ columns.T − symmetric. It may overwrite `symmetric`."""
    update = get_blas_funcs("syrk", dtype=columns.dtype)
    return update(alpha=1, a=columns, beta=-1, c=symmetric, overwrite_c=True)


def orthonormal_basis(columns: Array) -> Array:
    """Orthonormal columns that span the same space: the Q of a QR decomposition."""
    decompose, expand = get_lapack_funcs(("geqrf", "orgqr"), dtype=columns.dtype)
    reflections, scales, _, _ = decompose(columns)
    basis, _, _ = expand(reflections, scales)
    return basis


def projected_off(rows: Array, basis: Array) -> Array:
    """rows − rows @ basis @ basis.T: what is left of each row beside an orthonormal basis. It may overwrite `rows`."""
    multiply = get_blas_funcs("gemm", dtype=rows.dtype)
    return multiply(alpha=-1, a=rows @ basis, b=basis, trans_b=True, beta=1, c=rows, overwrite_c=True)


def _overwrite_with_root(symmetric: Array) -> None:
    """By halves, which at these sizes is quicker than OpenBLAS's own Cholesky factor and its inverse.

    For [[A, B], [Bᵀ, D]], let K₁ be the root for A, W = K₁ᵀ B, and K₂ the root for D − Wᵀ W.
    The root is then [[K₁, −K₁ W K₂], [0, K₂]].
    """
    if len(symmetric) <= SMALL_TRIANGLE:
        cholesky, invert = get_lapack_funcs(("potrf", "trtri"), dtype=symmetric.dtype)
        upper, failed = cholesky(symmetric, clean=False)
        if failed:
            raise Unusable("its covariance is not positive definite")
        symmetric[:], _ = invert(upper, overwrite_c=True)
        return
    multiply, update = get_blas_funcs(("trmm", "syrk"), dtype=symmetric.dtype)
    half = len(symmetric) // 2 // BLOCK * BLOCK
    first = symmetric[:half, :half].copy("F")
    _overwrite_with_root(first)
    whitened = multiply(alpha=1, a=first, b=symmetric[:half, half:], trans_a=True)
    second = update(alpha=-1, a=whitened, beta=1, c=symmetric[half:, half:], trans=True)
    _overwrite_with_root(second)
    symmetric[:half, :half], symmetric[half:, half:] = first, second
    symmetric[:half, half:] = times_triangle(multiply(alpha=-1, a=first, b=whitened, overwrite_b=True), second)
