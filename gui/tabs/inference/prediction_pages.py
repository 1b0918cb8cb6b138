"""The Final model tab's pages for prediction (y from x) and inverse prediction (x from y)."""

from dataclasses import replace
from functools import partial
from typing import cast

from PySide6.QtWidgets import QLabel, QLayout, QLineEdit, QPlainTextEdit, QWidget

from engine import limits
from engine.calibration.settings import FixedPredictor
from engine.data.table import LineRange, ReadOptions
from engine.data.user_input import PredictionQuery
from engine.presentation.inference import predictions
from engine.settings.project import Project
from gui.actions import file_actions
from gui.bindings import Accessor, FieldBinding, ProjectBinding, observe_value
from gui.controller import Controller
from gui.views.result_table import ResultTableWidget
from gui.views.tab_layout import LazyPage, create_summary_label, create_widget_row
from gui.widgets.factories import (
    create_box,
    create_button,
    create_label,
    set_content_widget,
    set_label_text,
    set_tooltip,
)
from gui.widgets.form_panel import FormPanel
from gui.widgets.forms import FormBuilder

KEEP_ALL_LINES_OPTIONS = ReadOptions(keep_lines=(LineRange(1, limits.MAX_ROWS),))
"""Every line of a query file is a row, including a sample named "#2" or a reading of "OVER"."""
MAX_FILE_NAME_LENGTH = 18
LOAD_BUTTON_TEXT = "From a file…"


def _create_query_input(
    controller: Controller, label: str, path: str, tooltip: str, page: QWidget
) -> tuple[QWidget, QPlainTextEdit]:
    """Return the input column for the `PredictionQuery` at `path` in the project, and the text editor in it."""
    binding = FieldBinding[Project, PredictionQuery](ProjectBinding(controller), path)
    editor = QPlainTextEdit(tabChangesFocus=True, undoRedoEnabled=False)
    set_tooltip(editor, label, tooltip)
    editor.setMinimumHeight(40)
    debounce_timer = controller.create_debounce_timer(
        editor, lambda: binding.update_value(label, lambda _: PredictionQuery(editor.toPlainText()), merge_id=editor)
    )
    editor.textChanged.connect(debounce_timer.start)

    def show_query(query: PredictionQuery) -> None:
        if query.text != editor.toPlainText():
            editor.setPlainText(query.text)
        debounce_timer.stop()
        button_text = f"From {query.table.name[:MAX_FILE_NAME_LENGTH]}" if query.table else LOAD_BUTTON_TEXT
        load_button.setText(button_text.replace("&", "&&"))

    def load_query() -> None:
        file_actions.prompt_and_read_source(
            controller,
            page,
            label,
            lambda source: binding.update_value(label, lambda _: PredictionQuery(source=source)),
            KEEP_ALL_LINES_OPTIONS,
        )

    load_button = create_button(
        LOAD_BUTTON_TEXT,
        "Use a whole file. Its columns are matched by name, unless it has just one of numbers.",
        load_query,
    )
    input_column = create_box((editor, 1), load_button)
    input_column.setFixedWidth(190)
    observe_value(binding, lambda query: query, show_query)
    return input_column, editor


def create_prediction_page(controller: Controller, page: LazyPage) -> QWidget:
    """Return the input for values of the predictors, beside the table of predictions."""
    input_column, editor = _create_query_input(
        controller, "Predict at", "prediction_query", "Type or paste values, one row to a line.", page
    )
    observe_value(
        ProjectBinding(controller),
        lambda project: f"Type or paste {', '.join(project.predictor_names)}, one to a line",
        editor.setPlaceholderText,
    )
    return create_widget_row((input_column, 0), ResultTableWidget(controller, predictions.tabulate_predictions, page))


def _get_fixed_value(predictor_index: int, project: Project) -> str:
    """Return the text of the value that a predictor is fixed at. It is empty if the predictor is free or absent."""
    names = project.predictor_names[predictor_index : predictor_index + 1]
    return next((predictor.value for predictor in project.fixed_predictors if predictor.name in names), "")


def _set_fixed_value(predictor_index: int, project: Project, value: str) -> Project:
    name = project.predictor_names[predictor_index]
    others = tuple(predictor for predictor in project.fixed_predictors if predictor.name != name)
    return replace(project, fixed_predictors=(*others, FixedPredictor(name, value)) if value else others)


def _create_fixed_predictor_row(form: FormBuilder[Project]) -> QWidget:
    """Return a line edit for each predictor, if there are several. The one that is left empty is solved for."""
    row = create_box(is_horizontal=True)
    inputs: list[tuple[QLabel, QLineEdit]] = []

    def show_predictors(names: tuple[str, ...]) -> None:
        for index in range(len(inputs), len(names)):
            line_edit = form.create_line_edit(
                "Hold",
                Accessor(partial(_get_fixed_value, index), partial(_set_fixed_value, index)),
                "The value at which this predictor is held. "
                "Leave empty the one to find, and any that a file gives by row.",
                placeholder="to be found",
            )
            inputs.append((create_label(), line_edit))
            for widget in inputs[-1]:
                cast(QLayout, row.layout()).addWidget(widget)
        for index, (caption, line_edit) in enumerate(inputs):
            name = names[index] if index < len(names) else ""
            set_label_text(caption, name)
            line_edit.setAccessibleName(f"Hold {name}")
            line_edit.setVisible(bool(name))

    observe_value(
        form.binding,
        lambda project: project.predictor_names if len(project.predictor_names) > 1 else (),
        show_predictors,
    )
    return row


def _should_show_inverse_results(project: Project) -> bool:
    """Return False while several predictors are free and there are no readings, which is not yet an error."""
    free_names = set(project.predictor_names) - {predictor.name for predictor in project.fixed_predictors}
    return project.inverse_query.has_input or len(free_names) <= 1


def create_inverse_prediction_page(controller: Controller, page: LazyPage) -> QWidget:
    """Return the input for readings of y, beside the fixed predictors and the table of inverse predictions."""
    input_column, editor = _create_query_input(
        controller, "Readings to convert", "inverse_query", "Type or paste readings of y, one to a line.", page
    )
    editor.setPlaceholderText("Type or paste readings, one to a line")
    results = QWidget()
    table = ResultTableWidget(controller, predictions.tabulate_inverse_predictions, results)
    summary = create_summary_label(controller, predictions.summarize_monotonicity, results)
    set_content_widget(results, create_box((table, 1), summary, spacing=3))
    hint = create_box(
        create_label("Give a value for every predictor but the one to find.", "muted", word_wrap=True), None
    )
    form = FormBuilder(ProjectBinding(controller), FormPanel())
    output_column = create_box(_create_fixed_predictor_row(form), (results, 1), (hint, 1), spacing=3)
    form.bind_visibility(_should_show_inverse_results, [results])
    form.bind_visibility(lambda project: not _should_show_inverse_results(project), [hint])
    return create_widget_row((input_column, 0), output_column)
