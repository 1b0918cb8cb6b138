"""The main window's startup time, its latency after an edit, and its responsiveness during background tasks."""

import time
from dataclasses import replace
from functools import partial
from typing import override

import numpy as np
from PySide6.QtCore import QEvent, QEventLoop, QObject, Qt, QTimer
from PySide6.QtWidgets import QLineEdit, QSlider
from threadpoolctl import threadpool_limits

from engine.data.dataset import Exclusion
from engine.models.nonlinear import build_catalog_family
from engine.presentation.figures.styled_plots import build_styled_node
from engine.progress import run_to_completion
from engine.settings.view import BiasVariancePage
from gui.preloader import preload_modules
from gui.views.plot_widget import PlotWidget
from tests.benchmarks.datasets import write_dataset
from tests.benchmarks.timing import BenchmarkResult, measure_seconds, run_python
from tests.support.gui_driver import open_standalone_driver, run_event_loop, wait_until

TICK_SECONDS = 0.016
FRAME_SECONDS = 1 / 60
REPAINT_TIMEOUT_MS = 2000
STANDARD_X = np.repeat([0.5, 1, 2, 5, 10, 20, 50, 100], 3)
TRUE_Y_BY_SHAPE = frozendict(straight=0.02 + 0.01 * STANDARD_X, sigmoid=0.1 + 2 / (1 + (10 / STANDARD_X) ** 1.4))

EXIT_AFTER_PAINT_SCRIPT = """
paint = pyqtgraph.PlotCurveItem.paint
def paint_and_exit(*arguments):
    paint(*arguments)
    os._exit(0)
pyqtgraph.PlotCurveItem.paint = paint_and_exit
"""
BASELINE_STARTUP_SCRIPT = f"""
import os, pyqtgraph
application = pyqtgraph.mkQApp()
widget = pyqtgraph.PlotWidget()
widget.plot([1, 2, 3])
{EXIT_AFTER_PAINT_SCRIPT}
widget.resize(1280, 800)
widget.show()
application.exec()
"""
POLYSWEEP_STARTUP_SCRIPT = f"""
import os, main
main.configure_process()
import pyqtgraph
{EXIT_AFTER_PAINT_SCRIPT}
main.main([])
"""


class RepaintTimer(QObject):
    """Measures the time from an action until every visible plot has been painted with its new chart."""

    def __init__(self, driver):
        super().__init__()
        self._driver = driver
        self._plots = driver.window.findChildren(PlotWidget)
        self._event_loop = QEventLoop()
        self._timeout_timer = QTimer(self, singleShot=True, interval=REPAINT_TIMEOUT_MS, timeout=self._event_loop.quit)
        for plot in self._plots:
            plot.canvas.graphics_view.viewport().installEventFilter(self)

    @override
    def eventFilter(self, watched, event):
        if event.type() == QEvent.Type.Paint and self._has_all_charts():
            QTimer.singleShot(0, self._event_loop.quit)
        return False

    def _has_all_charts(self):
        nodes = (build_styled_node(plot.chart_node) for plot in self._plots if plot.isVisible())
        return all(map(self._driver.controller.get_result, nodes))

    def measure_median_seconds(self, actions):
        """Call each of `actions`, and return the median time to the repaint."""
        durations = []
        for action in actions:
            start_time = time.perf_counter()
            action()
            self._timeout_timer.start()
            self._event_loop.exec()
            durations.append(time.perf_counter() - start_time)
            self._driver.wait_until_idle()
            run_event_loop(20)
        return float(np.median(durations))


class EventLoopMonitor:
    """Records the longest interval between the ticks of a timer, separately for each value of `phase`."""

    def __init__(self):
        self.phase = ""
        self.max_gap_by_phase = {}
        self._last_tick_time = time.perf_counter()
        self._timer = QTimer(interval=round(1000 * TICK_SECONDS), timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self.record_tick)
        self._timer.start()

    def record_tick(self):
        """Attribute the time since the last tick to the current phase."""
        now = time.perf_counter()
        self.max_gap_by_phase[self.phase] = max(self.max_gap_by_phase.get(self.phase, 0), now - self._last_tick_time)
        self._last_tick_time = now

    def stop(self):
        """Stop the timer."""
        self._timer.stop()


def commit_text(line_edit, value):
    """Enter `value` in `line_edit`, without waiting for the result."""
    line_edit.setText(str(value))
    line_edit.editingFinished.emit()


def build_text_edits(driver, name, values):
    """Return one action for each of `values`, which enters it in the line edit called `name`."""
    line_edit = driver.find_widget(QLineEdit, name)
    return [partial(commit_text, line_edit, value) for value in values]


def set_weighting(weighting, project):
    """Return a copy of `project` with `weighting`."""
    return replace(project, columns=replace(project.columns, weighting=weighting))


def compare_with_ticks(description, seconds, max_tick_count):
    """Return the result for a delay of `seconds`, whose limit is `max_tick_count` timer intervals."""
    max_seconds = max_tick_count * TICK_SECONDS
    return BenchmarkResult(description, f"{max_tick_count} ticks", max_seconds, seconds, min_speedup=1)


def measure_startup():
    """Return the result for the time from the start of the process to the first painted curve."""
    commands = [partial(run_python, "-c", script) for script in (BASELINE_STARTUP_SCRIPT, POLYSWEEP_STARTUP_SCRIPT)]
    durations = measure_seconds(*commands, round_count=7)
    return BenchmarkResult("Start to the first drawn plot", "a bare pyqtgraph window", *durations, min_speedup=1 / 1.35)


def measure_repaint(driver, description, actions):
    """Return the result for the median time from one of `actions` to the repaint."""
    seconds = RepaintTimer(driver).measure_median_seconds(actions)
    return BenchmarkResult(description, "two frames", 2 * FRAME_SECONDS, seconds, min_speedup=1)


def measure_time_to_idle(driver, action):
    """Return the seconds from calling `action` until no task is pending."""
    start_time = time.perf_counter()
    action()
    driver.wait_until_idle()
    return time.perf_counter() - start_time


def measure_demo_edits(driver):
    """Yield the latencies of edits to the demo."""
    sigma_edits = build_text_edits(driver, "Noise σ", np.linspace(0.31, 0.5, 20))
    yield measure_repaint(driver, "Changing σ on the demo, to the repaint (median)", sigma_edits)
    driver.select_tabs("Degree sweep")
    yield measure_repaint(driver, "Changing the top degree", build_text_edits(driver, "Top degree", [10, 9] * 10))
    driver.select_tabs("Bias–variance")
    slider = driver.find_widget(QSlider, "Training size")
    slider_moves = [partial(slider.setValue, position) for position in range(25, 55)]
    for page in (BiasVariancePage.DEGREE, BiasVariancePage.POSITION, BiasVariancePage.SAMPLE_SIZE):
        driver.click_button(page)
        yield measure_repaint(driver, f"Dragging the training size, {page.lower()}", slider_moves)
    driver.click_button(BiasVariancePage.DEGREE)


def measure_calibration_edits(driver):
    """Yield the latencies of edits to a 24-row calibration."""
    relative_noise = np.random.default_rng(0).normal(0, 0.03, len(STANDARD_X))
    weighting_edits = [
        partial(driver.controller.apply_edit, "Weights", partial(set_weighting, weighting))
        for weighting in ("none", "1/y2", "auto") * 4
    ]
    for shape, true_y in TRUE_Y_BY_SHAPE.items():
        lines = [f"{x},{y}\n" for x, y in zip(STANDARD_X, true_y * (1 + relative_noise), strict=True)]
        driver.trigger_action("New")
        driver.load_file(f"{shape}.csv", "x,y\n" + "".join(lines))
        driver.select_tabs("Degree sweep", "Fit")
        driver.select_option("Curve", "Polynomial")
        description = f"Changing the weights of a 24-row {shape} calibration, to its polynomial's repaint"
        yield measure_repaint(driver, description, weighting_edits)
        driver.select_option("Curve", "Automatic")
        driver.select_tabs("Other curves")
        seconds = np.median([measure_time_to_idle(driver, edit) for edit in weighting_edits])
        description = "The same, until all its rivals are in"
        yield BenchmarkResult(description, "a quarter of a second", 0.25, seconds, min_speedup=1)
    driver.select_option("Curve", build_catalog_family("4pl").title)
    driver.select_tabs("Final model")
    yield measure_repaint(driver, "Changing a 4PL's confidence level", build_text_edits(driver, "Level", [90, 95] * 5))
    yield measure_repaint(driver, "Changing a 4PL's weights", weighting_edits)
    driver.trigger_action("New")


def measure_reload(driver, row_count=500_000, exclusion_count=10_000):
    """Return the longest event loop stall during a reload that shifts the line of every exclusion."""
    path = write_dataset(driver.directory, row_count)
    driver.load_file(path)
    exclusions = tuple(Exclusion(line, "odd") for line in range(2, row_count, row_count // exclusion_count))
    driver.controller.apply_edit("Exclude", lambda project: replace(project, exclusions=exclusions))
    driver.wait_until_idle()
    path.write_text(path.read_text().replace("x,y\n", "x,y\n0,0\n"))
    monitor = EventLoopMonitor()
    driver.trigger_action("Reload")
    monitor.stop()
    assert driver.controller.project.exclusions[-1].row_key == exclusions[-1].row_key + 1
    description = f"Longest timer gap in reloading {row_count:,} rows with {exclusion_count:,} excluded"
    return compare_with_ticks(description, monitor.max_gap_by_phase[monitor.phase], max_tick_count=2)


def measure_workflow(driver, row_count, max_tick_count):
    """Return the longest event loop stall from loading a file to exporting its report. The file stays open."""
    path = write_dataset(driver.directory, row_count)

    def export_figure():
        driver.trigger_action("Export figure", path.stem)
        driver.click_button("Save")

    actions_by_phase = {
        "loading": partial(driver.load_file, path),
        "the sweep": partial(driver.select_tabs, "Degree sweep"),
        "the test set": partial(driver.click_button, "Open the test set"),
        "bias–variance": partial(driver.select_tabs, "Bias–variance"),
        "the final model": partial(driver.select_tabs, "Final model", "Residuals"),
        "exporting": export_figure,
        "saving": partial(driver.trigger_action, "Save as", path.stem),
        "the report": partial(driver.trigger_action, "Report as PDF", f"report-{path.stem}"),
    }
    monitor = EventLoopMonitor()
    for phase, action in actions_by_phase.items():
        monitor.phase = phase
        action()
        monitor.record_tick()
        assert not driver.notification_text, driver.notification_text
    driver.select_tabs("Parameters", "Data")
    monitor.stop()
    worst_phase = max(monitor.max_gap_by_phase, key=monitor.max_gap_by_phase.get)
    description = f"Longest timer gap from loading to report, {row_count:,} rows (in {worst_phase})"
    return compare_with_ticks(description, monitor.max_gap_by_phase[worst_phase], max_tick_count)


def cancel_and_wait(driver):
    """Click Cancel, and return the seconds until every executor has completed an empty task."""
    executors, task_results = driver.controller.executors, []
    start_time = time.perf_counter()
    driver.window.status_bar.cancel_button.click()
    for executor in executors:
        executor.submit("", lambda _: None, task_results.append)
    wait_until(lambda: len(task_results) == len(executors))
    return time.perf_counter() - start_time


def measure_cancellation(driver, row_count):
    """Return the worst latency of Cancel, at several delays into the work on the open file of `row_count` rows."""
    line_edit = driver.find_widget(QLineEdit, "Top degree")
    durations = []
    for max_degree, delay_ms in enumerate(np.geomspace(5, 400, 8), start=11):
        commit_text(line_edit, max_degree)
        driver.find_action("Reload" if max_degree % 2 else "Data").trigger()
        run_event_loop(int(delay_ms))
        durations.append(cancel_and_wait(driver))
    description = f"Cancel until the workers are free, {row_count:,} rows (worst)"
    return compare_with_ticks(description, max(durations), max_tick_count=12)


def run_benchmarks():
    """Yield the results of this module."""
    # `main.configure_process` can limit the BLAS threads only before NumPy is imported.
    with threadpool_limits(1, "blas"), open_standalone_driver() as driver:
        yield measure_startup()
        run_to_completion(preload_modules())
        yield from measure_demo_edits(driver)
        yield from measure_calibration_edits(driver)
        driver.select_tabs("Final model", "Residuals", "Parameters", "Data")
        yield measure_reload(driver)
        for row_count, max_tick_count in ((10**6, 2), (10**7, 4)):
            yield measure_workflow(driver, row_count, max_tick_count)
            yield measure_cancellation(driver, row_count)
