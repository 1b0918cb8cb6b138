"""The equation as an annotation on the plot of the final model."""

import numpy as np

from engine.data.column_settings import ColumnSettings
from engine.models.settings import ModelSettings
from engine.pipeline.context import Evaluator, Request
from engine.plotting.rich_text import to_html
from engine.plotting.scene import build_scene
from engine.plotting.style_overrides import apply_style
from engine.presentation.inference.plots import plot_final_model
from engine.settings.appearance import PlotStyle
from tests.support.factories import NO_TEST_SPLIT, make_project_from_tables, make_table, with_fixed_degree

X = np.linspace(1, 2, 24)


def render_equation_annotation(predictors, y):
    """Fit a quadratic in `predictors`, a mapping from name to values, and return its annotation as HTML."""
    project = make_project_from_tables(
        make_table(**predictors, y=y),
        columns=ColumnSettings(x=tuple(predictors), y="y"),
        model=ModelSettings(family_key="polynomial"),
        split=NO_TEST_SPLIT,
    )
    chart = Evaluator(Request(with_fixed_degree(project, 2))).get(plot_final_model)
    scene = build_scene(apply_style(chart, PlotStyle(visible_annotation_keys=("Equation",))))
    text, _ = scene.annotations[0]
    return to_html(text).replace("\N{NO-BREAK SPACE}", " ")


def test_annotation_shows_fitted_equation():
    assert render_equation_annotation({"dose": X}, 1.5 - 2 * X + X**2 / 3) == "y = 1.5 − 2 x + 0.3333 x<sup>2</sup>"


def test_predictor_name_is_not_parsed_as_markup():
    predictors = {"a_{b}": X, "c": np.sin(40 * X)}
    assert "[a_{b}]<sup>2</sup>" in render_equation_annotation(predictors, X**2 + np.cos(99 * X))
