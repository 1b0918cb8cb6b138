"""Tables that appear only in the report or the workbook.

They are nodes so that they can be listed with the other tables, and mapped over groups.
"""

from dataclasses import replace

import numpy as np

from engine import pipeline
from engine.data.sample_types import UNKNOWN
from engine.data.source import iterate_sources
from engine.export.code.formatter import format_equation_text, get_equation_formatter
from engine.export.code.generators import extract_spline_pieces
from engine.export.report.methods import summarize_methods
from engine.graph.node import node
from engine.pipeline.context import Context
from engine.presentation.calibration.tables import get_sample_result_columns, tabulate_replicate_means
from engine.presentation.inference.predictions import tabulate_inverse_predictions, tabulate_predictions
from engine.presentation.result_table import ResultColumn, ResultTable


@node
def tabulate_source_files(context: Context) -> ResultTable | None:
    """Return the name and checksum of each data file, plate layout and file of readings, if there are several."""
    tables = [source.table for source in context.read_project(lambda project: tuple(iterate_sources(project)))]
    columns = [
        ResultColumn("File", [table.name for table in tables]),
        ResultColumn("SHA-256", [table.checksum for table in tables]),
    ]
    return ResultTable("Files", columns) if len(tables) > 1 else None


@node
def tabulate_transform_log(context: Context) -> ResultTable:
    """Return the numbered descriptions of the transforms that were applied."""
    transform_log = pipeline.get_transform_log(context)
    numbers = range(1, len(transform_log) + 1)
    return ResultTable("Recipe", [ResultColumn("Step", numbers), ResultColumn("What was done", transform_log)])


@node
def tabulate_exposure_log(context: Context) -> ResultTable:
    """Return the time and message of each event in the history of the test set."""
    events = pipeline.get_seal(context).history
    columns = [
        ResultColumn("Time", [event.timestamp for event in events]),
        ResultColumn("Event", [event.message for event in events]),
    ]
    return ResultTable("History of the test set", columns)


@node
def tabulate_equation(context: Context) -> ResultTable:
    """Return one row with the equation, its note and the methods paragraph."""
    equation_text, note = format_equation_text(context)
    texts = {"Equation": equation_text, "Note": note, "Method": summarize_methods(context)}
    return ResultTable("Equations and methods", [ResultColumn(name, [text]) for name, text in texts.items()])


@node
def tabulate_spline_pieces(context: Context) -> ResultTable | None:
    """Return the start and the cubic's coefficients of each piece, or None unless the final model is a spline."""
    if not pipeline.get_fit_result(context).model.family.capabilities.has_equation:
        return None
    pieces = extract_spline_pieces(get_equation_formatter(context).equation.expression)
    names = "Start (t is the distance from it)", "Constant", "t", "t²", "t³"
    columns = list(map(ResultColumn, names, pieces.T, strict=False))
    return ResultTable("Pieces of the spline", columns) if len(pieces) else None


@node
def tabulate_requested_predictions(context: Context) -> ResultTable | None:
    """Return the predictions, or None if the user entered no x values."""
    has_input = context.read_project(lambda project: project.prediction_query.has_input)
    return tabulate_predictions(context) if has_input else None


@node
def tabulate_requested_inverse_predictions(context: Context) -> ResultTable | None:
    """Return the inverse predictions, or None if the user entered no readings."""
    has_input = context.read_project(lambda project: project.inverse_query.has_input)
    return tabulate_inverse_predictions(context) if has_input else None


@node
def tabulate_condensed_samples(context: Context) -> ResultTable | None:
    """Return the samples' results with the flags last, and without the other columns of the data file.

    If there is a table of replicate means, unknowns are listed only if they are flagged.
    """
    if not pipeline.has_samples(context):
        return None
    flags = pipeline.get_sample_flags(context)
    title, row_indices = "Every row", np.arange(len(flags))
    if tabulate_replicate_means(context):
        is_listed = (pipeline.get_sample_entries(context).sample_type != UNKNOWN) | (flags != "")
        title, row_indices = "Standards, controls and flagged replicates", row_indices[is_listed]
    columns = [
        replace(column, values=np.asarray(column.values)[row_indices])
        for column in sorted(get_sample_result_columns(context), key=lambda column: column.values is flags)
    ]
    is_failing = np.isin(row_indices, pipeline.get_failing_entry_indices(context))
    return ResultTable(title, columns, flagged_row_mask=is_failing)
