"""Background import of the modules that the first plot does not need, so that later actions do not wait for them."""

from importlib import import_module
from inspect import getmembers
lazy from pkgutil import walk_packages

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

import engine
from engine.progress import Job, Progress
from gui.controller import Controller
from gui.workers import SerialExecutor

EXCLUDED_PACKAGES = ("engine.cli", "engine.export")
"""The window never uses the first. The second loads matplotlib, which is large and which only exports need."""
PRIORITY_PREFIXES = ("engine.data", "engine.distributions", "engine.project")
"""Opening a file and the first analysis need the libraries that these modules import lazily."""
PRELOAD_DELAY_MS = 100


def preload_modules() -> Job[None]:
    """Import every engine module outside `EXCLUDED_PACKAGES`, and then resolve their lazy imports.

    The first pass loads the analyses. The second loads the slower libraries that they use, such as scipy and pandas.
    """
    module_names = [
        module.name
        for module in walk_packages(engine.__path__, "engine.")
        if not module.name.startswith(EXCLUDED_PACKAGES)
    ]
    for name in module_names:
        import_module(name)
        yield Progress(0.0)
    for name in sorted(module_names, key=lambda name: not name.startswith(PRIORITY_PREFIXES)):
        # Reading an attribute of a module resolves the lazy import that it is bound to.
        getmembers(import_module(name))
        yield Progress(0.5)


def schedule_preload(controller: Controller) -> None:
    """Run `preload_modules` on a thread of its own, once the first results of `controller` have been painted."""
    executor = SerialExecutor(controller)

    def start_after_first_results() -> None:
        if controller.outcomes:
            controller.results_changed.disconnect(start_after_first_results)
            QTimer.singleShot(
                PRELOAD_DELAY_MS, executor, lambda: executor.submit("", lambda task: task.run_job(preload_modules()))
            )

    controller.results_changed.connect(start_after_first_results)
    if application := QApplication.instance():
        application.aboutToQuit.connect(executor.shut_down)
