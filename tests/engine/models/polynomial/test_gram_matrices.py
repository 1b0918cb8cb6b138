"""Completion of Gram matrices by recurrence, against their direct accumulation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine.data.observations import Observations
from engine.models.polynomial import cross_validation, gram_matrices
from engine.models.polynomial.family import PolynomialFamily
from engine.models.polynomial.terms import PolynomialSpace
from engine.progress import run_to_completion
from engine.splits.folds import FoldedObservations

ROW_COUNT = 20_000
X_SAMPLERS = frozendict(
    {
        "uniform": lambda rng: rng.uniform(-1, 1, ROW_COUNT),
        "pareto": lambda rng: rng.pareto(1.5, ROW_COUNT),
        "tight clusters": lambda rng: rng.integers(0, 3, ROW_COUNT) + 1e-7 * rng.normal(size=ROW_COUNT),
        "huge scale": lambda rng: 1e50 * rng.normal(size=ROW_COUNT),
    }
)


@pytest.mark.parametrize("distribution", X_SAMPLERS)
@pytest.mark.parametrize(
    "space",
    [PolynomialSpace(), PolynomialSpace(through_origin=True, fixed_point=(0.5, 3.0))],
    ids=["unconstrained", "fixed point"],
)
def test_recurrence_matches_direct_accumulation(monkeypatch, distribution, space):
    rng = np.random.default_rng(3)
    x = X_SAMPLERS[distribution](rng)
    observations = Observations(x[None], rng.normal(size=ROW_COUNT), rng.uniform(0.1, 10, ROW_COUNT))
    folds = FoldedObservations(observations, (0, 5000, 9000, 15_000, ROW_COUNT), "kfold")
    family = PolynomialFamily(space, 20)
    actual = run_to_completion(family.validate(folds))

    monkeypatch.setattr(gram_matrices, "GRAM_RECURRENCE_TOLERANCE", 0)
    monkeypatch.setattr(cross_validation, "HIGH_LEVERAGE_THRESHOLD", np.inf)
    expected = run_to_completion(family.validate(folds))
    assert_allclose(actual.scores.mse, expected.scores.mse, rtol=1e-7)
    assert_allclose(actual.fit_path.rss, expected.fit_path.rss, rtol=1e-10)
