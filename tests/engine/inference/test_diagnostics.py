"""Residual diagnostics of the final model."""

import numpy as np
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.stats.outliers_influence import OLSInfluence

from engine import pipeline
from tests.support.evaluators import make_fixed_degree_evaluator


def test_diagnostics_match_statsmodels():
    rng = np.random.default_rng(4)
    x = np.append(rng.normal(size=29), 5)
    y = np.append(rng.normal(size=29), 6)
    expected = OLSInfluence(sm.OLS(y, np.vander(x, 2)).fit())
    expected_distances, _ = expected.cooks_distance

    actual = make_fixed_degree_evaluator(x, y, 1, max_degree=1).get(pipeline.get_diagnostics)
    assert_allclose(actual.standardized_residuals, expected.resid_studentized_internal)
    assert actual.influential_indices[0] == 29
    assert_allclose(actual.cooks_distances, expected_distances[actual.influential_indices])
