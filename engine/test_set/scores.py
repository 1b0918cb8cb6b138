"""The scores of a fit path on the opened test set."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.special import chdtri

from engine.arrays import FloatArray
from engine.data.observations import Observations
from engine.models.base import FitPath
from engine.models.scores import HeldOutScores
from engine.noise.model import NoiseModel
from engine.progress import Job


@dataclass(frozen=True, eq=False)
class TestSetScores:
    """The test error of each candidate, with its confidence interval."""

    scores: HeldOutScores
    baseline_mse: float
    """Test MSE of predicting the training mean."""
    mse_lower: FloatArray
    """Lower bound of the 95% confidence interval of the MSE, shape (candidate_count,)."""
    mse_upper: FloatArray
    """Upper bound of the 95% confidence interval of the MSE, shape (candidate_count,)."""


def score_test_set(fit_path: FitPath, test_set: Observations, noise_model: NoiseModel) -> Job[TestSetScores]:
    """Score each candidate of `fit_path` on `test_set`, which must be weighted in the same way as the training rows.

    The interval is the chi-squared approximation of Satterthwaite (1946), widened if the noise is autocorrelated.
    """
    scores = yield from fit_path.score(test_set)
    optimism_factors = np.ones(len(fit_path.complexity_indices))
    with np.errstate(all="ignore"):
        dof = np.fmin(len(test_set), 2 * (scores.mse / scores.standard_error) ** 2)
        if autocorrelation := noise_model.autocorrelation:
            row_count = len(fit_path.observations) + len(test_set)
            dof = 1 / (1 / dof + (autocorrelation.dof_reduction_factor - 1) / row_count)
            if autocorrelation.is_along_x:
                # The fit has absorbed noise that test rows share with adjacent training rows, but new rows would not.
                optimism_factors += 2 * fit_path.effective_dof * (autocorrelation.variance_inflation - 1) / row_count
        lower, upper = (dof * scores.mse / chdtri(dof, tail_probability) for tail_probability in (0.025, 0.975))
    baseline_mse = np.average((test_set.y - fit_path.observations.y_mean) ** 2, weights=test_set.explicit_weights)
    return TestSetScores(scores, float(baseline_mse), lower, upper * optimism_factors)
