"""Test data for nonlinear models, and helpers that fit a model and return its statistics by parameter name."""

import numpy as np
from scipy.special import stdtrit

from engine.data.observations import Observations
from engine.models.nonlinear import build_formula_family
from engine.models.nonlinear.model_function import ModelFunction
from engine.progress import run_to_completion

DOSES = np.repeat(np.append(0, 3.0 ** np.arange(1, 8)), 3)
"""A zero dose and a threefold dilution series, in triplicate."""
EXAMPLE_X = np.linspace(0.02, 1, 40)
"""The x values at which the catalog's example curves are evaluated."""
DECAY_X = np.linspace(0, 10, 30)
DECAY_Y = 3 * np.exp(-0.5 * DECAY_X) - 0.1 + np.random.default_rng(0).normal(0, 0.05, 30)
"""A noisy exponential decay at `DECAY_X`, with a negative plateau."""


def compute_dose_response(x, bottom=0.05, top=3.0, ec50=50.0, hill=1.2):
    """Evaluate the four-parameter logistic curve at the doses `x`."""
    return bottom + (top - bottom) * x**hill / (ec50**hill + x**hill)


def add_noise(y, sigma, seed=0):
    """Return `y` plus Gaussian noise with standard deviation `sigma`."""
    return y + np.random.default_rng(seed).normal(0, sigma, np.shape(y))


def fit_family(family, x, y, weights=None):
    """Fit a nonlinear `family`, and return its only model. `x` has shape (row_count,) or (feature_count, row_count)."""
    observations = Observations(np.atleast_2d(np.asarray(x, float)), np.asarray(y, float), weights)
    return run_to_completion(family.fit(observations)).get_model(0)


def key_by_parameter_name(model, values):
    """Return a dict from the name of each parameter of `model` to the corresponding element of `values`."""
    return dict(zip(model.parameters.names, values, strict=True))


def get_estimates(model):
    """Return the parameter estimates by name."""
    return key_by_parameter_name(model, model.parameters.values)


def _compute_residual_dof(model):
    return len(model.observations) - model.effective_dof


def compute_standard_errors(model):
    """Compute the asymptotic standard errors by parameter name."""
    residual_sd = np.sqrt(model.rss / _compute_residual_dof(model))
    return key_by_parameter_name(model, residual_sd * np.hypot.reduce(model.parameters.parameter_jacobian, axis=1))


def compute_half_widths(model):
    """Compute the half-widths of the 95% Wald intervals, of shape (parameter_count,)."""
    standard_errors = np.array(list(compute_standard_errors(model).values()))
    return stdtrit(_compute_residual_dof(model), 0.975) * standard_errors


def compute_confidence_intervals(model):
    """Compute the lower and upper endpoints of the 95% profile-likelihood intervals by parameter name."""
    return key_by_parameter_name(model, model.compute_confidence_intervals(compute_half_widths(model)).T)


def build_model_function(formula):
    """Return the `ModelFunction` of a formula in x."""
    definition = build_formula_family(formula).definition
    return ModelFunction(definition.expression, definition.parameter_names)


def compute_global_parameter_jacobian(global_fit, group_index):
    """Return a group's parameter Jacobian on the columns of the global fit, so that groups can be contrasted.

    The shape is (reported_count, effective_dof): the local columns of each group in turn, then the shared columns.
    """
    local_counts = [model.linearization.rank - global_fit.shared_column_count for model in global_fit.models]
    start, local_count = sum(local_counts[:group_index]), local_counts[group_index]
    group_jacobian = global_fit.models[group_index].parameters.parameter_jacobian
    global_jacobian = np.zeros((len(group_jacobian), int(global_fit.effective_dof)))
    global_jacobian[:, start : start + local_count] = group_jacobian[:, :local_count]
    global_jacobian[:, sum(local_counts) :] = group_jacobian[:, local_count:]
    return global_jacobian
