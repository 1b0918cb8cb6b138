"""Tables of an analytical run: its samples, replicates, levels and detection limits."""

from dataclasses import replace

import numpy as np

from engine import pipeline
from engine.calibration.detection_limits import QUANTIFICATION_FACTOR
from engine.calibration.flags import flag_nonmonotonic_curve, flag_out_of_range, format_flags
from engine.data.sample_types import SAMPLE_TYPE_DISPLAY_NAMES, UNKNOWN
from engine.formatting import format_percent
from engine.graph.node import node
from engine.pipeline.context import Context
from engine.presentation.data.source_columns import build_source_columns
from engine.presentation.inference.predictions import build_inverse_interval_columns, build_inverse_prediction_column
from engine.presentation.inference.tables import build_interval_columns, format_confidence_level
from engine.presentation.result_table import ResultColumn, ResultTable

SIGNIFICANT_DIGITS = 4
TYPE_COLUMN_NAME, ACCURACY_COLUMN_NAME = "Type", "Accuracy (%)"
SAMPLE_TYPE_NAMES = np.array(SAMPLE_TYPE_DISPLAY_NAMES, object)
"""The display names as an array, which an array of sample types can index."""


@node
def get_sample_result_columns(context: Context) -> list[ResultColumn]:
    """Return the columns that identify each sample and give its results.

    If there is a dilution column, the corrected results take the position of the calculated x, which moves to the end.
    """
    samples, calibration = pipeline.get_samples(context), pipeline.get_calibration(context)
    sample_table, back_calculation = samples.sample_table, samples.back_calculation
    line_numbers, level = pipeline.get_dataset(context).table.line_numbers, format_confidence_level(context)
    name_column, dilution_column = pipeline.get_name_column(context), pipeline.get_dilution_column(context)
    identifying_columns = [
        ResultColumn("Line", line_numbers[sample_table.row_indices], "The line of the file."),
        *([ResultColumn(name_column.title, sample_table.row_names)] if name_column else []),
        ResultColumn(TYPE_COLUMN_NAME, SAMPLE_TYPE_NAMES[sample_table.sample_type], "Only the standards are fitted."),
    ]
    description = f"{calibration.predictor.title}, read off the curve."
    calculated_columns = [
        build_inverse_prediction_column(calibration, "Calculated", back_calculation.x, description, SIGNIFICANT_DIGITS),
        *build_inverse_interval_columns(
            calibration, back_calculation.lower, back_calculation.upper, level, SIGNIFICANT_DIGITS
        ),
    ]
    accuracy_column = ResultColumn(
        ACCURACY_COLUMN_NAME, 100 * samples.accuracy, "As a share of the nominal value.", SIGNIFICANT_DIGITS
    )
    acceptance_columns = [
        *([accuracy_column] if pipeline.get_acceptance(context) else []),
        ResultColumn("Flag", pipeline.get_sample_flags(context)),
    ]
    if not dilution_column:
        return [*identifying_columns, *calculated_columns, *acceptance_columns]
    lower, upper = back_calculation.lower * sample_table.dilution, back_calculation.upper * sample_table.dilution
    return [
        *identifying_columns,
        ResultColumn(
            "Result",
            samples.dilution_corrected_x,
            f"The calculated value times {dilution_column.name}.",
            SIGNIFICANT_DIGITS,
        ),
        *build_interval_columns(
            lower, upper, "Result", f"The {level} interval, times the dilution.", SIGNIFICANT_DIGITS
        ),
        *acceptance_columns,
        *calculated_columns,
    ]


@node(key="samples_table")
def tabulate_samples(context: Context) -> ResultTable | None:
    """Tabulate each sample's results, followed by its cells in the file. Failing samples are flagged."""
    if not pipeline.has_samples(context):
        return None
    result_columns, acceptance = get_sample_result_columns(context), pipeline.get_acceptance(context)
    source_columns = build_source_columns(
        pipeline.get_masked_table(context),
        pipeline.get_sample_entries(context).row_indices,
        result_columns,
        omitted_column=pipeline.get_name_column(context),
    )
    return ResultTable(
        "Samples", [*result_columns, *source_columns], flagged_row_mask=acceptance.failure_mask if acceptance else None
    )


@node(key="unknowns_table")
def tabulate_unknowns(context: Context) -> ResultTable | None:
    """Tabulate the results of the unknowns, without the columns that only apply to standards and QCs."""
    if (
        not pipeline.has_samples(context)
        or not (is_unknown := pipeline.get_sample_entries(context).sample_type == UNKNOWN).any()
    ):
        return None
    columns = [
        replace(column, values=np.asarray(column.values)[is_unknown])
        for column in get_sample_result_columns(context)
        if column.name not in (TYPE_COLUMN_NAME, ACCURACY_COLUMN_NAME)
    ]
    return ResultTable("Unknowns", columns, flagged_row_mask=pipeline.get_sample_flags(context)[is_unknown] != "")


@node(key="replicates_table")
def tabulate_replicate_means(context: Context) -> ResultTable | None:
    """Tabulate the mean result of each unknown, if any was measured more than once."""
    if not pipeline.has_samples(context) or not (pipeline.get_replicate_means(context).row_count > 1).any():
        return None
    replicates = pipeline.get_replicate_means(context)
    sample_table, calibration = pipeline.get_sample_entries(context), pipeline.get_calibration(context)
    statistics, dilution = replicates.x_statistics, sample_table.dilution[replicates.first_row_indices]
    flag_masks = {
        **flag_out_of_range(
            calibration,
            pipeline.get_detection_limits(context),
            statistics.mean,
            readings=np.full(len(dilution), np.nan),
        ),
        "no replicate gave a value": statistics.count == 0,
        "the mean lacks some of the replicates": (statistics.count > 0) & (statistics.count < replicates.row_count),
        **flag_nonmonotonic_curve(calibration, len(dilution)),
    }
    columns = [
        ResultColumn("Sample", sample_table.row_names[replicates.first_row_indices]),
        ResultColumn("Replicates", statistics.count, "How many are averaged."),
        *([ResultColumn("Dilution", dilution, significant_digits=12)] if pipeline.get_dilution_column(context) else []),
        ResultColumn(
            "Mean",
            statistics.mean * dilution,
            f"{calibration.predictor.title}, times the dilution.",
            SIGNIFICANT_DIGITS,
        ),
        *build_interval_columns(
            replicates.lower * dilution,
            replicates.upper * dilution,
            format_confidence_level(context),
            "Of the mean. It holds the error of the curve, which replicates do not reduce.",
            SIGNIFICANT_DIGITS,
        ),
        ResultColumn("CV (%)", 100 * statistics.cv, "The replicates' standard deviation, as a share of their mean.", 2),
        ResultColumn("Flag", format_flags(flag_masks)),
    ]
    return ResultTable("Means of replicates", columns)


@node(key="levels_table")
def tabulate_accuracy_by_level(context: Context) -> ResultTable | None:
    """Tabulate the mean accuracy and the CV of each level of standards and QCs. Rejected levels are flagged."""
    if not pipeline.has_samples(context) or not (acceptance := pipeline.get_acceptance(context)):
        return None
    levels, calibration = acceptance.levels, pipeline.get_calibration(context)
    flag_masks = {
        "too few pass": ~levels.is_accepted,
        "the CV is above its limit": levels.exceeds_cv_limit,
        **flag_nonmonotonic_curve(calibration, len(levels.row_count)),
    }
    pass_counts = [f"{passed} of {total}" for passed, total in zip(levels.pass_count, levels.row_count, strict=True)]
    columns = [
        ResultColumn(TYPE_COLUMN_NAME, SAMPLE_TYPE_NAMES[levels.sample_type]),
        ResultColumn(calibration.predictor.title, levels.nominal, "The nominal value.", 12),
        ResultColumn("Mean accuracy (%)", 100 * levels.accuracy.mean, "Without the excluded rows.", SIGNIFICANT_DIGITS),
        ResultColumn(
            "Limit (±%)", (100 * levels.tolerance).round(10), "How far each row may be from the nominal value."
        ),
        ResultColumn("Passing", pass_counts, "An excluded row counts as one that did not pass."),
        ResultColumn("CV (%)", 100 * levels.accuracy.cv, "The rows' standard deviation, as a share of their mean.", 2),
        ResultColumn("CV limit (%)", (100 * levels.cv_limit).round(10)),
        ResultColumn("Flag", format_flags(flag_masks)),
    ]
    return ResultTable("Accuracy and precision by level", columns, flagged_row_mask=~levels.is_accepted)


@node(key="limits_table")
def tabulate_detection_limits(context: Context) -> ResultTable | None:
    """Tabulate the decision, detection and quantification limits by each method. The first method is the one in use."""
    if not pipeline.has_samples(context) or not (limits := pipeline.get_detection_limits(context)):
        return None
    alpha = format_percent(context.read_project(lambda project: project.assay.alpha))
    columns = [
        ResultColumn("Form", ["From the bands", "DIN 32645", "ICH 3.3σ, 10σ"]),
        ResultColumn(
            "Decision",
            np.array([limits.decision_limit, limits.decision_limit, np.nan]),
            f"A blank is found above it in {alpha} of readings.",
            significant_digits=3,
        ),
        ResultColumn(
            "Detection",
            np.array([limits.detection_limit, limits.din_detection_limit, limits.ich_detection_limit]),
            f"A sample at it is found below the decision limit in {alpha} of readings.",
            significant_digits=3,
        ),
        ResultColumn(
            "Quantification",
            np.array([limits.quantification_limit, limits.din_quantification_limit, limits.ich_quantification_limit]),
            f"Its interval is ±1/{QUANTIFICATION_FACTOR} of its value.",
            significant_digits=3,
        ),
    ]
    title = f"Limits of {pipeline.get_calibration(context).predictor.title}"
    return ResultTable(title, columns, highlighted_row_index=0)
