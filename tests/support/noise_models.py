"""Test data and evaluators for the estimation of noise models."""

import numpy as np

from engine.model_selection.settings import SelectionSettings
from tests.support.factories import make_evaluator

DILUTION_SERIES = np.repeat(np.geomspace(1, 1000, 7), 3)
"""Seven levels over three decades, in triplicate."""


def make_auto_noise_evaluator(x, y, degree=None, **settings):
    """Return an evaluator that fits a polynomial, and estimates the weights and the autocorrelation from the data.

    `degree` fixes the degree, which is otherwise selected. `settings` are passed to `make_evaluator`.
    """
    selection_settings = SelectionSettings(degree=degree)
    return make_evaluator(x, y, weighting="auto", correlation="auto", selection=selection_settings, **settings)
