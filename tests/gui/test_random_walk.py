"""Monkey test of the main window. POLYSWEEP_WALK sets the number of random actions, and POLYSWEEP_SEED the seed."""

import gc
import os
import random
from collections import Counter

from PySide6.QtCore import QEvent, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QLineEdit,
    QListWidget,
    QMenu,
    QPlainTextEdit,
    QSlider,
    QTabWidget,
)

from engine import pipeline
from engine.errors import InputError
from engine.export.spreadsheets import convert_chart_to_result_table, iterate_csv_chunks
from engine.pipeline.context import Evaluator
from engine.presentation.figures.styled_plots import build_styled_node
from engine.project.examples import EXAMPLES
from gui.status_bar import TEST_SET_STATUS_LABELS
from gui.views.plot_widget import PlotWidget
from gui.views.result_table import ResultTableWidget
from tests.support.gui_driver import run_event_loop
from tests.support.paths import LAB_DIRECTORY

STEP_COUNT = int(os.environ.get("POLYSWEEP_WALK", 300))
SEED = int(os.environ.get("POLYSWEEP_SEED", 0))
STEPS_PER_CHECK = 30

NUMBER_INPUTS = ("", "0", "1", "2", "3", "5", "12", "40", "41", "300", "0.5", "-2", "1e-3", "1e50")
MODEL_FORMULAS = ("x^3", "x1 x2", "1/x", "a + b x", "a exp(-k x) + c", "a b x", "a/(x - b")
TRANSFORM_INPUTS = ("y/x", "log(y)", "y - mean(y)", "x > 3", 'part = "train"', 'if(y > 5, "high", "low")', "2024-01-02")
# A repeated entry is proportionally more likely to be drawn.
TEXT_INPUTS = (*NUMBER_INPUTS, *NUMBER_INPUTS, *MODEL_FORMULAS, *TRANSFORM_INPUTS, "30%", "abc", "y", "<b>$x_1$")
COMMAND_ACTIONS = ("Undo", "Undo", "Undo", "Redo", "Cancel the work", "Reload", "Copy figure")
EXAMPLE_ACTIONS = ("New", *(example.name for example in EXAMPLES))

LAB_FILE_NAMES = ("lcms-run.csv", "elisa-standards.csv", "thermistor.csv", "conditions.csv", "five-analytes.csv")
GROUPED_FILE_NAMES = ("five-analytes.csv", "conditions.csv")
GENERATED_FILES = frozendict(
    {
        "line.csv": "x,y,sd,part\n"
        + "".join(f"{x},{x * x % 17},{1 + x % 3},{'train' if x % 7 else 'test'}\n" for x in range(70)),
        "tiny.csv": "when;level;kind\n2024-01-01;1,5;a\n2024-01-02;2,5;b\n2024-01-04;2,5;a\n2024-01-09;;b\n",
        "flat.csv": "a,b,c\n" + "".join(f"{5e7 + row_index // 3},7,{row_index % 2}\n" for row_index in range(12)),
        "empty.csv": "",
    }
)
FEATURE_PREDICATES = frozendict(
    formula=lambda controller: controller.project.model.formula,
    transforms=lambda controller: controller.project.transforms,
    groups=lambda controller: controller.get_result(pipeline.is_all_groups_view),
    figure=lambda controller: controller.project.appearance.figure_layouts,
    saved_project=lambda controller: controller.path,
    reopened_project=lambda controller: controller.project.saved_draws,
)
"""For each feature that a long walk must cover, a function that is truthy while the feature is in use."""


class RandomWalk:
    """Performs random actions on the window without waiting for the evaluations that they start."""

    def __init__(self, driver, rng):
        self.driver = driver
        self.rng = rng
        self.step_counts_by_feature = Counter()

    def run_step(self):
        """Perform one random action, process events for a random time, and count the features in use."""
        weights_by_action = {
            self.switch_tab: 16,
            self.enter_text: 20,
            self.select_item: 14,
            self.move_slider: 6,
            self.click_button: 28,
            self.click_plot: 4,
            self.trigger_menu_action: 7,
            self.trigger_file_action: 4,
            self.enter_model_formula: 3,
            self.open_grouped_file: 0.7,
            self.driver.reopen_window: 0.3,
        }
        (perform_action,) = self.rng.choices(list(weights_by_action), list(weights_by_action.values()))
        perform_action()
        run_event_loop(self.rng.choice([0, 0, 5, 30]))
        process_deferred_deletions()
        self.step_counts_by_feature.update(
            feature for feature, is_in_use in FEATURE_PREDICATES.items() if is_in_use(self.driver.controller)
        )

    def choose_widget(self, widget_type):
        """Return a random visible, enabled widget of `widget_type`, or None if there is none."""
        widgets = [widget for widget in self.driver.find_visible_widgets(widget_type) if widget.isEnabled()]
        return self.rng.choice(widgets or [None])

    def choose_data_path(self):
        generated_paths = [self.driver.directory / file_name for file_name in GENERATED_FILES]
        lab_paths = [LAB_DIRECTORY / file_name for file_name in LAB_FILE_NAMES]
        return self.rng.choice(generated_paths + lab_paths)

    def switch_tab(self):
        tab_widget = self.choose_widget(QTabWidget)
        if visible_indices := [index for index in range(tab_widget.count()) if tab_widget.isTabVisible(index)]:
            tab_widget.setCurrentIndex(self.rng.choice(visible_indices))

    def enter_text(self):
        if line_edit := self.choose_widget(QLineEdit):
            submit_text(line_edit, self.rng.choice(TEXT_INPUTS))
        if text_edit := self.choose_widget(QPlainTextEdit):
            text_edit.setPlainText("\n".join(self.rng.choices(NUMBER_INPUTS, k=2)))

    def select_item(self):
        if (combo_box := self.choose_widget(QComboBox)) and combo_box.count():
            combo_box.activated.emit(self.rng.randrange(combo_box.count()))
        if (list_widget := self.choose_widget(QListWidget)) and list_widget.count():
            item = list_widget.item(self.rng.randrange(list_widget.count()))
            item.setCheckState(self.rng.choice([Qt.CheckState.Unchecked, Qt.CheckState.Checked]))

    def move_slider(self):
        if slider := self.choose_widget(QSlider):
            slider.setValue(self.rng.randint(0, min(slider.maximum(), 70)))

    def click_button(self):
        """Click a random button, and complete the popup menu or the export dialog that it opens."""
        self.driver.file_dialog_result = self.driver.directory / "out" if self.rng.random() < 0.05 else None
        self.choose_widget(QAbstractButton).click()
        if isinstance(popup := QApplication.activePopupWidget(), QMenu):
            actions = [action for menu in (popup, *popup.findChildren(QMenu)) for action in menu.actions()]
            popup.close()
            self.rng.choice(actions).trigger()
        self.driver.file_dialog_result = None
        if dialog := QApplication.activeModalWidget():
            self.driver.file_dialog_result = self.driver.directory / "figure"
            dialog.save_button.click()
            dialog.close()

    def click_plot(self):
        if plot := self.choose_widget(PlotWidget):
            QTest.mouseClick(plot.canvas.graphics_view.viewport(), Qt.MouseButton.LeftButton)

    def trigger_menu_action(self):
        action_texts = COMMAND_ACTIONS if self.rng.random() < 0.8 else EXAMPLE_ACTIONS
        self.driver.find_action(self.rng.choice(action_texts)).trigger()

    def trigger_file_action(self):
        project_path = self.driver.directory / "work.polysweep"
        file_actions = [
            *[("Open data", self.choose_data_path())] * 4,
            ("Open data", [self.choose_data_path(), self.choose_data_path()]),
            ("Open data", project_path),
            ("Save as", project_path),
            ("To new files", [project_path, self.choose_data_path()]),
        ]
        self.trigger_with_dialog_result(*self.rng.choice(file_actions))

    def enter_model_formula(self):
        """Select the custom family and enter a formula, a sequence that independent actions rarely produce."""
        for combo_box in self.driver.find_visible_widgets(QComboBox):
            if combo_box.accessibleName() == "Curve":
                combo_box.activated.emit(combo_box.findText("Own formula"))
                break
        else:
            return
        for line_edit in self.driver.find_visible_widgets(QLineEdit):
            if line_edit.accessibleName() == "Formula":
                submit_text(line_edit, self.rng.choice(MODEL_FORMULAS))

    def open_grouped_file(self):
        self.trigger_with_dialog_result("Open data", LAB_DIRECTORY / self.rng.choice(GROUPED_FILE_NAMES))

    def trigger_with_dialog_result(self, action_text, file_dialog_result):
        self.driver.file_dialog_result = file_dialog_result
        self.driver.find_action(action_text).trigger()
        self.driver.file_dialog_result = None


def submit_text(line_edit, text):
    line_edit.setText(text)
    QTest.keyClick(line_edit, Qt.Key.Key_Return)


def process_deferred_deletions():
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def serialize_table(result_table):
    return list(iterate_csv_chunks(result_table))


def serialize_chart(chart):
    return chart and serialize_table(convert_chart_to_result_table(chart))


def assert_display_is_current(driver):
    """Assert that the visible plots, tables and test set status equal those of an evaluator with an empty cache."""
    run_event_loop(400)
    driver.wait_until_idle()
    if "Cancelled" in driver.notification_text:
        driver.click_button("Resume")

    evaluator = Evaluator(driver.controller.request)
    for plot in driver.find_visible_widgets(PlotWidget):
        expected_chart = evaluator.get_outcome(build_styled_node(plot.chart_node))
        if not isinstance(expected_chart, InputError):
            assert serialize_chart(plot.chart) == serialize_chart(expected_chart), plot.chart_node.key
    for table in driver.find_visible_widgets(ResultTableWidget):
        expected_table = evaluator.get_outcome(table.node)
        if not isinstance(expected_table, InputError) and expected_table:
            assert serialize_table(table.table_model.result_table) == serialize_table(expected_table), table.node.key
    expected_status = evaluator.get_outcome(pipeline.get_test_set_status)
    if not isinstance(expected_status, InputError):
        assert driver.test_set_status_text == TEST_SET_STATUS_LABELS[expected_status]


def test_random_walk(driver, tmp_path):
    for file_name, text in GENERATED_FILES.items():
        (tmp_path / file_name).write_text(text)
    walk = RandomWalk(driver, random.Random(SEED))
    object_counts, widget_counts = [], []
    for step_number in range(1, STEP_COUNT + 1):
        walk.run_step()
        if step_number % STEPS_PER_CHECK == 0:
            assert_display_is_current(driver)
            assert not driver.logged_errors
        if step_number % (STEP_COUNT // 3) == 0:
            # Each count is taken with a new window, so any growth is a leak.
            driver.reopen_window()
            driver.wait_until_idle()
            process_deferred_deletions()
            gc.unfreeze()
            gc.collect()
            object_counts.append(len(gc.get_objects()))
            widget_counts.append(len(QApplication.allWidgets()))

    print(f"After each third of the walk: {object_counts=}, {widget_counts=}")
    print("Step counts by feature:", dict(walk.step_counts_by_feature))
    if STEP_COUNT >= 10_000:
        assert walk.step_counts_by_feature.keys() == FEATURE_PREDICATES.keys()
    assert widget_counts[2] == widget_counts[1]
    # A short walk is still importing modules and filling caches.
    max_growth_factor = 1.01 if STEP_COUNT >= 3000 else 1.5
    assert object_counts[2] < object_counts[1] * max_growth_factor
