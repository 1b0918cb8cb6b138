"""Seeded fuzzing of the text reader. POLYSWEEP_FUZZ multiplies the number of seeds."""

import os
import random
from dataclasses import dataclass

import numpy as np
import pytest

from engine.data.readers import DEFAULT_READ_OPTIONS, read_text
from engine.data.table import ReadOptions
from engine.errors import InputError
from engine.progress import run_to_completion
from tests.support.readers import force_block_parsing, get_column_names, get_skipped_line_numbers, read_content

SEEDS = range(150 * int(os.environ.get("POLYSWEEP_FUZZ", "1")))
COLUMN_NAMES = ["time", "dose", "signal", "Temp", "mass", "p_in", "µ"]
PREAMBLE_TEMPLATES = [
    "Run 7",
    "Operator: A. N. Other",
    "Gain{separator}5",
    "Date{separator}2024-01-05",
    "# 1{separator}2",
    "",
    "Range 0, 10; ok",
]
INTERRUPTION_TEMPLATES = ["", "# paused", "lamp changed", "{header}"]
FOOTER_TEMPLATES = ["End of data", "Mean{separator}4", "", "Points:{separator}12"]
MUTATION_TOKENS = [
    *'",;|\t \n\n\r#.-+e%:/0123456789',
    *("NA", "x", "é", "1,234", "1.5", "01/02/03", "Total", "True", "inf"),
]


@dataclass(frozen=True)
class GeneratedFile:
    """The text of a file, and the table that it contains."""

    text: str
    column_names: list[str]
    """Empty if the file has no header."""
    values: np.ndarray
    """The numeric columns, of shape (row_count, column_count)."""
    line_numbers: list[int]


def generate_file(seed):
    """Generate a table of known values with a random dialect, preamble, interruptions and footer."""
    rng = random.Random(seed)
    separator = rng.choice([",", ";", "\t", "|", " ", "   ", ", "])
    decimal_mark = "." if "," in separator else rng.choice(".,")
    column_names = rng.sample(COLUMN_NAMES, rng.randint(2, 5))
    format_specs = [rng.choice([".0f", ".2f", ".4e", ".17g"]) for _ in column_names]
    format_specs[-1] = ".2f"
    tags = rng.choice([None, None, ["red", "green"], ["2024-01-05", "2024-02-06"]])
    quote = rng.choice(["", "", '"'])
    line_suffix = rng.choice(["", "", separator.strip()])
    header = separator.join([*column_names, "tag"] if tags else column_names) + line_suffix

    def draw_lines(templates, max_line_count):
        line_count = rng.randint(0, max_line_count)
        return [rng.choice(templates).format(separator=separator, header=header) for _ in range(line_count)]

    lines = draw_lines(PREAMBLE_TEMPLATES, rng.choice([0, 3, 12]))
    has_header = rng.random() < 0.8 or bool(lines)
    if has_header:
        lines.append(header)

    values, line_numbers = [], []
    for row_index in range(rng.choice([3, 8, 60])):
        cells = [format(rng.gauss(0, 500), format_spec) for format_spec in format_specs]
        values.append([float(cell) for cell in cells])
        cells = [cell.replace(".", decimal_mark) for cell in cells]
        if row_index > 1 and rng.random() < 0.1:
            missing_index = rng.randrange(len(cells))
            cells[missing_index] = rng.choice(["NA", "?", "overload"] if missing_index else ["NA", "?"])
            values[-1][missing_index] = np.nan
        if has_header and row_index > 0 and rng.random() < 0.05:
            lines += draw_lines(INTERRUPTION_TEMPLATES, 1)
        if tags:
            cells.append(rng.choice(tags))
        lines.append(separator.join(quote + cell + quote for cell in cells) + line_suffix)
        line_numbers.append(len(lines))
    lines += draw_lines(FOOTER_TEMPLATES, 2)

    text = rng.choice(["\n", "\r\n", "\r"]).join(lines)
    return GeneratedFile(text, column_names if has_header else [], np.array(values), line_numbers)


def generate_corrupt_text(seed):
    """Splice random tokens into a generated file or, for every fourth seed, into an empty string."""
    rng = random.Random(seed)
    text = generate_file(seed).text if seed % 4 else ""
    for _ in range(rng.choice([1, 5, 30])):
        offset = rng.randint(0, len(text))
        text = text[:offset] + rng.choice(MUTATION_TOKENS) + text[offset + rng.randint(0, 2) :]
    return text


def assert_table_is_consistent(table):
    line_numbers = table.line_numbers.tolist() + get_skipped_line_numbers(table)
    assert len(set(line_numbers)) == len(line_numbers)
    assert len(set(get_column_names(table))) == len(table.columns) > 0
    assert all(len(column.values) == table.row_count for column in table.columns)


def read_snapshot(text, options=DEFAULT_READ_OPTIONS):
    """Read `text`, check the reader's invariants, and return the error message or a comparable copy of the table."""
    try:
        table = run_to_completion(read_text(text, "fuzz", options))
    except InputError as error:
        assert "\n" not in str(error)
        return str(error)
    assert_table_is_consistent(table)
    # Adding 0 normalizes -0.0, and conversion to a string makes NaNs compare equal.
    columns = [
        (column.name, column.kind, str((column.values + 0).tolist()), column.labels, column.unparsed_cells)
        for column in table.columns
    ]
    return table.line_numbers.tolist(), table.skipped_rows, columns


@pytest.mark.parametrize("uses_blocks", [False, True], ids=["cell parser", "block parser"])
def test_generated_tables_are_recovered(monkeypatch, uses_blocks):
    if uses_blocks:
        force_block_parsing(monkeypatch, 1000)
    for seed in SEEDS:
        expected = generate_file(seed)
        table = read_content(expected.text)
        numeric_columns = table.columns[: expected.values.shape[1]]
        actual_values = np.transpose([column.values for column in numeric_columns])
        assert table.line_numbers.tolist() == expected.line_numbers, seed
        assert np.array_equal(actual_values, expected.values, equal_nan=True), seed
        if expected.column_names:
            assert [column.name for column in numeric_columns] == expected.column_names, seed


def test_block_parser_matches_cell_parser_on_corrupt_text(monkeypatch):
    expected_snapshots = [read_snapshot(generate_corrupt_text(seed)) for seed in SEEDS]
    force_block_parsing(monkeypatch, 100_000)
    for seed in SEEDS:
        assert read_snapshot(generate_corrupt_text(seed)) == expected_snapshots[seed], seed


def test_random_options_yield_table_or_input_error():
    for seed in SEEDS:
        rng = random.Random(seed)
        options = ReadOptions(
            separator=rng.choice([None, None, *",; \t.^é"]),
            decimal=rng.choice([None, ".", ","]),
            header_line=rng.choice([None, None, 0, 1, 3]),
            first_line=rng.choice([None, None, 1, 4, 9]),
            last_line=rng.choice([None, None, 5, 50]),
            date_order=rng.choice([None, "dmy", "ymd"]),
            short_header=rng.choice([None, "left", "right"]),
        )
        assert read_snapshot(generate_corrupt_text(seed), options), seed
