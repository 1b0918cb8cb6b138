"""The table of the rows that were left out."""

from collections.abc import Sequence

from engine import pipeline
from engine.data.table import SkippedRow
from engine.graph.node import node
from engine.pipeline.context import Context
from engine.presentation.result_table import ResultColumn, ResultTable

MAX_LISTED_ROW_COUNT = 10_000


def build_omitted_rows_table(rows: Sequence[SkippedRow], total_count: int = 0) -> ResultTable:
    """Tabulate the line number and reason of each of `rows`. The title mentions `total_count` if it is greater."""
    return ResultTable(
        "Rows left out" + (f" (the first {len(rows):,} of {total_count:,})" if total_count > len(rows) else ""),
        [ResultColumn("Line", [row.line for row in rows]), ResultColumn("Reason", [row.reason for row in rows])],
    )


@node(key="left_out_table")
def tabulate_omitted_rows(context: Context) -> ResultTable:
    """Tabulate the first `MAX_LISTED_ROW_COUNT` rows that are unreadable, unusable or excluded."""
    dataset = pipeline.get_dataset(context)
    return build_omitted_rows_table(dataset.list_skipped_rows(MAX_LISTED_ROW_COUNT), dataset.skipped_row_count)
