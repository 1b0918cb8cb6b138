"""Inverse prediction: the roots of a calibration curve, and their intervals."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine import pipeline
from engine.calibration.curve import build_calibration_curve
from engine.calibration.inverse_prediction import build_inversion_grid, invert_readings
from engine.calibration.settings import FixedPredictor
from engine.data.user_input import PredictionQuery
from engine.errors import InputError
from engine.inference.settings import InferenceSettings
from engine.models.settings import ModelSettings
from engine.progress import run_to_completion
from tests.engine.models.polynomial.test_accuracy import X_SAMPLERS
from tests.support.evaluators import make_fixed_degree_evaluator
from tests.support.outputs import run_analyze_json
from tests.support.paths import CASES_DIRECTORY

EXPECTED = json.loads((CASES_DIRECTORY / "expected.json").read_text(encoding="utf-8"))


def solve_case(file_name):
    """Return the roots that `analyze` reports for the first reading of a file in `CASES_DIRECTORY`."""
    return run_analyze_json(CASES_DIRECTORY / file_name, *EXPECTED[file_name]["args"])["inverses"][0]["solutions"]


def invert_function(function, levels, readings, half_width=0.01):
    """Invert `function`, calibrated at `levels`, under a prediction band of constant `half_width`."""

    def compute_band(x):
        with np.errstate(all="ignore"):
            return function(x) + np.array([[0], [-half_width], [half_width]])

    grid = build_inversion_grid(function, np.array(levels, float))
    return run_to_completion(invert_readings(grid, compute_band, np.array(readings, float)))


def fit_calibration_curve(x, y, degree, **settings):
    return build_calibration_curve(make_fixed_degree_evaluator(x, y, degree, **settings).get(pipeline.get_fit_result))


def draw_probe_points(levels, rng):
    """Return sorted points in every gap between `levels`, both uniform and logarithmically close to either end."""
    fractions = np.append(rng.uniform(0, 1, 20), 10 ** rng.uniform(-8, 0, 20))
    offsets = np.outer(np.diff(levels), np.append(fractions, 1 - fractions))
    return np.sort(levels[:-1, None] + offsets, axis=None)


def invert_plane(*fixed_predictors):
    """Solve 26 = 1 + 2 x1 + 3 x2, fitted to predictors between 0 and 10."""
    x1, x2 = np.random.default_rng(0).uniform(0, 10, (2, 40))
    evaluator = make_fixed_degree_evaluator(
        [x1, x2], 1 + 2 * x1 + 3 * x2, 1, inverse_query=PredictionQuery("26"), fixed_predictors=fixed_predictors
    )
    return evaluator.get(pipeline.get_inverse_predictions)


def test_widely_spaced_standards_cause_no_spurious_roots():
    expected = EXPECTED["false-roots.csv"]["all_exact_roots_in_range"]
    assert_allclose([root["x"] for root in solve_case("false-roots.csv")], expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("file_name", "is_extrapolated"),
    [("reading-below-blank.csv", True), ("added-amounts.csv", True), ("inverse-with-covariate.csv", False)],
)
def test_root_matches_reference_value(file_name, is_extrapolated):
    expected = EXPECTED[file_name]
    (root,) = solve_case(file_name)
    assert root["extrapolated"] is is_extrapolated
    assert root["x"] == pytest.approx(expected["inverse_x"], rel=1e-9)
    if "low" in expected:
        assert_allclose([root["low"], root["high"]], [expected["low"], expected["high"]], rtol=1e-8)


@pytest.mark.parametrize("distribution", X_SAMPLERS)
@pytest.mark.parametrize("degree", [1, 2, 5, 9, None], ids=lambda degree: degree or "spline")
def test_roots_coincide_with_sign_changes(distribution, degree):
    rng = np.random.default_rng(degree or 0)
    x = X_SAMPLERS[distribution](rng, 30)
    ranks = np.argsort(np.argsort(x))
    y = np.sin(5 * ranks / 30) + 0.05 * rng.normal(size=30)
    model = ModelSettings(family_key="polynomial" if degree else "spline")
    calibration_curve = fit_calibration_curve(x, y, degree, model=model)
    predict = calibration_curve.inversion_grid.predict
    probe_x = draw_probe_points(np.sort(x), rng)
    readings = rng.uniform(-1, 1, 25)
    roots = run_to_completion(calibration_curve.invert(readings, InferenceSettings()))

    # Each root has a negligible residual, or a sign change within 8 ULPs.
    residuals, left_residuals, right_residuals = (
        predict(roots.x + ulp_count * np.spacing(roots.x)) - readings[roots.reading_indices] for ulp_count in (0, -8, 8)
    )
    assert ((np.abs(residuals) < 1e-6) | (left_residuals * right_residuals <= 0)).all()

    # Each sign change between adjacent probe points contains a root.
    for reading_index, reading in enumerate(readings):
        root_x = roots.x[roots.reading_indices == reading_index]
        for probe_index in np.flatnonzero(np.diff(predict(probe_x) > reading)):
            assert ((probe_x[probe_index] <= root_x) & (root_x <= probe_x[probe_index + 1])).any()


def test_parabola_yields_both_roots():
    x = np.arange(11.0)
    evaluator = make_fixed_degree_evaluator(x, 10 * x - x**2, 2, inverse_query=PredictionQuery("16\n26\n25\n0"))
    roots = evaluator.get(pipeline.get_inverse_predictions)
    assert roots.reading_indices.tolist() == [0, 0, 2, 3, 3]
    assert_allclose(roots.x, [2, 8, 5, 0, 10], atol=1e-6)
    assert not roots.is_extrapolated.any()


def test_extrapolation_stops_at_turning_point():
    roots = invert_function(lambda x: x**3 - 3 * x, levels=[2, 3, 4], readings=[0, -1.9, -2.1, 1e6])
    assert roots.reading_indices.tolist() == [0, 1, 3]
    assert roots.is_extrapolated.all()
    assert roots.x[0] == pytest.approx(3**0.5)


def test_sigmoid_has_no_root_beyond_asymptotes():
    def compute_sigmoid(x):
        return 0.05 + 3 * x**1.2 / (250**1.2 + x**1.2)

    roots = invert_function(compute_sigmoid, levels=[0, 3, 30, 300, 3000], readings=[0.04, 0.055, 1.55, 3.045, 3.06])
    assert roots.reading_indices.tolist() == [1, 2, 3]
    assert_allclose(compute_sigmoid(roots.x), [0.055, 1.55, 3.045], rtol=1e-12)
    assert (roots.lower[0], roots.upper[2]) == (0, np.inf)
    assert roots.is_extrapolated.tolist() == [False, False, True]


def test_line_in_log_x_is_inverted_across_decades():
    def compute_response(x):
        return 38 - 3.3 * np.log10(x)

    true_x = 10.0 ** np.array([-4, 0.5, 3.3, 5.9, 9])
    roots = invert_function(compute_response, 10.0 ** np.arange(7), compute_response(true_x), half_width=0.33)
    expected = np.outer(10.0 ** np.array([-0.1, 0, 0.1]), true_x)
    assert_allclose([roots.lower, roots.x, roots.upper], expected, rtol=1e-8)


def test_root_is_found_where_secant_method_diverges():
    roots = invert_function(lambda x: np.cbrt(x - 2.3) + x / 100, levels=range(5), readings=[0.023, 0.1])
    assert_allclose(roots.x, [2.3, 2.3 + 0.077**3], rtol=1e-7)


def test_pole_is_not_reported_as_root():
    roots = invert_function(lambda x: 1 / (x - 2.3), levels=[0, 1, 2, 3, 4], readings=[2, -2, 0])
    assert_allclose(roots.x, [2.8, 1.8])


def test_sine_has_two_roots_per_period():
    roots = invert_function(np.sin, levels=np.linspace(0, 160 * np.pi, 500), readings=[0.999])
    phases = [np.arcsin(0.999), np.pi - np.arcsin(0.999)]
    assert_allclose(roots.x, np.add.outer(2 * np.pi * np.arange(80), phases).ravel())


def test_interval_ends_where_prediction_band_crosses_reading():
    x = np.linspace(1, 10, 12)
    y = 30 - x - x**2 / 10 + np.random.default_rng(3).normal(size=12) / 3
    calibration_curve = fit_calibration_curve(x, y, 2)
    readings = np.array([8.0, 21.0])
    settings = InferenceSettings()
    roots = run_to_completion(calibration_curve.invert(readings, settings))
    assert_allclose(calibration_curve.predict(roots.lower, settings).prediction_lower, readings, rtol=1e-9)
    assert_allclose(calibration_curve.predict(roots.x, settings).y, readings, rtol=1e-9)
    assert_allclose(calibration_curve.predict(roots.upper, settings).prediction_upper, readings, rtol=1e-9)


def test_interval_spans_turning_point_within_band():
    roots = invert_function(lambda x: 25 - (x - 5) ** 2, levels=range(11), readings=[24.75], half_width=0.75)
    assert_allclose([roots.lower, roots.x, roots.upper], [[4, 4], [4.5, 5.5], [6, 6]])


def test_constant_model_raises():
    evaluator = make_fixed_degree_evaluator(range(6), [0, 1, -1, 1, -1, 0.5], 0, inverse_query=PredictionQuery("0.08"))
    with pytest.raises(InputError, match="flat"):
        evaluator.get(pipeline.get_inverse_predictions)


def test_free_predictor_is_solved_for():
    assert_allclose(invert_plane(FixedPredictor("x1", "5")).x, [5])


def test_root_outside_predictor_range_is_extrapolated():
    roots = invert_plane(FixedPredictor("x2", "-1"))
    assert roots.x[0] == pytest.approx(14)
    assert roots.is_extrapolated[0]


def test_two_free_predictors_raise():
    with pytest.raises(InputError, match="To find “x1” from y, give the value at which to hold “x2”"):
        invert_plane()
