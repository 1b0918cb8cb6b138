"""Assembly of a `Table` from the records of a text file or a worksheet."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import batched, islice, zip_longest
from math import ceil

import numpy as np
from numpy.typing import NDArray

from engine import limits
from engine.arrays import BoolArray, IntArray
from engine.data.readers.background import run_in_thread, wait_for_future
from engine.data.readers.cell_types import ColumnType, infer_column_type
from engine.data.readers.column_builders import (
    BUILDER_BY_KIND,
    ColumnBuilder,
    DateColumnBuilder,
    NumberColumnBuilder,
    TextColumnBuilder,
)
from engine.data.readers.column_names import deduplicate_names
from engine.data.readers.dates import unwrap_midnight
from engine.data.readers.numerals import DecimalMark
from engine.data.readers.records import Record
from engine.data.readers.row_validation import SUMMARY_ROW_REASON
from engine.data.readers.table_layout import TableLayout
from engine.data.readers.table_selection import SelectedTable
from engine.data.table import Column, DateOrder, ReadOptions, SkippedRow, Table
from engine.errors import InputError
from engine.progress import Job, Progress

_BATCH_CELL_COUNT = 8_000
_TYPE_SAMPLE_SIZE = 1_000
"""The approximate number of cells from which a column's type is checked after it has been read."""
_MAX_FOOTER_LINES = 1_000
"""The number of footer lines that are reported individually. The last report covers any further lines."""

OUTSIDE_TABLE, IN_FOOTER, IN_BODY, FORCED_ROW = range(4)
"""The values of `TableBuilder.line_regions`. A forced row is one that `ReadOptions.keep_lines` includes."""


class TableBuilder:
    """Accumulates the records of one table. Its arrays are indexed by line number, so records can come in any order.

    Attributes:
        separator: The separator of a text file, or None for a worksheet.
        hidden_lines: The rows that a worksheet hides.
        line_regions: The region of each line, shape (line_count + 1,).
        end_line: The line after the last one that must be read.
        is_row: Whether each line has been accepted as a data row, shape (line_count + 1,).
    """

    def __init__(self, layout: TableLayout, separator: str | None, hidden_lines: Collection[int]) -> None:
        selected_table = layout.selected_table
        max_row_count = selected_table.spans[-1].last_line - selected_table.detected_table.header.line_number
        limits.require_table_size(max_row_count, len(layout.column_names))
        self.layout = layout
        self.options = selected_table.requested_options
        self.separator = separator
        self.hidden_lines = hidden_lines
        self.line_regions = _assign_line_regions(selected_table)
        self.end_line = len(self.line_regions) - int(self.line_regions[::-1].astype(bool).argmax())
        self.is_row = np.zeros(len(self.line_regions), bool)
        self.column_builders = [
            BUILDER_BY_KIND[column_type.kind](column_type, self.options, np.empty(len(self.is_row)))
            for column_type in layout.column_types
        ]
        self.skipped_rows: list[SkippedRow] = []

    def add_records(self, records: Iterable[Record]) -> Job[None]:
        """Parse those `records` that are data rows, and add the other non-blank ones to `skipped_rows`."""
        column_count = len(self.column_builders)
        for batch in batched(records, _BATCH_CELL_COUNT // (column_count + 2) + 10, strict=False):
            if rows := [record for record in batch if self._accept_record(*record)]:
                line_numbers = np.array([row.line_number for row in rows])
                self.is_row[line_numbers] = True
                # The leading dummy row makes the transpose cover every column, even if all rows are short.
                cells_by_column = zip_longest([""] * column_count, *(row.cells for row in rows), fillvalue="")
                for builder, cells in zip(self.column_builders, cells_by_column, strict=False):
                    builder.add_cells(line_numbers, cells[1:])
            yield Progress(batch[0].line_number / self.end_line)

    def _accept_record(self, line_number: int, cells: Sequence[str]) -> bool:
        """Return whether the record is a data row. If it is neither that nor blank, add it to `skipped_rows`."""
        if self.line_regions[line_number] == FORCED_ROW or not any(cells):
            return any(cells)
        is_hidden = line_number in self.hidden_lines
        reason = "hidden in the workbook" if is_hidden else self.layout.row_validator.get_skip_reason(cells)
        if self.line_regions[line_number] == IN_FOOTER:
            reason = "after the chosen last line" if self.options.last_line else reason or "in the footer"
            footer_last_line = self.layout.selected_table.spans[-1].footer_last_line
            if line_number == self.end_line - 1 < footer_last_line:
                reason += f", like all from here to line {footer_last_line}"
        if reason:
            self.skipped_rows.append(SkippedRow(line_number, reason))
        return not reason

    @property
    def _number_builders(self) -> list[NumberColumnBuilder]:
        return [builder for builder in self.column_builders if isinstance(builder, NumberColumnBuilder)]

    def infer_decimal_marks(self) -> set[DecimalMark]:
        """Return the specified decimal mark, or else those that the rows read so far support: none, one or both."""
        if self.options.decimal:
            return {self.options.decimal}
        builders = self._number_builders
        proven_marks = {mark for builder in builders for mark in builder.proven_decimal_marks}
        ambiguous_marks = {mark for builder in builders for mark in builder.ambiguous_examples}
        # The point in 1.234 is assumed to be decimal, unless semicolons suggest a locale with decimal commas, or a
        # cell such as 1,234 or 987 suggests thousands separators.
        suggests_grouping = "," in ambiguous_marks or any(
            builder.ambiguous_examples and builder.has_three_digit_integer for builder in builders
        )
        assumes_point = self.separator == "," or not (self.separator == ";" or suggests_grouping)
        return proven_marks or ({"."} if "." in ambiguous_marks and assumes_point else set())

    def drop_totals_row(self) -> None:
        """Skip the last row if its first column has no value, and its numbers are the sums of the rows above."""
        last_line = len(self.is_row) - 1 - int(self.is_row[::-1].argmax())
        is_requested = self.line_regions[last_line] == FORCED_ROW or self.options.last_line
        if is_requested or not np.isnan(self.column_builders[0].values[last_line]):
            return
        is_row_above = self.is_row[:last_line]
        columns = [builder.values for builder in self._number_builders if np.isfinite(builder.values[last_line])]
        last_values = [values[last_line] for values in columns]
        with np.errstate(all="ignore"):
            sums = np.array([np.nansum(values[:last_line][is_row_above]) for values in columns])
            if is_row_above.sum() > 2 and sums.any() and np.allclose(sums, last_values, rtol=1e-6, atol=0):
                self.is_row[last_line] = False
                self.skipped_rows.append(SkippedRow(last_line, SUMMARY_ROW_REASON))

    def build_table(self, name: str) -> Table:
        """Resolve the ambiguous cells, and return the table without a checksum. The builder cannot be reused."""
        selected_table = self.layout.selected_table
        line_numbers = np.arange(len(self.is_row), dtype=np.int32)[self.is_row]
        decimal_marks = self.infer_decimal_marks()
        orders_by_builder, date_order = self._infer_date_orders()
        columns, column_notes = self._build_columns(line_numbers, decimal_marks, orders_by_builder)
        if not columns:
            raise make_no_table_error(name, self.options)
        if self.options.stack_tables:
            columns.append(self._build_title_column(line_numbers))
        is_mark_unknown = not decimal_marks and any(column.ambiguity and column.kind == "number" for column in columns)
        has_other_tables = len(selected_table.table_titles) > 1
        return Table(
            name=name,
            checksum="",
            columns=tuple(columns),
            line_numbers=line_numbers,
            requested_options=self.options,
            resolved_options=replace(
                self.options,
                separator=self.separator,
                decimal=None if is_mark_unknown else "," if decimal_marks == {","} else ".",
                header_line=selected_table.detected_table.header.line_number,
                first_line=int(line_numbers[0]),
                last_line=int(line_numbers[-1]),
                date_order=date_order,
                table=selected_table.table_number if has_other_tables else None,
            ),
            skipped_rows=tuple(sorted(self.skipped_rows, key=lambda skipped_row: skipped_row.line)),
            notes=(*self.layout.notes, *column_notes),
            table_titles=selected_table.table_titles if has_other_tables else (),
            same_header_table_numbers=selected_table.same_header_table_numbers if has_other_tables else (),
        )

    def _infer_date_orders(self) -> tuple[dict[ColumnBuilder, list[DateOrder]], DateOrder | None]:
        """Return the possible orders of each date column, and the order of the file if it is known.

        An order that one column proves also resolves the other columns that allow it.
        """
        orders_by_builder: dict[ColumnBuilder, list[DateOrder]] = {
            builder: builder.find_possible_orders()
            for builder in self.column_builders
            if isinstance(builder, DateColumnBuilder)
        }
        proven_orders = {orders[0] for orders in orders_by_builder.values() if len(orders) == 1}
        file_order = self.options.date_order or (proven_orders.pop() if len(proven_orders) == 1 else None)
        if file_order:
            orders_by_builder |= {
                builder: [file_order] for builder, orders in orders_by_builder.items() if file_order in orders
            }
        return orders_by_builder, file_order

    def _build_columns(
        self,
        line_numbers: IntArray,
        decimal_marks: set[DecimalMark],
        orders_by_builder: dict[ColumnBuilder, list[DateOrder]],
    ) -> tuple[list[Column], list[str]]:
        """Return the columns for the rows on `line_numbers`, omitting empty unnamed ones, and notes about them."""
        is_contiguous = line_numbers[-1] - line_numbers[0] < len(line_numbers)
        row_selector = slice(line_numbers[0], line_numbers[-1] + 1) if is_contiguous else self.is_row  # Avoids a copy.
        columns: list[Column] = []
        notes: list[str] = []
        for index, (builder, name) in enumerate(zip(self.column_builders, self.layout.column_names, strict=True)):
            ambiguity = None
            if isinstance(builder, NumberColumnBuilder):
                ambiguity = builder.resolve_decimal_mark(name, decimal_marks)
                if len(builder.proven_decimal_marks) > 1:
                    notes.append(f"Column {name!r} has both decimal points and decimal commas.")
            elif isinstance(builder, DateColumnBuilder):
                ambiguity = builder.resolve_date_order(name, orders_by_builder[builder])
            builder.values = builder.values[row_selector]
            labels, unparsed_cells = builder.finalize_text_cells(line_numbers)
            if builder.column_type.is_time_of_day and unwrap_midnight(builder.values):
                notes.append(f"The times in column {name!r} pass midnight, and count on into the next day.")
            if self.layout.is_column_named[index] or unparsed_cells or not np.isnan(builder.values).all():
                columns.append(
                    Column(
                        name=name,
                        kind=builder.column_type.kind,
                        values=builder.values,
                        unit=self.layout.units[index] or builder.column_type.unit,
                        labels=labels,
                        unparsed_cells=unparsed_cells,
                        ambiguity=ambiguity,
                        file_column_number=index + 1,
                    )
                )
        return columns, notes

    def _build_title_column(self, line_numbers: IntArray) -> Column:
        """Return a text column with the title of the stacked table that each row comes from."""
        spans = self.layout.selected_table.spans
        labels, code_by_span = np.unique([span.title for span in spans], return_inverse=True)
        span_indices = np.searchsorted([span.first_line for span in spans[1:]], line_numbers, side="right")
        name = deduplicate_names([*self.layout.column_names, "Table"])[-1]
        return Column(name, "text", code_by_span[span_indices].astype(float), labels=tuple(labels.tolist()))


def assemble_table(
    name: str,
    layout: TableLayout,
    add_all_records: Callable[[TableBuilder], Job[None]],
    separator: str | None = None,
    hidden_lines: Collection[int] = (),
) -> Job[Table]:
    """Read the table with this `layout`. If the sample gave a wrong column type, read it once more with the right one.

    Args:
        name: The name of the table, which error messages also use.
        layout: The layout that was inferred from the sample.
        add_all_records: Adds every line that is not `OUTSIDE_TABLE` to the builder that it receives.
        separator: The separator of a text file, or None for a worksheet.
        hidden_lines: The rows that a worksheet hides, which are skipped.

    Raises:
        InputError: If the table exceeds a size limit, or has no data rows.
    """
    overridden_names = {override.name.casefold() for override in layout.selected_table.requested_options.kinds}
    for _ in range(2):
        table_builder = TableBuilder(layout, separator, hidden_lines)
        yield from add_all_records(table_builder)
        if not table_builder.is_row.any():
            raise make_no_table_error(name, table_builder.options)
        table_builder.drop_totals_row()
        column_types = tuple(
            builder.column_type
            if column_name.casefold() in overridden_names
            else _reinfer_column_type(builder, table_builder.is_row)
            for builder, column_name in zip(table_builder.column_builders, layout.column_names, strict=True)
        )
        if column_types == layout.column_types:
            break
        layout = replace(layout, row_validator=replace(layout.row_validator, column_types=column_types))
    return (yield from wait_for_future(run_in_thread(partial(table_builder.build_table, name))))


def make_no_table_error(name: str, options: ReadOptions) -> InputError:
    """Return the error for an input without data rows. Its remedy depends on whether `options` could be the cause."""
    if options.first_line or options.header_line or options.last_line or options.separator or options.encoding:
        return InputError(f"{name} has no rows of numbers. Check the chosen lines, separator and encoding.")
    return InputError(f"{name} has no rows of numbers. Export the data as a table, such as CSV.")


def _assign_line_regions(selected_table: SelectedTable) -> NDArray[np.int8]:
    """Return the region of each line, indexed by line number."""
    line_regions = np.full(selected_table.line_count + 1, OUTSIDE_TABLE, np.int8)
    for span in selected_table.spans:
        footer_last_line = min(span.footer_last_line, span.last_line + _MAX_FOOTER_LINES)
        line_regions[span.first_line : span.last_line + 1] = IN_BODY
        line_regions[span.last_line + 1 : footer_last_line + 1] = IN_FOOTER
    for line_range in selected_table.requested_options.keep_lines:
        line_regions[line_range.first : line_range.last + 1] = FORCED_ROW
    line_regions[selected_table.detected_table.header.line_number] = OUTSIDE_TABLE
    return line_regions


def _reinfer_column_type(builder: ColumnBuilder, is_row: BoolArray) -> ColumnType:
    """Infer the type of a text column, or of a mostly unparsed number column, from evenly spaced cells.

    The strides are odd, so that a column that alternates between two types of cell is sampled fairly.
    """
    cells: list[str] = []
    if isinstance(builder, TextColumnBuilder):
        codes = builder.values[is_row]
        codes = codes[~np.isnan(codes)]
        labels = list(builder.code_by_label)
        cells = [labels[int(code)] for code in codes[:: len(codes) // _TYPE_SAMPLE_SIZE | 1]]
    elif isinstance(builder, NumberColumnBuilder) and builder.unparsed_cells:
        parsed_count = int(np.count_nonzero(~np.isnan(builder.values) & is_row))
        if len(builder.unparsed_cells) > parsed_count:
            stride = len(builder.unparsed_cells) // _TYPE_SAMPLE_SIZE | 1
            unparsed_sample = islice(builder.unparsed_cells.items(), 0, None, stride)
            cells = [cell for line_number, cell in unparsed_sample if is_row[line_number]]
            # The text of parsed cells is not stored, so placeholders represent them in the same proportion.
            cells += [f"1{builder.column_type.unit}"] * ceil(parsed_count / stride)
    return infer_column_type(cells) if cells else builder.column_type
