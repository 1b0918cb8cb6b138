"""A write that fails leaves the existing project file intact."""

import os
import signal
import subprocess
import sys

import pytest

from engine.files import write_atomically
from tests.support.paths import REPOSITORY_ROOT
from tests.support.project_files import make_table_evaluator, write_project

requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits and permissions")

WRITER_SCRIPT = """
import os, resource, signal, sys
from pathlib import Path
from engine.files import write_atomically
{before_write}
with write_atomically(Path(sys.argv[1])) as file:
    file.write(bytes(100_000))
    file.flush()
    {during_write}
"""


def overwrite_in_subprocess(path, *, before_write="", during_write=""):
    """Overwrite `path` in a child process, which also executes the statements `before_write` and `during_write`."""
    script = WRITER_SCRIPT.format(before_write=before_write, during_write=during_write)
    return subprocess.run([sys.executable, "-c", script, path], cwd=REPOSITORY_ROOT, capture_output=True, text=True)


@requires_posix
def test_full_disk_preserves_existing_file(project_path):
    expected = project_path.read_bytes()
    limit_file_size = "resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))"
    process = overwrite_in_subprocess(project_path, before_write=limit_file_size)
    assert "Nothing was changed" in process.stderr
    assert project_path.read_bytes() == expected
    assert list(project_path.parent.iterdir()) == [project_path]


@requires_posix
def test_killed_writer_preserves_existing_file(project_path):
    expected = project_path.read_bytes()
    process = overwrite_in_subprocess(project_path, during_write="os.kill(os.getpid(), signal.SIGKILL)")
    assert process.returncode == -signal.SIGKILL
    assert project_path.read_bytes() == expected

    # The temporary file remains until the next save.
    assert len(list(project_path.parent.iterdir())) == 2
    write_project(make_table_evaluator(), project_path)
    assert list(project_path.parent.iterdir()) == [project_path]


@requires_posix
def test_read_only_directory_preserves_existing_file(project_path):
    expected = project_path.read_bytes()
    project_path.chmod(0o666)
    project_path.parent.chmod(0o555)
    # Root ignores permissions, so the child drops its privileges. pathlib imports glob lazily, and the standard library
    # may be unreadable after setuid, so glob is imported first.
    process = overwrite_in_subprocess(project_path, before_write="import glob; os.getuid() or os.setuid(65534)")
    project_path.parent.chmod(0o755)
    assert "Permission denied. Nothing was changed" in process.stderr
    assert project_path.read_bytes() == expected


def test_cancelled_write_removes_temporary_file(tmp_path):
    with pytest.raises(KeyboardInterrupt), write_atomically(tmp_path / "new"):
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())
