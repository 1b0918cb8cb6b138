"""Conversion of a detected header into one name and one unit for each column."""

import re
from collections.abc import Sequence
from dataclasses import replace

from engine.data.readers.header_detection import Header
from engine.data.readers.row_classification import ClassifiedRow
from engine.data.table import Ambiguity, AmbiguityResolution, AmbiguousInputError, ReadOptions

_BRACKETED_PATTERN = re.compile(r"\[(.*)\]|\((.*)\)")


def resolve_names_and_units(
    header: Header, typical_row: ClassifiedRow, field_count: int, options: ReadOptions
) -> tuple[list[str], list[str]]:
    """Return the name and the unit of each column. Either may be empty, and names may repeat.

    A table without a header has `field_count` columns.

    Raises:
        AmbiguousInputError: If `header` has fewer names than `typical_row` has cells, and `options.short_header` does
            not specify how to align them.
    """
    names = list(header.names) or [""] * field_count
    units = list(header.units)
    missing_name_count = len(typical_row.cell_types) - len(names)
    if missing_name_count > 0:
        if options.short_header is None and names[0] and not header.is_plate_grid:
            raise AmbiguousInputError(_make_short_header_ambiguity(header, typical_row, options))
        left_padding = [""] * missing_name_count if options.short_header == "right" else []
        names = left_padding + names + [""] * (missing_name_count - len(left_padding))
        units = left_padding + units
    if typical_row.is_whitespace_delimited and len(units) != len(names):
        units = []  # Whitespace does not show which columns have no unit.
    units = (units + [""] * len(names))[: len(names)]
    _complete_names(names, header)
    return [" ".join(name.split()) for name in names], list(map(_normalize_unit, units))


def deduplicate_names(names: Sequence[str]) -> tuple[str, ...]:
    """Return `names` made unique and non-empty: an empty name becomes "Column 3", and a repeat of "x" becomes "x (2)".

    A generated name never equals one of `names`.
    """
    unique_names: dict[str, None] = {}  # An ordered set.
    for column_number, name in enumerate(names, 1):
        candidate = base_name = name or f"Column {column_number}"
        suffix_number = 1
        while candidate in unique_names or (candidate != name and candidate in names):
            suffix_number += 1
            candidate = f"{base_name} ({suffix_number})"
        unique_names[candidate] = None
    return tuple(unique_names)


def _normalize_unit(unit: str) -> str:
    """Remove the brackets around `unit`. A dash, which marks a dimensionless column, gives an empty string."""
    match = _BRACKETED_PATTERN.fullmatch(unit)
    return (match[match.lastindex or 0] if match else unit).strip("- ")


def _complete_names(names: list[str], header: Header) -> None:
    """Fill in empty `names` and qualify repeated ones, in place, with the cells of the other rows of `header`."""
    for row in reversed(header.rows):
        if row.line_number == header.line_number or row.cells == header.units:
            continue
        qualifiers = list(row.cells)
        if row.line_number < header.line_number:
            # A group label above the names also applies to the empty cells to its right.
            for index in range(1, len(qualifiers)):
                qualifiers[index] = qualifiers[index] or qualifiers[index - 1]
        for index in reversed(range(min(len(names), len(qualifiers)))):
            name = names[index]
            if not name:
                names[index] = row.cells[index]
            elif name in names[:index] and qualifiers[index] != qualifiers[names.index(name)]:
                names[index] = f"{name} {qualifiers[index]}".strip()


def _make_short_header_ambiguity(header: Header, typical_row: ClassifiedRow, options: ReadOptions) -> Ambiguity:
    first_name = header.names[0]
    right_aligned_number = len(typical_row.cell_types) - len(header.names) + 1
    return Ambiguity(
        f"The header on line {header.line_number} has {len(header.names)} names, "
        f"but line {typical_row.line_number} has {len(typical_row.cell_types)} cells. "
        "Say whether the names belong to the first columns or to the last.",
        (
            AmbiguityResolution(f"{first_name!r} is column 1", replace(options, short_header="left")),
            AmbiguityResolution(
                f"{first_name!r} is column {right_aligned_number}", replace(options, short_header="right")
            ),
        ),
    )
