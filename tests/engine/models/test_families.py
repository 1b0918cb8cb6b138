"""The contract of `ModelFamily`, `FitPath` and `FittedModel`, checked for every family."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine.data.observations import Observations
from engine.errors import InputError
from engine.expressions.evaluator import evaluate_expression
from engine.models.base import validate_by_refitting
from engine.models.log_x import LogXFamily
from engine.models.nonlinear import build_catalog_family, build_formula_family
from engine.models.polynomial.family import PolynomialFamily
from engine.models.polynomial.terms import PolynomialSpace
from engine.models.spline import build_spline_family
from engine.progress import run_to_completion
from engine.splits.folds import FoldedObservations

ROW_COUNT = 36
BIVARIATE_SPACE = PolynomialSpace(("a", "b"), (None, None))
UNIVARIATE_FAMILY_FACTORIES = frozendict(
    {
        "polynomial": lambda _: PolynomialFamily(max_degree=5),
        "through origin": lambda _: PolynomialFamily(PolynomialSpace(through_origin=True), 4),
        "fixed point": lambda _: PolynomialFamily(PolynomialSpace(through_origin=True, fixed_point=(2.0, 4.0)), 4),
        "spline": build_spline_family,
        "polynomial in log x": lambda _: LogXFamily(PolynomialFamily(max_degree=4)),
        "spline in log x": lambda observations: LogXFamily(
            build_spline_family(replace(observations, x=np.log10(observations.x)))
        ),
        "catalog model": lambda _: build_catalog_family("michaelis-menten"),
        "linear formula": lambda _: build_formula_family("a + b*ln(x) + c*x"),
    }
)
BIVARIATE_FAMILY_FACTORIES = frozendict(
    {
        "bivariate": lambda _: PolynomialFamily(BIVARIATE_SPACE, 3),
        "additive": lambda _: PolynomialFamily(replace(BIVARIATE_SPACE, is_additive=True), 4),
        "bivariate fixed point": lambda _: PolynomialFamily(
            replace(BIVARIATE_SPACE, through_origin=True, fixed_point=(2.0, 1.0, 4.0)), 3
        ),
    }
)
FAMILY_FACTORIES = UNIVARIATE_FAMILY_FACTORIES | BIVARIATE_FAMILY_FACTORIES
"""Functions that build a family for the given observations."""
FOLD_FACTORIES = frozendict(
    {
        "holdout": lambda observations: FoldedObservations(observations, (0, 26, ROW_COUNT), "holdout"),
        "kfold": lambda observations: FoldedObservations(observations, (0, 9, 15, 27, ROW_COUNT), "kfold"),
        "loo": lambda observations: FoldedObservations(observations, (0, ROW_COUNT), "loo"),
        "loo by level": lambda observations: FoldedObservations(
            observations, (0, ROW_COUNT), "loo", has_replicates=True
        ),
    }
)

parametrize_family = pytest.mark.parametrize("family_name", FAMILY_FACTORIES)
parametrize_weighting = pytest.mark.parametrize("is_weighted", [False, True], ids=["unweighted", "weighted"])


def make_observations(family_name, *, is_weighted=False, replicate_count=1):
    """Return a noisy saturation curve, with as many predictors as the family requires."""
    rng = np.random.default_rng(0)
    feature_count = 2 if family_name in BIVARIATE_FAMILY_FACTORIES else 1
    x = np.tile(rng.uniform(0.5, 9, (feature_count, ROW_COUNT // replicate_count)), replicate_count)
    weights = rng.uniform(0.2, 5, ROW_COUNT) if is_weighted else None
    return Observations(x, 10 * x[0] / (3 + x[0]) + 0.1 * rng.normal(size=ROW_COUNT), weights)


def fit_median_candidate(family_name, *, is_weighted=True):
    """Return the family's fitted model of median complexity."""
    observations = make_observations(family_name, is_weighted=is_weighted)
    fit_path = run_to_completion(FAMILY_FACTORIES[family_name](observations).fit(observations))
    return fit_path.get_model(fit_path.complexity_indices[len(fit_path.complexity_indices) // 2])


def refit_model(model, **observation_changes):
    """Fit the same candidate to a copy of the model's observations with `observation_changes`."""
    observations = replace(model.observations, **observation_changes)
    return run_to_completion(model.family.fit_candidate(observations, model.complexity_index))


def draw_query_points(model):
    """Return x of shape (feature_count, 50), in a range slightly wider than that of the data."""
    return np.random.default_rng(1).uniform(0.2, 10, (len(model.observations.x), 50))


def assert_validation_matches_refitting(family_name, split_name, observations):
    """Compare the family's own validation scores with those of refitting, and return both results."""
    family = FAMILY_FACTORIES[family_name](observations)
    folds = FOLD_FACTORIES[split_name](observations)
    actual = run_to_completion(family.validate(folds))
    expected = run_to_completion(validate_by_refitting(family, folds))

    rtol = 1e-5
    atol = rtol * np.median(expected.scores.unit_errors)
    assert actual.scores.unit_count == expected.scores.unit_count
    assert_allclose(actual.scores.unit_weights, expected.scores.unit_weights)
    assert_allclose(actual.scores.unit_errors, expected.scores.unit_errors, rtol=rtol, atol=atol)
    assert_allclose(actual.scores.mse, expected.scores.mse, rtol=rtol)
    assert_allclose(actual.scores.standard_error, expected.scores.standard_error, rtol=rtol)
    return actual, expected


@parametrize_family
@parametrize_weighting
@pytest.mark.parametrize("split_name", FOLD_FACTORIES)
def test_validation_matches_refitting(family_name, split_name, is_weighted):
    replicate_count = 2 if split_name == "loo by level" else 1
    observations = make_observations(family_name, is_weighted=is_weighted, replicate_count=replicate_count)
    actual, expected = assert_validation_matches_refitting(family_name, split_name, observations)
    assert actual.fit_path.complexity_indices == expected.fit_path.complexity_indices
    assert_allclose(actual.fit_path.rss, expected.fit_path.rss, rtol=1e-8)


@pytest.mark.parametrize("family_name", ["polynomial", "bivariate", "additive", "fixed point", "spline"])
@pytest.mark.parametrize("split_name", ["loo", "kfold"])
def test_high_leverage_row_preserves_unit_order(family_name, split_name):
    observations = make_observations(family_name)
    observations.x[0, 10] = 1e4
    assert_validation_matches_refitting(family_name, split_name, observations)


def test_unfittable_fold_scores_nan():
    observations = Observations(np.array([[0.0, 0, 0, 1]]), np.array([0.1, 0, -0.1, 1]))
    family = PolynomialFamily(PolynomialSpace(through_origin=True), 1)
    with pytest.raises(InputError):
        run_to_completion(family.fit(observations[:3]))

    validation = run_to_completion(validate_by_refitting(family, FoldedObservations(observations, (0, 4), "loo")))
    assert_allclose(validation.scores.unit_errors, [[0.01, 0, 0.01, np.nan]])


@parametrize_family
@parametrize_weighting
def test_fit_path_is_consistent_with_models(family_name, is_weighted):
    observations = make_observations(family_name, is_weighted=is_weighted)
    family = FAMILY_FACTORIES[family_name](observations)
    fit_path = run_to_completion(family.fit(observations))
    models = [fit_path.get_model(complexity_index) for complexity_index in fit_path.complexity_indices]

    residuals = np.array([observations.y - model.predict(observations.x) for model in models])
    assert_allclose(fit_path.compute_residuals(observations), residuals, atol=1e-10)
    assert_allclose([model.compute_residuals(observations) for model in models], residuals, atol=1e-10)
    most_complex_model = run_to_completion(family.fit_candidate(observations, fit_path.complexity_indices[-1]))
    assert_allclose(most_complex_model.compute_residuals(observations), residuals[-1], atol=1e-8)

    assert_allclose(fit_path.rss, residuals**2 @ observations.weights, rtol=1e-8)
    assert_allclose([model.rss for model in models], fit_path.rss, rtol=1e-8)
    training_scores = run_to_completion(fit_path.score(observations))
    assert_allclose(training_scores.mse, fit_path.rss / observations.total_weight, rtol=1e-8)

    assert_allclose([model.effective_dof for model in models], fit_path.effective_dof)
    assert (np.diff(fit_path.effective_dof) > 0).all()


def compute_gram_matrix(model):
    jacobian = model.compute_whitened_jacobian(model.observations.x)
    return (jacobian * model.observations.weights) @ jacobian.T


@parametrize_family
@parametrize_weighting
def test_leverages_sum_to_effective_dof(family_name, is_weighted):
    model = fit_median_candidate(family_name, is_weighted=is_weighted)
    assert np.trace(compute_gram_matrix(model)) == pytest.approx(model.effective_dof)


@parametrize_family
@parametrize_weighting
def test_jacobian_is_whitened(family_name, is_weighted):
    model = fit_median_candidate(family_name, is_weighted=is_weighted)
    gram_matrix = compute_gram_matrix(model)
    identity = np.eye(len(gram_matrix))
    if model.family.capabilities.is_penalized:
        # The remainder is the whitened penalty matrix, which is positive semidefinite.
        assert np.linalg.eigvalsh(identity - gram_matrix).min() > -1e-9
    else:
        assert_allclose(gram_matrix, identity, atol=1e-8)


@parametrize_family
def test_jacobians_predict_effect_of_response_perturbation(family_name):
    model = fit_median_candidate(family_name)
    # With zero residuals, the first-order expansion also holds for nonlinear models.
    model = refit_model(model, y=model.predict(model.observations.x))
    observations = model.observations
    perturbation = 1e-4 * np.random.default_rng(2).normal(size=ROW_COUNT)
    perturbed_y = observations.y + perturbation
    perturbed_model = refit_model(model, y=perturbed_y)

    x = draw_query_points(model)
    whitened_change = model.compute_whitened_jacobian(observations.x) @ (observations.weights * perturbation)
    prediction_change = perturbed_model.predict(x) - model.predict(x)
    parameter_change = perturbed_model.parameters.values - model.parameters.values
    assert_allclose(prediction_change, whitened_change @ model.compute_whitened_jacobian(x), atol=2e-8)
    assert_allclose(parameter_change, model.parameters.parameter_jacobian @ whitened_change, atol=2e-8)
    assert_allclose(model.refit_and_predict(perturbed_y[None], x)[0], perturbed_model.predict(x), atol=2e-8)


@parametrize_family
def test_fit_is_invariant_to_weight_scale(family_name):
    model = fit_median_candidate(family_name)
    rescaled_model = refit_model(model, explicit_weights=model.observations.explicit_weights * 1e12)
    x = draw_query_points(model)
    assert_allclose(rescaled_model.predict(x), model.predict(x), rtol=1e-7)


@parametrize_family
def test_derivative_matches_central_difference(family_name):
    model = fit_median_candidate(family_name)
    x = draw_query_points(model)
    step = np.zeros_like(x)
    step[0] = 1e-5
    expected = (model.predict(x + step) - model.predict(x - step)) / 2e-5
    assert_allclose(model.compute_derivative(x), expected, rtol=1e-6, atol=1e-7)


@parametrize_family
def test_equation_matches_predictions(family_name):
    model = fit_median_candidate(family_name)
    x = draw_query_points(model)
    actual = evaluate_expression(model.build_equation().expression, lambda feature: x[feature.index])
    assert_allclose(actual, model.predict(x), rtol=1e-9)


@parametrize_family
@pytest.mark.filterwarnings("error")
def test_predict_accepts_extreme_x_without_warning(family_name):
    model = fit_median_candidate(family_name)
    x = np.tile([np.nan, 1.0, -1e300, 1e300, np.inf], (len(model.observations.x), 1))
    predictions = model.predict(x)
    assert np.isnan(predictions[0])
    assert np.isfinite(predictions[1])
    assert model.predict(x[:, :0]).shape == (0,)


@pytest.mark.parametrize(("feature_count", "space"), [(1, PolynomialSpace()), (2, BIVARIATE_SPACE)])
def test_suspended_job_preserves_numpy_error_state(feature_count, space):
    """Check the state at each yield, because a job may be resumed or discarded on another thread."""
    rng = np.random.default_rng(0)
    observations = Observations(rng.uniform(size=(feature_count, 3000)), rng.normal(size=3000))
    initial_state = np.geterr()
    states = [np.geterr() for _ in PolynomialFamily(space, 3).fit(observations)]
    assert states
    assert all(state == initial_state for state in states)
