"""The bar below a tab's headline that suggests a change to the analysis."""

from PySide6.QtWidgets import QWidget

from engine.presentation.suggestions import AnalysisSuggestion, get_analysis_suggestion
from gui.controller import PRIORITY_MEDIUM, Controller
from gui.widgets.factories import create_box, create_button, create_label


def create_advice_bar(controller: Controller, page: QWidget) -> QWidget:
    """Return a bar with the current suggestion and a button that applies it. It is hidden while there is none."""

    def apply_suggestion() -> None:
        if suggestion := controller.get_result(get_analysis_suggestion):
            controller.apply_edit(suggestion.button_label, suggestion.apply)

    def show_suggestion(suggestion: AnalysisSuggestion | None) -> None:
        bar.setVisible(suggestion is not None)
        if suggestion:
            label.setText(suggestion.message)
            button.setText(suggestion.button_label)
            button.setAccessibleName(suggestion.button_label)

    label = create_label(word_wrap=True)
    button = create_button("Follow the advice", "You can undo this.", apply_suggestion, "suggestion")
    bar = create_box(button, (label, 1), is_horizontal=True, spacing=10)
    bar.hide()
    controller.subscribe(get_analysis_suggestion, show_suggestion, page, PRIORITY_MEDIUM)
    return bar
