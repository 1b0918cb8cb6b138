"""The rows to which the final model is fitted."""

from dataclasses import replace

import numpy as np

from engine import pipeline
from engine.inference.settings import InferenceSettings
from engine.pipeline.context import Evaluator, Request
from engine.splits.splitters import SplitSettings
from tests.support.factories import make_evaluator, open_test_set


def count_fitted_rows(evaluator):
    return len(evaluator.get(pipeline.get_fit_result).observations)


def test_test_rows_are_fitted_only_after_opening():
    rng = np.random.default_rng(8)
    sealed = make_evaluator(rng.normal(size=100), rng.normal(size=100), split=SplitSettings())
    opened = open_test_set(sealed)
    assert count_fitted_rows(sealed) == 80
    assert count_fitted_rows(opened) == 100


def test_simulation_is_refitted_to_all_rows_only_on_request():
    opened = open_test_set(Evaluator(Request()))
    project = replace(opened.request.project, inference=InferenceSettings(refit_simulation=True))
    assert count_fitted_rows(opened) == 24
    assert count_fitted_rows(Evaluator(replace(opened.request, project=project))) == 4224
