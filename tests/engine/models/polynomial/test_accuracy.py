"""Accuracy of polynomial fits on ill-conditioned data, against 400-digit arithmetic and other references."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine import pipeline
from engine.data.observations import Observations
from engine.models.polynomial import cross_validation, quadrature, sketch
from engine.models.polynomial.least_squares import fit_all_degrees
from engine.models.polynomial.terms import PolynomialSpace
from engine.progress import run_to_completion
from engine.splits.splitters import TEST, VALIDATION, SplitSettings
from tests.support import polynomial_oracle
from tests.support.factories import make_evaluator, open_test_set

X_SAMPLERS = frozendict(
    {
        "uniform": lambda rng, size: rng.uniform(-1, 1, size),
        "timestamps": lambda rng, size: 1.7e9 + rng.uniform(0, 86400, size),
        "tiny scale": lambda rng, size: 1e-30 * rng.uniform(1, 2, size),
        "log-normal": lambda rng, size: rng.lognormal(0, 1.5, size),
        "cauchy": lambda rng, size: rng.standard_cauchy(size),
        "leverage point": lambda rng, size: rng.permutation(np.append(rng.uniform(0, 1, size - 1), 1e6)),
        "tied leverage points": lambda rng, size: rng.permutation(np.append(rng.uniform(0, 1, size - 2), [1e5, 1e5])),
        "tight clusters": lambda rng, size: rng.integers(0, 3, size) + 1e-8 * rng.normal(size=size),
    }
)
SPLIT_SETTINGS = frozendict(
    holdout=SplitSettings(scheme="holdout"),
    kfold=SplitSettings(scheme="kfold", fold_count=4, test_fraction=0.2),
    loo=SplitSettings(scheme="loo", test_fraction=0.2),
    ordered=SplitSettings(scheme="ordered", order_column="order"),
    groups=SplitSettings(scheme="loo", group_column="batch", test_fraction=0.2),
)
ORACLE_RTOL = 1e-8


def draw_rare_levels(rng, size):
    return rng.choice(8, size, p=[0.3, 0.02, 0.02, 0.3, 0.02, 0.02, 0.02, 0.3]).astype(float)


def draw_response(rng, x):
    """Return a noisy smooth function of the ranks of `x`, with an offset of 1e9."""
    ranks = np.argsort(np.argsort(x))
    return 1e9 + np.sin(3 * ranks / len(x)) + 0.05 * rng.normal(size=len(x))


def set_compression_threshold(monkeypatch, min_row_count):
    for module in (quadrature, cross_validation):
        monkeypatch.setattr(module, "MIN_ROWS_TO_COMPRESS", min_row_count)


def list_folds(split):
    """Return the row indices of each cross-validation fold, relative to the training rows. A holdout has none."""
    if split.method == "holdout":
        return []
    is_training = split.split_labels >= 0
    fold_ids = split.split_labels[is_training]
    if split.method == "loo":
        fold_ids = np.arange(len(fold_ids)) if split.unit_ids is None else split.unit_ids[is_training]
    return [np.flatnonzero(fold_ids == fold_id) for fold_id in np.unique(fold_ids)]


def assert_mse_matches_oracle(evaluator):
    """Compare the training, validation and test MSE of every degree with the multiprecision oracle."""
    observations = evaluator.get(pipeline.get_dataset).observations
    split = evaluator.get(pipeline.get_split)
    validation_curve = evaluator.get(pipeline.get_validation_curve)
    max_degree = validation_curve.degrees[-1]
    through_origin = evaluator.request.project.through_origin
    is_training = split.split_labels >= 0

    def compute_oracle_mse(row_mask, folds):
        subset = observations[row_mask]
        return polynomial_oracle.compute_mse_by_degree(
            subset.x, subset.y, folds, max_degree, subset.explicit_weights, through_origin
        )

    def compute_held_out_mse(split_label):
        is_held_out = split.split_labels == split_label
        row_mask = is_training | is_held_out
        return compute_oracle_mse(row_mask, [np.flatnonzero(is_held_out[row_mask])])[1]

    training_mse, validation_mse = compute_oracle_mse(is_training, list_folds(split))
    if split.method == "holdout":
        validation_mse = compute_held_out_mse(VALIDATION)
    assert_allclose(validation_curve.training_mse, training_mse, rtol=ORACLE_RTOL)
    assert_allclose(validation_curve.validation_scores.mse, validation_mse, rtol=ORACLE_RTOL)
    if TEST in split.split_labels:
        test_scores = open_test_set(evaluator).get(pipeline.get_polynomial_test_scores).scores
        assert_allclose(test_scores.mse, compute_held_out_mse(TEST), rtol=ORACLE_RTOL)


@pytest.mark.parametrize("split_name", SPLIT_SETTINGS)
@pytest.mark.parametrize("distribution", X_SAMPLERS)
def test_univariate_fit_matches_oracle(distribution, split_name):
    rng = np.random.default_rng(1)
    x = X_SAMPLERS[distribution](rng, 40)
    y = draw_response(rng, x)
    extra_columns = {"order": x, "batch": np.arange(40) % 6}
    evaluator = make_evaluator(x, y, extra_columns=extra_columns, split=SPLIT_SETTINGS[split_name], max_degree=9)
    assert evaluator.get(pipeline.get_validation_curve).degrees == range(10)
    assert_mse_matches_oracle(evaluator)


@pytest.mark.parametrize("split_name", ["holdout", "kfold", "loo"])
@pytest.mark.parametrize("is_collinear", [False, True], ids=["independent", "nearly collinear"])
@pytest.mark.parametrize("distribution", ["timestamps", "log-normal", "leverage point"])
def test_weighted_bivariate_fit_matches_oracle(distribution, is_collinear, split_name):
    rng = np.random.default_rng(2)
    x1 = X_SAMPLERS[distribution](rng, 45)
    deviations = rng.normal(size=45)
    x2 = x1 + 0.01 * np.median(abs(x1 - x1[0])) * deviations if is_collinear else 1e-12 * deviations
    sigma = 10 ** rng.uniform(-2, 2, 45)
    y = draw_response(rng, x1)
    evaluator = make_evaluator(
        [x1, x2], y, extra_columns={"sigma": sigma}, weighting="sigma", split=SPLIT_SETTINGS[split_name], max_degree=3
    )
    assert evaluator.get(pipeline.get_validation_curve).fit_path.effective_dof.tolist() == [1, 3, 6, 10]
    assert_mse_matches_oracle(evaluator)


@pytest.mark.parametrize("split_name", ["holdout", "kfold", "loo"])
@pytest.mark.parametrize("feature_count", [1, 2])
def test_fit_through_origin_matches_oracle(feature_count, split_name):
    rng = np.random.default_rng(3)
    x = 2000 + rng.uniform(0, 20, (feature_count, 40))
    y = np.sin(x[0] / 5) + rng.normal(size=40)
    assert_mse_matches_oracle(make_evaluator(x, y, split=SPLIT_SETTINGS[split_name], max_degree=3, through_origin=True))


def test_weighted_dilution_series_matches_oracle():
    x = np.repeat(10.0 ** np.arange(-3, 5), 3)
    y = 3 * x * (1 + 0.02 * np.random.default_rng(4).normal(size=24))
    assert_mse_matches_oracle(make_evaluator(x, y, weighting="1/x2"))


def test_replicates_with_large_offset_match_oracle():
    x = np.repeat(np.arange(12.0), 3)
    y = draw_response(np.random.default_rng(4), x)
    assert_mse_matches_oracle(make_evaluator(x, y, split=SPLIT_SETTINGS["loo"], max_degree=5))


def test_nearly_exact_fit_matches_oracle():
    rng = np.random.default_rng(5)
    x = rng.uniform(0, 1, 60)
    y = 1 + x**3 + 1e-6 * rng.normal(size=60)
    assert_mse_matches_oracle(make_evaluator(x, y, max_degree=8))


def test_bivariate_leverage_points_match_oracle():
    rng = np.random.default_rng(8)
    x = np.array([X_SAMPLERS["leverage point"](rng, 50) for _ in range(2)])
    assert_mse_matches_oracle(make_evaluator(x, rng.normal(size=50), split=SPLIT_SETTINGS["kfold"], max_degree=4))


@pytest.mark.parametrize("split_name", ["holdout", "kfold"])
@pytest.mark.parametrize("draw_x", [*X_SAMPLERS.values(), draw_rare_levels], ids=[*X_SAMPLERS, "rare levels"])
def test_large_data_optimizations_match_oracle(monkeypatch, draw_x, split_name):
    """Lower the thresholds of sketching and compression to a row count for which the oracle is fast enough."""
    monkeypatch.setattr(sketch, "MIN_SKETCH_ROWS", 40)
    monkeypatch.setattr(quadrature, "RETAINED_TAIL_ROWS", 4)
    set_compression_threshold(monkeypatch, 30)
    rng = np.random.default_rng(6)
    x = draw_x(rng, 400)
    evaluator = make_evaluator(x, draw_response(rng, x), split=SPLIT_SETTINGS[split_name], max_degree=6)
    assert evaluator.get(pipeline.get_validation_curve).degrees == range(7)
    assert_mse_matches_oracle(evaluator)


@pytest.mark.parametrize("scheme", ["kfold", "loo"])
def test_compression_preserves_mse_of_large_skewed_data(monkeypatch, scheme):
    rng = np.random.default_rng(7)
    x = rng.lognormal(size=60_000)
    y = draw_response(rng, x)
    split_settings = SplitSettings(scheme=scheme, test_fraction=0)
    actual = make_evaluator(x, y, split=split_settings, max_degree=20).get(pipeline.get_validation_curve)

    set_compression_threshold(monkeypatch, 10**9)
    expected = make_evaluator(x, y, split=split_settings, max_degree=20).get(pipeline.get_validation_curve)
    assert_allclose(actual.validation_scores.mse, expected.validation_scores.mse, rtol=1e-8)
    assert_allclose(actual.training_mse, expected.training_mse, rtol=1e-10)


def test_fit_with_many_terms_matches_legendre_basis():
    rng = np.random.default_rng(9)
    x, y = rng.uniform(-1, 1, (4, 1500)), rng.normal(size=1500)
    space = PolynomialSpace(tuple("abcd"), (None,) * 4)
    solution = run_to_completion(fit_all_degrees(Observations(x, y), space, 9))

    vandermonde_matrices = [np.polynomial.legendre.legvander(feature, 9) for feature in x]
    columns = [
        np.prod([matrix[:, term.count(index)] for index, matrix in enumerate(vandermonde_matrices)], axis=0)
        for term in solution.basis.terms
    ]
    assert len(columns) == 715
    (expected_rss,) = np.linalg.lstsq(np.transpose(columns), y)[1]
    assert solution.rss[-1] == pytest.approx(expected_rss, rel=1e-11)
