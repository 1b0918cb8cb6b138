"""The calibration curve: the final model as a function of the one predictor that inverse prediction solves for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from engine import limits
from engine.arrays import FloatArray
from engine.calibration.inverse_prediction import (
    InversePredictions,
    InversionGrid,
    build_inversion_grid,
    invert_readings,
    merge_inverse_predictions,
)
from engine.calibration.settings import FixedPredictor
from engine.data.dataset import Dataset
from engine.data.predictors import Predictor
from engine.data.table import DateOrder
from engine.data.user_input import PredictionQuery, parse_query
from engine.errors import require
from engine.formatting import join_quoted, normalize_words
from engine.inference.prediction import Predictions, predict_with_intervals
from engine.inference.result import FitResult
from engine.inference.settings import InferenceSettings
from engine.progress import Job, scale_progress

MAX_LEVEL_SAMPLE_ROWS = 100_000
"""Maximum number of fitted rows from which the levels of a calibration curve are collected."""
LOG_X_STEP = 1e-4
"""Step in ln x for central differences."""
TIME_COLUMN_PATTERN = re.compile(r"(\w+ )?(years?|yr|date|time|timestamp|months?|weeks?|days?|hours?|age)( \w+)?")


@dataclass(frozen=True, eq=False)
class CalibrationCurve:
    """A fitted model as a function of one predictor, x, with all other predictors fixed."""

    fit_result: FitResult
    predictor: Predictor
    """The predictor to solve for."""
    design_point: FloatArray
    """Values of the fixed features, shape (feature_count,). The element of `predictor` is ignored."""
    levels: FloatArray
    """Distinct values of `predictor` in the fitted rows, ascending."""

    @cached_property
    def inversion_grid(self) -> InversionGrid:
        """The curve tabulated for root finding."""
        return build_inversion_grid(lambda x: self.fit_result.predict(self.build_design_points(x)), self.levels)

    @property
    def lowest_standard(self) -> float:
        """The lower end of the calibrated range. A standard at x = 0 does not extend that range."""
        return float(self.levels[1 if self.levels[0] == 0 else 0])

    def build_design_points(self, x: FloatArray) -> FloatArray:
        """Return `design_point` with `predictor` set to each value of `x`, shape (feature_count, len(x))."""
        design_points = np.repeat(self.design_point[:, None], len(x), axis=1)
        design_points[self.predictor.first_feature_index] = x
        return design_points

    def extend_to_zero(self) -> CalibrationCurve:
        """Return this curve with `levels` starting at 0, so that a root near 0 does not count as extrapolated."""
        return self if self.levels[0] == 0 else replace(self, levels=np.append(0.0, self.levels))

    def predict(self, x: FloatArray, inference: InferenceSettings) -> Predictions:
        """Predict y with its intervals at each value of `x`, shape (point_count,)."""
        with np.errstate(all="ignore"):
            return predict_with_intervals(self.fit_result, self.build_design_points(x), inference)

    def compute_log_x_derivative(self, x: FloatArray) -> FloatArray:
        """Compute dy/d(ln x), which equals x·dy/dx, at each value of `x` by central differences."""
        shifted_x = np.outer([1 - LOG_X_STEP, 1 + LOG_X_STEP], x)
        y_below, y_above = self.inversion_grid.predict(shifted_x.ravel()).reshape(2, -1)
        return np.asarray((y_above - y_below) / (2 * LOG_X_STEP))

    def invert(self, readings: FloatArray, inference: InferenceSettings) -> Job[InversePredictions]:
        """Find each x, with its interval, at which the curve equals one of `readings`."""

        def compute_band(x: FloatArray) -> FloatArray:
            predictions = self.predict(x, inference)
            return np.array([predictions.y, predictions.prediction_lower, predictions.prediction_upper])

        roots = yield from invert_readings(self.inversion_grid, compute_band, readings)
        if len(self.design_point) == 1 or not len(roots.x):
            return roots
        # With several features, extrapolation depends on the fixed ones as well as on x.
        return replace(roots, is_extrapolated=self.predict(roots.x, inference).is_extrapolated)


def build_calibration_curve(
    fit_result: FitResult, fixed_predictors: Sequence[FixedPredictor] = (), varying_predictors: Sequence[Predictor] = ()
) -> CalibrationCurve:
    """Build the calibration curve of `fit_result` along its one free predictor.

    Args:
        fit_result: The final model.
        fixed_predictors: Predictors that have one value for all readings. Ignored if the model has one predictor.
        varying_predictors: Predictors whose values differ between readings. They default to the middle fitted row.

    Raises:
        InputError: Not exactly one predictor is free, the free one is categorical, or a fixed value is invalid.
    """
    dataset, features = fit_result.dataset, fit_result.observations.x
    fixed_values = {fixed.name: fixed.value for fixed in fixed_predictors} if len(dataset.predictors) > 1 else {}
    free_predictors = [
        predictor
        for predictor in dataset.predictors
        if predictor.name not in fixed_values and predictor not in varying_predictors
    ]
    require(free_predictors, "Every predictor is held. Leave free the one to find.")
    free_predictor = free_predictors[0]
    unfixed_names = join_quoted(predictor.name for predictor in free_predictors[1:])
    require(
        not unfixed_names, f"To find “{free_predictor.name}” from y, give the value at which to hold {unfixed_names}."
    )
    require(not free_predictor.levels, "Finding x from y needs a numeric predictor.")

    design_point = features[:, features.shape[1] // 2].copy()
    for predictor in dataset.predictors:
        if predictor.name in fixed_values:
            design_point[_get_feature_indices([predictor])] = _parse_fixed_value(
                predictor, fixed_values[predictor.name], dataset.table.resolved_options.date_order
            )

    x = features[free_predictor.first_feature_index]
    x_range = fit_result.x_range[:, free_predictor.first_feature_index]
    levels = np.union1d(x[:: len(x) // MAX_LEVEL_SAMPLE_ROWS + 1], x_range)
    calibration = CalibrationCurve(fit_result, free_predictor, design_point, levels)
    # A single level determines a line only together with the origin.
    return calibration.extend_to_zero() if 0 < x_range[0] == x_range[1] else calibration


def _get_feature_indices(predictors: Sequence[Predictor]) -> list[int]:
    """Return the indices of all features of `predictors` along the first axis of `Observations.x`."""
    return [
        predictor.first_feature_index + offset
        for predictor in predictors
        for offset in range(len(predictor.feature_names))
    ]


def _parse_fixed_value(predictor: Predictor, text: str, date_order: DateOrder | None) -> FloatArray:
    """Parse `text` as a single value of `predictor`, and return the values of its features."""
    feature_values = parse_query(PredictionQuery(text), [predictor], date_order)
    require(feature_values.shape[1] == 1, f"“{predictor.name}” must be held at one value, and “{text}” is not one.")
    return feature_values[:, 0]


def build_reading_design_points(
    calibration: CalibrationCurve, varying_predictors: Sequence[Predictor], feature_values: FloatArray
) -> FloatArray:
    """Return the design point of each reading, shape (feature_count, reading_count).

    The features of `varying_predictors` are taken from `feature_values`, shape (varying_feature_count, reading_count),
    and the fixed features from `calibration.design_point`.
    """
    design_points = calibration.build_design_points(np.zeros(feature_values.shape[1]))
    design_points[_get_feature_indices(varying_predictors)] = feature_values
    return design_points


def invert_at_design_points(
    calibration: CalibrationCurve, design_points: FloatArray, readings: FloatArray, inference: InferenceSettings
) -> Job[InversePredictions]:
    """Invert each of `readings` at its column of `design_points`, shape (feature_count, reading_count).

    A reading whose design point contains NaN has no root.
    """
    complete_indices = np.flatnonzero(~np.isnan(design_points).any(axis=0))
    unique_points, point_indices = np.unique(design_points[:, complete_indices], axis=1, return_inverse=True)
    point_count = unique_points.shape[1]
    limits.require_at_most(point_count, limits.MAX_INVERSION_DESIGN_POINTS, "different values of the other predictors")
    # An empty first batch keeps the merge valid when no design point is complete.
    batches = [(yield from calibration.invert(readings[:0], inference))]
    for point_index, design_point in enumerate(unique_points.T):
        reading_indices = complete_indices[point_indices == point_index]
        job = replace(calibration, design_point=design_point).invert(readings[reading_indices], inference)
        roots = yield from scale_progress(job, point_index / point_count, point_index / point_count)
        batches.append(replace(roots, reading_indices=reading_indices[roots.reading_indices]))
    return merge_inverse_predictions(batches)


def can_be_calibration_data(dataset: Dataset) -> bool:
    """Return whether `dataset` could hold calibration standards: it has one numeric predictor, which is not time."""
    predictor = dataset.predictors[0]
    if len(dataset.predictors) > 1 or predictor.levels or predictor.time_encoding:
        return False
    if dataset.sample_types:
        return True
    has_time_name = TIME_COLUMN_PATTERN.fullmatch(normalize_words(predictor.name))
    if has_time_name or len(dataset.observations) > limits.MAX_STANDARDS:
        return False
    # Years and timestamps span a narrow range far from 0, whatever their column is named.
    min_x, max_x = dataset.observations.x.min(), dataset.observations.x.max()
    return not (min_x > 1500 and max_x < 1.2 * min_x)


def has_ratio_scale_x(dataset: Dataset) -> bool:
    """Return whether x has a true zero, as a concentration does, so that relative errors are meaningful."""
    x = dataset.observations.x
    return can_be_calibration_data(dataset) and bool(0 <= x.min() < x.max())


def is_usable_calibration(calibration: CalibrationCurve) -> bool:
    """Return whether y measures x: the curve explains at least 90% of the variance of y and does not oscillate."""
    fit_result = calibration.fit_result
    y = fit_result.dataset.response_column.values[fit_result.table_row_indices]
    residuals = y - fit_result.predict(fit_result.observations.x)
    if not 0 < y.var() >= 10 * np.mean(residuals**2):
        return False
    grid = calibration.inversion_grid
    return len(grid.branches) <= 2 or 2 * grid.count_levels_on_branch(grid.main_branch) > len(grid.levels)
