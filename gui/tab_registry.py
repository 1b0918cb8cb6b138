"""The main tabs: their order, their modules and the conditions under which they are visible."""

from dataclasses import dataclass
from functools import partial
from importlib import import_module

from PySide6.QtWidgets import QStackedWidget, QTabWidget, QWidget

from engine import pipeline
from engine.graph.node import Node, make_lazy_node
from gui.controller import PRIORITY_HIGH, PRIORITY_MEDIUM, Controller
from gui.views.tab_layout import LazyPage


@dataclass(frozen=True)
class TabSpec:
    """Declares one main tab, whose content is built by `create_tab` in `gui.tabs.<package_name>.<module_name>`."""

    title: str
    package_name: str
    """Also the name by which an example refers to the tab."""
    visibility_node: Node[bool] | None = None
    """The tab is visible only while this node is true. None means always."""
    all_groups_factory_name: str = ""
    """The function in `gui.tabs.groups.all_groups_tabs` that builds the content for the view of all groups, if any."""
    module_name: str = "tab"


TAB_SPECS = (
    TabSpec("Data", "data"),
    TabSpec("Degree sweep", "model_selection", pipeline.is_single_group_view),
    TabSpec("Bias–variance", "bias_variance", pipeline.is_single_group_view),
    TabSpec("Final model", "inference", all_groups_factory_name="create_inference_tab"),
    TabSpec("Samples", "calibration", pipeline.should_show_samples_tab, "create_calibration_tab"),
    TabSpec("Compare", "groups", pipeline.is_multi_group_view, module_name="comparison_tab"),
    TabSpec("Drift", "groups", make_lazy_node(lambda: pipeline.has_timeline_view), module_name="drift_tab"),
    TabSpec("Figure", "figures"),
)


def get_tab_index(package_name: str) -> int:
    """Return the index of the first tab from the package `package_name`."""
    return [spec.package_name for spec in TAB_SPECS].index(package_name)


def _create_lazy_page(controller: Controller, module_name: str, factory_name: str = "create_tab") -> LazyPage:
    """Return a page that imports `gui.tabs.<module_name>` only when it is first shown, which keeps startup fast."""
    return LazyPage(lambda page: getattr(import_module(f"gui.tabs.{module_name}"), factory_name)(controller, page))


def _create_tab_content(controller: Controller, spec: TabSpec, tab_widget: QTabWidget) -> QWidget:
    """Return the page for `spec`, or a stack that switches between it and its variant for all groups."""
    page = _create_lazy_page(controller, f"{spec.package_name}.{spec.module_name}")
    if not spec.all_groups_factory_name:
        return page
    stack = QStackedWidget()
    stack.addWidget(page)
    stack.addWidget(_create_lazy_page(controller, "groups.all_groups_tabs", spec.all_groups_factory_name))
    controller.subscribe(pipeline.is_all_groups_view, stack.setCurrentIndex, tab_widget)
    return stack


def create_main_tabs(controller: Controller) -> QTabWidget:
    """Return a tab widget with a tab for each of `TAB_SPECS`."""
    tab_widget = QTabWidget()
    tab_widget.tabBar().setObjectName("main_tabs")
    tab_widget.tabBar().setAccessibleName("Steps")

    def set_tab_visible(index: int, is_visible: bool) -> None:
        if not is_visible and index == tab_widget.currentIndex():
            # The inference tab exists both for a single group and for all groups.
            tab_widget.setCurrentIndex(get_tab_index("inference"))
        tab_widget.setTabVisible(index, is_visible)

    for spec in TAB_SPECS:
        index = tab_widget.addTab(_create_tab_content(controller, spec, tab_widget), spec.title)
        if spec.visibility_node:
            is_initially_visible = spec.visibility_node is pipeline.is_single_group_view
            tab_widget.setTabVisible(index, is_initially_visible)
            priority = PRIORITY_HIGH if is_initially_visible else PRIORITY_MEDIUM
            controller.subscribe(spec.visibility_node, partial(set_tab_visible, index), tab_widget, priority)
    # Otherwise the focus could move to the button that opens the test set.
    tab_widget.currentChanged.connect(lambda _: tab_widget.tabBar().setFocus())
    return tab_widget
