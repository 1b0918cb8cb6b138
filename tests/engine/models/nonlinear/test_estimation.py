"""Parameter estimation without initial values."""

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import least_squares

from engine.data.observations import Observations
from engine.errors import InputError
from engine.models.nonlinear import build_catalog_family, build_formula_family
from engine.models.settings import ParameterConstraint
from engine.progress import run_to_completion
from tests.support.nonlinear_fits import (
    DECAY_X,
    DECAY_Y,
    add_noise,
    build_model_function,
    compute_confidence_intervals,
    compute_dose_response,
    compute_standard_errors,
    fit_family,
)

THREE_PEAKS_FORMULA = "+".join(f"a{number}*exp(-((x-m{number})/s{number})^2)" for number in (1, 2, 3))
DIFFICULT_PROBLEMS = [
    ("a*sin(w*x+p)+c", [2, 50.3, 1, 5], np.linspace(0, 10, 400)),
    ("a*sin(2*pi*x/T+p)+c+d*x", [2, 1.25, 1, 5, 0.1], np.random.default_rng(1).uniform(1900, 2000, 400)),
    ("a*sin(w*x+p)+b*sin(v*x+q)", [2, 7, 1, 1, 31, 2], np.linspace(0, 10, 300)),
    ("a*sin(w*x+p)^2", [2, 16, 1], np.linspace(0, 10, 400)),
    ("a*exp(-x/t)*cos(w*x+p)+c", [2, 3, 25, 1, 5], np.linspace(0, 10, 300)),
    (THREE_PEAKS_FORMULA, [5, 40, 6, 8, 50, 5, 4, 61, 7], np.linspace(0, 100, 200)),
    ("a*exp(-k*x)+c", [3 * np.exp(60), 0.3, 1], np.linspace(200, 215, 40)),
    ("L/(1+exp(-k*(x-x0)))", [300, 0.2, 1985], np.linspace(1950, 2020, 30)),
    ("bottom+(top-bottom)/(1+10^((mid-x)*h))", [3, 100, -7, -1.3], np.linspace(-10, -4, 20)),
    ("V*x/(K+x+x^2/Ki)", [10, 2e-5, 1e-3], np.geomspace(1e-6, 1e-2, 16)),
    ("a/(x^5*(exp(b/x)-1))", [1e-16, 2.5e-6], np.linspace(2e-7, 3e-6, 60)),
    ("4*eps*((s/x)^12-(s/x)^6)", [1.6e-21, 3.4e-10], np.linspace(3.2e-10, 9e-10, 40)),
    ("a*(Tc-x)^b", [2, 330, 0.35], np.linspace(273, 328, 30)),
    ("A/sqrt((w0^2-x^2)^2+(g*x)^2)", [1e8, 6000, 400], np.linspace(1000, 12000, 100)),
    ("a+b*x+c*max(x-k,0)", [1, 0.1, 0.5, 63], np.linspace(0, 100, 50)),
    ("a*k/l*(x/l)^(k-1)*exp(-(x/l)^k)", [100, 2.5, 700], np.linspace(0, 2000, 40)),
]
"""Multimodal or badly scaled problems, each as a formula, its true parameters and the x values."""


def evaluate_formula(formula, parameters, x):
    return build_model_function(formula).evaluate(np.array([parameters], float), x[None, None])[0]


@pytest.mark.parametrize(
    ("formula", "true_parameters", "x"), DIFFICULT_PROBLEMS, ids=[formula for formula, _, _ in DIFFICULT_PROBLEMS]
)
def test_global_minimum_is_found(formula, true_parameters, x):
    """Compare the RSS with that of scipy's local search, started at the true parameters."""
    true_y = evaluate_formula(formula, true_parameters, x)
    y = add_noise(true_y, 0.01 * np.ptp(true_y), seed=2)

    def compute_scaled_residuals(relative_parameters):
        return (evaluate_formula(formula, relative_parameters * true_parameters, x) - y) / np.ptp(y)

    scipy_result = least_squares(compute_scaled_residuals, np.ones(len(true_parameters)), method="lm")
    scipy_rss = 2 * scipy_result.cost * np.ptp(y) ** 2
    assert fit_family(build_formula_family(formula), x, y).rss <= scipy_rss * (1 + 1e-6)


def test_peaks_are_reproducibly_in_canonical_form():
    """Expect ascending centers and positive widths, among the many equivalent solutions."""
    true_parameters = [5, 30, 6, 8, 50, 5, 4, 61, 7]
    x = np.linspace(0, 100, 100)
    y = evaluate_formula(THREE_PEAKS_FORMULA, true_parameters, x)
    first_model, second_model = (fit_family(build_formula_family(THREE_PEAKS_FORMULA), x, y) for _ in range(2))
    assert first_model.parameters.values == approx(true_parameters)
    assert first_model.parameters.values.tolist() == second_model.parameters.values.tolist()


def test_linear_formula_matches_weighted_least_squares():
    x = DECAY_X + 1
    weights = np.linspace(1, 4, 30)
    model = fit_family(build_formula_family("A + B*ln(x) + C*ln(x)^3"), x, DECAY_Y, weights)
    assert not model.parameterization.function.nonlinear_parameters

    design = np.log(x)[:, None] ** [0, 1, 3] * np.sqrt(weights)[:, None]
    assert model.parameters.values == approx(np.linalg.lstsq(design, DECAY_Y * np.sqrt(weights))[0], rel=1e-10)
    jacobian = model.parameters.parameter_jacobian
    assert jacobian @ jacobian.T == approx(np.linalg.inv(design.T @ design))


@pytest.mark.parametrize(
    ("family", "x", "expected_message"),
    [
        (build_formula_family("a + b*ln(x)"), DECAY_X, "no value at x = 0"),
        (build_formula_family("a*exp(-k*x) + c"), DECAY_X + 1.7e9, r"Write \(x − 1700000000\)"),
        (build_catalog_family("4pl"), DECAY_X - 1, "x of zero or more"),
        (build_catalog_family("4pl"), DECAY_X // 4, "4 parameters to fit, and the rows have only 3 different x"),
        (build_catalog_family("4pl"), [DECAY_X, DECAY_X], "one predictor"),
    ],
)
def test_unsupported_x_is_rejected(family, x, expected_message):
    with pytest.raises(InputError, match=expected_message):
        fit_family(family, x, DECAY_Y)


def test_pole_within_data_range_is_rejected():
    family = build_catalog_family("rational-1-1", [ParameterConstraint("c", initial_value=-0.17)])
    with pytest.raises(InputError, match="infinity near x = 6"):
        fit_family(family, DECAY_X, 1 / (DECAY_X - 6))


@pytest.mark.parametrize(("predictor_names", "dose_expression"), [(["u"], "x"), (["u", "v"], "x1 + x2")])
def test_large_dataset_is_refined_on_all_rows_with_progress(predictor_names, dose_expression):
    rng = np.random.default_rng(3)
    x = rng.uniform(0, 500, (len(predictor_names), 100_000))
    doses = x.sum(axis=0)
    y = compute_dose_response(doses) + rng.normal(0, 0.1, len(doses))
    family = build_formula_family(f"b + (t - b)/(1 + (m/({dose_expression}))^h)", predictor_names)
    progress_reports = []
    model = run_to_completion(family.fit(Observations(x, y)), progress_reports.append).get_model(0)
    assert len(progress_reports) > 20

    scipy_result = least_squares(
        lambda parameters: compute_dose_response(doses, *parameters) - y, model.parameters.values, method="lm"
    )
    assert model.rss == approx(2 * scipy_result.cost, rel=1e-11)
    wald_width = 2 * 1.96 * compute_standard_errors(model)["t"]
    assert np.ptp(compute_confidence_intervals(model)["t"]) == approx(wald_width, rel=0.01)
