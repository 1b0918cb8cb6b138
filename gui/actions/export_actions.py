"""Export of tables, workbooks and reports, on a worker thread."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QLocale
from PySide6.QtWidgets import QApplication, QWidget

from engine import limits
from engine.data.source import iterate_sources
from engine.files import require_not_source_file
from engine.graph.node import Node
from engine.presentation.result_table import ResultTable
from gui.controller import Controller
from gui.dialogs.standard_dialogs import prompt_save_path
from gui.workers import TaskHandle
lazy from engine.export.report.builder import build_report
lazy from engine.export.report.contents import collect_workbook_tables
lazy from engine.export.report.workbook import save_workbook
lazy from engine.export.report.writer import save_report_in_subprocess
lazy from engine.export.spreadsheets import iterate_csv_chunks, save_csv


def get_exportable_figure[T](controller: Controller, figure_node: Node[T]) -> T | None:
    """Return the current result of `figure_node`. If there is none, say so in the status bar and return None."""
    if not (figure := controller.get_result(figure_node)):
        controller.status_message_posted.emit("This figure is out of date, so it cannot be exported yet.")
    return figure


def submit_export(controller: Controller, path: Path, write_file: Callable[[TaskHandle], object]) -> None:
    """Run `write_file`, which writes `path`, on the export executor. Refuse to overwrite one of the data files."""
    project = controller.project

    def check_and_write(task: TaskHandle) -> None:
        for source in iterate_sources(project):
            require_not_source_file(path, source.path)
        write_file(task)

    controller.export_executor.submit(
        "Exporting", check_and_write, lambda _: controller.status_message_posted.emit(f"Saved {path}.")
    )


def get_decimal_separator() -> str:
    """Return the decimal separator of the system locale, which spreadsheets expect in pasted text."""
    return "," if QLocale().decimalPoint() == "," else "."


def copy_text(controller: Controller, text: str, status_message: str) -> None:
    """Put `text` on the clipboard, and show `status_message` in the status bar."""
    QApplication.clipboard().setText(text)
    controller.status_message_posted.emit(status_message)


def copy_result_table(controller: Controller, table: ResultTable) -> None:
    """Put `table` on the clipboard as tab-separated text, at full precision."""

    def format_table(task: TaskHandle) -> str:
        cell_count = table.row_count * len(table.columns)
        limits.require_at_most(cell_count, limits.MAX_EXPORTED_CELLS, "cells to copy (save them as CSV)")
        chunks = []
        for fraction, chunk in iterate_csv_chunks(table, "\t", get_decimal_separator()):
            task.report_progress(fraction)
            chunks.append(chunk)
        return "".join(chunks)

    controller.export_executor.submit(
        "Copying", format_table, lambda text: copy_text(controller, text, "Copied the table.")
    )


def export_result_table(
    controller: Controller, parent: QWidget, file_stem: str, build_table: Callable[[TaskHandle], ResultTable]
) -> None:
    """Prompt for a CSV file, and save the table that `build_table` returns on the worker thread."""
    if path := prompt_save_path(parent, "Save as CSV", file_stem, ".csv"):
        submit_export(controller, path, lambda task: task.run_job(save_csv(build_table(task), path)))


def _suggest_file_stem(controller: Controller, label: str) -> str:
    """Return `label` prefixed with the data file's stem, so that exports of different data get different names."""
    source_path = controller.project.sources[0].path if controller.project.sources else None
    return f"{Path(source_path).stem}-{label}" if source_path else label


def export_report(controller: Controller, parent: QWidget, suffix: str) -> None:
    """Prompt for a file, and save the report in the format of `suffix`: ".html" or ".pdf"."""
    create_evaluator = controller.create_evaluator_factory()

    def write_report(path: Path, task: TaskHandle) -> None:
        report = build_report(create_evaluator(task))
        task.report_progress(status_text="Printing the report")
        task.run_job(save_report_in_subprocess(report, path))

    if path := prompt_save_path(parent, "Save the report", _suggest_file_stem(controller, "report"), suffix):
        submit_export(controller, path, partial(write_report, path))


def export_workbook(controller: Controller, parent: QWidget) -> None:
    """Prompt for a file, and save all result tables as an Excel workbook."""
    create_evaluator = controller.create_evaluator_factory()
    if path := prompt_save_path(parent, "Save every table", _suggest_file_stem(controller, "results"), ".xlsx"):
        submit_export(
            controller,
            path,
            lambda task: task.run_job(save_workbook(collect_workbook_tables(create_evaluator(task)), path)),
        )
