"""The rows that a filter transform removes, which the user can choose to display."""

import numpy as np

from engine import pipeline
from engine.arrays import FloatArray, IntArray, sample_indices
from engine.data.column_settings import find_column
from engine.data.predictors import Predictor
from engine.data.table import Column
from engine.data.transformed_table import factorize_cells, take_column_rows, to_transformed_table
from engine.pipeline.context import Context
from engine.plotting.chart import Points
from engine.presentation.data.scatter import MAX_POINT_COUNT, get_training_slice


def get_filtered_out_row_indices(context: Context) -> IntArray:
    """Return the indices, in the unfiltered table, of the filtered-out rows to display.

    A row that was sealed before it was filtered out stays hidden.
    """
    table = to_transformed_table(pipeline.get_table(context)).unfiltered_table
    if not context.read_view(lambda view: view.shows_filtered_rows) or not table or table.filter_mask is None:
        return np.arange(0)
    row_indices = np.flatnonzero(~table.filter_mask)
    return row_indices[pipeline.release_rows(context, table.row_keys[row_indices])]


def _compute_axis_positions(column: Column, predictor: Predictor) -> FloatArray:
    """Return the position of each cell of `column` on the axis of `predictor`, or NaN if it is not a known level."""
    if predictor.levels:
        labels, label_indices = factorize_cells(column)
        index_by_level = {level: index for index, level in enumerate(predictor.levels)}
        return np.array([index_by_level.get(label, np.nan) for label in labels], np.float64)[label_indices]
    return predictor.time_encoding.to_elapsed(column.values) if predictor.time_encoding else column.values


def get_filtered_out_points(context: Context) -> list[Points]:
    """Return a layer of at most `MAX_POINT_COUNT` filtered-out rows, or no layer if none can be plotted."""
    row_indices = get_filtered_out_row_indices(context)
    table = to_transformed_table(pipeline.get_table(context)).unfiltered_table
    if not table or not len(row_indices):
        return []
    row_indices = row_indices[sample_indices(len(row_indices), MAX_POINT_COUNT)]
    predictor_slice = get_training_slice(context)
    predictor, column_settings = predictor_slice.predictor, predictor_slice.dataset.column_settings
    x = _compute_axis_positions(take_column_rows(find_column(table, predictor.name), row_indices), predictor)
    y = find_column(table, str(column_settings.y)).values[row_indices]
    is_valid = np.isfinite(x) & ((x > 0) | (not predictor_slice.is_log))
    is_valid &= np.isfinite(y) & ((y > 0) | (column_settings.y_scale == "linear"))
    points = Points(x[is_valid], y[is_valid], "quiet", "Filtered out", has_small_markers=True, series_key="filtered")
    return [points] if is_valid.any() else []
