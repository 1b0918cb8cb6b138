"""The About dialog, and an offline viewer for the manual in docs/."""

import re
from typing import Any, override

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QImage, QTextBlock, QTextCharFormat, QTextCursor, QTextDocument, QTextTable
from PySide6.QtWidgets import QDialog, QListWidget, QMessageBox, QTextBrowser, QWidget

from engine import __version__
from gui.paths import LOG_FILE_NAME, get_app_data_directory
from gui.widgets.factories import create_box, set_content_widget, set_tooltip
from resources import MANUAL_DIRECTORY

MANUAL_PAGES = frozendict(
    {
        "guide.md": "User guide",
        "data-files.md": "Data files",
        "shaping.md": "Shaping the table",
        "curves.md": "Curves",
        "calibration.md": "Calibration",
        "groups.md": "Groups",
        "figures.md": "Figures",
        "reports.md": "Reports and code",
        "methods.md": "Methods",
        "glossary.md": "Glossary",
        "command-line.md": "Command line",
        "project-files.md": "Project files",
        "accuracy-and-speed.md": "Accuracy and speed",
        "installing.md": "Installing",
        "kernel.md": "How the fitting works",
        "architecture.md": "Architecture",
    }
)
"""The title of each file in `MANUAL_DIRECTORY`, in the order of the table of contents."""
MAX_IMAGE_WIDTH = 720


class _ManualBrowser(QTextBrowser):
    """A browser that loads images from `MANUAL_DIRECTORY`, scaled down to at most `MAX_IMAGE_WIDTH`."""

    @override
    def loadResource(self, resource_type: int, name: QUrl | str) -> Any:
        if resource_type != QTextDocument.ResourceType.ImageResource.value:
            return super().loadResource(resource_type, name)
        image, pixel_ratio = QImage(str(MANUAL_DIRECTORY / QUrl(name).path())), self.devicePixelRatioF()
        width = min(round(MAX_IMAGE_WIDTH * pixel_ratio), image.width())
        image = image.scaledToWidth(width, Qt.TransformationMode.SmoothTransformation)
        image.setDevicePixelRatio(pixel_ratio)
        return image


def find_heading_blocks(document: QTextDocument) -> dict[str, QTextBlock]:
    """Return the headings of `document`, keyed by the fragment with which a Markdown link refers to each."""
    blocks = map(document.findBlockByNumber, range(document.blockCount()))
    headings = (block for block in blocks if block.blockFormat().headingLevel())
    return {re.sub(r"[^\w -]", "", heading.text().lower()).replace(" ", "-"): heading for heading in headings}


def _format_headings(document: QTextDocument) -> None:
    """Give each heading vertical margins and an anchor."""
    for anchor_name, heading in find_heading_blocks(document).items():
        cursor, block_format, anchor_format = QTextCursor(heading), heading.blockFormat(), QTextCharFormat()
        block_format.setTopMargin(18)
        block_format.setBottomMargin(6)
        cursor.setBlockFormat(block_format)
        anchor_format.setAnchor(True)
        anchor_format.setAnchorNames([anchor_name])
        cursor.movePosition(QTextCursor.MoveOperation.EndOfBlock, QTextCursor.MoveMode.KeepAnchor)
        cursor.mergeCharFormat(anchor_format)


def _add_table_margins(document: QTextDocument) -> None:
    for frame in document.rootFrame().childFrames():
        if isinstance(frame, QTextTable):
            table_format = frame.format()
            table_format.setTopMargin(8)
            table_format.setBottomMargin(8)
            frame.setFormat(table_format)


class ManualDialog(QDialog):
    """Shows the list of `MANUAL_PAGES` beside the selected page."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Polysweep manual")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(1000, 680)
        self.page_list, self.browser = QListWidget(), _ManualBrowser(openLinks=False)
        set_tooltip(self.page_list, "Contents", "The pages of the manual.")
        self.browser.setAccessibleName("Manual")
        self.page_list.addItems(list(MANUAL_PAGES.values()))
        self.page_list.setFixedWidth(180)
        self.page_list.setSpacing(3)
        self.page_list.currentRowChanged.connect(self._show_page)
        self.browser.anchorClicked.connect(self._follow_link)
        set_content_widget(self, create_box(self.page_list, (self.browser, 1), is_horizontal=True, margin=8))
        self.page_list.setCurrentRow(0)

    def _show_page(self, page_index: int) -> None:
        document = QTextDocument(self.browser, documentMargin=16, defaultFont=self.browser.font())
        document.setMarkdown((MANUAL_DIRECTORY / list(MANUAL_PAGES)[page_index]).read_text(encoding="utf-8"))
        # Format the document before it is shown: Qt drops paragraphs of one that changes during layout.
        _format_headings(document)
        _add_table_margins(document)
        self.browser.setDocument(document)

    def _follow_link(self, url: QUrl) -> None:
        if url.path() in MANUAL_PAGES:
            self.page_list.setCurrentRow(list(MANUAL_PAGES).index(url.path()))
        self.browser.scrollToAnchor(url.fragment())


def show_about_dialog(parent: QWidget) -> None:
    """Show the version, the main dependencies and the path of the log file."""
    text = (
        f"Polysweep {__version__}\n\nHow flexible should my curve be, and how far can I trust it?\n\n"
        "It works offline, and never opens a network connection. It is built on Qt for Python (LGPL), pyqtgraph, "
        "numpy, SciPy, pandas and matplotlib.\n\n"
        f"Unexpected errors are logged in {get_app_data_directory() / LOG_FILE_NAME}"
    )
    message_box = QMessageBox(
        QMessageBox.Icon.NoIcon,
        "About Polysweep",
        text,
        parent=parent,
        textFormat=Qt.TextFormat.PlainText,
        iconPixmap=parent.windowIcon().pixmap(72),
    )
    message_box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    message_box.open()
