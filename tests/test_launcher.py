"""The `run` script, with stub interpreters that log their arguments and install nothing."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="`run` is a Bash script")

ROOT_DIRECTORY = Path(__file__).parents[1]
STUB_INTERPRETER = """#!/bin/sh
echo "$*" >>"$CALL_LOG"
case "$*" in
    *version_info*) exit {version_check_status} ;;
    *"-m venv"*) rm -rf "$5"; mkdir -p "$5/bin"; cp "$0" "$5/bin/python"; cp "$0" "$5/bin/lint-imports" ;;
esac
"""
PYTEST_COMMAND = "-m pytest --numprocesses auto --dist loadfile"


def write_stub_interpreter(path, *, is_supported):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(STUB_INTERPRETER.format(version_check_status=int(not is_supported)))
    path.chmod(0o755)


@pytest.fixture
def checkout(tmp_path):
    """Return a directory with a copy of the launcher, and a `bin` directory for a PATH without apt-get."""
    for file_name in ("run", "pyproject.toml"):
        shutil.copy(ROOT_DIRECTORY / file_name, tmp_path)
    write_stub_interpreter(tmp_path / "bin/python3", is_supported=True)
    for program in ("bash", "cmp", "cp", "dirname", "mkdir", "rm"):
        (tmp_path / "bin" / program).symlink_to(shutil.which(program))
    return tmp_path


def run_launcher(checkout, *arguments):
    """Return the completed process, and the arguments of each call to an interpreter."""
    log_path = checkout / "calls.log"
    log_path.write_text("")
    environment = {"PATH": f"{checkout}/.venv/bin:{checkout}/bin", "CALL_LOG": str(log_path)}
    process = subprocess.run([checkout / "run", *arguments], env=environment, capture_output=True, text=True)
    return process, log_path.read_text().splitlines()


def test_outdated_venv_is_rebuilt_once(checkout):
    write_stub_interpreter(checkout / ".venv/bin/python", is_supported=False)
    write_stub_interpreter(checkout / ".venv/bin/python3", is_supported=False)
    shutil.copy(checkout / "pyproject.toml", checkout / ".venv/.installed-product")
    process, calls = run_launcher(checkout, "--version")
    assert process.returncode == 0
    assert "Rebuilding .venv" in process.stderr
    assert any("pip install" in call for call in calls)

    process, calls = run_launcher(checkout, "--version")
    assert (process.returncode, process.stderr) == (0, "")
    assert not any("-m pip" in call for call in calls)


def test_venv_is_preserved_without_supported_python(checkout):
    write_stub_interpreter(checkout / ".venv/bin/python", is_supported=False)
    write_stub_interpreter(checkout / "bin/python3", is_supported=False)
    process, _ = run_launcher(checkout, "--version")
    assert process.returncode == 2
    assert "Python 3.15 or newer is required" in process.stderr
    assert (checkout / ".venv/bin/python").exists()


def test_feature_argument_runs_only_matching_tests(checkout):
    for directory in ("tests/engine/noise", "tests/engine/groups", "tests/gui"):
        (checkout / directory).mkdir(parents=True)
    for file_name in ("test_noise_controls.py", "test_groups.py"):
        (checkout / "tests/gui" / file_name).touch()
    _, calls = run_launcher(checkout, "test", "noise", "-x")
    assert calls[-1] == f"{PYTEST_COMMAND} tests/engine/noise tests/gui/test_noise_controls.py -x"
    assert not any("ruff" in call or "mypy" in call for call in calls)


def test_unknown_feature_is_rejected(checkout):
    process, _ = run_launcher(checkout, "test", "nosie")
    assert process.returncode == 2
    assert "no tests match 'nosie'" in process.stderr


@pytest.mark.parametrize("arguments", [[], ["-k", "random_walk"], ["tests"], ["tests/gui"]])
def test_other_arguments_are_forwarded_to_pytest_after_linting(checkout, arguments):
    _, calls = run_launcher(checkout, "test", *arguments)
    assert "-m mypy" in calls
    assert calls[-1] == " ".join([PYTEST_COMMAND, *arguments])
