"""Linear least squares for several groups, under the constraint that some parameters are equal in all of them."""

from collections.abc import Iterator, Sequence

import numpy as np

from engine.arrays import FloatArray


def solve_equality_constraints(
    values: Sequence[FloatArray], jacobians: Sequence[FloatArray]
) -> Iterator[tuple[FloatArray, FloatArray, FloatArray]]:
    """Derive the constrained fit exactly from the unconstrained fits of the groups (Seber and Lee 2003, 3.8).

    Args:
        values: Each group's separate estimates of the shared parameters, of shape (shared_count,).
        jacobians: The corresponding rows of each group's parameter Jacobian, of shape (shared_count, column_count).

    Yields:
        For each group, the change in its whitened coefficients, of shape (column_count,), and then the
        `group_loadings` and `shared_loadings` of its `GroupEstimate`.
    """
    # In units of the first group's standard errors, the coefficients of all powers have similar magnitudes.
    scales = np.linalg.norm(jacobians[0], axis=1)
    jacobians = [jacobian / scales[:, None] for jacobian in jacobians]
    offsets = [(group_values - values[0]) / scales for group_values in values]
    # Column j of a pseudoinverse is the smallest change to the group's fit that moves shared parameter j by one unit.
    pseudoinverses = [np.linalg.pinv(jacobian) for jacobian in jacobians]
    q_factor, r_factor = np.linalg.qr(np.vstack(pseudoinverses))
    r_inverse = np.linalg.inv(r_factor)
    targets = [pseudoinverse @ offset for pseudoinverse, offset in zip(pseudoinverses, offsets, strict=True)]
    shared_offset = r_inverse @ q_factor.T @ np.concatenate(targets)
    for jacobian, pseudoinverse, offset in zip(jacobians, pseudoinverses, offsets, strict=True):
        group_loadings = np.eye(len(pseudoinverse)) - pseudoinverse @ jacobian
        yield pseudoinverse @ (shared_offset - offset), group_loadings, pseudoinverse @ r_inverse
