"""The `analyze` command as a process: its imports, its standard streams and its environment."""

import os
import subprocess
import sys

import pytest

from main import main
from tests.support.paths import REPOSITORY_ROOT

ANALYZE_COMMAND = (sys.executable, REPOSITORY_ROOT / "main.py", "analyze")
AUDITED_ANALYSIS_SCRIPT = """
import sys, main

def exit_on_socket_event(event, _):
    # On Windows, platform.machine() calls gethostname, which does not use the network.
    if event.startswith("socket.") and event != "socket.gethostname":
        sys.exit(event)

sys.addaudithook(exit_on_socket_event)
assert main.main(["analyze", "resources/examples/calibration_simulated.csv", "--report", sys.argv[1]]) == 0
assert "PySide6" not in sys.modules
"""


def test_analysis_uses_neither_qt_nor_sockets(tmp_path):
    report_path = tmp_path / "report.html"
    command = [sys.executable, "-c", AUDITED_ANALYSIS_SCRIPT, report_path]
    subprocess.run(command, cwd=REPOSITORY_ROOT, check=True, capture_output=True)
    assert "Final model" in report_path.read_text(encoding="utf-8")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can lack a display")
def test_missing_display_error_suggests_analyze(monkeypatch, capsys):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    assert main([]) == 2
    assert "polysweep analyze" in capsys.readouterr().err


def test_redirected_output_is_utf8():
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    output = subprocess.check_output([*ANALYZE_COMMAND, "--bias-variance"], env=environment)
    assert "²" in output.decode("utf-8")


def test_closed_pipe_is_not_an_error():
    with subprocess.Popen(ANALYZE_COMMAND, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
