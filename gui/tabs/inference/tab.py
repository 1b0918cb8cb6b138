"""The Final model tab: the fit with its intervals, its equation, diagnostics and predictions."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtWidgets import QTabWidget, QTextBrowser, QWidget

from engine import pipeline
from engine.export.code.formatter import get_equation_formatter
from engine.presentation.file_names import PlotNode
from engine.presentation.inference import plots, predictions, summaries, tables
from gui.bindings import ProjectBinding, observe_value
from gui.controller import PRIORITY_MEDIUM, Controller
from gui.controls.result_widgets import TableNode, create_exclusion_plot
from gui.tabs.inference.prediction_pages import create_inverse_prediction_page, create_prediction_page
from gui.tabs.inference.sidebar import create_sidebar
from gui.views.advice_bar import create_advice_bar
from gui.views.plot_row import PlotRow
from gui.views.result_table import ResultTableWidget
from gui.views.tab_layout import (
    LazyPage,
    create_detail_tabs,
    create_summary_label,
    create_tab_layout,
    create_vertical_splitter,
    create_widget_row,
)
from gui.widgets.factories import set_tooltip
from gui.widgets.stale_overlay import StaleOverlay

RESIDUAL_PLOT_NODES = (
    plots.plot_residuals_vs_predictor,
    plots.plot_residuals_vs_fitted,
    plots.plot_residuals_vs_order,
    predictions.plot_x_residuals,
)


class EquationView(QTextBrowser):
    """Displays the fitted equation. Its height follows the text, up to three lines."""

    def __init__(self, controller: Controller, page: QWidget) -> None:
        super().__init__()
        self.setObjectName("equation")
        set_tooltip(self, "Equation", "The fitted curve, with enough digits to reproduce it.")
        self.document().setDocumentMargin(7)
        self.document().documentLayout().documentSizeChanged.connect(self._update_height)
        StaleOverlay(self, controller, get_equation_formatter)
        controller.subscribe(get_equation_formatter, lambda formatter: self.setHtml(formatter.html), page)

    def _update_height(self) -> None:
        max_height = 4.4 * self.fontMetrics().height()
        self.setFixedHeight(int(min(self.document().size().height(), max_height)) + 2)


def _create_result_row(
    controller: Controller, plot_nodes: Sequence[PlotNode], table_nodes: Sequence[TableNode], page: LazyPage
) -> QWidget:
    """Return plots and then tables, side by side."""
    return create_widget_row(
        *(create_exclusion_plot(controller, node, page) for node in plot_nodes),
        *(ResultTableWidget(controller, node, page, PRIORITY_MEDIUM) for node in table_nodes),
    )


def _create_residuals_page(controller: Controller, page: LazyPage) -> QWidget:
    return PlotRow([create_exclusion_plot(controller, node, page) for node in RESIDUAL_PLOT_NODES])


def _create_detail_tabs(controller: Controller, page: LazyPage) -> QTabWidget:
    page_factories: dict[str, Callable[[LazyPage], QWidget]] = {
        "Parameters": partial(_create_result_row, controller, [], [tables.tabulate_coefficients]),
        "Covariance": partial(_create_result_row, controller, [], [tables.tabulate_covariance]),
        "Residuals": partial(_create_residuals_page, controller),
        "Outliers": partial(_create_result_row, controller, [plots.plot_normal_qq], [tables.tabulate_influential_rows]),
        "Standards": partial(
            _create_result_row,
            controller,
            [predictions.plot_back_calculated_standards],
            [predictions.tabulate_back_calculated_standards],
        ),
        "y from x": partial(create_prediction_page, controller),
        "x from y": partial(create_inverse_prediction_page, controller),
    }
    tabs = create_detail_tabs(page_factories)
    for title, visibility_node in (
        ("Parameters", tables.has_parameters),
        ("Covariance", tables.has_parameters),
        ("Standards", pipeline.is_calibration),
    ):
        controller.subscribe(visibility_node, partial(tabs.setTabVisible, list(page_factories).index(title)), page)

    def select_parameters_tab(_: object) -> None:
        if tabs.isTabVisible(0):
            tabs.setCurrentIndex(0)

    # The first tab is selected when it becomes available again, as after a spline, and when a project is loaded.
    controller.subscribe(tables.has_parameters, select_parameters_tab, page)
    observe_value(ProjectBinding(controller), lambda _: controller.generation, select_parameters_tab)
    return tabs


def create_tab(controller: Controller, page: LazyPage) -> QWidget:
    """Return the content of the Final model tab for one group."""
    detail_tabs = _create_detail_tabs(controller, page)
    plot_row = _create_result_row(controller, [plots.plot_final_model, plots.plot_predicted_vs_observed], [], page)
    headline = create_summary_label(controller, summaries.summarize_fit_headline, page, "headline")
    notes = create_summary_label(controller, summaries.summarize_fit_notes, page, priority=PRIORITY_MEDIUM)
    return create_tab_layout(
        controller,
        create_sidebar(controller, page),
        headline,
        create_advice_bar(controller, page),
        notes,
        EquationView(controller, page),
        (create_vertical_splitter(plot_row, detail_tabs, top_percent=60), 1),
    )
