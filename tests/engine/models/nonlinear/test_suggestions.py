"""Automatic selection of the catalog models to try."""

from operator import attrgetter

import numpy as np
import pytest

from engine.data.observations import Observations
from engine.models.nonlinear import suggest_families
from engine.models.nonlinear.catalog import MODEL_CATALOG, compute_example_values
from tests.support.nonlinear_fits import EXAMPLE_X, add_noise


@pytest.mark.parametrize(
    "definition", [definition for definition in MODEL_CATALOG[:12] if definition.key != "5pl"], ids=attrgetter("key")
)
def test_true_model_is_among_few_suggestions(definition):
    y = add_noise(compute_example_values(definition, EXAMPLE_X), 0.02)
    suggested_keys = [family.key for family in suggest_families(Observations(EXAMPLE_X[None], y))]
    assert definition.key in suggested_keys
    assert len(suggested_keys) <= 7


def test_single_outlier_yields_no_suggestions():
    y = add_noise(np.where(np.arange(12) == 6, 10.0, 1.0), 0.05)
    assert not suggest_families(Observations(EXAMPLE_X[None, :12], y))


def test_two_levels_yield_no_suggestions():
    assert not suggest_families(Observations(np.repeat([[1.0, 2.0]], 3, axis=1), EXAMPLE_X[:6]))


def test_multiple_predictors_yield_no_suggestions():
    assert not suggest_families(Observations(np.array([EXAMPLE_X, EXAMPLE_X]), EXAMPLE_X))
