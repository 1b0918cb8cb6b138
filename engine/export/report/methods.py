"""The methods paragraph, suitable for a paper. Every sentence is derived from the settings and the results.

A function that describes something that does not apply to the analysis returns an empty string.
"""

import math

from engine import __version__, pipeline
from engine.calibration.acceptance import RunAcceptance
from engine.errors import InputError
from engine.formatting import capitalize_first, format_percent, join_sentences, join_with_and
from engine.graph.node import node
from engine.inference.covariance import should_use_gls
from engine.inference.result import FitResult
from engine.model_selection.model_comparison import REQUIRED_AICC_MARGIN
from engine.model_selection.settings import SelectionRule
from engine.models.settings import AUTOMATIC_KEY, FORMULA_KEY, POLYNOMIAL_KEY, ParameterConstraint
from engine.models.spline import SPLINE_KEY
from engine.noise.variance_functions import (
    CONSTANT_VARIANCE,
    CovariateVariance,
    EffectiveVariance,
    KnownVariance,
    PowerVariance,
    VarianceFunction,
)
from engine.pipeline.context import Context, read_confidence_level
from engine.presentation.noise.summaries import WEIGHTING_LABELS
from engine.test_set.status import TestSetStatus

RULE_DESCRIPTIONS: frozendict[SelectionRule, str] = frozendict(
    {
        "paired": "the paired one-standard-error rule on held-out data",
        "validation": "the lowest mean squared error on held-out data",
        "one-se": "the one-standard-error rule on held-out data",
        "aicc": "the small-sample Akaike information criterion (AICc)",
        "bic": "the Bayesian information criterion",
        "f-test": "partial F tests (at 5% against the next degree and 1% against higher ones)",
    }
)
TEST_SET_STATUS_DESCRIPTIONS: frozendict[TestSetStatus, str] = frozendict(
    {
        "sealed": "The test set has not been opened.",
        "redrawn": "The test set has not been opened, but some of its rows had been seen under an earlier split.",
        "opened": "The test set was evaluated once, after the curve was fixed.",
        "spent": "The analysis was changed after test rows had been seen, so the test score may be optimistic.",
    }
)


def _describe_model(context: Context, fit_result: FitResult) -> str:
    """Return the subject of the first sentence, such as "A polynomial of degree 2 in x"."""
    model, dataset = fit_result.model, fit_result.dataset
    settings, through_origin = context.read_project(lambda project: (project.model, project.through_origin))
    log_predictor = dataset.first_continuous_predictor if model.family.x_scale == "log" else None
    predictors = join_with_and(
        [
            ("the logarithm of " if predictor is log_predictor else "") + predictor.title
            for predictor in dataset.predictors
        ]
    )
    if model.family.key == SPLINE_KEY:
        return f"A penalised cubic spline in {predictors}, with {model.effective_dof:.1f} effective parameters,"
    if model.family.key != POLYNOMIAL_KEY:
        name = f"The formula {settings.formula}" if model.family.key == FORMULA_KEY else capitalize_first(model.name)
        return f"{name}, in {predictors},"
    is_additive = settings.is_additive and len(dataset.predictors) > 1
    restrictions = ["with no products of different predictors"] if is_additive else []
    if through_origin:
        restrictions.append("forced through the origin")
    elif settings.fixed_point:
        restrictions.append(f"forced through ({', '.join(f'{value:g}' for value in settings.fixed_point)})")
    polynomial = f"A polynomial of degree {model.complexity_index} in {predictors}"
    return f"{polynomial}, {join_with_and(restrictions)}," if restrictions else polynomial


def _describe_estimator(fit_result: FitResult) -> str:
    """Return the name of the estimator, such as "weighted least squares"."""
    model, noise_model = fit_result.model, fit_result.noise_model
    if isinstance(variance_function := noise_model.variance_function, EffectiveVariance):
        return "orthogonal distance regression" if variance_function.uses_odr else "effective-variance least squares"
    if should_use_gls(model, noise_model):
        return "generalised least squares"
    if noise_model.is_weighted:
        return "weighted least squares"
    return "ordinary least squares" if model.family.capabilities.is_nested else "unweighted least squares"


def _describe_fit(context: Context, fit_result: FitResult) -> str:
    """Return the first sentence, which states the model, the response, the estimator and the row counts."""
    dataset = fit_result.dataset
    fitted_count, excluded_count = len(fit_result.observations), len(dataset.excluded_indices)
    response = f"the logarithm of {dataset.y_title}" if dataset.column_settings.y_scale == "log" else dataset.y_title
    row_noun = "simulated observations" if pipeline.get_simulation(context) else "observations"
    total_clause = f" of {dataset.used_row_count:,}" if fitted_count < dataset.used_row_count else ""
    exclusion_clause = f"; {excluded_count:,} more excluded by the analyst" if excluded_count else ""
    return (
        f"{_describe_model(context, fit_result)} was fitted to {response} by {_describe_estimator(fit_result)} "
        f"({fitted_count:,}{total_clause} {'standards' if dataset.sample_types else row_noun}{exclusion_clause})."
    )


def _describe_grouping(context: Context) -> str:
    group_columns = join_with_and(list(pipeline.get_group_columns(context)))
    if group_columns and context.read_project(lambda project: project.grouping.shared_parameters):
        shared_parameters = join_with_and(pipeline.get_group_comparison(context).shared_parameter_titles)
        return f"The curves of every {group_columns} were fitted jointly, sharing {shared_parameters}."
    return group_columns and f"Each {group_columns} was fitted separately."


def _describe_constraint(constraint: ParameterConstraint) -> str:
    """Return a clause for a fixed or bounded parameter. An initial value alone needs none."""
    if constraint.fixed_value is not None:
        return f"{constraint.name} was fixed at {constraint.fixed_value:g}"
    bounds = {"at least": constraint.lower_bound, "at most": constraint.upper_bound}
    bounds_text = join_with_and([f"{relation} {bound:g}" for relation, bound in bounds.items() if bound is not None])
    return bounds_text and f"{constraint.name} was bounded to {bounds_text}"


def _describe_constraints(context: Context, fit_result: FitResult) -> str:
    settings = context.read_project(lambda project: project.model)
    constraints = settings.constraints if fit_result.family_key == settings.constrained_family_key else ()
    clauses = join_with_and(list(filter(None, map(_describe_constraint, constraints))))
    return clauses and f"Of its parameters, {clauses}."


def _describe_estimated_variance(variance_function: VarianceFunction, feature_names: list[str]) -> str:
    """Return the form of `variance_function`, such as "proportional to the square of x"."""
    covariate_index = variance_function.covariate_index if isinstance(variance_function, CovariateVariance) else None
    covariate = "the fitted value" if covariate_index is None else feature_names[covariate_index]
    if not isinstance(variance_function, PowerVariance):
        return f"a smooth function of {covariate}"
    exponent = variance_function.exponent
    power = {1.0: covariate, 2.0: f"the square of {covariate}"}.get(exponent, f"{covariate} to the power {exponent:g}")
    return f"proportional to {power}" + (", plus a constant" if variance_function.noise_floor else "")


def _describe_weighting(fit_result: FitResult) -> str:
    noise_model, column_settings = fit_result.noise_model, fit_result.dataset.column_settings
    variance_function, y_sigma_column = noise_model.variance_function, column_settings.y_sigma
    if isinstance(variance_function, EffectiveVariance):
        y_clause = f" and those of y from “{y_sigma_column}”" if y_sigma_column else ""
        return f"The standard uncertainties of x were taken from “{column_settings.x_sigma}”{y_clause}."
    if isinstance(variance_function, KnownVariance):
        return "The weights were 1/σ²" + (f", with σ from “{y_sigma_column}”." if y_sigma_column else ".")
    if variance_function is CONSTANT_VARIANCE:
        return "The residuals gave no evidence of unequal variance." if noise_model.is_estimated else ""
    if not noise_model.is_estimated:
        iteration_clause = ", with y the fitted value, by iteration" if variance_function.depends_on_fit else ""
        return f"The weights were {WEIGHTING_LABELS[column_settings.weighting]}{iteration_clause}."
    form = _describe_estimated_variance(variance_function, fit_result.dataset.feature_names)
    usage = "the weights were its inverse" if noise_model.is_weighted else "it entered the intervals, but not the fit"
    return f"The variance was modelled from the residuals as {form}; {usage}."


def _describe_autocorrelation(fit_result: FitResult) -> str:
    if not (correlation := fit_result.noise_model.autocorrelation):
        return ""
    order = "the file" if correlation.x_ranks is None else "x"
    return f"The errors were taken as first-order autoregressive in the order of {order} (ρ = {correlation.rho:.3g})."


def _describe_validation(context: Context) -> str:
    """Return a participle phrase, such as "assessed by 5-fold cross-validation of 40 observations"."""
    folds, split = pipeline.get_folded_observations(context), pipeline.get_split(context)
    settings = context.read_project(lambda project: project.split if project.sources else None)
    row_count, group_column = len(folds.observations), settings and settings.group_column
    if is_holdout := folds.method == "holdout":
        training_count = len(folds.training_observations)
        noun = "later others" if settings and settings.scheme == "ordered" else "others"
        text = f"fitted to {training_count:,} observations and validated on {row_count - training_count:,} {noun}"
    else:
        unit = "group" if group_column else "level" if folds.has_replicates else "observation"
        scheme = f"{len(folds.fold_boundaries) - 1}-fold" if folds.is_randomized else f"leave-one-{unit}-out"
        text = f"assessed by {scheme} cross-validation of {row_count:,} observations"
    if group_column:
        text += f", with observations of the same {group_column} kept together"
    elif split.has_replicates and not (settings and settings.role_column) and (folds.is_randomized or is_holdout):
        text += ", with replicates kept together"
    if simulation := pipeline.get_simulation(context):
        text += f" (random seed {simulation.seed})"
    elif settings and (split.is_randomized or pipeline.get_test_set_status(context)):
        text += f" (random seed {settings.seed})"
    return text


def _describe_degree_selection(context: Context) -> str:
    degrees = pipeline.get_validation_curve(context).validated_degrees
    selection = pipeline.get_degree_sweep(context).selection
    if degrees[-1] == 0 and selection.degree > 0 and not selection.is_overridden:
        return "The data leave no room to validate a higher degree than a line."
    validation = f"Polynomials of degree {degrees[0]} to {degrees[-1]} were {_describe_validation(context)}."
    degree, rule = selection.degree, RULE_DESCRIPTIONS[selection.rule]
    if pipeline.get_selected_candidate(context):
        return f"{validation} Among them, degree {degree} was preferred, by {rule}."
    if selection.is_overridden:
        rule_degree = pipeline.get_criteria(context).degree_by_rule[selection.rule]
        return f"{validation} Degree {degree} was fixed by the analyst; choosing by {rule} gives degree {rule_degree}."
    return f"{validation} Degree {degree} was chosen by {rule}."


def _describe_model_selection(context: Context) -> str:
    """Return how the family and its complexity were selected, and whether by a rule or by the analyst."""
    if pipeline.uses_common_form(context):
        return "All groups were given the one form of curve that suited them best together."
    candidate, simulation = pipeline.get_selected_candidate(context), pipeline.get_simulation(context)
    is_automatic = context.read_project(lambda project: project.model.family_key == AUTOMATIC_KEY)
    has_path = candidate and candidate.family.capabilities.has_path
    complexity_note = " The curve's flexibility was chosen from the data." if has_path else ""
    if candidate and not is_automatic:
        validation = _describe_validation(context)
        return f"The form of the curve was specified by the analyst.{complexity_note} It was {validation}."
    degree_text = _describe_degree_selection(context)
    if not candidate and (simulation or pipeline.get_degree_sweep(context).selection.is_overridden or not is_automatic):
        return degree_text
    comparison = pipeline.get_model_comparison(context)
    if not (alternative_count := len(comparison.alternatives)):
        return degree_text
    best_candidate = pipeline.get_model_selector(context).select_model(comparison)
    if simulation or best_candidate is not (candidate or comparison.polynomial):
        outcome = "and the analyst chose the form"
    elif candidate:
        outcome = (
            f"and the best of those that led it by more than {REQUIRED_AICC_MARGIN:g} was taken, "
            "with near ties going to the simpler"
        )
    else:
        outcome = "of which none was clearly better"
    return (
        f"{degree_text} That polynomial was compared by AICc with {alternative_count} other "
        f"{'forms' if alternative_count > 1 else 'form'} of curve, {outcome}.{complexity_note}"
    )


def _describe_test_set(context: Context) -> str:
    if not (status := pipeline.get_test_set_status(context)):
        return "There was no test set."
    development_row_count = len(pipeline.get_folded_observations(context).observations)
    test_row_count = pipeline.get_dataset(context).used_row_count - development_row_count
    return f"{test_row_count:,} observations were set aside as a test set. {TEST_SET_STATUS_DESCRIPTIONS[status]}"


def _describe_intervals(context: Context, fit_result: FitResult) -> str:
    level = format_percent(read_confidence_level(context))
    uncertainty = fit_result.uncertainty
    distribution = (
        "the normal distribution, with the given uncertainties taken as known"
        if math.isinf(uncertainty.dof)
        else f"Student's t on {round(uncertainty.dof, 1):,.10g} degrees of freedom"
    )
    condition_by_clause = {
        f"use {distribution}": True,
        "are conditional on the form of the curve": not fit_result.model_uncertainty,
        "allow along the curve for other forms that fitted nearly as well": fit_result.model_uncertainty,
        "take the predictors as exact": not isinstance(fit_result.noise_model.variance_function, EffectiveVariance),
        "rest on the means of the levels, whose replicates share an error": uncertainty.between_level_variance,
        "were widened for a pattern in the residuals": uncertainty.variance_inflation > 1,
        "allow for what a higher degree would add": uncertainty.squared_bias,
    }
    clauses = join_with_and([clause for clause, condition in condition_by_clause.items() if condition])
    is_linear = fit_result.model.family.capabilities.is_linear_smoother
    return join_sentences(
        f"Intervals are at {level}, {clauses}.",
        "" if is_linear else "Those of the parameters are profile-likelihood intervals.",
    )


def _describe_acceptance_criteria(acceptance: RunAcceptance) -> str:
    criteria, has_qcs = acceptance.criteria, acceptance.qcs.total_count > 0
    tolerance_by_level = (
        {"lowest and the highest": criteria.lloq_tolerance}
        if criteria.lloq_tolerance == criteria.uloq_tolerance
        else {"lowest": criteria.lloq_tolerance, "highest": criteria.uloq_tolerance}
    )
    exceptions = [
        f"±{format_percent(tolerance)} at the {level} level"
        for level, tolerance in tolerance_by_level.items()
        if tolerance != criteria.tolerance
    ]
    qc_clause = (
        f" and {criteria.min_qc_pass_fraction:.0%} of the QCs, "
        f"with {criteria.min_qc_pass_fraction_per_level:.0%} at each level,"
    )
    return (
        f"Acceptance required {criteria.min_standard_pass_fraction:.0%} of the standards, "
        f"at {criteria.min_passing_level_count} levels,{qc_clause if has_qcs else ''} "
        f"to be within ±{format_percent(criteria.tolerance)} of their nominal values"
        f"{f' ({join_with_and(exceptions)})' if exceptions else ''}."
    )


def _describe_calibration(context: Context) -> str:
    try:
        if not pipeline.has_samples(context):
            return ""
        acceptance = pipeline.get_acceptance(context) if pipeline.has_verdict(context) else None
    except InputError:
        return ""
    return join_sentences(
        "Values of x were read off the curve, with intervals from its prediction band.",
        _describe_acceptance_criteria(acceptance) if acceptance else None,
    )


@node
def summarize_methods(context: Context) -> str:
    """Return the methods paragraph of the final model."""
    fit_result = pipeline.get_fit_result(context)
    software_note = f"The analysis was done with Polysweep {__version__}."
    if math.isnan(fit_result.uncertainty.dof):
        interpolation_note = "It passes through every one, so it was not validated and has no intervals."
        return join_sentences(_describe_fit(context, fit_result), interpolation_note, software_note)
    return join_sentences(
        _describe_fit(context, fit_result),
        _describe_grouping(context),
        _describe_constraints(context, fit_result),
        _describe_weighting(fit_result),
        _describe_autocorrelation(fit_result),
        _describe_model_selection(context),
        _describe_test_set(context),
        _describe_intervals(context, fit_result),
        _describe_calibration(context),
        software_note,
    )
