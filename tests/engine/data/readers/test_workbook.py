"""The reader for workbooks: sheet selection, cell types, merged and hidden cells, and each file format."""

import struct
from datetime import date, datetime, time, timedelta
from pathlib import Path

import openpyxl
import pytest
from openpyxl.styles import Font

from engine.data.table import LineRange
from engine.errors import InputError
from tests.support.readers import get_column_names, get_column_values, get_skipped_line_numbers, read_content
from tests.support.workbooks import build_xlsx, build_zip_archive, serialize_workbook


def make_sheet(*rows):
    sheet = openpyxl.Workbook().active
    for row in rows:
        sheet.append(row)
    return sheet


def read_sheet(sheet, **read_arguments):
    return read_content(serialize_workbook(sheet.parent), **read_arguments)


@pytest.fixture
def multi_sheet_xlsx():
    rows = [["Run 7"], [], ["x", "y"], ["s", "mV"], [1, 1.234], [2, "2,5"], [3, "#DIV/0!"], ["Total", 3.734]]
    return build_xlsx("C3", Empty=[], Notes=[["Made", 2024]], Data=rows, More=[["a", "b"], [7, 8]])


def test_first_sheet_with_table_is_read(multi_sheet_xlsx):
    table = read_content(multi_sheet_xlsx)
    assert table.sheet_names == ("Empty", "Notes", "Data", "More")
    assert table.resolved_options.sheet == "Data"
    assert [column.title for column in table.columns] == ["x (s)", "y (mV)"]
    assert table.columns[1].values[:2].tolist() == [1.234, 2.5]
    assert table.columns[1].unparsed_cells == {2: "#DIV/0!"}


def test_positions_are_relative_to_sheet_origin(multi_sheet_xlsx):
    table = read_content(multi_sheet_xlsx)
    assert [table.find_column_index_by_number(number) for number in (1, 3, 4)] == [None, 0, 1]
    assert table.line_numbers.tolist() == [7, 8, 9]
    assert get_skipped_line_numbers(table) == [10]
    assert read_content(multi_sheet_xlsx, sheet="Data", last_line=7).row_count == 1


def test_sheet_is_selected_by_name(multi_sheet_xlsx):
    assert read_content(multi_sheet_xlsx, sheet="More").columns[0].values.tolist() == [7]


def test_unknown_sheet_is_rejected(multi_sheet_xlsx):
    with pytest.raises(InputError, match="no sheet 'Gone'"):
        read_content(multi_sheet_xlsx, sheet="Gone")


def test_sheet_is_selected_by_required_columns():
    content = build_xlsx(
        Sheet=[["Cycle", "Rn"], [1, 2], [3, 4], [5, 6]], Results=[["Copies", "Cq"], [10, 33.1], [100, 29.8]]
    )
    assert read_content(content, required_columns=["Copies", "Cq"]).requested_options.sheet == "Results"
    assert read_content(content, required_columns=["Rn", "computed"]).resolved_options.sheet == "Sheet"


def test_cell_types_are_preserved():
    row = [date(1970, 1, 2), datetime(1970, 1, 2, 0, 1), time(1, 2, 3), timedelta(hours=30), 1e-20, True]
    columns = read_content(build_xlsx(s=[list("abcdef"), row, row])).columns
    assert [column.kind for column in columns] == ["date"] * 4 + ["number", "text"]
    assert [column.values[0] for column in columns] == [86_400, 86_460, 3_723, 108_000, 1e-20, 0]


@pytest.mark.parametrize("number_format", ["h:mm:ss", "[h]:mm:ss"])
def test_times_may_exceed_one_day(number_format):
    hours = [0, 12, 24, 30, 48, 1500]
    sheet = make_sheet(["t", "y"], *([hour / 24, 1] for hour in hours))
    for (cell,) in sheet["A2:A7"]:
        cell.number_format = number_format
    assert (read_sheet(sheet).columns[0].values / 3600).tolist() == hours


def test_durations_may_be_negative_or_exceed_one_year():
    sheet = make_sheet(["t", "y"], [-0.0625, 1], [0.5, 2], [500, 3])
    for (cell,) in sheet["A2:A4"]:
        cell.number_format = "[h]:mm:ss"
    assert (read_sheet(sheet).columns[0].values / 3600).tolist() == [-1.5, 12, 12_000]


def test_dates_in_1900_are_not_durations():
    column = read_sheet(make_sheet(["day", "y"], [date(1900, 6, 1), 1], [date(1901, 6, 1), 2])).columns[0]
    assert column.values[1] - column.values[0] == 365 * 86_400


def test_merged_cell_fills_its_range():
    sheet = make_sheet(["Run 7"], ["Dose", "OD"], [None, 1, 2], [5, 0.5, 0.6], [None, 0.7, 0.8], [10, 1.5, 1.6])
    for cell_range in ("A1:C1", "A2:A3", "B2:C2", "A4:A5"):
        sheet.merge_cells(cell_range)
    assert get_column_values(read_sheet(sheet)) == [[5, 5, 10], [0.5, 0.7, 1.5], [0.6, 0.8, 1.6]]


@pytest.fixture
def sheet_with_hidden_cells():
    sheet = make_sheet(["x", "old", "y"], *([x, 0, 2 * x] for x in range(1, 5)))
    sheet.row_dimensions[3].hidden = True
    sheet.column_dimensions["B"].hidden = True
    return sheet


def test_hidden_row_is_skipped(sheet_with_hidden_cells):
    table = read_sheet(sheet_with_hidden_cells)
    assert (table.columns[0].name, table.columns[0].values.tolist()) == ("x", [1, 3, 4])
    assert [(row.line, row.reason) for row in table.skipped_rows] == [(3, "hidden in the workbook")]


def test_keep_lines_restores_hidden_row(sheet_with_hidden_cells):
    assert read_sheet(sheet_with_hidden_cells, keep_lines=(LineRange(3, 3),)).row_count == 4


def test_hidden_column_is_reported(sheet_with_hidden_cells):
    table = read_sheet(sheet_with_hidden_cells)
    assert [column.is_hidden for column in table.columns] == [False, True, False]
    assert "'old' is hidden" in table.notes[0]


def test_distant_formatted_empty_cell_is_ignored():
    sheet = make_sheet(["x", "y"], [1, 2], [3, 4])
    sheet["IV1048576"].font = Font(bold=True)
    table = read_sheet(sheet)
    assert get_column_names(table) == ["x", "y"]
    assert get_column_values(table) == [[1, 3], [2, 4]]


def test_oversized_cell_range_is_rejected_before_loading():
    sheet = make_sheet()
    sheet["A1"] = sheet["XFD1048576"] = 1
    with pytest.raises(InputError, match="corners of a sheet"):
        read_sheet(sheet)


def test_ods_is_read():
    namespace = "urn:oasis:names:tc:opendocument:xmlns"
    format_cell = '<table:table-cell office:value-type="float" office:value="{}"/>'.format
    rows_xml = "".join(f"<table:table-row>{format_cell(x)}{format_cell(x / 8)}</table:table-row>" for x in (1, 9))
    members = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest/>",
        "content.xml": (
            f'<office:document-content xmlns:office="{namespace}:office:1.0" xmlns:table="{namespace}:table:1.0">'
            f'<table:table table:name="s">{rows_xml}</table:table></office:document-content>'
        ),
    }
    column = read_content(build_zip_archive(members)).columns[1]
    assert (column.values.tolist(), column.ambiguity) == ([0.125, 1.125], None)


def test_xls_is_read():
    """Read a file that was written by xlwt."""
    table = read_content(Path(__file__).with_name("merged.xls").read_bytes())
    assert get_column_names(table) == ["Dose µM", "Signal", "Day"]
    assert get_column_values(table) == [[0.5, 0.5, 2], [1.234, 1 / 3, 7], [86_400, 172_800, 259_200]]


XLSB_RECORD_TYPES = frozendict(
    BrtRowHdr=0,
    BrtCellReal=5,
    BrtCellSt=6,
    BrtBeginSheet=129,
    BrtEndSheet=130,
    BrtBeginBook=131,
    BrtEndBook=132,
    BrtEndBundleShs=144,
    BrtBeginSheetData=145,
    BrtEndSheetData=146,
    BrtWsDim=148,
    BrtBundleSh=156,
)
"""Record numbers, by their names in the [MS-XLSB] specification."""


def encode_xlsb_record(record_name, payload=b""):
    """Return the record's type and length, each in groups of seven bits, followed by `payload`."""
    record_type = XLSB_RECORD_TYPES[record_name]
    type_bytes = [record_type] if record_type < 128 else [record_type & 127 | 128, record_type >> 7]
    return bytes([*type_bytes, len(payload)]) + payload


def encode_xlsb_string(text):
    return struct.pack("<I", len(text)) + text.encode("utf-16-le")


def encode_xlsb_row(row_index, values):
    records = [encode_xlsb_record("BrtRowHdr", struct.pack("<I", row_index) + bytes(13))]
    for column_index, value in enumerate(values):
        cell_header = struct.pack("<II", column_index, 0)
        if isinstance(value, str):
            records.append(encode_xlsb_record("BrtCellSt", cell_header + encode_xlsb_string(value)))
        else:
            records.append(encode_xlsb_record("BrtCellReal", cell_header + struct.pack("<d", value)))
    return b"".join(records)


def format_relationship_xml(relationship_type, target):
    type_uri = f"http://schemas.openxmlformats.org/officeDocument/2006/relationships/{relationship_type}"
    return f'<Relationships><Relationship Id="r" Type="{type_uri}" Target="{target}"/></Relationships>'


def build_xlsb(rows):
    """Return the bytes of a minimal xlsb file with one sheet of `rows`."""
    sheet_records = [
        encode_xlsb_record("BrtBeginSheet"),
        encode_xlsb_record("BrtWsDim", struct.pack("<4I", 0, len(rows) - 1, 0, len(rows[0]) - 1)),
        encode_xlsb_record("BrtBeginSheetData"),
        *(encode_xlsb_row(row_index, row) for row_index, row in enumerate(rows)),
        encode_xlsb_record("BrtEndSheetData"),
        encode_xlsb_record("BrtEndSheet"),
    ]
    sheet_reference = struct.pack("<II", 0, 1) + encode_xlsb_string("r") + encode_xlsb_string("Run")
    workbook_records = [
        encode_xlsb_record("BrtBeginBook"),
        encode_xlsb_record("BrtBundleSh", sheet_reference),
        encode_xlsb_record("BrtEndBundleShs"),
        encode_xlsb_record("BrtEndBook"),
    ]
    members = {
        "_rels/.rels": format_relationship_xml("officeDocument", "xl/workbook.bin"),
        "xl/_rels/workbook.bin.rels": format_relationship_xml("worksheet", "worksheets/sheet1.bin"),
        "xl/workbook.bin": b"".join(workbook_records),
        "xl/worksheets/sheet1.bin": b"".join(sheet_records),
    }
    return build_zip_archive(members)


def test_xlsb_is_read():
    table = read_content(build_xlsb([("x", "µ"), (1, 1.234), (2, 1 / 3)]))
    assert get_column_names(table) == ["x", "µ"]
    assert get_column_values(table) == [[1, 2], [1.234, 1 / 3]]
