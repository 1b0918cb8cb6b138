"""Completion of column and function names in a formula field."""

import re
from collections.abc import Callable, Sequence
from typing import override

from PySide6.QtCore import QEvent, QObject, QStringListModel, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QCompleter, QLineEdit

from engine.expressions.lexer import quote_column_name
from engine.expressions.parser import ARGUMENT_COUNTS

CLOSED_QUOTE_PATTERN = re.compile(r'`[^`]*`|"[^"]*"')
COMPLETION_PREFIX_PATTERN = re.compile(r'["`].*$|[^\W\d]\w*$')
"""Matches an unclosed quote or an identifier at the end of the text."""
ACCEPT_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Tab)


class FormulaCompleter(QCompleter):
    """Suggests names for the word at the cursor of `line_edit`.

    Enter and Tab accept the selected suggestion. If none is selected, Tab accepts the first.
    """

    def __init__(self, line_edit: QLineEdit, get_column_names: Callable[[], Sequence[str]]) -> None:
        super().__init__(line_edit, completionMode=QCompleter.CompletionMode.UnfilteredPopupCompletion)
        self.line_edit, self.get_column_names = line_edit, get_column_names
        self.suggestion_model = QStringListModel(self)
        self.setModel(self.suggestion_model)
        self.setWidget(line_edit)
        line_edit.textEdited.connect(self._update_suggestions)
        self.activated.connect(self._insert_suggestion)

    def _get_prefix(self) -> str:
        """Return the partial name that ends at the cursor, including any opening quote."""
        text_before_cursor = self.line_edit.text()[: self.line_edit.cursorPosition()]
        match = COMPLETION_PREFIX_PATTERN.search(CLOSED_QUOTE_PATTERN.sub(" ", text_before_cursor))
        return match.group() if match else ""

    def _update_suggestions(self) -> None:
        """Suggest the columns that contain the prefix, earliest match first, and the functions that start with it."""
        prefix = self._get_prefix()
        query = prefix.removeprefix("`").casefold()
        column_names = [name for name in self.get_column_names() if query in name.casefold()]
        suggestions = [
            *map(quote_column_name, sorted(column_names, key=lambda name: name.casefold().find(query))),
            *(f"{name}(" for name in ARGUMENT_COUNTS if name.startswith(prefix.lower())),
        ]
        self._show_suggestions(suggestions if prefix and suggestions != [prefix] else [])

    def _show_suggestions(self, suggestions: list[str]) -> None:
        self.suggestion_model.setStringList(suggestions)
        if suggestions:
            self.complete()
        elif popup := self.popup():
            popup.hide()

    def _insert_suggestion(self, suggestion: str) -> None:
        if prefix := self._get_prefix():
            self.line_edit.setSelection(self.line_edit.cursorPosition() - len(prefix), len(prefix))
        self.line_edit.insert(suggestion)
        self._show_suggestions([])

    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        popup = self.popup()
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress and popup and popup.isVisible():
            suggestions = [index.data() for index in popup.selectionModel().selectedIndexes()]
            if event.key() == Qt.Key.Key_Tab:
                suggestions = suggestions or self.suggestion_model.stringList()
            if event.key() in ACCEPT_KEYS and suggestions:
                self._insert_suggestion(suggestions[0])
                return True
        return super().eventFilter(watched, event)
