"""Nonlinear fits against NIST's certified values, and against the results of R's nls and drc."""

import json

import numpy as np
import pytest
from pytest import approx

from engine.data.observations import Observations
from engine.models.nonlinear import build_catalog_family, build_formula_family
from engine.models.nonlinear.global_fit import fit_with_shared_parameters
from engine.progress import run_to_completion
from tests.support.nist_problems import PROBLEM_NAMES, load_problem
from tests.support.nonlinear_fits import (
    compute_confidence_intervals,
    compute_global_parameter_jacobian,
    compute_standard_errors,
    fit_family,
    get_estimates,
)

ENSO_PARAMETER_NAMES = ("b1", "b2", "b3", "b7", "b8", "b9", "b4", "b5", "b6")
"""The fitted parameters in NIST's order. ENSO's two cycles are interchangeable, and NIST lists the longer first."""
EXACT_FIT_PROBLEM = "Lanczos1"
"""Its residuals are rounding error, so its RSS and standard errors are not reproducible."""


@pytest.mark.parametrize("problem_name", PROBLEM_NAMES)
def test_nist_problem_is_solved_without_initial_values(reference_data, problem_name):
    problem = load_problem(reference_data, problem_name)
    family = build_formula_family(problem.formula, problem.predictor_names)
    model = fit_family(family, problem.observations.x, problem.observations.y)

    parameter_names = ENSO_PARAMETER_NAMES if problem_name == "ENSO" else problem.parameter_names
    estimates = get_estimates(model)
    assert [estimates[name] for name in parameter_names] == approx(problem.certified_values, rel=1e-8, abs=0)
    if problem_name != EXACT_FIT_PROBLEM:
        standard_errors = compute_standard_errors(model)
        assert [standard_errors[name] for name in parameter_names] == approx(problem.standard_errors, rel=1e-6, abs=0)
        assert model.rss == approx(problem.rss, rel=1e-8, abs=0)


@pytest.mark.parametrize("problem_name", [name for name in PROBLEM_NAMES if name != EXACT_FIT_PROBLEM])
@pytest.mark.parametrize(("x_scale", "y_scale"), [(1e-6, 1e9), (3600.0, 1e-7)])
def test_rescaled_nist_problem_is_solved(reference_data, problem_name, x_scale, y_scale):
    problem = load_problem(reference_data, problem_name)
    # ENSO's annual period and Roszman1's arctangent have no parameter that could absorb the scale.
    formula = problem.formula.replace("/12", f"/{12 * x_scale}").replace("-atan", f"-{y_scale}*atan")
    family = build_formula_family(formula, problem.predictor_names)
    model = fit_family(family, problem.observations.x * x_scale, problem.observations.y * y_scale)
    assert model.rss / y_scale**2 == approx(problem.rss, rel=1e-7, abs=0)


def load_r_dataset(reference_directory, dataset_name):
    """Return the data set as a structured array, and the results that R computed for it."""
    directory = reference_directory / "curves"
    r_results = json.loads((directory / "expected.json").read_text(encoding="utf-8"))[dataset_name]
    table = np.genfromtxt(directory / r_results["file"], delimiter=",", names=True, dtype=None, encoding="utf-8")
    return table, r_results


def test_dnase_fits_match_r(reference_data):
    table, r_results = load_r_dataset(reference_data, "dnase")
    formula_family = build_formula_family("A + (B-A)/(1+exp((xmid-log(conc))/scal))", ["conc"])
    for run_number, expected in r_results["all_runs_tight"].items():
        run_table = table[table["Run"] == int(run_number)]
        formula_model = fit_family(formula_family, run_table["conc"], run_table["density"])
        assert get_estimates(formula_model) == approx(expected["estimate"], rel=1e-6, abs=1e-7)
        assert compute_standard_errors(formula_model) == approx(expected["se"], rel=1e-5)

        catalog_model = fit_family(build_catalog_family("4pl"), run_table["conc"], run_table["density"])
        assert get_estimates(catalog_model)["ec50"] == approx(np.exp(expected["estimate"]["xmid"]), rel=1e-6)


@pytest.mark.parametrize(("parameter_name", "r_name"), [("vmax", "Vm"), ("km", "K")])
def test_puromycin_fit_matches_r(reference_data, parameter_name, r_name):
    table, r_results = load_r_dataset(reference_data, "puromycin")
    treated_table = table[table["state"] == "treated"]
    model = fit_family(build_catalog_family("michaelis-menten"), treated_table["conc"], treated_table["rate"])

    expected = r_results["treated"]
    assert get_estimates(model)[parameter_name] == approx(expected["tight"]["estimate"][r_name], rel=1e-7)
    assert compute_standard_errors(model)[parameter_name] == approx(expected["tight"]["se"][r_name], rel=1e-6)
    # The tolerance is wider because R interpolates the profile.
    assert compute_confidence_intervals(model)[parameter_name] == approx(expected["profile_95"][r_name], rel=2e-4)


def test_puromycin_fit_with_shared_km_matches_r(reference_data):
    table, r_results = load_r_dataset(reference_data, "puromycin")
    group_tables = [table[table["state"] == state] for state in ("treated", "untreated")]
    groups = [
        Observations(group_table["conc"][None], group_table["rate"].astype(float)) for group_table in group_tables
    ]
    global_fit = run_to_completion(fit_with_shared_parameters(build_catalog_family("michaelis-menten"), groups, ["km"]))

    expected = r_results["shared_K"]
    assert global_fit.rss == approx(expected["rss"])
    assert global_fit.effective_dof == approx(3)
    for group_index, model in enumerate(global_fit.models):
        r_names = (f"Vm{group_index + 1}", "K")
        assert model.parameters.values == approx([expected["estimate"][name] for name in r_names])
        jacobian = compute_global_parameter_jacobian(global_fit, group_index)
        standard_errors = expected["residual_sd"] * np.linalg.norm(jacobian, axis=1)
        assert standard_errors == approx([expected["se"][name] for name in r_names], rel=1e-5)


def test_ryegrass_fit_with_zero_dose_matches_r(reference_data):
    table, r_results = load_r_dataset(reference_data, "ryegrass")
    model = fit_family(build_catalog_family("4PL", ecx_percentages=(10, 90)), table["conc"], table["rootl"])
    estimates, standard_errors = get_estimates(model), compute_standard_errors(model)

    expected = r_results["nls_tight"]
    for parameter_name, r_name, sign in (("bottom", "c", 1), ("top", "d", 1), ("ec50", "e", 1), ("hill", "b", -1)):
        assert estimates[parameter_name] == approx(sign * expected["estimate"][r_name], rel=1e-6)
        assert standard_errors[parameter_name] == approx(expected["se"][r_name], rel=1e-5)
    for effective_dose in r_results["drc_default"]["ED"]:
        assert estimates[f"ec{effective_dose['level']}"] == approx(effective_dose["estimate"], rel=1e-5)
