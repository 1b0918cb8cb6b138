"""Stacking of files and of columns, and filling down of empty cells."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256

import numpy as np

from engine import limits
from engine.data.column_settings import find_column
from engine.data.row_keys import CELL_KEY_STRIDE, MAX_CELLS_PER_LINE, SOURCE_KEY_STRIDE
from engine.data.table import Column, SkippedRow, Table, ValueKind
from engine.data.transformed_table import (
    DerivedColumn,
    LazyUnparsedCells,
    MissingColumn,
    TransformedTable,
    build_text_column,
    factorize_cells,
    get_source_columns,
    make_unique_name,
    take_column_rows,
    take_table_rows,
    with_column,
)
from engine.data.user_input import parse_number
from engine.errors import InputError, require
from engine.formatting import join_quoted

FILE_COLUMN_NAME = "File"
SERIES_COLUMN_NAME = "Series"
VALUE_COLUMN_NAME = "Value"

type _ColumnsByFile = Mapping[str, Mapping[str, Column]]
"""Each file's columns, keyed by file name and then by normalized column name."""


def parse_number_or_nan(text: str) -> float:
    """Parse `text` as `parse_number` does, but return NaN if it is invalid."""
    with suppress(InputError):
        return parse_number(text)
    return np.nan


def _convert_column(column: Column, kind: ValueKind) -> Column:
    """Convert `column` to `kind`. A cell that cannot be converted becomes an unparsed cell."""
    if column.kind == kind:
        return column
    texts, text_indices = factorize_cells(column)
    if kind == "text":
        return build_text_column(column.name, texts, text_indices)
    values = np.array([parse_number_or_nan(text) if kind == "number" else np.nan for text in texts])[text_indices]
    unparsed_cells = LazyUnparsedCells(values, lambda row_index: texts[text_indices[row_index]])
    return Column(column.name, kind, values, unparsed_cells=unparsed_cells)


def concatenate_columns(name: str, columns: Sequence[Column]) -> Column:
    """Concatenate the rows of `columns` into a column `name`, converted to the kind that has the most values."""
    value_counts: Counter[ValueKind] = Counter()
    for column in columns:
        value_counts[column.kind] += int(np.count_nonzero(~np.isnan(column.values)))
    kind = value_counts.most_common(1)[0][0]
    converted_columns = [_convert_column(column, kind) for column in columns]
    labels = tuple(dict.fromkeys(label for column in converted_columns for label in column.labels))
    index_by_label = {label: index for index, label in enumerate(labels)}
    values = np.concatenate(
        [
            column.map_labels([index_by_label[label] for label in column.labels]) if kind == "text" else column.values
            for column in converted_columns
        ]
    )
    start_indices = np.cumsum([0, *(len(column.values) for column in columns)])

    def get_unparsed_text(row_index: int) -> str:
        column_index = int(np.searchsorted(start_indices, row_index, side="right")) - 1
        return converted_columns[column_index].unparsed_cells.get(row_index - int(start_indices[column_index]), "")

    units = {column.unit for column in columns} - {""}
    return Column(
        name,
        kind,
        values,
        unit=units.pop() if len(units) == 1 else "",
        labels=labels,
        unparsed_cells=LazyUnparsedCells(values, get_unparsed_text),
        ambiguity=next((column.ambiguity for column in columns if column.ambiguity), None),
        is_hidden=all(column.is_hidden for column in columns),
    )


def _index_by_normalized_name(table: Table) -> dict[str, Column]:
    """Key the columns by name, ignoring case, spaces and underscores. Columns that would collide keep exact names."""
    keys = ["".join(column.name.casefold().replace("_", " ").split()) for column in table.columns]
    key_counts = Counter(keys)
    return {
        key if key_counts[key] == 1 else column.name: column for key, column in zip(keys, table.columns, strict=True)
    }


def _format_column_titles(columns: Mapping[str, Column]) -> str:
    return join_quoted([column.title for column in columns.values()][:12])


def _validate_compatible_files(columns_by_file: _ColumnsByFile) -> None:
    """Raise InputError if a column's unit varies, or a file shares under 2 columns with the most common header."""
    headers = [frozenset(columns) for columns in columns_by_file.values()]
    reference_header = Counter(headers).most_common(1)[0][0]
    reference_file = list(columns_by_file)[headers.index(reference_header)]
    first_unit_and_file: dict[str, tuple[str, str]] = {}
    for file_name, columns in columns_by_file.items():
        if len(reference_header & columns.keys()) < min(2, len(reference_header)):
            raise InputError(
                f"{file_name} does not fit the other files: its columns are {_format_column_titles(columns)}, "
                f"and those of {reference_file} are {_format_column_titles(columns_by_file[reference_file])}."
            )
        for key, column in columns.items():
            if column.unit:
                first_unit, first_file = first_unit_and_file.setdefault(key, (column.unit, file_name))
                require(
                    first_unit.casefold() == column.unit.casefold(),
                    f"{file_name} does not fit the other files: “{column.name}” is in {column.unit} there, "
                    f"and in {first_unit} in {first_file}.",
                )


def _merge_columns(
    columns_by_file: _ColumnsByFile, row_counts: Sequence[int]
) -> tuple[list[Column], list[MissingColumn]]:
    """Concatenate the files' columns by key. Return them, and the missing columns, which are filled with NaN."""
    first_column_by_key: dict[str, Column] = {}
    for columns in columns_by_file.values():
        for key, column in columns.items():
            first_column_by_key.setdefault(key, column)
    limits.require_table_size(sum(row_counts), len(first_column_by_key) + 1)

    first_file_columns = next(iter(columns_by_file.values()))
    merged_columns, missing_columns = [], []
    for key, first_column in first_column_by_key.items():
        segments = [
            columns.get(key) or Column("", first_column.kind, np.full(row_count, np.nan))
            for columns, row_count in zip(columns_by_file.values(), row_counts, strict=True)
        ]
        number = first_column.file_column_number if key in first_file_columns else 0
        merged_columns.append(replace(concatenate_columns(first_column.name, segments), file_column_number=number))
        missing_columns += [
            MissingColumn(file_name, first_column.name)
            for file_name, columns in columns_by_file.items()
            if key not in columns
        ]
    return merged_columns, missing_columns


def stack_files(tables: Sequence[Table]) -> TransformedTable:
    """Concatenate two or more `tables` by column name, and append a column with each row's file name.

    Raises:
        InputError: If the tables' columns or units are incompatible, or the result exceeds a limit.
    """
    limits.require_at_most(len(tables), limits.MAX_FILES, "files")
    table_by_file: dict[str, Table] = {}
    for table in tables:
        table_by_file[make_unique_name(table.name, list(table_by_file))] = table
    file_names = tuple(table_by_file)
    columns_by_file = {file_name: _index_by_normalized_name(table) for file_name, table in table_by_file.items()}
    _validate_compatible_files(columns_by_file)

    row_counts = [table.row_count for table in tables]
    columns, missing_columns = _merge_columns(columns_by_file, row_counts)
    source_indices = np.repeat(np.arange(len(tables), dtype=np.int64), row_counts)
    file_column_name = make_unique_name(FILE_COLUMN_NAME, [column.name for column in columns])
    line_numbers = np.concatenate([table.line_numbers for table in tables])
    notes = [f"{file_name}: {note}" for file_name, table in table_by_file.items() for note in table.notes]
    for file_name in dict.fromkeys(missing.file_name for missing in missing_columns):
        missing_names = [missing.column_name for missing in missing_columns if missing.file_name == file_name]
        notes.append(f"{file_name} has no column {join_quoted(missing_names, ' or ')}.")
    return TransformedTable(
        name=f"{file_names[0]} and {file_names[1] if len(tables) == 2 else f'{len(tables) - 1} more files'}",
        checksum=sha256(" ".join(sorted(table.checksum for table in tables)).encode()).hexdigest(),
        columns=(*columns, build_text_column(file_column_name, file_names, source_indices)),
        line_numbers=line_numbers,
        requested_options=tables[0].requested_options,
        resolved_options=tables[0].resolved_options,
        skipped_rows=tuple(
            SkippedRow(row.line, f"{row.reason} ({file_name})")
            for file_name, table in table_by_file.items()
            for row in table.skipped_rows
        ),
        notes=tuple(notes),
        explicit_row_keys=line_numbers + SOURCE_KEY_STRIDE * source_indices,
        file_names=file_names,
        missing_columns=tuple(missing_columns),
        transform_log=(f"{len(tables)} files are stacked by column name: {', '.join(file_names)}.",),
    )


def stack_columns(table: TransformedTable, column_names: Sequence[str]) -> TransformedTable:
    """Reshape `table` to long format: `column_names` become a column Series, and their cells a column Value.

    The other columns are repeated for each series.
    """
    series_columns = list(dict.fromkeys(find_column(table, name) for name in column_names))
    require(series_columns, "Tick the columns to stack.")
    series_names = [column.name for column in series_columns]
    repeated_columns = tuple(column for column in table.columns if column not in series_columns)
    limits.require_table_size(table.row_count * len(series_names), len(repeated_columns) + 2)
    cell_names = tuple(
        f"{cell_name}, {series_name}" if cell_name else series_name
        for series_name in series_names
        for cell_name in table.stacked_cell_names or [""]
    )
    limits.require_at_most(len(cell_names), MAX_CELLS_PER_LINE, "stacked cells in a line")

    row_indices = np.tile(np.arange(table.row_count), len(series_names))
    series_indices = np.repeat(np.arange(len(series_names)), table.row_count)
    # The offsets make each row's cell number its 1-based index in `cell_names`.
    cell_offsets = series_indices * len(table.stacked_cell_names) if table.stacked_cell_names else series_indices + 1
    stacked_table = replace(
        take_table_rows(replace(table, columns=repeated_columns), row_indices),
        explicit_row_keys=table.row_keys[row_indices] + CELL_KEY_STRIDE * cell_offsets,
        stacked_cell_names=cell_names,
    )

    used_names = [column.name for column in repeated_columns]
    name_column = build_text_column(make_unique_name(SERIES_COLUMN_NAME, used_names), series_names, series_indices)
    value_column = DerivedColumn(
        **vars(concatenate_columns(make_unique_name(VALUE_COLUMN_NAME, used_names), series_columns)),
        source_columns=frozenset().union(*map(get_source_columns, series_columns)),
    )
    return with_column(with_column(stacked_table, name_column), value_column)


def fill_down(table: TransformedTable, column_name: str) -> TransformedTable:
    """Fill each empty cell of `column_name` from the cell above, but never across files or stacked columns."""
    column = find_column(table, column_name)
    is_run_start = ~np.isnan(column.values)
    is_run_start[list(column.unparsed_cells)] = True
    is_run_start[1:] |= np.diff(table.row_keys.astype(np.int64) // CELL_KEY_STRIDE) != 0
    run_start_indices = np.maximum.accumulate(np.where(is_run_start, np.arange(table.row_count), 0))
    filled_column = take_column_rows(column, run_start_indices)
    if (~is_run_start & ~np.isnan(filled_column.values)).any():
        table = replace(table, filled_down_columns=table.filled_down_columns | get_source_columns(column))
    return with_column(table, filled_column)
