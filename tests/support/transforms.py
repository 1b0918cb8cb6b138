"""Helpers that apply transforms to tables given as text."""

from engine.data.cell_text import format_cell
from engine.data.column_settings import find_column
from engine.data.transforms.column_evaluator import AggregateScope
from engine.data.transforms.runner import apply_transforms
from engine.pipeline.context import Evaluator, Request
from engine.progress import run_to_completion
from tests.support.factories import make_project_from_tables
from tests.support.readers import parse_table

ASSAY_CSV = """Type,Day,Dose (µM),Peak Area,IS,Time
blank,1,0,2,10,2026-01-01 09:00
Blank,2,0,4,10,2026-01-01 10:00
std,1,1,12,10,2026-01-01 11:00
std,2,2,24,0,2026-01-02 09:00
QC,1,4,OVER,20,2026-01-02 10:00
,2,,30,20,2026-01-02 11:00
"""
"""Text, number and date columns, with empty cells, an unparsable cell and a zero divisor."""
WIDE_CSV = "x,a,b\n1,10,11\n2,20,OVER\n3,30,31\n"
"""Two replicate columns, with an unparsable cell."""


def transform_text(text, *transforms, **scope_fields):
    """Parse `text` as a table, and apply `transforms` with `AggregateScope(**scope_fields)`."""
    return run_to_completion(apply_transforms([parse_table(text)], transforms, AggregateScope(**scope_fields)))


def make_evaluator_from_text(text, *transforms, **settings):
    """Return an evaluator of a project with the table in `text`. `settings` are fields of `Project`."""
    return Evaluator(Request(make_project_from_tables(parse_table(text), transforms=transforms, **settings)))


def format_cells(table, column_name):
    """Return the text of each cell in a column."""
    column = find_column(table, column_name)
    return [format_cell(column, row_index) for row_index in range(table.row_count)]
