"""The pages of the Bias–variance tab, each with a headline, a note, a main plot and supporting results."""

from functools import partial

from PySide6.QtWidgets import QWidget

from engine.graph.node import Node
from engine.presentation.bias_variance import family_plots, plots, sample_size_plots, summaries, tables, tutorial_plots
from engine.presentation.file_names import PlotNode
from engine.settings.view import BiasVariancePage
from gui.controller import PRIORITY_LOW, Controller
from gui.tabs.bias_variance.model_controls import view_picked_complexity
from gui.views.plot_widget import PlotWidget
from gui.views.result_table import ResultTableWidget
from gui.views.tab_layout import LazyPage, create_summary_label, create_vertical_splitter, create_widget_row
from gui.widgets.factories import create_box, create_label


def _create_plot(controller: Controller, plot_node: PlotNode, page: LazyPage) -> PlotWidget:
    """Return a plot without its caveat, which the page's note states once for all plots."""
    return PlotWidget(controller, plot_node, page, PRIORITY_LOW, show_caveat=False)


def _lay_out_page(
    controller: Controller, page: LazyPage, headline_node: Node[str], note: Node[str] | str, *results: QWidget
) -> QWidget:
    """Return a headline and a computed or constant `note`, above the first of `results` and a row of the others."""
    note_label = (
        create_label(note, "muted", word_wrap=True)
        if isinstance(note, str)
        else create_summary_label(controller, note, page, priority=PRIORITY_LOW)
    )
    headline = create_summary_label(controller, headline_node, page, "headline", PRIORITY_LOW)
    splitter = create_vertical_splitter(results[0], create_widget_row(*results[1:]), top_percent=58)
    return create_box(headline, note_label, (splitter, 1), spacing=4)


def _create_degree_page(controller: Controller, page: LazyPage) -> QWidget:
    decomposition_plot = _create_plot(controller, plots.plot_bias_variance, page)
    decomposition_plot.point_picked.connect(partial(view_picked_complexity, controller))
    return _lay_out_page(
        controller,
        page,
        summaries.summarize_bias_variance,
        summaries.summarize_bias_variance_notes,
        decomposition_plot,
        _create_plot(controller, plots.plot_repeated_fits, page),
        ResultTableWidget(controller, tables.tabulate_bias_variance, page, PRIORITY_LOW),
    )


def _create_position_page(controller: Controller, page: LazyPage) -> QWidget:
    cursor_plots = [
        _create_plot(controller, node, page) for node in (plots.plot_repeated_fits, plots.plot_pointwise_bias_variance)
    ]
    for plot in cursor_plots:
        plot.point_picked.connect(lambda hit: controller.update_view(cursor_position=hit.x))
    return _lay_out_page(
        controller,
        page,
        summaries.summarize_pointwise_bias_variance,
        summaries.summarize_pointwise_notes,
        *cursor_plots,
        _create_plot(controller, plots.plot_prediction_histogram, page),
    )


def _create_sample_size_page(controller: Controller, page: LazyPage) -> QWidget:
    return _lay_out_page(
        controller,
        page,
        summaries.summarize_sample_size_effect,
        summaries.summarize_sample_size_notes,
        _create_plot(controller, sample_size_plots.plot_bias_variance_by_sample_size, page),
        _create_plot(controller, sample_size_plots.plot_error_heatmap, page),
        _create_plot(controller, sample_size_plots.plot_learning_curve, page),
    )


def _create_family_page(controller: Controller, page: LazyPage) -> QWidget:
    def view_family(rank_index: int) -> None:
        decompositions = controller.get_result(family_plots.get_ranked_family_decompositions) or []
        if 0 <= rank_index < len(decompositions):
            family_id = decompositions[rank_index].candidate.family.id
            controller.update_view(candidate_key=family_id, complexity_index=None, degree=None)

    bar_plot = _create_plot(controller, family_plots.plot_bias_variance_by_family, page)
    bar_plot.point_picked.connect(lambda hit: view_family(round(hit.x)))
    fits_plot = _create_plot(controller, plots.plot_repeated_fits, page)
    table = ResultTableWidget(controller, family_plots.tabulate_bias_variance_by_family, page, PRIORITY_LOW)
    table.table_view.selectionModel().currentRowChanged.connect(lambda index, _: view_family(index.row()))
    # `get_result` returns only the results of nodes that have a subscriber.
    controller.subscribe(family_plots.get_ranked_family_decompositions, lambda _: None, page, PRIORITY_LOW)
    return _lay_out_page(
        controller,
        page,
        family_plots.summarize_bias_variance_by_family,
        family_plots.summarize_family_notes,
        bar_plot,
        fits_plot,
        table,
    )


def _create_estimators_page(controller: Controller, page: LazyPage) -> QWidget:
    return _lay_out_page(
        controller,
        page,
        summaries.summarize_estimators,
        "Four ways to estimate a mean μ from n observations. This view does not use your data.",
        PlotWidget(controller, tutorial_plots.plot_estimator_distributions, page),
        PlotWidget(controller, tutorial_plots.plot_estimator_errors, page),
        ResultTableWidget(controller, tables.tabulate_estimators, page),
    )


def _create_selection_bias_page(controller: Controller, page: LazyPage) -> QWidget:
    return _lay_out_page(
        controller,
        page,
        summaries.summarize_selection_bias,
        "The degree that wins on the validation rows was partly lucky on them, which is why the test set is sealed. "
        "Fewer validation rows make the luck larger.",
        _create_plot(controller, tutorial_plots.plot_optimism_histogram, page),
        _create_plot(controller, tutorial_plots.plot_selection_bias, page),
    )


PAGE_FACTORIES = frozendict(
    {
        BiasVariancePage.DEGREE: _create_degree_page,
        BiasVariancePage.POSITION: _create_position_page,
        BiasVariancePage.SAMPLE_SIZE: _create_sample_size_page,
        BiasVariancePage.FAMILY: _create_family_page,
        BiasVariancePage.ESTIMATORS: _create_estimators_page,
        BiasVariancePage.SELECTION_BIAS: _create_selection_bias_page,
    }
)
