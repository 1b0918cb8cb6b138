"""Conversion of Excel's "XML Spreadsheet" clipboard format.

Excel's plain-text format has only the displayed digits of each number, whereas this one has full precision.
"""

import csv
import io
import re
from xml.etree import ElementTree

from engine import limits

_NAMESPACE = "{urn:schemas-microsoft-com:office:spreadsheet}"


def convert_spreadsheet_xml_to_tsv(xml: bytes) -> str | None:
    """Return the copied range as tab-separated text, or None if `xml` is malformed or has no cells."""
    rows: list[list[str]] = []
    try:
        for row_element in ElementTree.fromstring(xml.rstrip(b"\0")).iter(f"{_NAMESPACE}Row"):
            rows += [[]] * _count_omitted_siblings(row_element, len(rows), limits.MAX_ROWS)
            cells: list[str] = []
            for cell_element in row_element.iterfind(f"{_NAMESPACE}Cell"):
                cells += [""] * _count_omitted_siblings(cell_element, len(cells), limits.MAX_COLUMNS)
                cells.append(_format_cell_data(cell_element.find(f"{_NAMESPACE}Data")))
                cells += [""] * min(int(cell_element.get(f"{_NAMESPACE}MergeAcross", 0)), limits.MAX_COLUMNS)
            rows.append(cells)
    except ElementTree.ParseError, ValueError:
        return None
    column_count = max(map(len, rows), default=0)
    output = io.StringIO()
    csv.writer(output, "excel-tab").writerows(cells + [""] * (column_count - len(cells)) for cells in rows)
    return output.getvalue() if column_count else None


def _count_omitted_siblings(element: ElementTree.Element, preceding_count: int, max_position: int) -> int:
    """Return the number of empty rows or cells between the first `preceding_count` and `element`.

    The format omits empty elements, and gives the next one an `Index` attribute with its 1-based position.
    """
    return min(int(element.get(f"{_NAMESPACE}Index", preceding_count + 1)), max_position) - preceding_count - 1


def _format_cell_data(data_element: ElementTree.Element | None) -> str:
    """Return the content of a `Data` element as text that the delimited reader parses unambiguously."""
    if data_element is None:
        return ""
    text = "".join(data_element.itertext())
    data_type = data_element.get(f"{_NAMESPACE}Type")
    if data_type == "Number":
        # The point in 1.234 could be a thousands separator, so it is written as 1.2340.
        return re.sub(r"^-?[1-9]\d{0,2}\.\d{3}$", r"\g<0>0", repr(float(text)).removesuffix(".0"))
    if data_type == "DateTime":
        # Excel stores a time without a date as an offset from 31 December 1899.
        if time_match := re.match(r"(?:1899-12-31|1900-01-(?P<day>\d\d))T(?P<hour>\d\d)", text):
            return f"{24 * int(time_match['day'] or 0) + int(time_match['hour'])}{text[time_match.end() :]}"
        return text.removesuffix("T00:00:00.000")
    return {"0": "FALSE", "1": "TRUE"}.get(text, text) if data_type == "Boolean" else text
