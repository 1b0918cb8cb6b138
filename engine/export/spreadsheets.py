"""Export of result tables, charts and simulated data as CSV that a spreadsheet cannot execute."""

import csv
import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from engine.arrays import FloatArray
from engine.data.table import Table
from engine.files import write_atomically
from engine.plotting.chart import Band, Chart, ExtrapolationShading, Heatmap, Line, ReferenceLine
from engine.plotting.scale import AxisScale
from engine.presentation.result_table import CellValue, ResultColumn, ResultTable
from engine.progress import Job, Progress

CHUNK_CELL_COUNT = 10_000
"""The number of cells that are written between two progress reports."""


def iterate_row_chunks(table: ResultTable) -> Iterator[tuple[int, list[list[CellValue]]]]:
    """Yield, for each chunk of rows, the index of its first row and each column's cells as Python values.

    A table without rows yields one empty chunk.
    """
    chunk_row_count = max(CHUNK_CELL_COUNT // len(table.columns), 1)
    for start in range(0, max(table.row_count, 1), chunk_row_count):
        row_slice = slice(start, start + chunk_row_count)
        yield start, [np.asarray(column.values[row_slice], object).tolist() for column in table.columns]


def _sanitize_cell(cell: CellValue) -> CellValue:
    """Replace NaN by an empty cell, and prefix an apostrophe to text that a spreadsheet would run as a formula."""
    if isinstance(cell, str):
        return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) or cell[:1] in ("\t", "\r") else cell
    return cell if cell == cell else ""


def _localize_cell(decimal_mark: str, cell: CellValue) -> CellValue:
    """Return a float as text with `decimal_mark`, and sanitize NaN and any other cell."""
    is_float = isinstance(cell, float) and cell == cell
    return repr(float(cell)).replace(".", decimal_mark) if is_float else _sanitize_cell(cell)


def iterate_csv_chunks(
    table: ResultTable, separator: str = ",", decimal_mark: str = "."
) -> Iterator[tuple[float, str]]:
    """Yield, for each chunk of rows, the fraction of rows before it and its CSV text. Numbers keep full precision."""
    convert_cell = _sanitize_cell if decimal_mark == "." else partial(_localize_cell, decimal_mark)
    for start, cells_by_column in iterate_row_chunks(table):
        writer = csv.writer(buffer := io.StringIO(), delimiter=separator)
        if start == 0:
            writer.writerow(_sanitize_cell(column.name) for column in table.columns)
        writer.writerows(zip(*(map(convert_cell, cells) for cells in cells_by_column), strict=True))
        yield start / max(table.row_count, 1), buffer.getvalue()


def save_csv(table: ResultTable, path: Path) -> Job[None]:
    """Write `table` to `path` as UTF-8 CSV."""
    with write_atomically(path) as file:
        # Without a byte order mark, Excel decodes µ and ² as Windows-1252.
        file.write("\ufeff".encode())
        for fraction, text in iterate_csv_chunks(table):
            file.write(text.encode())
            yield Progress(fraction)


def convert_table_to_result_table(table: Table) -> ResultTable:
    """Return a simulated `table`, which has no dates and no missing cells, with labels in place of category codes."""
    columns = [
        ResultColumn(
            column.name,
            np.array(column.labels, object)[column.values.astype(np.intp)] if column.labels else column.values,
        )
        for column in table.columns
    ]
    return ResultTable(table.name, columns)


def convert_chart_to_result_table(chart: Chart) -> ResultTable:
    """Return a row for each plotted point: its series, x, y, lower and upper bound, and heatmap value.

    Columns that no layer fills are omitted.
    """
    column_names = chart.x_axis.title, chart.y_axis.title, "Low", "High", "Value"
    caveat_suffix = f" ({chart.caveat})" if chart.caveat else ""
    series_names, layer_rows = list[str](), list[FloatArray]()
    for layer in chart.layers:
        if isinstance(layer, ExtrapolationShading) or (isinstance(layer, ReferenceLine) and not layer.label):
            continue
        values: list[FloatArray | float] = [np.nan] * len(column_names)
        if isinstance(layer, ReferenceLine):
            values[0 if layer.is_vertical else 1] = layer.position
        elif isinstance(layer, Band):
            values[0], values[2:4] = layer.x, [layer.y_lower, layer.y_upper]
        elif isinstance(layer, Heatmap):
            y_indices, x_indices = np.nonzero(layer.opacity)
            values[0] = AxisScale(chart.x_axis).compute_bin_centers(layer.x, layer.opacity.shape[1])[x_indices]
            values[1] = AxisScale(chart.y_axis).compute_bin_centers(layer.y, layer.opacity.shape[0])[y_indices]
            values[4] = layer.values[y_indices, x_indices]
        else:
            values[:2] = layer.x, layer.y
            if isinstance(layer, Line) and layer.error_bars:
                values[2:4] = layer.error_bars
        rows = np.column_stack(np.broadcast_arrays(*values))
        layer_rows.append(rows[~np.isnan(rows).all(axis=1)])
        series_names += [(layer.label or chart.title) + caveat_suffix] * len(layer_rows[-1])
    named_cells = zip(column_names, np.concatenate(layer_rows).T, strict=True)
    columns = [ResultColumn(name, cells) for name, cells in named_cells if not np.isnan(cells).all()]
    return ResultTable(chart.title, [ResultColumn("Series", series_names), *columns])
