"""The catalog of built-in nonlinear models."""

from operator import attrgetter

import numpy as np
import pytest
from pytest import approx

from engine.errors import InputError
from engine.expressions.evaluator import evaluate_expression
from engine.models.nonlinear import build_catalog_family
from engine.models.nonlinear.catalog import MODEL_CATALOG, compute_example_values
from tests.support.nonlinear_fits import DECAY_X, DECAY_Y, EXAMPLE_X, fit_family, get_estimates
from tests.support.paths import CASES_DIRECTORY

GAS_CONSTANT = 8.314462618
"""In J/(mol K)."""
ZERO_CELSIUS = 273.15
"""In kelvin."""


@pytest.mark.parametrize(
    "definition",
    [definition for definition in MODEL_CATALOG if definition.key not in ("arrhenius", "steinhart-hart")],
    ids=attrgetter("key"),
)
def test_example_curve_is_recovered(definition):
    y = compute_example_values(definition, EXAMPLE_X)
    model = fit_family(build_catalog_family(definition.title.upper()), EXAMPLE_X, y)
    estimates = get_estimates(model)
    expected = {
        parameter.name: parameter.example_value for parameter in definition.parameters if not parameter.is_constant
    }
    assert {name: estimates[name] for name in expected} == approx(expected, abs=1e-6)
    assert evaluate_expression(model.build_equation().expression, lambda _: EXAMPLE_X) == approx(y, abs=1e-9)


@pytest.mark.parametrize("offset", [0, ZERO_CELSIUS], ids=["kelvin", "celsius"])
def test_arrhenius_detects_temperature_unit(offset):
    kelvin = np.linspace(290, 350, 8)
    rate = 1e11 * np.exp(-75_000 / (GAS_CONSTANT * kelvin))
    estimates = get_estimates(fit_family(build_catalog_family("arrhenius"), kelvin - offset, rate))
    assert (estimates["A"], estimates["Ea"]) == approx((1e11, 75_000))


@pytest.mark.parametrize("offset", [0.0, ZERO_CELSIUS], ids=["celsius", "kelvin"])
@pytest.mark.parametrize("predictor", ["resistance", "temperature"])
def test_steinhart_hart_coefficients_are_recovered(offset, predictor):
    path = CASES_DIRECTORY / "lab" / "thermistor.csv"
    celsius, _, resistance, _ = np.loadtxt(path, delimiter=",", skiprows=1, encoding="utf-8").T
    family = build_catalog_family("steinhart-hart")
    if predictor == "resistance":
        model = fit_family(family, resistance, celsius + offset)
    else:
        model = fit_family(family, celsius + offset, resistance, weights=resistance**-2)

    estimates = get_estimates(model)
    assert estimates.pop("to_kelvin", 0) == ZERO_CELSIUS - offset
    assert estimates.pop("C") == approx(8.76741e-8, rel=0.02)
    assert estimates == approx({"A": 1.129148e-3, "B": 2.34125e-4}, rel=2e-3)


def test_decay_over_timestamps_has_origin_at_first_row():
    timestamps = 1.7e9 + 1000 * EXAMPLE_X
    y = 2 + 3 * 0.5 ** ((EXAMPLE_X - EXAMPLE_X[0]) * 1000 / 150)
    expected = {"plateau": 2, "amplitude": 3, "rate": np.log(2) / 150, "origin": 1.7e9 + 20, "half_life": 150}
    assert get_estimates(fit_family(build_catalog_family("exponential"), timestamps, y)) == approx(expected)


@pytest.mark.parametrize("exponent", [1.5, -1.5])
@pytest.mark.parametrize(("baseline", "plateau"), [(0.1, 3.0), (3.0, 0.1)])
def test_5pl_is_recovered_in_each_orientation(exponent, baseline, plateau):
    x = np.geomspace(0.1, 1e4, 16)
    y = baseline + (plateau - baseline) / (1 + (x / 40) ** exponent) ** 0.5
    is_increasing = y[-1] > y[0]
    model = fit_family(build_catalog_family("5pl", ecx_percentages=[20]), x, y)

    estimates = get_estimates(model)
    expected_hill = 1.5 if is_increasing else -1.5
    assert (estimates["bottom"], estimates["top"], estimates["hill"]) == approx((0.1, 3, expected_hill))
    effective_doses = np.array([[0, estimates["ec20"], estimates["ec50"]]])
    expected_fractions = np.array([0, 0.2, 0.5] if is_increasing else [1, 0.8, 0.5])
    assert model.predict(effective_doses) == approx(0.1 + 2.9 * expected_fractions)


def test_unknown_model_name_is_rejected():
    with pytest.raises(InputError, match="one of exponential, "):
        build_catalog_family("sigmoidal")


def test_ecx_percentage_out_of_range_is_rejected():
    with pytest.raises(InputError, match="between 0 and 100"):
        fit_family(build_catalog_family("4pl", ecx_percentages=[100]), DECAY_X, DECAY_Y)
