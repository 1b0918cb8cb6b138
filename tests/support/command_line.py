"""Runs the `analyze` command in the test's process, through the program's entry point."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout

import pytest

from main import main


def _call_main(arguments):
    """Return the exit status, standard output and standard error of `analyze` with `arguments`."""
    with redirect_stdout(io.StringIO()) as stdout, redirect_stderr(io.StringIO()) as stderr:
        status = main(["analyze", *map(str, arguments)])
    return status, stdout.getvalue(), stderr.getvalue()


def run_text_analysis(*arguments):
    """Run `analyze`, assert that it succeeds, and return its standard output."""
    status, stdout, stderr = _call_main(arguments)
    assert status == 0, stderr
    return stdout


def run_analysis(*arguments):
    """Run `analyze --json`, and return the parsed summary, which must contain no NaN or Infinity."""
    return json.loads(run_text_analysis(*arguments, "--json"), parse_constant=pytest.fail)


def run_failing_analysis(*arguments):
    """Run `analyze --json`, assert that it exits with status 2 and a one-line error message, and return the message."""
    status, stdout, stderr = _call_main([*arguments, "--json"])
    assert (status, stdout, stderr.count("\n")) == (2, "", 1)
    return stderr


def write_columns(directory, **columns):
    """Write `columns` to run.tsv in `directory`, and return its path."""
    rows = [columns, *zip(*columns.values(), strict=True)]
    path = directory / "run.tsv"
    path.write_text("\n".join("\t".join(map(str, row)) for row in rows), encoding="utf-8")
    return path
