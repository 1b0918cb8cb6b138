"""Selection of the table to read from those detected in a file, and of the line ranges that it occupies."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from engine.data.readers.header_detection import Header, build_header
from engine.data.readers.row_classification import ClassifiedRow
from engine.data.readers.row_validation import SUMMARY_LABEL_PATTERN, drop_empty_cells
from engine.data.readers.table_detection import DetectedTable, detect_tables
from engine.data.table import PLATE_GRID_SENTINEL, ReadOptions
from engine.errors import require

_MAX_LISTED_TITLES = 6
_MAX_SAMPLED_SPANS = 20


@dataclass(frozen=True)
class TableSpan:
    """The lines of one table: data from `first_line` to `last_line`, then a footer up to `footer_last_line`."""

    first_line: int
    last_line: int
    footer_last_line: int
    title: str


@dataclass(frozen=True)
class SelectedTable:
    """The table to read, and its position among the tables of the file or sheet. Table numbers start at 1."""

    detected_table: DetectedTable
    spans: tuple[TableSpan, ...]
    """One span, or one for each stacked table."""
    table_titles: tuple[str, ...]
    """The titles of all the tables."""
    table_number: int
    same_header_table_numbers: tuple[int, ...]
    """The tables that can be stacked with this one, including itself."""
    requested_options: ReadOptions
    line_count: int
    """The number of lines in the whole file or sheet."""


def select_table(
    rows: list[ClassifiedRow], line_count: int, options: ReadOptions, required_columns: Sequence[str]
) -> SelectedTable | None:
    """Select the table to read, or return None if no data rows are found.

    The criteria, in order of priority, are the line numbers in `options`, `options.table`, the number of matches with
    `required_columns`, and the score. By the last two, the first of several tables with the same header is selected.

    Args:
        rows: The sample of the file or sheet.
        line_count: The number of lines in the whole file or sheet.
        options: The options that the user requested.
        required_columns: The column names to look for.

    Raises:
        InputError: If `options.table` is out of range, or `options.header_line` is blank.
    """
    candidates = detect_tables(rows)
    start_line = options.first_line or (options.header_line + 1 if options.header_line else 0)
    eligible_tables = [table for table in candidates if table.rows[-1].line_number >= start_line]
    if not eligible_tables:
        return None
    default_table = find_best_table(candidates)
    if start_line:
        best_table = next((table for table in eligible_tables[:2] if table.is_definite_table), eligible_tables[0])
    else:
        best_table = find_best_table(candidates, required_columns)
    tables = [
        table
        for table in candidates
        if table.is_definite_table or _can_stack(table, default_table) or table is best_table
    ]
    titles = _build_titles(tables)

    if start_line:
        table_number = next(number for number, table in enumerate(tables, 1) if table is best_table)
    elif options.table is not None:
        table_number = options.table
        require(
            1 <= table_number <= len(tables),
            f"There is no table {table_number}. The tables are {format_title_list(titles)}.",
        )
    else:
        table_number = _find_stackable_numbers(tables, best_table)[0]
        if not _can_stack(best_table, default_table):
            # Record the choice, so that a reload without `required_columns` gives the same table.
            options = replace(options, table=table_number)

    table = tables[table_number - 1]
    stackable_numbers = _find_stackable_numbers(tables, table)
    footer_last_lines = [*(next_table.preamble_first_line - 1 for next_table in tables[1:]), line_count]
    spans = [
        TableSpan(
            first_line=tables[number - 1].first_line,
            last_line=_find_last_data_line(tables[number - 1], candidates, line_count),
            footer_last_line=footer_last_lines[number - 1],
            title=titles[number - 1],
        )
        for number in (stackable_numbers if options.stack_tables else [table_number])
    ]
    if len(spans) == 1:
        table = _apply_line_options(table, rows, options)
        last_line = min(options.last_line or spans[0].last_line, line_count)
        spans = [TableSpan(table.first_line, last_line, max(last_line, spans[0].footer_last_line), spans[0].title)]
    data_rows = [row for row in rows if row.has_values and _is_in_spans(row, spans[:_MAX_SAMPLED_SPANS])]
    if not data_rows:
        return None
    table = replace(table, rows=data_rows)
    return SelectedTable(table, tuple(spans), titles, table_number, stackable_numbers, options, line_count)


def find_best_table(tables: Sequence[DetectedTable], required_columns: Sequence[str] = ()) -> DetectedTable:
    """Return the table with the most `required_columns`. Ties go to the highest score, and then to the last table."""
    return max(reversed(tables), key=lambda table: (count_matching_columns(table, required_columns), table.score))


def count_matching_columns(table: DetectedTable, required_columns: Sequence[str]) -> int:
    """Return how many of `required_columns` are in the header of `table`, ignoring case and a unit in parentheses.

    Entries that are column numbers are not counted. `PLATE_GRID_SENTINEL` matches any microplate grid.
    """
    header_names = {" ".join(name.casefold().split()) for name in table.header.names}
    if table.header.is_plate_grid:
        header_names.add(PLATE_GRID_SENTINEL)
    required_names = (name.strip().casefold() for name in required_columns if not name.isdecimal())
    return sum(name in header_names or name.partition(" (")[0] in header_names for name in required_names)


def format_title_list(titles: Sequence[str]) -> str:
    """Return the first few `titles` with their table numbers, and a count of the others, for use in a message."""
    listing = ", ".join(f"{number} “{title}”" for number, title in enumerate(titles[:_MAX_LISTED_TITLES], 1))
    omitted_count = len(titles) - _MAX_LISTED_TITLES
    return f"{listing} and {omitted_count:,} more" if omitted_count > 0 else listing


def _can_stack(first: DetectedTable, second: DetectedTable) -> bool:
    """Return whether two tables have the same header, and either both or neither is a plate layout."""
    has_same_header = first is second or first.header.is_equivalent_to(second.header)
    return has_same_header and first.is_plate_layout == second.is_plate_layout


def _find_stackable_numbers(tables: Sequence[DetectedTable], reference: DetectedTable) -> tuple[int, ...]:
    return tuple(number for number, table in enumerate(tables, 1) if _can_stack(table, reference))


def _is_in_spans(row: ClassifiedRow, spans: Sequence[TableSpan]) -> bool:
    return any(span.first_line <= row.line_number <= span.last_line for span in spans)


def _apply_line_options(table: DetectedTable, rows: list[ClassifiedRow], options: ReadOptions) -> DetectedTable:
    """Return `table` with its header and first line overridden by `options.header_line` and `options.first_line`."""
    header, first_line = table.header, table.first_line
    if options.header_line:
        name_row, *rows_below = [row for row in rows if row.line_number >= options.header_line]
        require(
            name_row.line_number == options.header_line,
            f"Line {options.header_line} is empty. Choose another as the header.",
        )
        nearby_rows = [row for row in rows_below[:1] if row.line_number < first_line]
        header = build_header(name_row, nearby_rows, table.typical_row)
        first_line = header.rows[-1].line_number + 1
    elif options.header_line == 0 or 0 < (options.first_line or 0) <= header.line_number:
        first_line = header.line_number if header.is_uncertain else first_line
        header = Header()
    return replace(table, header=header, first_line=options.first_line or first_line)


def _find_last_data_line(table: DetectedTable, candidates: Sequence[DetectedTable], line_count: int) -> int:
    """Return the line before the trailing summary rows of `table`, or else before the next of `candidates`.

    A single final row labeled "Max" or "SD" is taken for data, unless a blank line precedes it.
    """
    labels = [drop_empty_cells(row.cells)[0] for row in table.rows]
    summary_matches = map(SUMMARY_LABEL_PATTERN.fullmatch, reversed(labels))
    summary_count = next((index for index, match in enumerate(summary_matches) if not match), 0)
    last_row = table.rows[-1]
    has_summary_block = summary_count > 1 or (summary_count == 1 and last_row.has_blank_line_above)
    if has_summary_block and set(labels[-summary_count:]).isdisjoint(labels[:-summary_count]):
        return table.rows[-summary_count].line_number - 1
    start_lines = (candidate.preamble_first_line for candidate in candidates)
    return next((line - 1 for line in start_lines if line > last_row.line_number), line_count)


def _build_titles(tables: Sequence[DetectedTable]) -> tuple[str, ...]:
    """Return a title for each table. Repeated titles get the table number as a suffix."""
    caption_counts = Counter(caption for table in tables for caption in {row.caption for row in table.preamble})
    titles = [_select_title(table, caption_counts) for table in tables]
    title_counts = Counter(titles)
    return tuple(f"{title} ({number})" if title_counts[title] > 1 else title for number, title in enumerate(titles, 1))


def _select_title(table: DetectedTable, caption_counts: Counter[str]) -> str:
    """Return the nearest caption above `table`, or else its first column names.

    Captions that no other table has are preferred, and among them those that consist of a single cell.
    """
    caption_rows = [row for row in table.preamble if row.caption]
    if not caption_rows:
        header_cells = drop_empty_cells([*table.header.names[:3], *table.header.units[:3]])
        return ", ".join(header_cells) or f"From line {table.first_line}"
    title_row = max(reversed(caption_rows), key=lambda row: (caption_counts[row.caption] == 1, row.has_single_cell))
    return title_row.caption[:80]
