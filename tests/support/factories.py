"""Factories that build tables, projects and evaluators from arrays."""

from dataclasses import replace
from hashlib import sha256

import numpy as np

from engine import pipeline
from engine.data.column_settings import ColumnSettings
from engine.data.source import DataSource
from engine.data.table import Column, Table
from engine.models.settings import ModelSettings
from engine.pipeline.context import Evaluator, Request
from engine.settings.project import Project
from engine.splits.splitters import SplitSettings

NO_TEST_SPLIT = SplitSettings(test_fraction=0)
LEAST_SQUARES_SETTINGS = frozendict(model=ModelSettings(family_key="polynomial"), correlation="none")


def _make_column(name, values):
    if isinstance(values[0], str):
        labels, label_indices = np.unique(values, return_inverse=True)
        return Column(name, "text", label_indices.astype(float), labels=tuple(labels.tolist()))
    return Column(name, "number", np.asarray(values, float))


def make_table(**values_by_name):
    """Return a table with one number or text column for each keyword. Its first row has line number 2."""
    columns = tuple(_make_column(name, values) for name, values in values_by_name.items())
    checksum = sha256(b"".join(column.values[:1000].tobytes() for column in columns)).hexdigest()
    line_numbers = np.arange(2, len(columns[0].values) + 2, dtype=np.int32)
    return Table("data.csv", checksum, columns, line_numbers)


def make_project_from_tables(*tables, **settings):
    """Return a project with one source for each of `tables`. `settings` are fields of `Project`."""
    return Project(sources=tuple(map(DataSource, tables)), **settings)


def make_project(x, y, *, extra_columns=None, weighting="none", **settings):
    """Return a project that, by default, fits a polynomial by ordinary least squares.

    Args:
        x: Shape (row_count,) for a column "x", or (feature_count, row_count) for columns "x1", "x2" and so on.
        y: Shape (row_count,).
        extra_columns: The values of additional columns, by name.
        weighting: The weighting scheme. "sigma" requires a column "sigma" in `extra_columns`.
        **settings: Fields of `Project`.
    """
    predictors = {"x": x} if np.ndim(x) == 1 else {f"x{number}": values for number, values in enumerate(x, 1)}
    table = make_table(**predictors, **(extra_columns or {}), y=y)
    sigma_column = "sigma" if weighting == "sigma" else None
    column_settings = ColumnSettings(x=tuple(predictors), y="y", weighting=weighting, y_sigma=sigma_column)
    return make_project_from_tables(table, columns=column_settings, **LEAST_SQUARES_SETTINGS | settings)


def make_evaluator(x, y, *, split=NO_TEST_SPLIT, **settings):
    """Return an evaluator of `make_project(x, y, **settings)`, by default without a test set."""
    return Evaluator(Request(make_project(x, y, split=split, **settings)))


def open_test_set(evaluator):
    """Return an evaluator with the project and the cache of `evaluator`, in which the test set is open."""
    exposure_log = evaluator.get(pipeline.get_seal).record_opening()
    return Evaluator(Request(evaluator.request.project, exposure_log), evaluator.cache)


def with_fixed_degree(project, degree):
    """Return a copy of `project` that uses `degree` instead of selecting one."""
    return replace(project, selection=replace(project.selection, degree=degree))
