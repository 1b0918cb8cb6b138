"""Layout of a report as a PDF. This runs in the subprocess that `engine.export.report.writer` starts."""

import os
import re
import sys
from pathlib import Path

import matplotlib
from PySide6.QtCore import QMarginsF, QRectF, QSizeF, Qt
from PySide6.QtGui import (
    QAbstractTextDocumentLayout,
    QColor,
    QFont,
    QFontDatabase,
    QGuiApplication,
    QPageLayout,
    QPageSize,
    QPainter,
    QPalette,
    QPdfWriter,
    QTextBlock,
    QTextCursor,
    QTextDocument,
    QTextFormat,
)

from engine import __version__
from engine.export.report.html_elements import BASE_CSS, CONTENT_WIDTH_MM, PIXELS_PER_MM, ReportDocument

PageBreakFlag = QTextFormat.PageBreakFlag

SIDE_MARGIN_MM = (210 - CONTENT_WIDTH_MM) / 2 - 1
"""Centers the content on an A4 page, with 1 mm to spare on each side."""
FOOTER_HEIGHT, PAGE_NUMBER_WIDTH = 26, 110
"""In pixels at 96 dpi, like every length in this module that names no unit."""
MAX_KEEP_TOGETHER_HEIGHT = 260
"""A table up to this height stays entirely on the page of its heading. A taller one only has to start there."""
FONT_FAMILY = "DejaVu Sans"
"""Ships with matplotlib, so line and page breaks do not depend on the installed fonts."""
FONT_FILES = ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf", "DejaVuSans-Oblique.ttf", "DejaVuSans-BoldOblique.ttf")
FONT_SCALE = 0.9
"""Applied to the font sizes of `BASE_CSS`, which are for Arial. DejaVu Sans is wider at the same size."""


def save_pdf(report: ReportDocument, path: Path) -> None:
    """Write `report` to `path` on A4 pages. This creates the process's Qt application, so none may exist yet."""
    application = _create_application()
    for file_name in FONT_FILES:
        QFontDatabase.addApplicationFont(str(Path(matplotlib.get_data_path(), "fonts", "ttf", file_name)))

    writer = QPdfWriter(str(path))
    writer.setResolution(96)
    writer.setPageSize(QPageSize(QPageSize.PageSizeId.A4))
    writer.setPageMargins(QMarginsF(SIDE_MARGIN_MM, 14, SIDE_MARGIN_MM, 11), QPageLayout.Unit.Millimeter)
    writer.setTitle(report.title)
    writer.setCreator(f"Polysweep {__version__}")

    document = QTextDocument(application)
    document.documentLayout().setPaintDevice(writer)
    # Qt sizes headings relative to the default font, whose size is otherwise a system setting.
    document.setDefaultFont(_create_font(8.5))
    document.setDocumentMargin(PIXELS_PER_MM / 2)
    document.setPageSize(QSizeF(writer.width(), writer.height() - FOOTER_HEIGHT))
    document.setHtml(report.to_html(_build_css()))
    _adjust_page_breaks(document)
    _draw_pages(document, writer, report.footer)


def _create_application() -> QGuiApplication:
    # Qt sizes images by the screen's resolution, and at the 72 dpi of macOS they would overflow the page.
    QGuiApplication.setAttribute(Qt.ApplicationAttribute.AA_Use96Dpi)
    if sys.platform != "win32":
        # The offscreen platform needs no display and shows no icon in the Dock. On Windows it would find no fonts.
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    return QGuiApplication([])


def _build_css() -> str:
    """Return `BASE_CSS` with the font family and sizes of the PDF."""
    css = re.sub(r"font-family: [^;]+", f"font-family: '{FONT_FAMILY}'", BASE_CSS)
    return re.sub(r"font-size: ([\d.]+)pt", lambda match: f"font-size: {FONT_SCALE * float(match[1]):g}pt", css)


def _create_font(point_size: float) -> QFont:
    font = QFont(FONT_FAMILY)
    font.setPointSizeF(FONT_SCALE * point_size)
    # Hinting is a system setting, and changes glyph advances.
    font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    # With ligatures, a checksum could not be searched for or copied.
    font.setFeature(QFont.Tag("liga"), 0)
    return font


def _find_headings(document: QTextDocument) -> list[QTextBlock]:
    """Return the first block of each run of consecutive headings, since a run moves between pages as a unit."""
    blocks = map(document.findBlockByNumber, range(document.blockCount()))
    return [
        block
        for block in blocks
        if block.blockFormat().headingLevel() and not block.previous().blockFormat().headingLevel()
    ]


def _set_page_break_policy(block: QTextBlock, policy: PageBreakFlag) -> None:
    block_format = block.blockFormat()
    if block_format.pageBreakPolicy() != policy:
        block_format.setPageBreakPolicy(policy)
        QTextCursor(block).setBlockFormat(block_format)


def _adjust_page_breaks(document: QTextDocument) -> None:
    """Keep each heading on the page of the content below it, and drop breaks that leave a page mostly empty."""
    layout, page_height = document.documentLayout(), document.pageSize().height()
    for heading in _find_headings(document):
        # A level 1 heading starts a group, and keeps its page break regardless.
        is_section = heading.blockFormat().headingLevel() > 1
        if is_section and layout.blockBoundingRect(heading.previous()).bottom() % page_height < page_height / 2:
            _set_page_break_policy(heading, PageBreakFlag.PageBreak_Auto)
        content_block = heading
        while content_block.blockFormat().headingLevel() and content_block.next().isValid():
            content_block = content_block.next()
        table = QTextCursor(content_block).currentTable()
        content_rect = layout.frameBoundingRect(table) if table else layout.blockBoundingRect(content_block)
        can_split = table and content_rect.height() >= MAX_KEEP_TOGETHER_HEIGHT
        required_bottom = content_rect.top() + MAX_KEEP_TOGETHER_HEIGHT / 3 if can_split else content_rect.bottom()
        if layout.blockBoundingRect(heading).top() // page_height < required_bottom // page_height:
            _set_page_break_policy(heading, PageBreakFlag.PageBreak_AlwaysBefore)


def _draw_pages(document: QTextDocument, writer: QPdfWriter, footer_text: str) -> None:
    width, height = document.pageSize().width(), document.pageSize().height()
    context = QAbstractTextDocumentLayout.PaintContext()
    context.palette = QPalette(QColor("white"))
    with QPainter(writer) as painter:
        painter.setRenderHint(QPainter.RenderHint.LosslessImageRendering)
        for page_index in range(document.pageCount()):
            if page_index:
                writer.newPage()
            painter.save()
            painter.translate(0, -page_index * height)
            context.clip = QRectF(0, page_index * height, width, height)
            painter.setClipRect(context.clip)
            document.documentLayout().draw(painter, context)
            painter.restore()
            _draw_footer(
                painter,
                QRectF(0, height, width, FOOTER_HEIGHT),
                footer_text,
                f"Page {page_index + 1} of {document.pageCount()}",
            )


def _draw_footer(painter: QPainter, rect: QRectF, text: str, page_label: str) -> None:
    painter.setFont(_create_font(7.5))
    painter.setPen(QColor("#5d6672"))
    text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, int(rect.width()) - PAGE_NUMBER_WIDTH)
    painter.drawText(rect, Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignBottom, text)
    painter.drawText(rect, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignBottom, page_label)
