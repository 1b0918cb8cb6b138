"""Global fits with parameters that are shared between groups."""

import numpy as np
from pytest import approx

from engine.data.observations import Observations
from engine.models.nonlinear import build_catalog_family, build_formula_family
from engine.models.nonlinear.global_fit import fit_with_shared_parameters
from engine.models.settings import ParameterConstraint
from engine.progress import run_to_completion
from tests.support.nonlinear_fits import (
    DOSES,
    add_noise,
    compute_dose_response,
    compute_global_parameter_jacobian,
    fit_family,
    key_by_parameter_name,
)


def test_global_fit_matches_formula_with_group_indicator():
    responses = [add_noise(compute_dose_response(DOSES, ec50=ec50), 0.05, seed=ec50) for ec50 in (20, 90)]
    groups = [Observations(DOSES[None], y) for y in responses]
    global_fit = run_to_completion(fit_with_shared_parameters(build_catalog_family("4pl"), groups, ["top", "hill"]))

    formula = "if(g, b1, b0) + (top - if(g, b1, b0))/(1 + (if(g, m1, m0)/dose)^hill)"
    pooled_family = build_formula_family(formula, ["dose", "g"], [ParameterConstraint("hill", lower_bound=0)])
    pooled_x = [np.tile(DOSES, 2), np.repeat([0, 1], len(DOSES))]
    pooled_model = fit_family(pooled_family, pooled_x, np.concatenate(responses))
    assert global_fit.rss == approx(pooled_model.rss)
    assert global_fit.effective_dof == approx(6)

    # The norm of this difference is proportional to the standard error of the difference in EC50.
    ec50_index = 2
    first_jacobian, second_jacobian = (compute_global_parameter_jacobian(global_fit, index) for index in (0, 1))
    actual_contrast = (second_jacobian - first_jacobian)[ec50_index]
    pooled_jacobian = key_by_parameter_name(pooled_model, pooled_model.parameters.parameter_jacobian)
    expected_contrast = pooled_jacobian["m1"] - pooled_jacobian["m0"]
    assert np.linalg.norm(actual_contrast) == approx(np.linalg.norm(expected_contrast), rel=1e-5)
