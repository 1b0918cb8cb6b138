"""The Degree sweep tab: the validation curve, above pages of details on the selection."""

from functools import partial

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QStackedWidget, QWidget

from engine import pipeline
from engine.plotting.hit_test import HitResult
from engine.presentation.inference import summaries as inference_summaries
from engine.presentation.model_selection import gallery_plots, plots, summaries, tables
from engine.presentation.noise import plots as noise_plots
from engine.presentation.noise.tables import tabulate_weighting_comparison
from engine.settings.view import SweepPage
from gui.bindings import LatestResult, ProjectBinding, ViewBinding, observe_value
from gui.controller import PRIORITY_LOW, PRIORITY_MEDIUM, Controller
from gui.controls.result_widgets import create_exclusion_plot
from gui.tabs.model_selection.model_comparison_page import create_comparison_plots, create_comparison_table
from gui.tabs.model_selection.sidebar import create_sidebar
from gui.views.advice_bar import create_advice_bar
from gui.views.plot_row import PlotRow
from gui.views.plot_widget import PlotWidget
from gui.views.result_table import ResultTableWidget
from gui.views.tab_layout import (
    LazyPage,
    create_detail_tabs,
    create_summary_label,
    create_tab_layout,
    create_vertical_splitter,
    create_widget_row,
)
from gui.widgets.converters import INTEGER_CONVERTER
from gui.widgets.factories import create_box
from gui.widgets.form_panel import FormPanel
from gui.widgets.forms import FormBuilder


def _get_picked_degree(hit: HitResult) -> int:
    return max(round(hit.x), 0)


def _create_fit_page(controller: Controller, page: LazyPage) -> QWidget:
    nodes = plots.plot_polynomial_predicted_vs_observed, plots.plot_polynomial_fit, plots.plot_polynomial_residuals
    return create_widget_row(*(create_exclusion_plot(controller, node, page) for node in nodes))


def _create_gallery_page(controller: Controller, page: LazyPage) -> QWidget:
    return PlotRow([PlotWidget(controller, node, page) for node in gallery_plots.PANEL_PLOTS])


def _create_criteria_page(controller: Controller, page: LazyPage) -> QWidget:
    table = ResultTableWidget(controller, tables.tabulate_sweep_criteria, page)
    table.table_view.clicked.connect(
        lambda index: controller.update_view(degree=int(table.table_model.get_cell_text(index.row(), 0)))
    )
    return table


def _create_stability_page(controller: Controller, page: LazyPage) -> QWidget:
    plot = PlotWidget(controller, plots.plot_degree_stability, page, PRIORITY_LOW)
    plot.point_picked.connect(lambda hit: controller.update_view(degree=_get_picked_degree(hit)))
    form = FormBuilder(ProjectBinding(controller), FormPanel())
    for node in (summaries.summarize_degree_stability, summaries.summarize_family_stability):
        form.add_row(create_summary_label(controller, node, page, object_name="", priority=PRIORITY_LOW))
    form.add_line_edit(
        "Samples",
        "resampling.selection_repetition_count",
        "How often the choice is repeated. Large data gets fewer, to keep it quick.",
        INTEGER_CONVERTER,
    )
    return create_widget_row((plot, 2), create_box(form.panel, None))


def _create_noise_page(controller: Controller, page: LazyPage) -> QWidget:
    return create_widget_row(
        create_exclusion_plot(controller, noise_plots.plot_absolute_residuals, page, PRIORITY_MEDIUM),
        PlotWidget(controller, noise_plots.plot_autocorrelation, page, PRIORITY_MEDIUM),
    )


def _create_weightings_page(controller: Controller, page: LazyPage) -> QWidget:
    return ResultTableWidget(controller, tabulate_weighting_comparison, page, PRIORITY_LOW)


PAGE_FACTORIES = frozendict(
    {
        SweepPage.FIT: _create_fit_page,
        SweepPage.GALLERY: _create_gallery_page,
        SweepPage.MODEL_COMPARISON: create_comparison_table,
        SweepPage.TABLE: _create_criteria_page,
        SweepPage.STABILITY: _create_stability_page,
        SweepPage.NOISE: _create_noise_page,
        SweepPage.WEIGHTINGS: _create_weightings_page,
    }
)
PAGE_ORDER = tuple(PAGE_FACTORIES)
NOISE_PAGES = (SweepPage.NOISE, SweepPage.WEIGHTINGS)
"""The pages about the selected model's noise, which are offered only for loaded data."""


def _resolve_page(controller: Controller, is_polynomial_selected: bool) -> SweepPage:
    """Return the page that the user chose if it is available, and otherwise the one that shows the selected fit."""
    view = controller.view
    if view.sweep_page and (controller.project.table or view.sweep_page not in NOISE_PAGES):
        return view.sweep_page
    return SweepPage.FIT if is_polynomial_selected or view.degree is not None else SweepPage.MODEL_COMPARISON


def _create_results(controller: Controller, page: LazyPage) -> QWidget:
    """Return the main plot above the detail tabs.

    The main plot is the validation curve, unless the details concern another family. Then it is the model comparison.
    """
    validation_plot = PlotWidget(controller, plots.plot_validation_curve, page)
    main_stack = QStackedWidget()
    main_stack.addWidget(validation_page := create_box(validation_plot))
    main_stack.addWidget(comparison_page := LazyPage(partial(create_comparison_plots, controller)))
    detail_tabs = create_detail_tabs({title: partial(create, controller) for title, create in PAGE_FACTORIES.items()})
    selected_candidate = LatestResult(controller, pipeline.get_selected_candidate, None, page, PRIORITY_MEDIUM)

    def show_current_page(_: object = None) -> None:
        is_polynomial_selected = selected_candidate.value is None
        current_page = _resolve_page(controller, is_polynomial_selected)
        with QSignalBlocker(detail_tabs):
            for noise_page in NOISE_PAGES:
                detail_tabs.setTabVisible(PAGE_ORDER.index(noise_page), bool(controller.project.table))
            detail_tabs.setCurrentIndex(PAGE_ORDER.index(current_page))
        is_other_noise_model = current_page in NOISE_PAGES and not is_polynomial_selected
        shows_comparison = current_page is SweepPage.MODEL_COMPARISON or is_other_noise_model
        main_stack.setCurrentWidget(comparison_page if shows_comparison else validation_page)

    validation_plot.point_picked.connect(
        lambda hit: controller.update_view(degree=_get_picked_degree(hit), sweep_page=SweepPage.FIT)
    )
    detail_tabs.currentChanged.connect(lambda index: controller.update_view(sweep_page=PAGE_ORDER[index]))
    selected_candidate.changed.connect(show_current_page)
    observe_value(
        ViewBinding(controller),
        lambda view: (view.sweep_page, view.degree is None, bool(controller.project.table)),
        show_current_page,
    )
    return create_vertical_splitter(main_stack, detail_tabs)


def create_tab(controller: Controller, page: LazyPage) -> QWidget:
    """Return the content of the Degree sweep tab."""
    create_summary = partial(create_summary_label, controller, page=page, priority=PRIORITY_MEDIUM)
    headline = create_summary(inference_summaries.summarize_selection_headline, object_name="headline")
    test_score = create_summary(summaries.summarize_test_score, object_name="title")
    notes = create_summary(summaries.summarize_noise_notes)
    results = headline, create_advice_bar(controller, page), test_score, notes, (_create_results(controller, page), 1)
    return create_tab_layout(controller, create_sidebar(controller, page), *results)
