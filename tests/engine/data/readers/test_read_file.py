"""The entry point `read_file`: format detection, validation of its arguments, limits and progress."""

import hashlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from engine import limits
from engine.data.readers import read_file
from engine.errors import InputError
from engine.progress import run_to_completion
from tests.support.readers import force_block_parsing, read_content
from tests.support.workbooks import build_xlsx

ROOT_DIRECTORY = Path(__file__).parents[4]
CSV_CONTENT = b"x,y\n1,2\n3,4\n5,6\n"
XLSX_CONTENT = build_xlsx(s=[["x", "y"], [1, 2], [3, 4], [5, 6]])

parametrize_format = pytest.mark.parametrize("content", [CSV_CONTENT, XLSX_CONTENT], ids=["csv", "xlsx"])


@pytest.mark.parametrize("file_name", ["run[1].csv", "data", "text.xls", "µ (2).csv.gz"])
@parametrize_format
def test_format_is_detected_from_content(file_name, content):
    table = read_content(content, file_name=file_name)
    assert (table.name, table.checksum) == (file_name, hashlib.sha256(content).hexdigest())
    assert table.columns[1].values.tolist() == [2, 4, 6]


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        pytest.param(b"", "is empty", id="empty"),
        pytest.param(b" \r\n\n", "is empty", id="whitespace"),
        pytest.param(b"x,y\n", "no rows of numbers", id="header only"),
        pytest.param(bytes(range(256)) * 8, "not a workbook, nor text", id="all byte values"),
        pytest.param(np.random.default_rng(0).normal(size=500).tobytes(), "not a workbook, nor text", id="raw floats"),
        pytest.param(b"PK\x03\x04 cut short", "damaged", id="truncated xlsx"),
        pytest.param(b"\xd0\xcf\x11\xe0" + bytes(600), "damaged", id="corrupt xls"),
        pytest.param(build_xlsx(s=[]), "no rows of numbers", id="empty sheet"),
    ],
)
def test_invalid_content_is_rejected(content, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_content(content)


@pytest.mark.parametrize(
    ("relative_path", "expected_message"),
    [(".", "a folder"), ("gone", "no file"), ("a\0", "no file")],
    ids=["directory", "missing file", "null character"],
)
def test_invalid_path_is_rejected(tmp_path, relative_path, expected_message):
    with pytest.raises(InputError, match=expected_message):
        run_to_completion(read_file(tmp_path / relative_path))


@pytest.mark.parametrize(
    "option_fields",
    [
        {"separator": "ab"},
        {"first_line": 0},
        {"header_line": 3, "first_line": 2},
        {"first_line": 3, "last_line": 2},
        {"first_line": 99},
        {"header_line": 99},
    ],
)
def test_invalid_options_are_rejected(option_fields):
    with pytest.raises(InputError):
        read_content(CSV_CONTENT, **option_fields)


@pytest.mark.parametrize(
    ("limit_name", "limit"), [("MAX_FILE_BYTES", 10), ("MAX_ROWS", 2), ("MAX_COLUMNS", 1), ("MAX_CELLS", 5)]
)
@parametrize_format
def test_size_limit_is_enforced(monkeypatch, content, limit_name, limit):
    monkeypatch.setattr(limits, limit_name, limit)
    with pytest.raises(InputError, match=f"the limit is {limit}"):
        read_content(content)


def test_progress_is_monotonic(tmp_path, monkeypatch):
    force_block_parsing(monkeypatch)
    path = tmp_path / "long.csv"
    path.write_text("x,y\n" + "1.5,2.5\n" * 2000)
    fractions = [progress.fraction for progress in read_file(path)]
    assert len(set(fractions)) > 20
    assert fractions == sorted(fractions)


def test_slow_dependencies_are_imported_lazily():
    slow_modules = {"pandas", "chardet", "python_calamine"}
    code = f"import sys, engine.data.readers; print({slow_modules} & set(sys.modules))"
    output = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT_DIRECTORY, text=True)
    assert output.strip() == "set()"
