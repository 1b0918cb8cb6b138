"""The claims in each example's note, against its results."""

from dataclasses import replace

import numpy as np
import pytest

from engine import pipeline
from engine.pipeline.context import Evaluator, Request
from engine.plotting.chart import Line
from engine.presentation.bias_variance.summaries import summarize_sample_size_effect
from engine.presentation.calibration.summaries import summarize_run_acceptance
from engine.presentation.calibration.tables import tabulate_samples
from engine.presentation.inference.plots import plot_final_model
from engine.presentation.model_selection.gallery_plots import PANEL_PLOTS
from engine.presentation.noise.tables import tabulate_weighting_comparison
from engine.progress import run_to_completion
from engine.project.examples import EXAMPLES
from tests.support.factories import open_test_set


def find_column_values(result_table, name_prefix):
    return next(column.values for column in result_table.columns if column.name.startswith(name_prefix))


def check_calibration_demo(evaluator):
    validation_curve = evaluator.get(pipeline.get_validation_curve)
    assert (np.diff(validation_curve.training_mse) < 0).all()
    assert validation_curve.validation_scores.mse.argmin() == 2
    titles = [evaluator.get(plot).title for plot in PANEL_PLOTS]
    assert titles == ["Degree 0: underfits", "Degree 1: underfits", "Degree 2: chosen", "Degree 9: overfits"]


def check_underfitted_line(evaluator):
    components_by_size = evaluator.get(pipeline.get_bias_variance_by_sample_size)
    squared_bias, variance = components_by_size.interpolate(np.array([30, 300, 3000.0]))
    assert squared_bias[:, 1].round(2).tolist() == [0.09] * 3
    assert variance[-1, 1] < variance[0, 1] / 90
    assert squared_bias[:, 2].max() < 1e-20
    assert "mostly bias" in evaluator.get(summarize_sample_size_effect)


def check_decay(evaluator):
    components = {entry.candidate.family.key: entry for entry in evaluator.get(pipeline.get_bias_variance_by_family)}
    true_family = components["exponential"]
    assert true_family.squared_bias == 0
    assert components["formula"].squared_bias > 3 * true_family.variance
    for flexible_family in (components["polynomial"], components["spline"]):
        assert flexible_family.variance > max(1.5 * true_family.variance, 3 * flexible_family.squared_bias)


def check_three_predictors(evaluator):
    validation_curve = evaluator.get(pipeline.get_validation_curve)
    assert validation_curve.fit_path.effective_dof[[2, 5]].tolist() == [10, 56]
    assert (np.diff(validation_curve.validation_scores.mse[2:]) > 0).all()


def check_drifting_process(evaluator):
    test_mse = open_test_set(evaluator).get(pipeline.get_polynomial_test_scores).scores.mse[2]
    validation_mse = evaluator.get(pipeline.get_validation_curve).validation_scores.mse[2]
    assert round(test_mse / validation_mse) == 2


def check_lung_capacity(evaluator):
    assert evaluator.get(pipeline.get_dataset).used_row_count == 606
    assert len(evaluator.get(pipeline.get_folded_observations).training_observations) == 424
    assert evaluator.get(pipeline.get_degree_stability).selection_frequencies.max() < 0.5

    view = replace(evaluator.request.view, extrapolation_limit_text="25")
    chart = Evaluator(replace(evaluator.request, view=view), evaluator.cache).get(plot_final_model)
    lines = [layer for layer in chart.layers if isinstance(layer, Line)]
    assert chart.x_axis.limits[1] >= lines[0].x[-1] == 25
    extrapolated_spread = np.ptp([line.y[-1] for line in lines])
    interpolated_spread = np.ptp([np.interp(12, line.x, line.y) for line in lines])
    assert extrapolated_spread > 10 * interpolated_spread


def check_weighted_calibration(evaluator):
    table = evaluator.get(tabulate_weighting_comparison)
    error_by_weighting = dict(zip(find_column_values(table, "Weights"), find_column_values(table, "Σ"), strict=True))
    assert evaluator.get(pipeline.get_noise_model).is_estimated
    assert error_by_weighting["None"] > 3 * error_by_weighting["Automatic"]


def check_dose_response(evaluator):
    fit_result = evaluator.get(pipeline.get_fit_result)
    lower, upper = fit_result.compute_confidence_intervals(0.95)[:, fit_result.parameters.names.index("ec50")]
    assert fit_result.model.family.key == "4pl"
    assert lower < 12 < upper


def check_impact(evaluator):
    x_before_impact = np.linspace(1, 13, 50)[None]
    polynomial = evaluator.get(pipeline.get_model_comparison).polynomial.model
    spline = evaluator.get(pipeline.get_fit_result).model
    assert evaluator.get(pipeline.get_selected_model).family.key == "spline"
    assert np.ptp(polynomial.predict(x_before_impact)) > 2.5 * np.ptp(spline.predict(x_before_impact))


def check_lab_run(evaluator):
    assert evaluator.get(summarize_run_acceptance).startswith("The run passes: 15 of 16 standards")
    flags = find_column_values(evaluator.get(tabulate_samples), "Flag")
    assert sum("the lowest standard" in flag or "the highest standard" in flag for flag in flags) == 2


def check_mauna_loa(evaluator):
    validation_mse = evaluator.get(pipeline.get_validation_curve).validation_scores.mse
    assert validation_mse[6:].min() > 100 * validation_mse[evaluator.get(pipeline.get_selected_degree)]
    assert not evaluator.get(pipeline.is_calibration)


CHECKS_BY_NAME_FRAGMENT = frozendict(
    {
        "Calibration demo": check_calibration_demo,
        "A line against": check_underfitted_line,
        "A decay": check_decay,
        "Three predictors": check_three_predictors,
        "A drifting process": check_drifting_process,
        "Lung capacity": check_lung_capacity,
        "Weighted calibration": check_weighted_calibration,
        "dose–response": check_dose_response,
        "only a spline": check_impact,
        "A lab run": check_lab_run,
        "Mauna Loa": check_mauna_loa,
    }
)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_example_note_matches_results(example):
    (check_note,) = (check for fragment, check in CHECKS_BY_NAME_FRAGMENT.items() if fragment in example.name)
    check_note(Evaluator(Request(run_to_completion(example.load()), view=example.view)))
