"""Selection among model families."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit

from engine import pipeline
from engine.data.simulation import SimulationSettings
from engine.errors import InputError
from engine.models.settings import ModelSettings
from engine.pipeline.context import Evaluator, Request
from engine.presentation.inference import summaries
from engine.settings.project import Project
from engine.splits.splitters import TEST, SplitSettings
from tests.support.evaluators import make_default_evaluator
from tests.support.factories import make_evaluator, open_test_set
from tests.support.outputs import run_analyze_json
from tests.support.paths import CASES_DIRECTORY
from tests.support.selection_cases import make_noisy_decay

DILUTIONS_PATH = CASES_DIRECTORY / "tenfold-dilutions.csv"


def fit_with_defaults(x, y):
    """Return the `FitResult` of `analyze` without options, which opens the test set."""
    return open_test_set(make_default_evaluator(x, y)).get(pipeline.get_fit_result)


def make_sealed_evaluator(x, y):
    return make_evaluator(x, y, split=SplitSettings(), model=ModelSettings())


def list_candidate_aiccs(evaluator):
    return [candidate.aicc for candidate in evaluator.get(pipeline.get_deciding_comparison).candidates]


@pytest.mark.parametrize("replicate_count", [1, 3])
def test_two_levels_select_line(replicate_count):
    x = np.repeat([4.0, 7.0], replicate_count)
    y = 403 - 58 * x + np.tile(np.arange(replicate_count) - replicate_count // 2, 2)
    assert_allclose(fit_with_defaults(x, y).parameters.values, [403, -58])


def test_dilution_series_selects_line_in_log_x():
    summary = run_analyze_json(DILUTIONS_PATH, "--invert", "26")
    model = summary["model"]
    assert (model["family"], model["x_scale"]) == ("polynomial", "log")
    assert (model["degree"], model["coefficients"]) == (None, None)
    assert summary["inverses"][0]["solutions"][0]["x"] == pytest.approx(4329.94, rel=1e-5)
    (selected,) = (candidate for candidate in summary["rivals"] if candidate["chosen"])
    assert (selected["family"], selected["x_scale"]) == ("polynomial", "log")


@pytest.mark.parametrize("option", ["--degree 1", "--max-degree 3", "--rule aicc", "--through-origin"])
def test_polynomial_option_disables_other_families(option):
    summary = run_analyze_json(DILUTIONS_PATH, *option.split())
    assert summary["model"]["x_scale"] == "linear"
    assert len(summary["rivals"]) == 1


def test_exponential_fit_matches_curve_fit():
    x, y = make_noisy_decay(40)
    expected, covariance = curve_fit(lambda x, a, k, c: a * np.exp(-k * x) + c, x, y, [5, 1, 1])
    model = ModelSettings(family_key="formula", formula="a*exp(-k*x) + c")
    formula_fit = make_evaluator(x, y, model=model).get(pipeline.get_fit_result)
    assert_allclose(formula_fit.parameters.values, expected, rtol=1e-4)
    assert_allclose(formula_fit.standard_errors, np.sqrt(covariance.diagonal()), rtol=1e-4)
    assert_allclose(fit_with_defaults(x, y).predict(x[None]), formula_fit.predict(x[None]), rtol=1e-6)


def test_failing_candidate_is_reported():
    x, y = make_noisy_decay(30)
    evaluator = make_evaluator(x - 5, y, model=ModelSettings(formula="a*ln(x)"))
    (failure,) = evaluator.get(pipeline.get_deciding_comparison).failures
    assert "has no value" in failure.reason
    assert evaluator.get(pipeline.get_fit_result).family_key == "exponential"


def test_failing_requested_family_raises():
    x, y = make_noisy_decay(30)
    evaluator = make_evaluator(x - 5, y, model=ModelSettings(family_key="formula", formula="a*ln(x)"))
    with pytest.raises(InputError, match="has no value"):
        evaluator.get(pipeline.get_fit_result)


def test_family_comparison_is_independent_of_test_responses():
    x, y = make_noisy_decay(100)
    original = make_sealed_evaluator(x, y)
    is_test = original.get(pipeline.get_split).split_labels == TEST
    perturbed = make_sealed_evaluator(x, np.where(is_test, 50, y))
    assert list_candidate_aiccs(perturbed) == list_candidate_aiccs(original)


def test_locked_selection_keeps_family_after_opening():
    sealed = make_sealed_evaluator(*make_noisy_decay(100))
    project = replace(sealed.request.project, selection=sealed.get(pipeline.get_locked_selection))
    locked = Evaluator(Request(project, open_test_set(sealed).request.log))
    assert locked.get(pipeline.get_test_set_status) == "opened"
    assert locked.get(pipeline.get_fit_result).family_key == "exponential"
    assert locked.get(pipeline.get_selected_test_scores).scores.mse[0] == pytest.approx(0.02**2, rel=0.6)


def test_true_family_is_selected_most_often_in_bootstrap():
    selection_counts = make_sealed_evaluator(*make_noisy_decay(100)).get(pipeline.get_family_stability)
    ((family_name, _),) = selection_counts.most_common(1)
    assert family_name == "Exponential"


def test_large_data_are_subsampled_only_for_comparison():
    x, y = make_noisy_decay(50_000)
    evaluator = open_test_set(make_default_evaluator(x, y))
    assert len(evaluator.get(pipeline.get_model_selector).development_set) < 40_000
    assert len(evaluator.get(pipeline.get_selected_model).fit_path.observations) == 40_000
    assert_allclose(evaluator.get(pipeline.get_fit_result).predict(x[None]), 1 + 5 * np.exp(-1.5 * x), atol=0.01)


def test_simulation_keeps_polynomial_by_default():
    simulation = SimulationSettings(formula="exp(-6(x + 1))", sigma=0.005, training_row_count=40)
    evaluator = Evaluator(Request(Project(simulation=simulation)))
    assert evaluator.get(pipeline.get_fit_result).family_key == "polynomial"
    assert "A simulation keeps the polynomial" in evaluator.get(summaries.summarize_model_comparison)


def test_narrow_peaks_are_not_mistaken_for_autocorrelation():
    x = np.linspace(0, 1, 200)
    true_y = 3 * np.exp(-(((x - 0.3) / 0.02) ** 2)) + 2 * np.exp(-(((x - 0.7) / 0.05) ** 2))
    fit_result = fit_with_defaults(x, true_y + 0.3 * np.random.default_rng(0).normal(size=200))
    assert fit_result.family_key == "spline"
    assert fit_result.noise_model.autocorrelation is None
    assert np.std(fit_result.predict(x[None]) - true_y) < 0.2


def test_formula_is_fitted_without_residual_dof():
    model = ModelSettings(family_key="formula", formula="a + b*x")
    evaluator = make_evaluator([1, 2], [3, 5], weighting="auto", model=model)
    assert_allclose(evaluator.get(pipeline.get_fit_result).parameters.values, [1, 2])
