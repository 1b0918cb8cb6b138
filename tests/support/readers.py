"""Helpers that read tables from strings and bytes, and that extract their contents for comparison."""

from pathlib import Path
from tempfile import TemporaryDirectory

from engine.data.readers import delimited, read_file, read_text, text_file
from engine.data.table import ReadOptions
from engine.progress import run_to_completion


def read_content(content, options=None, *, file_name="data.csv", required_columns=(), **option_fields):
    """Write `content` (str or bytes) to a file, and read it with `options` or `ReadOptions(**option_fields)`."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        path = Path(directory, file_name)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return run_to_completion(read_file(path, options or ReadOptions(**option_fields), required_columns))


def read_column(*cells, separator="\t", **read_arguments):
    """Read a file with an index column and a column of `cells`, which starts on line 2, and return the latter."""
    lines = "".join(f"{index}{separator}{cell}\n" for index, cell in enumerate(cells))
    return read_content(f"i{separator}v\n{lines}", **read_arguments).columns[1]


def parse_table(text, name="data.csv"):
    """Read `text` as pasted data, into a table called `name`."""
    return run_to_completion(read_text(text, name))


def force_block_parsing(monkeypatch, block_character_count=300):
    """Lower the reader's thresholds, so that small files are parsed like large ones: in blocks, with pandas."""
    monkeypatch.setattr(text_file, "BLOCK_CHARACTER_COUNT", block_character_count)
    monkeypatch.setattr(delimited, "MAX_CELLS_WITHOUT_PANDAS", 0)
    monkeypatch.setattr(delimited, "SLOW_PATH_CELL_COUNT", 10)


def get_column_names(table):
    """Return the name of each column, without its unit."""
    return [column.name for column in table.columns]


def get_column_values(table):
    """Return the values of each column as a list."""
    return [column.values.tolist() for column in table.columns]


def get_skipped_line_numbers(table):
    """Return the line number of each row that the reader skipped."""
    return [skipped_row.line for skipped_row in table.skipped_rows]
