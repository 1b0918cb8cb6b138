"""Tabular text from the system clipboard."""

from PySide6.QtWidgets import QApplication

lazy from engine.data.readers.clipboard import convert_spreadsheet_xml_to_tsv


def read_clipboard_text() -> str:
    """Return the clipboard's content as text.

    Prefer the XML that Excel offers: it holds full-precision values, whereas the plain text is rounded for display.
    """
    mime_data = QApplication.clipboard().mimeData()
    if mime_data is None:
        return ""
    xml_format = next((name for name in mime_data.formats() if "XML Spreadsheet" in name), None)
    return (xml_format and convert_spreadsheet_xml_to_tsv(bytes(mime_data.data(xml_format).data()))) or mime_data.text()
