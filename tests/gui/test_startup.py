"""Which modules the application imports before and after it paints the first plot."""

import os
import subprocess
import sys

from tests.support.paths import REPOSITORY_ROOT

STARTUP_SCRIPT = """
import os, sys, main, pyqtgraph
from PySide6.QtCore import QTimer

def exit_if_preloaded():
    if "scipy.optimize" in sys.modules:
        print(*list(sys.modules), flush=True)
        os._exit(0)

def handle_paint(*_):
    if not poll_timer.isActive():
        print(*list(sys.modules), flush=True)
        poll_timer.start(20)

poll_timer = QTimer(timeout=exit_if_preloaded)
pyqtgraph.PlotCurveItem.paint = handle_paint
main.main([])
"""
"""Prints two lines of module names: at the first paint, and when the background imports have finished."""

DEFERRED_MODULES = {"engine.models.nonlinear", "engine.fit", "engine.presentation.figures.catalog", "scipy", "pandas"}


def test_analysis_modules_are_preloaded_after_first_paint(tmp_path):
    environment = os.environ | dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"), str(tmp_path))
    command = [sys.executable, "-c", STARTUP_SCRIPT]
    process = subprocess.run(command, cwd=REPOSITORY_ROOT, env=environment, capture_output=True, text=True, timeout=60)
    modules_at_first_paint, modules_after_preload = (set(line.split()) for line in process.stdout.splitlines())
    assert not DEFERRED_MODULES & modules_at_first_paint
    assert modules_after_preload >= DEFERRED_MODULES
