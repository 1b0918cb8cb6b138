"""A noisy parabola with enough rows for a test set."""

from dataclasses import replace

import numpy as np

from engine import pipeline
from engine.bias_variance.decomposition import ResamplingSettings
from engine.pipeline.context import Evaluator, Request
from engine.settings.view import View
from engine.splits.splitters import SplitSettings
from tests.support.factories import make_evaluator

ROW_COUNT = 80


def make_noisy_parabola(rng):
    x = rng.uniform(0, 1, ROW_COUNT)
    return x, x**2 + rng.normal(size=ROW_COUNT) / 20


X, Y = make_noisy_parabola(np.random.default_rng(0))


def make_sealed_evaluator():
    """Return an evaluator of `X` and `Y` whose log records a sealed test set."""
    evaluator = make_evaluator(X, Y, split=SplitSettings())
    return edit_project(evaluator, resampling=ResamplingSettings(selection_repetition_count=20))


def edit_project(evaluator, view=None, **changes):
    """Return an evaluator of the project with `changes` applied, which continues the exposure log of `evaluator`."""
    project = replace(evaluator.request.project, **changes)
    return Evaluator(Request(project, evaluator.get(pipeline.get_seal).log, view or View()))
