"""Metadata of an xlsx sheet that calamine does not provide: hidden rows and columns, and the size before loading."""

import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from engine import limits

_HIDDEN_ATTRIBUTE_PATTERN = re.compile(rb' hidden="(?:1|true)"')
_DIMENSION_PATTERN = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
"""Captures the column letters and the row number of the last cell of the declared range."""
_NON_EMPTY_CELL_PATTERN = re.compile(rb'c r="([A-Z]+)(\d+)"[^>/]*><(?!/)')
"""Captures the column letters and the row number of a cell element that has content."""


@dataclass(frozen=True)
class HiddenRanges:
    """The 1-based numbers of the hidden rows and columns of a sheet."""

    row_numbers: frozenset[int]
    column_numbers: frozenset[int]


def inspect_sheet(path: Path, sheet_name: str) -> HiddenRanges:
    """Check the size of a sheet, and return its hidden rows and columns. Formats other than xlsx report none.

    Raises:
        InputError: If the sheet spans too many cells. Calamine would abort the process when allocating them.
    """
    xml = _read_sheet_xml(path, sheet_name)
    _check_sheet_size(xml)
    row_numbers: set[int] = set()
    column_numbers: set[int] = set()
    for match in _HIDDEN_ATTRIBUTE_PATTERN.finditer(xml):
        tag = xml[xml.rfind(b"<", 0, match.start()) : xml.find(b">", match.end())]
        # A row element has the attribute r, and a column element has min and max.
        attributes = {name: int(value) for name, value in re.findall(rb' (r|min|max)="(\d+)"', tag)}
        row_numbers.add(attributes.get(b"r", 0))
        column_numbers.update(range(attributes.get(b"min", 1), min(attributes.get(b"max", 0), limits.MAX_COLUMNS) + 1))
    return HiddenRanges(frozenset(row_numbers), frozenset(column_numbers))


def _check_sheet_size(xml: bytes) -> None:
    """Raise an `InputError` if the bounding box of the non-empty cells in the sheet's `xml` is too large."""
    dimension = _DIMENSION_PATTERN.search(xml[:4096])
    # The declared range is only an upper bound: unlike calamine, it includes empty cells that have a format.
    if dimension and _parse_column_letters(dimension[1]) * int(dimension[2]) > limits.MAX_CELLS:
        positions = [
            (_parse_column_letters(letters), int(row)) for letters, row in _NON_EMPTY_CELL_PATTERN.findall(xml)
        ]
        width, height = (max(numbers) - min(numbers) + 1 for numbers in zip(*(positions or [(1, 1)]), strict=True))
        limits.require_at_most(width * height, limits.MAX_CELLS, "cells between the corners of a sheet")


def _read_sheet_xml(path: Path, sheet_name: str) -> bytes:
    """Return the XML of a sheet, or empty bytes if the workbook is not an xlsx file."""
    try:
        with zipfile.ZipFile(path) as archive:
            sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
            relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
            relationship_ids = [
                value
                for sheet in sheets
                if sheet.get("name") == sheet_name
                for attribute, value in sheet.items()
                if attribute.endswith("}id")
            ]
            target = next((item.get("Target", "") for item in relationships if item.get("Id") in relationship_ids), "")
            return archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    except zipfile.BadZipFile, KeyError:
        return b""


def _parse_column_letters(letters: bytes) -> int:
    """Return the 1-based number of the column with these `letters`: A is 1, and AA is 27."""
    return sum((letter - ord("A") + 1) * 26**exponent for exponent, letter in enumerate(reversed(letters)))
