"""Conversion of Excel's "XML Spreadsheet" clipboard format."""

from engine.data.readers.clipboard import convert_spreadsheet_xml_to_tsv
from tests.support.readers import parse_table

SPREADSHEET_NAMESPACE = "urn:schemas-microsoft-com:office:spreadsheet"


def format_cell_xml(value, data_type="Number", attributes=""):
    """Return one cell in Excel's "XML Spreadsheet" format."""
    return f'<Cell {attributes}><Data ss:Type="{data_type}">{value}</Data></Cell>'


def format_spreadsheet_xml(*rows):
    """Return a null-terminated "XML Spreadsheet" document. Each of `rows` is the concatenated XML of its cells."""
    table_xml = "".join(f"<Row>{row}</Row>" for row in rows)
    return (
        f'<Workbook xmlns="{SPREADSHEET_NAMESPACE}" xmlns:ss="{SPREADSHEET_NAMESPACE}">'
        f"<Worksheet><Table>{table_xml}</Table></Worksheet></Workbook>\0"
    )


def test_conversion_preserves_exact_values():
    xml = format_spreadsheet_xml(
        "".join(format_cell_xml(name, "String") for name in ("x", 'a "b"', "t")),
        format_cell_xml(987)
        + format_cell_xml("0.33333333333333331")
        + format_cell_xml("1899-12-31T12:00:00.000", "DateTime"),
        format_cell_xml(1.234) + format_cell_xml("1900-01-01T06:00:00.000", "DateTime", 'ss:Index="3"'),
    )
    table = parse_table(convert_spreadsheet_xml_to_tsv(xml.encode()), "Pasted")
    x_column, quoted_column, time_column = table.columns
    assert (x_column.values.tolist(), x_column.ambiguity) == ([987, 1.234], None)
    assert (quoted_column.name, quoted_column.values[0]) == ('a "b"', 1 / 3)
    assert (time_column.values / 3600).tolist() == [12, 30]


def test_malformed_xml_yields_none():
    assert convert_spreadsheet_xml_to_tsv(b"<cut") is None
