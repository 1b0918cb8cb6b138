"""Simulations and exact references for the bias–variance tests."""

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from engine.data.simulation import SimulationSettings

DECAY_SIMULATION = SimulationSettings(
    formula="1 + 4 exp(-3x)", sigma=0.15, x_min=0, x_max=2, training_row_count=20, test_row_count=0
)


def compute_smoother_matrix(x, degree, new_x, weights=1.0):
    """Return the matrix of shape (len(new_x), len(x)) that maps y to a least-squares polynomial's values at `new_x`."""
    sqrt_weights = np.sqrt(weights * np.ones(len(x)))
    weighted_design = chebvander(x, degree) * sqrt_weights[:, None]
    return chebvander(new_x, degree) @ np.linalg.pinv(weighted_design) * sqrt_weights
