"""The rules that select a degree, and the statistics on which they are based."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from engine import pipeline
from engine.model_selection.settings import SelectionSettings
from engine.splits.splitters import SplitSettings
from tests.support.factories import make_evaluator
from tests.support.selection_cases import LEAVE_ONE_OUT_SPLIT, make_noisy_decay, make_noisy_sine

TENFOLD_DUPLICATES = np.repeat(10.0 ** np.arange(6), 2)


def compute_leave_one_out_squared_errors(x, y, degree):
    predictions = [
        np.polyval(np.polyfit(np.delete(x, index), np.delete(y, index), degree), x[index]) for index in range(len(x))
    ]
    return (predictions - y) ** 2


def select_degrees_by_rule(x, y, **settings):
    return make_evaluator(x, y, **settings).get(pipeline.get_criteria).degree_by_rule


@pytest.mark.parametrize(
    ("row_count", "scheme", "expected_rule"),
    [(49, "auto", "f-test"), (50, "auto", "paired"), (19, "ordered", "f-test"), (20, "ordered", "paired")],
)
def test_default_rule_depends_on_row_count(row_count, scheme, expected_rule):
    evaluator = make_evaluator(*make_noisy_decay(row_count), split=SplitSettings(scheme=scheme))
    assert evaluator.get(pipeline.get_rule) == expected_rule


@pytest.mark.parametrize("seed", range(5))
def test_paired_rule_matches_its_definition(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, 60)
    y = np.sin(2 * x) + rng.normal(size=60) / 4
    squared_errors = np.array([compute_leave_one_out_squared_errors(x, y, degree) for degree in range(7)])
    differences = squared_errors - squared_errors[squared_errors.mean(axis=1).argmin()]
    is_within_standard_error = differences.mean(axis=1) <= differences.std(axis=1, ddof=1) / np.sqrt(60)
    actual = select_degrees_by_rule(x, y, split=LEAVE_ONE_OUT_SPLIT, max_degree=6)["paired"]
    assert actual == is_within_standard_error.argmax()


def test_high_leverage_rows_do_not_select_constant():
    rng = np.random.default_rng(1)
    x = np.append(rng.uniform(0, 1, 200), [300, 400])
    assert make_evaluator(x, x + rng.normal(size=202) / 10).get(pipeline.get_selected_degree) == 1


def test_auto_mpg_data_select_parabola_for_most_seeds(reference_data):
    table = np.genfromtxt(reference_data / "real" / "auto.csv", delimiter=",", names=True, usecols=range(8))
    x, y = table["horsepower"], table["mpg"]
    evaluators = (
        make_evaluator(x, y, split=SplitSettings(seed=seed), weighting="auto", correlation="auto") for seed in range(30)
    )
    assert sum(evaluator.get(pipeline.get_selected_degree) == 2 for evaluator in evaluators) >= 26


def test_no_rule_selects_unstable_degree():
    evaluator = make_evaluator(TENFOLD_DUPLICATES, np.log10(TENFOLD_DUPLICATES) + np.tile([-0.01, 0.01], 6))
    assert max(evaluator.get(pipeline.get_criteria).degree_by_rule.values()) <= 1
    assert evaluator.get(pipeline.get_validation_curve).degrees[-1] > 1


def test_unstable_degree_is_selectable_on_request():
    selection = SelectionSettings(skip_inadmissible=False)
    assert select_degrees_by_rule(TENFOLD_DUPLICATES, np.log10(TENFOLD_DUPLICATES), selection=selection)["bic"] > 1


def test_bic_does_not_overfit_few_rows():
    rng = np.random.default_rng(2)
    x = np.linspace(1, 8, 8)
    degrees = {select_degrees_by_rule(x, x - x**2 / 20 + rng.normal(size=8) / 50)["bic"] for _ in range(20)}
    assert degrees <= {2, 3}


def test_f_test_detects_curvature_in_dilution_series():
    x = 10.0 ** np.arange(5)
    evaluator = make_evaluator(x, x * (1 - 0.00003 * x) + [12, -20, 15, -9, 5])
    assert evaluator.get(pipeline.get_rule) == "f-test"
    assert evaluator.get(pipeline.get_selected_degree) == 2
    assert evaluator.get(pipeline.get_criteria).degree_by_rule["validation"] == 1


@pytest.mark.parametrize("weighting", ["none", "sigma"])
def test_criteria_match_statsmodels(weighting):
    row_count = 40
    x, y = make_noisy_sine(seed=3, row_count=row_count)
    sigma = 0.5 + x if weighting == "sigma" else np.ones(row_count)
    reference_fits = [sm.WLS(y, np.vander(x, degree + 1), sigma**-2).fit() for degree in range(6)]
    f_tests = [reference_fits[degree].compare_f_test(reference_fits[degree - 1]) for degree in range(1, 6)]
    f_statistics, p_values, _ = np.transpose(f_tests)
    # Unlike statsmodels, the criteria count the noise variance as a parameter.
    parameter_counts = np.arange(2, 8)
    aicc_correction = 2 * parameter_counts * (parameter_counts + 1) / (row_count - parameter_counts - 1)

    evaluator = make_evaluator(x, y, extra_columns={"sigma": sigma}, weighting=weighting, max_degree=5)
    actual = evaluator.get(pipeline.get_criteria)
    assert_allclose(actual.aicc, [fit.aic + 2 for fit in reference_fits] + aicc_correction)
    assert_allclose(actual.bic, [fit.bic + np.log(row_count) for fit in reference_fits])
    assert_allclose(actual.adjusted_r_squared, [fit.rsquared_adj for fit in reference_fits], atol=1e-12)
    assert_allclose(actual.f_statistic[1:], f_statistics)
    assert_allclose(actual.p_value[1:], p_values)


def test_lack_of_fit_matches_statsmodels():
    x = np.repeat(np.arange(6.0), 4)
    _, deviations = make_noisy_sine(seed=4, row_count=24)
    y = x**2 / 10 + deviations / 3
    level_means_fit = sm.OLS(y, np.equal.outer(x, np.arange(6)).astype(float)).fit()
    _, expected, _ = level_means_fit.compare_f_test(sm.OLS(y, np.vander(x, 2)).fit())
    assert make_evaluator(x, y).get(pipeline.get_criteria).lack_of_fit_p_value[1] == pytest.approx(expected)
