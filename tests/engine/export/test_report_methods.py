"""The report's description of the statistical methods."""

import numpy as np
import pytest

from engine.export.report.methods import summarize_methods
from engine.model_selection.settings import SelectionSettings
from engine.models.settings import ModelSettings, ParameterConstraint
from tests.support.factories import make_evaluator

X = np.linspace(1, 20, 40)
NOISE = np.random.default_rng(0).normal(size=40)
AUTOMATIC_MODEL = ModelSettings()
SPLINE_MODEL = ModelSettings(family_key="spline")
FIXED_VMAX_MODEL = ModelSettings(
    family_key="michaelis-menten", constraints=(ParameterConstraint("vmax", fixed_value=1),)
)
ORDINARY_FIT_TEXT = "degree 1 in x was fitted to y by ordinary least squares (40 observations)"


@pytest.mark.parametrize(
    ("y", "settings", "expected_text", "unexpected_text"),
    [
        (X + NOISE, {"max_degree": 1}, ORDINARY_FIT_TEXT, "AICc"),
        (X + NOISE, {"selection": SelectionSettings(degree=3)}, "Degree 3 was fixed by the analyst", "was chosen"),
        (X + NOISE, {"through_origin": True}, "forced through the origin", "weight"),
        (X + X**2 * NOISE / 200, {"weighting": "auto"}, "variance was modelled from the residuals", "ordinary"),
        (X * (1 + NOISE / 20), {"weighting": "1/y2"}, "weights were 1/y², with y the fitted value", "modelled"),
        (X + np.resize([1, -1, -1, 1], 40), {"model": AUTOMATIC_MODEL}, "none was clearly better", "analyst"),
        (X / (1 + X) + NOISE / 1e3, {"model": AUTOMATIC_MODEL}, "led it by more than", "analyst"),
        (np.sin(X) + NOISE / 10, {"model": SPLINE_MODEL}, "penalised cubic spline", "degree "),
        (X / (1 + X) + NOISE / 100, {"model": FIXED_VMAX_MODEL}, "vmax was fixed at 1", "olynomial"),
    ],
)
def test_methods_text_matches_settings(y, settings, expected_text, unexpected_text):
    text = make_evaluator(X, y, **settings).get(summarize_methods)
    assert expected_text in text
    assert unexpected_text not in text


def test_two_point_fit_mentions_no_f_test():
    assert "F test" not in make_evaluator([1.0, 2], [2.0, 4]).get(summarize_methods)
