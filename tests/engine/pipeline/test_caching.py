"""Reuse of the pipeline's cached results and cancelled jobs."""

from dataclasses import replace

import pytest

from engine import pipeline
from engine.bias_variance.decomposition import ResamplingSettings
from engine.pipeline.context import Evaluator, Request
from engine.settings.project import Project
from tests.support.factories import with_fixed_degree
from tests.support.sealed_data import make_sealed_evaluator


def test_only_stale_results_are_recomputed():
    original = make_sealed_evaluator()
    validation_curve = original.get(pipeline.get_validation_curve)
    fit_result = original.get(pipeline.get_fit_result)

    project = with_fixed_degree(original.request.project, original.get(pipeline.get_selected_degree))
    same_degree = Evaluator(replace(original.request, project=project), original.cache)
    assert same_degree.get(pipeline.get_validation_curve) is validation_curve
    assert same_degree.get(pipeline.get_fit_result) is fit_result

    shorter_sweep = Evaluator(Request(replace(project, max_degree=4)), original.cache)
    assert shorter_sweep.get(pipeline.get_validation_curve) is not validation_curve


def test_cancelled_job_resumes_with_identical_result():
    request = Request(Project(resampling=ResamplingSettings(repetition_count=20_000)))
    cache = {}
    resumed_fractions = []

    def cancel_after_half(node, progress):
        if node is pipeline.get_polynomial_bias_variance and progress.fraction > 0.5:
            raise KeyboardInterrupt

    def record_progress(_node, progress):
        resumed_fractions.append(progress.fraction)

    with pytest.raises(KeyboardInterrupt):
        Evaluator(request, cache, cancel_after_half).get(pipeline.get_polynomial_bias_variance)
    actual = Evaluator(request, cache, record_progress).get(pipeline.get_polynomial_bias_variance)
    expected = Evaluator(request).get(pipeline.get_polynomial_bias_variance)
    assert min(resumed_fractions) > 0.5
    assert (actual.estimated_components.variance == expected.estimated_components.variance).all()
