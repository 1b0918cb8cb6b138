"""The Drift tab: the control chart of a parameter or a QC level across runs."""

from PySide6.QtWidgets import QWidget

from engine import pipeline
from engine.presentation.groups import plots, summaries, tables
from gui.bindings import LatestResult, ResultAwareBinding, ViewBinding
from gui.controller import Controller
from gui.controls.model_controls import add_model_family_controls
from gui.views.plot_widget import PlotWidget
from gui.views.result_table import ResultTableWidget
from gui.views.tab_layout import LazyPage, create_summary_label, create_tab_layout, create_vertical_splitter
from gui.widgets.form_panel import FormPanel
from gui.widgets.forms import FormBuilder
from gui.widgets.options import build_name_options


def create_tab(controller: Controller, page: LazyPage) -> QWidget:
    """Return the content of the Drift tab."""
    control_charts = LatestResult(controller, pipeline.get_control_charts, [], page)
    sidebar = FormPanel()
    sidebar.add_heading("Control chart")
    FormBuilder(ResultAwareBinding(ViewBinding(controller), control_charts), sidebar).add_combo_box(
        "Follow",
        "control_chart_quantity",
        "A parameter of the curve, or the mean accuracy of the QCs at one level.",
        lambda _: build_name_options([chart.quantity_name for chart in control_charts.value], "Whatever drifts most"),
        if_unlisted="select-first",
    )
    sidebar.add_heading("For all runs")
    add_model_family_controls(controller, sidebar, page)
    table = ResultTableWidget(controller, tables.tabulate_drift, page)
    table.table_view.clicked.connect(
        lambda index: controller.update_view(control_chart_quantity=table.table_model.get_cell_text(index.row(), 0))
    )
    return create_tab_layout(
        controller,
        sidebar,
        create_summary_label(controller, summaries.summarize_drift, page, "headline"),
        create_summary_label(controller, summaries.summarize_drift_notes, page),
        (create_vertical_splitter(PlotWidget(controller, plots.plot_control_chart, page), table, top_percent=64), 1),
    )
