"""Decision, detection and quantification limits, against closed forms and the example of DIN 32645."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.special import stdtrit

from engine import pipeline
from engine.calibration.settings import AssaySettings
from tests.support.evaluators import make_fixed_degree_evaluator
from tests.support.outputs import run_analyze_json

REFERENCE_KEYS_BY_SUMMARY_KEY = frozendict(
    decision="decision_limit",
    detection="detection_limit_iterated",
    quantification="quantification_limit_iterated",
    critical_reading="critical_y",
    din_detection="detection_limit_din",
    din_quantification="quantification_limit_one_step",
    ich_detection="lod_3.3_sigma",
    ich_quantification="loq_10_sigma",
)


@pytest.mark.parametrize("true_slope", [3, -3])
def test_limits_of_line_match_closed_forms(true_slope):
    x = np.arange(1.0, 11)
    y = 50 + true_slope * x + np.random.default_rng(0).normal(size=10)
    (slope, _), (rss,), *_ = np.polyfit(x, y, 1, full=True)
    residual_dof = len(x) - 2
    method_sd = (rss / residual_dof) ** 0.5 / abs(slope)
    one_sided_t, two_sided_t = stdtrit(residual_dof, [0.99, 0.995])

    def compute_standard_error(new_x):
        return method_sd * np.sqrt(1 + 1 / len(x) + (new_x - x.mean()) ** 2 / np.sum((x - x.mean()) ** 2))

    decision_limit = one_sided_t * compute_standard_error(0)
    detection_limit = brentq(lambda limit: decision_limit + one_sided_t * compute_standard_error(limit) - limit, 0, 10)
    quantification_limit = brentq(lambda limit: 3 * two_sided_t * compute_standard_error(limit) - limit, 0, 10)

    actual = make_fixed_degree_evaluator(x, y, 1, assay=AssaySettings(alpha=0.01)).get(pipeline.get_detection_limits)
    assert_allclose(actual.decision_limit, decision_limit)
    assert_allclose(actual.detection_limit, detection_limit)
    assert_allclose(actual.quantification_limit, quantification_limit)
    assert_allclose(actual.ich_detection_limit, 3.3 * method_sd)
    assert_allclose(actual.ich_quantification_limit, 10 * method_sd)


@pytest.mark.parametrize(
    "options", [[], ["--model", "polynomial", "--degree", "1", "--weights", "none"]], ids=["default", "unweighted_line"]
)
def test_limits_match_din_32645(reference_data, options):
    directory = reference_data / "calibration"
    references = json.loads((directory / "expected.json").read_text())["din32645"]["computed"]["limits"]
    for reference in references:
        expected = {key: reference[reference_key] for key, reference_key in REFERENCE_KEYS_BY_SUMMARY_KEY.items()}
        summary = run_analyze_json(directory / "din32645.csv", "--alpha", reference["alpha"], *options)
        assert summary["limits"] == pytest.approx(expected, rel=1e-8)
