"""Comparison of groups by separate, pooled and partly shared fits."""

import numpy as np
import pytest
from pandas import DataFrame, read_csv
from scipy.optimize import curve_fit

from engine import pipeline
from tests.support.grouped_data import make_grouped_evaluator, make_grouped_lines, write_frame
from tests.support.outputs import run_analyze_json

OLS_OPTIONS = ("--weights", "none", "--correlation", "none")
MICHAELIS_MENTEN_OPTIONS = ("--model", "michaelis-menten")


@pytest.fixture
def puromycin_path(reference_data):
    return reference_data / "curves" / "puromycin.csv"


@pytest.fixture(params=[(), ("--weights", "none")], ids=["automatic_weights", "unweighted"])
def puromycin_arguments(puromycin_path, request):
    return puromycin_path, "--by", "state", *request.param


def test_separate_fits_match_puromycin_reference(puromycin_arguments):
    comparison = run_analyze_json(*puromycin_arguments, *MICHAELIS_MENTEN_OPTIONS)["comparison"]
    assert comparison["f"] == pytest.approx(24.13767)
    assert comparison["df"] == [2, 19]
    assert comparison["p"] == pytest.approx(6.07475e-6)


def test_shared_parameter_matches_puromycin_reference(puromycin_arguments):
    comparison = run_analyze_json(*puromycin_arguments, *MICHAELIS_MENTEN_OPTIONS, "--share", "Km")["comparison"]
    assert comparison["f"] == pytest.approx(1.718169)
    assert comparison["df"] == [1, 19]
    assert comparison["one_against_shared"]["f"] == pytest.approx(44.94332)


def test_shared_parameter_name_implies_family(puromycin_arguments):
    expected = run_analyze_json(*puromycin_arguments, *MICHAELIS_MENTEN_OPTIONS, "--share", "Km")["comparison"]
    assert run_analyze_json(*puromycin_arguments, "--share", "km")["comparison"] == expected


def test_joint_fit_matches_curve_fit(puromycin_path, puromycin_arguments):
    frame = read_csv(puromycin_path)

    def compute_rate(x, treated_vmax, untreated_vmax, km):
        return np.where(frame.state == "treated", treated_vmax, untreated_vmax) * x / (km + x)

    values, covariance = curve_fit(compute_rate, frame.conc, frame.rate, [200, 160, 0.05], xtol=1e-14, ftol=1e-14)
    expected = np.column_stack([values, np.diag(covariance) ** 0.5])
    summary = run_analyze_json(*puromycin_arguments, *MICHAELIS_MENTEN_OPTIONS, "--share", "Km")
    for group_index, group in enumerate(summary["groups"]):
        parameters = group["model"]["parameters"].values()
        actual = np.array([(parameter["value"], parameter["standard_error"]) for parameter in parameters])
        assert actual == pytest.approx(expected[[group_index, 2]], rel=1e-4)


@pytest.mark.parametrize("slope_name", ["slope", "x"])
def test_shared_slope_matches_analysis_of_covariance(tmp_path, slope_name):
    frame = make_grouped_lines((2, 2.05, 1.95))
    indicators = np.equal.outer(frame.kind.to_numpy(), list("abc")).astype(float)
    shared_design = np.column_stack([indicators, frame.x])
    separate_design = np.hstack([indicators, indicators * frame.x.to_numpy()[:, None]])
    coefficients, (shared_rss,), *_ = np.linalg.lstsq(shared_design, frame.y)
    _, (separate_rss,), *_ = np.linalg.lstsq(separate_design, frame.y)
    residual_variance = shared_rss / 32
    covariance = np.linalg.inv(shared_design.T @ shared_design) * residual_variance
    t_quantile = 2.0369333  # 97.5%, with 32 degrees of freedom

    options = ("--by", "kind", "--degree", "1", "--share", slope_name, "--predict", "0", *OLS_OPTIONS)
    summary = run_analyze_json(write_frame(frame, tmp_path), *options)
    assert summary["comparison"]["f"] == pytest.approx((shared_rss - separate_rss) / 2 / (separate_rss / 30))

    for group_index, group in enumerate(summary["groups"]):
        parameter_indices = [group_index, 3]
        assert group["model"]["coefficients"] == pytest.approx(coefficients[parameter_indices])
        assert group["model"]["standard_errors"] == pytest.approx(np.diag(covariance)[parameter_indices] ** 0.5)
        half_width = t_quantile * (covariance[group_index, group_index] + residual_variance) ** 0.5
        assert group["predictions"][0]["high"] == pytest.approx(coefficients[group_index] + half_width)

    contrast = np.array([-1, 1, 0, 0])
    half_width = t_quantile * (contrast @ covariance @ contrast) ** 0.5
    difference = summary["comparison"]["contrasts"][0]["difference"]
    assert difference["value"] == pytest.approx(contrast @ coefficients)
    assert difference["high"] == pytest.approx(contrast @ coefficients + half_width)


def test_noise_variance_is_estimated_per_group():
    rng = np.random.default_rng(0)
    x = np.linspace(1, 9, 12)
    y = np.concatenate([2 * x + noise_sd * rng.normal(size=12) for noise_sd in (0.05, 3)])
    evaluator = make_grouped_evaluator(make_grouped_lines((2, 2)).assign(y=y))
    precise_group, noisy_group = evaluator.get(pipeline.get_group_comparison).groups
    assert 25 < (noisy_group.relative_variance / precise_group.relative_variance) ** 0.5 < 140


def test_same_form_option_gives_all_groups_one_degree(tmp_path):
    frame = make_grouped_lines()
    frame["y"] += np.where(frame.kind == "c", 0.5 * frame.x**2, 0)
    path = write_frame(frame, tmp_path)
    individual = run_analyze_json(path, "--by", "kind")
    common = run_analyze_json(path, "--by", "kind", "--same-form")
    assert [group["model"]["degree"] for group in individual["groups"]] == [1, 1, 2]
    assert [group["model"]["degree"] for group in common["groups"]] == [2, 2, 2]
    assert "though not each one's own" in individual["comparison"]["description"]
    assert individual["comparison"]["f"] == pytest.approx(common["comparison"]["f"])


def test_groups_share_one_date_origin(tmp_path):
    day_offsets = np.r_[0:12, 20:32]
    dates = np.datetime64("2026-01-01") + day_offsets.astype("timedelta64[D]")
    frame = DataFrame({"when": dates, "kind": np.repeat(["a", "b"], 12), "y": day_offsets + np.tile([0.1, -0.1], 12)})
    options = ("--x", "when", "--y", "y", "--by", "kind", "--degree", "1", *OLS_OPTIONS)
    assert run_analyze_json(write_frame(frame, tmp_path), *options)["comparison"]["p"] > 0.5
