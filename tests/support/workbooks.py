"""Builders of workbook files."""

import io
import zipfile

import openpyxl


def serialize_workbook(workbook):
    """Return an openpyxl workbook as the bytes of an xlsx file."""
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()


def build_xlsx(top_left_cell="A1", **rows_by_sheet_name):
    """Return the bytes of an xlsx file with one sheet for each keyword, whose rows start at `top_left_cell`."""
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for sheet_name, rows in rows_by_sheet_name.items():
        sheet = workbook.create_sheet(sheet_name)
        origin = sheet[top_left_cell]
        for row_number, row in enumerate(rows, origin.row):
            for column_number, value in enumerate(row, origin.column):
                sheet.cell(row_number, column_number, value)
    return serialize_workbook(workbook)


def build_zip_archive(content_by_name):
    """Return the bytes of a zip archive with one member for each item of `content_by_name`."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in content_by_name.items():
            archive.writestr(name, content)
    return buffer.getvalue()
