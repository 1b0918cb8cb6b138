"""Output about the dataset: its columns, the rows that were used and skipped, and notes."""

from collections.abc import Iterable

from engine import pipeline
from engine.cli.output.formats import JsonObject, TextBlock
from engine.data.observations import Observations
from engine.data.table import SkippedRow
from engine.formatting import join_with_and
from engine.pipeline.context import Evaluator
from engine.presentation.model_selection.summaries import summarize_data_size
from engine.splits.splitters import EXCLUDED, TEST

MAX_LISTED_ROW_COUNT = 10
"""The number of skipped rows that the text output lists."""


def build_skipped_rows_json(skipped_rows: Iterable[SkippedRow]) -> list[JsonObject]:
    """Return the line number and the reason of each skipped row."""
    return [{"line": row.line, "reason": row.reason} for row in skipped_rows]


def build_data_json(evaluator: Evaluator, extra_note: str) -> JsonObject:
    """Return the `data` object, whose notes end with `extra_note` unless it is empty. `y_mean` omits sealed rows."""
    dataset, split = pipeline.get_dataset(evaluator), pipeline.get_split(evaluator)
    y = dataset.observations.y[split.split_labels > (TEST if pipeline.is_sealed(evaluator) else EXCLUDED)]
    return {
        "rows_used": dataset.used_row_count,
        "rows_left_out": build_skipped_rows_json(dataset.list_skipped_rows()),
        "y_mean": Observations(y[None], dataset.to_original_scale(y)).y_mean,
        "suspects": dataset.line_numbers[pipeline.get_selected_model(evaluator).noise_model.outlier_indices],
        "notes": [
            *dataset.notes,
            split.description,
            *pipeline.get_validation_curve(evaluator).notes,
            *filter(None, [extra_note]),
        ],
        "x": dataset.column_settings.x,
        "y": dataset.column_settings.y,
    }


def build_data_text(evaluator: Evaluator) -> list[TextBlock]:
    """Return the size and columns of the dataset, its notes, and the first skipped rows."""
    dataset = pipeline.get_dataset(evaluator)
    columns, unlisted_count = dataset.column_settings, dataset.skipped_row_count - MAX_LISTED_ROW_COUNT
    return [
        f"{summarize_data_size(evaluator)}; {columns.y} against {join_with_and(list(columns.x))}.",
        *dataset.notes,
        *(f"Line {row.line} is left out: {row.reason}." for row in dataset.list_skipped_rows(MAX_LISTED_ROW_COUNT)),
        f"{unlisted_count:,} more are left out; --json lists them all." if unlisted_count > 0 else None,
    ]
