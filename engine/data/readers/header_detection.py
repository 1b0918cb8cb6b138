"""Detection of the lines that give a table's column names and units.

Each candidate line is judged against `typical_row`, a data row with the table's dominant cell types.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile, pairwise, takewhile, zip_longest

from engine.data.readers.cell_types import (
    EMPTY_CELL,
    MISSING_CELL,
    NUMBER_CELL,
    QUANTITY_CELL,
    TEXT_CELL,
    VALUE_CELL_TYPES,
    classify_cell,
)
from engine.data.readers.numerals import UNIT_PATTERN
from engine.data.readers.row_classification import (
    ClassifiedRow,
    has_leading_label,
    has_type_conflict,
    is_consistent_row,
)
from engine.data.readers.row_validation import (
    COMMENT_MARKER_PATTERN,
    HORIZONTAL_RULE_PATTERN,
    KEY_SUFFIXES,
    drop_empty_cells,
    has_comment_marker,
)

_MAX_HEADER_LINES = 6
_YEAR_PATTERN = re.compile(r"(?:19|20)\d\d")
_WAVELENGTH_OR_YEAR_PATTERN = re.compile(r"(?:[2-9]|19|20)\d\d")


@dataclass(frozen=True)
class Header:
    """The header of a table. The default instance represents a table without one."""

    rows: Sequence[ClassifiedRow] = ()
    """All lines of the header, in file order."""
    line_number: int = 0
    """The line that contains the names."""
    names: Sequence[str] = ()
    units: Sequence[str] = ()
    is_uncertain: bool = False
    """Whether the line contains numbers, and so could also be a data row."""

    @property
    def is_plate_grid(self) -> bool:
        """Whether the header numbers the columns, as that of a microplate does."""
        return any(row.is_column_numbering for row in self.rows)

    def is_equivalent_to(self, other: Header) -> bool:
        """Return whether both headers have names, the names are equal, and so are the units if both have them."""
        if self.units and other.units and drop_empty_cells(self.units) != drop_empty_cells(other.units):
            return False
        return bool(self.names) and drop_empty_cells(self.names) == drop_empty_cells(other.names)


def detect_text_header(rows_above: Sequence[ClassifiedRow], typical_row: ClassifiedRow) -> Header | None:
    """Return the header among `rows_above` the data, or else among the comments in the last three of them."""

    def is_data_row_without_values(row: ClassifiedRow) -> bool:
        resembles_header = (
            row.is_column_numbering
            or row.line_number == 1
            or has_type_conflict(row.cell_types, typical_row.cell_types)
            or _is_unit_row(row)
        )
        return not resembles_header and len(row.cells) >= len(typical_row.cell_types)

    rows_upward = (row for row in rows_above[:-200:-1] if not row.is_comment or _is_unit_row(row))
    non_data_rows = takewhile(lambda row: not is_consistent_row(row, typical_row), rows_upward)
    candidates = list(dropwhile(is_data_row_without_values, non_data_rows))[:_MAX_HEADER_LINES]
    header = None if all(row.is_comment for row in candidates) else _select_header(candidates, typical_row)
    return header or _select_header([row for row in rows_above[:-4:-1] if row.is_comment], typical_row)


def detect_numeric_header(rows: Sequence[ClassifiedRow], typical_row: ClassifiedRow) -> Header | None:
    """Return the first of `rows` as an uncertain header if its numbers seem to be names, such as wavelengths."""
    candidate, *data_rows = rows
    if not data_rows or candidate.cells[0].endswith(KEY_SUFFIXES) or has_comment_marker(candidate.cells[0]):
        return None
    has_empty_corner = candidate.cell_types[0] == EMPTY_CELL and data_rows[0].cell_types[0] != EMPTY_CELL
    has_corner_label = has_leading_label(candidate, typical_row) and data_rows[0].cell_types != candidate.cell_types
    numbers = set(candidate.select_cells(NUMBER_CELL))
    name_pattern = _WAVELENGTH_OR_YEAR_PATTERN if candidate.cell_types[0] == TEXT_CELL else _YEAR_PATTERN
    has_numeric_names = (
        len(numbers) > 1
        and all(map(name_pattern.fullmatch, numbers))
        and not any(name_pattern.fullmatch(row.cells[-1]) for row in data_rows)
    )
    column_count = len(typical_row.cell_types)
    has_matching_width = len(candidate.cell_types) == column_count or (
        has_empty_corner and len(drop_empty_cells(candidate.cells)) > column_count / 2
    )
    if has_matching_width and (has_empty_corner or has_numeric_names or has_corner_label):
        return Header([candidate], candidate.line_number, candidate.cells, is_uncertain=True)
    return None


def build_header(name_row: ClassifiedRow, nearby_rows: Sequence[ClassifiedRow], typical_row: ClassifiedRow) -> Header:
    """Return a header with the names in `name_row`, including those `nearby_rows` that hold units or more labels."""
    extra_rows = [
        row
        for row in nearby_rows
        if any(row.cells[1:])
        and not is_consistent_row(row, typical_row)
        and (row.cell_types.strip(MISSING_CELL + EMPTY_CELL) or _is_unit_row(row))
    ]
    unit_row = next((row for row in extra_rows if row.line_number > name_row.line_number and _is_unit_row(row)), None)
    return Header(
        rows=sorted([name_row, *extra_rows], key=lambda row: row.line_number),
        line_number=name_row.line_number,
        names=_extract_names(name_row, typical_row),
        units=_extract_names(unit_row, typical_row) if unit_row else (),
    )


def _select_header(candidates: Sequence[ClassifiedRow], typical_row: ClassifiedRow) -> Header | None:
    """Build a header from `candidates`, which are ordered upward from the data.

    The names come from the nearest row that is directly above a unit row, or else from the nearest that names every
    value column, or else from the nearest plausible row.
    """
    # Beyond the nearest candidate, only rows that span the full width of the table are accepted.
    plausible_rows = [
        row
        for row in candidates
        if _is_plausible_name_row(row, typical_row)
        and (row is candidates[0] or len(row.cell_types) >= len(typical_row.cell_types))
    ]
    if not plausible_rows:
        return None
    rows_above_units = [
        upper for lower, upper in pairwise(candidates) if _is_unit_row(lower) and upper in plausible_rows
    ]
    complete_rows = [
        row
        for row in plausible_rows
        if plausible_rows[0].line_number - row.line_number <= _MAX_HEADER_LINES and _has_all_names(row, typical_row)
    ]
    name_row = (rows_above_units or complete_rows or plausible_rows)[0]
    name_index = candidates.index(name_row)
    group_rows = [row for row in candidates[name_index + 1 : name_index + 2] if _is_column_group_row(row, name_row)]
    return build_header(name_row, [*candidates[:name_index], *group_rows], typical_row)


def _is_column_group_row(row: ClassifiedRow, name_row: ClassifiedRow) -> bool:
    """Return whether `row`, which precedes `name_row`, groups the columns by means of gaps or repeated labels."""
    if name_row.has_blank_line_above or len(set(row.cells)) == len(row.cells):
        return False
    return any(row.cells[2:]) or (name_row.is_column_numbering and bool(row.cells[0]) and not row.has_single_cell)


def _has_all_names(row: ClassifiedRow, typical_row: ClassifiedRow) -> bool:
    """Return whether `row` verifiably has a name above every value column after the first column."""
    type_pairs = zip_longest(row.cell_types[1:], typical_row.cell_types[1:], fillvalue=EMPTY_CELL)
    has_gap = any(name_type == EMPTY_CELL and data_type in VALUE_CELL_TYPES for name_type, data_type in type_pairs)
    return not (has_gap or row.is_whitespace_delimited) and (TEXT_CELL in row.cell_types or row.is_column_numbering)


def _is_plausible_name_row(row: ClassifiedRow, typical_row: ClassifiedRow) -> bool:
    """Return whether `row` has about as many names as `typical_row` has cells, and is not a title or metadata."""
    if row.is_column_numbering or not (TEXT_CELL in row.cell_types or QUANTITY_CELL in row.cell_types):
        return row.is_column_numbering
    names = _extract_names(row, typical_row)
    name_count = len(drop_empty_cells(names))
    column_count = len(typical_row.cell_types.replace(EMPTY_CELL, ""))
    if row.is_comment:
        return name_count >= column_count and len(names) in (len(typical_row.cell_types), len(typical_row.cells))
    is_metadata = names[0].endswith(KEY_SUFFIXES) and not names[-1].endswith(":")
    if is_metadata or (row.is_whitespace_delimited and name_count > column_count):
        return False
    # A single name is a title, unless the table has one column or starts with an unnamed index column.
    return 2 * name_count >= column_count and (name_count > 1 or column_count == 1 or (not names[0] and len(names) > 1))


def _is_unit_row(row: ClassifiedRow) -> bool:
    """Return whether at least half of the non-numeric cells of `row` are units."""
    non_empty_cells = drop_empty_cells([row.cells[0].lstrip("# "), *row.cells[1:]])
    cells = [cell for cell in non_empty_cells if classify_cell(cell) != NUMBER_CELL]
    # A single letter counts less, because it could also be a variable name.
    unit_score = sum(0.9 if len(cell) == 1 and cell.isalpha() else 1 for cell in cells if UNIT_PATTERN.fullmatch(cell))
    return (
        2 * unit_score >= len(cells)
        and not row.is_column_numbering
        and not all(map(HORIZONTAL_RULE_PATTERN.fullmatch, cells))
    )


def _extract_names(row: ClassifiedRow, typical_row: ClassifiedRow) -> list[str]:
    """Return the cells of a header `row` without a comment marker, and aligned with the columns of `typical_row`."""
    names = list(row.cells)
    if row.is_comment and (marker_match := COMMENT_MARKER_PATTERN.match(names[0])):
        first_name = names[0][marker_match.end() :].strip()
        # In "# of cells" and "% yield", the marker is part of the name.
        if first_name and not first_name.startswith("of ") and (marker_match[0] != "%" or row.is_whitespace_delimited):
            names[0] = first_name
        elif not first_name and len(names) > len(typical_row.cells):
            del names[0]
    if not row.is_whitespace_delimited:
        return names
    if len(names) > len(typical_row.cells):
        names = names[1:] if names[0].endswith(":") else names  # For example, "Data: y x".
        names = re.findall(r"\S+(?: [(\[].*?[)\]])?", " ".join(names))  # "Time (s)" is one name.
    lacks_corner_cell = row.is_column_numbering and row.cell_types[0] == NUMBER_CELL != typical_row.cell_types[0]
    return ["", *names] if lacks_corner_cell else names
