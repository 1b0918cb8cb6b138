"""The polynomial family: additive models, fixed points, extreme scales and derivatives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine.data.column_settings import ColumnSettings
from engine.data.dataset import build_dataset
from engine.errors import InputError
from engine.expressions.evaluator import evaluate_expression
from engine.models.polynomial.family import build_polynomial_family
from engine.progress import run_to_completion
from tests.support.factories import make_table


def fit_polynomial(degree, y, *, through_origin=False, is_additive=False, fixed_point=(), **predictors):
    """Return the fitted model of `degree`. `predictors` gives the values of each predictor column by name."""
    dataset = build_dataset(make_table(**predictors, y=y), ColumnSettings(x=tuple(predictors), y="y"))
    family = build_polynomial_family(
        dataset, degree, None, through_origin=through_origin, is_additive=is_additive, fixed_point=fixed_point
    )
    return run_to_completion(family.fit_candidate(dataset.observations, degree))


@pytest.mark.parametrize("degree", [2, 8])
def test_additive_model_has_no_interactions(degree):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=90), rng.lognormal(0, 0.5, 90)
    category = np.resize(["p", "q", "r"], 90)
    y = a * b + rng.normal(size=90)
    model = fit_polynomial(degree, y, is_additive=True, a=a, b=b, kind=category.tolist())

    higher_powers = [feature**power for power in range(2, degree + 1) for feature in (a, b)]
    design = np.column_stack([np.ones(90), a, b, category == "q", category == "r", *higher_powers])
    assert model.parameters.names[5:7] == ("a^2", "b^2")
    assert model.family.term_counts[-1] == model.effective_dof == design.shape[1]
    assert_allclose(model.parameters.values, np.linalg.lstsq(design, y)[0], rtol=1e-6)


def test_additive_model_omits_redundant_terms():
    timestamps = 1.7e9 + np.random.default_rng(1).uniform(0, 1000, 40)
    indicator = np.resize([0.0, 1.0], 40)
    y = np.sin(timestamps / 300) + indicator
    model = fit_polynomial(3, y, is_additive=True, a=timestamps, switch=indicator, hours=timestamps / 3600)

    assert model.parameters.names == ("1", "a", "switch", "a^2", "a^3")
    design = np.column_stack([indicator, np.vander(timestamps / 1000 - 1.7e6, 4)])
    assert_allclose(model.predict(model.observations.x), design @ np.linalg.lstsq(design, y)[0], atol=1e-7)


def test_line_through_fixed_point_reports_intercept():
    x = np.array([200.0, 400, 600, 800, 1100])
    y = np.array([93.1, 95.2, 96.4, 98.5, 100.7])
    model = fit_polynomial(1, y, fixed_point=(1000, 100), light=x)

    sum_of_squares = (x - 1000) @ (x - 1000)
    slope = (x - 1000) @ (y - 100) / sum_of_squares
    assert (model.parameters.names, model.effective_dof) == (("1", "light"), 1)
    assert_allclose(model.parameters.values, [100 - 1000 * slope, slope], rtol=1e-14)
    assert_allclose(np.abs(model.parameters.parameter_jacobian[:, 0]), np.array([1000, 1]) / sum_of_squares**0.5)


@pytest.mark.parametrize("is_additive", [False, True], ids=["interactions", "additive"])
@pytest.mark.parametrize("log_sigma", [0.2, 3], ids=["symmetric", "skewed"])
def test_surface_through_fixed_point_matches_least_squares(is_additive, log_sigma):
    rng = np.random.default_rng(2)
    a, b = rng.lognormal(0, log_sigma, (2, 50))
    y = rng.normal(size=50)
    model = fit_polynomial(3, y, fixed_point=(2, -1, 7), is_additive=is_additive, a=a, b=b)

    exponents = [(i, j) for i in range(4) for j in range(4 - i) if i + j > 0]
    if is_additive:
        exponents = [pair for pair in exponents if 0 in pair]
    design = np.column_stack([(a - 2) ** i * (b + 1) ** j for i, j in exponents])
    design /= np.linalg.norm(design, axis=0)
    assert_allclose(model.predict(model.observations.x), 7 + design @ np.linalg.lstsq(design, y - 7)[0], atol=1e-6)
    assert model.predict(np.array([[2.0], [-1.0]])) == pytest.approx(7, abs=1e-12)


@pytest.mark.parametrize(
    ("fit_arguments", "expected_message"),
    [
        ({"fixed_point": (1, 2, 3)}, "needs 2 numbers"),
        ({"fixed_point": (1, 2), "through_origin": True}, "not both"),
        ({"fixed_point": (1, np.nan)}, "limit"),
        ({"fixed_point": (1, 0, 2), "kind": list("aabb")}, "category"),
    ],
)
def test_invalid_fixed_point_is_rejected(fit_arguments, expected_message):
    with pytest.raises(InputError, match=expected_message):
        fit_polynomial(1, [1, 2, 3, 5], x=[1, 2, 3, 4], **fit_arguments)


@pytest.mark.parametrize(("x_scale", "y_scale"), [(1e-59, 1e58), (1e58, 1e-59)])
def test_predictor_is_scaled_only_if_coefficients_exceed_float_range(x_scale, y_scale):
    x = np.linspace(1, 9, 30)
    y = np.sin(x)
    quadratic = fit_polynomial(2, y * y_scale, x=x * x_scale)
    assert_allclose(quadratic.parameters.values, np.polyfit(x, y, 2)[::-1] * y_scale / x_scale ** np.arange(3))

    sextic = fit_polynomial(6, y * y_scale, x=x * x_scale)
    assert sextic.parameters.names[2] == f"((x - {5 * x_scale:.0e})/{4 * x_scale:.0e})^2"
    assert_allclose(sextic.parameters.values, np.polyfit((x - 5) / 4, y, 6)[::-1] * y_scale)
    equation = sextic.build_equation()
    assert "scaled" in equation.note
    equation_values = evaluate_expression(equation.expression, lambda _: x * x_scale)
    assert_allclose(equation_values, sextic.predict(sextic.observations.x))


def test_partial_derivative_is_accurate_with_leverage_point():
    a, b = np.random.default_rng(4).uniform(0, 1, (2, 40))
    a[0] = 1e3
    model = fit_polynomial(3, a**2 * b + b, a=a, b=b)
    assert_allclose(model.compute_derivative(model.observations.x[:, 1:]), (2 * a * b)[1:], atol=1e-7)
