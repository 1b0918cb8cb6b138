"""A reference implementation of polynomial least squares, independent of the engine.

It solves the normal equations of the monomial basis in 400-digit arithmetic, where conditioning is irrelevant.
"""

from itertools import combinations_with_replacement

import mpmath
import numpy as np

mp_context = mpmath.mp.clone()
mp_context.dps = 400


def to_multiprecision(values):
    """Convert `values` exactly to an object array of multiprecision floats."""
    return np.frompyfunc(lambda value: mp_context.mpf(float(value)), 1, 1)(values)


def build_design_matrix(x, max_degree, through_origin=False):
    """Evaluate the monomials up to `max_degree` at `x`, of shape (row_count,) or (feature_count, row_count).

    Returns:
        The design matrix, of shape (row_count, term_count), and the cumulative term count of each degree.
    """
    x = to_multiprecision(np.atleast_2d(x))
    ones = to_multiprecision(np.ones(x.shape[1]))
    columns, term_counts = [], []
    for degree in range(1 if through_origin else 0, max_degree + 1):
        columns += [np.prod([ones, *factors], axis=0) for factors in combinations_with_replacement(x, degree)]
        term_counts.append(len(columns))
    return np.array(columns).T, term_counts


def solve_nested_normal_equations(gram_matrix, right_hand_side, term_counts):
    """Solve the leading block of the normal equations for each size in `term_counts`, by Gauss–Jordan elimination."""
    augmented = np.column_stack([gram_matrix, right_hand_side])
    solutions = []
    for pivot_index in range(len(augmented)):
        augmented[pivot_index] /= augmented[pivot_index, pivot_index]
        for row_index in range(len(augmented)):
            if row_index != pivot_index:
                augmented[row_index] -= augmented[pivot_index] * augmented[row_index, pivot_index]
        if pivot_index + 1 in term_counts:
            solutions.append(augmented[: pivot_index + 1, -1].copy())
    return solutions


def compute_mse_by_degree(x, y, folds, max_degree, weights=None, through_origin=False):
    """Compute the weighted training and validation MSE of each degree up to `max_degree`.

    Each of `folds` is an array of row indices, which are predicted from a fit to all other rows.

    Returns:
        The MSE of the fit to all rows, and the MSE pooled over `folds`, which is 0 if there are none.
    """
    design, term_counts = build_design_matrix(x, max_degree, through_origin)
    weights = to_multiprecision(np.ones(len(y)) if weights is None else weights)
    y = to_multiprecision(y)

    def build_normal_equations(row_indices):
        weighted_design = design[row_indices].T * weights[row_indices]
        return weighted_design @ design[row_indices], weighted_design @ y[row_indices]

    def compute_rss(gram_matrix, right_hand_side, row_indices):
        solutions = solve_nested_normal_equations(gram_matrix, right_hand_side, term_counts)
        predictions = np.array([design[row_indices, : len(solution)] @ solution for solution in solutions])
        return (y[row_indices] - predictions) ** 2 @ weights[row_indices]

    all_indices = np.arange(len(y))
    total_gram_matrix, total_right_hand_side = build_normal_equations(all_indices)
    training_mse = compute_rss(total_gram_matrix, total_right_hand_side, all_indices) / weights.sum()

    validation_rss = 0
    for fold in folds:
        fold_gram_matrix, fold_right_hand_side = build_normal_equations(fold)
        validation_rss += compute_rss(
            total_gram_matrix - fold_gram_matrix, total_right_hand_side - fold_right_hand_side, fold
        )
    validation_weight = sum(weights[fold].sum() for fold in folds) or 1
    return training_mse.astype(float), np.asarray(validation_rss / validation_weight, float)
