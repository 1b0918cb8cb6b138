"""Migration of format 1, which keeps a project's split, test set status and results.

What were the defaults of that format, or its only choices, are written out as settings. Format 2 needs no migration:
format 3 only adds keys to it.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from typing import Any

import numpy as np

from engine import pipeline
from engine.data.column_settings import ColumnSettings, find_column_index
from engine.data.hashes import compute_digest
from engine.data.table import Table
from engine.errors import InputError
from engine.pipeline.context import Evaluator, Request
from engine.settings.project import Project
from engine.test_set.exposure_log import ExposureLog

type Record = dict[str, Any]

FORMAT_1_MIN_VALIDATED_UNITS = 20
"""A file with fewer units had its degree selected by the F test."""
FORMAT_1_SIMULATION_DEFAULTS = frozendict({
    "formula": "1 + x - 1.5x^2", "sigma": 0.3, "noise": "gaussian", "training": 24, "validation": 200, "test": 4000,
    "low": -1.0, "high": 1.0, "spacing": "even", "seed": 8, "weighted": False,
})  # fmt: skip


def _build_source_record(table: Record | None, path: str | None = None, pasted: str | None = None) -> Record | None:
    return {"table": table, "path": path, "pasted": pasted} if table else None


def migrate_format_1_record(old_record: Record) -> Record:
    """Return the record of a format-1 project in the present layout."""
    record = dict(old_record)
    source = _build_source_record(*(record.pop(key, None) for key in ("table", "path", "pasted")))
    record["sources"] = [source] if source else []
    for key in ("predict", "invert"):
        query = dict(record.get(key, {}))
        record[key] = {"text": query.get("text", ""), "source": _build_source_record(query.get("table"))}
    if draws := record.get("drawn"):
        record["drawn"] = {key: draws.get(key) for key in ("simulation", "table", "part")}
    return record | {
        "shape": {"model": "polynomial"},
        "assay": {"type_column": ""},
        "grouping": {"by": []},
        "correlation": "replicates",
        "columns": {"weighting": "none"} | record.get("columns", {}),
        "choice": record.get("choice", {}) | {"guarded": False},
    }


def _resolve_columns(table: Table, columns: ColumnSettings, reserved: tuple[str | None, ...]) -> ColumnSettings:
    """Fill in x and y as format 1 did: the first two numeric columns, or the first date and numeric columns."""
    used = {find_column_index(table, name) for name in (*columns.x, columns.y, columns.y_sigma, *reserved) if name}
    free = [
        column for index, column in enumerate(table.columns) if index not in used and not np.isnan(column.values).all()
    ]
    names = [column.name for column in free if column.kind == "number"]
    if not columns.x and len(names) < (1 if columns.y else 2):
        names[:0] = [column.name for column in free if column.kind == "date"][:1]
    x = columns.x or tuple(names[:1])
    return replace(columns, x=x, y=columns.y or next((name for name in names if name not in x), None))


def _list_non_default_items(record: Record, defaults: Mapping[str, object]) -> list[tuple[str, object]]:
    return sorted((key, value) for key, value in record.items() if value != defaults.get(key))


def _compute_format_1_locked_digest(evaluator: Evaluator, old_record: Record) -> str:
    """Return the digest that format 1 gave to everything that opening the test set locks."""
    split, columns = evaluator.get(pipeline.get_split), evaluator.get(pipeline.get_column_settings)
    if evaluator.request.project.sources:
        source_items = _list_non_default_items(old_record["table"]["understood"], {})
    else:
        source_items = _list_non_default_items(old_record["simulation"], FORMAT_1_SIMULATION_DEFAULTS)
    column_record = {"x": columns.x, "y": columns.y, "categories": columns.categorical, "sigma": columns.y_sigma}
    column_defaults = {"categories": (), "weighting": "none"}
    column_items = _list_non_default_items(column_record | {"weighting": columns.weighting}, column_defaults)
    label_checksum = sha256(split.split_labels.astype("<i2").data).hexdigest()
    return compute_digest(
        compute_digest(evaluator.get(pipeline.get_data_id), source_items, column_items),
        compute_digest(split.method, split.has_replicates, label_checksum),
        evaluator.request.project.through_origin,
        evaluator.get(pipeline.get_selected_degree),
    )


def _update_locked_digests(evaluator: Evaluator, old_record: Record) -> ExposureLog:
    """Return the log in which an opening is valid if, and only if, it was valid for the saved settings."""
    log = evaluator.request.log
    if not any(event.kind == "opened" for event in log.get_events(evaluator.get(pipeline.get_data_id))):
        return log
    old_digest = _compute_format_1_locked_digest(evaluator, old_record)
    new_digest = evaluator.get(pipeline.get_seal).locked_digest
    events = (
        replace(event, state_digest=new_digest) if event.state_digest == old_digest else event for event in log.events
    )
    return replace(log, events=tuple(events))


def resolve_format_1_defaults(project: Project, log: ExposureLog, old_record: Record) -> tuple[Project, ExposureLog]:
    """Fill in what format 1 derived from the data. A project that cannot be analyzed opens with the same error."""
    with suppress(InputError):
        if project.table:
            reserved = project.split.group_column, project.split.role_column
            project = replace(project, columns=_resolve_columns(project.table, project.columns, reserved))
            if project.saved_draws:
                row_digest = Evaluator(Request(project)).get(pipeline.get_row_digest)
                draws = replace(project.saved_draws, row_digest=row_digest, split_settings=project.split)
                project = replace(project, saved_draws=draws)
        evaluator = Evaluator(Request(project))
        is_small = bool(project.table) and evaluator.get(pipeline.get_split).unit_count < FORMAT_1_MIN_VALIDATED_UNITS
        rule = project.selection.rule or ("f-test" if is_small else "validation")
        project = replace(project, selection=replace(project.selection, rule=rule))
        log = replace(log, assignments=evaluator.log.assignments)
        log = _update_locked_digests(Evaluator(Request(project, log), evaluator.cache), old_record)
    return project, log
