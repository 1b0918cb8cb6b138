"""A read-only table model and view that format only the visible cells, so that the row count does not affect speed."""

from typing import Any, NamedTuple, override

from PySide6.QtCore import QAbstractTableModel, QEvent, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QSizePolicy, QTableView, QWidget

from gui.theme import get_current_theme
from gui.widgets.factories import format_tooltip

type ModelIndex = QModelIndex | QPersistentModelIndex

# Integers are faster to compare than enum members, and the view queries seven roles for every cell that it paints.
DISPLAY_ROLE, TOOLTIP_ROLE = Qt.ItemDataRole.DisplayRole.value, Qt.ItemDataRole.ToolTipRole.value
FOREGROUND_ROLE, BACKGROUND_ROLE = Qt.ItemDataRole.ForegroundRole.value, Qt.ItemDataRole.BackgroundRole.value
ALIGNMENT_ROLE = Qt.ItemDataRole.TextAlignmentRole.value
ALIGN_LEFT = (Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter).value
ALIGN_RIGHT = (Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter).value
ROOT_INDEX = QModelIndex()
NUMERIC_WIDTH_SAMPLE_COUNT, TEXT_WIDTH_SAMPLE_COUNT = 12, 100
"""The number of rows at each end of a column that determine its width. Text varies in length more than numbers do."""
MAX_RESIZED_COLUMNS, MAX_COLUMN_WIDTH = 60, 420


class ColumnHeader(NamedTuple):
    """The heading of a column. Text columns are aligned left, and the others right."""

    title: str
    tooltip: str
    is_text: bool


class TextTableModel(QAbstractTableModel):
    """A base class for tables of text. Subclasses set `row_count` and `headers`, and implement `get_cell_text`."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.row_count = 0
        self.headers: list[ColumnHeader] = []

    def get_cell_text(self, row_index: int, column_index: int) -> str:
        """Return the text of one cell."""
        raise NotImplementedError

    def get_cell_color(self, row_index: int, column_index: int, role: int) -> str | None:
        """Return a cell's hex color for `FOREGROUND_ROLE` or `BACKGROUND_ROLE`, or None for the default."""
        return None

    @override
    def rowCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return self.row_count

    @override
    def columnCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return len(self.headers)

    @override
    def data(self, index: ModelIndex, role: int = DISPLAY_ROLE) -> Any:
        if role == DISPLAY_ROLE:
            # The indent separates left-aligned text from the right-aligned number before it.
            return "  " * self.headers[index.column()].is_text + self.get_cell_text(index.row(), index.column())
        if role == ALIGNMENT_ROLE:
            return ALIGN_LEFT if self.headers[index.column()].is_text else ALIGN_RIGHT
        if role in (FOREGROUND_ROLE, BACKGROUND_ROLE):
            color = self.get_cell_color(index.row(), index.column(), role)
            return color and QColor(color)
        return None

    @override
    def headerData(self, section: int, orientation: Qt.Orientation, role: int = DISPLAY_ROLE) -> Any:
        if orientation == Qt.Orientation.Vertical or section >= len(self.headers):
            return None
        title, tooltip, is_text = self.headers[section]
        if role == ALIGNMENT_ROLE:
            return ALIGN_LEFT if is_text else ALIGN_RIGHT
        if role == DISPLAY_ROLE:
            return " " * is_text + title
        return format_tooltip(tooltip or title) if role == TOOLTIP_ROLE else None


class TableView(QTableView):
    """A view of a `TextTableModel`, with rows of fixed height and selection by row."""

    def __init__(self, table_model: TextTableModel) -> None:
        self._table_model = table_model
        super().__init__(showGrid=False, wordWrap=False)
        self.setTabKeyNavigation(False)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.setMinimumSize(150, 70)
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setSectionsClickable(False)
        self.verticalHeader().hide()
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setMinimumSectionSize(1)
        self.setModel(table_model)

    def resize_columns(self) -> None:
        """Fit the row height to the font, and each column to its title and to a sample of its first and last rows."""
        self.ensurePolished()
        model, metrics, header_view = self._table_model, self.fontMetrics(), self.horizontalHeader()
        header_view.setStretchLastSection(False)
        self.verticalHeader().setDefaultSectionSize(metrics.height() + 6)
        for column_index, header in enumerate(model.headers[:MAX_RESIZED_COLUMNS]):
            sample_count = TEXT_WIDTH_SAMPLE_COUNT if header.is_text else NUMERIC_WIDTH_SAMPLE_COUNT
            sampled_indices = {*range(model.row_count)[:sample_count], *range(model.row_count)[-sample_count:]}
            texts = {model.get_cell_text(row_index, column_index) for row_index in sampled_indices}
            longest_texts = sorted(texts, key=len)[-NUMERIC_WIDTH_SAMPLE_COUNT:]
            text_width = max(map(metrics.horizontalAdvance, [header.title, *longest_texts]))
            header_view.resizeSection(column_index, min(text_width + 22, MAX_COLUMN_WIDTH))
        header_view.setStretchLastSection(bool(model.headers) and model.headers[-1].is_text)

    @override
    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.FontChange:
            self.resize_columns()

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if self._table_model.headers and not self._table_model.row_count:
            with QPainter(self.viewport()) as painter:
                painter.setPen(QColor(get_current_theme().muted_text_color))
                painter.drawText(self.viewport().rect(), Qt.AlignmentFlag.AlignCenter, "None")
