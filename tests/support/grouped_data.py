"""Data sets whose column `kind` divides the rows into groups."""

import numpy as np
from pandas import DataFrame

from engine.data.column_settings import ColumnSettings
from engine.groups.settings import GroupSettings
from engine.pipeline.context import Evaluator, Request
from tests.support.factories import make_project_from_tables, make_table


def make_grouped_lines(slopes=(2, 2, 2), rows_per_group=12, seed=0):
    """Return a frame with a noisy line for each slope. Groups a, b and c have the intercepts 0, 1 and 2."""
    rng = np.random.default_rng(seed)
    x = np.linspace(1, 9, rows_per_group)
    lines = [intercept + slope * x + 0.3 * rng.normal(size=len(x)) for intercept, slope in enumerate(slopes)]
    group_names = np.repeat(list("abc")[: len(slopes)], rows_per_group)
    return DataFrame({"kind": group_names, "x": np.tile(x, len(slopes)), "y": np.concatenate(lines)})


def make_grouped_project(frame, **settings):
    table = make_table(**{name: frame[name].to_numpy() for name in frame})
    defaults = {"columns": ColumnSettings(x=("x",), y="y"), "grouping": GroupSettings(group_by=("kind",))}
    return make_project_from_tables(table, **defaults | settings)


def make_grouped_evaluator(frame, **settings):
    return Evaluator(Request(make_grouped_project(frame, **settings)))


def write_frame(frame, directory):
    """Write `frame` to data.csv in `directory`, and return the file's path."""
    path = directory / "data.csv"
    frame.to_csv(path, index=False)
    return path
