"""The bar above a tab's results that shows notifications and errors."""

from functools import partial

from PySide6.QtWidgets import QFrame, QHBoxLayout, QWidget

from engine.data.table import AmbiguousInputError
from engine.errors import InputError
from gui.actions.file_actions import create_ambiguity_notification, reload_sources
from gui.controller import Controller, Notification
from gui.widgets.factories import create_button, create_label, create_link_button


class NotificationBar(QFrame):
    """Shows one message with a button for each of its actions, and is hidden while there is none.

    In order of precedence, that is the controller's notification, its first visible error, or its persistent
    notification. Only the first of these gets a Dismiss button.
    """

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self.setObjectName("notification")
        self.controller, self.message_label = controller, create_label(word_wrap=True)
        self._displayed_source: Notification | InputError | None = None
        self._action_buttons: list[QWidget] = []
        self._dismiss_button = create_link_button(
            "Dismiss", "Hide this message.", lambda: controller.set_notification(None)
        )
        self._layout = QHBoxLayout(self)
        self._layout.setContentsMargins(10, 6, 6, 6)
        self._layout.addWidget(self.message_label, 1)
        self._layout.addWidget(self._dismiss_button)
        self.hide()
        controller.results_changed.connect(self._update_message)

    def _update_message(self) -> None:
        controller = self.controller
        source = controller.notification or controller.first_visible_error or controller.persistent_notification
        if source is self._displayed_source:
            return
        self._displayed_source = source
        if isinstance(source, AmbiguousInputError):
            notification = create_ambiguity_notification(source, partial(reload_sources, controller))
        else:
            notification = source if isinstance(source, Notification) else Notification(str(source or ""))
        for button in self._action_buttons:
            button.hide()
            button.deleteLater()
        self._action_buttons = [create_button(label, label, callback) for label, callback in notification.actions]
        for index, button in enumerate(self._action_buttons, start=1):
            self._layout.insertWidget(index, button)
        self.message_label.setText(notification.message)
        self._dismiss_button.setVisible(source is controller.notification)
        self.setVisible(source is not None)
