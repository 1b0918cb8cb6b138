"""The Bias–variance tab: six pages on the trade-off, and the controls that apply to each."""

from functools import partial

from PySide6.QtWidgets import QStackedWidget, QWidget

from engine.settings.project import Project
from engine.settings.view import BiasVariancePage as Page
from gui.bindings import ProjectBinding, ViewBinding, observe_value
from gui.controller import Controller
from gui.controls.model_selection_controls import add_log_scale_check_box, add_predictor_selector
from gui.tabs.bias_variance.model_controls import add_complexity_slider, add_family_selector
from gui.tabs.bias_variance.pages import PAGE_FACTORIES
from gui.views.plot_widget import PlotWidget
from gui.views.tab_layout import LazyPage, create_tab_layout
from gui.widgets.converters import FLOAT_CONVERTER, INTEGER_CONVERTER
from gui.widgets.factories import create_box, create_button
from gui.widgets.form_panel import FormPanel
from gui.widgets.forms import FormBuilder
from gui.widgets.inputs import create_radio_buttons

PAGE_TOOLTIPS = frozendict(
    {
        Page.DEGREE: "How noise, bias and variance add up as the curve gets more flexible.",
        Page.POSITION: "Where along x a curve is biased, and where it is unsteady.",
        Page.SAMPLE_SIZE: "Would more data help, and how much is needed?",
        Page.FAMILY: "A wrong shape's bias beside a flexible curve's variance.",
        Page.ESTIMATORS: "The same trade-off in its simplest form: estimating a mean.",
        Page.SELECTION_BIAS: "How much the winning validation score flatters the winner.",
    }
)
SINGLE_FAMILY_PAGES = (Page.DEGREE, Page.POSITION, Page.SAMPLE_SIZE)
REPEATED_FIT_PAGES = (Page.DEGREE, Page.POSITION, Page.FAMILY)
"""The pages that plot the fits to repeated training sets."""
SLIDER_SAMPLE_SIZES = sorted({round(24 * 1.06**exponent) for exponent in range(-30, 92)})
"""A geometric sequence that includes 24, the default training size."""
MAX_PINNED_CHART_COUNT = 12


def _add_page_selector(controller: Controller, panel: FormPanel) -> None:
    buttons = create_radio_buttons(
        panel,
        [(page, page.value, tooltip) for page, tooltip in PAGE_TOOLTIPS.items()],
        lambda page: controller.update_view(bias_variance_page=page),
    )
    panel.add_rows(*buttons.values())

    def set_selection_bias_enabled(is_simulation: bool) -> None:
        buttons[Page.SELECTION_BIAS].setEnabled(is_simulation)
        if not is_simulation and controller.view.bias_variance_page is Page.SELECTION_BIAS:
            controller.update_view(bias_variance_page=Page.DEGREE)

    observe_value(
        ViewBinding(controller), lambda view: view.bias_variance_page, lambda page: buttons[page].setChecked(True)
    )
    observe_value(ProjectBinding(controller), lambda project: not project.table, set_selection_bias_enabled)


def _add_sample_size_controls(form: FormBuilder[Project], label: str, path: str, tooltip: str) -> None:
    """Add a line edit and a slider for the same row count."""
    form.add_line_edit(label, path, tooltip, INTEGER_CONVERTER)
    form.add_row(form.create_slider(label, path, tooltip, SLIDER_SAMPLE_SIZES))


def _add_population_controls(form: FormBuilder[Project]) -> None:
    form.add_line_edit(
        "True mean μ", "population.mean", "The constant 5 wins only if this happens to be near 5.", FLOAT_CONVERTER
    )
    form.add_line_edit("Spread σ", "population.sigma", "The standard deviation of one observation.", FLOAT_CONVERTER)
    _add_sample_size_controls(form, "Sample size n", "population.sample_size", "How many observations there are.")


def _add_selection_bias_controls(form: FormBuilder[Project]) -> None:
    form.add_line_edit(
        "Validation rows",
        "resampling.selection_bias_row_count",
        "In each simulated study. Fewer rows leave more to luck.",
        INTEGER_CONVERTER,
    )
    form.add_line_edit(
        "Studies", "resampling.selection_repetition_count", "How many whole studies are simulated.", INTEGER_CONVERTER
    )


def _add_pin_buttons(controller: Controller, panel: FormPanel, page_stack: QStackedWidget) -> None:
    def pin_visible_charts() -> None:
        charts = [plot.chart for plot in page_stack.findChildren(PlotWidget) if plot.chart and plot.isVisible()]
        controller.update_view(pinned_charts=(*controller.view.pinned_charts, *charts)[-MAX_PINNED_CHART_COUNT:])

    pin_button = create_button(
        "Pin the curves", "Keep the present curves on screen, to compare with after a change.", pin_visible_charts
    )
    unpin_button = create_button("Unpin", "Remove the pinned curves.", lambda: controller.update_view(pinned_charts=()))
    panel.add_row(create_box((pin_button, 1), unpin_button, is_horizontal=True))
    observe_value(ViewBinding(controller), lambda view: bool(view.pinned_charts), unpin_button.setEnabled)


def _create_sidebar(controller: Controller, page_stack: QStackedWidget) -> FormPanel:
    sidebar = FormPanel()

    def add_section(*pages: Page, needs_simulation: bool = False) -> FormBuilder[Project]:
        """Add a section that is visible only on `pages`, and with `needs_simulation` only for a simulation."""
        section = FormBuilder(ProjectBinding(controller), sidebar).add_conditional_section(
            lambda _: controller.view.bias_variance_page in pages
        )
        return section.add_conditional_section(lambda project: not project.table) if needs_simulation else section

    sidebar.add_heading("View")
    _add_page_selector(controller, sidebar)
    sidebar.add_heading("Settings")
    add_family_selector(controller, add_section(*SINGLE_FAMILY_PAGES, Page.FAMILY).panel)
    add_complexity_slider(controller, add_section(*SINGLE_FAMILY_PAGES).panel)
    add_predictor_selector(controller, add_section(*REPEATED_FIT_PAGES).panel)
    _add_sample_size_controls(
        add_section(*SINGLE_FAMILY_PAGES, Page.FAMILY, Page.SELECTION_BIAS, needs_simulation=True),
        "Training size",
        "simulation.training_row_count",
        "More training rows lower the variance, and leave the bias.",
    )
    _add_population_controls(add_section(Page.ESTIMATORS))
    _add_pin_buttons(controller, add_section(*SINGLE_FAMILY_PAGES, Page.ESTIMATORS).panel, page_stack)
    add_section(*REPEATED_FIT_PAGES, needs_simulation=True).add_line_edit(
        "Repetitions",
        "resampling.repetition_count",
        "How many training sets are fitted. More give a smaller Monte Carlo error.",
        INTEGER_CONVERTER,
    )
    add_section(*SINGLE_FAMILY_PAGES, Page.FAMILY, needs_simulation=True).add_check_box(
        "Redraw the inputs too",
        "resampling.resample_inputs",
        "Each repetition gets new random inputs as well as new noise. No exact values exist then.",
    )
    view_form = FormBuilder(ViewBinding(controller), add_section(Page.DEGREE).panel)
    view_form.add_check_box(
        "Stack the parts", "is_stacked", "Shows noise, bias² and variance as areas that add up to the error."
    )
    add_log_scale_check_box(view_form)
    _add_selection_bias_controls(add_section(Page.SELECTION_BIAS, needs_simulation=True))
    return sidebar


def create_tab(controller: Controller, page: LazyPage) -> QWidget:
    """Return the content of the Bias–variance tab."""
    page_stack = QStackedWidget()
    page_indices = {
        key: page_stack.addWidget(LazyPage(partial(create_page, controller)))
        for key, create_page in PAGE_FACTORIES.items()
    }
    observe_value(
        ViewBinding(controller), lambda view: page_indices[view.bias_variance_page], page_stack.setCurrentIndex
    )
    return create_tab_layout(controller, _create_sidebar(controller, page_stack), (page_stack, 1))
