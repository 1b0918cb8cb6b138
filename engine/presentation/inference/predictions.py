"""Tables and plots of predictions, inverse predictions and back-calculated standards."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from engine import limits, pipeline
from engine.arrays import FloatArray, IntArray
from engine.calibration.curve import CalibrationCurve, can_be_calibration_data
from engine.calibration.flags import FlagMasks, flag_nonmonotonic_curve, format_flags
from engine.data.cell_text import format_timestamp
from engine.data.predictors import Predictor
from engine.data.table import Table
from engine.data.user_input import find_query_columns
from engine.errors import InputError
from engine.formatting import join_with_and
from engine.graph.node import node
from engine.pipeline.context import Context
from engine.plotting.chart import (
    Axis,
    Chart,
    Points,
    ReferenceLine,
    build_log_axis,
    compute_limits,
    has_wide_dynamic_range,
)
from engine.presentation.data.fitted_rows import get_fitted_line_numbers, get_fitted_row_keys
from engine.presentation.data.source_columns import prepend_source_columns
from engine.presentation.inference.tables import build_interval_columns, format_confidence_level
from engine.presentation.result_table import ResultColumn, ResultTable


def _build_predictor_column(predictor: Predictor, x: FloatArray) -> ResultColumn:
    """Return the values of `predictor` in `x`, shape (feature_count, row_count). Levels and dates become text."""
    if predictor.is_numeric:
        return ResultColumn(predictor.title, x[predictor.first_feature_index], significant_digits=12)
    return ResultColumn(predictor.title, ["" if np.isnan(row).any() else predictor.format_value(row) for row in x.T])


def build_inverse_prediction_column(
    calibration: CalibrationCurve, name: str, x: FloatArray, description: str, significant_digits: int = 6
) -> ResultColumn:
    """Return a column of values `x` of the predictor that `calibration` solves for, as dates if it is a date."""
    if encoding := calibration.predictor.time_encoding:
        dates = [format_timestamp(round(encoding.to_timestamp(value))) if np.isfinite(value) else "–" for value in x]
        return ResultColumn(name, dates, description)
    # Leading digits that all levels have in common, as years do, do not count as significant.
    x_min, x_max = calibration.levels[[0, -1]]
    return ResultColumn(name, x, description, significant_digits + int(np.log10(max(abs(x_min) / (x_max - x_min), 1))))


def build_inverse_interval_columns(
    calibration: CalibrationCurve, lower: FloatArray, upper: FloatArray, level: str, significant_digits: int = 6
) -> list[ResultColumn]:
    """Return the columns of the `lower` and `upper` ends of inverse predictions' intervals at the formatted `level`."""
    description = "The x values whose prediction band holds the reading."
    return [
        build_inverse_prediction_column(calibration, f"{level} low", lower, description, significant_digits),
        build_inverse_prediction_column(calibration, f"{level} high", upper, description, significant_digits),
    ]


def build_concentration_axis(title: str, x: FloatArray, *extra_values: FloatArray) -> Axis:
    """Return an axis that contains `x` and `extra_values`, and is logarithmic if `x` has a wide dynamic range."""
    if has_wide_dynamic_range(x):
        return build_log_axis(title, x, *(values[values > 0] for values in extra_values))
    return Axis(title, compute_limits(x, *extra_values))


def _flag_invalid_inputs(
    context: Context, table: Table, predictors: Sequence[Predictor], row_indices: IntArray
) -> FlagMasks:
    """Flag the rows `row_indices` of `table` in which a value of `predictors` is missing or cannot be parsed."""
    flag_masks, missing_text = FlagMasks(), "empty or sealed" if pipeline.is_sealed(context) else "empty"
    for column in find_query_columns(table, predictors):
        values, is_unparsed = column.values[row_indices], np.isin(row_indices, list(column.unparsed_cells))
        flag_masks |= {
            f"no value: {column.name} is {missing_text}": np.isnan(values) & ~is_unparsed,
            f"no value: {column.name} is not a {'date' if column.kind == 'date' else 'number'}": (
                is_unparsed | np.isinf(values)
            ),
        }
    return {flag: mask for flag, mask in flag_masks.items() if mask.any()}


@node(key="prediction_table")
def tabulate_predictions(context: Context) -> ResultTable:
    """Tabulate the predicted y at each requested x, with its prediction and confidence intervals."""
    dataset, predictions = pipeline.get_dataset(context), pipeline.get_predictions(context)
    table, row_indices = pipeline.get_prediction_query(context).table, np.arange(len(predictions.y))
    has_x = np.asarray(~np.isnan(predictions.x).any(axis=0))
    flag_masks = {
        "extrapolated": predictions.is_extrapolated & ~np.isnan(predictions.y),
        "no value: the curve is not defined there": has_x & np.isnan(predictions.y),
        **(_flag_invalid_inputs(context, table, dataset.predictors, row_indices) if table else {"no value": ~has_x}),
    }
    if can_be_calibration_data(dataset):  # Other curves are not expected to be monotonic.
        with suppress(InputError):
            flag_masks |= flag_nonmonotonic_curve(pipeline.get_calibration(context), len(row_indices))
    columns = [
        *(_build_predictor_column(predictor, predictions.x) for predictor in dataset.predictors if not table),
        ResultColumn(dataset.y_title, predictions.y, "The fitted value.", 6),
        *build_interval_columns(
            predictions.prediction_lower,
            predictions.prediction_upper,
            format_confidence_level(context),
            "The prediction interval, for new readings.",
        ),
        *build_interval_columns(
            predictions.confidence_lower,
            predictions.confidence_upper,
            "Curve",
            "The confidence interval, for the curve itself.",
        ),
        ResultColumn("Note", format_flags(flag_masks)),
    ]
    results = ResultTable("Predictions", columns)
    return prepend_source_columns(results, table, row_indices) if table else results


@node(key="inverse_table")
def tabulate_inverse_predictions(context: Context) -> ResultTable:
    """Tabulate the x at which the curve equals each reading: one row per root, and one per reading without a root."""
    dataset, calibration = pipeline.get_dataset(context), pipeline.get_calibration(context)
    table, readings = pipeline.get_inverse_query(context).table, pipeline.get_readings(context)
    roots, varying_predictors = pipeline.get_inverse_predictions(context), pipeline.get_varying_predictors(context)
    root_counts = np.bincount(roots.reading_indices, minlength=len(readings))
    reading_indices = np.repeat(np.arange(len(readings)), root_counts.clip(min=1))
    x, lower, upper, is_extrapolated = root_values = np.full((4, len(reading_indices)), np.nan)
    root_values[:, root_counts[reading_indices] > 0] = roots.x, roots.lower, roots.upper, roots.is_extrapolated
    y, design_points = readings[reading_indices], pipeline.get_reading_covariates(context)[:, reading_indices]

    # A reading without a root is above or below the whole curve, so any point of the curve tells which.
    curve_y = calibration.inversion_grid.y[calibration.inversion_grid.main_branch.start_index]
    has_no_root = np.isnan(x) & ~np.isnan(design_points).any(axis=0)
    exceeds_data = np.isfinite(upper - lower) & ((lower < calibration.levels[0]) | (upper > calibration.levels[-1]))
    input_predictors = [pipeline.make_response_predictor(dataset), *varying_predictors]
    flag_masks = {
        **(_flag_invalid_inputs(context, table, input_predictors, reading_indices) if table else {}),
        "no root: above the fitted range": has_no_root & (y > curve_y),
        "no root: below the fitted range": has_no_root & (y <= curve_y),
        "extrapolated": is_extrapolated == 1,
        "one of several roots": root_counts[reading_indices] > 1,
        "the interval is open": np.isinf(lower) | np.isinf(upper),
        "the interval reaches beyond the data": exceeds_data & (is_extrapolated == 0),
        **flag_nonmonotonic_curve(calibration, len(reading_indices)),
    }
    columns = [
        *([] if table else [ResultColumn(dataset.y_title, y, "The reading, or the mean of several.", 12)]),
        *(
            _build_predictor_column(predictor, design_points)
            for predictor in dataset.predictors
            if predictor not in (calibration.predictor, *varying_predictors)
        ),
        build_inverse_prediction_column(calibration, calibration.predictor.title, x, "Where the curve has that value."),
        *build_inverse_interval_columns(calibration, lower, upper, format_confidence_level(context)),
        ResultColumn("Note", format_flags(flag_masks)),
    ]
    results = ResultTable("Inverse predictions", columns)
    return prepend_source_columns(results, table, reading_indices) if table else results


@node
def summarize_monotonicity(context: Context) -> str:
    """State whether the calibration curve is monotonic, and list its first six turning points if it is not."""
    calibration = pipeline.get_calibration(context)
    turning_points, predictor = calibration.inversion_grid.turning_points, calibration.predictor
    if len(calibration.inversion_grid.branches) == 1:
        return "The curve is monotonic over the data, so a reading has at most one x."
    locations = [predictor.format_value(point) for point in calibration.build_design_points(turning_points[:6]).T]
    locations += [f"{len(turning_points) - 6:,} more places"] if len(turning_points) > 6 else []
    turning_clause = f": it turns at {predictor.name} = {join_with_and(locations)}" if locations else ""
    return f"The curve is not monotonic{turning_clause}, so a reading can have several x."


@node
def get_back_calculation_percent_errors(context: Context) -> FloatArray | None:
    """Return the percent error of each fitted row's back-calculated x, or None if the fit is not a calibration."""
    if not pipeline.is_calibration(context):
        return None
    x = pipeline.get_fit_result(context).observations.x[0]
    return np.asarray(100 * (pipeline.get_back_calculation(context).x - x) / np.where(x > 0, x, np.nan))


@node(key="standards_table")
def tabulate_back_calculated_standards(context: Context) -> ResultTable | None:
    """Tabulate each standard's back-calculated x and its error, and highlight the largest error."""
    if (errors := get_back_calculation_percent_errors(context)) is None:
        return None
    fit_result, calibration = pipeline.get_fit_result(context), pipeline.get_calibration(context)
    dataset, back_calculation = fit_result.dataset, pipeline.get_back_calculation(context)
    flag_masks = {
        "no root": back_calculation.root_count == 0,
        "extrapolated": back_calculation.is_extrapolated,
        "the nearest of several roots": back_calculation.root_count > 1,
        **flag_nonmonotonic_curve(calibration, len(errors)),
    }
    columns = [
        ResultColumn("Line", get_fitted_line_numbers(context)),
        _build_predictor_column(calibration.predictor, fit_result.observations.x),
        ResultColumn(dataset.y_title, dataset.response_column.values[fit_result.table_row_indices], "", 8),
        build_inverse_prediction_column(
            calibration, "Found", back_calculation.x, "The x at which the curve has this reading.", 4
        ),
        ResultColumn("Error (%)", errors, "How far the x found from this reading is from the standard's own.", 3),
    ]
    if context.read_project(lambda project: project.assay.show_x_residuals):
        x_residuals = back_calculation.x - fit_result.observations.x[0]
        columns.append(ResultColumn("Residual in x", x_residuals, "The x found, less the standard's own.", 3))
    return ResultTable(
        "Back-calculated standards",
        [*columns, ResultColumn("Note", format_flags(flag_masks))],
        highlighted_row_index=int(np.nan_to_num(np.abs(errors)).argmax()),
    )


def _build_x_error_chart(context: Context, title: str, y_title: str, errors: FloatArray) -> Chart:
    """Plot `errors`, one for each fitted row, against the predictor that the calibration solves for."""
    predictor = pipeline.get_calibration(context).predictor
    x = pipeline.get_fit_result(context).observations.x[predictor.first_feature_index]
    return Chart(
        title,
        Axis(predictor.title, compute_limits(x), time_encoding=predictor.time_encoding)
        if predictor.time_encoding
        else build_concentration_axis(predictor.title, x),
        Axis(y_title, compute_limits(errors, 0.0, margin=0.1)),
        (ReferenceLine(0, "quiet"), Points(x, errors, "train", row_keys=get_fitted_row_keys(context))),
    )


@node(key="back_calculated")
def plot_back_calculated_standards(context: Context) -> Chart | None:
    """Plot the percent error of each standard's back-calculated x, if the fit is a calibration."""
    errors = get_back_calculation_percent_errors(context)
    return None if errors is None else _build_x_error_chart(context, "Back-calculated standards", "Error (%)", errors)


@node(key="residuals_in_x")
def plot_x_residuals(context: Context) -> Chart | None:
    """Plot each fitted row's back-calculated x minus its observed x, if requested for a single predictor."""
    if not context.read_project(lambda project: project.assay.show_x_residuals and len(project.predictor_names) == 1):
        return None
    x, predictor = pipeline.get_fit_result(context).observations.x[0], pipeline.get_calibration(context).predictor
    limits.require_at_most(len(x), limits.MAX_STANDARDS, "rows for residuals in x")
    y_title = f"Found − given, {predictor.time_encoding.unit if predictor.time_encoding else predictor.title}"
    return _build_x_error_chart(context, "Residuals in x", y_title, pipeline.get_back_calculation(context).x - x)
