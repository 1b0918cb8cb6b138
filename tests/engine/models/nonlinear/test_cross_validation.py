"""Cross-validation of a nonlinear model, against refitting on each fold."""

import numpy as np
import pytest
from pytest import approx

from engine.data.observations import Observations
from engine.models.base import validate_by_refitting
from engine.models.nonlinear import build_catalog_family
from engine.progress import run_to_completion
from engine.splits.folds import FoldedObservations
from tests.support.nonlinear_fits import DOSES, add_noise, compute_dose_response


@pytest.mark.parametrize(
    ("repeat_count", "method", "has_replicates", "tolerance"),
    [
        (1, "loo", True, 1e-5),
        (1, "loo", False, 1e-5),
        (2, "kfold", False, 1e-5),
        (300, "kfold", False, 1e-4),
        (300, "loo", True, 0.01),
        (8, "loo", False, 1e-3),
    ],
)
def test_validation_matches_refitting(repeat_count, method, has_replicates, tolerance):
    x = np.random.default_rng(0).permutation(np.tile(DOSES, repeat_count))
    observations = Observations(x[None], add_noise(compute_dose_response(x), 0.05), 1 + x / 1000)
    fold_boundaries = tuple(range(0, len(x) + 1, len(x) // 6))
    folds = FoldedObservations(observations, fold_boundaries, method, has_replicates=has_replicates)

    actual = run_to_completion(build_catalog_family("4pl").validate(folds)).scores
    expected = run_to_completion(validate_by_refitting(build_catalog_family("4pl"), folds)).scores
    assert actual.mse == approx(expected.mse, rel=tolerance)
    assert actual.unit_errors == approx(expected.unit_errors, rel=100 * tolerance, abs=1e-6)
