"""Inverse Cholesky factors of Gram matrices."""

import numpy as np
from numpy.typing import NDArray

from engine.arrays import FloatArray

MAX_CONDITION_NUMBER = 1e5
"""The largest condition number of a Gram matrix for which the normal equations are accurate to 11 digits."""
MAX_DIRECT_INVERSE_SIZE = 64
"""The matrix order above which `invert_lower_triangular` uses block recursion."""


def invert_lower_triangular(matrices: NDArray[np.floating]) -> FloatArray:
    """Invert lower triangular `matrices` of shape (..., n, n). The upper triangle of the result is exactly zero."""
    order = matrices.shape[-1]
    if order <= MAX_DIRECT_INVERSE_SIZE:
        # LU factorization of the transpose, which is upper triangular, exchanges no rows.
        return np.asarray(np.linalg.inv(matrices.mT).mT, np.float64)
    # numpy has no triangular inverse. Block recursion needs a quarter of the operations of its general inverse.
    upper, lower = slice(order // 2), slice(order // 2, order)
    inverses = np.zeros(matrices.shape)
    upper_left = inverses[..., upper, upper] = invert_lower_triangular(matrices[..., upper, upper])
    lower_right = inverses[..., lower, lower] = invert_lower_triangular(matrices[..., lower, lower])
    inverses[..., lower, upper] = -lower_right @ (matrices[..., lower, upper] @ upper_left)
    return inverses


def compute_whitening_matrix(gram: FloatArray) -> tuple[FloatArray, float]:
    """Compute the matrix that orthonormalizes the columns whose Gram matrix is `gram`.

    Returns:
        The inverse of the Cholesky factor of `gram`, and a scale-invariant condition number: the sum of the variance
        inflation factors of the columns. If `gram` is not positive definite, they are zeros and infinity.
    """
    try:
        whitening_matrix = invert_lower_triangular(np.linalg.cholesky(gram))
    except np.linalg.LinAlgError:
        return np.zeros_like(gram), np.inf
    return whitening_matrix, compute_condition_number(whitening_matrix, np.sqrt(gram.diagonal()))


def compute_condition_number(whitening_matrix: FloatArray, column_norms: FloatArray) -> float:
    """Return the sum of the variance inflation factors of the columns that `whitening_matrix` orthonormalizes."""
    return float(((whitening_matrix * column_norms) ** 2).sum())
