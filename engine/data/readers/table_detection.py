"""Detection of the tables in a sample of classified rows.

Each run of consecutive rows with values is a candidate table. Runs are merged until a new header, title or column
structure starts another table.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from engine.data.readers.cell_types import NUMBER_CELL, TEXT_CELL, classify_cells, count_value_cells
from engine.data.readers.header_detection import Header, detect_numeric_header, detect_text_header
from engine.data.readers.row_classification import (
    HEAD_LINE_COUNT,
    ClassifiedRow,
    has_leading_label,
    has_type_conflict,
    is_consistent_row,
)
from engine.data.readers.row_validation import KEY_SUFFIXES

_MAX_INHERITED_PREAMBLE_ROWS = 40


@dataclass
class DetectedTable:
    """The sampled rows of a candidate table, which may turn out to be only metadata or a footer."""

    rows: list[ClassifiedRow]
    """The sampled data rows."""
    typical_row: ClassifiedRow
    """A row with the dominant cell types."""
    header: Header
    preamble: list[ClassifiedRow]
    """The rows between the previous table and the data, other than those with the names and the units."""
    first_line: int
    """The first line that may be a data row."""

    @property
    def cell_types(self) -> str:
        """The cell types of the typical row."""
        return self.typical_row.cell_types

    @property
    def value_column_count(self) -> int:
        """The number of value cells in the typical row."""
        return count_value_cells(self.cell_types)

    @property
    def estimated_row_count(self) -> int:
        """The number of rows, including unsampled ones. Whitespace-delimited rows of another width do not count."""
        return sum(
            row.represented_line_count
            for row in self.rows
            if not row.is_whitespace_delimited or len(row.cell_types) == len(self.cell_types)
        )

    @property
    def score(self) -> float:
        """A heuristic size, by which the main table of a file is chosen."""
        # Rows with a single value count little, because metadata lines such as "Gain, 5" have that form.
        single_value_weight = 0.02 if TEXT_CELL in self.cell_types else 0.2
        row_weight = min(self.value_column_count, 4) if self.value_column_count > 1 else single_value_weight
        header_weight = 0.1 if self.is_plate_layout else 3 if self.header.names else 1
        return self.estimated_row_count * row_weight * header_weight

    @property
    def is_plate_layout(self) -> bool:
        """Whether this is a microplate grid whose wells contain sample names rather than measurements."""
        return (
            self.header.is_plate_grid
            and TEXT_CELL in classify_cells(self.rows[0].cells[1:3])
            and self.rows[0].cell_types[1:3] == NUMBER_CELL * 2
        )

    @property
    def is_definite_table(self) -> bool:
        """Whether this is clearly a table, rather than metadata or a footer."""
        has_header = bool(self.header.names) and not self.header.is_uncertain
        if self.value_column_count > 1:
            return has_header or (self.estimated_row_count > 2 and self.cell_types[0] != TEXT_CELL)
        has_title = bool(self.preamble) and self.preamble[-1].has_single_cell
        return (
            has_header
            and has_title
            and self.estimated_row_count > 2
            and all(row.cell_types == self.cell_types for row in self.rows)
        )

    @property
    def preamble_first_line(self) -> int:
        """The first line of the table, including its preamble and header."""
        return min([self.first_line, *(row.line_number for row in (*self.preamble, *self.header.rows))])


def detect_tables(rows: list[ClassifiedRow]) -> list[DetectedTable]:
    """Return the candidate tables in the sampled `rows`, in file order."""
    tables: list[DetectedTable] = []
    previous_end = 0
    for start, end in _find_value_runs(rows):
        table = _build_candidate(rows[previous_end:start], rows[start:end])
        if tables and table.header.names and tables[-1].header.names:
            # Metadata between one table's data and the next header belongs to the next table.
            _drop_trailing_metadata(tables[-1])
            preamble_start = bisect_right(rows, tables[-1].rows[-1].line_number, key=lambda row: row.line_number)
            table.preamble[:0] = rows[preamble_start:previous_end]
        _append_or_merge(tables, table)
        previous_end = end
    return tables


def _find_value_runs(rows: Sequence[ClassifiedRow]) -> list[tuple[int, int]]:
    """Return the (start, end) indices of the runs of rows with values that no blank line or text line interrupts."""
    runs: list[tuple[int, int]] = []
    is_in_run = False
    for index, row in enumerate(rows):
        if row.has_values:
            start = runs.pop()[0] if is_in_run and not row.has_blank_line_above else index
            runs.append((start, index + 1))
            is_in_run = True
        elif (
            row.has_blank_line_above or row.is_column_numbering or (TEXT_CELL in row.cell_types and not row.is_comment)
        ):
            is_in_run = False
    return runs


def _find_typical_row(rows: Sequence[ClassifiedRow]) -> ClassifiedRow:
    """Return the first of `rows` with the most frequent cell types, counting rows with a single value less.

    Ties go to the cell types that occur last, because a preamble precedes the data.
    """
    row_counts = Counter(row.cell_types for row in reversed(rows))

    def compute_weighted_count(cell_types: str) -> float:
        single_value_weight = 0.02 if cell_types[0] == TEXT_CELL else 0.6
        return row_counts[cell_types] * (1.0 if count_value_cells(cell_types) > 1 else single_value_weight)

    typical_types = max(row_counts, key=compute_weighted_count)
    return next(row for row in rows if row.cell_types == typical_types)


def _build_candidate(rows_above: list[ClassifiedRow], run: list[ClassifiedRow]) -> DetectedTable:
    """Split `run` and the `rows_above` it into a preamble, a header and data rows."""
    typical_row = _find_typical_row([row for row in run if row.has_values])
    # Metadata and header lines can have values too, so the data may start partway through the run.
    data_start = typical_index = run.index(typical_row)
    while data_start and (run[data_start - 1].is_comment or not _is_non_data_row(run[data_start - 1], typical_row)):
        data_start -= 1
    header = detect_text_header(rows_above + run[:data_start], typical_row)
    if header is None or (run[data_start].has_blank_line_above and len(header.names) < len(typical_row.cell_types)):
        # With no header above them, rows that start with a label are metadata, or the last of them is the header.
        labeled_indices = [index for index in range(typical_index) if has_leading_label(run[index], typical_row)]
        header_index = labeled_indices[-1] if labeled_indices else data_start
        is_distinct = len(labeled_indices) < 2 or run[labeled_indices[-2]].cell_types != run[header_index].cell_types
        numeric_header = detect_numeric_header(run[header_index:], typical_row) if is_distinct else None
        header = numeric_header or header or Header()
        data_start = header_index + 1 if labeled_indices else data_start
    first_line = header.rows[-1].line_number + 1 if header.rows else run[data_start].line_number
    data_rows = [row for row in run if row.line_number >= first_line and row.has_values]
    preamble = [
        row
        for row in rows_above + run[:data_start]
        if row.line_number < data_rows[0].line_number
        and row.line_number != header.line_number
        and row.cells != header.units
    ]
    return DetectedTable(data_rows, _find_typical_row(data_rows), header, preamble, first_line)


def _is_non_data_row(row: ClassifiedRow, typical_row: ClassifiedRow) -> bool:
    """Return whether `row` lacks the values of `typical_row`, or starts with a label that does not fit its columns."""
    is_short = len(row.cells) < len(typical_row.cell_types)
    has_misplaced_label = len(row.cell_types) != len(typical_row.cell_types) and has_leading_label(row, typical_row)
    if row.cell_types[0] == TEXT_CELL and (is_short or has_misplaced_label or row.cells[0].endswith(KEY_SUFFIXES)):
        return True
    return (is_short and row.has_single_cell) or not is_consistent_row(row, typical_row)


def _drop_trailing_metadata(table: DetectedTable) -> None:
    """Remove the metadata rows at the end of `table.rows`, keeping at least one row."""
    while len(table.rows) > 1 and _is_metadata_row(table.rows[-1], table.typical_row):
        table.rows.pop()


def _is_metadata_row(row: ClassifiedRow, typical_row: ClassifiedRow) -> bool:
    """Return whether `row` is neither a data row like `typical_row` nor a summary row."""
    is_key_value_pair = count_value_cells(row.cell_types) == 1 and has_leading_label(row, typical_row)
    return (is_key_value_pair or _is_non_data_row(row, typical_row)) and not row.has_summary_label


def _append_or_merge(tables: list[DetectedTable], table: DetectedTable) -> None:
    """Merge `table` into the last of `tables` if it is a continuation, and otherwise append it."""
    if (
        len(tables) > 1
        and not (tables[-1].is_definite_table or table.header.names)
        and _have_compatible_columns(tables[-2], table)
    ):
        tables.pop()  # The last candidate only interrupted the one before it.
    previous = tables[-1] if tables else None
    if previous and _is_separate_section(previous, table):
        table.header = replace(previous.header, rows=())
    elif previous and _is_continuation(previous, table):
        previous.rows += table.rows
        previous.typical_row = _find_typical_row(previous.rows[:HEAD_LINE_COUNT])
        return
    if previous and not previous.is_definite_table and previous.header.names != table.header.names:
        table.preamble[:0] = [*previous.preamble, *previous.header.rows, *previous.rows][-_MAX_INHERITED_PREAMBLE_ROWS:]
    tables.append(table)


def _is_separate_section(previous: DetectedTable, table: DetectedTable) -> bool:
    """Return whether `table` is a new table that shares the header of `previous`, with a section title of its own.

    Sections such as "Standards" and "Samples" form a single table, unless the first column starts over.
    """
    if not (
        _has_new_title(previous, table)
        and not table.header.is_equivalent_to(previous.header)
        and not _has_separate_header(previous, table, has_new_title=True)
        and _have_compatible_columns(previous, table)
        and _has_title_below_header(previous)
        and table.preamble[-1].has_single_cell
    ):
        return False
    first_key, last_key, next_key = (row.cells[0] for row in (previous.rows[0], previous.rows[-1], table.rows[0]))
    if next_key == first_key:
        return True
    return table.cell_types[0] == NUMBER_CELL and not (last_key.isdecimal() and next_key == str(int(last_key) + 1))


def _is_continuation(previous: DetectedTable, table: DetectedTable) -> bool:
    """Return whether the lines between `previous` and `table` interrupt one table, rather than start another."""
    has_new_title = _has_new_title(previous, table)
    if table.header.is_equivalent_to(previous.header):
        return not has_new_title
    is_compatible = _have_compatible_columns(previous, table)
    if _has_separate_header(previous, table, has_new_title):
        return is_compatible and bool(previous.header.names) and _is_false_header(previous, table)
    if not previous.header.names or previous.value_column_count == 1 < table.value_column_count:
        return is_compatible and not table.header.names
    if is_compatible or not table.is_definite_table:
        return True
    fits_previous_header = len(table.cell_types) <= len(previous.header.names)
    return fits_previous_header and not has_new_title and is_consistent_row(table.typical_row, previous.typical_row)


def _have_compatible_columns(first: DetectedTable, second: DetectedTable) -> bool:
    """Return whether two tables have the same number of columns, and no conflicting cell types."""
    return (
        len(first.cell_types) == len(second.cell_types)
        and not has_type_conflict(first.cell_types, second.cell_types)
        and not has_type_conflict(second.cell_types, first.cell_types)
    )


def _has_new_title(previous: DetectedTable, table: DetectedTable) -> bool:
    """Return whether the preamble of `table` has a caption, other than a summary, that `previous` does not have."""
    captions = {row.caption for row in table.preamble if not row.has_summary_label}
    return any(captions - {row.caption for row in previous.preamble})


def _has_title_below_header(table: DetectedTable) -> bool:
    return any(row.has_single_cell and row.line_number > table.header.line_number for row in table.preamble[-1:])


def _has_separate_header(previous: DetectedTable, table: DetectedTable, has_new_title: bool) -> bool:
    """Return whether `table` has a credible header, and is more than a one-column fragment after a wider table."""
    is_fragment = len(table.cell_types) == 1 < len(previous.cell_types) and not table.is_definite_table
    return bool(table.header.names) and (has_new_title or not table.header.is_uncertain) and not is_fragment


def _is_false_header(previous: DetectedTable, table: DetectedTable) -> bool:
    """Return whether the header of `table` is really a row of `previous` with text, such as errors, for its values."""
    typed_names = zip(table.header.names, table.cell_types, strict=False)
    value_column_names = {name for name, cell_type in typed_names if cell_type != TEXT_CELL}
    has_break = any(row.has_blank_line_above or row.has_single_cell for row in (*table.preamble, *table.header.rows))
    return (
        not has_break
        and value_column_names.isdisjoint(previous.header.names)
        and (len(value_column_names) == 1 or not table.preamble)
    )
