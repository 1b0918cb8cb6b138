"""Export of figures to files and to the clipboard, on a worker thread."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import get_args

from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication, QWidget

from engine.export.figures.encoder import render_figure
from engine.export.figures.renderer import iterate_figure_files, save_figure
from engine.plotting.chart import Chart
from engine.plotting.grid import ChartGrid
from engine.presentation.figures import catalog
from engine.presentation.file_names import get_file_stem
from engine.presentation.groups.plots import with_all_groups_variant
from engine.presentation.model_selection import plots
from engine.settings.appearance import FigureFormat, FigureOptions, PlotStyle
from gui.actions.export_actions import submit_export
from gui.bindings import Binding
from gui.controller import Controller
from gui.dialogs.export_dialog import ExportDialog, load_figure_options
from gui.dialogs.standard_dialogs import confirm_overwrite, prompt_directory, prompt_save_path
from gui.workers import TaskHandle

MAX_CLIPBOARD_DPI = 300


def export_figure(
    controller: Controller, parent: QWidget, file_stem: str, figure: Chart | ChartGrid, options: FigureOptions
) -> bool:
    """Prompt for a file, and save `figure` in the format of its suffix. Return False if the user cancels."""
    format_by_suffix: dict[str, FigureFormat] = {
        f".{file_format}": file_format for file_format in (options.file_format, *get_args(FigureFormat))
    }
    if path := prompt_save_path(parent, "Export the figure", file_stem, *format_by_suffix):
        file_format = format_by_suffix[path.suffix.lower()]
        submit_export(controller, path, lambda _: save_figure(figure, path, replace(options, file_format=file_format)))
    return bool(path)


def open_export_dialog(
    controller: Controller,
    style_binding: Binding[PlotStyle],
    parent: QWidget,
    file_stem: str,
    chart: Chart,
    zoomed_chart: Chart | None,
) -> None:
    """Open the export dialog for one plot.

    Args:
        controller: Runs the export.
        style_binding: Receives the titles that are typed in the dialog.
        parent: A widget in the window that the dialog belongs to.
        file_stem: The suggested file name, without a suffix.
        chart: The chart with its default axis limits.
        zoomed_chart: The chart with the limits that are on screen, if the user has zoomed or panned.
    """
    dialog: ExportDialog = ExportDialog(
        parent,
        chart,
        lambda edited_chart, options: export_figure(controller, dialog, file_stem, edited_chart, options),
        zoomed_chart,
        style_binding,
        lambda edited_chart: copy_figure(controller, edited_chart),
    )
    dialog.open()


def open_export_all_dialog(controller: Controller, parent: QWidget, sample_chart: Chart) -> None:
    """Open the export dialog for all figures, with `sample_chart` as the preview."""
    dialog: ExportDialog = ExportDialog(
        parent, sample_chart, lambda _, options: _export_all_figures(controller, dialog, options)
    )
    dialog.open()


def _export_all_figures(controller: Controller, parent: QWidget, options: FigureOptions) -> bool:
    """Prompt for a directory, and save every plot and figure layout there. Return False if the user cancels."""
    if not (directory := prompt_directory(parent, "Export all figures to a folder")):
        return False
    file_stems = [
        *map(get_file_stem, catalog.ALL_PLOTS),
        *(layout.file_stem for layout in controller.project.appearance.figure_layouts),
    ]
    existing_count = sum((directory / f"{stem}.{options.file_format}").exists() for stem in file_stems)
    if existing_count and not confirm_overwrite(parent, f"{existing_count} of the figures exist there. Replace them?"):
        return False
    create_evaluator = controller.create_evaluator_factory()

    def save_figures(task: TaskHandle) -> list[Path]:
        evaluator = create_evaluator(task)
        # Figures that fail are skipped below, so raise here if the data cannot be plotted at all.
        evaluator.get(with_all_groups_variant(plots.plot_data))
        paths = []
        for figure_file in iterate_figure_files(
            evaluator, catalog.ALL_PLOTS, options, partial(replace, file_format=options.file_format)
        ):
            paths.append(figure_file.save(directory))
            task.report_progress()
        return paths

    controller.export_executor.submit(
        "Exporting",
        save_figures,
        lambda paths: controller.status_message_posted.emit(f"Saved {len(paths)} figures in {directory}."),
    )
    return True


def copy_figure(controller: Controller, figure: Chart | ChartGrid, options: FigureOptions | None = None) -> None:
    """Put `figure` on the clipboard as an image. `options` defaults to the export dialog's stored options."""
    options = options or load_figure_options()

    def render_image(_task: TaskHandle) -> QImage:
        png_options = replace(options, file_format="png", dpi=min(options.dpi, MAX_CLIPBOARD_DPI))
        return QImage.fromData(render_figure(figure, png_options))

    def copy_image(image: QImage) -> None:
        QApplication.clipboard().setImage(image)
        controller.status_message_posted.emit("Copied the figure.")

    controller.export_executor.submit("Copying", render_image, copy_image)
