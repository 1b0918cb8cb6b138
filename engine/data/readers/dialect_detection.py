"""Detection of the separator: each candidate splits a sample, and the one that gives the best table is selected."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from engine.data.readers.cell_types import QUANTITY_CELL, TEXT_CELL, count_value_cells
from engine.data.readers.numerals import UNIT_PATTERN
from engine.data.readers.records import Dialect, NumberedLine, Record
from engine.data.readers.row_classification import CONTEXT_LINE_COUNT, classify_records
from engine.data.readers.row_validation import drop_empty_cells
from engine.data.readers.table_detection import DetectedTable, detect_tables
from engine.data.readers.table_selection import find_best_table
from engine.data.table import Ambiguity, AmbiguityResolution, AmbiguousInputError, ReadOptions

_SEPARATOR_DECLARATION_PATTERN = re.compile(r'"?sep=(\\t|.)"?[,;\s]*', re.IGNORECASE)
"""Matches Excel's `sep=;` directive on the first line."""
_MAX_TRIAL_CHARACTERS = 1 << 16
_MIN_TRIAL_LINES = 50

_TAB_DIALECT = Dialect("\t")
"""Also the dialect of a single column, which has no separator."""
_COMMA_DIALECT = Dialect(",")
_WHITESPACE_DIALECT = Dialect(" ")
_MULTI_SPACE_DIALECT = Dialect(" ", is_multi_space_delimited=True)
_DIALECTS = (Dialect(";"), Dialect("|"), _COMMA_DIALECT, _TAB_DIALECT, _WHITESPACE_DIALECT, _MULTI_SPACE_DIALECT)
"""The candidates. A tie goes to the earlier one."""


def detect_dialect(lines: list[NumberedLine], options: ReadOptions, is_pasted: bool) -> tuple[Dialect, list[Record]]:
    """Return the dialect of the sampled `lines`, and their records in that dialect.

    Raises:
        AmbiguousInputError: If a comma could be either the separator or part of a number.
    """
    separator = options.separator
    if lines and (declaration_match := _SEPARATOR_DECLARATION_PATTERN.fullmatch(lines[0][1])):
        separator = separator or declaration_match[1].replace("\\t", "\t")
        lines = lines[1:]
    trial_lines = _select_trial_lines(lines, options)
    table_by_dialect: dict[Dialect, DetectedTable] = {}
    for dialect in _list_candidate_dialects(trial_lines, separator):
        rows = classify_records(dialect.parse_quoted_lines(trial_lines), dialect.is_whitespace_delimited)
        if tables := detect_tables(rows):
            table = find_best_table(tables)
            if _has_multiple_columns(table) or dialect == _TAB_DIALECT or separator:
                table_by_dialect[dialect] = table
    dialect = _select_dialect(table_by_dialect, is_pasted, options) if table_by_dialect else Dialect(separator or "\t")
    records = dialect.parse_quoted_lines(lines)
    if dialect == _WHITESPACE_DIALECT and table_by_dialect:
        # Names such as "Flow rate" can be two spaces apart even if wide numbers are only one space apart.
        column_count = len(table_by_dialect[dialect].cell_types)
        records = [
            multi_space_record if len(record.cells) > len(multi_space_record.cells) == column_count else record
            for record, multi_space_record in zip(records, _MULTI_SPACE_DIALECT.parse_quoted_lines(lines), strict=True)
        ]
    return dialect, records


def _select_trial_lines(lines: Sequence[NumberedLine], options: ReadOptions) -> list[NumberedLine]:
    """Return the leading `lines` of the range that `options` specify, on which the candidates are tried."""
    first_line = options.header_line or (options.first_line or 0) - CONTEXT_LINE_COUNT
    lines = [(number, text) for number, text in lines if first_line <= number <= (options.last_line or number)]
    cumulative_lengths = accumulate(len(text) for _, text in lines)
    line_count = sum(length < _MAX_TRIAL_CHARACTERS for length in cumulative_lengths)
    return lines[: max(line_count, _MIN_TRIAL_LINES)]


def _list_candidate_dialects(lines: Sequence[NumberedLine], separator: str | None) -> Sequence[Dialect]:
    """Return the dialects with the specified `separator`, or else those whose separator occurs in `lines`."""
    if separator:
        return (_WHITESPACE_DIALECT, _MULTI_SPACE_DIALECT) if separator == " " else (Dialect(separator),)
    joined_text = "".join(text for _, text in lines)
    return [dialect for dialect in _DIALECTS if dialect.separator in joined_text or dialect == _TAB_DIALECT]


def _has_multiple_columns(table: DetectedTable) -> bool:
    """Return whether `table` has several columns, counting empty ones that the header names."""
    return len(table.cell_types) > 1 or len(table.typical_row.cells) == len(drop_empty_cells(table.header.names)) > 1


def _select_dialect(table_by_dialect: dict[Dialect, DetectedTable], is_pasted: bool, options: ReadOptions) -> Dialect:
    """Return the dialect with the most plausible table."""
    # A table is only a preamble if one with a higher score starts below its end.
    table_by_dialect = {
        dialect: table
        for dialect, table in table_by_dialect.items()
        if not any(
            other.rows[0].line_number > table.rows[-1].line_number and other.score > table.score
            for other in table_by_dialect.values()
        )
    }
    longest_table = max(table_by_dialect.values(), key=_compute_effective_length)
    rank_keys = {
        dialect: _compute_rank_key(dialect, table, longest_table, is_pasted)
        for dialect, table in table_by_dialect.items()
    }
    dialect = max(rank_keys, key=rank_keys.__getitem__)
    unsplit_table = table_by_dialect.get(_TAB_DIALECT)
    if dialect == _COMMA_DIALECT and unsplit_table and _can_be_single_column(unsplit_table, table_by_dialect[dialect]):
        if options.decimal == ",":
            return _TAB_DIALECT
        example_row = next(row for row in unsplit_table.rows if "," in row.cells[0])
        raise AmbiguousInputError(_make_comma_ambiguity(example_row.line_number, example_row.cells[0], options))
    return dialect


def _can_be_single_column(unsplit_table: DetectedTable, split_table: DetectedTable) -> bool:
    """Return whether the lines of the comma-separated `split_table` could also be one column of numbers with commas.

    That requires a header with a single name, or some lines without a comma.
    """
    if split_table.header.names or len(unsplit_table.cell_types) > 1 or len(unsplit_table.rows) < len(split_table.rows):
        return False
    has_comma = ["," in row.cells[0] for row in unsplit_table.rows]
    return any(has_comma) and (bool(unsplit_table.header.names) or not all(has_comma))


def _compute_effective_length(table: DetectedTable) -> float:
    """Return the row count of `table`, weighted down for signs of a wrong separator: ragged rows, or a single value."""
    regular_row_count = sum(len(row.cell_types) <= len(table.cell_types) <= len(row.cells) for row in table.rows)
    has_isolated_value = len(table.cell_types) > 1 and table.value_column_count == 1
    return table.estimated_row_count * (1 + regular_row_count / len(table.rows)) / (2 if has_isolated_value else 1)


def _compute_value_fraction(table: DetectedTable) -> float:
    """Return the fraction of values among the value and text cells, ignoring the last third, which may be a footer."""
    cell_types = "".join(row.cell_types for row in table.rows[: len(table.rows) * 2 // 3 + 1])
    value_count = count_value_cells(cell_types)
    # A quantity counts as 0.6 of a value: "5 mg" is better read as one cell than as two, but "1 234 red" is not.
    return (value_count - 0.4 * cell_types.count(QUANTITY_CELL)) / (value_count + cell_types.count(TEXT_CELL))


def _compute_rank_key(
    dialect: Dialect, table: DetectedTable, longest_table: DetectedTable, is_pasted: bool
) -> tuple[float, ...]:
    """Return the evidence for `dialect`, which gives `table`, as a sort key with the strongest criterion first."""
    header = table.header
    value_fraction = _compute_value_fraction(table)
    is_split = len(table.cell_types) > 1
    has_only_units = dialect.is_whitespace_delimited and all(map(UNIT_PATTERN.fullmatch, header.names))
    has_all_names = len(header.names) >= len(table.cell_types) or header.is_plate_grid
    has_header = has_all_names and not (header.is_uncertain or has_only_units)
    reaches_end = table.rows[-1].line_number >= longest_table.rows[-1].line_number
    is_long = _compute_effective_length(table) >= 0.45 * _compute_effective_length(longest_table)
    # A spreadsheet separates copied cells with tabs, so in pasted text 1,5 is one number.
    is_pasted_column = is_pasted and not is_split and value_fraction > 0.7
    return (
        is_long or (has_header and table.value_column_count > 1 and reaches_end),
        is_pasted_column and not re.search(r",\S", "".join(header.names)),
        is_split and value_fraction > 0.9 and {TEXT_CELL, QUANTITY_CELL}.isdisjoint(table.cell_types),
        is_split and has_header,
        is_split and dialect.separator in "\t;|",  # Unlike commas and spaces, these rarely occur inside a cell.
        round(value_fraction, 1),
        has_header,
        is_split,
    )


def _make_comma_ambiguity(line_number: int, text: str, options: ReadOptions) -> Ambiguity:
    return Ambiguity(
        f"{text} on line {line_number} may be two numbers, or one with a comma in it. Say which.",
        (
            AmbiguityResolution(f"{text} is two numbers", replace(options, separator=",")),
            AmbiguityResolution(f"{text} is one number", replace(options, separator="\t")),
        ),
    )
