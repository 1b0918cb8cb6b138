"""The reader for delimited text. A first pass samples the lines, and a second reads the rows of the selected table."""

import codecs
import hashlib
import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np

from engine import limits
from engine.arrays import BoolArray
from engine.data.readers.background import run_in_thread, wait_for_future
from engine.data.readers.block_parser import ParsedBlock, parse_block
from engine.data.readers.cell_types import NUMBER_CELL
from engine.data.readers.dialect_detection import detect_dialect
from engine.data.readers.numerals import DecimalMark
from engine.data.readers.records import Dialect, NumberedLine
from engine.data.readers.row_classification import (
    CONTEXT_LINE_COUNT,
    HEAD_LINE_COUNT,
    classify_records,
    select_sample_lines,
)
from engine.data.readers.table_builder import IN_BODY, OUTSIDE_TABLE, TableBuilder, assemble_table, make_no_table_error
from engine.data.readers.table_layout import TableLayout, infer_table_layout
from engine.data.readers.table_selection import select_table
from engine.data.readers.text_file import LineBlock, TextFile
from engine.data.table import ReadOptions, Table
from engine.errors import require
from engine.progress import Job, Progress

MAX_CELLS_WITHOUT_PANDAS = 12_000
"""Up to this many cells, parsing them one by one is faster than importing pandas."""
SLOW_PATH_CELL_COUNT = 600
"""The number of leading cells that are always parsed one by one, to detect the decimal mark."""
_SMALL_BLOCK_FRACTION = 1 / 8
"""The relative size of blocks that are converted to Python strings, which holds the GIL."""
_WORKER_COUNT = min(os.cpu_count() or 1, 3)
_MISSING_ROW_PATTERN = re.compile(r'(?:.*[,;|\t ])?"?(?:NA|N/A|NaN|null)"?[,;|\t ]*', re.IGNORECASE)
"""Matches a line that ends in a missing-value marker. It is a data row, even if it has no numbers."""
_PACKED_JCAMP_PATTERN = re.compile(r"##[\w ]+= *\(X\+\+")


def read_delimited(text_file: TextFile, options: ReadOptions, required_columns: Sequence[str] = ()) -> Job[Table]:
    """Read a table from `text_file`. See `read_file` for the other parameters."""
    # Freeing one large array raises glibc's mmap threshold, so that block buffers are reused. Otherwise page faults on
    # fresh buffers take a third of the total time.
    np.empty(30 << 20, np.uint8)
    checksum_future = run_in_thread(partial(_compute_checksum, text_file))
    sample, line_count, notes = yield from _read_sample(text_file, options)
    layout_future = run_in_thread(partial(_detect_layout, text_file, sample, line_count, options, required_columns))
    dialect, layout = yield from wait_for_future(layout_future, progress_fraction=0)
    add_all_records = partial(_add_all_records, text_file, dialect)
    table = yield from assemble_table(text_file.name, layout, add_all_records, dialect.separator)
    with text_file.open_text() as file:
        encoding = None if text_file.is_pasted else codecs.lookup(file.encoding).name
    return replace(
        table,
        checksum=(yield from wait_for_future(checksum_future)),
        resolved_options=replace(table.resolved_options, encoding=encoding),
        notes=table.notes + notes,
    )


def _compute_checksum(text_file: TextFile) -> str:
    with text_file.open_binary() as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_sample(text_file: TextFile, options: ReadOptions) -> Job[tuple[list[NumberedLine], int, tuple[str, ...]]]:
    """Return the sampled lines, the total line count, and a note if there were too many non-numeric lines to sample."""
    sample: list[NumberedLine] = []
    notes: tuple[str, ...] = ()
    last_line = 0
    anchor_budget = limits.MAX_NON_NUMERIC_LINES
    for block in text_file.iterate_blocks(_SMALL_BLOCK_FRACTION):
        last_line = block.first_line + block.line_count - 1
        limits.require_at_most(last_line - HEAD_LINE_COUNT, limits.MAX_ROWS, "rows")
        non_numeric_lines = block.decode_lines(block.find_non_numeric_lines()) if anchor_budget >= 0 else []
        anchor_lines = [number for number, text in non_numeric_lines if not _MISSING_ROW_PATTERN.fullmatch(text)]
        if 0 <= anchor_budget < len(anchor_lines):
            notes = (f"Other tables were not looked for below line {anchor_lines[anchor_budget]:,}.",)
        # The edges are sampled too, because the context of an anchor may cross a block boundary.
        edge_lines = [block.first_line, last_line] if anchor_lines else []
        sampled_anchors = np.array(anchor_lines[:anchor_budget] + edge_lines, int)
        sample += block.decode_lines(select_sample_lines(sampled_anchors, block.first_line, last_line, options))
        anchor_budget -= len(anchor_lines)
        yield Progress(0)
    if last_line:
        tail_first_line = max(sample[-1][0] + 1, block.first_line, last_line - CONTEXT_LINE_COUNT)
        sample += block.decode_lines(np.arange(tail_first_line, last_line + 1))
    return sample, last_line, notes


def _detect_layout(
    text_file: TextFile,
    sample: list[NumberedLine],
    line_count: int,
    options: ReadOptions,
    required_columns: Sequence[str],
) -> tuple[Dialect, TableLayout]:
    """Return the dialect of `sample` and the layout of the table to read, or raise an `InputError` if there is none."""
    name = text_file.name
    require(any(text.strip() for _, text in sample), f"{name} is empty. Choose something with rows of numbers.")
    require(
        not any(_PACKED_JCAMP_PATTERN.match(text) for _, text in sample),
        f"{name} is a packed JCAMP-DX spectrum, with many y values to a line. Export it as x, y pairs or as CSV.",
    )
    dialect, records = detect_dialect(sample, options, text_file.is_pasted)
    rows = classify_records(records, dialect.is_whitespace_delimited)
    if (text_file.is_pasted or options.keep_lines) and not any(row.has_values for row in rows):
        # Text alone is accepted too. Typing the rows below the first as numbers lets them be detected as a table.
        data_start = 1 if len(rows) > 1 else 0
        rows[data_start:] = [replace(row, cell_types=NUMBER_CELL * len(row.cell_types)) for row in rows[data_start:]]
    if selected_table := select_table(rows, line_count, options, required_columns):
        return dialect, infer_table_layout(selected_table)
    raise make_no_table_error(name, options)


def _add_all_records(text_file: TextFile, dialect: Dialect, table_builder: TableBuilder) -> Job[None]:
    """Add every line of the table to `table_builder`. For a large table, worker threads parse a few blocks ahead."""
    layout = table_builder.layout
    fast_path_first_line = _find_fast_path_first_line(table_builder, dialect)
    pending_blocks: deque[tuple[LineBlock, BoolArray, Future[ParsedBlock]]] = deque()
    with ThreadPoolExecutor(_WORKER_COUNT) as executor:
        for block in _iterate_unquoted_blocks(text_file, dialect, table_builder):
            regions = table_builder.line_regions[block.first_line : block.first_line + block.line_count].copy()
            slow_path_regions = regions[: max(fast_path_first_line - block.first_line, 0)]
            yield from _add_lines(table_builder, dialect, block, slow_path_regions != OUTSIDE_TABLE)
            slow_path_regions[:] = OUTSIDE_TABLE
            if regions.any():
                decimal_mark = _infer_decimal_mark(table_builder, dialect)
                future = executor.submit(parse_block, block, regions == IN_BODY, layout, dialect, decimal_mark)
                pending_blocks.append((block, regions != OUTSIDE_TABLE, future))
                # While the decimal mark is unknown, each block is finished at once, because it may prove the mark.
                while len(pending_blocks) > (_WORKER_COUNT + 1 if decimal_mark else 0):
                    yield from _add_parsed_block(table_builder, dialect, *pending_blocks.popleft())
        while pending_blocks:
            yield from _add_parsed_block(table_builder, dialect, *pending_blocks.popleft())


def _find_fast_path_first_line(table_builder: TableBuilder, dialect: Dialect) -> int:
    """Return the first line to parse with pandas, or `table_builder.end_line` if pandas is not to be used."""
    layout = table_builder.layout
    first_line = layout.selected_table.spans[0].first_line
    is_large = (table_builder.end_line - first_line) * layout.field_count > MAX_CELLS_WITHOUT_PANDAS
    if is_large and dialect.separator.isascii() and not dialect.is_multi_space_delimited:
        return first_line + SLOW_PATH_CELL_COUNT // layout.field_count
    return table_builder.end_line


def _iterate_unquoted_blocks(text_file: TextFile, dialect: Dialect, table_builder: TableBuilder) -> Iterator[LineBlock]:
    """Yield the blocks of `text_file` up to the end of the table, with their quotes stripped."""
    for block in text_file.iterate_blocks(1 if table_builder.layout.is_plain_numeric else _SMALL_BLOCK_FRACTION):
        if block.first_line >= table_builder.end_line:
            return
        data = dialect.strip_quotes(block.data)
        yield block if data is block.data else LineBlock(data, block.first_line)  # Reuse keeps its cached properties.


def _infer_decimal_mark(table_builder: TableBuilder, dialect: Dialect) -> DecimalMark | None:
    """Return the decimal mark of the rows read so far, or None if there is no evidence or it is conflicting."""
    marks: set[DecimalMark] = table_builder.infer_decimal_marks() or ({"."} if dialect.separator == "," else set())
    return marks.pop() if len(marks) == 1 else None


def _add_lines(table_builder: TableBuilder, dialect: Dialect, block: LineBlock, line_mask: BoolArray) -> Job[None]:
    """Parse and add the lines of `block` that are in `line_mask`, cell by cell."""
    lines = block.decode_lines(block.first_line + np.flatnonzero(line_mask))
    yield from table_builder.add_records(dialect.iterate_records(lines))


def _add_parsed_block(
    table_builder: TableBuilder, dialect: Dialect, block: LineBlock, line_mask: BoolArray, future: Future[ParsedBlock]
) -> Job[None]:
    """Add the regular lines of `block` from the result of `future`, and the other lines in `line_mask` cell by cell."""
    progress = Progress((block.first_line + int(line_mask.argmax())) / table_builder.end_line)
    is_regular, columns = yield from wait_for_future(future, progress.fraction)
    block_lines = slice(block.first_line, block.first_line + len(line_mask))
    table_builder.is_row[block_lines] |= is_regular
    for column_builder, column in zip(table_builder.column_builders, columns, strict=False):
        if isinstance(column, list):
            column_builder.add_cells(block.first_line + np.flatnonzero(is_regular), column)
        else:
            column_builder.values[block_lines][is_regular] = column
        yield progress
    yield from _add_lines(table_builder, dialect, block, line_mask & ~is_regular)
