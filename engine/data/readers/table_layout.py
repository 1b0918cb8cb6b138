"""Inference of the column names, units and types of the selected table from its sampled rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from engine import limits
from engine.data.readers.cell_types import ColumnType, infer_column_type
from engine.data.readers.column_names import deduplicate_names, resolve_names_and_units
from engine.data.readers.row_classification import ClassifiedRow
from engine.data.readers.row_validation import RowValidator, drop_empty_cells
from engine.data.readers.table_detection import DetectedTable
from engine.data.readers.table_selection import SelectedTable, format_title_list

_MAX_SAMPLE_ROWS = 1_000


@dataclass(frozen=True)
class TableLayout:
    """Everything that must be known about a table before its rows are read."""

    selected_table: SelectedTable
    column_names: tuple[str, ...]
    """Unique, non-empty names."""
    is_column_named: tuple[bool, ...]
    """For each column, whether its name comes from the header rather than being generated."""
    units: tuple[str, ...]
    """The unit that the header gives for each column, or an empty string."""
    row_validator: RowValidator
    field_count: int
    """The number of cells in a typical line, including trailing empty ones. At least the number of columns."""
    is_column_sparse: tuple[bool, ...]
    """For each column, whether more than 2% of its sampled cells are empty."""
    notes: tuple[str, ...]
    """Messages that tell the user about the choices made."""

    @property
    def column_types(self) -> tuple[ColumnType, ...]:
        """The type of each column."""
        return self.row_validator.column_types

    @property
    def is_plain_numeric(self) -> bool:
        """Whether all columns hold numbers without units in their cells."""
        return set(self.column_types) == {ColumnType("number")}


def infer_table_layout(selected_table: SelectedTable) -> TableLayout:
    """Infer the layout of `selected_table`.

    Column types are inferred twice: from the typical rows, to decide which sampled rows are data, and then from all of
    those data rows.

    Raises:
        InputError: If there are too many columns, or the alignment of a short header is ambiguous.
    """
    table, options = selected_table.detected_table, selected_table.requested_options
    sample_rows = table.rows[:: len(table.rows) // _MAX_SAMPLE_ROWS + 1]
    typical_rows = [row for row in sample_rows if row.cell_types == table.cell_types] or sample_rows
    field_count = Counter(len(row.cells) for row in typical_rows).most_common(1)[0][0]
    limits.require_at_most(max(field_count, len(table.header.names)), limits.MAX_COLUMNS, "columns")
    header_names, units = resolve_names_and_units(table.header, typical_rows[0], field_count, options)
    column_names = deduplicate_names(header_names)

    row_validator = _build_row_validator(table, sample_rows, typical_rows, len(column_names))
    data_rows = [row for row in sample_rows if row_validator.get_skip_reason(row.cells) is None] or typical_rows
    cells_by_column = [_extract_column(data_rows, index) for index in range(len(column_names))]
    kind_by_name = {override.name.casefold(): override.kind for override in options.kinds}
    column_types = tuple(
        infer_column_type(cells, kind_by_name.get(name.casefold()))
        for cells, name in zip(cells_by_column, column_names, strict=True)
    )
    return TableLayout(
        selected_table=selected_table,
        column_names=column_names,
        is_column_named=tuple(map(bool, header_names)),
        units=tuple(units),
        row_validator=replace(row_validator, column_types=column_types),
        field_count=max(field_count, len(column_names)),
        is_column_sparse=tuple(
            not row_validator.is_whitespace_delimited and cells.count("") > len(cells) / 50 for cells in cells_by_column
        ),
        notes=tuple(_iterate_notes(selected_table, column_names)),
    )


def _build_row_validator(
    table: DetectedTable, sample_rows: Sequence[ClassifiedRow], typical_rows: Sequence[ClassifiedRow], column_count: int
) -> RowValidator:
    """Return a validator with column types from `typical_rows`, or from `sample_rows` where those are empty."""
    label_counts = Counter(drop_empty_cells(row.cells)[0] for row in sample_rows)
    header_rows = (table.header.names, *(row.cells for row in table.header.rows))
    return RowValidator(
        column_types=tuple(
            infer_column_type(
                drop_empty_cells(_extract_column(typical_rows, index)) or _extract_column(sample_rows, index)
            )
            for index in range(column_count)
        ),
        header_rows=tuple(drop_empty_cells(cells) for cells in header_rows if any(cells)),
        is_whitespace_delimited=table.typical_row.is_whitespace_delimited,
        row_labels=frozenset(label_counts),
        frequent_labels=frozenset(
            label for label, count in label_counts.items() if count > max(1, len(sample_rows) / 4)
        ),
        is_plate_grid=table.header.is_plate_grid,
    )


def _extract_column(rows: Sequence[ClassifiedRow], column_index: int) -> list[str]:
    """Return the cell at `column_index` of each row, or an empty string where the row is too short."""
    return [row.cells[column_index] if column_index < len(row.cells) else "" for row in rows]


def _iterate_notes(selected_table: SelectedTable, column_names: Sequence[str]) -> Iterator[str]:
    """Yield messages about other tables, an uncertain header, ignored numeric lines and unmatched kind overrides."""
    table, titles = selected_table.detected_table, selected_table.table_titles
    if len(selected_table.spans) > 1:
        yield f"{len(selected_table.spans):,} tables with the same header are stacked."
    elif len(titles) > 1:
        title_list = format_title_list(titles)
        yield f"There are {len(titles):,} tables: {title_list}. Table {selected_table.table_number} was read."
    if table.header.is_uncertain:
        yield f"Line {table.header.line_number} was taken as the header, although it has numbers."
    ignored_lines = [row.line_number for row in table.preamble if row.has_values and row.cell_types == table.cell_types]
    if ignored_lines and table.value_column_count > 1:
        first_line, *later_lines = ignored_lines
        location = f"Lines {first_line} to {later_lines[-1]}" if later_lines else f"Line {first_line}"
        yield f"{location}, above the table, also had numbers. They were not read."
    for override in selected_table.requested_options.kinds:
        if override.name.casefold() not in map(str.casefold, column_names):
            yield f"There is no column “{override.name}” to give a kind."
