"""Unweighted cross-validation of every candidate, including the split, against NumPy and scikit-learn.

Each `prepare_*` function returns the function to be timed.
"""

from functools import partial

import numpy as np
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold, validation_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer

from engine import pipeline
from engine.models.spline import build_spline_family
from engine.pipeline.context import Evaluator, Request
from engine.progress import run_to_completion
from engine.splits.splitters import SplitSettings
from tests.benchmarks.datasets import X_SAMPLERS, generate_sine_data
from tests.benchmarks.timing import compare_speed
from tests.support.factories import make_project

UNSCALED_X_SAMPLERS = frozendict(
    {
        "timestamp": lambda rng, row_count: 1.7e9 + np.cumsum(rng.uniform(0.5, 1.5, row_count)),
        "clustered": lambda rng, row_count: rng.integers(0, 4, row_count) + 0.01 * rng.normal(size=row_count),
        "Pareto": lambda rng, row_count: rng.pareto(1.5, row_count),
        "whole-number": lambda rng, row_count: rng.integers(0, 1000, row_count).astype(float),
    }
)
"""Further distributions of x, for which y is a function of the standardized x."""


def generate_data(row_count, x_distribution):
    """Return x and y. `x_distribution` is a key of `X_SAMPLERS` or of `UNSCALED_X_SAMPLERS`."""
    if x_distribution in X_SAMPLERS:
        return generate_sine_data(row_count, x_distribution)
    rng = np.random.default_rng(0)
    x = UNSCALED_X_SAMPLERS[x_distribution](rng, row_count)
    standardized_x = (x - np.median(x)) / x.std()
    return x, np.sin(3 * np.arctan(standardized_x)) + 0.3 * rng.normal(size=row_count)


def prepare_polynomials(x, y, max_degree=20, scheme="kfold"):
    request = Request(make_project(x, y, max_degree=max_degree, split=SplitSettings(scheme=scheme, test_fraction=0)))
    return lambda: Evaluator(request).get(pipeline.get_validation_curve)


def prepare_splines(x, y):
    request = Request(make_project(x, y, split=SplitSettings(scheme="kfold", test_fraction=0)))

    def validate_splines():
        folds = Evaluator(request).get(pipeline.get_folded_observations)
        return run_to_completion(build_spline_family(folds.observations).validate(folds))

    return validate_splines


def prepare_sklearn(estimator, x, y, parameter_name, parameter_values):
    return partial(
        validation_curve,
        estimator,
        np.atleast_2d(x).T,
        y,
        param_name=parameter_name,
        param_range=parameter_values,
        cv=KFold(10, shuffle=True, random_state=0),
        scoring="neg_mean_squared_error",
    )


def prepare_sklearn_polynomials(x, y, max_degree=20):
    estimator = make_pipeline(PolynomialFeatures(), LinearRegression())
    return prepare_sklearn(estimator, x, y, "polynomialfeatures__degree", range(max_degree + 1))


def prepare_sklearn_splines(x, y):
    # The counts of B-splines and of penalties equal Polysweep's initial counts.
    estimator = make_pipeline(SplineTransformer(n_knots=38, sparse_output=True), Ridge())
    return prepare_sklearn(estimator, x, y, "ridge__alpha", np.logspace(-4, 4, 40))


def compare_with_single_fit():
    """Yield the results for a million rows, against one fit of the highest degree."""
    baseline_name = "one `Polynomial.fit`"
    for x_distribution in (*X_SAMPLERS, *UNSCALED_X_SAMPLERS):
        x, y = generate_data(10**6, x_distribution)
        fit_once = partial(np.polynomial.Polynomial.fit, x, y, 20, full=True)
        description = f"Degrees 0–20 × 10 folds, 1,000,000 rows, {x_distribution} x"
        yield compare_speed(description, baseline_name, fit_once, prepare_polynomials(x, y), min_speedup=6)
        if x_distribution in X_SAMPLERS:
            leave_one_out = prepare_polynomials(x, y, scheme="loo")
            yield compare_speed("The same, leaving one out", baseline_name, fit_once, leave_one_out, min_speedup=1)


def compare_with_sklearn():
    """Yield the results against scikit-learn's `validation_curve`."""
    for row_count, min_speedup in ((100_000, 1200), (600, 250)):
        x, y = generate_sine_data(row_count)
        yield compare_speed(
            f"Degrees 0–20 × 10 folds, {row_count:,} rows",
            "`validation_curve`",
            prepare_sklearn_polynomials(x, y),
            prepare_polynomials(x, y),
            min_speedup=min_speedup,
            is_baseline_slow=row_count > 600,
        )
    x, y = generate_sine_data(100_000)
    yield compare_speed(
        "A spline's 40 penalties × 10 folds, 100,000 rows",
        "`SplineTransformer` and `Ridge`",
        prepare_sklearn_splines(x, y),
        prepare_splines(x, y),
        min_speedup=500,
        is_baseline_slow=True,
    )
    predictors = np.random.default_rng(1).uniform(-1, 1, (5, len(y)))
    yield compare_speed(
        "5 predictors, degrees 0–4 × 10 folds, 100,000 rows",
        "`validation_curve`",
        prepare_sklearn_polynomials(predictors, y, max_degree=4),
        prepare_polynomials(predictors, y, max_degree=4),
        min_speedup=60,
        is_baseline_slow=True,
    )


def run_benchmarks():
    """Yield the results of this module."""
    yield from compare_with_single_fit()
    yield from compare_with_sklearn()
