"""Student's t distribution. With infinite degrees of freedom it is the standard normal distribution."""

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.special import stdtr, stdtrit

from engine.arrays import FloatArray


def compute_t_critical_value(dof: ArrayLike, confidence_level: float) -> FloatArray:
    """Return the two-sided critical value for `dof` degrees of freedom. `confidence_level` is a fraction, as 0.95."""
    dof_array = np.asarray(dof, float)
    quantiles = stdtrit(dof_array, (1 + confidence_level) / 2)
    return np.asarray(quantiles)


def compute_t_p_value(dof: float, t_statistic: FloatArray | float) -> FloatArray:
    """Return the two-sided p-value of `t_statistic` for `dof` degrees of freedom."""
    return np.asarray(2 * stdtr(dof, -np.abs(t_statistic)))
