"""Readers that turn delimited text, workbooks and pasted text into a `Table`.

`delimited` and `workbook` each drive the same steps:

1. Split a sample of the input into records: `text_file`, `records`, `dialect_detection`, `xlsx_metadata`.
2. Classify each cell and row of the sample: `numerals`, `dates`, `cell_types`, `row_classification`.
3. Find the tables in the sample and select one: `header_detection`, `table_detection`, `table_selection`.
4. Infer its column names, units and types: `column_names`, `table_layout`.
5. Read all its rows: `row_validation`, `column_builders`, `table_builder`, and `block_parser` for large text files.

Line numbers start at 1. In a workbook, a line is a row of the sheet.
"""

from collections.abc import Sequence
from pathlib import Path

from engine import limits
from engine.data.table import ReadOptions, Table
from engine.errors import InputError, require
from engine.progress import Job

# The application starts without a file, so the readers are loaded on first use.
lazy from engine.data.readers.delimited import read_delimited
lazy from engine.data.readers.text_file import DETECTION_BYTE_COUNT, TextFile, detect_encoding
lazy from engine.data.readers.workbook import WORKBOOK_SIGNATURES, read_workbook

DEFAULT_READ_OPTIONS = ReadOptions()
"""Options that leave every choice to automatic detection."""


def read_file(
    path: Path, options: ReadOptions = DEFAULT_READ_OPTIONS, required_columns: Sequence[str] = ()
) -> Job[Table]:
    """Read delimited text or a workbook. The format is detected from the content, not from the file extension.

    Args:
        path: The file to read.
        options: Overrides for automatic detection.
        required_columns: Column names. Unless `options` select a table, the one with the most of them is read.

    Raises:
        InputError: If `options` are invalid, or the file is unreadable, exceeds a limit or contains no table.
    """
    _validate_options(options)
    try:
        require(path.exists(), f"There is no file {path}. Check its name and folder.")
        path_description = "a folder" if path.is_dir() else "not an ordinary file"
        require(path.is_file(), f"{path.name or path} is {path_description}. Choose a data file.")
        limits.require_at_most(path.stat().st_size, limits.MAX_FILE_BYTES, "bytes in the file")
        with path.open("rb") as file:
            leading_bytes = file.read(DETECTION_BYTE_COUNT)
        if leading_bytes.startswith(WORKBOOK_SIGNATURES):
            return (yield from read_workbook(path, options, required_columns))
        text_file = TextFile(path.name, path, options.encoding or detect_encoding(leading_bytes))
        return (yield from read_delimited(text_file, options, required_columns))
    except UnicodeError:
        raise InputError(f"{path.name} is not text in {options.encoding}. Choose another encoding.") from None
    except OSError as error:
        raise InputError(
            f"Cannot read {path.name}: {error.strerror or error}. "
            "Check that you may read it and that no other program has locked it."
        ) from None
    except MemoryError:
        raise InputError(f"{path.name} does not fit in memory. Keep fewer rows or columns.") from None


def read_text(text: str, name: str, options: ReadOptions = DEFAULT_READ_OPTIONS) -> Job[Table]:
    """Read `text` pasted from a spreadsheet, which may be a single value, into a table called `name`."""
    _validate_options(options)
    return (yield from read_delimited(TextFile(name, text.encode(errors="replace")), options))


def _validate_options(options: ReadOptions) -> None:
    """Raise an `InputError` if the separator, a line number or the encoding in `options` is invalid."""
    require(
        options.separator is None or (len(options.separator) == 1 and options.separator not in '"\r\n\0'),
        "The separator must be one character, and not a quote or a line break.",
    )
    header_line = options.header_line or 0
    boundary_lines = [line for line in (options.first_line, options.last_line) if line is not None]
    require(min(boundary_lines, default=1) > 0 and header_line >= 0, "Lines count from 1. Choose a later line.")
    max_line = max([header_line, *boundary_lines, *(line_range.last for line_range in options.keep_lines)])
    require(max_line <= limits.MAX_FILE_BYTES, "No file has so many lines. Choose an earlier line.")
    require(
        all(line > header_line for line in boundary_lines),
        f"The rows must come after the header, on line {options.header_line}.",
    )
    require(
        boundary_lines == sorted(boundary_lines),
        f"The last line, {options.last_line}, comes before the first, {options.first_line}. Choose a later one.",
    )
    require(
        all(1 <= line_range.first <= line_range.last for line_range in options.keep_lines),
        "Give lines to keep from 1, lower first.",
    )
    try:
        "".encode(options.encoding or "utf-8")
    except LookupError, ValueError:
        raise InputError(f"{options.encoding!r} is no known encoding. Try utf-8, cp1252 or cp932.") from None
