"""Nonlinear least squares, against lmfit and SciPy. The NIST benchmark requires POLYSWEEP_REFERENCE_DATA."""

import os
from contextlib import suppress
from pathlib import Path

import lmfit
import numpy as np
from scipy.optimize import curve_fit

from engine.data.observations import Observations
from engine.models.nonlinear import build_catalog_family, build_formula_family
from engine.models.nonlinear.batch_fit import fit_batch
from engine.progress import run_to_completion
from tests.benchmarks.datasets import evaluate_4pl
from tests.benchmarks.timing import compare_speed
from tests.support import nist_problems

DOSES = np.repeat(3.0 ** np.arange(8), 3)
TRUE_PARAMETERS = (0.05, 3.0, 50.0, 1.2)
FORMULA_NAMESPACE = frozendict(exp=np.exp, sin=np.sin, cos=np.cos, atan=np.arctan, pi=np.pi)
CURVE_FIT_LOOP_NAME = "a loop of curve_fit, given starts"


def fit_with_lmfit(problem):
    """Fit a NIST `problem` from its initial values, as a compiled Python function, which is lmfit's fastest form."""
    argument_names = problem.predictor_names + problem.parameter_names
    source = f"lambda {', '.join(argument_names)}: {problem.formula.replace('^', '**')}"
    model = lmfit.Model(eval(source, dict(FORMULA_NAMESPACE)), independent_vars=problem.predictor_names)
    arguments = dict(zip(argument_names, [*problem.observations.x, *problem.initial_values], strict=True))
    with np.errstate(all="ignore"), suppress(ValueError):
        model.fit(problem.observations.y, **arguments)


def fit_with_polysweep(problem):
    """Fit a NIST `problem` without initial values."""
    run_to_completion(build_formula_family(problem.formula, problem.predictor_names).fit(problem.observations))


def fit_each_with_scipy(responses):
    """Fit a 4PL to each row of `responses`, starting from the true parameters."""
    with np.errstate(all="ignore"):
        return [curve_fit(evaluate_4pl, DOSES, y, TRUE_PARAMETERS) for y in responses]


def measure_nist_problems(reference_directory):
    """Return the result for fitting all of NIST's nonlinear regression problems."""
    problems = [nist_problems.load_problem(reference_directory, name) for name in nist_problems.PROBLEM_NAMES]
    return compare_speed(
        "NIST's 27 nonlinear sets, with no starts",
        "lmfit, from NIST's first starts",
        lambda: list(map(fit_with_lmfit, problems)),
        lambda: list(map(fit_with_polysweep, problems)),
        min_speedup=1 / 5,
    )


def measure_refits(family, responses):
    """Return the result for refitting one model to each row of `responses`."""
    model = run_to_completion(family.fit(Observations(DOSES[None], responses[0]))).get_model(0)
    return compare_speed(
        "1,000 4PL resamples",
        CURVE_FIT_LOOP_NAME,
        lambda: fit_each_with_scipy(responses),
        lambda: model.refit_and_predict(responses, DOSES[None]),
        min_speedup=5,
    )


def measure_batch_fit(family, responses):
    """Return the result for fitting each row of `responses` independently."""
    observation_sets = [Observations(DOSES[None], y) for y in responses]
    return compare_speed(
        "1,000 4PL groups, with no starts",
        CURVE_FIT_LOOP_NAME,
        lambda: fit_each_with_scipy(responses),
        lambda: run_to_completion(fit_batch(family, observation_sets)),
        min_speedup=5,
    )


def measure_large_fit(rng):
    """Return the result for fitting a formula to a million rows."""
    x = rng.uniform(1, 500, 1_000_000)
    observations = Observations(x[None], evaluate_4pl(x, *TRUE_PARAMETERS) + rng.normal(0, 0.05, len(x)))
    family = build_formula_family("bottom + (top - bottom)/(1 + (ec50/x)^hill)")
    return compare_speed(
        "A formula on 1,000,000 rows, with no starts",
        "curve_fit, given starts",
        lambda: curve_fit(evaluate_4pl, x, observations.y, TRUE_PARAMETERS),
        lambda: run_to_completion(family.fit(observations)),
        min_speedup=1 / 2,
    )


def run_benchmarks():
    """Yield the results of this module."""
    if reference_directory := os.environ.get("POLYSWEEP_REFERENCE_DATA"):
        yield measure_nist_problems(Path(reference_directory))
    rng = np.random.default_rng(0)
    family = build_catalog_family("4pl")
    noise = rng.normal(0, 0.05, (1000, len(DOSES)))
    yield measure_refits(family, evaluate_4pl(DOSES, *TRUE_PARAMETERS) + noise)
    group_ec50s = rng.lognormal(np.log(50), 0.3, (1000, 1))
    yield measure_batch_fit(family, evaluate_4pl(DOSES, 0.05, 3.0, group_ec50s, 1.2) + noise)
    yield measure_large_fit(rng)
