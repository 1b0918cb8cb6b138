"""The preview of the data: the table's cells as text, with each row's role in the split, in the requested order."""

from dataclasses import dataclass, replace

import numpy as np

from engine import pipeline
from engine.arrays import FloatArray, IntArray
from engine.data.cell_text import format_cell
from engine.data.sample_types import SAMPLE_TYPE_DISPLAY_NAMES
from engine.data.simulation import SEED_CHECKSUM_PREFIX
from engine.data.table import Column, Table
from engine.data.transformed_table import is_computed, to_transformed_table
from engine.errors import InputError
from engine.graph.node import node
from engine.pipeline.context import Context
from engine.presentation.data.filtered_rows import get_filtered_out_row_indices
from engine.splits.splitters import EXCLUDED, TEST, VALIDATION
from engine.test_set.masking import CellMask

OMITTED_LABEL, UNASSIGNED_LABEL, FILTERED_OUT_LABEL = -4, -5, -6
"""Split labels for rows that are not in the split. They continue the negative labels of `engine.splits.splitters`."""
SAMPLE_TYPE_LABEL_OFFSET = -7
"""A sample that is not a standard has the split label `SAMPLE_TYPE_LABEL_OFFSET - sample_type`."""
SIGNIFICANT_DIGITS = 6
"""The display precision of computed and simulated numbers. Numbers from a file are displayed as they were read."""
SEPARATOR_NAMES = frozendict({",": "Comma", ";": "Semicolon", "\t": "Tab", "|": "Pipe", " ": "Spaces"})
SPLIT_LABEL_NAMES = frozendict(
    {
        VALIDATION: "validation",
        TEST: "test",
        EXCLUDED: "excluded",
        OMITTED_LABEL: "left out",
        UNASSIGNED_LABEL: "",
        FILTERED_OUT_LABEL: "filtered",
        **{SAMPLE_TYPE_LABEL_OFFSET - sample_type: name for sample_type, name in enumerate(SAMPLE_TYPE_DISPLAY_NAMES)},
    }
)


def _format_computed_number(value: float) -> str:
    """Round `value` to `SIGNIFICANT_DIGITS`, but keep up to 15 digits before the decimal point. NaN is empty."""
    format_spec = ".0f" if 10**SIGNIFICANT_DIGITS <= abs(value) < 1e15 else f".{SIGNIFICANT_DIGITS}g"
    return "" if np.isnan(value) else format(value, format_spec)


@dataclass(frozen=True, eq=False)
class TablePreview:
    """A table prepared for display. The `row_index` of each method counts the rows in display order."""

    table: Table
    split_labels: IntArray
    """The label of each row of `table`: a fold index, or a key of `SPLIT_LABEL_NAMES`."""
    cell_mask: CellMask
    is_k_fold: bool = False
    row_indices: IntArray | None = None
    """The row of `table` for each displayed row, or None to display all rows in their original order."""

    @property
    def row_count(self) -> int:
        """The number of displayed rows."""
        return self.table.row_count if self.row_indices is None else len(self.row_indices)

    @property
    def is_simulated(self) -> bool:
        """Whether the table comes from a simulation."""
        return self.table.checksum.startswith(SEED_CHECKSUM_PREFIX)

    @property
    def columns(self) -> tuple[Column, ...]:
        """The displayed columns. A simulation's last column is omitted because it repeats the split labels."""
        return self.table.columns[:-1] if self.is_simulated else self.table.columns

    @property
    def read_options_summary(self) -> str:
        """A one-line description of how the file was read."""
        if self.is_simulated:
            return f"{self.table.row_count:,} simulated rows"
        if file_names := to_transformed_table(self.table).file_names:
            return f"{len(file_names)} files, stacked: {', '.join(file_names)}"
        options, table_count = self.table.resolved_options, len(self.table.table_titles)
        phrases = [f"Sheet “{options.sheet}”"] if options.sheet else []
        if options.table:
            phrases.append("Tables stacked" if options.stack_tables else f"Table {options.table} of {table_count}")
        if options.encoding not in (None, "utf-8", "utf-8-sig"):
            phrases.append(f"Encoding: {options.encoding}")
        if options.separator:
            phrases.append(f"Separator: {SEPARATOR_NAMES.get(options.separator, options.separator).lower()}")
        if options.decimal:
            phrases.append("decimal comma" if options.decimal == "," else "decimal point")
        phrases.append(f"header on line {options.header_line}" if options.header_line else "no header")
        return " · ".join([*phrases, f"data on lines {options.first_line:,} to {options.last_line:,}"])

    def _to_table_index(self, row_index: int) -> int:
        return row_index if self.row_indices is None else int(self.row_indices[row_index])

    def get_row_key(self, row_index: int) -> int:
        """Return the key by which exclusions refer to the row."""
        return int(self.table.row_keys[self._to_table_index(row_index)])

    def get_line_number(self, row_index: int) -> int:
        """Return the line number of the row in its file."""
        return int(self.table.line_numbers[self._to_table_index(row_index)])

    def format_split_label(self, row_index: int) -> str:
        """Return the row's role in the split, such as "test" or "fold 3"."""
        label = int(self.split_labels[self._to_table_index(row_index)])
        return SPLIT_LABEL_NAMES.get(label, f"fold {label + 1}" if self.is_k_fold else "training")

    def is_omitted(self, row_index: int) -> bool:
        """Return whether the row is excluded by the user or has unusable values."""
        return self.split_labels[self._to_table_index(row_index)] in (EXCLUDED, OMITTED_LABEL)

    def is_filtered_out(self, row_index: int) -> bool:
        """Return whether a filter transform removes the row."""
        return bool(self.split_labels[self._to_table_index(row_index)] == FILTERED_OUT_LABEL)

    def is_masked(self, row_index: int, column_index: int) -> bool:
        """Return whether the cell is hidden because it belongs to a sealed test set."""
        return self.cell_mask.is_hidden(self._to_table_index(row_index), self.table.columns[column_index].name)

    def format_cell(self, row_index: int, column_index: int) -> str:
        """Return the text of the cell, or "sealed" if it is masked."""
        if self.is_masked(row_index, column_index):
            return "sealed"
        column, table_index = self.table.columns[column_index], self._to_table_index(row_index)
        if column.kind == "number" and (self.is_simulated or is_computed(column)):
            return _format_computed_number(float(column.values[table_index]))
        return format_cell(column, table_index)


def _build_group_preview(context: Context) -> TablePreview:
    """Return the preview of the group in `context`. Its rows are unassigned if the settings allow no split."""
    table, cell_mask = pipeline.get_table(context), pipeline.get_cell_mask(context)
    try:
        dataset, split = pipeline.get_dataset(context), pipeline.get_split(context)
    except InputError:
        return TablePreview(table, np.full(table.row_count, UNASSIGNED_LABEL, np.int8), cell_mask)
    sample_types = dataset.sample_types
    ineligible_labels = SAMPLE_TYPE_LABEL_OFFSET - sample_types.row_type_codes if sample_types else UNASSIGNED_LABEL
    labels = np.where(dataset.eligible_row_mask, OMITTED_LABEL, ineligible_labels).astype(split.split_labels.dtype)
    labels[slice(None) if dataset.table_row_indices is None else dataset.table_row_indices] = split.split_labels
    return TablePreview(table, labels, cell_mask, split.method == "kfold")


def _merge_previews(
    table: Table, previews: list[tuple[IntArray, TablePreview]], row_indices: IntArray | None = None
) -> TablePreview:
    """Return a preview of `table` that takes its split labels and cell mask from previews of subsets of its rows.

    Args:
        table: The table that contains all the subsets. A row that is in none of them is labeled as filtered out.
        previews: The row indices in `table` of each subset, with its preview.
        row_indices: The rows of `table` to display, or None for all.
    """
    labels, row_mask = np.full(table.row_count, FILTERED_OUT_LABEL, np.int32), np.zeros(table.row_count, bool)
    for subset_indices, preview in previews:
        labels[subset_indices] = preview.split_labels
        row_mask[subset_indices] = False if preview.cell_mask.row_mask is None else preview.cell_mask.row_mask
    column_names = frozenset(name for _, preview in previews for name in preview.cell_mask.column_names)
    is_k_fold = any(preview.is_k_fold for _, preview in previews)
    return TablePreview(table, labels, CellMask(row_mask, column_names), is_k_fold, row_indices)


def _build_unsorted_preview(context: Context) -> TablePreview:
    """Return the preview of all groups, or of the group in view with any filtered-out rows that are displayed."""
    if pipeline.is_all_groups_view(context):
        previews = [
            (row_indices, _build_group_preview(context.for_group(group)))
            for group, row_indices in pipeline.get_groups(context).row_indices_by_group.items()
        ]
        return _merge_previews(pipeline.get_full_table(context), previews)
    filtered_out_indices, preview = get_filtered_out_row_indices(context), _build_group_preview(context)
    table = to_transformed_table(preview.table).unfiltered_table
    if not len(filtered_out_indices) or not table or table.filter_mask is None:
        return preview
    retained_indices = np.flatnonzero(table.filter_mask)
    displayed_indices = np.union1d(retained_indices, filtered_out_indices).astype(np.int64, copy=False)
    return _merge_previews(table, [(retained_indices, preview)], displayed_indices)


def _compute_sort_keys(column: Column) -> FloatArray:
    """Return the sort key of each cell: its value, or for text its rank in case-insensitive alphabetical order."""
    if column.kind != "text":
        return column.values
    return column.map_labels(np.argsort(np.argsort([label.casefold() for label in column.labels])))


@node
def get_table_preview(context: Context) -> TablePreview:
    """Return the preview, sorted by the view's sort column.

    Empty cells sort last. So do sealed cells, because their order would reveal their values.
    """
    preview = _build_unsorted_preview(context)
    column_name, is_descending = context.read_view(lambda view: (view.sort_column, view.is_sort_descending))
    if column_name is None or column_name not in preview.table.column_index_by_name:
        return preview
    column = preview.table.columns[preview.table.column_index_by_name[column_name]]
    (masked_column,) = preview.cell_mask.apply(replace(preview.table, columns=(column,))).columns
    row_indices = np.arange(preview.row_count) if preview.row_indices is None else preview.row_indices
    keys = _compute_sort_keys(masked_column)[row_indices]
    return replace(preview, row_indices=row_indices[np.argsort(-keys if is_descending else keys, kind="stable")])
