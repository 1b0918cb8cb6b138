"""Evaluators for common test setups, and copies of an evaluator with changed settings."""

from dataclasses import replace

from engine import pipeline
from engine.bias_variance.decomposition import ResamplingSettings
from engine.data.column_settings import ColumnSettings
from engine.model_selection.settings import SelectionSettings
from engine.pipeline.context import Evaluator, Request
from engine.settings.project import Project
from tests.support.factories import make_evaluator, make_project_from_tables, make_table


def make_fixed_degree_evaluator(x, y, degree, **settings):
    """Return an evaluator that fits a polynomial of `degree`. `settings` are those of `make_evaluator`."""
    return make_evaluator(x, y, selection=SelectionSettings(degree=degree), **settings)


def fit_polynomial(x, y, degree, **settings):
    """Return the `FitResult` of a polynomial of `degree`, without fitting any higher degree."""
    return make_fixed_degree_evaluator(x, y, degree, max_degree=degree, **settings).get(pipeline.get_fit_result)


def make_default_evaluator(x, y, *, extra_columns=None, **settings):
    """Return an evaluator with the application's defaults, under which the model, noise and split are automatic."""
    table = make_table(**(extra_columns or {}), x=x, y=y)
    settings.setdefault("columns", ColumnSettings(x=("x",), y="y"))
    return Evaluator(Request(make_project_from_tables(table, **settings)))


def make_simulation_evaluator(simulation, *, model=None, max_degree=None, **resampling_options):
    """Return an evaluator of `simulation`. `resampling_options` are fields of `ResamplingSettings`."""
    project = Project(simulation=simulation, max_degree=max_degree, resampling=ResamplingSettings(**resampling_options))
    return Evaluator(Request(replace(project, model=model) if model else project))


def with_column_settings(evaluator, **changes):
    """Return a new evaluator of the same project, with `changes` applied to its `ColumnSettings`."""
    project = evaluator.request.project
    return Evaluator(Request(replace(project, columns=replace(project.columns, **changes))))
