"""The degrees and terms that the data can determine."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from engine import pipeline
from engine.data.column_settings import ColumnSettings
from engine.errors import InputError
from engine.model_selection.settings import SelectionSettings
from engine.pipeline.context import Evaluator, Request
from engine.splits.splitters import SplitSettings
from tests.support.evaluators import make_fixed_degree_evaluator
from tests.support.factories import NO_TEST_SPLIT, make_evaluator, make_project_from_tables, make_table
from tests.support.selection_cases import make_noisy_sine


@pytest.fixture
def five_level_data():
    _, y = make_noisy_sine(seed=1, row_count=10)
    return np.tile(np.arange(1, 6), 2), y


@pytest.mark.parametrize(("has_replicates", "max_degree"), [(None, 3), (False, 4)])
def test_design_point_count_limits_degree(five_level_data, has_replicates, max_degree):
    evaluator = make_evaluator(*five_level_data, split=SplitSettings(has_replicates=has_replicates))
    validation_curve = evaluator.get(pipeline.get_validation_curve)
    assert validation_curve.degrees[-1] == max_degree
    assert f"Degree {max_degree + 1} needs {max_degree + 2} distinct values" in validation_curve.notes[0]


def test_underdetermined_fixed_degree_raises(five_level_data):
    with pytest.raises(InputError, match="Degree 5 cannot be fitted"):
        make_fixed_degree_evaluator(*five_level_data, 5).get(pipeline.get_selected_degree)


def test_fixed_degree_is_fitted_without_residual_dof():
    evaluator = make_fixed_degree_evaluator([1, 2, 4], [2, 5, 17], 2)
    fit_result = evaluator.get(pipeline.get_fit_result)
    assert_allclose(fit_result.parameters.values, [1, 0, 1], atol=1e-13)
    assert np.isnan(fit_result.standard_errors).all()
    assert np.isnan(evaluator.get(pipeline.get_validation_curve).validation_scores.mse[2])


def test_sweep_stops_when_terms_outnumber_rows():
    rng = np.random.default_rng(6)
    evaluator = make_evaluator(rng.normal(size=(3, 18)), rng.normal(size=18), max_degree=4)
    assert evaluator.get(pipeline.get_degree_sweep).polynomials.term_counts == [1, 4, 10, 20, 35]
    note = evaluator.get(pipeline.get_validation_curve).notes[0]
    assert note == "The sweep stops at degree 2. Degree 3 has 20 terms, too many for 18 distinct training rows."


def test_redundant_terms_are_dropped():
    rng = np.random.default_rng(5)
    x = rng.normal(size=200)
    kind = rng.choice(["a", "b", "c"], 200)
    flag = rng.choice([3.0, 7.0], 200)
    is_b, is_c = kind == "b", kind == "c"
    y = x * is_b + flag + rng.normal(size=200)
    terms = [np.ones(200), x, is_b, is_c, flag, x * x, x * is_b, x * is_c, x * flag, is_b * flag, is_c * flag]
    expected = sm.OLS(y, np.column_stack(terms)).fit().params

    # `rescaled_x` is collinear with x, and the square of the two-valued `flag` is collinear with `flag`.
    project = make_project_from_tables(
        make_table(x=x, kind=kind, flag=flag, rescaled_x=32 + 1.8 * x, y=y),
        columns=ColumnSettings(x=("x", "kind", "flag", "rescaled_x"), y="y"),
        split=NO_TEST_SPLIT,
        max_degree=2,
        selection=SelectionSettings(degree=2),
    )
    evaluator = Evaluator(Request(project))
    assert "rescaled_x, flag^2" in evaluator.get(pipeline.get_validation_curve).notes[0]
    parameters = evaluator.get(pipeline.get_fit_result).parameters
    assert parameters.names[5:8] == ("x^2", "x*kind=b", "x*kind=c")
    assert_allclose(parameters.values, expected, rtol=1e-9)
