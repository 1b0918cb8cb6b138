"""The metadata at the top of the report and on the workbook's summary sheet."""

from datetime import datetime

from engine import pipeline
from engine.pipeline.context import Evaluator
from engine.presentation.groups.data_summaries import summarize_grouping

type MetadataItem = tuple[str, str]
"""A name and its text. An item whose text is empty is not printed."""


def format_current_time() -> str:
    """Return the local time to the minute, with its UTC offset unless that is zero."""
    return f"{datetime.now().astimezone():%Y-%m-%d %H:%M UTC%z}".removesuffix("+0000")


def list_source_metadata(evaluator: Evaluator) -> list[MetadataItem]:
    """Return the items that identify the data: the simulation's settings, or the file and its checksum."""
    if simulation := pipeline.get_simulation(evaluator):
        return [
            ("Source", f"A simulation with seed {simulation.seed}"),
            ("Truth", simulation.formula),
            ("Truth for the test set", simulation.test_formula or ""),
            ("Noise", f"{simulation.noise_kind}, σ = {simulation.sigma:g}"),
        ]
    table, *other_tables = pipeline.get_source_tables(evaluator)
    if other_tables:
        return [("Source", f"{len(other_tables) + 1:,} files, listed with their checksums under Files")]
    return [("Source", ", ".join(filter(None, (table.name, table.table_selector)))), ("SHA-256", table.checksum)]


def list_dataset_metadata(evaluator: Evaluator) -> list[MetadataItem]:
    """Return the group, response, predictor ranges and row counts of the fit, or else a summary of all groups."""
    if pipeline.is_all_groups_view(evaluator):
        return [("Groups", summarize_grouping(evaluator))]
    dataset, fit_result = pipeline.get_dataset(evaluator), pipeline.get_fit_result(evaluator)
    valid_ranges = "\n".join(
        f"{predictor.title}: "
        + (", ".join(predictor.levels) or " to ".join(predictor.format_value(x, 12) for x in fit_result.x_range))
        for predictor in dataset.predictors
    )
    row_counts = {
        "fitted": len(fit_result.observations),
        "not fitted": dataset.used_row_count - len(fit_result.observations),
        "left out, as listed under Method": dataset.skipped_row_count,
    }
    return [
        *([(", ".join(pipeline.get_group_columns(evaluator)), evaluator.group)] if evaluator.group else []),
        ("Response", dataset.y_title),
        ("Valid range", valid_ranges),
        ("Rows", "; ".join(f"{row_count:,} {label}" for label, row_count in row_counts.items() if row_count)),
    ]
