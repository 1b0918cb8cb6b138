"""Composing figures of several panels on the Figure tab."""

import shutil

import pytest
from PIL import Image
from pypdf import PdfReader

from engine.plotting.chart import Points
from gui.views.figure_preview import FigurePreviewWidget
from tests.support.paths import LAB_DIRECTORY

MM_PER_INCH = 25.4
CONDITION_NAMES = ("Control", "Drug A", "Drug B")
JOURNAL_FIGURE_STEPS = (
    ("load_file", "conditions.csv"),
    ("click_button", "More predictors"),
    ("check_item", "Also use", "Condition"),
    ("select_tabs", "Figure"),
    ("select_option", "Replicates", "Mean ± SD"),
    ("click_button", "Add panel"),
)
"""Each step is the name of a `GuiDriver` method, followed by its arguments."""

CLICK_COUNTS = frozendict(load_file=3, select_option=2, check_item=1, select_tabs=1, click_button=1)
"""The mouse clicks that each method stands for. Loading a file takes the button, the file's name and Open."""


def find_preview_widget(driver):
    return driver.find_visible_widgets(FigurePreviewWidget)[0]


def get_preview(driver):
    return find_preview_widget(driver).rendered_preview


def compose_journal_figure(driver):
    """Compose a figure of three conditions, with one panel for the fit and one for the residuals."""
    shutil.copy(LAB_DIRECTORY / "conditions.csv", driver.directory)
    for method_name, *arguments in JOURNAL_FIGURE_STEPS:
        getattr(driver, method_name)(*arguments)


def export_figure(driver, path):
    driver.file_dialog_result = path
    driver.click_button("Export")


def test_journal_figure_takes_fewer_than_15_clicks():
    export_click_count = 2
    assert sum(CLICK_COUNTS[method_name] for method_name, *_ in JOURNAL_FIGURE_STEPS) + export_click_count < 15


def test_journal_figure_shows_replicate_means_on_log_axis(driver):
    compose_journal_figure(driver)
    fit_chart, residual_chart = (cell.chart for cell in get_preview(driver).grid.cells)
    mean_layers = [layer for layer in fit_chart.layers if isinstance(layer, Points) and layer.error_bars]
    assert [(layer.role.name, len(layer.x)) for layer in mean_layers] == [(name, 7) for name in CONDITION_NAMES]
    assert mean_layers[0].y[0] == pytest.approx((14.21 + 8.18 + 12.01) / 3)
    assert fit_chart.x_axis.is_log, "a model that is fitted in log x must default to a log axis"
    assert residual_chart.x_axis == fit_chart.x_axis


def test_journal_figure_is_exported_at_single_column_width(driver, tmp_path):
    compose_journal_figure(driver)
    export_figure(driver, tmp_path / "figure.pdf")
    (page,) = PdfReader(tmp_path / "figure.pdf").pages
    assert page.mediabox.width * MM_PER_INCH / 72 == pytest.approx(89)
    for label in (*CONDITION_NAMES, "Dose (µM)", "Mean ± SD"):
        assert page.extract_text().count(label) == 1

    export_figure(driver, tmp_path / "figure.tiff")
    with Image.open(tmp_path / "figure.tiff") as image:
        assert (image.mode, image.width) == ("RGB", round(89 / MM_PER_INCH * 600))


def test_panel_is_faceted_by_category(driver):
    compose_journal_figure(driver)
    driver.select_option("Plot", "Final model")
    driver.click_button("One panel for each")
    cells = get_preview(driver).grid.cells
    assert [cell.panel_label for cell in cells] == ["a", "b", "c", "d"]
    assert [cell.title for cell in cells] == ["", *CONDITION_NAMES]

    driver.select_option("Plot", "Residuals by x")
    _, residuals, highlighted_residuals = get_preview(driver).grid.cells[1].chart.layers
    assert 0 < len(highlighted_residuals.y) == len(set(highlighted_residuals.y) & set(residuals.y))

    driver.click_button("Log x")
    assert not any(cell.chart.x_axis.is_log for cell in get_preview(driver).grid.cells)


def test_opening_figure_tab_does_not_modify_project(driver):
    driver.select_tabs("Figure")
    assert not driver.window.isWindowModified()


def test_new_figure_is_previewed_at_physical_size(driver):
    driver.select_tabs("Figure")
    driver.click_button("Residuals in a strip")
    driver.click_button("New figure")
    driver.select_option("Size", "Double column (183 mm)")
    driver.click_button("Add panel")
    driver.click_button("Up")
    preview = get_preview(driver)
    assert [panel.plot_key for panel in preview.layout.panels] == ["residuals_by_x", "final_model"]
    assert preview.grid.column_count == 2

    image_label = find_preview_widget(driver).image_label
    width_inches = image_label.pixmap().deviceIndependentSize().width() / image_label.screen().physicalDotsPerInch()
    assert width_inches * MM_PER_INCH == pytest.approx(183, abs=0.5)


def test_duplicate_figure_name_is_rejected(driver):
    driver.select_tabs("Figure")
    driver.click_button("Residuals in a strip")
    driver.click_button("New figure")
    driver.click_button("Name, size")
    driver.enter_text("Figure name", "figure 1")
    assert "Another figure has that name" in driver.notification_text


def test_figure_deletion_is_undoable(driver):
    driver.select_tabs("Figure")
    driver.click_button("Residuals in a strip")
    driver.click_button("New figure")
    driver.click_button("Name, size")
    driver.click_button("Delete")
    assert get_preview(driver).grid.cells[0].residual_chart

    driver.trigger_action("Undo")
    assert [layout.name for layout in driver.controller.project.appearance.figure_layouts] == ["Figure 1", "Figure 2"]


def test_panel_keeps_view_settings_until_updated(driver):
    driver.select_tabs("Degree sweep")
    driver.click_button("RMSE")
    driver.select_tabs("Figure")
    driver.select_option("Plot", "Error by degree")
    driver.select_tabs("Degree sweep")
    driver.click_button("R²")
    driver.select_tabs("Figure")
    assert get_preview(driver).grid.cells[0].chart.y_axis.title == "Root mean squared error"

    driver.click_button("Show it as its tab does")
    assert get_preview(driver).grid.cells[0].chart.y_axis.title == "R²"
