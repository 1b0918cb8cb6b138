"""Validation of all degrees by the method of a split, up to the highest degree that every training set identifies."""

from dataclasses import replace

import numpy as np

from engine import limits
from engine.data.observations import Observations, assign_design_points, compute_design_point_means
from engine.errors import InputError, require
from engine.models.polynomial.basis import PolynomialBasis
from engine.models.polynomial.cross_validation import (
    UnidentifiableTermError,
    cross_validate_k_fold,
    cross_validate_leave_one_out,
    require_same_terms,
    score_degrees,
)
from engine.models.polynomial.least_squares import NestedFit, fit_all_degrees
from engine.models.polynomial.notation import format_monomial
from engine.models.polynomial.sketch import build_sketch
from engine.models.polynomial.terms import PolynomialSpace, Term
from engine.models.scores import HeldOutScores
from engine.progress import Job, scale_progress
from engine.splits.folds import FoldedObservations

MAX_LISTED_TERMS = 12
"""The maximum number of redundant terms that a note lists by name."""
MAX_VALIDATION_MSE = limits.MAX_MAGNITUDE**2.4
"""The MSE at which a degree is dropped, because the squares in its standard error are close to overflow."""


def _validate_on_holdout(
    folds: FoldedObservations, space: PolynomialSpace, max_degree: int
) -> Job[tuple[NestedFit, HeldOutScores]]:
    """Fit the training fold, and score the fit on the validation fold."""
    nested_fit = yield from scale_progress(fit_all_degrees(folds.training_observations, space, max_degree), 0, 0.7)
    if nested_fit.basis.redundant_terms:
        # A term may be omitted only if it is redundant on the validation rows too.
        full_sketch = yield from build_sketch(folds.observations, space, nested_fit.degrees[-1])
        require_same_terms(nested_fit.basis, full_sketch.basis)
    validation_set = folds.observations[folds.fold_boundaries[1] :]
    return nested_fit, (yield from scale_progress(score_degrees(nested_fit, validation_set), 0.7, 1))


def _cross_validate_design_points(
    observations: Observations, space: PolynomialSpace, max_degree: int
) -> Job[tuple[NestedFit, HeldOutScores]]:
    """Cross-validate by leaving out all replicates of one design point at a time."""
    # Center y first, because the means would otherwise be rounded to the precision of a large offset.
    offset = 0.0 if space.through_origin else observations.y_mean
    means = compute_design_point_means(replace(observations, y=observations.y - offset))
    require(len(means.observations) > 1, "Only one level is left, so none can be left out.")
    nested_fit, scores = yield from cross_validate_leave_one_out(
        means.observations, space, max_degree, means.pure_error_ss
    )
    return nested_fit.with_added_offset(offset), scores


def _fit_and_score(
    folds: FoldedObservations, space: PolynomialSpace, max_degree: int
) -> Job[tuple[NestedFit, HeldOutScores]]:
    """Return the job that fits and scores all degrees by `folds.method`."""
    if folds.method == "holdout":
        return _validate_on_holdout(folds, space, max_degree)
    if folds.method == "kfold":
        column_count = min(space.count_terms(max_degree)[-1], len(folds.observations))
        element_count = len(folds.fold_boundaries) * column_count**2
        limits.require_at_most(element_count, limits.MAX_FOLD_MATRIX_ELEMENTS, "folds × terms²")
        return cross_validate_k_fold(folds.observations, folds.fold_boundaries, space, max_degree)
    if folds.has_replicates:
        return _cross_validate_design_points(folds.observations, space, max_degree)
    return cross_validate_leave_one_out(folds.observations, space, max_degree)


def _explain_unidentifiable_degree(
    observations: Observations, space: PolynomialSpace, degree: int, missing_term: Term | None
) -> str:
    """Return a sentence that explains why `degree` cannot be fitted.

    `missing_term` is the term that one training set does not identify, or None if all `observations` fall short.
    """
    term_count = space.count_terms(degree)[-1]
    if len(observations.x) == 1:
        subject = "a training set has" if missing_term else "the training rows have"
        qualifier = f" other than {space.origin[0]:g}" if space.through_origin else ""
        return (
            f"Degree {degree} needs {term_count} distinct values of “{space.feature_names[0]}”{qualifier}, "
            f"and {subject} only {term_count - 1}."
        )
    if len(observations) <= 10 * term_count:
        point_count = int(assign_design_points(observations.x).max()) + 1
        if term_count >= point_count:
            return f"Degree {degree} has {term_count:,} terms, too many for {point_count:,} distinct training rows."
    if missing_term:
        term_name = format_monomial(space, missing_term)
        return f"Degree {degree} has the term {term_name}, which some training set does not determine."
    return f"Degree {degree} adds no term that the others do not already span."


def _describe_redundant_terms(basis: PolynomialBasis) -> str:
    """Return a sentence that lists the redundant terms of `basis`, or "" if there are none."""
    names = ", ".join(format_monomial(basis.space, term) for term in basis.redundant_terms[:MAX_LISTED_TERMS])
    unlisted_count = len(basis.redundant_terms) - MAX_LISTED_TERMS
    suffix = f" and {unlisted_count:,} more" if unlisted_count > 0 else ""
    return names and f"Left out, with their multiples, as the other terms already span them: {names}{suffix}."


def validate_all_degrees(
    folds: FoldedObservations, space: PolynomialSpace, max_degree: int, limit_reason: str
) -> Job[tuple[NestedFit, HeldOutScores, tuple[str, ...]]]:
    """Fit and score all degrees, lowering `max_degree` until every degree is identifiable and has a finite score.

    Args:
        folds: The development set and its validation method.
        space: Defines the terms of each degree.
        max_degree: The highest degree to try.
        limit_reason: A sentence that explains why `max_degree` is not higher, or "".

    Returns:
        The fit to `folds.training_observations`, the held-out scores, and notes on omitted degrees and terms.

    Raises:
        InputError: If no degree can be validated.
    """
    training_set = folds.training_observations
    while True:
        if max_degree < space.min_degree:
            raise InputError(limit_reason)
        try:
            nested_fit, scores = yield from _fit_and_score(folds, space, max_degree)
        except UnidentifiableTermError as error:
            max_degree = len(error.term) - 1
            limit_reason = _explain_unidentifiable_degree(training_set, space, max_degree + 1, error.term)
            continue
        # The negated comparison also selects NaN.
        overflow_indices = np.flatnonzero(~(scores.mse < MAX_VALIDATION_MSE))
        if not len(overflow_indices):
            break
        max_degree = nested_fit.degrees[overflow_indices[0]] - 1
        limit_reason = f"The validation error of degree {max_degree + 1} is too large to compute."

    max_fitted_degree = nested_fit.degrees[-1]
    if max_fitted_degree < max_degree:
        limit_reason = _explain_unidentifiable_degree(training_set, space, max_fitted_degree + 1, None)
    limit_note = limit_reason and f"The sweep stops at degree {max_fitted_degree}. {limit_reason}"
    return nested_fit, scores, tuple(filter(None, (limit_note, _describe_redundant_terms(nested_fit.basis))))
