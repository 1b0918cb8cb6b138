"""Orthogonal distance regression, by iterated refitting at adjusted values of x (Britt and Luecke 1973).

For a straight line, the result is York's regression.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from engine.arrays import FloatArray
from engine.data.observations import Observations
from engine.models.base import FittedModel
from engine.progress import Job

MAX_ITERATIONS = 100
PROJECTION_ITERATIONS = 3
MAX_STEP_HALVINGS = 12
CONVERGENCE_TOLERANCE = 1e-20
"""The squared change in the fitted values, as a fraction of the residual sum of squares, at which iteration stops."""
ROUNDOFF_FACTOR = 1 + 1e-9
"""A projection step may raise a row's χ² by this factor."""
DIVERGENCE_FACTOR = 10
"""The increase in χ² that counts as divergence. A smaller one is normal for a spline, which also has a penalty."""


@dataclass(frozen=True, eq=False)
class OdrProblem:
    """Observations of one predictor, with errors in both x and y.

    In each method, `adjusted_x` has shape (1, row_count) and is the current estimate of the true x.
    """

    observations: Observations
    x_sigma: FloatArray
    """Shape (row_count,). It is zero where x is exact."""
    y_variances: FloatArray
    """Shape (row_count,)."""

    def compute_chi_squared_terms(self, model: FittedModel, adjusted_x: FloatArray) -> FloatArray:
        """Compute each row's contribution to χ²: the sum of its squared standardized residuals in x and in y."""
        with np.errstate(all="ignore"):
            x_residuals = np.where(self.x_sigma > 0, (self.observations.x[0] - adjusted_x[0]) / self.x_sigma, 0)
            y_terms = (self.observations.y - model.predict(adjusted_x)) ** 2 / self.y_variances
            return np.asarray(x_residuals**2 + y_terms)

    def linearize(self, model: FittedModel, adjusted_x: FloatArray) -> Observations:
        """Return the rows moved to `adjusted_x` along the tangent of `model`, weighted by their effective variances."""
        slopes = model.compute_derivative(adjusted_x)
        y = self.observations.y - slopes * (self.observations.x[0] - adjusted_x[0])
        return Observations(adjusted_x, y, 1 / (self.y_variances + (slopes * self.x_sigma) ** 2))

    def project_onto_curve(self, model: FittedModel, adjusted_x: FloatArray) -> FloatArray:
        """Move `adjusted_x` toward each row's nearest point on `model`, by Gauss–Newton steps with step halving."""
        for _ in range(PROJECTION_ITERATIONS):
            linearized = self.linearize(model, adjusted_x)
            max_terms = ROUNDOFF_FACTOR * self.compute_chi_squared_terms(model, adjusted_x)
            weighted_residuals = linearized.weights * model.compute_residuals(linearized)
            x_corrections = weighted_residuals * model.compute_derivative(adjusted_x) * self.x_sigma**2
            step = self.observations.x - adjusted_x + x_corrections
            for _ in range(MAX_STEP_HALVINGS):
                # The negation also rejects NaN, where a step leaves the model's domain.
                is_rejected = ~(self.compute_chi_squared_terms(model, adjusted_x + step) <= max_terms)
                if not is_rejected.any():
                    break
                step[:, is_rejected] /= 2
            adjusted_x = np.where(is_rejected, adjusted_x, adjusted_x + step)
        return adjusted_x


def fit_odr(
    problem: OdrProblem, initial_model: FittedModel, fit_model: Callable[[Observations], Job[FittedModel]]
) -> Job[FittedModel | None]:
    """Fit an orthogonal distance regression, by alternating a weighted fit with a projection of the rows onto it.

    Args:
        problem: The observations and their uncertainties.
        initial_model: A fit at the observed x, weighted by the effective variances (Orear 1982).
        fit_model: Fits the same model to other observations, by weighted least squares.

    Returns:
        The model, or None if the iteration diverges, as it does when the misfit far exceeds the uncertainties.
    """
    model = initial_model
    adjusted_x = problem.project_onto_curve(model, problem.observations.x)
    max_chi_squared = DIVERGENCE_FACTOR * problem.compute_chi_squared_terms(model, adjusted_x).sum()
    for _ in range(MAX_ITERATIONS):
        previous_values = model.predict(adjusted_x)
        model = yield from fit_model(problem.linearize(model, adjusted_x))
        weights = model.observations.weights
        squared_change = (model.predict(adjusted_x) - previous_values) ** 2 @ weights
        if squared_change <= CONVERGENCE_TOLERANCE * float(model.compute_residuals(model.observations) ** 2 @ weights):
            break
        adjusted_x = problem.project_onto_curve(model, adjusted_x)
        if problem.compute_chi_squared_terms(model, adjusted_x).sum() > max_chi_squared:
            return None
    return model
