"""Groups that are runs on different days: when each took place, and the quantities followed across them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from engine.arrays import FloatArray
from engine.data.cell_text import SECONDS_PER_DAY
from engine.data.column_settings import find_column
from engine.data.partitions import Partition, is_file_name_column
from engine.data.predictors import TimeEncoding
from engine.data.table import Column, Table
from engine.formatting import normalize_words
from engine.groups.control_chart import (
    MIN_RUNS,
    ControlChart,
    compute_control_chart,
    compute_natural_sort_ranks,
    parse_dates_from_names,
)

RUN_HEADER_PATTERN = re.compile(r"\b(file|day|date|week|month|run|batch|plate|lot|session)\b")


@dataclass(frozen=True, eq=False)
class Timeline:
    """The time of each run."""

    column_index: int
    """Which of the group columns tells the runs apart. Any others divide them into series, such as analytes."""
    times: dict[str, float]
    """By the run's label in that column."""
    time_encoding: TimeEncoding | None
    """The origin of times in days. Without one, times only count the runs."""
    source_description: str
    """Where the times come from, to end a sentence."""

    @property
    def unit(self) -> str:
        """The unit of `times`."""
        return "day" if self.time_encoding else "run"


def detect_timeline(table: Table, groups: Partition, predictor_names: Collection[str]) -> Timeline | None:
    """Return the runs' times, or None unless a group column names at least `MIN_RUNS` runs."""
    for column_index, column in enumerate(find_column(table, name) for name in groups.column_names):
        runs = list(dict.fromkeys(labels[column_index] for labels in groups.labels_by_group.values()))
        if _is_run_column(table, column) and len(runs) >= MIN_RUNS:
            break
    else:
        return None
    for timestamps, source in _list_run_dates(table, groups, predictor_names, column_index, runs):
        # A time of day alone does not say which run came first.
        if 2 * len(np.unique(timestamps[timestamps > 2 * SECONDS_PER_DAY])) > len(runs):
            encoding = TimeEncoding(float(np.nanmin(timestamps)) // SECONDS_PER_DAY * SECONDS_PER_DAY, "days")
            times = encoding.to_elapsed(timestamps).tolist()
            return Timeline(column_index, dict(zip(runs, times, strict=True)), encoding, source)
    ranks = compute_natural_sort_ranks(runs).tolist()
    return Timeline(column_index, dict(zip(runs, ranks, strict=True)), None, "their order")


def _is_run_column(table: Table, column: Column) -> bool:
    has_run_header = bool(RUN_HEADER_PATTERN.search(normalize_words(column.name)))
    return column.kind == "date" or is_file_name_column(table, column) or has_run_header


def _list_run_dates(
    table: Table, groups: Partition, predictor_names: Collection[str], column_index: int, runs: list[str]
) -> Iterable[tuple[FloatArray, str]]:
    """Yield each run's start, of shape (run_count,), from every date column and then from the runs' names."""
    for column in table.columns:
        if column.kind == "date" and not column.ambiguity and column.name not in predictor_names:
            starts = dict.fromkeys(runs, np.nan)
            for group, labels in groups.labels_by_group.items():
                run, dates = labels[column_index], column.values[groups.row_indices_by_group[group]]
                starts[run] = float(np.fmin.reduce(dates, initial=starts[run]))
            yield np.array(list(starts.values())), f"the dates in “{column.name}”"
    if (timestamps := parse_dates_from_names(runs)) is not None:
        yield timestamps, "the dates in their names"


def build_control_charts(
    timeline: Timeline,
    groups: Partition,
    quantities: Iterable[tuple[str, Mapping[str, float]]],
    confidence_level: float,
) -> list[ControlChart]:
    """Return a chart for each quantity in each series. `quantities` pairs a group's name with its values by name."""
    values_by_chart: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for group, values in quantities:
        series_labels = list(groups.labels_by_group[group])
        run = series_labels.pop(timeline.column_index)
        for quantity, value in values.items():
            values_by_chart[f"{quantity} of {', '.join(series_labels)}" if series_labels else quantity][run] = value
    charts = []
    for name, values in values_by_chart.items():
        times = np.array([timeline.times[run] for run in values])
        charts.append(
            compute_control_chart(name, list(values), times, np.array(list(values.values())), confidence_level)
        )
    return list(filter(None, charts))
