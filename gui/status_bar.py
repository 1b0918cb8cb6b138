"""The status bar of the main window."""

from PySide6.QtWidgets import QProgressBar, QStatusBar, QWidget

from engine import pipeline
from engine.errors import InputError
from engine.graph.node import make_lazy_node
from engine.presentation.groups.data_summaries import summarize_data_size_for_view
from engine.test_set.status import EXPOSED_LABEL
from gui.controller import PRIORITY_MEDIUM, Controller
from gui.timers import call_periodically
from gui.widgets.factories import create_box, create_label, create_link_button, format_tooltip

TEST_SET_STATUS_NODE = make_lazy_node(lambda: pipeline.get_test_set_status)
TEST_SET_STATUS_LABELS = frozendict(
    {
        None: "No test set",
        "sealed": "Test set sealed",
        "redrawn": "Test set held back, but seen before",
        "opened": "Test set opened",
        "spent": f"Spent: {EXPOSED_LABEL}",
    }
)
REDRAWN_TOOLTIP = format_tooltip(
    "These rows have no say in the choice, but an earlier split showed some of them. To have this split sealed, "
    "apply the project's settings to data that you have not opened yet."
)


class StatusBar(QStatusBar):
    """Shows transient messages, the progress of a long task, the size of the data and the status of the test set."""

    def __init__(self, controller: Controller, window: QWidget) -> None:
        super().__init__(sizeGripEnabled=False)
        self.controller = controller
        self.data_size_label, self.test_set_label, self.task_label = create_label(), create_label(), create_label()
        self.data_size_label.setMaximumWidth(420)
        self.progress_bar = QProgressBar(maximum=1000, textVisible=False)
        self.progress_bar.setFixedWidth(140)
        self.progress_bar.setAccessibleName("Progress")
        self.cancel_button = create_link_button("Cancel", "Stop the work in progress (Esc).", self.cancel_tasks)
        self.progress_widget = create_box(self.task_label, self.progress_bar, self.cancel_button, is_horizontal=True)
        self.setMinimumHeight(self.cancel_button.sizeHint().height() + 8)
        for widget in (self.progress_widget, self.data_size_label, self.test_set_label):
            self.addPermanentWidget(widget)
        self.progress_widget.hide()

        controller.status_message_posted.connect(lambda text: self.showMessage(text, timeout=10_000))
        controller.data_loaded.connect(self.clearMessage)
        controller.subscribe(summarize_data_size_for_view, self.data_size_label.setText, window)
        controller.subscribe(pipeline.get_exposure_status, lambda _: None, window)
        controller.subscribe(TEST_SET_STATUS_NODE, lambda _: None, window, PRIORITY_MEDIUM)
        controller.results_changed.connect(self._update_test_set_label)
        call_periodically(self, self._update_progress, interval_ms=60)

    def cancel_tasks(self) -> None:
        """Cancel the controller's tasks, and update the progress bar without waiting for the next poll."""
        self.controller.cancel_tasks()
        self._update_progress()

    def _update_test_set_label(self) -> None:
        """Show the test set's status, or the cheaper exposure status until that arrives.

        The exposure status comes with the first plot, so the label never says "sealed" while test rows are displayed.
        """
        outcomes = self.controller.outcomes
        if pipeline.get_exposure_status in outcomes:
            status = outcomes.get(TEST_SET_STATUS_NODE, outcomes[pipeline.get_exposure_status])
            self.test_set_label.setText("" if isinstance(status, InputError) else TEST_SET_STATUS_LABELS[status])
            self.test_set_label.setToolTip(REDRAWN_TOOLTIP if status == "redrawn" else "")

    def _update_progress(self) -> None:
        """Show the progress of one long task. A save, an export or a read takes precedence over an evaluation."""
        tasks = (executor.long_running_task for executor in reversed(self.controller.executors))
        task = next(filter(None, tasks), None)
        self.progress_widget.setVisible(task is not None)
        if task:
            self.cancel_button.setEnabled(task.executor is not self.controller.save_executor)
            self.task_label.setText(f"{task.status_text}…")
            self.progress_bar.setValue(round(self.progress_bar.maximum() * task.progress_fraction))
