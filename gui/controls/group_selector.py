"""The row above the tabs that selects the group in view."""

from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QToolButton, QWidget

from engine.presentation.groups.data_summaries import GroupOptions, get_group_options
from gui.bindings import Accessor, LatestResult, ResultAwareBinding, ViewBinding
from gui.controller import Controller
from gui.widgets.factories import ElidedLabel, create_box, create_link_button, set_content_widget
from gui.widgets.form_panel import FormPanel
from gui.widgets.forms import FormBuilder
from gui.widgets.options import build_name_options


class GroupSelector(QWidget):
    """Selects one group or all groups. It is hidden while the table has no groups."""

    def __init__(self, controller: Controller, window: QWidget) -> None:
        super().__init__()
        self._controller = controller
        self._group_options = LatestResult(controller, get_group_options, GroupOptions(), window)
        self._note_label = ElidedLabel("muted")
        form = FormBuilder(ResultAwareBinding(ViewBinding(controller), self._group_options), FormPanel())
        form.panel.setFixedWidth(24 * self.fontMetrics().height())
        form.add_combo_box(
            "Show",
            Accessor(
                lambda view: view.group, lambda view, group: replace(view, group=group, degree=None, candidate_key=None)
            ),
            "All groups together, or one of them. Pick one to see its degree sweep, and its bias and variance.",
            lambda _: build_name_options(self._group_options.value.group_names, none_text="All groups"),
        )
        buttons = (
            self._create_arrow_button("◂", "Previous group", "The group before this one", "Ctrl+PgUp", offset=-1),
            self._create_arrow_button("▸", "Next group", "The next group", "Ctrl+PgDown", offset=1),
        )
        row = create_box(form.panel, *buttons, (self._note_label, 1), is_horizontal=True, spacing=4)
        row.setContentsMargins(12, 6, 12, 0)
        set_content_widget(self, row)
        self.hide()
        self._group_options.changed.connect(self._handle_groups_changed)

    def _create_arrow_button(self, arrow: str, name: str, description: str, shortcut: str, offset: int) -> QToolButton:
        button = create_link_button(arrow, f"{description} ({shortcut}).", partial(self._cycle_group, offset))
        button.setAccessibleName(name)
        button.setShortcut(shortcut)
        return button

    def _handle_groups_changed(self) -> None:
        group_options = self._group_options.value
        self.setVisible(bool(group_options.group_names))
        self._note_label.setText(group_options.note)
        if self._controller.view.group not in group_options.group_names:
            self._controller.update_view(group=None)

    def _cycle_group(self, offset: int) -> None:
        """Move `offset` steps through the cyclic list of groups, which starts with the view of all groups."""
        groups = [None, *self._group_options.value.group_names]
        if self._controller.view.group in groups:
            index = (groups.index(self._controller.view.group) + offset) % len(groups)
            self._controller.update_view(group=groups[index], degree=None)
